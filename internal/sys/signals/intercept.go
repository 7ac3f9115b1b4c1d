package signals

/*
#include <errno.h>
#include <signal.h>
#include <unistd.h>

static struct sigaction before[NSIG];
static int report;

static void on_signal(int number, siginfo_t *info, void *context) {
	int saved = errno;
	char byte = (char)number;
	if ((info->si_code == SI_USER || info->si_code == SI_QUEUE) && info->si_pid != getpid())
		(void)!write(report, &byte, 1);
	errno = saved;
	if (before[number].sa_handler != SIG_DFL && before[number].sa_handler != SIG_IGN)
		before[number].sa_sigaction(number, info, context);
}

static void intercept(int number, int pipe) {
	struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
	sigfillset(&ours.sa_mask);
	report = pipe;
	sigaction(number, NULL, &before[number]);
	sigaction(number, &ours, NULL);
}
*/
import "C"

import (
	"os"
	"slices"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// intercepted are the signals for which os/signal will not do, since it does not say who sent a signal. Go's runtime
// keeps SIGPROF and SIGRTMIN to itself and sends itself SIGURG, and the kernel sends the other two when this process
// reaches a limit of its own.
var intercepted = []syscall.Signal{unix.SIGPROF, rtMin, unix.SIGURG, unix.SIGXCPU, unix.SIGXFSZ}

var (
	mutex sync.Mutex
	// subscribers has a key for each signal whose C handler has been installed. A handler is never removed, and passes
	// every signal on to the handler of Go's runtime.
	subscribers = map[syscall.Signal][]chan<- os.Signal{}
)

// reports returns the pipe to which the handler writes each signal's number.
var reports = sync.OnceValue(func() int {
	ends := []int{-1, -1}
	_ = unix.Pipe2(ends, unix.O_CLOEXEC|unix.O_NONBLOCK) // with no descriptor left, no job can start either
	go dispatch(os.NewFile(uintptr(ends[0]), "signals"))
	return ends[1]
})

func intercept(to chan<- os.Signal, sig syscall.Signal) {
	mutex.Lock()
	defer mutex.Unlock()
	others, handled := subscribers[sig]
	if !handled {
		C.intercept(C.int(sig), C.int(reports()))
	}
	if !slices.Contains(others, to) {
		subscribers[sig] = append(others, to)
	}
}

func stopIntercepting(to chan<- os.Signal) {
	mutex.Lock()
	defer mutex.Unlock()
	for sig, channels := range subscribers {
		subscribers[sig] = slices.DeleteFunc(channels, func(c chan<- os.Signal) bool { return c == to })
	}
}

func dispatch(pipe *os.File) {
	for number := make([]byte, 1); ; {
		if _, err := pipe.Read(number); err != nil {
			return
		}
		sig := syscall.Signal(number[0])
		mutex.Lock()
		for _, to := range subscribers[sig] {
			Offer(to, sig)
		}
		mutex.Unlock()
	}
}
