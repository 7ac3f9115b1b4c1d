package direct

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"encoding/gob"
	"fmt"
	"net"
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
	"gorun/internal/settings"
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
	servers []*server
	stacks  stack.Collector
	// statuses has those of the ranks that have exited.
	statuses       map[placement.RankID]int
	begun, ended   time.Time
	timeout, grace <-chan time.Time
	timedOut       error
	// ending says that the ranks have been asked to end.
	ending bool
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
	m.watch.Timeout = l.job.Timeout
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
		ports, _ := scheduler.Commands{Srun: l.Path, Environ: l.Env}.Setting("SrunPortRange") // srun will say what is wrong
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
	exited := make(chan error)
	go func() { exited <- m.child.Wait() }()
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
			number, _ := sig.(syscall.Signal)
			m.onSignal(number)
		case conn := <-m.called:
			m.onCall(conn)
		case h := <-m.heard:
			m.onReport(h)
		case <-m.timeout:
			m.onTimeout()
		case <-m.grace:
			m.child.passOn(syscall.SIGTERM)
		case request := <-inspections:
			m.stacks.Take(m.calling(), unwind.Limit, func(snapshot stack.Snapshot) { request <- snapshot })
		case <-m.stacks.Due():
			m.stacks.EndRound()
		}
	}
	return m.conclude(cmp.Or(m.timedOut, m.child.end()))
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
		m.allowGrace()
		for _, id := range m.calling() {
			m.servers[id].send(protocol.Signal{Number: syscall.SIGTERM, Ends: true})
		}
		if m.calling() == nil {
			m.deliver(syscall.SIGTERM)
		}
	})
}

func (m *monitor) onSignal(sig syscall.Signal) {
	again := m.ending && signals.Ends(sig)
	m.ending = m.ending || signals.Ends(sig)
	if m.step != nil && signals.Ends(sig) && !again && (!m.SchedulerKills || m.job.Grace != nil) {
		m.allowGrace()
	}
	switch {
	case m.step != nil && again && sig == syscall.SIGINT:
		m.child.passOn(syscall.SIGTERM)
	case sig == syscall.SIGTERM && m.job.StackTraces && !again:
		m.showStacksThen(func() { m.deliver(sig) })
	default:
		m.deliver(sig)
	}
}

// deliver takes a signal towards the ranks.
func (m *monitor) deliver(sig syscall.Signal) {
	isSruns := sig == syscall.SIGINT || sig == syscall.SIGTSTP || sig == syscall.SIGCONT
	if m.step == nil || isSruns || !m.step.SignalStep(m.child.Process.Pid, int(sig)) {
		m.child.passOn(sig)
	}
}

// allowGrace sets the time at which the launcher is told to kill the ranks.
func (m *monitor) allowGrace() {
	grace := settings.DefaultGrace
	if m.job.Grace != nil {
		grace = *m.job.Grace
	}
	m.grace = time.After(grace)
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

func (m *monitor) showStacksThen(goOn func()) {
	m.stacks.Take(m.calling(), unwind.Limit, func(snapshot stack.Snapshot) {
		if message := snapshot.Message(); message != "" {
			m.Say(message)
		}
		goOn()
	})
}
