/* libgorun-calls.so tells its listeners, which are the modules behind --summary and --lend, when a thread enters and
 * leaves MPI or an OpenMP runtime.
 *
 * It defines none of their functions, so every name resolves as it would without gorun, or stays unresolved: programs
 * do test whether a function exists. Instead it points their symbols, in the files that define them, at "thunks",
 * which pass each call on. That needs no knowledge of an MPI library's ABI, and Fortran's bindings are covered by the C
 * functions that they call. */
#ifndef GORUN_CALLS_H
#define GORUN_CALLS_H

#include <time.h>

#include "../preload.h"

/* What a thread is doing. internal/observe/summary/waits has the same numbers. */
enum activity { AT_WORK, IN_OPENMP, IN_MPI, STARTING_MPI, ACTIVITIES };

enum kind {
    MPI_START, /* MPI_Init and its like */
    MPI_CALL,
    MPI_POLL,   /* returns at once, whether or not it has found anything */
    SLEEP,      /* nanosleep and its like */
    TIMED_WAIT, /* poll and its like, in which some programs sleep */
    YIELD,      /* sched_yield */
    DLADDR,     /* is not reported, but must take a thunk for its function: programs find their MPI library so */
    PROGRESS,   /* one round of a network library's polling, which returns 0 if nothing has happened */
    REGION,     /* runs a parallel region */
    BARRIER, /* or a turn in an ordered loop */
    RUNTIME, /* any other call of an OpenMP runtime that may wait, or takes a task */
    BODY,    /* the program's own code for a region or a task, which the runtime calls */
};

static inline bool is_pause(enum kind kind) { return kind == SLEEP || kind == TIMED_WAIT || kind == YIELD; }

/* A pause is reported only if it follows an MPI_POLL that has found nothing, since only then may it be part of a wait
 * for MPI. What MPI itself calls is not reported, except to `idles`. An error handler that throws leaves a call of MPI
 * without `leaves`. */
struct listener {
    void (*enters)(enum kind kind, enum activity activity);
    /* `activity` is what the thread returns to. `in_vain` says that it was polling, and has found nothing so far. */
    void (*leaves)(enum kind kind, enum activity activity, bool in_vain);
    /* May be NULL. MPI has nothing to do, and is about to SLEEP or YIELD, or has made no PROGRESS. A YIELD is left out
     * if this returns true. */
    bool (*idles)(enum kind kind);
};

/* For a module's constructor. */
EXPORT void gorun_listen(const struct listener *listener);
/* Reports whether some calls may have gone unseen. This reads the symbols of every loaded file. */
EXPORT bool gorun_has_missed_calls(void);

#define MICROSECOND 1000L
#define MILLISECOND 1000000L

static inline int64_t nanoseconds(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000 * MILLISECOND + now.tv_nsec;
}

/* ---- names.c ---- */

/* What a thunk must know of a function's arguments. */
enum arguments {
    PLAIN,
    /* A poll stores 0 in its second, third or fourth argument if it has found nothing. */
    ANSWER_2,
    ANSWER_3,
    ANSWER_4,
    TESTS_REQUEST, /* ANSWER_2, for the request in the first */
    /* One of them is a BODY. */
    GNU_BODY,
    GNU_BODY_WITH_REDUCTIONS,
    GNU_TASK,
    LLVM_BODY,
    LLVM_TASK,
};

struct signature {
    enum kind kind;
    enum arguments arguments;
};

/* Returns NULL for a function that is not watched. */
const struct signature *signature_of(const char *name, bool is_libcs);

/* ---- thunks.c ---- */

/* libomp's routine for calling a region's body, which has an argument for each variable that it shares. */
typedef int microtask_invoker(void *body, int global_id, int id, int count, long *arguments, void **frame);

/* What the file that defines a function tells of it. Only a function with an LLVM_BODY has an invoker. */
struct definition {
    const char *name;
    microtask_invoker *invoker;
};

/* Returns the function itself once the thunks have run out. The definition may be NULL. */
void *thunk_for(void *function, const struct signature *signature, const struct definition *definition);
bool has_thunk(const void *function);
extern bool lacks_thunks;

#endif
