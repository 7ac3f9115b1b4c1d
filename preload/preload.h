/* libgorun.so, which gorun preloads into ranks. docs/runtime.md says what it does and why each hook is there, and
 * internal/rank/preload sets its variables. It prints nothing, and links only libc.
 *
 * A hook may be called before any constructor, from malloc, from a signal handler or in a child of vfork. Unless the
 * caller is an OpenMP runtime, it therefore allocates nothing, needs little stack, is no cancellation point, and
 * changes errno only as the function that it hides would. */
#ifndef GORUN_PRELOAD_H
#define GORUN_PRELOAD_H

#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Marks a function that takes the place of libc's. Nothing else is exported. */
#define EXPORT __attribute__((visibility("default")))

/* The other models of thread-local storage allocate, and malloc may be the caller. */
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))

#define COUNT(array) (sizeof(array) / sizeof *(array))

/* ---- start.c ---- */

/* C11's, which glibc has only from 2.28 on. */
int thrd_create(pthread_t *thread, int (*function)(void *), void *argument);

#define HOOKED(X)                                                                                                  \
    X(pthread_getaffinity_np) X(pthread_setaffinity_np) X(pthread_create) X(thrd_create) X(execve) X(execvpe)      \
    X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen) X(sigaction) X(signal) X(__sysv_signal) X(syscall)

/* The definitions that ours hide. Other libraries' constructors run before ours, so a hook that needs one calls
 * look_up first, unless start.c gives it a value from the beginning. */
#define DECLARE(name) __typeof__(name) *name;
extern struct next { HOOKED(DECLARE) } next;

void look_up(void);
/* Settles this process's binding, once. It stays out of the dynamic loader. */
void start(void);

/* Such a child runs on its parent's memory, and must change none of it. */
bool is_child_of_vfork(void);

/* ---- kernel.c ---- */

/* A system call that needs nothing of libc, and returns the negative of an error. */
#define KERNEL(...) kernel((long[7]){__VA_ARGS__})
long kernel(const long call[static 7]);
/* Turns its result into that of a function of libc. */
long with_errno(long result);

/* ---- environ.c ---- */

/* What the rank started with: its mask, and after this prefix each of its OpenMP variables. */
#define PLANNED_CPUS "GORUN_PLACEMENT"
#define PLANNED "GORUN_PLACEMENT_"
/* After this prefix, the name of an OpenMP variable that gorun chose and the user did not. The value is the one that
 * this library has given it since, or empty for the planned one. */
#define OWN "GORUN_OWN_"
/* All that the job may use on this node. */
#define JOB_CPUS "GORUN_JOB_CPUS"
#define NO_GUARD "GORUN_NO_GUARD"

#define PLACES "OMP_PLACES"
#define NUM_THREADS "OMP_NUM_THREADS"
#define PROC_BIND "OMP_PROC_BIND"

/* These work in place, since setenv allocates and takes a lock, and bash has one of its own. */

/* bash writes into the variables that it finds. */
#define WRITABLE(literal) (__extension__({ static char copy[] = literal; copy; }))

/* Perl copies its variables, and frees any that it finds later. Unless that has happened since note_environ, the
 * process's own may point to our memory. */
void note_environ(void);
bool may_edit_environ(void);

/* The slot of a variable, whose name may be followed by "=VALUE", or NULL. */
char **find_variable(char *const env[], const char *name);
/* Returns "" for a variable that is not set. */
const char *value_of(char *const env[], const char *name);
/* Does nothing unless the variable is set. */
void replace_variable(char *env[], char *variable);
/* The list must have room. */
void put_variable(char *env[], char *variable);
void remove_variable(char *env[], const char *name);
/* Whether an OpenMP variable still has the value that gorun chose. */
#define IS_OURS(env, name) is_ours(env, name, OWN name, PLANNED name)
bool is_ours(char *const env[], const char *name, const char *own, const char *planned);

/* ---- mask.c ---- */

/* As many CPUs as Linux can be built for. */
#define MAX_CPUS 8192
/* Room for a CPU's number and its punctuation. */
#define CPU_TEXT sizeof "{8191}"

struct mask {
    cpu_set_t sets[MAX_CPUS / CPU_SETSIZE];
};

static inline bool has_cpu(const struct mask *mask, size_t cpu) { return CPU_ISSET_S(cpu, sizeof *mask, mask->sets); }
static inline int cpus_in(const struct mask *mask) { return CPU_COUNT_S(sizeof *mask, mask->sets); }

/* These ask the kernel, about the calling thread if tid is 0. Masks are large, and so never passed by value. */
void read_mask(pid_t tid, struct mask *mask);
bool runs_on(pid_t tid, const struct mask *mask);
void set_mask(pid_t tid, const struct mask *mask);

bool same_mask(const struct mask *a, const struct mask *b);
bool is_within(const struct mask *part, const struct mask *whole);
/* Reads a list such as 0-3,8. */
void parse_mask(struct mask *mask, const char *list);
/* These return the end of their text. */
char *format_mask(char *text, const struct mask *mask);
char *format_number(char *text, unsigned number);

/* ---- follow.c ---- */

/* The size of the text that follow_mask needs for a mask of so many CPUs. */
#define FOLLOW_TEXT(cpus) (128 + CPU_TEXT * (cpus))

/* Fits gorun's places and thread count to a mask. The variables may point into the text afterwards. A program that
 * cannot load this library is unaided. */
void follow_mask(char *env[], const struct mask *mask, bool unaided, char *text);
/* Whether a script has bound the threads by a runtime's own variable. */
bool has_vendors_binding(char *const env[]);
/* Leaves a program as a launcher that sets no places would, unless the user has asked for binding. */
void withdraw_places(char *env[]);

/* ---- objects.c ---- */

/* A loaded executable or library. Its start is NULL if there is none at an address. */
struct object {
    const char *start, *path;
};

struct object object_at(const void *address);
void start_objects(void);
/* For the hook on pthread_create: the object that wants a function started in a new thread. */
struct object thread_starter(const void *function);

enum runtime {
    NONE,
    KNOWN,    /* libgomp, libomp or Intel's libiomp5, in a file of its own */
    EMBEDDED, /* one of those, in a file that may hold other code too */
    UNKNOWN,
};

bool is_known_runtime(struct object object);
/* For an object that is no known runtime. This may read all its constants. */
enum runtime runtime_in(struct object object);

/* ---- team.c ---- */

/* Where a known runtime's new thread belongs. */
struct worker {
    bool has_places;
    struct mask inherited;
};

void start_team(void);
void forget_team(void);
/* If an OpenMP runtime has pinned the calling thread, gives it the process's mask until repin, and returns true. */
bool unpin(void);
void repin(bool unpinned);
/* For a thread that is about to start a function in a new one. Reports whether that is a worker. */
bool enlist_worker(const void *function, struct worker *worker);
/* For the new thread. */
void join_team(const struct worker *worker);

/* ---- claim.c ---- */

/* Reports whether this process may pin threads to its places, which no other that lives then may. */
bool claim_places(void);
/* Tells --verify that this process's OpenMP threads should be on their places. */
void announce_team(void);
void retract_team(void);

/* ---- guard.c ---- */

/* How many variables guard_program may add. */
#define GUARD_VARIABLES 32

/* Does for this process what guard_program does for another. */
void guard_process(void);
void start_guard(int argc, char **argv);
/* Whether this process is part of the command of --wrap. */
bool is_wrapper(void);
/* Undoes what a profiler or wrapper did to the mask and the variables of a program that is about to start. */
void guard_program(char *env[], struct mask *mask, const struct stat *file, char *const argv[]);

/* ---- loader.c ---- */

#define PRELOAD "LD_PRELOAD"
#define LIBRARY_NAME "libgorun.so"

/* What a program's file means for this library. */
enum linkage { LOADS_LIBRARY, STATIC, FOREIGN };

void start_loader(void);
bool same_file(const struct stat *a, const struct stat *b);
/* Opens the file that exec would run, or returns a negative number. */
int open_program(const char *name, bool search);
enum linkage linkage_of(int fd);
bool is_under_valgrind(void);
/* The size of the text that list_library needs. */
size_t preload_text(char *const env[]);
/* Has LD_PRELOAD name this library last, so that it hides no call from another, or not at all.
 * The variable may point into the text afterwards. */
void list_library(char *env[], bool listed, char *text);

/* ---- programs.c ---- */

void adapt_program(int argc, char **argv);
void adapt_forked_child(void);
/* Whether this process runs a command of this name, perhaps through an interpreter. */
bool runs_command(int argc, char **argv, const char *name);

/* ---- streams.c ---- */

void start_streams(void);

/* ---- signals.c ---- */

void start_signals(void);

/* ---- threads.c ---- */

/* From then on, new threads get one too. */
void give_main_a_signal_stack(void);

/* ---- unwind.c ---- */

#define UNWIND_SECONDS 2
/* Of a deep stack, so many frames are kept from each end. */
#define KEPT_FRAMES 64

struct trace {
    /* The innermost frame's stack pointer. */
    uintptr_t stack;
    size_t depth;
    uintptr_t frames[2 * KEPT_FRAMES];
    /* Whether the thread is still at the earlier crash, or in its handler. */
    bool repeats;
};

/* Where a trace has the frame with this number, counted from the innermost. */
static inline size_t frame_slot(size_t number) {
    return number < KEPT_FRAMES ? number : KEPT_FRAMES + number % KEPT_FRAMES;
}

void trace_crash(struct trace *trace, const struct trace *earlier, const siginfo_t *info, ucontext_t *context);

/* ---- record.c ---- */

/* Returns false for a path that is too long. */
bool set_record_path(const char *path);
/* For one thread at a time. A crash is fatal if no handler of the program's comes after. */
void record_crash(const siginfo_t *info, ucontext_t *context, bool fatal);

#endif
