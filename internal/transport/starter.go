package transport

import (
	"fmt"
	"os"
	"slices"

	"gorun/internal/scheduler"
	"gorun/internal/transport/framing"
	"gorun/placement"
)

// lineBuffered goes before a command that would otherwise hold an agent's messages back.
var lineBuffered = []string{"stdbuf", "--output=L", "--"}

// Scheduler returns what makes the route to a host of the current job, whose scheduler starts the agent.
// The path may not start with a dash, or hold a newline.
func Scheduler(starter scheduler.Starter, agentPath string) (func(string, placement.NodeID) Route, error) {
	job, err := scheduler.Read(os.Getenv)
	if err != nil {
		return nil, err
	}
	if job == nil || !slices.Contains(job.Starters(), starter) {
		return nil, fmt.Errorf("%.40q is not installed, or not the starter of a batch job around this process", starter)
	}
	commandFor, conduct := job.Commands(starter), starter.Conduct()
	return func(host string, node placement.NodeID) Route {
		start := commandFor(host)
		if start != nil && conduct.MayBuffer {
			start = slices.Concat(lineBuffered, start)
		}
		switch {
		case start == nil:
			return single(node, func() (Conn, error) { return nil, fmt.Errorf("%s cannot leave its job", starter) })
		case conduct.UsesShell:
			return throughShell(start, agentPath, node)
		case !conduct.DropsStreams || os.Getenv(scheduler.PBSCookie) == "":
			// Without PBS's cookie, an agent that calls back could not prove who it is. PBS's own commands need the
			// cookie too, so this command must be a site's wrapper of ssh.
			return overStreams(append(start, agentPath, string(sshAgent)), "", agentPath, node)
		default:
			return single(node, func() (Conn, error) { return startCaller(start, agentPath, job.NameOfThisHost()) })
		}
	}, nil
}

// single returns the route to an agent that has a channel to itself.
func single(node placement.NodeID, open func() (Conn, error)) Route {
	return Route{
		Agents: map[string]placement.NodeID{framing.Only: node},
		Open:   func(func(name, how string)) (Conn, error) { return open() },
	}
}
