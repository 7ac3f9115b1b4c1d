package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"gorun/internal/pmi"
	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/rank/setup"
	"gorun/internal/sys/procfs"
	"gorun/internal/transport"
	"gorun/placement"
	"gorun/tests/internal/harness"
)

const ranksPerNode = 128

// BenchmarkCoordinator runs gorun itself, from its command line to its exit, and counts only its own process.
func BenchmarkCoordinator(b *testing.B) {
	for _, job := range []struct{ nodes, each int }{{256, 128}, {1024, 8}, {2048, 2}, {1000, 128}, {10000, 128}} {
		nodes := job.nodes
		b.Run(fmt.Sprint(nodes, "-nodes-of-", job.each), func(b *testing.B) {
			var perNode, baseline harness.Timings
			var last harness.ScaleReport
			launch := func(nodes int) time.Duration {
				last = harness.RunOnStandIns(harness.Gorun(b, "--direct-launch", "never", "app"), "n", nodes, job.each)
				return last.CPU / time.Duration(nodes)
			}
			for b.Loop() {
				baseline = append(baseline, launch(100))
				perNode = append(perNode, launch(nodes))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(1000*perNode.Median().Seconds(), "cpu-ms/node")
			b.ReportMetric(perNode.Median().Seconds()/baseline.Median().Seconds(), "of-100-nodes")
			b.ReportMetric(float64(last.PeakKiB)/1024, "MiB")
			b.ReportMetric(float64(last.BroadcastBytes)/1e6, "MB-to-each-node")
		})
	}
}

// BenchmarkAgentStart times a real agent from the job's description until it could start its ranks.
func BenchmarkAgentStart(b *testing.B) {
	for _, nodes := range []int{256, 1000, 10000} {
		b.Run(fmt.Sprint(nodes, "-nodes"), func(b *testing.B) {
			var times, baseline harness.Timings
			var peakKiB int
			for b.Loop() {
				took, _ := prepareAgent(b, 1)
				baseline = append(baseline, took)
				took, peakKiB = prepareAgent(b, nodes)
				times = append(times, took)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(times.Median().Seconds(), "s")
			b.ReportMetric(times.Median().Seconds()/baseline.Median().Seconds(), "of-1-node")
			b.ReportMetric(float64(peakKiB)/1024, "MiB")
		})
	}
}

// events is a transport.Sink for one agent.
type events chan protocol.Event

func (e events) Report(_ placement.NodeID, event protocol.Event) { e <- event }
func (events) Write(protocol.Output)                             {}

func await[Wanted protocol.Event](b *testing.B, from events) Wanted {
	b.Helper()
	event := <-from
	wanted, ok := event.(Wanted)
	if !ok {
		b.Fatalf("got %#v, want %T", event, wanted)
	}
	return wanted
}

// prepareAgent gives the agent of the first node a job, and ends that before any rank starts.
func prepareAgent(b *testing.B, nodes int) (took time.Duration, peakKiB int) {
	b.Helper()
	env := append(os.Environ(), "SLURM_JOB_ID=1")
	programs := []program.Program{{Args: []string{"true"}, Env: env, Dir: "/"}}
	prepare := protocol.Prepare{
		World: protocol.World{Name: pmi.NewName()}, Programs: programs, LayoutOf: make([]int, nodes), StdinRank: -1,
	}
	for node := range placement.NodeID(nodes) {
		prepare.Names = append(prepare.Names, fmt.Sprint("n", node))
		for range ranksPerNode {
			prepare.World.Members = append(prepare.World.Members, protocol.Member{Node: node})
		}
	}
	prepare.World.Hosts = prepare.Names

	said := make(events, 8)
	agents := transport.Start(transport.Config{Hosts: prepare.Names[:1], Parallel: 1}, said)
	defer agents.Close()
	agents.Broadcast(protocol.Discover{Programs: programs})
	binding := setup.RankBinding{Mask: await[protocol.Hello](b, said).Allowed}
	prepare.Layouts = []protocol.NodeLayout{{Ranks: slices.Repeat([]setup.RankBinding{binding}, ranksPerNode)}}

	begun := time.Now()
	agents.Broadcast(prepare)
	await[protocol.Prepared](b, said)
	took = time.Since(begun)
	for _, pid := range procfs.Processes() {
		if stat, exists := procfs.ProcessStat(pid); exists && stat.Parent == os.Getpid() {
			peakKiB = max(peakKiB, harness.PeakKiB(pid))
		}
	}
	agents.Broadcast(protocol.Kill{})
	await[protocol.Stopped](b, said)
	return took, peakKiB
}
