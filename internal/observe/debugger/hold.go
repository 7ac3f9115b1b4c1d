package debugger

import (
	"crypto/rand"
	"net"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/descriptor"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/procfs"
	"gorun/placement"
)

// This file holds ranks. Each process that loads libgorun.so connects to the gate before main, and waits for a byte.
// A process that is plainly the rank's program is kept waiting. Any other goes on at once, and its rank is held when it
// enters MPI.

// gateVariable is read in preload/hold.c.
const gateVariable = "GORUN_DEBUGGER_GATE"

// patience is how long a rank may take to be held before the user is told that the debugger waits for it.
const patience = 5 * time.Second

type gate struct {
	name     string
	listener *net.UnixListener
	waiting  []*net.UnixConn
	// arrived has the ranks that are held, or have ended.
	arrived  map[placement.RankID]bool
	released chan struct{}
}

func newGate() (*gate, error) {
	name := "gorun/debugger/" + rand.Text()
	listener, err := net.ListenUnix("unix", &net.UnixAddr{Name: "@" + name})
	if err != nil {
		return nil, err
	}
	return &gate{
		name: name, listener: listener, arrived: map[placement.RankID]bool{}, released: make(chan struct{}),
	}, nil
}

func (g *gate) variable() string { return gateVariable + "=" + g.name }

func (g *gate) isReleased() bool {
	select {
	case <-g.released:
		return true
	default:
		return false
	}
}

func (g *gate) release() {
	close(g.released)
	// The socket now refuses connections, but keeps its name, which another user could otherwise take.
	descriptor.Use(g.listener, func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RD) })
	for _, conn := range g.waiting {
		letGo(conn)
	}
}

// close ends any process that still waits.
func (g *gate) close() {
	if !g.isReleased() {
		close(g.released) // libpmix's thread may be waiting
	}
	g.listener.Close()
	for _, conn := range g.waiting {
		conn.Close()
	}
}

func letGo(conn *net.UnixConn) {
	_, _ = conn.Write([]byte{0}) // the process may have been killed
	conn.Close()
}

// beginHolding is called once the pids of all ranks are known. Until then, processes wait in the listener's backlog.
func (w *watcher) beginHolding() {
	go w.admitAll()
	time.AfterFunc(patience, w.reportAwaited)
	w.reportIfAllArrived()
}

func (w *watcher) admitAll() {
	for {
		conn, err := w.gate.listener.AcceptUnix()
		if err != nil {
			if !w.gate.isReleased() {
				w.node.Report(Refusal{Reason: err.Error()})
			}
			return
		}
		if !w.keep(conn) {
			letGo(conn)
		}
	}
}

// keep holds the process at the other end of a connection, if that is a rank's program.
func (w *watcher) keep(conn *net.UnixConn) bool {
	pid, isOurs := descriptor.Peer(conn)
	if !isOurs {
		return false
	}
	env := procfs.Environ(pid)
	id, err := strconv.Atoi(environ.Get(env, "GORUN_RANK"))
	w.mu.Lock()
	defer w.mu.Unlock()
	r, g := w.ranks[placement.RankID(id)], w.gate
	if err != nil || r == nil || g.isReleased() || g.arrived[r.ID] || !isProgram(pid, env, r.Task) {
		return false
	}
	g.waiting = append(g.waiting, conn)
	r.settled, r.process = true, processOf(r.ID, pid)
	w.arrive(r)
	return true
}

// arrive notes that the debugger need not wait for a rank, and reports whether it was the node's last.
func (w *watcher) arrive(r *rank) (isLast bool) {
	if w.gate.arrived[r.ID] {
		return false
	}
	w.gate.arrived[r.ID] = true
	w.reportIfAllArrived()
	return len(w.gate.arrived) == w.size
}

func (w *watcher) reportIfAllArrived() {
	if w.started < w.size || len(w.gate.arrived) < w.size {
		return
	}
	// The sampler learns of the last rank only after onStarted, which may be the caller, but until then that rank's
	// root stands for it.
	w.find(func(r *rank) bool { return !r.settled && !r.ended })
	w.reportAll()
}

func (w *watcher) reportAwaited() {
	w.mu.Lock()
	defer w.mu.Unlock()
	var awaited Awaited
	for id := range w.ranks {
		if !w.gate.arrived[id] {
			awaited.Ranks = append(awaited.Ranks, int(id))
		}
	}
	if slices.Sort(awaited.Ranks); awaited.Ranks != nil && !w.gate.isReleased() {
		w.node.Report(awaited)
	}
}
