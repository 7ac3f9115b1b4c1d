package unwind

import (
	"cmp"
	"fmt"

	"golang.org/x/sys/unix"

	"gorun/internal/observe/sample"
	"gorun/internal/sys/procfs"
)

// running is the state of a thread that has a CPU, or waits for one.
const running = "running"

var states = map[byte]string{
	'R': running, 'S': "sleeping", 'D': "blocked", 'T': "stopped", 't': "stopped by a debugger",
}

// waitingCalls are the system calls in which a process commonly waits.
var waitingCalls = map[int]string{
	unix.SYS_READ: "read", unix.SYS_READV: "readv", unix.SYS_PREAD64: "pread", unix.SYS_WRITE: "write",
	unix.SYS_WRITEV: "writev", unix.SYS_PWRITE64: "pwrite", unix.SYS_OPENAT: "openat", unix.SYS_CLOSE: "close",
	unix.SYS_FSYNC: "fsync", unix.SYS_FLOCK: "flock", unix.SYS_FCNTL: "fcntl", unix.SYS_IOCTL: "ioctl",
	unix.SYS_FUTEX: "futex", unix.SYS_NANOSLEEP: "nanosleep", unix.SYS_CLOCK_NANOSLEEP: "clock_nanosleep",
	unix.SYS_PPOLL: "ppoll", unix.SYS_PSELECT6: "pselect", unix.SYS_EPOLL_PWAIT: "epoll_pwait",
	unix.SYS_WAIT4: "wait4", unix.SYS_WAITID: "waitid", unix.SYS_CONNECT: "connect", unix.SYS_ACCEPT4: "accept4",
	unix.SYS_RECVFROM: "recvfrom", unix.SYS_RECVMSG: "recvmsg", unix.SYS_SENDTO: "sendto", unix.SYS_SENDMSG: "sendmsg",
	unix.SYS_RT_SIGSUSPEND: "sigsuspend", unix.SYS_RT_SIGTIMEDWAIT: "sigtimedwait", unix.SYS_SCHED_YIELD: "sched_yield",
	unix.SYS_RESTART_SYSCALL: "restart_syscall",
}

// stateOf says what a process's main thread does, as in "sleeping in read".
func stateOf(process sample.Identity) string {
	const exited = "exited"
	stat, exists := process.Stat()
	if !exists {
		return exited
	}
	state := cmp.Or(states[stat.State], exited)
	text := procfs.Text(procfs.Path(process.PID, "syscall"))
	var call int
	if _, err := fmt.Sscan(text, &call); err != nil || call < 0 || stat.State == 'R' {
		return state
	}
	return state + " in " + cmp.Or(waitingCalls[call], olderCalls[call], fmt.Sprint("system call ", call))
}
