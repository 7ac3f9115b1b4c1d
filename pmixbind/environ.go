package pmixbind

// #include "binding.h"
import "C"

import (
	"unsafe"

	"gorun/internal/sys/environ"
)

// Environ returns the environment with which to start a registered local process. It is a copy of env with the
// variables that lead the process to this server, and without those that would lead it to another.
func (s *Server) Environ(proc Proc, env []string) ([]string, error) {
	if s.closed {
		return nil, errClosed
	}
	client, err := cProc(proc)
	if err != nil {
		return nil, err
	}
	var variables **C.char
	if err := check("prepare a process", C.call_PMIx_server_setup_fork(client, &variables)); err != nil {
		return nil, err
	}
	// libpmix would set the host name that the first server of this process gave it, which may be another.
	added := environ.Set(takeStrings(variables), "PMIX_HOSTNAME="+s.config.Hostname)
	// libpmix also adds defaults from MCA parameter files, which must not override the user's values.
	return environ.Default(environ.WithoutPrefixes(env, environ.PMIxServer...), added...), nil
}

// cStrings returns the items of an array that ends with NULL.
func cStrings(array **C.char) (items []*C.char) {
	for next := array; next != nil && *next != nil; next = &unsafe.Slice(next, 2)[1] {
		items = append(items, *next)
	}
	return items
}

func goStrings(array **C.char) (converted []string) {
	for _, item := range cStrings(array) {
		converted = append(converted, C.GoString(item))
	}
	return converted
}

// takeStrings converts an array as goStrings does, and then frees it.
func takeStrings(array **C.char) []string {
	taken := goStrings(array)
	for _, item := range cStrings(array) {
		C.free(unsafe.Pointer(item))
	}
	C.free(unsafe.Pointer(array))
	return taken
}
