#include <dlfcn.h>
#include <errno.h>

#include "preload.h"

/* libc exports these three functions under a second name too, so their hooks work before look_up has run. */
extern __typeof__(sigaction) __sigaction;
struct next next = {.sigaction = __sigaction, .signal = ssignal, .__sysv_signal = sysv_signal};

/* The process that this memory belongs to, or 0 until the library has started. */
static pid_t owner;

bool is_child_of_vfork(void) { return owner && owner != getpid(); }

static void *find_next(const char *name) {
    /* Before glibc 2.36, dlsym gives the oldest version of a function. The affinity and spawn functions have changed
     * since their oldest. */
    const char *version = strstr(name, "affinity") ? "GLIBC_2.3.4" : strstr(name, "spawn") ? "GLIBC_2.15" : NULL;
    void *found = version ? dlvsym(RTLD_NEXT, name, version) : NULL;
    return found ? found : dlsym(RTLD_NEXT, name);
}

static void in_forked_child(void) {
    owner = getpid();
    forget_team();
    adapt_forked_child();
}

/* Everything is looked up at once, and before main, since a lookup waits for the dynamic loader's lock and frees the
 * text that dlerror last returned. */
void look_up(void) {
    static bool done;
    if (done) return;
    int saved = errno;
#define FIND(name) next.name = find_next(#name);
    HOOKED(FIND)
    start_objects();
    dlerror(); /* clears the error left by a function that an older libc lacks */
    start_loader();
    note_namespaces();
    done = true;
    errno = saved;
}

void start(void) {
    if (owner || !environ) return; /* an allocator can run even before libc has set environ */
    /* Another library's constructor may start a thread, whose mask is not the rank's. */
    if (KERNEL(SYS_gettid) != getpid()) return;
    int saved = errno;
    owner = getpid();
    guard_process();
    start_team();
    /* libomp calls one of our hooks before it registers its own fork handler, so in the child ours runs first. */
    pthread_atfork(NULL, NULL, in_forked_child);
    errno = saved;
}

__attribute__((constructor)) static void start_process(int argc, char **argv) {
    int saved = errno;
    look_up();
    start();
    start_guard(argc, argv);
    adapt_program(argc, argv);
    start_streams();
    start_signals();
    load_modules();
    wait_for_debugger();
    errno = saved;
}

/* GCC's AddressSanitizer stops a program in which it is not the first library. This library defines no allocator, so
 * the order does no harm. gorun also puts the option in ASAN_OPTIONS, for a program that defines this function itself.
 * The function is for a script that replaces ASAN_OPTIONS. */
EXPORT const char *__asan_default_options(void) { return "verify_asan_link_order=0"; }

/* Where the library starts if it is run as a program, which entry/entry.c does to see whether it loads. */
void exit_at_once(void) {
    static const long call[7] = {SYS_exit_group, 0};
    kernel(call);
}
