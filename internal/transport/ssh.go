package transport

import (
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"gorun/internal/hostlist"
	"gorun/placement"
)

// readPathAndRun is a remote command that takes the agent's path from its input, where no shell
// parses it. It means the same to every login shell.
var readPathAndRun = `sh -c 'IFS= read -r agent && exec "$agent" ` + string(sshAgent) + `'`

const plainToAShell = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789/._-"

// SSH returns the route to one host. shell is the command to use in place of ssh, if any.
// Neither the host nor the path may start with a dash, or hold a newline.
func SSH(shell []string, host, agentPath string, node placement.NodeID) Route {
	if len(shell) == 0 {
		shell = hostlist.DefaultSSH()
	}
	return throughShell(slices.Concat(shell, []string{host}), agentPath, node)
}

// throughShell returns the route by a command that gives its further arguments to a shell on the host.
func throughShell(login []string, agentPath string, node placement.NodeID) Route {
	remote, input := []string{agentPath, string(sshAgent)}, ""
	if strings.Trim(agentPath, plainToAShell) != "" {
		remote, input = []string{readPathAndRun}, agentPath+"\n"
	}
	return overStreams(slices.Concat(login, remote), input, agentPath, node)
}

// overStreams returns the route by a command whose standard streams are the agent's. input precedes the messages.
func overStreams(words []string, input, agentPath string, node placement.NodeID) Route {
	return single(node, func() (Conn, error) {
		c, err := startCommand(exec.Command(words[0], words[1:]...), syscall.SIGTERM, agentPath, func(string) {})
		if err != nil {
			return nil, err
		}
		_, _ = io.WriteString(c, input) // if this fails, the end of the channel gives the better reason
		return c, nil
	})
}
