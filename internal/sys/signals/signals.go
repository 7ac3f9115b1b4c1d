// Package signals says what each signal means to a job, and subscribes to them.
package signals

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// The real-time signals, as glibc numbers them.
const rtMin, rtMax = syscall.Signal(34), syscall.Signal(64)

// Ending are the signals that ask a job to end.
var Ending = []syscall.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT}

// Forwarded are the signals that are passed on to the ranks without ending the job, as Open MPI's mpirun does.
var Forwarded = []syscall.Signal{
	unix.SIGUSR1, unix.SIGUSR2, unix.SIGABRT, unix.SIGALRM, unix.SIGXCPU, unix.SIGXFSZ,
	unix.SIGVTALRM, unix.SIGPROF, unix.SIGPWR, unix.SIGURG, unix.SIGTRAP, unix.SIGSYS,
}

// unusable are the signals that cannot be passed on: they cannot be caught, or they concern the launcher's own
// children, pipes, terminal or C library.
var unusable = []syscall.Signal{
	unix.SIGKILL, unix.SIGSTOP, unix.SIGCHLD, unix.SIGPIPE, unix.SIGTTIN, unix.SIGTTOU, rtMin - 2, rtMin - 1,
}

// Ends reports whether a signal asks a job to end.
func Ends(sig syscall.Signal) bool { return slices.Contains(Ending, sig) }

// All returns every signal that can be passed on.
func All() (all []syscall.Signal) {
	for sig := syscall.Signal(1); sig <= rtMax; sig++ {
		if !slices.Contains(unusable, sig) {
			all = append(all, sig)
		}
	}
	return all
}

// Parse reads a number, or a name such as SIGWINCH, winch or RTMIN+1, of a signal that can be passed on.
func Parse(text string) (syscall.Signal, error) {
	name := strings.TrimPrefix(strings.ToUpper(strings.TrimSpace(text)), "SIG")
	for _, sig := range All() {
		names := []string{strconv.Itoa(int(sig)), strings.TrimPrefix(unix.SignalName(sig), "SIG")}
		if sig >= rtMin {
			names[1] = strings.TrimSuffix(fmt.Sprintf("RTMIN+%d", sig-rtMin), "+0")
			names = append(names, strings.TrimSuffix(fmt.Sprintf("RTMAX-%d", rtMax-sig), "-0"))
		}
		if slices.Contains(names, name) {
			return sig, nil
		}
	}
	return 0, fmt.Errorf("%.40q is no signal that can be forwarded", text)
}

// Subscribe delivers the signals that end, stop or continue a job, and the signals in more, until stop is called. Until
// then, writing to a closed standard output gives an error instead of SIGPIPE, and no signal in Forwarded harms this
// process.
func Subscribe(more []syscall.Signal) (signals chan os.Signal, stop func()) {
	wanted := slices.Concat(Ending, []syscall.Signal{unix.SIGTSTP, unix.SIGCONT}, more)
	received := make(chan os.Signal, len(wanted))
	stopReceiving := Notify(received, wanted...)
	// These are caught and dropped instead of ignored, since the ranks would inherit an ignored signal.
	stopDropping := Notify(make(chan os.Signal), append(slices.Clone(Forwarded), unix.SIGPIPE)...)
	return received, func() {
		stopReceiving()
		stopDropping()
	}
}

// Offer sends a signal, or drops it if the channel has no room, as os/signal does.
func Offer(to chan<- os.Signal, sig os.Signal) {
	select {
	case to <- sig:
	default:
	}
}

// NotifySent is Notify for signals that another process sends, and not the kernel or a terminal.
func NotifySent(to chan<- os.Signal, signals ...syscall.Signal) (stop func()) {
	for _, sig := range signals {
		intercept(to, sig)
	}
	return func() { stopIntercepting(to) }
}

// Notify is like signal.Notify, but works for any signal that another process may send, even one that Go's runtime
// uses.
func Notify(to chan<- os.Signal, signals ...syscall.Signal) (stop func()) {
	for _, sig := range signals {
		switch {
		case sig == unix.SIGHUP && signal.Ignored(sig): // subscribing would undo nohup, for the ranks too
		case slices.Contains(intercepted, sig):
			intercept(to, sig)
		default:
			signal.Notify(to, sig)
		}
	}
	return func() {
		signal.Stop(to)
		stopIntercepting(to)
	}
}
