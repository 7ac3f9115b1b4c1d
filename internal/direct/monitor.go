package direct

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/gob"
	"fmt"
	"os/exec"
	"slices"
	"syscall"
	"time"

	"gorun/internal/direct/task"
	"gorun/internal/hostlist"
	"gorun/internal/observe/stack"
	"gorun/internal/observe/stack/query"
	"gorun/internal/observe/stack/unwind"
	"gorun/internal/protocol"
	"gorun/internal/settings"
	"gorun/internal/sys/exitcode"
	"gorun/internal/transport/callback"
	"gorun/placement"
)

// A monitor is gorun while the launcher runs. It hears the servers of a job that is watched, and ends a job that times
// out. Every other decision is the launcher's. One goroutine owns it.
type monitor struct {
	*Launch
	User
	// watch is nil unless the job is watched.
	watch  *task.Watch
	called chan *tls.Conn
	close  func()

	heard chan heard
	// servers are in the order of their calls, which gives them their ids.
	servers []*server
	stacks  stack.Collector
	// statuses has those of the ranks that have exited.
	statuses       map[placement.RankID]int
	begun, ended   time.Time
	timeout, grace <-chan time.Time
	timedOut       error
}

// A server is a node's, as gorun knows it.
type server struct {
	task.Placed
	conn    *tls.Conn
	encoder *gob.Encoder
	reports map[string]protocol.Observed
	gone    bool
}

// heard is a server's report. It is blank when the server has hung up.
type heard struct {
	from placement.NodeID
	task.Report
}

func newMonitor(l *Launch, user User) (*monitor, error) {
	m := &monitor{Launch: l, User: user, close: func() {}}
	if !isWatched(l.job) {
		return m, nil
	}
	m.watch = &task.Watch{Host: hostlist.RealName("localhost"), Secret: rand.Text()}
	for name := range l.job.Observers {
		m.watch.Observers = append(m.watch.Observers, string(name))
	}
	listener, err := callback.Listen("", m.watch.Secret)
	if err != nil {
		return nil, fmt.Errorf("cannot listen for the nodes' reports: %w", err)
	}
	protocol.Register()
	ctx, cancel := context.WithCancel(context.Background())
	m.watch.Port, m.watch.Key, m.close = listener.Port, listener.Key, cancel
	m.called, m.heard, m.statuses = make(chan *tls.Conn), make(chan heard), map[placement.RankID]int{}
	go listener.Serve(ctx, placement.MaxNodes, m.called) //nolint:errcheck // it ends with the job
	m.stacks.Host = func(id placement.NodeID) string { return m.servers[id].Host }
	m.stacks.Ask = func(id placement.NodeID, question stack.Question) {
		m.servers[id].send(protocol.Ask{Observer: string(stack.Name), Question: question})
	}
	return m, nil
}

// lastWords is how long the servers of a step that was killed have to report.
const lastWords = 2 * time.Second

func (m *monitor) run(child *exec.Cmd) error {
	exited := make(chan error)
	go func() { exited <- child.Wait() }()
	var inspections <-chan query.Request
	if m.watch != nil {
		var stop func()
		inspections, stop = query.Listen()
		defer stop()
	}
	if m.order == nil || m.layout != nil { // otherwise the job may first wait in Slurm's queue
		m.begin()
	}
	var givenUp <-chan time.Time
	for over := false; !over && (exited != nil || m.calling() != nil); {
		select {
		case <-exited:
			exited, m.timeout, givenUp = nil, nil, time.After(lastWords)
		case <-givenUp:
			over = true
		case sig := <-m.Signals:
			if sig == syscall.SIGTERM && m.job.StackTraces {
				m.showStacksThen(func() { passOn(child, sig) })
			} else {
				passOn(child, sig)
			}
		case conn := <-m.called:
			m.onCall(conn)
		case h := <-m.heard:
			m.onReport(h)
		case <-m.timeout:
			m.onTimeout()
		case <-m.grace:
			passOn(child, syscall.SIGTERM)
		case request := <-inspections:
			m.stacks.Take(m.calling(), unwind.Limit, func(snapshot stack.Snapshot) { request <- snapshot })
		case <-m.stacks.Due():
			m.stacks.EndRound()
		}
	}
	return m.conclude(cmp.Or(m.timedOut, endOf(child)))
}

func (m *monitor) begin() {
	if m.begun.IsZero() && m.job.Timeout > 0 {
		m.timeout = time.After(m.job.Timeout)
	}
	if len(m.servers) <= 1 {
		m.begun = time.Now()
	}
}

// calling returns the servers that have not hung up.
func (m *monitor) calling() (ids []placement.NodeID) {
	for id, s := range m.servers {
		if !s.gone {
			ids = append(ids, placement.NodeID(id))
		}
	}
	return ids
}

func (m *monitor) onCall(conn *tls.Conn) {
	id := placement.NodeID(len(m.servers))
	m.servers = append(m.servers, &server{conn: conn, encoder: gob.NewEncoder(conn), reports: map[string]protocol.Observed{}})
	m.begin()
	go func() {
		for decoder := gob.NewDecoder(conn); ; {
			var report task.Report
			if decoder.Decode(&report) != nil {
				m.heard <- heard{from: id}
				return
			}
			m.heard <- heard{id, report}
		}
	}()
}

// send ignores failures: a server that has gone is noticed when it is next read from.
func (s *server) send(command protocol.Command) {
	_ = s.conn.SetWriteDeadline(time.Now().Add(time.Second))
	_ = s.encoder.Encode(task.Request{Command: command})
}

func (m *monitor) onReport(h heard) {
	from := m.servers[h.from]
	switch event := h.Event.(type) {
	case protocol.Exited:
		if m.statuses[event.Rank], m.ended = event.Code, time.Now(); event.Signal != 0 {
			m.statuses[event.Rank] = exitcode.SignalBase + int(event.Signal)
		}
	case protocol.Observed:
		if answer, isStacks := event.Report.(stack.Answer); isStacks {
			m.stacks.Receive(h.from, answer)
		} else {
			from.reports[event.Observer] = event
		}
	default:
		if h.Placed != nil {
			from.Placed = *h.Placed
			return
		}
		from.gone = true
		from.conn.Close()
		m.stacks.Forget(h.from)
	}
}

func (m *monitor) onTimeout() {
	m.timedOut = exitcode.Timeout(m.job.Timeout, m.running())
	m.showStacksThen(func() {
		grace := settings.DefaultGrace
		if m.job.Grace != nil {
			grace = *m.job.Grace
		}
		if m.calling() == nil {
			grace = 0
		}
		m.grace = time.After(grace)
		m.signalRanks(syscall.SIGTERM)
	})
}

func (m *monitor) running() (ranks []int) {
	for _, s := range m.servers {
		for _, rank := range s.Ranks {
			if _, exited := m.statuses[rank.ID]; !exited {
				ranks = append(ranks, int(rank.ID))
			}
		}
	}
	slices.Sort(ranks)
	return ranks
}

func (m *monitor) signalRanks(sig syscall.Signal) {
	for _, id := range m.calling() {
		m.servers[id].send(protocol.Signal{Number: sig, Ends: true})
	}
}

func (m *monitor) showStacksThen(goOn func()) {
	m.stacks.Take(m.calling(), unwind.Limit, func(snapshot stack.Snapshot) {
		if message := snapshot.Message(); message != "" {
			m.Say(message)
		}
		goOn()
	})
}
