package pmixbind

// #include "binding.h"
import "C"

import (
	"runtime/cgo"
	"unsafe"
)

// A Reply answers a request with data or, if ok is false, says that the request has failed. It must be called once,
// from any goroutine, and not after [Server.Close].
type Reply func(data []byte, ok bool)

func (call *upcall) fence(config Config) C.pmix_status_t {
	config.Host.Fence(goProcs(call.procs, call.nprocs), goBytes(call.data, call.size), call.dataReply())
	return C.PMIX_SUCCESS
}

func (call *upcall) fetch(config Config) C.pmix_status_t {
	config.Host.Fetch(goProc(call.proc), call.dataReply())
	return C.PMIX_SUCCESS
}

func (call *upcall) dataReply() Reply {
	done, request := call.done, call.request
	return func(data []byte, ok bool) {
		status := statusOf(ok, C.PMIX_ERR_NOT_FOUND)
		C.bind_reply_data(done, status, (*C.char)(C.CBytes(data)), C.size_t(len(data)), request)
	}
}

func (call *upcall) statusReply(failure C.pmix_status_t) Reply {
	done, request := call.done, call.request
	return func(_ []byte, ok bool) { C.bind_reply_status(done, statusOf(ok, failure), request) }
}

func statusOf(ok bool, failure C.pmix_status_t) C.pmix_status_t {
	if ok {
		return C.PMIX_SUCCESS
	}
	return failure
}

// Published gets the data that a local process has published, for another node's [Host.Fetch]. It calls reply once the
// process has published its data, or at once if the request fails.
func (s *Server) Published(proc Proc, reply Reply) {
	client, err := cProc(proc)
	if err != nil || s.closed {
		reply(nil, false)
		return
	}
	handle := cgo.NewHandle(reply)
	if C.call_PMIx_server_dmodex_request(client, C.uintptr_t(handle)) != C.PMIX_SUCCESS {
		handle.Delete()
		reply(nil, false)
	}
}

func (call *upcall) fetched(Config) C.pmix_status_t {
	handle := cgo.Handle(call.handle)
	reply, _ := handle.Value().(Reply)
	handle.Delete()
	reply(goBytes(call.data, call.size), call.code == C.PMIX_SUCCESS)
	return C.PMIX_SUCCESS
}

func goBytes(data *C.char, size C.size_t) []byte { return C.GoBytes(unsafe.Pointer(data), C.int(size)) }

func goProcs(procs *C.pmix_proc_t, count C.size_t) []Proc {
	converted := make([]Proc, count)
	for i := range converted {
		converted[i] = goProc(&unsafe.Slice(procs, count)[i])
	}
	return converted
}
