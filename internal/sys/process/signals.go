package process

/*
#include <signal.h>

static sigset_t ignored, blocked;

// This runs before the Go runtime puts its own handlers in place and unblocks signals.
__attribute__((constructor)) static void note_signals(void) {
	struct sigaction action;
	for (int sig = 1; sig < NSIG; sig++)
		if (sigaction(sig, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&ignored, sig);
	pthread_sigmask(SIG_BLOCK, NULL, &blocked);
}

static void restore_signals(void) {
	for (int sig = 1; sig < NSIG; sig++)
		if (sigismember(&ignored, sig) == 1)
			signal(sig, SIG_IGN);
	pthread_sigmask(SIG_SETMASK, &blocked, NULL);
}

static void default_signal(int sig) { signal(sig, SIG_DFL); }
*/
import "C"
import "syscall"

// restoreSignals ignores and blocks the signals that were ignored and blocked when this process began. An exec from Go
// would not pass those settings on.
func restoreSignals() { C.restore_signals() }

// DefaultAction lets the kernel act on signals as if there were no handler. Through os/signal, Go's runtime would keep
// its own handler.
func DefaultAction(signals ...syscall.Signal) {
	for _, sig := range signals {
		C.default_signal(C.int(sig))
	}
}

// DieOf ends this process by a fatal signal. It returns only in a process that is immune to the signal, as the first
// process of a container is.
func DieOf(sig syscall.Signal) {
	DefaultAction(sig)
	C.raise(C.int(sig))
}
