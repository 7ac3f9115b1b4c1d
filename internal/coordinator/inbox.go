package coordinator

import (
	"context"
	"log/slog"
	"sync/atomic"

	"gorun/internal/output"
	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/placement"
)

// inbox is where all that the agents say arrives.
type inbox struct {
	hosts   []string // by node
	reports *queue.Queue[report]
	output  atomic.Pointer[output.Merger] // set before any rank starts
	// leasesChanged has room for one value. That event answers no command, so it is kept apart from the reports.
	leasesChanged chan struct{}
}

type report struct {
	node  placement.NodeID
	event protocol.Event
}

func (in *inbox) Write(piece protocol.Output) { in.output.Load().Write(piece) }

func (in *inbox) Report(node placement.NodeID, event protocol.Event) {
	if slog.Default().Enabled(context.Background(), slog.LevelDebug) {
		trace(in.hosts[node], event)
	}
	switch event.(type) {
	case protocol.Trace:
	case protocol.LeasesChanged:
		select {
		case in.leasesChanged <- struct{}{}:
		default:
		}
	default:
		in.reports.Put(report{node, event})
	}
}

// trace logs the events that are steps of a launch. Each agent logs its ranks' calls of MPI itself.
func trace(host string, event protocol.Event) {
	log := slog.With("host", host)
	switch event := event.(type) {
	case protocol.Trace:
		record := slog.NewRecord(event.Time, slog.LevelDebug, event.Message, 0)
		for _, attribute := range event.Attributes {
			record.Add(attribute[0], attribute[1])
		}
		_ = log.Handler().Handle(context.Background(), record) // slog drops this error too
	case protocol.Hello:
		log.Debug("node discovered", "cpus", event.Allowed)
	case protocol.Claimed:
		log.Debug("lease answered", "granted", event.Granted)
	case protocol.Prepared:
		log.Debug("node prepared")
	case protocol.Started:
		log.Debug("rank started", "rank", event.Rank, "pid", event.PID, "cpus", event.Mask)
	case protocol.Exited:
		log.Debug("rank ended", "rank", event.Rank, "status", event.Code, "signal", int(event.Signal))
	case protocol.Fence:
		log.Debug("node waits in a fence", "nodes", event.Nodes, "bytes", len(event.Data))
	case protocol.Failed:
		log.Debug("agent failed", "reason", event.Message)
	case protocol.Lost:
		log.Debug("agent lost", "reason", event.Reason)
	case protocol.Stopped:
		log.Debug("node cleaned up")
	case protocol.Drained:
		log.Debug("output delivered")
	}
}
