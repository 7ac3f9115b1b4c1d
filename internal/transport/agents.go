// Package transport starts the agents of a job, wherever they run, and carries messages to and from them.
package transport

import (
	"context"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/internal/transport/framing"
	"gorun/placement"
)

// A Sink takes what the agents say, from many goroutines at once.
//
// Every agent's last events are Stopped and Drained, even after Lost.
type Sink interface {
	// Report must not wait.
	Report(placement.NodeID, protocol.Event)
	// Write blocks for as long as the reader of the output does.
	Write(protocol.Output)
}

// Config says how to reach a job's nodes.
type Config struct {
	Hosts []string // by node, as MPI libraries are to know them
	// Routes lead to every node except this machine, if it is one of the nodes.
	Routes []Route
	// Timeout is how long a remote agent may be silent, at the start or later.
	Timeout time.Duration
	// Parallel bounds the routes that are being opened at a time.
	Parallel int
	// InProcess runs this machine's agent in this process, which saves starting a child. An agent kills orphans and
	// starts libpmix, which a process can do only once, so this is for a program that runs one job and nothing else.
	InProcess bool
}

// Agents are the agents of one job. Sending to them never waits.
type Agents struct {
	links  []*link
	byNode []*link // nil for the agent in this process
	// inProcess holds the commands for that agent, and is nil if there is none.
	inProcess *queue.Queue[protocol.Command]
	done      sync.WaitGroup
	// opening keeps Close from missing a channel that OpenInput adds.
	opening sync.Mutex
}

// A node may send a window of output before it has to wait for credit. The nodes share outputBudget, but no window is
// smaller or larger than a link needs to stay busy.
const outputBudget, leastWindow, mostWindow = 16 << 20, 16 << 10, 2 << 20

// Start starts the agents in the background.
func Start(config Config, sink Sink) *Agents {
	a := &Agents{byNode: make([]*link, len(config.Hosts))}
	opening := make(chan struct{}, config.Parallel)
	open := func(route Route, timeout time.Duration) {
		welcome := framing.Welcome{
			Nodes:     framing.NewRoster(route.Agents, config.Hosts),
			Trace:     slog.Default().Enabled(context.Background(), slog.LevelDebug),
			Window:    min(max(outputBudget/len(config.Hosts), leastWindow), mostWindow),
			Heartbeat: max(timeout/framing.Heartbeats, time.Millisecond),
		}
		welcome.StepEnviron = route.stepEnviron
		l := newLink(route, sink, welcome)
		for _, node := range route.Agents {
			a.byNode[node] = l
		}
		a.links = append(a.links, l)
		a.done.Go(func() { l.run(opening) })
	}
	for _, route := range config.Routes {
		open(route, config.Timeout)
	}
	switch local := placement.NodeID(slices.Index(a.byNode, nil)); {
	case local < 0:
	case config.InProcess:
		a.inProcess = serveInProcess(local, config.Hosts[local], sink)
	default:
		open(childProcess(local), math.MaxInt64) // the caller may be stopped for any time, and its death ends the pipe
	}
	return a
}

// Send gives a command to one agent.
func (a *Agents) Send(node placement.NodeID, command protocol.Command) {
	if l := a.byNode[node]; l != nil {
		l.send(l.byNode[node].name, framing.ToAgent{Command: command})
	} else {
		a.inProcess.Put(command)
	}
}

// Broadcast gives a command to every agent.
func (a *Agents) Broadcast(command protocol.Command) { a.sendAll(a.links, a.inProcess != nil, command) }

// Multicast gives a command to some agents, and to any others that share their channels.
func (a *Agents) Multicast(nodes []placement.NodeID, command protocol.Command) {
	var links []*link
	seen := map[*link]bool{}
	for _, node := range nodes {
		if l := a.byNode[node]; !seen[l] && l != nil {
			links = append(links, l)
		}
		seen[a.byNode[node]] = true
	}
	a.sendAll(links, seen[nil], command)
}

// sendAll encodes a command once, however many get it.
func (a *Agents) sendAll(links []*link, inProcess bool, command protocol.Command) {
	if inProcess {
		a.inProcess.Put(command)
	}
	if len(links) > 0 {
		message := encode(framing.Everyone, framing.ToAgent{Command: command})
		for _, l := range links {
			l.outbox.Put(message)
		}
	}
}

// Close ends every agent's commands, and waits until ssh and srun have gone.
func (a *Agents) Close() {
	if a.inProcess != nil {
		a.inProcess.Discard()
	}
	a.opening.Lock()
	for _, l := range a.links {
		close(l.closing)
	}
	a.opening.Unlock()
	a.done.Wait()
}

func encode(to string, message framing.ToAgent) framing.Message {
	encoded, err := message.Encode()
	if err != nil {
		panic(err) // every message can be encoded, as a test of package protocol shows
	}
	return framing.Message{Name: to, Data: encoded}
}
