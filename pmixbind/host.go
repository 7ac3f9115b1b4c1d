package pmixbind

// #include "binding.h"
import "C"

import (
	"fmt"
	"strings"
)

// A Rank is the number of a process within its job, counted from 0.
type Rank uint32

// AllRanks is the rank of a [Proc] that stands for every process of the namespace.
const AllRanks Rank = C.PMIX_RANK_WILDCARD

// A Proc names a process by the namespace of its job, and its rank there.
type Proc struct {
	Namespace string
	Rank      Rank
}

// A Host is the part of a launcher that the server calls: it learns what the local processes do, and carries their data
// between nodes. Its methods are called one at a time. They must not call the [Server], and should return quickly,
// since libpmix serves no process meanwhile. A [Reply] may be called later.
type Host interface {
	// Connected reports that a process has called PMIx_Init. A process may connect again after it has finalized.
	Connected(Proc)
	// Finalized reports that a process has called PMIx_Finalize.
	Finalized(Proc)
	// Aborted reports that a process has called PMIx_Abort. It is up to the host to end the job. The message may be
	// empty.
	Aborted(proc Proc, code int, message string)
	// Fence reports that all the local processes among procs have entered a fence, which is PMIx's barrier, and brings
	// this node's data. The host replies once every node that has some of procs has done the same, with the data of all
	// those nodes concatenated in any order.
	Fence(procs []Proc, data []byte, reply Reply)
	// Fetch asks for the data that a process on another node has published. The host gets it by calling
	// [Server.Published] on that node.
	Fetch(proc Proc, reply Reply)
}

func (call *upcall) connected(config Config) C.pmix_status_t {
	config.Host.Connected(goProc(call.proc))
	return C.PMIX_OPERATION_SUCCEEDED
}

func (call *upcall) finalized(config Config) C.pmix_status_t {
	config.Host.Finalized(goProc(call.proc))
	return C.PMIX_OPERATION_SUCCEEDED
}

func (call *upcall) abort(config Config) C.pmix_status_t {
	config.Host.Aborted(goProc(call.proc), int(call.code), C.GoString(call.data))
	call.statusReply(0)(nil, true) // libpmix 6.1 crashes on PMIX_OPERATION_SUCCEEDED
	return C.PMIX_SUCCESS
}

func goProc(proc *C.pmix_proc_t) Proc {
	return Proc{Namespace: C.GoString(&proc.nspace[0]), Rank: Rank(proc.rank)}
}

func cProc(proc Proc) (*C.pmix_proc_t, error) {
	if proc.Namespace == "" || len(proc.Namespace) > C.PMIX_MAX_NSLEN || strings.ContainsRune(proc.Namespace, 0) {
		return nil, fmt.Errorf("a PMIx namespace must be text of 1 to %d bytes", C.PMIX_MAX_NSLEN)
	}
	converted := &C.pmix_proc_t{rank: C.pmix_rank_t(proc.Rank)}
	for i, char := range []byte(proc.Namespace) {
		converted.nspace[i] = C.char(char)
	}
	return converted, nil
}
