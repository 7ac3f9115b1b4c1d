// Package process starts, binds, signals and collects processes, and reads affinity masks.
package process

import (
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gorun/placement"
	"gorun/placement/cpuset"
)

// A Command is a process to start.
type Command struct {
	Path      string // from Find
	Args, Env []string
	Dir       string
	Files     []*os.File // by descriptor; nil for none
	// Passed are descriptors that the process gets under the same numbers. It gets no others.
	Passed []int
	// Terminal makes the first of the Files the process's controlling terminal.
	Terminal bool
	Mask     cpuset.CPUs
	// Memory must be set for all of a group's processes or for none.
	Memory placement.Memory
	// Exited is called once when a started process has ended. It must not block or use the Group.
	Exited ExitHandler
}

// An ExitHandler is told how a process ended, and what it used with the children that it waited for.
type ExitHandler func(syscall.WaitStatus, syscall.Rusage)

// A Group is a set of processes that end together, with all that descends from them.
//
// Its processes are forked from threads of its own. They inherit such a thread's mask, and so
// are bound before their first instruction; and the kernel kills them if that thread dies.
//
// While a Group is open, this process adopts its orphaned descendants. An orphan does not say which Group it came from,
// so a process can have only one Group at a time.
type Group struct {
	tasks   chan func()
	sigchld chan os.Signal

	mu        sync.RWMutex        // held to fork, signal or collect, so that a listed pid is never stale
	listing   sync.Mutex          // guards children during forks, which hold mu only for reading
	children  map[int]ExitHandler // Command.Exited by pid, until collected
	signalled map[int]bool        // the sessions that have been sent a signal
	closed    bool
	spared    func(pid int) bool
}

// Backlog is how many starts are worth having under way at once.
const Backlog = 8

// NewGroup returns an empty group for about so many processes. It must be closed.
func NewGroup(size int) (*Group, error) {
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("cannot become a subreaper: %w", err)
	}
	g := &Group{
		tasks: make(chan func(), Backlog), sigchld: make(chan os.Signal, 1),
		children: map[int]ExitHandler{}, signalled: map[int]bool{}, spared: func(int) bool { return false },
	}
	signal.Notify(g.sigchld, unix.SIGCHLD)
	go func() {
		for range g.sigchld {
			g.collectExited()
		}
	}()
	for range min(max(size, 1), runtime.GOMAXPROCS(0), Backlog) { // a fork holds up its thread until the exec
		go g.serve(make(chan struct{}))
	}
	return g, nil
}

// serve runs the group's tasks on one thread. It never unlocks the thread, so the thread ends when serve returns, and
// no other goroutine inherits a rank's mask.
func (g *Group) serve(ready chan struct{}) {
	runtime.LockOSThread()
	if unix.Gettid() == os.Getpid() {
		// The main thread cannot end, and its mask stands for the process's, so it must not serve. It is kept locked
		// until a new goroutine has started, which therefore gets another thread.
		defer runtime.UnlockOSThread()
		go g.serve(ready)
		<-ready
		return
	}
	close(ready)
	for task := range g.tasks {
		task()
	}
}

func (g *Group) onThread(task func()) (done chan struct{}) {
	done = make(chan struct{})
	g.tasks <- func() {
		defer close(done)
		task()
	}
	return done
}

// Check reports whether the kernel grants exactly this mask, and this memory policy.
func (g *Group) Check(mask cpuset.CPUs, memory placement.Memory) (err error) {
	<-g.onThread(func() {
		if _, err = bindThread(mask); err == nil {
			err = BindMemory(memory)
		}
	})
	return err
}

// A Started describes a process as it began.
type Started struct {
	PID int
	// At is a moment after the fork at which the process had not been collected, and so still had its pid.
	At time.Time
	// Mask is read from the forking thread: the child itself is already free to change its own.
	Mask cpuset.CPUs
}

// noDescriptor is what a nil file has. ForkExec closes the descriptor at whose place it stands.
const noDescriptor = ^uintptr(0)

// Start has a process started in a new session, while the caller prepares the next. The command's files must stay open
// until outcome returns.
func (g *Group) Start(c Command) (outcome func() (Started, error)) {
	var started Started
	var err error
	attr := &syscall.ProcAttr{
		Dir: c.Dir,
		Env: c.Env,
		Sys: &syscall.SysProcAttr{Setsid: true, Setctty: c.Terminal, Pdeathsig: unix.SIGKILL},
	}
	for _, file := range c.Files {
		attr.Files = append(attr.Files, file.Fd())
	}
	for _, fd := range c.Passed {
		for len(attr.Files) <= fd {
			attr.Files = append(attr.Files, noDescriptor)
		}
		attr.Files[fd] = uintptr(fd)
	}
	done := g.onThread(func() {
		if started.Mask, err = bindThread(c.Mask); err != nil {
			return
		}
		if err = BindMemory(c.Memory); err != nil {
			return
		}
		// Neither the descriptors that this process inherited nor all of libpmix's are close-on-exec, so they are made
		// so here. Before Linux 5.11 this fails, and they leak as they would from any program.
		_ = unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
		started.PID, started.At, err = g.fork(c, attr)
	})
	return func() (Started, error) {
		<-done
		runtime.KeepAlive(c.Files)
		return started, err
	}
}

func (g *Group) fork(c Command, attr *syscall.ProcAttr) (pid int, at time.Time, err error) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	pid, err = syscall.ForkExec(c.Path, c.Args, attr)
	if err == nil {
		g.listing.Lock()
		defer g.listing.Unlock()
		g.children[pid] = c.Exited
	}
	return pid, time.Now(), blameProgram(err)
}
