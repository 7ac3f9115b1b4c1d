package transport

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"os"
	"syscall"
	"time"

	"gorun/internal/protocol"
	"gorun/internal/sys/process"
	"gorun/internal/sys/procfs"
	"gorun/internal/sys/reexec"
)

// A debugger can stop the coordinator without warning, and for longer than an agent waits for a heartbeat. The deputy
// is a child that the debugger leaves running. During such a stop it writes empty lines to the agents, which take any
// input for a sign of life.

// deputyOrders are the deputy's whole input. It exits when that ends.
type deputyOrders struct {
	Heartbeat time.Duration
	// Pipes are opened only for each write, since a second writer would keep an agent from seeing the end of its input.
	Pipes []protocol.Pipe
}

var deputy = reexec.Define("deputy", func([]string) error {
	nameProcess("gorun-deputy")
	var orders deputyOrders
	if err := json.NewDecoder(os.Stdin).Decode(&orders); err != nil {
		return err
	}
	go orders.carryOut(os.Getppid())
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
})

func (o deputyOrders) carryOut(coordinator int) {
	const stoppedByDebugger = 't'
	for range time.Tick(o.Heartbeat) {
		if stat, _ := procfs.ThreadStat(coordinator, coordinator); stat.State != stoppedByDebugger {
			continue
		}
		for _, address := range o.Pipes {
			if pipe, err := process.OpenPipe(address.Path, fmt.Sprint(address.Inode), os.O_WRONLY); err == nil {
				_ = pipe.SetWriteDeadline(time.Now().Add(o.Heartbeat / 2))
				_, _ = pipe.WriteString("\n") // it fails if the agent is lost
				pipe.Close()
			}
		}
	}
}

// StartDeputy keeps the agents that have answered from giving up on this process while a debugger has stopped it.
// That does not work for an agent that has called back. It may be called from any goroutine.
func (a *Agents) StartDeputy() {
	a.opening.Lock()
	defer a.opening.Unlock()
	var orders deputyOrders
	for _, l := range a.links {
		if input := l.input.Load(); input != nil {
			if path, inode := process.PipeAddress(input); path != "" {
				orders.Heartbeat = l.heartbeat
				orders.Pipes = append(orders.Pipes, protocol.Pipe{Path: path, Inode: inode})
			}
		}
	}
	if orders.Pipes == nil {
		return
	}
	closing := a.links[0].closing
	select {
	case <-closing:
		return
	default:
	}
	conn, err := startCommand(deputy.Command(), syscall.SIGKILL, "", func(string) {})
	if err != nil {
		slog.Debug("no deputy", "reason", err) // the job does without, unless a debugger comes
		return
	}
	a.done.Go(func() {
		_ = json.NewEncoder(conn).Encode(orders) // likewise
		<-closing
		conn.Stop()
		conn.Wait(true)
	})
}
