package pmixbind

// #include "binding.h"
import "C"

import "log/slog"

// An upcall is one of libpmix's calls to its host. It is valid until its handler returns.
type upcall C.struct_upcall

var upcallHandlers = [...]struct {
	name  string
	serve func(*upcall, Config) C.pmix_status_t
}{
	C.CONNECTED: {"init", (*upcall).connected},
	C.FINALIZED: {"finalize", (*upcall).finalized},
	C.ABORT:     {"abort", (*upcall).abort},
	C.FENCE:     {"fence", (*upcall).fence},
	C.FETCH:     {"modex request", (*upcall).fetch},
	C.FETCHED:   {"modex reply", (*upcall).fetched},
	C.SPAWN:     {"spawn", (*upcall).spawn},
	C.PUBLISH:   {"publish", (*upcall).publish},
	C.LOOKUP:    {"lookup", (*upcall).lookup},
	C.UNPUBLISH: {"unpublish", (*upcall).unpublish},
	C.LOG:       {"log", (*upcall).log},
	C.GROUP:     {"group", (*upcall).group},
	C.QUERY:     {"query", (*upcall).query},
	C.UNSERVED:  {"unserved", (*upcall).unserved},
	C.CONNECT:   {"connect or disconnect", (*upcall).connect},
}

// serveUpcalls serves libpmix's calls one by one. It never returns, since libpmix's thread never ends either.
func serveUpcalls() {
	for {
		call := (*upcall)(C.bind_next_upcall())
		handler := upcallHandlers[call.kind]
		if call.proc != nil {
			slog.Debug("PMIx call", "call", handler.name, "world_rank", Rank(call.proc.rank))
		} else {
			slog.Debug("PMIx call", "call", handler.name)
		}
		var status C.pmix_status_t = C.PMIX_ERR_UNREACH
		if server := running.Load(); server != nil {
			status = handler.serve(call, server.config)
		}
		C.bind_finish_upcall(status)
	}
}
