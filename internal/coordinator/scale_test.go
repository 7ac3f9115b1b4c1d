package coordinator

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"sync/atomic"
	"testing"

	"gorun/internal/output"
	"gorun/internal/planner"
	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/testutil/testmachine"
	"gorun/internal/transport"
	"gorun/internal/transport/framing"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// fenceBytes is about what Open MPI publishes for one rank.
const fenceBytes = 150

// pipes is a connection to an agent in this process.
type pipes struct {
	io.WriteCloser
	*io.PipeReader
}

func (p pipes) Close() error   { return p.WriteCloser.Close() }
func (p pipes) Stop()          { p.PipeReader.Close() }
func (pipes) Wait(bool) string { return "the pipe ended" }
func (pipes) Stderr() string   { return "" }

// standIn is the agent of a node whose one rank enters a fence and exits. A process can hold only one real agent.
func standIn(end *framing.Agent, complete *atomic.Int32) {
	defer end.Close()
	node, rank := testmachine.Server(2, 8, 2), placement.RankID(end.Node().ID)
	end.Report(protocol.Hello{Topology: node.Topology, Allowed: node.Allowed})
	nodes := 0
	for command := range end.Commands() {
		switch command := command.(type) {
		case protocol.Prepare:
			nodes = len(command.World.Hosts)
			end.Report(protocol.Prepared{})
		case protocol.Start:
			end.Report(protocol.Started{Rank: rank, Mask: node.Allowed})
			end.Report(protocol.Fence{Key: "fence", Nodes: nodes, Data: make([]byte, fenceBytes)})
		case protocol.FenceDone:
			if len(command.Data) == nodes*fenceBytes {
				complete.Add(1)
			}
			end.Report(protocol.Exited{Rank: rank})
		case protocol.Finish:
			end.Report(protocol.Stopped{})
			end.Report(protocol.Drained{})
			return
		}
	}
}

// launchStandIns runs a job on so many nodes, and calls atPeak when its last rank has started.
func launchStandIns(t testing.TB, nodes int, atPeak func()) {
	t.Helper()
	var remote Remote
	var routes []transport.Route
	var complete atomic.Int32
	open := func(func(name, how string)) (transport.Conn, error) {
		agentIn, down := io.Pipe()
		up, agentOut := io.Pipe()
		go func() {
			defer agentOut.Close()
			if end, err := framing.Open(agentIn, agentOut, framing.Only); err == nil {
				standIn(end, &complete)
			}
		}()
		return pipes{down, up}, nil
	}
	for id := range placement.NodeID(nodes) {
		remote.Hosts = append(remote.Hosts, fmt.Sprint("n", id))
		routes = append(routes, transport.Route{Agents: map[string]placement.NodeID{framing.Only: id}, Open: open})
	}
	cluster, err := connect(context.Background(), remote, routes)
	if err != nil {
		t.Fatal(err)
	}
	plan, err := placement.Map(placement.Request{Nodes: cluster.Nodes(), Apps: []placement.App{{Ranks: nodes}}})
	if err != nil {
		t.Fatal(err)
	}
	job := Job{Layout: &planner.Layout{Plan: plan, Programs: []program.Program{{Args: []string{"app"}}}}}
	job.Started = func(rank placement.RankID, _ cpuset.CPUs) {
		if int(rank) == nodes-1 {
			atPeak()
		}
	}
	err = cluster.Run(context.Background(), withDefaults(t, job, output.Config{}))
	if err != nil || int(complete.Load()) != nodes {
		t.Fatalf("%d of %d nodes got the whole fence: %v", complete.Load(), nodes, err)
	}
}

func TestAFenceReachesEveryNode(t *testing.T) { launchStandIns(t, 100, func() {}) }

// BenchmarkAgents reports the cost per node of both ends of the protocol together.
func BenchmarkAgents(b *testing.B) {
	for _, nodes := range []int{10, 100, 1000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			var before, peak runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&before)
			launchStandIns(b, nodes, func() { runtime.GC(); runtime.ReadMemStats(&peak) })
			for b.Loop() {
				launchStandIns(b, nodes, func() {})
			}
			b.ReportMetric(1000*b.Elapsed().Seconds()/float64(b.N*nodes), "ms/node")
			b.ReportMetric(float64(peak.HeapAlloc-before.HeapAlloc)/1024/float64(nodes), "KiB/node")
		})
	}
}
