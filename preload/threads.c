/* Hooks on starting a thread. The new thread gets the process's mask and not its creator's place. Most also get a
 * signal stack, on which an overflow of the ordinary stack can be recorded. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "preload.h"

/* This size is also enough for a program's handler that has SA_ONSTACK but sets up no signal stack. Unused pages cost
 * no memory. */
#define SIGNAL_STACK (128 << 10)
/* A thread with a smaller stack than this gets no signal stack, unless it is an OpenMP worker. It may be one of
 * thousands, for which the address space would run short. */
#define LARGE_STACK (32 * SIGNAL_STACK)

/* SS_AUTODISARM, from Linux 4.7 on: while a handler runs on the signal stack, the thread appears to have none. */
#define AUTODISARM ((int)(1u << 31))

/* What a new thread is to run. Its creator passes this at the start of the memory that becomes its signal stack. */
struct start {
    void *(*function)(void *);
    void *argument;
    bool is_worker;
    struct worker worker;
};

PER_THREAD void *signal_stack;
static pthread_key_t owned;
static bool gives_stacks;
/* The signal stacks of threads that have ended, so that a new thread seldom needs a mapping. */
static void *_Atomic spares[8];

static void *take_stack(void) {
    for (size_t i = 0; i < COUNT(spares); i++) {
        void *stack = spares[i] ? atomic_exchange(&spares[i], NULL) : NULL;
        if (stack) return stack;
    }
    void *stack = mmap(NULL, SIGNAL_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    return stack == MAP_FAILED ? NULL : stack;
}

static void return_stack(void *stack) {
    for (size_t i = 0; i < COUNT(spares); i++) {
        void *none = NULL;
        if (atomic_compare_exchange_strong(&spares[i], &none, stack)) return;
    }
    munmap(stack, SIGNAL_STACK);
}

/* Sets the calling thread's signal stack, or disables it for NULL. A stack that somebody else has set stays. */
static bool replace_stack(void *ours, void *with) {
    stack_t old, new = {.ss_sp = with, .ss_size = SIGNAL_STACK, .ss_flags = with ? AUTODISARM : SS_DISABLE};
    long result = KERNEL(SYS_sigaltstack, (long)&new, (long)&old);
    new.ss_flags = 0;
    if (result == -EINVAL) result = KERNEL(SYS_sigaltstack, (long)&new, (long)&old);
    if (result != 0) return false;
    if (!(old.ss_flags & SS_DISABLE) && old.ss_sp != ours) KERNEL(SYS_sigaltstack, (long)&old);
    signal_stack = with;
    return true;
}

/* Hides our signal stack. A program that finds none sets up its own, of the size that it needs. */
EXPORT int sigaltstack(const stack_t *new, stack_t *old) {
    int result = with_errno(KERNEL(SYS_sigaltstack, (long)new, (long)old));
    bool is_ours = result == 0 && old && old->ss_sp == signal_stack && !(old->ss_flags & SS_ONSTACK);
    if (is_ours) *old = (stack_t){.ss_flags = SS_DISABLE};
    return result;
}

static void end_thread(void *stack) {
    if (replace_stack(stack, NULL)) return_stack(stack);
}

void give_main_a_signal_stack(void) {
    static char stack[2 * SIGNAL_STACK];
    replace_stack(NULL, stack + SIGNAL_STACK); /* a handler that overflows it runs into the unused lower half */
    gives_stacks = pthread_key_create(&owned, end_thread) == 0;
}

static void *run_thread(void *stack) {
    struct start *start = stack;
    void *(*function)(void *) = start->function, *argument = start->argument;
    if (start->is_worker) join_team(&start->worker);
    if (gives_stacks && pthread_setspecific(owned, stack) == 0) {
        replace_stack(NULL, stack);
    } else {
        return_stack(stack);
    }
    return function(argument);
}

static bool has_large_stack(const pthread_attr_t *attributes) {
    pthread_attr_t defaults;
    size_t size = 0;
    pthread_attr_init(&defaults);
    pthread_attr_getstacksize(attributes ? attributes : &defaults, &size);
    pthread_attr_destroy(&defaults);
    return size >= LARGE_STACK;
}

/* Setting the new thread's mask after it has started would race with the program. So the creator is unpinned for the
 * call, and the new thread inherits the right mask. */
EXPORT int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*function)(void *),
                          void *argument) {
    look_up();
    struct start wanted = {.function = function, .argument = argument};
    wanted.is_worker = enlist_worker(function, &wanted.worker);
    struct start *stack = wanted.is_worker || (gives_stacks && has_large_stack(attributes)) ? take_stack() : NULL;
    if (stack) *stack = wanted;

    bool unpinned = unpin();
    int error = next.pthread_create(thread, attributes, stack ? run_thread : function, stack ? stack : argument);
    repin(unpinned);
    if (error && stack) return_stack(stack);
    return error;
}

EXPORT int thrd_create(pthread_t *thread, int (*function)(void *), void *argument) {
    look_up();
    bool unpinned = unpin();
    int result = next.thrd_create ? next.thrd_create(thread, function, argument) : 2 /* thrd_error */;
    repin(unpinned);
    return result;
}
