// Standins takes the place of srun, and of the agents that it would start. Each node has 128 cores. No rank
// exists, but the stand-in agents report all that the ranks of an MPI program would do, including a fence in which
// the ranks exchange their addresses.
//
// At the end it writes a harness.ScaleReport about its parent, the coordinator.
package main

import (
	"bufio"
	"bytes"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/protocol"
	"gorun/internal/testutil/testmachine"
	"gorun/internal/transport/framing"
	"gorun/placement"
	"gorun/tests/internal/harness"
)

// addressBytes is about what Open MPI publishes for one rank.
const addressBytes = 150

type agent struct {
	name    string
	ranks   []placement.RankID
	encoded bytes.Buffer
	encoder *gob.Encoder
}

type step struct {
	agents []*agent
	frames *framing.Writer
	report harness.ScaleReport
}

func main() {
	protocol.Register()
	out := bufio.NewWriter(os.Stdout)
	s := step{frames: framing.NewWriter(out)}
	for _, host := range nodeList() {
		a := &agent{name: host.Name}
		a.encoder = gob.NewEncoder(&a.encoded)
		s.agents = append(s.agents, a)
		_, err := out.Write(framing.Greeting(a.name, framing.Version()))
		must(err)
	}
	must(out.Flush())
	// srun gives every agent the same input, so it is read only once, for all the agents.
	channel, err := framing.Open(io.TeeReader(os.Stdin, &s), io.Discard, s.agents[0].name)
	must(err)
	for command := range channel.Commands() {
		s.obey(command)
		must(out.Flush())
	}
	s.report.CPU, s.report.PeakKiB = harness.CPUTime(os.Getppid()), harness.PeakKiB(os.Getppid())
	report, err := json.Marshal(s.report)
	must(err)
	must(os.WriteFile(os.Getenv(harness.ScaleReportVariable), report, 0o600))
}

func nodeList() []hostlist.Entry {
	for _, arg := range os.Args {
		if list, found := strings.CutPrefix(arg, "--nodelist="); found {
			hosts, err := hostlist.ParseList(list)
			must(err)
			return hosts
		}
	}
	must(errors.New("no --nodelist"))
	return nil
}

// Write counts the bytes that srun would copy to every node.
func (s *step) Write(input []byte) (int, error) {
	s.report.BroadcastBytes += len(input)
	return len(input), nil
}

func (s *step) obey(command protocol.Command) {
	switch command := command.(type) {
	case protocol.Discover:
		node := testmachine.Server(2, 64, 1)
		s.allSay(protocol.Hello{Topology: node.Topology, Allowed: node.Allowed, Cgroup: node.Allowed})
	case protocol.Claim:
		s.allSay(protocol.Claimed{Granted: true})
	case protocol.Prepare:
		s.prepare(command)
	case protocol.Start:
		s.start()
	case protocol.FenceDone:
		s.finalize(command)
	case protocol.Finish, protocol.Kill:
		s.allSay(protocol.Stopped{})
		s.allSay(protocol.Drained{})
	}
}

func (s *step) prepare(prepare protocol.Prepare) {
	byName := map[string]*agent{}
	for _, a := range s.agents {
		byName[a.name] = a
	}
	for rank, member := range prepare.World.Members {
		a := byName[prepare.Names[member.Node]]
		a.ranks = append(a.ranks, placement.RankID(rank))
	}
	s.report.Nodes, s.report.Ranks = len(s.agents), len(prepare.World.Members)
	s.allSay(protocol.Prepared{})
}

func (s *step) start() {
	random, mask := rand.NewChaCha8([32]byte{}), testmachine.CPUs("0")
	for _, a := range s.agents {
		for _, rank := range a.ranks {
			s.say(a, protocol.Started{Rank: rank, PID: 1000, Mask: mask})
			s.say(a, protocol.Initialized{Rank: rank})
		}
		addresses := make([]byte, len(a.ranks)*addressBytes)
		_, _ = random.Read(addresses) // it never fails
		s.say(a, protocol.Fence{Key: "init", Nodes: len(s.agents), Data: addresses})
	}
}

func (s *step) finalize(fence protocol.FenceDone) {
	if fence.Key == "init" {
		if want := s.report.Ranks * addressBytes; len(fence.Data) != want {
			must(fmt.Errorf("the fence has %d bytes, want %d", len(fence.Data), want))
		}
		s.allSay(protocol.Fence{Key: "finalize", Nodes: len(s.agents)})
		return
	}
	for _, a := range s.agents {
		for _, rank := range a.ranks {
			s.say(a, protocol.Finalized{Rank: rank})
			s.say(a, protocol.Exited{Rank: rank})
		}
	}
}

func (s *step) allSay(event protocol.Event) {
	for _, a := range s.agents {
		s.say(a, event)
	}
}

func (s *step) say(a *agent, event protocol.Event) {
	a.encoded.Reset()
	must(a.encoder.Encode(framing.FromAgent{Event: event}))
	must(s.frames.Write(framing.Message{Name: a.name, Data: a.encoded.Bytes()}))
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
