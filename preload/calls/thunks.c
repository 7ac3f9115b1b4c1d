/* The thunks, which pass a call on whatever its arguments are, and tell the listeners. */
#include <dlfcn.h>
#include <stdatomic.h>

#include "calls.h"

/* Every integer or pointer argument takes one word. The first are in registers, and the rest on the caller's stack.
 * A function ignores the words that it has no use for. */
#if defined __x86_64__
#define IN_REGISTERS long a, long b, long c, long d, long e, long f
#define REGISTERS a, b, c, d, e, f
#define STACKED(s) s[0], s[1], s[2], s[3], s[4], s[5], s[6]
#else
#define IN_REGISTERS long a, long b, long c, long d, long e, long f, long g, long h
#define REGISTERS a, b, c, d, e, f, g, h
#define STACKED(s) s[0], s[1], s[2], s[3], s[4]
#endif
#if defined __powerpc64__
#define STACK ((const long *)__builtin_dwarf_cfa() + 12) /* past the frame's header and the room for the registers */
#else
#define STACK ((const long *)__builtin_dwarf_cfa())
#endif

typedef long any_function(long, ...);

/* Each function takes a thunk, as does each of OpenMP's task constructs. A large MPI library has about 400 functions to
 * watch. */
#define THUNKS 2048

static struct target {
    void *_Atomic function;
    const struct signature *_Atomic signature;
    struct definition definition;
} targets[THUNKS];

static const struct listener *listeners[2];

void gorun_listen(const struct listener *listener) { listeners[listeners[0] != NULL] = listener; }

#define EACH_LISTENER(name) for (size_t i = 0; i < COUNT(listeners) && listeners[i]; i++) listeners[i]->name

PER_THREAD enum activity activity;
PER_THREAD bool is_polling;

/* Returns the activity that `leave` is to restore. */
static inline enum activity enter(enum kind kind, enum activity during) {
    enum activity before = activity;
    activity = during;
    EACH_LISTENER(enters(kind, during));
    return before;
}

static inline void leave(enum kind kind, enum activity before, bool in_vain) {
    EACH_LISTENER(leaves(kind, before, in_vain));
    activity = before;
    is_polling = in_vain;
}

static bool idle(enum kind kind) {
    bool has_waited = false;
    for (size_t i = 0; i < COUNT(listeners) && listeners[i]; i++) {
        has_waited |= listeners[i]->idles && listeners[i]->idles(kind);
    }
    return has_waited;
}

static inline long pass(IN_REGISTERS, const long *stack, const struct target *target) {
    return ((any_function *)target->function)(REGISTERS, STACKED(stack));
}

/* ---- OpenMP ---- */

/* The bodies of regions are too many to get a thunk each. */
struct region {
    /* Where libgomp looks for a region's task reductions. */
    void *reductions;
    void *body;
    int count;
    long *arguments;
    microtask_invoker *invoker;
};

static void run_gnu_body(const struct region *region) {
    enter(BODY, AT_WORK);
    ((any_function *)region->body)(*region->arguments);
    leave(BODY, IN_OPENMP, false);
}

static void run_llvm_body(const int *global_id, const int *id, const struct region *region) {
    enter(BODY, AT_WORK);
    region->invoker(region->body, *global_id, *id, region->count, region->arguments, &(void *){NULL});
    leave(BODY, IN_OPENMP, false);
}

static const long no_words[8];

/* The call is __kmpc_fork_call(location, count, body, arguments...). */
static long run_llvm_region(IN_REGISTERS, const long *stack, const struct target *target) {
    const long registers[] = {REGISTERS};
    size_t count = (int)b;
    long arguments[count + 1];
    for (size_t i = 3; i < 3 + count; i++) {
        arguments[i - 3] = i < COUNT(registers) ? registers[i] : stack[i - COUNT(registers)];
    }
    struct region region = {NULL, (void *)c, count, arguments, target->definition.invoker};
    b = 1, c = (long)run_llvm_body, d = (long)&region;
    return pass(REGISTERS, no_words, target);
}

static long call_openmp(IN_REGISTERS, const long *stack, const struct target *target, struct signature signature) {
    static const struct signature task = {BODY, PLAIN};
    /* libomp's own region for its helper threads, which never ends, is the one without a location in the source. */
    if (signature.arguments == LLVM_BODY && !a) return pass(REGISTERS, stack, target);
    struct region region = {NULL, (void *)a, 1, &(long){b}, NULL};
    if (signature.arguments == GNU_BODY_WITH_REDUCTIONS) region.reductions = *(void **)b;
    if (signature.kind == REGION && signature.arguments != LLVM_BODY) a = (long)run_gnu_body, b = (long)&region;
    if (signature.arguments == GNU_TASK) a = (long)thunk_for((void *)a, &task, NULL);
    if (signature.arguments == LLVM_TASK) f = (long)thunk_for((void *)f, &task, NULL);

    enum activity before = enter(signature.kind, signature.kind == BODY ? AT_WORK : IN_OPENMP);
    long result = signature.arguments == LLVM_BODY ? run_llvm_region(REGISTERS, stack, target)
                                                   : pass(REGISTERS, stack, target);
    leave(signature.kind, before, false);
    return result;
}

/* ---- MPI ---- */

/* While the thread is inside MPI, this points to a word in the frame of call_mpi that holds its own address. */
PER_THREAD const volatile uintptr_t *mpi_frame;

static inline long call_mpi(IN_REGISTERS, const long *stack, const struct target *target, struct signature signature) {
    volatile uintptr_t mark = (uintptr_t)&mark;
    mpi_frame = &mark;
    int request = signature.arguments == TESTS_REQUEST && a ? *(const int *)a : 0;
    enter(signature.kind, signature.kind == MPI_START ? STARTING_MPI : IN_MPI);
    long result = pass(REGISTERS, stack, target);

    bool in_vain = signature.kind == MPI_POLL && (int)result == 0;
    const int *found = (const int *)(signature.arguments == ANSWER_4 ? d : signature.arguments == ANSWER_3 ? c : b);
    if (in_vain && signature.arguments != PLAIN && *found) {
        /* A loop may test a request again after it has finished. Only its finishing changes the handle. */
        in_vain = signature.arguments == TESTS_REQUEST && is_polling && *(const int *)a == request;
    }
    leave(signature.kind, AT_WORK, in_vain);
    mpi_frame = NULL;
    return result;
}

/* An error handler may have left MPI by an exception or a longjmp, and so have given up the frame. */
static inline bool is_inside_mpi(const void *stack) {
    if (activity < IN_MPI) return false;
    if (stack < (const void *)mpi_frame && *mpi_frame == (uintptr_t)mpi_frame) return true;
    activity = AT_WORK;
    return false;
}

/* ---- Any call ---- */

static void *const thunks[THUNKS];

/* The call is dladdr(address, info), or dladdr1 with two more arguments. */
static long call_dladdr(IN_REGISTERS, const struct target *target) {
    size_t i = 0;
    while (i < THUNKS && thunks[i] != (void *)a) i++;
    if (i < THUNKS) a = (long)targets[i].function;
    long is_found = (int)pass(REGISTERS, no_words, target);
    Dl_info *info = (Dl_info *)b;
    if (is_found && i < THUNKS) info->dli_sname = targets[i].definition.name, info->dli_saddr = thunks[i];
    return is_found;
}

__attribute__((noinline)) static long call(IN_REGISTERS, const long *stack, const struct target *target) {
    struct signature signature = *target->signature;
    enum kind kind = signature.kind;
    if (kind == DLADDR) return call_dladdr(REGISTERS, target);
    bool is_mpis = is_inside_mpi(stack);
    /* A coroutine's stack may end just above its first frame, so nothing is read there without need. */
    if (kind != MPI_CALL && (kind < REGION || kind == BODY)) stack = no_words;

    if (is_mpis || kind == PROGRESS || (is_pause(kind) && !is_polling)) {
        bool may_idle = is_mpis && activity == IN_MPI;
        if (may_idle && (kind == SLEEP || kind == YIELD) && idle(kind) && kind == YIELD) return 0;
        long result = pass(REGISTERS, stack, target);
        if (may_idle && kind == PROGRESS && (int)result == 0) idle(kind);
        return result;
    }
    if (kind >= REGION) return call_openmp(REGISTERS, stack, target, signature);
    if (!is_pause(kind)) return call_mpi(REGISTERS, stack, target, signature);
    enter(kind, activity);
    long result = pass(REGISTERS, stack, target);
    leave(kind, activity, true);
    return result;
}

/* ---- The thunks themselves ---- */

/* These apply a macro to octal numbers, which they form by appending digits. */
#define TIMES_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define TIMES_64(X, n)                                                                                          \
    TIMES_8(X, n##0) TIMES_8(X, n##1) TIMES_8(X, n##2) TIMES_8(X, n##3) TIMES_8(X, n##4) TIMES_8(X, n##5)       \
    TIMES_8(X, n##6) TIMES_8(X, n##7)
#define TIMES_512(X, n)                                                                                         \
    TIMES_64(X, n##0) TIMES_64(X, n##1) TIMES_64(X, n##2) TIMES_64(X, n##3) TIMES_64(X, n##4) TIMES_64(X, n##5) \
    TIMES_64(X, n##6) TIMES_64(X, n##7)
#define EACH_THUNK(X) TIMES_512(X, 00) TIMES_512(X, 01) TIMES_512(X, 02) TIMES_512(X, 03)

#define DEFINE(n) static long thunk_##n(IN_REGISTERS) { return call(REGISTERS, STACK, &targets[n]); }
EACH_THUNK(DEFINE)
#define LIST(n) thunk_##n,
static void *const thunks[THUNKS] = {EACH_THUNK(LIST)};

bool lacks_thunks;

/* `targets` is a hash table, so that a function has one thunk under all its names. A search gives up early, since each
 * task makes one. */
#define MOST_TRIES 128

static struct target *target_at(const void *function, size_t tries) {
    return &targets[((uintptr_t)function / 8 * 2654435761u % (THUNKS - 1) + tries) % THUNKS];
}

bool has_thunk(const void *function) {
    for (size_t tries = 0; tries < MOST_TRIES && target_at(function, tries)->function; tries++) {
        if (target_at(function, tries)->function == function) return true;
    }
    return false;
}

void *thunk_for(void *function, const struct signature *signature, const struct definition *definition) {
    for (size_t tries = 0; tries < MOST_TRIES; tries++) {
        struct target *target = target_at(function, tries);
        if (!target->function && atomic_compare_exchange_strong(&target->function, &(void *){NULL}, function)) {
            target->signature = signature;
        }
        if (target->function != function || target->signature != signature) continue;
        if (definition) target->definition = *definition;
        return thunks[target - targets];
    }
    lacks_thunks = true;
    return function;
}
