// Package mpir is the MPIR Process Acquisition Interface: the symbols in gorun's executable through which a parallel
// debugger finds the ranks. Only the command links it, since a program that embeds the launcher can have several jobs.
// Package observe/debugger finds and holds the ranks' processes.
package mpir

// Tools read the types from the debug information. -rdynamic keeps the symbols in an executable that has been stripped.

/*
#cgo CFLAGS: -g
#cgo LDFLAGS: -rdynamic
#include <stdlib.h>
#include "mpir.h"
*/
import "C"

import (
	"unsafe"

	"gorun/internal/observe/debugger"
)

// BeingDebugged reports whether a tool has said that it controls this process.
func BeingDebugged() bool { return C.gorun_being_debugged() != 0 }

// A Table is MPIR_proctable. A process can have only one. Its memory is never freed, since a tool may read it at any
// time.
type Table struct {
	entries []C.MPIR_PROCDESC
	missing int
	// strings has one copy of each name, so that a tool can tell by the pointer which it has already read.
	strings map[string]*C.char
}

// NewTable returns a table that no tool sees until it is published.
func NewTable(ranks int) *Table {
	entries := (*C.MPIR_PROCDESC)(C.calloc(C.size_t(ranks), C.sizeof_MPIR_PROCDESC))
	return &Table{entries: unsafe.Slice(entries, ranks), missing: ranks, strings: map[string]*C.char{}}
}

// Set enters or corrects a rank's process, and reports whether that has completed the table.
func (t *Table) Set(host string, process debugger.Process) (completed bool) {
	entry := &t.entries[process.Rank]
	isNew := entry.host_name == nil
	entry.host_name, entry.executable_name, entry.pid = t.intern(host), t.intern(process.Path), C.int(process.PID)
	if isNew {
		t.missing--
	}
	return isNew && t.missing == 0
}

// Publish shows the table to tools. If one has set the breakpoint, Publish returns when that tool lets it.
func (t *Table) Publish() { C.gorun_publish_table(&t.entries[0], C.int(len(t.entries))) }

func (t *Table) intern(text string) *C.char {
	if t.strings[text] == nil {
		t.strings[text] = C.CString(text)
	}
	return t.strings[text]
}
