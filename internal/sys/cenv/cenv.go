// Package cenv changes the C library's environment, the only way to configure parts of libhwloc
// and libpmix. Children are not affected, since Go starts them from its own copy.
package cenv

// #include <stdlib.h>
import "C"

import (
	"os"
	"sync"
	"unsafe"

	"gorun/internal/sys/environ"
)

// hidden are the prefixes of the variables that could make libhwloc describe another machine, or lead libpmix to
// another server.
var hidden = append([]string{"HWLOC_"}, environ.PMIxServer...)

var settings = []string{
	"HWLOC_PLUGINS_PATH=" + os.DevNull, // loading the plugins costs more than discovery does
	"PMIX_MCA_gds=hash",                // the one data store that every version has, and it needs no files
	"PMIX_MCA_psec=native",             // the alternative, munge, needs a daemon
}

var (
	mu    sync.Mutex
	users int
)

// Isolate gives libhwloc and libpmix gorun's settings in place of the user's, until restore is called. Both libraries
// get the same environment so that they can start at the same time, since one thread must not change the environment
// while another reads it.
func Isolate() (restore func()) {
	mu.Lock()
	defer mu.Unlock()
	own := os.Environ()
	isolated := environ.Set(environ.WithoutPrefixes(own, hidden...), settings...)
	users++
	if users == 1 {
		apply(own, isolated)
	}
	return func() {
		mu.Lock()
		defer mu.Unlock()
		users--
		if users == 0 {
			apply(isolated, own)
		}
	}
}

func apply(before, after []string) {
	for _, change := range environ.Changes(before, after) {
		name := C.CString(change.Name)
		if change.To == nil {
			C.unsetenv(name)
		} else {
			value := C.CString(*change.To)
			C.setenv(name, value, 1)
			C.free(unsafe.Pointer(value))
		}
		C.free(unsafe.Pointer(name))
	}
}
