package pmixbind

// #include "binding.h"
import "C"

import (
	"cmp"
	"time"
	"unsafe"
)

// Dynamics serves the requests by which MPI starts further processes and connects to them, as for MPI_Comm_spawn and
// MPI_Publish_name. Its methods are called under the same rules as those of [Host].
type Dynamics interface {
	// Spawn starts a job for the process parent. The reply's data is the new job's namespace, which must be registered
	// by then.
	Spawn(parent Proc, apps []App, reply Reply)
	// Publish stores records, and fails if one of their keys is already taken. The reply has no data.
	Publish(records []Record, reply Reply)
	// Lookup replies with the concatenated [Record.Data] of the keys' records. If they have not been published yet, it
	// waits for them for as long as wait.
	Lookup(keys []string, wait time.Duration, reply Reply)
	// Unpublish removes the keys' records. The reply has no data.
	Unpublish(keys []string, reply Reply)
}

// An App is one program of a job.
type App struct {
	// Args is the command line, with the program first.
	Args []string
	// Env holds only the variables to add to the environment.
	Env []string
	// Dir is the working directory, or empty if the request names none.
	Dir string
	// Count is how many processes to start.
	Count int
	// Hints holds those attributes of the request whose values are strings, by key, such as "pmix.host".
	Hints map[string]string
}

// A Record is a value that a process has published under a key.
type Record struct {
	Key string
	// Data is the value in libpmix's own encoding, which the host must keep unchanged.
	Data []byte
	// Once says that the record is to be removed when it is first looked up.
	Once bool
}

// forever stands for a wait with no limit.
const forever = 100 * 365 * 24 * time.Hour

func (call *upcall) infos() []C.pmix_info_t { return unsafe.Slice(call.info, call.ninfo) }

func (call *upcall) spawn(config Config) C.pmix_status_t {
	if config.Dynamics == nil {
		return C.PMIX_ERR_NOT_SUPPORTED
	}
	var apps []App
	for _, app := range unsafe.Slice(call.apps, call.napps) {
		apps = append(apps, goApp(app, call.infos()))
	}
	done, request := call.done, call.request
	config.Dynamics.Spawn(goProc(call.proc), apps, func(namespace []byte, ok bool) {
		job, err := cProc(Proc{Namespace: string(namespace)})
		if err != nil {
			job = new(C.pmix_proc_t)
		}
		C.bind_reply_spawn(done, statusOf(ok, C.PMIX_ERR_JOB_FAILED_TO_LAUNCH), job, request)
	})
	return C.PMIX_SUCCESS
}

func goApp(app C.pmix_app_t, jobInfos []C.pmix_info_t) App {
	a := App{Args: goStrings(app.argv), Env: goStrings(app.env), Count: int(app.maxprocs), Hints: map[string]string{}}
	if command := C.GoString(app.cmd); command != "" {
		a.Args = append([]string{command}, a.Args[min(1, len(a.Args)):]...)
	}
	addHints(a.Hints, jobInfos)
	addHints(a.Hints, unsafe.Slice(app.info, app.ninfo))
	a.Dir = cmp.Or(a.Hints[C.PMIX_WDIR], C.GoString(app.cwd))
	return a
}

func addHints(hints map[string]string, infos []C.pmix_info_t) {
	for i := range infos {
		if text, ok := textOf(&infos[i]); ok {
			hints[keyOf(&infos[i])] = text
		}
	}
}

func (call *upcall) publish(config Config) C.pmix_status_t {
	if config.Dynamics == nil {
		return C.PMIX_ERR_NOT_SUPPORTED
	}
	infos := call.infos()
	once := numberAt(infos, C.PMIX_PERSISTENCE) == C.PMIX_PERSIST_FIRST_READ
	var records []Record
	for i := range infos {
		switch key := keyOf(&infos[i]); key {
		case C.PMIX_PERSISTENCE, C.PMIX_RANGE, C.PMIX_TIMEOUT, C.PMIX_USERID, C.PMIX_GRPID:
		default:
			var packed C.pmix_data_buffer_t
			status := C.bind_pack_record(call.proc, &infos[i], &packed)
			records = append(records, Record{key, goBytes(packed.base_ptr, packed.bytes_used), once})
			C.free(unsafe.Pointer(packed.base_ptr))
			if status != C.PMIX_SUCCESS {
				return status
			}
		}
	}
	config.Dynamics.Publish(records, call.statusReply(C.PMIX_ERR_DUPLICATE_KEY))
	return C.PMIX_SUCCESS
}

func (call *upcall) lookup(config Config) C.pmix_status_t {
	if config.Dynamics == nil {
		return C.PMIX_ERR_NOT_SUPPORTED
	}
	var wait time.Duration
	if numberAt(call.infos(), C.PMIX_WAIT) >= 0 {
		seconds := max(numberAt(call.infos(), C.PMIX_TIMEOUT), 0)
		wait = cmp.Or(time.Duration(seconds)*time.Second, forever)
	}
	keys, done, request := goStrings(call.keys), call.done, call.request
	config.Dynamics.Lookup(keys, wait, func(data []byte, _ bool) {
		C.bind_reply_lookup(done, (*C.char)(C.CBytes(data)), C.size_t(len(data)), C.size_t(len(keys)), request)
	})
	return C.PMIX_SUCCESS
}

func (call *upcall) unpublish(config Config) C.pmix_status_t {
	if config.Dynamics == nil || call.keys == nil {
		return call.refuse(config, "PMIx_Unpublish of all keys")
	}
	config.Dynamics.Unpublish(goStrings(call.keys), call.statusReply(C.PMIX_ERR_NOT_FOUND))
	return C.PMIX_SUCCESS
}

// connect serves both PMIx_Connect and PMIx_Disconnect. Each is just a fence with no data, since every server already
// knows every job.
func (call *upcall) connect(config Config) C.pmix_status_t {
	config.Host.Fence(goProcs(call.procs, call.nprocs), nil, call.statusReply(C.PMIX_ERR_NOT_FOUND))
	return C.PMIX_SUCCESS
}
