package transport

import (
	"os"

	"gorun/internal/agent"
	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/internal/transport/framing"
	"gorun/placement"
)

func serveInProcess(node placement.NodeID, host string, sink Sink) *queue.Queue[protocol.Command] {
	commands := queue.New[protocol.Command]()
	go agent.Serve(agent.Config{Node: node, Host: host, MaskOf: os.Getpid()}, commands.Out(), directUplink{sink, node})
	return commands
}

type directUplink struct {
	Sink
	node placement.NodeID
}

func (u directUplink) Report(event protocol.Event) { u.Sink.Report(u.node, event) }

// childProcess returns the route to an agent on this machine. It exits when its input ends.
func childProcess(node placement.NodeID) Route {
	return Route{
		Agents: map[string]placement.NodeID{framing.Only: node},
		Open: func(func(name, how string)) (Conn, error) {
			return startCommand(localAgent.Command(), 0, os.Args[0], func(string) {})
		},
	}
}
