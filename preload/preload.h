/* libgorun.so, which gorun preloads into ranks. It keeps threads and children off the one core to which OpenMP pins the
 * main thread, fits the OpenMP variables to a mask that a script sets, undoes a profiler's changes, line-buffers output
 * and records crashes. It prints nothing, and links only libc. internal/rank/preload and internal/rank/wrapper set most
 * of its variables.
 *
 * A "mask" is a CPU affinity mask, a "place" is an entry of OMP_PLACES, and a "runtime" is an OpenMP runtime. A "hook"
 * is a function that takes the place of libc's.
 *
 * A hook may be called before any constructor, from malloc, from a signal handler or in a child of vfork. Unless the
 * caller is an OpenMP runtime, it therefore allocates nothing, needs little stack, is no cancellation point, and
 * changes errno only as the function that it hides would. */
#ifndef GORUN_PRELOAD_H
#define GORUN_PRELOAD_H

#include <limits.h>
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

/* With any other model of thread-local storage, an access may call malloc, which may itself be the hook's caller. */
#define PER_THREAD static __thread __attribute__((tls_model("initial-exec")))

#define COUNT(array) (sizeof(array) / sizeof *(array))

static inline bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* ---- start.c ---- */

/* C11's thrd_create is declared here because glibc has it only from 2.28 on. */
int thrd_create(pthread_t *thread, int (*function)(void *), void *argument);

#define HOOKED(X)                                                                                                  \
    X(pthread_getaffinity_np) X(pthread_setaffinity_np) X(pthread_create) X(thrd_create) X(execve) X(execvpe)      \
    X(fexecve) X(posix_spawn) X(posix_spawnp) X(system) X(popen) X(sigaction) X(signal) X(__sysv_signal) X(syscall)

/* For each hook, the definition that it hides, which is usually libc's. Other libraries' constructors run before ours,
 * so a hook calls look_up before it uses one of these pointers, unless start.c initializes that pointer statically. */
#define DECLARE(name) __typeof__(name) *name;
extern struct next { HOOKED(DECLARE) } next;

/* Fills in `next`, and all else that has to come from the dynamic loader, once. */
void look_up(void);
/* Settles this process's mask and OpenMP variables, once. Unlike look_up, it never calls the dynamic loader. */
void start(void);

/* A child of vfork runs on its parent's memory, and must change none of it. */
bool is_child_of_vfork(void);

/* ---- kernel.c ---- */

/* A system call that needs nothing of libc, and returns the negative of an error. */
#define KERNEL(...) kernel((long[7]){__VA_ARGS__})
long kernel(const long call[static 7]);
/* Converts a result of KERNEL to libc's convention, in which an error sets errno and returns -1. */
long with_errno(long result);
/* Examines a path, or `dir` itself if the path is empty. */
bool stat_at(int dir, const char *path, struct stat *file);
bool same_file(const struct stat *a, const struct stat *b);

/* Above the descriptors that programs choose by number. */
#define HIGH_DESCRIPTOR 200

/* ---- environ.c ---- */

/* What gorun planned for the rank. PLANNED_CPUS holds its mask, and PLANNED followed by the name of an OpenMP variable
 * holds the value that the rank started with. */
#define PLANNED_CPUS "GORUN_PLACEMENT"
#define PLANNED "GORUN_PLACEMENT_"
/* OWN followed by the name of an OpenMP variable is set if gorun chose that variable and the user did not. It holds the
 * value that this library has given the variable since, or is empty while the planned value stands. */
#define OWN "GORUN_OWN_"
/* All the CPUs that the job may use on this node. */
#define JOB_CPUS "GORUN_JOB_CPUS"
/* Tells the job from all others on this node. */
#define JOB_KEY "GORUN_JOB_KEY"
#define NO_GUARD "GORUN_NO_GUARD"

#define PLACES "OMP_PLACES"
#define NUM_THREADS "OMP_NUM_THREADS"
#define PROC_BIND "OMP_PROC_BIND"

/* The functions below edit an environment in place, because setenv allocates and takes a lock, and because bash defines
 * a setenv of its own. A `variable` is a "NAME=VALUE" string, which they store without copying it. */

/* A writable copy of a string literal, since bash writes into the variables that it finds in its environment. */
#define WRITABLE(literal) (__extension__({ static char copy[] = literal; copy; }))

/* Perl replaces the strings in environ with copies, and later frees whatever it finds there. may_edit_environ reports
 * that no such copying has happened since note_environ, so that environ may point to this library's memory. */
void note_environ(void);
bool may_edit_environ(void);

/* Returns a variable's slot in env, or NULL. The name may be followed by "=VALUE", which is ignored. */
char **find_variable(char *const env[], const char *name);
/* Returns "" for a variable that is not set. */
const char *value_of(char *const env[], const char *name);
/* Does nothing unless the variable is set. */
void replace_variable(char *env[], char *variable);
/* Replaces or adds a variable. env must have room for one more. */
void put_variable(char *env[], char *variable);
/* Like put_variable, but a variable that is set keeps its value. */
void add_variable(char *env[], char *variable);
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

/* These three go straight to the kernel. A tid of 0 means the calling thread, and runs_on asks for exactly that mask.
 * Masks are large, and so never passed by value. */
void read_mask(pid_t tid, struct mask *mask);
bool runs_on(pid_t tid, const struct mask *mask);
bool set_mask(pid_t tid, const struct mask *mask);

bool same_mask(const struct mask *a, const struct mask *b);
bool is_within(const struct mask *part, const struct mask *whole);
/* Reads a list such as 0-3,8. */
void parse_mask(struct mask *mask, const char *list);
/* These two return the end of the text that they wrote. A mask is written without ranges, as in 0,1,2,3,8. */
char *format_mask(char *text, const struct mask *mask);
char *format_number(char *text, unsigned number);

/* ---- follow.c ---- */

/* The size of the buffer that follow_mask needs for a mask with this number of CPUs. */
#define FOLLOW_TEXT(cpus) (128 + CPU_TEXT * (cpus))

/* Fits OMP_PLACES and OMP_NUM_THREADS in env to a mask, as far as gorun chose them. env may point into the buffer
 * `text` afterwards. `unaided` says that env is for a program that will run without this library. */
void follow_mask(char *env[], const struct mask *mask, bool unaided, char *text);
/* Whether a script has bound the threads by a runtime's own variable: GOMP_CPU_AFFINITY or KMP_AFFINITY. */
bool has_vendors_binding(char *const env[]);
/* Removes gorun's OMP_PLACES and OMP_PROC_BIND, so that the program's threads float within its mask, as under a
 * launcher that sets no places. It does nothing if the user has asked for binding. */
void withdraw_places(char *env[]);

/* ---- objects.c ---- */

/* A loaded executable or library. object_at gives it a NULL start if no object holds the address. */
struct object {
    const char *start, *path;
};

struct object object_at(const void *address);
/* Whether the constants of the object at `start` include a text. */
bool holds_text(const void *start, const char *text);
void start_objects(void);
/* For the hook on pthread_create: returns the object that is asking to run `function` in a new thread. */
struct object thread_starter(const void *function);

/* The kind of OpenMP runtime that an object holds. */
enum runtime {
    NONE,
    KNOWN,    /* libgomp, libomp or Intel's libiomp5, in a file of its own */
    EMBEDDED, /* one of those, in a file that may hold other code too */
    UNKNOWN,  /* any other runtime */
};

bool is_known_runtime(struct object object);
/* Looks for a runtime inside an object that is_known_runtime has rejected. This may read all the object's constants. */
enum runtime runtime_in(struct object object);

/* ---- team.c ---- */

/* What a known runtime's new thread needs from its creator: whether its team may be pinned to the places, and the
 * creator's mask, not counting a runtime's pin. */
struct worker {
    bool has_places;
    struct mask inherited;
};

void start_team(void);
/* For the child of a fork, which has none of its parent's other threads. */
void forget_team(void);
/* If an OpenMP runtime has pinned the calling thread, gives it the process's mask until repin, and returns true. */
bool unpin(void);
void repin(bool unpinned);
/* Called by a thread that is about to run `function` in a new thread. If the new thread is an OpenMP worker whose mask
 * this library manages, it fills in `worker` and returns true. */
bool enlist_worker(const void *function, struct worker *worker);
/* Called by that worker, before it runs the function. */
void join_team(const struct worker *worker);

/* ---- claim.c ---- */

/* Reports whether this process may pin threads to its places. If so, no other may pin to them while this one lives. */
bool claim_places(void);
/* Tells --verify that this process's OpenMP threads should be on their places. */
void announce_team(void);
void retract_team(void);

/* ---- guard.c ---- */

/* How many variables guard_program may add. */
#define GUARD_VARIABLES 32

/* Does for this process what guard_program does for a program that is about to start. */
void guard_process(void);
void start_guard(int argc, char **argv);
/* Whether this process belongs to the command given to --wrap, as opposed to the program behind that command. */
bool is_wrapper(void);
/* Undoes what a profiler or wrapper did to the mask and the variables of a program that is about to start. */
void guard_program(char *env[], struct mask *mask, const struct stat *file, char *const argv[]);

/* ---- loader.c ---- */

#define PRELOAD "LD_PRELOAD"
#define LIBRARY_NAME "libgorun.so"

/* Whether a program loads this library. A STATIC one ignores LD_PRELOAD, and hands it on. A FOREIGN one cannot load the
 * library, for example because it is setuid or has another dynamic loader. */
enum linkage { LOADS_LIBRARY, STATIC, FOREIGN };

void start_loader(void);
/* The path by which this library was loaded. */
const char *library_path(void);
/* Opens the file that exec would run, or returns a negative number. */
int open_program(const char *name, bool search);
enum linkage linkage_of(int fd);
bool is_under_valgrind(void);
/* The size of the buffer that list_library needs. */
size_t preload_text(char *const env[]);
/* If `listed`, puts this library last in LD_PRELOAD, so that it hides no call from another preloaded library. Otherwise
 * removes it from LD_PRELOAD. env may point into the buffer `text` afterwards. */
void list_library(char *env[], bool listed, char *text);

/* ---- programs.c ---- */

void adapt_program(int argc, char **argv);
void adapt_forked_child(void);
/* Whether this process runs a command of this name, perhaps through an interpreter. */
bool runs_command(int argc, char **argv, const char *name);
/* Whether one of the words is this name, perhaps with a directory. */
bool has_word(char **argv, const char *name);

/* ---- container.c ---- */

#define AUDIT "LD_AUDIT"
#define APPTAINER_AUDIT "APPTAINERENV_" AUDIT
#define SINGULARITY_AUDIT "SINGULARITYENV_" AUDIT
/* Set by the entry module. */
#define CONTAINED "GORUN_CONTAINED"
#define OWN_DESCRIPTORS "/proc/self/fd/"

/* The files that go into a container, on consecutive descriptors. The PARCEL is the struct namespaces of the outside,
 * followed by variables. The NATIVE_BUILD of this library needs a glibc as new as the host's. The PORTABLE_BUILD needs
 * 2.17, but also libdl and libpthread, which a small image may lack. */
enum { ENTRY, PARCEL, NATIVE_BUILD, PORTABLE_BUILD, LUGGAGE };

void note_namespaces(void);
/* Does nothing unless this process is a container runtime. */
void adapt_container_runtime(int argc, char **argv);
/* For a program that is about to start, in case this process has made a container for it. `lacks_library` says that the
 * program cannot load the library by its usual path. env may grow by CONTAINER_VARIABLES. */
void adapt_contained_program(char *env[], bool lacks_library);
#define CONTAINER_VARIABLES (MPI_SETTINGS + 1)

/* ---- namespaces.c ---- */

/* A namespace is 0 if /proc does not show it. */
struct namespaces {
    ino_t user, pid;
};

/* How many variables adapt_mpi may add. */
#define MPI_SETTINGS 8

struct namespaces own_namespaces(void);
/* If this process has left the namespaces that it had `before`, lets MPI do without access to its peers' memory. */
void adapt_mpi(char *env[], struct namespaces before);

/* ---- segments.c ---- */

/* The job's directory for shared memory. The name is that of UCX's variable, behind gorun's prefix. */
#define SEGMENT_DIR "GORUN_UCX_POSIX_DIR"

void hide_segment_directory(void);
void restore_segment_directory(void);

/* ---- tuning.c ---- */

/* The value of one of the tuning's variables, or "" if they were made for another host. */
const char *tuning(const char *name);
/* Looks a symbol up among the libraries of the object that holds `caller`, wherever that was loaded. */
void *symbol_for(const void *caller, const char *name);
/* The function that a hook hides from `caller`, if that function is not libc's. */
void *hidden_function(const void *caller, const char *name);
/* Returns `path`, after filling it with a name that is relative to the library that holds a symbol. */
const char *path_beside(const void *symbol, const char *name, char path[static PATH_MAX]);

/* ---- streams.c ---- */

void start_streams(void);

/* ---- signals.c ---- */

void start_signals(void);

/* ---- threads.c ---- */

/* Gives the main thread a stack for signal handlers. From then on, new workers and threads with large stacks get
 * one. */
void give_main_a_signal_stack(void);

/* ---- unwind.c ---- */

#define UNWIND_SECONDS 2
/* How many frames are kept from each end of a deep stack. */
#define KEPT_FRAMES 64

struct trace {
    /* The innermost frame's stack pointer. */
    uintptr_t stack;
    size_t depth;
    uintptr_t frames[2 * KEPT_FRAMES];
    /* Whether the thread is still at the crash that was recorded earlier, or in a handler for that crash. */
    bool repeats;
    /* Whether the signal was raised within abort, or within the handler of another signal. */
    bool has_cause;
};

/* The index in trace.frames of the frame with this number, counted from the innermost. The second half of the array is
 * a ring, which ends up with the outermost frames. */
static inline size_t frame_slot(size_t number) {
    return number < KEPT_FRAMES ? number : KEPT_FRAMES + number % KEPT_FRAMES;
}

void trace_crash(struct trace *trace, const struct trace *earlier, const siginfo_t *info, ucontext_t *context);

/* ---- record.c ---- */

/* Returns false if nobody wants this process's crashes recorded. */
bool start_records(void);
/* Only one thread at a time may call this. `action` is what gets the signal next. It returns true if the process must
 * now die: its other threads have then been sent the signal too, and must be kept waiting. */
bool record_crash(const siginfo_t *info, ucontext_t *context, const struct sigaction *action);

/* ---- reporter.c ---- */

/* The longest that a process waits for its crash to be reported. internal/observe/crash needs less. */
#define REPORT_SECONDS 10

/* Returns false unless the rank is to report its own crash. */
bool start_reporter(void);
/* Reports whether a process has been waited for since start_reporter. */
bool has_had_children(void);
/* Sends the signal to the other threads, runs the reporter on what `write_record` writes, and waits for it. */
void run_reporter(int number, void write_record(int fd));

/* ---- modules.c ---- */

void load_modules(void);

/* ---- hold.c ---- */

/* Returns at once unless a parallel debugger has started the job. It must come after start_signals, which also says who
 * may trace the process. */
void wait_for_debugger(void);

#endif
