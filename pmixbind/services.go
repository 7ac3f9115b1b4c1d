package pmixbind

// #include "binding.h"
import "C"
import (
	"encoding/binary"
	"strings"
	"unsafe"
)

// Services serves the remaining requests that MPI libraries make of their launcher. Its methods are called under the
// same rules as those of [Host].
type Services interface {
	// Log delivers text that a process wants the user to see.
	Log(proc Proc, entry LogEntry)
	// Group is like [Host.Fence], for the members of a group that is being constructed or destructed. id names the
	// operation, and is the same on each node that takes part. The reply adds a context id, which must be the same on
	// each of those nodes, and different for every group.
	Group(id string, members []Proc, data []byte, reply func(data []byte, context uint64, ok bool))
	// Unserved reports a request that the server has refused. proc is the zero value if libpmix does not say which
	// process made it.
	Unserved(proc Proc, request string)
}

// A LogEntry is text for the job's standard output or, if Stderr is set, its standard error.
type LogEntry struct {
	Text   string
	Stderr bool
	// Topic is set for a help text. The user needs to see only one of the entries that have the same topic.
	Topic string
}

func (call *upcall) unserved(config Config) C.pmix_status_t {
	return call.refuse(config, C.GoString(call.data))
}

func (call *upcall) refuse(config Config, request string) C.pmix_status_t {
	var proc Proc
	if call.proc != nil {
		proc = goProc(call.proc)
	}
	if config.Services != nil {
		config.Services.Unserved(proc, request)
	}
	return C.PMIX_ERR_NOT_SUPPORTED
}

func (call *upcall) log(config Config) (status C.pmix_status_t) {
	if config.Services == nil {
		return C.PMIX_ERR_NOT_SUPPORTED
	}
	directives := map[string]string{}
	addHints(directives, call.infos())
	var topic string
	if numberAt(call.infos(), C.PMIX_LOG_AGG) >= 0 {
		topic = directives[C.PMIX_LOG_KEY] + " / " + directives[C.PMIX_LOG_VAL]
	}
	entries := unsafe.Slice(call.entries, call.nentries)
	for i := range entries {
		text, isText := textOf(&entries[i])
		switch key := keyOf(&entries[i]); {
		case isText && (key == C.PMIX_LOG_STDERR || key == C.PMIX_LOG_STDOUT):
			config.Services.Log(goProc(call.proc), LogEntry{Text: text, Stderr: key == C.PMIX_LOG_STDERR, Topic: topic})
		case key == C.PMIX_LOG_MSG && packedHelp(&entries[i]) != "":
			entry := LogEntry{Text: packedHelp(&entries[i]), Stderr: true, Topic: "Open MPI's help"}
			config.Services.Log(goProc(call.proc), entry)
		case !strings.Contains(key, "sys"): // libpmix writes to the system log itself
			status = call.refuse(config, "PMIx_Log to "+key)
		}
	}
	return status
}

// query answers PMIx_Query_info, only to tell MPI sessions that the launcher defines no process sets.
func (call *upcall) query(config Config) C.pmix_status_t {
	var answers []attribute
	for _, query := range unsafe.Slice(call.queries, call.nqueries) {
		for _, key := range goStrings(query.keys) {
			switch key {
			case C.PMIX_QUERY_NUM_PSETS:
				answers = append(answers, sizeAttr(key, 0))
			case C.PMIX_QUERY_PSET_NAMES:
				answers = append(answers, stringAttr(key, ""))
			default:
				return call.refuse(config, "PMIx_Query_info of "+key)
			}
		}
	}
	call.infoReply()(answers, true)
	return C.PMIX_SUCCESS
}

func (call *upcall) infoReply() func(attributes []attribute, ok bool) {
	done, request := call.done, call.request
	return func(attributes []attribute, ok bool) {
		array, err := newArray(attributes)
		if err != nil {
			array, _ = newArray(nil) // which cannot fail
		}
		C.bind_reply_info(done, statusOf(ok && err == nil, C.PMIX_ERR_NOT_FOUND), array, request)
	}
}

// NotifyDeath reports that a process, on any node, has failed. Only the local processes that have registered for such
// events are told.
func (s *Server) NotifyDeath(proc Proc) error {
	dead, err := cProc(proc)
	if err != nil {
		return err
	}
	// The event skips default handlers, since Open MPI's would abort the process.
	info, err := newArray([]attribute{procAttr(C.PMIX_EVENT_AFFECTED_PROC, dead), flagAttr(C.PMIX_EVENT_NON_DEFAULT)})
	if err != nil {
		return err
	}
	return check("tell of a death", C.call_PMIx_Notify_event(C.PMIX_ERR_PROC_TERM_WO_SYNC, dead, info))
}

// packedHelp returns the text in a message that Open MPI 4 sends if it fails early in MPI_Init, or "". The text is the
// message's last field: its length in four bytes, and then its characters and a NUL.
func packedHelp(info *C.pmix_info_t) string {
	if info.value._type != C.PMIX_BYTE_OBJECT {
		return ""
	}
	object := (*C.pmix_byte_object_t)(unsafe.Pointer(&info.value.data))
	for rest := C.GoBytes(unsafe.Pointer(object.bytes), C.int(object.size)); len(rest) > 4; rest = rest[1:] {
		if int(binary.BigEndian.Uint32(rest)) == len(rest)-4 {
			return strings.TrimSuffix(string(rest[4:]), "\x00")
		}
	}
	return ""
}
