package unwind

import "golang.org/x/sys/unix"

// olderCalls are those that later architectures do without.
var olderCalls = map[int]string{
	unix.SYS_PAUSE: "pause", unix.SYS_POLL: "poll", unix.SYS_SELECT: "select", unix.SYS_EPOLL_WAIT: "epoll_wait",
	unix.SYS_ACCEPT: "accept", unix.SYS_OPEN: "open",
}
