package coordinator

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"gorun/internal/observe/debugger"
	"gorun/internal/observe/stack"
	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/internal/testutil/testmachine"
	"gorun/internal/transport"
	"gorun/internal/transport/framing"
	"gorun/placement"
)

// A simulatedRank writes numbered lines at its start and at its end.
type simulatedRank struct {
	id       placement.RankID
	lifetime time.Duration
	code     int
	stubborn bool // it ignores all signals but SIGKILL
	lines    int  // each time

	written atomic.Int32
}

// A simulatedNode behaves as an agent does, behind the real transport. Its link can break.
type simulatedNode struct {
	ranks []*simulatedRank
	// onExit is told of each rank that ends by itself.
	onExit func(*simulatedRank)

	// It takes this long to prepare, and then to start the ranks.
	preparing, starting time.Duration

	started, silent, drained atomic.Bool
	hangUp                   func()
	done                     sync.WaitGroup
}

// A cuttable link loses what is written to it while the node is silent.
type cuttable struct {
	io.WriteCloser
	silent *atomic.Bool
}

func (c cuttable) Write(data []byte) (int, error) {
	if c.silent.Load() {
		return len(data), nil
	}
	return c.WriteCloser.Write(data)
}

func (n *simulatedNode) open(func(name, how string)) (transport.Conn, error) {
	agentIn, down := io.Pipe()
	up, agentOut := io.Pipe()
	n.hangUp = func() { agentIn.Close(); agentOut.Close() }
	n.done.Go(func() {
		defer agentIn.Close()
		defer func() {
			if !n.silent.Load() {
				agentOut.Close()
			}
		}()
		if end, err := framing.Open(agentIn, cuttable{agentOut, &n.silent}, framing.Only); err == nil {
			n.serve(end)
		}
	})
	return pipes{cuttable{down, &n.silent}, up}, nil
}

func (n *simulatedNode) serve(end *framing.Agent) {
	defer end.Close()
	machine := testmachine.Server(1, 4, 1)
	end.Report(protocol.Hello{Topology: machine.Topology, Allowed: machine.Allowed})

	output := queue.New[protocol.Output]() // the ranks' pipes
	var forwarding sync.WaitGroup
	forwarding.Go(func() {
		for piece := range output.Out() {
			end.Write(piece)
		}
	})
	n.supervise(end, output)
	end.Report(protocol.Stopped{})
	output.Close()
	forwarding.Wait()
	n.drained.Store(true)
	end.Report(protocol.Drained{})
}

func (n *simulatedNode) supervise(end *framing.Agent, output *queue.Queue[protocol.Output]) {
	commands, exits := end.Commands(), make(chan protocol.Exited)
	var signals []chan syscall.Signal
	signal := func(sig syscall.Signal) {
		for _, toRank := range signals {
			toRank <- sig
		}
	}
	for running, finishing := 0, false; running > 0 || !finishing; {
		select {
		case exit := <-exits:
			running--
			end.Report(exit)
		case command := <-commands:
			switch command := command.(type) {
			case protocol.Prepare:
				time.Sleep(n.preparing)
				end.Report(protocol.Prepared{})
			case protocol.Start:
				time.Sleep(n.starting)
				n.started.Store(true)
				for _, rank := range n.ranks {
					toRank := make(chan syscall.Signal, 8)
					signals = append(signals, toRank)
					running++
					end.Report(protocol.Started{Rank: rank.id, PID: 1, Mask: testmachine.CPUs("0")})
					found := debugger.Report{Processes: []debugger.Process{{Rank: rank.id}}}
					end.Report(protocol.Observed{Report: found})
					go func() { exits <- n.run(rank, toRank, output) }()
				}
			case protocol.Signal:
				if command.Ends {
					signal(command.Number)
				}
			case protocol.Input:
				end.Report(protocol.InputTaken{})
			case protocol.Suspend:
				end.Report(protocol.Suspended{})
			case protocol.Ask:
				question, isForStacks := command.Question.(stack.Question)
				if isForStacks && len(n.ranks)%2 == 1 { // the others never answer
					end.Report(protocol.Observed{Report: stack.Answer{Serial: question.Serial}})
				}
			case protocol.Finish:
				finishing = true
			case protocol.Kill, nil:
				signal(syscall.SIGKILL)
				commands, finishing = nil, true
			}
		}
	}
}

func (n *simulatedNode) run(
	rank *simulatedRank, signals <-chan syscall.Signal, output *queue.Queue[protocol.Output],
) protocol.Exited {
	write := func() {
		for range rank.lines {
			output.Put(protocol.Output{Rank: rank.id, Data: fmt.Appendln(nil, rank.id, rank.written.Add(1))})
		}
	}
	write()
	defer write()
	for over := time.After(rank.lifetime); ; {
		select {
		case <-over:
			n.onExit(rank)
			return protocol.Exited{Rank: rank.id, Code: rank.code}
		case sig := <-signals:
			if sig == syscall.SIGKILL || !rank.stubborn {
				return protocol.Exited{Rank: rank.id, Signal: sig}
			}
		}
	}
}
