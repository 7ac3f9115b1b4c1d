// Package stub is what a site's launcher starts as each task of a direct launch. A node may have hundreds of tasks, so
// their part is in C, and ends before Go's runtime would start. The first task of a node forks one server, in Go, which
// tells each of them what to run, and where.
package stub

/*
#cgo CFLAGS: -D_GNU_SOURCE
#include "stub.h"
*/
import "C"

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"
	"unsafe"
)

// Role is the name of the role in which gorun is a task. Its arguments are any one word, which the tasks that are
// placed together have in common, and then the task's own command, if it has one.
const Role = C.STUB_ROLE

// Prefix starts the variables that are for the stub and the server, and reach no program. srun passes on Slurm's own
// variables whatever --export says, and unlike a command line they are hidden from other users.
const Prefix = C.STUB_PREFIX

// KeyVariable holds a random text that tells one launch from all others.
const KeyVariable = C.STUB_KEY

// DispensableVariable is set if a task may run its command unplaced when the server fails.
const DispensableVariable = C.STUB_DISPENSABLE

// PreloadsVariable stands for LD_PRELOAD until the program starts.
const PreloadsVariable = C.STUB_PRELOADS

// Listener returns the socket to which the node's tasks connect. It is for the server.
func Listener() (*net.UnixListener, error) {
	file := os.NewFile(C.STUB_LISTENER, "the tasks' socket")
	defer file.Close()
	listener, err := net.FileListener(file)
	if unix, ok := listener.(*net.UnixListener); ok {
		return unix, nil
	}
	return nil, errors.Join(errors.New("this role is for the tasks of a direct launch"), err)
}

// News is what the stub of a watched task sends when its program has started, and again when that has ended. After the
// second, the stub exits as soon as the server hangs up.
type News struct {
	PID    int
	Status syscall.WaitStatus
	Totals syscall.Rusage
}

// ReadNews waits for a stub's next message.
func ReadNews(from io.Reader) (News, error) {
	var news C.struct_news
	_, err := io.ReadFull(from, unsafe.Slice((*byte)(unsafe.Pointer(&news)), unsafe.Sizeof(news)))
	return News{int(news.pid), syscall.WaitStatus(news.status), *(*syscall.Rusage)(unsafe.Pointer(&news.totals))}, err
}
