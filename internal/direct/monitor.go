package direct

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/gob"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
	"time"

	"gorun/internal/direct/task"
	"gorun/internal/hostlist"
	"gorun/internal/observe/stack"
	"gorun/internal/observe/stack/query"
	"gorun/internal/observe/stack/unwind"
	"gorun/internal/protocol"
	"gorun/internal/scheduler"
	"gorun/internal/sys/exitcode"
	"gorun/internal/sys/signals"
	"gorun/internal/transport/callback"
	"gorun/placement"
)

// A monitor is gorun while the launcher runs. It hears the servers of a job that is watched, and ends a job that times
// out. Every other decision is the launcher's. One goroutine owns it.
type monitor struct {
	*Launch
	User
	child *child
	// watch is nil unless the job is watched.
	watch  *task.Watch
	called chan *tls.Conn
	close  func()

	heard chan heard
	// servers are in the order of their calls, which gives them their ids.
	servers   []*server
	connected int
	stacks    stack.Collector
	// statuses has those of the ranks that have exited.
	statuses     map[placement.RankID]int
	begun, ended time.Time
	// cause is why gorun has asked the ranks to end, if it has.
	cause error
	// When grace passes the ranks are killed, and when givenUp does gorun waits for nothing more.
	timeout, grace, givenUp <-chan time.Time
}

// A server is a node's, as gorun knows it.
type server struct {
	task.Placed
	conn    *tls.Conn
	encoder *gob.Encoder
	reports map[string]protocol.Observed
	gone    bool
}

// heard is a server's report, or the end of them.
type heard struct {
	from   placement.NodeID
	hungUp bool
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
	m.watch.Timeout, m.watch.Grace = l.job.Timeout, graceOf(l.job.Grace)
	listener, err := l.listen(m.watch.Secret)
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

// listen takes a port of those that the site keeps open for srun, if it has such a range.
func (l *Launch) listen(secret string) (*callback.Listener, error) {
	var first, last int
	if l.name() == "srun" {
		slurm := scheduler.Commands{Srun: l.Path, Environ: l.Env}
		ports, _ := slurm.Setting("SrunPortRange") // srun will say what is wrong
		_, _ = fmt.Sscanf(ports, "%d-%d", &first, &last)
	}
	for port := last; ; port-- {
		socket, err := net.Listen("tcp", fmt.Sprint(":", port))
		if err == nil {
			return callback.ListenOn(socket, secret)
		} else if port <= first {
			return nil, err
		}
	}
}

// lastWords is how long the servers of a step that was killed have to report.
const lastWords = 2 * time.Second

func (m *monitor) run() error {
	exited := make(chan error, 1)
	go func() { exited <- m.child.Wait() }()
	var inspections <-chan query.Request
	if m.watch != nil {
		var stop func()
		inspections, stop = query.Listen()
		defer stop()
	}
	sent := make(chan os.Signal, len(fromKeyboard))
	if m.slurm == nil {
		defer signals.NotifySent(sent, fromKeyboard...)()
	}
	started := time.Now()
	if m.order == nil || m.layout != nil { // otherwise the job may first wait in Slurm's queue
		m.begin()
	}
	var end error
	for over := false; !over && (exited != nil || m.connected > 0); {
		select {
		case <-exited:
			exited, end, m.timeout, m.givenUp = nil, m.child.end(), nil, time.After(lastWords)
		case <-m.givenUp:
			over = true
		case sig := <-m.Signals:
			m.onSignal(sig.(syscall.Signal)) //nolint:forcetypeassert // always so on Linux
		case sig := <-sent:
			_ = m.child.Process.Signal(sig) // it may be exiting
		case conn := <-m.called:
			m.onCall(conn)
		case h := <-m.heard:
			m.onReport(h)
		case <-m.timeout:
			m.onTimeout()
		case <-m.grace:
			m.kill()
		case request := <-inspections:
			m.stacks.Take(m.calling(), unwind.Limit, func(snapshot stack.Snapshot) { request <- snapshot })
		case <-m.stacks.Due():
			m.stacks.EndRound()
		}
	}
	if limit := m.job.Timeout; m.begun.IsZero() && limit > 0 && time.Since(started) > limit &&
		exitcode.EndedBy(0, exitcode.Of(end), syscall.SIGTERM, syscall.SIGKILL) {
		m.cause = exitcode.Timeout(limit, nil) // no server could call, so each has ended its own ranks
	}
	return m.conclude(cmp.Or(m.cause, end))
}

// begin starts the job's clocks, unless they run already.
func (m *monitor) begin() {
	if m.begun.IsZero() && m.job.Timeout > 0 {
		m.timeout = time.After(m.job.Timeout)
	}
	if len(m.servers) <= 1 { // the first server's call is the better measure of the ranks' start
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
	s := &server{conn: conn, encoder: gob.NewEncoder(conn), reports: map[string]protocol.Observed{}}
	m.servers, m.connected = append(m.servers, s), m.connected+1
	m.begin()
	go func() {
		for decoder, h := gob.NewDecoder(conn), (heard{}); !h.hungUp; m.heard <- h {
			h = heard{from: id}
			h.hungUp = decoder.Decode(&h.Report) != nil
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
	if h.hungUp {
		from.gone, m.connected = true, m.connected-1
		from.conn.Close()
		m.stacks.Forget(h.from)
		return
	}
	if h.Placed != nil {
		from.Placed = *h.Placed
	}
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
	}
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
