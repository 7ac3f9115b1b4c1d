package transport

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/internal/transport/framing"
	"gorun/placement"
)

// A Route is a way to some agents, through one channel.
type Route struct {
	// Agents are the nodes, by the names that their agents have on the channel.
	Agents map[string]placement.NodeID
	// Open starts the agents. If it learns that one has died, it may call died.
	Open func(died func(name, how string)) (Conn, error)

	// openInput is set if the channel is a slow way for one rank's input.
	openInput func(name string, pipe protocol.Pipe) (Conn, error)
	agentPath string // for the message about one that dies before it has answered
	// stepEnviron is the environment of srun, if that starts the agents.
	stepEnviron []string
}

// A Conn is a running ssh, srun or local agent. Closing it closes its input.
type Conn interface {
	io.ReadWriteCloser
	// Stop ends it without waiting.
	Stop()
	// Wait is called once its output has ended, and returns the reason. greeted says whether any agent has answered.
	Wait(greeted bool) string
	// Stderr returns the end of its error output.
	Stderr() string
}

// A pipedConn is a Conn whose Write writes to a pipe.
type pipedConn interface{ Input() *os.File }

// A delayingConn may hold an agent's next frame back until it is told to acknowledge the last.
type delayingConn interface{ Acknowledge() }

// exitTimeout is how long a conn whose agents are in good order has to end by itself.
const exitTimeout = 5 * time.Second

// A link is the coordinator's end of one channel.
type link struct {
	route     Route
	heartbeat time.Duration
	outbox    *queue.Queue[framing.Message]
	byName    map[string]*peer
	byNode    map[placement.NodeID]*peer
	closing   chan struct{}
	input     atomic.Pointer[os.File] // the conn's, once it is open
}

func newLink(route Route, sink Sink, welcome framing.Welcome) *link {
	l := &link{
		route: route, heartbeat: welcome.Heartbeat, outbox: queue.New[framing.Message](),
		closing: make(chan struct{}), byName: map[string]*peer{}, byNode: map[placement.NodeID]*peer{},
	}
	for name, node := range route.Agents {
		p := &peer{name: name, node: node, link: l, sink: sink, window: welcome.Window}
		l.byName[name], l.byNode[node] = p, p
	}
	l.send(framing.Everyone, framing.ToAgent{Welcome: &welcome})
	return l
}

func (l *link) send(to string, message framing.ToAgent) { l.outbox.Put(encode(to, message)) }

// run opens the channel and serves it. It holds a place in opening, which bounds the logins under way, until an agent
// has answered.
func (l *link) run(opening chan struct{}) {
	defer l.outbox.Discard()
	select {
	case opening <- struct{}{}:
	case <-l.closing:
		return
	}
	opened := sync.OnceFunc(func() { <-opening })
	defer opened()
	conn, err := l.route.Open(func(name, how string) {
		switch p := l.byName[name]; {
		case p == nil:
		case p.greeted.Load():
			p.lose("its agent ended: " + how)
		default:
			p.lose(cannotRun(l.route.agentPath) + "\n  " + how)
		}
	})
	if err != nil {
		l.loseAll(err.Error())
		return
	}
	if piped, ok := conn.(pipedConn); ok {
		l.input.Store(piped.Input())
	}
	ended := make(chan struct{})
	defer close(ended)
	go l.transmit(conn)
	go l.watch(conn, ended)

	greeted, err := l.receive(conn, opened)
	if !errors.Is(err, io.EOF) {
		l.loseAll(err.Error())
		conn.Stop()
	}
	l.loseAll(conn.Wait(greeted))
}

func (l *link) loseAll(reason string) {
	for _, p := range l.byName {
		p.lose(reason)
	}
}

func (l *link) transmit(conn Conn) {
	frames := framing.NewWriter(conn)
	for message := range l.outbox.Out() {
		_ = frames.Write(message) // if this fails, the end of the channel gives the better reason
	}
	conn.Close()
}

func (l *link) receive(conn Conn, opened func()) (greeted bool, err error) {
	reader := framing.NewReader(conn, framing.MaxFromAgent, func(name string) bool { return l.byName[name] != nil })
	delaying, delays := conn.(delayingConn)
	for {
		got, err := reader.Next()
		if err != nil {
			return greeted, err
		}
		if delays && !got.Heartbeat { // an idle job is to cost nothing
			delaying.Acknowledge()
		}
		p := l.byName[got.Name]
		p.missed.Store(0)
		switch {
		case got.Version != "" && p.greeted.Load(): // a second greeting is only some program's noise
		case framing.Compatible(got.Version):
			greeted = true
			p.greeted.Store(true)
			opened()
		case got.Version != "":
			p.lose(fmt.Sprintf("its gorun is version %.80s, and this is %s; "+
				"install one with the same protocol there, or name it with --agent-path",
				got.Version, framing.Version()))
		case len(got.Message) > 0:
			p.receive(got.Message)
		}
	}
}

// watch sends heartbeats and counts the missing ones, and at last ends the conn.
func (l *link) watch(conn Conn, ended <-chan struct{}) {
	ticker := time.NewTicker(l.heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-ended:
			return
		case <-ticker.C:
			l.outbox.Put(framing.Message{Name: framing.Everyone})
			for _, p := range l.byName {
				p.tick(conn)
			}
		case <-l.closing:
			l.outbox.Close()
			timeout := exitTimeout
			for _, p := range l.byName {
				if !p.greeted.Load() || p.lost.Load() {
					timeout = 0
				}
			}
			select {
			case <-ended:
			case <-time.After(timeout):
				conn.Stop()
			}
			return
		}
	}
}
