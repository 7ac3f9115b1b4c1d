// Package pmixbind runs the PMIx server of libpmix, through which programs built with Open MPI learn their rank and
// find each other. It is for a program that starts MPI processes by itself; package gorun/launcher does all of this for
// its callers.
//
// On each node, call [Start] with a [Host], describe the job with [Server.Register], start each local process with the
// environment from [Server.Environ], and call [Server.Close] when the processes have ended. The servers do not talk to
// each other: their hosts carry data between the nodes. [Dynamics] and [Services] are optional, and a request that none
// of the three has a method for is refused at once.
//
// libpmix 4.2, 5 or 6 is loaded on first use, so a program that starts no server does not pay for it. The dynamic
// loader looks for it as usual: in LD_LIBRARY_PATH, then in the run path that pkg-config gave at build time, then in
// the system's directories.
//
// The server drops the connections of other users, and keeps its own connections from leaking into child processes. The
// program's other sockets are not affected.
package pmixbind

// --as-needed drops pkg-config's -lpmix, since no symbol refers to that library, but keeps the run path to it.

/*
#cgo pkg-config: pmix hwloc
#cgo LDFLAGS: -Wl,--as-needed -ldl
#include "binding.h"
*/
import "C"

import (
	"cmp"
	"fmt"
	"log/slog"
	"runtime"
	"strings"
	"sync"
	"unsafe"
)

// library is libpmix, once it is loaded.
var library struct {
	sync.Mutex
	version string
}

// load returns the name and version of this process's libpmix. If none is loaded yet, it tries the preferred file, if
// there is one, and then the library that the dynamic loader finds.
func load(preferred string) (string, error) {
	library.Lock()
	defer library.Unlock()
	if library.version != "" {
		return library.version, nil
	}
	err := loadFile(cmp.Or(preferred, soname))
	if err != nil && preferred != "" {
		slog.Debug("passing over the program's libpmix", "reason", err)
		err = loadFile(soname)
	}
	if err == nil {
		library.version, _, _ = strings.Cut(C.GoString(C.call_PMIx_Get_version()), " (")
	}
	return library.version, err
}

const soname = "libpmix.so.2"

func loadFile(file string) error {
	runtime.LockOSThread() // dlerror's message belongs to the thread
	defer runtime.UnlockOSThread()
	name := C.CString(file)
	defer C.free(unsafe.Pointer(name))
	if reason := C.bind_load(name); reason != nil {
		return fmt.Errorf("cannot load libpmix 4.2 or later: %s", C.GoString(reason))
	}
	return nil
}

// Version loads libpmix and returns its name and version, such as "OpenPMIx 5.0.8".
func Version() (string, error) { return load("") }

// check turns the status of an action into an error.
func check(action string, status C.pmix_status_t) error {
	if status == C.PMIX_SUCCESS || status == C.PMIX_OPERATION_SUCCEEDED {
		return nil
	}
	return fmt.Errorf("libpmix cannot %s: %s", action, C.GoString(C.call_PMIx_Error_string(status)))
}
