package pmixbind

// #include "binding.h"
import "C"

import (
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"gorun/internal/sys/cenv"
)

// A Config describes a server. Hostname, Dir and Host are required.
type Config struct {
	// Hostname is this node's name, spelled as in [Job.Hosts].
	Hostname string
	// Dir is a private directory for the files of the server and its clients. The caller makes it before the first
	// client starts, and removes it afterwards. libpmix keeps its own files in the Dir of the first server that this
	// process started.
	Dir string
	// Host receives the requests that every MPI program makes.
	Host Host
	// Dynamics receives the requests to spawn, and to publish names. If it is nil, they are refused.
	Dynamics Dynamics
	// Services receives the requests to log, and to form groups. If it is nil, they are refused.
	Services Services
	// Library, if set, is the path of a libpmix to try before the usual one. It has no effect once this process has
	// loaded a libpmix.
	Library string
}

// A Server listens for PMIx clients on the loopback interface. Its methods must not be called concurrently.
//
// Where the kernel does not tell which user owns a connection, the server admits any client that names a registered
// namespace, so a namespace must be a secret.
type Server struct {
	config     Config
	namespaces []*C.pmix_proc_t
	closed     bool
}

// running is the server that callbacks go to. libpmix keeps its state in globals, so there is only one.
var running atomic.Pointer[Server]

var errClosed = errors.New("the PMIx server is closed")

// Start starts a server. A process can run only one at a time, but may start another after [Server.Close].
//
// The first call starts libpmix's threads, which inherit the caller's CPU affinity. It also changes the C library's
// environment for a moment, so no other thread may be using that environment; Go's own copy is left alone.
func Start(config Config) (*Server, error) {
	s := &Server{config: config}
	if !running.CompareAndSwap(nil, s) {
		return nil, errors.New("this process already runs a PMIx server")
	}
	if err := initializeOnce(); err != nil {
		running.Store(nil)
		return nil, err
	}
	return s, nil
}

// initializeOnce starts libpmix for the rest of the process's life. It is never finalized: libpmix
// crashes if it is initialized again, and can crash as it stops if a client was killed while connecting.
var initializeOnce = sync.OnceValue(func() error {
	config := running.Load().config
	version, err := load(config.Library)
	if err != nil {
		return err
	}
	slog.Debug("starting the PMIx server", "version", version)
	defer cenv.Isolate()()
	// The options are never freed, because libpmix keeps using the topology in them.
	options, err := newArray([]attribute{
		stringAttr(C.PMIX_HOSTNAME, config.Hostname),
		stringAttr(C.PMIX_SERVER_TMPDIR, config.Dir),
		stringAttr(C.PMIX_SYSTEM_TMPDIR, config.Dir),
		stubTopologyAttr,
	})
	if err != nil {
		return err
	}
	C.bind_init_upcalls()
	go serveUpcalls()
	return check("start its server", C.bind_server_init(options))
})

// closeTimeout is a thousand times what closing usually takes.
const closeTimeout = time.Second

// Close drops the clients, forgets the registered jobs, so that no process can connect, and removes the files that
// clients asked the server to clean up. libpmix's threads stay, for the next server.
//
// libpmix serves nobody while a client is stopped in the middle of connecting. In that case Close gives up after a
// second, and returns an error.
func (s *Server) Close() error {
	if s.closed {
		return errClosed
	}
	s.closed = true
	done := make(chan struct{})
	go func() {
		defer close(done)
		// Deregistering closes a client's socket, but libpmix goes on listening to one that is in a fence. It would
		// crash as it read from that socket, or never hear a later client that got the same descriptor.
		C.bind_drop_clients()
		for _, namespace := range s.namespaces {
			C.call_PMIx_server_deregister_nspace(namespace)
		}
		running.Store(nil)
	}()
	select {
	case <-done:
		return nil
	case <-time.After(closeTimeout):
		return errors.New("libpmix hangs while closing its server")
	}
}
