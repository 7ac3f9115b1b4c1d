/* Walks a crashed thread's stack. libgcc's unwinder is linked statically: backtrace() would load it at the crash, using
 * malloc, which may be what has crashed. */
#include <setjmp.h>
#include <sys/uio.h>
#include <time.h>
#include <unwind.h>

#include "preload.h"

static struct {
    struct trace *trace;
    const struct trace *earlier;
    /* How many more signal frames to leave out of the trace, along with all that their handlers have called. */
    int handlers;
    _Atomic time_t deadline;
    pthread_t thread;
    sigjmp_buf escape;
} walk;

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *frame, void *unused) {
    (void)unused;
    struct trace *trace = walk.trace;
    int interrupted;
    uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted), stack = _Unwind_GetCFA(frame);
    if (!address || time(NULL) > walk.deadline) return _URC_END_OF_STACK;
    if (interrupted && address == walk.earlier->frames[0] && stack == walk.earlier->stack) trace->repeats = true;
    if ((interrupted && trace->stack) || _Unwind_GetRegionStart(frame) == (uintptr_t)abort) trace->has_cause = true;
    if (interrupted && walk.handlers > 0) {
        walk.handlers--;
        trace->depth = 0;
        trace->stack = stack;
    }
    /* A return address points after the call, perhaps into the next line. One byte earlier is within the call. */
    if (trace->stack) trace->frames[frame_slot(trace->depth++)] = interrupted ? address : address - 1;
    return trace->repeats ? _URC_END_OF_STACK : _URC_NO_REASON;
}

/* Handles a fault during the walk. The walking thread jumps out of the unwinder. Any other thread waits for the walk to
 * end, and then gets its signal again. */
static void abandon_walk(int number, siginfo_t *info, void *context) {
    (void)context;
    if (pthread_equal(pthread_self(), walk.thread)) siglongjmp(walk.escape, number);
    while (time(NULL) <= walk.deadline) sched_yield();
    if (info->si_code <= 0) raise(number);
}

/* A damaged stack can crash the unwinder, or lead it in a circle. */
static void walk_safely(void) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGABRT};
    static const struct sigaction abandon = {.sa_sigaction = abandon_walk, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    static struct sigaction before[COUNT(faults)];
    static sigset_t unblocked, blocked;
    walk.thread = pthread_self();
    walk.deadline = time(NULL) + UNWIND_SECONDS;
    for (size_t i = 0; i < COUNT(faults); i++) {
        next.sigaction(faults[i], &abandon, &before[i]);
        sigaddset(&unblocked, faults[i]);
    }
    pthread_sigmask(SIG_UNBLOCK, &unblocked, &blocked);
    if (sigsetjmp(walk.escape, 0) == 0) _Unwind_Backtrace(add_frame, NULL);
    pthread_sigmask(SIG_SETMASK, &blocked, NULL);
    for (size_t i = 0; i < COUNT(faults); i++) next.sigaction(faults[i], &before[i], NULL);
    walk.deadline = 0;
}

void trace_crash(struct trace *trace, const struct trace *earlier, const siginfo_t *info, ucontext_t *context) {
    trace->depth = trace->stack = trace->repeats = trace->has_cause = 0;
    walk.trace = trace;
    walk.earlier = earlier;
    /* A signal such as SIGSEGV that was sent, and not caused by a fault, usually comes from a program's handler that is
     * passing on the real fault. That handler's frames are then left out as well as ours. */
    walk.handlers = info->si_code <= 0 && info->si_signo != SIGABRT ? 2 : 1;
#ifdef __x86_64__
    /* A call through a bad pointer arrives where there is no code. The walk then starts from the call. */
    greg_t *registers = context->uc_mcontext.gregs, target = registers[REG_RIP], top = registers[REG_RSP];
    bool fetching = info->si_signo == SIGSEGV && info->si_code > 0 && (greg_t)info->si_addr == target;
    greg_t caller;
    struct iovec to = {&caller, sizeof caller}, from = {(void *)top, sizeof caller};
    if (fetching && process_vm_readv(getpid(), &to, 1, &from, 1, 0) > 0) {
        registers[REG_RIP] = caller - 1;
        registers[REG_RSP] = top + sizeof caller;
    }
    walk_safely();
    registers[REG_RIP] = target;
    registers[REG_RSP] = top;
#else
    (void)context;
    walk_safely();
#endif
}
