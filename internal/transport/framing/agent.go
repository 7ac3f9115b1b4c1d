package framing

import (
	"bytes"
	"encoding/gob"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"gorun/internal/protocol"
	"gorun/internal/queue"
)

// Agent is an agent's end of a channel. Once the coordinator is lost, the channel of Commands closes, and all further
// events and output are dropped.
type Agent struct {
	name     string
	welcome  Welcome
	commands *queue.Queue[protocol.Command]
	outbox   *queue.Queue[[]byte]
	lost     chan struct{}
	lose     func()

	failure   atomic.Pointer[error] // why the commands ended
	missed    atomic.Int32          // heartbeat intervals since the last input
	suspended atomic.Bool           // the coordinator has said that it will be silent

	mu       sync.Mutex
	credited *sync.Cond
	ahead    [2]int // bytes sent and not yet credited, by protocol.Stream
	encoded  bytes.Buffer
	encoder  *gob.Encoder
}

// Open greets the coordinator and waits for its welcome.
func Open(in io.Reader, out io.Writer, name string) (*Agent, error) {
	if _, err := out.Write(Greeting(name, Version())); err != nil {
		return nil, err
	}
	a := &Agent{name: name, lost: make(chan struct{})}
	reader := NewReader(signsOfLife{in, a}, MaxToAgent, func(to string) bool { return to == name || to == Everyone })
	first, err := a.next(reader)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the agent got no input; the remote shell must pass it on, which ssh -n does not")
	} else if err != nil {
		return nil, err
	}
	if first.Welcome == nil || first.Welcome.Heartbeat <= 0 {
		return nil, errors.New("the coordinator sent no welcome")
	}
	a.welcome, a.commands, a.outbox = *first.Welcome, queue.New[protocol.Command](), queue.New[[]byte]()
	a.credited, a.encoder = sync.NewCond(&a.mu), gob.NewEncoder(&a.encoded)
	a.lose = sync.OnceFunc(func() {
		a.mu.Lock()
		close(a.lost)
		a.mu.Unlock()
		a.credited.Broadcast()
		a.commands.Discard()
		a.outbox.Discard()
	})
	go a.receive(reader)
	go a.transmit(out)
	go a.beat()
	return a, nil
}

// signsOfLife takes any input for a heartbeat, since the coordinator's deputy cannot number frames.
type signsOfLife struct {
	in    io.Reader
	agent *Agent
}

func (s signsOfLife) Read(data []byte) (int, error) {
	defer s.agent.missed.Store(0)
	return s.in.Read(data)
}

// Node returns the id and the host name that the coordinator has for this agent's node.
func (a *Agent) Node() Node { return a.welcome.Nodes.find(a.name) }

// StepEnviron returns the environment that srun was given, or nil.
func (a *Agent) StepEnviron() []string { return a.welcome.StepEnviron }

// Traced reports whether the coordinator wants the agent's debug log.
func (a *Agent) Traced() bool { return a.welcome.Trace }

// Commands delivers what the coordinator asks.
func (a *Agent) Commands() <-chan protocol.Command { return a.commands.Out() }

// Report sends an event, and never waits.
func (a *Agent) Report(event protocol.Event) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.send(FromAgent{Event: event})
}

// Write sends output. It waits while a whole window of the stream's bytes has not been credited by the coordinator.
func (a *Agent) Write(piece protocol.Output) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for a.ahead[piece.Stream] >= a.welcome.Window && !a.isLost() {
		a.credited.Wait()
	}
	a.ahead[piece.Stream] += len(piece.Data)
	a.send(FromAgent{Output: &piece})
}

// Close waits for the coordinator to hang up. What the agent has sent may still be on its way, and if any task of the
// step was killed, srun drops such output when the last task exits. It returns an error if the commands arrived
// damaged.
func (a *Agent) Close() error {
	<-a.lost
	if err := a.failure.Load(); err != nil && !errors.Is(*err, io.EOF) {
		return *err
	}
	return nil
}

// GiveUp treats the coordinator as lost, which ends the wait in Close.
func (a *Agent) GiveUp() { a.lose() }

func (a *Agent) isLost() bool {
	select {
	case <-a.lost:
		return true
	default:
		return false
	}
}

func (a *Agent) send(message FromAgent) {
	a.encoded.Reset()
	if err := a.encoder.Encode(message); err != nil {
		panic(err) // a test encodes every message
	}
	a.outbox.Put(bytes.Clone(a.encoded.Bytes()))
}

func (a *Agent) transmit(out io.Writer) {
	frames := NewWriter(out)
	for message := range a.outbox.Out() {
		if frames.Write(Message{a.name, message}) != nil {
			a.lose()
		}
	}
}

func (a *Agent) next(reader *Reader) (ToAgent, error) {
	for {
		line, err := reader.Next()
		if err != nil {
			return ToAgent{}, err
		}
		if len(line.Message) > 0 {
			return decodeToAgent(line.Message)
		}
	}
}

func (a *Agent) receive(reader *Reader) {
	defer a.lose()
	for {
		message, err := a.next(reader)
		if err != nil {
			a.failure.Store(&err)
			return
		}
		if given := message.Credit; given != nil {
			a.mu.Lock()
			a.ahead[given.Stream] -= given.Bytes
			a.mu.Unlock()
			a.credited.Broadcast()
			continue
		}
		switch command := message.Command.(type) {
		case protocol.Suspend:
			a.suspended.Store(true)
		case protocol.Signal:
			// Only SIGCONT shows that the coordinator runs again. It may send other commands just before it stops.
			if command.Number == syscall.SIGCONT {
				a.suspended.Store(false)
			}
		}
		a.commands.Put(message.Command)
	}
}

func (a *Agent) beat() {
	ticker := time.NewTicker(a.welcome.Heartbeat)
	defer ticker.Stop()
	for {
		select {
		case <-a.lost:
			return
		case <-ticker.C:
		}
		a.outbox.Put(nil)
		if !a.suspended.Load() && a.missed.Add(1) > Heartbeats {
			a.lose()
		}
	}
}
