package process

import (
	"iter"
	"os"
	"os/signal"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/procfs"
)

// This file signals and collects a Group's processes and their orphans, with no thread or descriptor for each.
//
// A Group's processes start sessions of their own, and nothing that descends from them can return to this process's
// session. So a child in this process's session was started by other code and is left alone, as is a helper.

// Signal signals the session of each process that is still running.
func (g *Group) Signal(sig syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for pid := range g.children {
		g.signalled[pid] = true
		_ = unix.Kill(-pid, sig) // it may be exiting
	}
	if sig == unix.SIGKILL { // Close kills the other process groups, so a job that succeeds is spared the search
		return
	}
	// timeout(1) and shells with job control move a program to another process group.
	signalled := map[int]bool{}
	for pid, session := range Sessions() {
		if g.children[session] == nil {
			continue
		}
		if pgid, err := unix.Getpgid(pid); err == nil && pgid != session && !signalled[pgid] {
			signalled[pgid] = true
			_ = unix.Kill(-pgid, sig)
		}
	}
}

// NoteSignalled has Lingers treat the running processes' sessions as signalled, when another sender may have done so.
func (g *Group) NoteSignalled() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for pid := range g.children {
		g.signalled[pid] = true
	}
}

// SignalLeaders signals the processes that are still running, and none of their descendants.
func (g *Group) SignalLeaders(sig syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for pid := range g.children {
		_ = unix.Kill(pid, sig) // it may be exiting
	}
}

// Lingers reports whether some process is left in a session that has been signalled, such as the program of a wrapper
// that died of the signal. It must not be called during Signal.
func (g *Group) Lingers() bool {
	return AnyInSessions(func(leader int) bool { return g.signalled[leader] })
}

// AnyInSessions reports whether some process is in one of the chosen sessions.
func AnyInSessions(chosen func(leader int) bool) bool {
	for _, session := range Sessions() {
		if chosen(session) {
			return true
		}
	}
	return false
}

// Spare has Close leave the orphans that the function chooses, and their descendants.
func (g *Group) Spare(chosen func(pid int) bool) { g.spared = chosen }

// Close kills the processes and all of their descendants, and waits until they are gone.
func (g *Group) Close() {
	g.Signal(unix.SIGKILL)
	g.mu.Lock()
	defer g.mu.Unlock()
	// When a generation dies, this process adopts the next, which is then killed in turn.
	for killed := true; killed; {
		killed = false
		for _, pid := range ownChildren() {
			if !g.spared(pid) && unix.Kill(pid, unix.SIGKILL) == nil {
				g.collect(pid, 0)
				killed = true
			}
		}
	}
	g.closed = true
	signal.Stop(g.sigchld)
	close(g.sigchld)
	close(g.tasks)
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0) // it worked in NewGroup
}

// Sessions yields every process, and the session that it is in.
func Sessions() iter.Seq2[int, int] {
	return func(yield func(pid, session int) bool) {
		for _, pid := range procfs.Processes() {
			if session, err := unix.Getsid(pid); err == nil && !yield(pid, session) {
				return
			}
		}
	}
}

func (g *Group) collectExited() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	pid, _ := firstExited()
	for pid != 0 && isOurs(pid) && g.collect(pid, unix.WNOHANG) {
		pid, _ = firstExited()
	}
	// waitid keeps naming a child that is not the group's, which hides the others. Once nobody waits for any of those,
	// Close collects them, and a job's ordinary end is spared a search of all the node's processes.
	if pid != 0 && (len(g.children) > 0 || len(g.signalled) > 0) {
		for _, pid := range ownChildren() {
			g.collect(pid, unix.WNOHANG)
		}
	}
}

// collect waits for one child, and reports whether it had ended.
func (g *Group) collect(pid, options int) bool {
	var status syscall.WaitStatus
	var totals syscall.Rusage
	if got, _ := syscall.Wait4(pid, &status, options, &totals); got != pid {
		return false
	}
	if exited := g.children[pid]; exited != nil {
		delete(g.children, pid)
		exited(status, totals)
	}
	return true
}

// firstExited returns the pid of a child that awaits collection, or 0, without collecting the child.
func firstExited() (pid int, anyChildren bool) {
	// The start of siginfo_t, whose pid unix.Siginfo hides.
	type childInfo struct {
		_   [3]int32
		_   [0]uintptr
		pid int32
	}
	var info unix.Siginfo
	err := unix.Waitid(unix.P_ALL, 0, &info, unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return int((*childInfo)(unsafe.Pointer(&info)).pid), err == nil
}

func isOurs(pid int) bool {
	ours, _ := unix.Getsid(0) // cannot fail
	theirs, err := unix.Getsid(pid)
	return err == nil && theirs != ours && !isHelper(pid)
}

// ownChildren lists the children, started or adopted, that are a Group's to collect.
func ownChildren() []int {
	if _, anyChildren := firstExited(); !anyChildren {
		return nil
	}
	// All of /proc is searched, because not every kernel has /proc/PID/task/TID/children, and that file may skip
	// entries.
	ours, _ := unix.Getsid(0) // cannot fail
	self := os.Getpid()
	var pids []int
	for pid, session := range Sessions() {
		if session != ours && parentOf(pid) == self && !isHelper(pid) {
			pids = append(pids, pid)
		}
	}
	return pids
}

// parentOf returns 0 for a process that has gone.
func parentOf(pid int) int {
	stat, _ := procfs.ProcessStat(pid)
	return stat.Parent
}

// Ancestors yields the pids of this process's parent, its grandparent, and so on.
func Ancestors() iter.Seq[int] {
	return func(yield func(int) bool) {
		for pid := os.Getppid(); pid > 0 && yield(pid); {
			pid = parentOf(pid)
		}
	}
}
