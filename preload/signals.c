/* Two handlers that stand in for a signal's default action. Programs are not told of them, and may replace them.
 *
 * on_crash records or reports a crash, and then lets the signal take the course that it would have taken anyway. It
 * also runs once before a program's handler that only reports the crash (see has_last_words). Any other handler, like a
 * JVM's, may repair faults as a matter of routine, and is installed as it is. When such a handler gives up, it asks for
 * the default action, and so gets on_crash.
 *
 * hold_sigterm keeps a rank alive and where it is while the agent reads its stack. */
#include <errno.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <time.h>

#include "preload.h"

#ifndef BUS_MCEERR_AO
#define BUS_MCEERR_AO 5
#endif

typedef void handler(int number, siginfo_t *info, void *context);

static struct {
    /* Our handler for the signal, or NULL if the signal is left alone. */
    handler *ours;
    /* The action that the program has asked for, while our handler is installed in its place. */
    struct sigaction wanted;
    /* Whether on_crash has passed the signal on. A handler that the program installs after that is there to recover. */
    bool handled;
} signals[NSIG];

/* ---- Crashes ---- */

/* The pid of the process, while one of its threads is recording. After a fork it may be the parent's. */
static _Atomic pid_t recording;

/* The threads of a team often crash together, and the second must not end the process while the first is recording.
 * The other threads of a process that reports its own crash wait here too, so a core shows this function's name. */
__attribute__((noinline)) static bool wait_for_crashed_thread(void) {
    const struct timespec millisecond = {.tv_nsec = 1000000};
    for (int waited = 0; atomic_exchange(&recording, getpid()) == getpid(); waited++) {
        if (waited > 1000 * (UNWIND_SECONDS + REPORT_SECONDS + 1)) return false;
        nanosleep(&millisecond, NULL);
    }
    return true;
}

static void on_crash(int number, siginfo_t *info, void *context);
static void install_ours(int number);

/* Runs a program's one-shot handler. The kernel would put back the default action, and so on_crash would not learn
 * that the handler has returned to the same fault. */
static void run_one_shot(int number, siginfo_t *info, void *context) {
    handler *theirs = __atomic_exchange_n(&signals[number].wanted.sa_sigaction, (void *)SIG_DFL, __ATOMIC_SEQ_CST);
    install_ours(number);
    if (theirs) {
        theirs(number, info, context);
    } else { /* another thread has used it up */
        on_crash(number, info, context);
    }
}

static void on_crash(int number, siginfo_t *info, void *context) {
    int saved = errno, cancellable;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellable);
    bool has_turn = wait_for_crashed_thread();
    struct sigaction action = signals[number].wanted;
    if (has_turn && record_crash(info, context, &action)) {
        /* No signal that has come in the meantime may get in first. The kernel's mask is shorter than a sigset_t. */
        memcpy(&((ucontext_t *)context)->uc_sigmask, &(uint64_t){~(1ull << (number - 1))}, sizeof(uint64_t));
        action.sa_handler = SIG_DFL;
        has_turn = false; /* it is never given back */
    }
    bool fatal = action.sa_handler == SIG_DFL;
    if (!fatal && action.sa_flags & SA_RESETHAND) {
        action.sa_sigaction = run_one_shot;
        action.sa_flags = (action.sa_flags & ~SA_RESETHAND) | SA_SIGINFO;
    }
    signals[number].handled = true;
    next.sigaction(number, &action, NULL);
    if (has_turn) recording = 0;
    /* A fault recurs, with its address, when the handler returns. Any other signal must be sent again, and the kernel
     * too sends these signals for reasons other than a fault. */
    bool recurs = info->si_code > 0 && !(number == SIGBUS && info->si_code == BUS_MCEERR_AO);
    if (!recurs || (fatal && info->si_code == SI_KERNEL)) {
        /* Unlike raise, this tells the program's handler who sent the signal. */
        if (KERNEL(SYS_rt_tgsigqueueinfo, getpid(), KERNEL(SYS_gettid), number, (long)info) != 0) raise(number);
    }
    pthread_setcancelstate(cancellable, NULL);
    errno = saved;
}

/* Whether a program's handler only reports a crash, so that on_crash must run before it. There are two kinds. A
 * one-shot handler, such as Open MPI's, would end the process unrecorded by returning. A SIGSEGV handler without
 * SA_ONSTACK, such as gfortran's, cannot run after a stack overflow; if it also lacks SA_SIGINFO, it does not get the
 * fault's context, and so repairs no fault. */
static bool has_last_words(int number, const struct sigaction *action) {
    if (signals[number].ours != on_crash || signals[number].handled || action->sa_handler == SIG_IGN) return false;
    return action->sa_flags & SA_RESETHAND || (number == SIGSEGV && !(action->sa_flags & (SA_SIGINFO | SA_ONSTACK)));
}

/* ---- Stacks ---- */

static pid_t agent;

/* A scheduler sends SIGTERM to every process of a job at once. The rank waits here until the agent has read its stack
 * and sends SIGTERM too, which runs this handler nested within itself. internal/observe/stack/unwind recognizes this
 * function's frame by its name. */
static void hold_sigterm(int number, siginfo_t *info, void *context) {
    (void)context;
    bool from_within = info->si_pid > 0 && (info->si_pid == getppid() || getsid(info->si_pid) == getsid(0));
    if (info->si_pid != agent && !from_within) {
        struct timespec left = {.tv_sec = 10};
        while (KERNEL(SYS_nanosleep, (long)&left, (long)&left) != 0) continue;
    }
    next.sigaction(number, &signals[number].wanted, NULL);
    raise(number);
}

/* ---- Standing in ---- */

static bool is_watched(int number) { return number > 0 && number < NSIG && signals[number].ours; }

static void install_ours(int number) {
    struct sigaction ours = {.sa_sigaction = signals[number].ours, .sa_flags = SA_SIGINFO | SA_RESTART};
    ours.sa_flags |= number == SIGTERM ? SA_NODEFER : SA_ONSTACK;
    if (number != SIGTERM) sigfillset(&ours.sa_mask);
    next.sigaction(number, &ours, NULL);
}

/* Installs our handler in place of the present action, if that action is the default or only reports a crash. */
static void stand_in(int number) {
    struct sigaction present;
    if (is_child_of_vfork() || next.sigaction(number, NULL, &present) != 0) return;
    if (present.sa_sigaction == signals[number].ours) return;
    if (present.sa_handler != SIG_DFL && !has_last_words(number, &present)) return;
    signals[number].wanted = present;
    install_ours(number);
}

EXPORT int sigaction(int number, const struct sigaction *action, struct sigaction *old) {
    int result = next.sigaction(number, action, old);
    if (result != 0 || !is_watched(number)) return result;
    if (old && old->sa_sigaction == signals[number].ours) *old = signals[number].wanted;
    if (action) stand_in(number);
    return 0;
}

/* Runs after a variant of signal() has set a handler. Returns the old handler as the program knows it. */
static sighandler_t after_signal(int number, sighandler_t old) {
    if (old == SIG_ERR || !is_watched(number)) return old;
    if ((void *)old == (void *)signals[number].ours) old = signals[number].wanted.sa_handler;
    stand_in(number);
    return old;
}

EXPORT sighandler_t signal(int number, sighandler_t action) {
    return after_signal(number, next.signal(number, action));
}

/* In a program that is compiled as strict ISO C, glibc's headers turn signal() into this function. */
EXPORT sighandler_t __sysv_signal(int number, sighandler_t action) {
    return after_signal(number, next.__sysv_signal(number, action));
}

static void watch(int number, handler *ours) {
    signals[number].ours = ours;
    stand_in(number);
}

extern void __asan_init(void) __attribute__((weak));
extern void __msan_init(void) __attribute__((weak));
extern void __tsan_init(void) __attribute__((weak));

/* Sanitizers and valgrind report crashes themselves, and manage the signals' stacks. */
static bool is_under_tool(void) { return __asan_init || __msan_init || __tsan_init || is_under_valgrind(); }

void start_signals(void) {
    agent = atoi(value_of(environ, "GORUN_AGENT_PID"));
    /* The Yama security module lets only a process's ancestors trace it, and eu-stack, which reads the stacks, is a
     * child of the agent. Without Yama the call fails, and is not needed. */
    if (agent > 0) prctl(PR_SET_PTRACER, (unsigned long)agent, 0, 0, 0);
    if (agent > 0 && find_variable(environ, "GORUN_HOLD_SIGTERM")) watch(SIGTERM, hold_sigterm);

    if (is_under_tool() || !start_records()) return;
    give_main_a_signal_stack();
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    for (size_t i = 0; i < COUNT(crashes); i++) watch(crashes[i], on_crash);
}
