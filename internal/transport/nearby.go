package transport

import (
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"gorun/internal/agent"
	"gorun/internal/sys/process"
	"gorun/internal/sys/reexec"
)

// srun carries a task's streams a kilobyte at a time, and can hold each answer back for 40 ms. So an agent on the
// coordinator's own node opens the coordinator's pipes instead, which only their owner can.

var nearbyAgent = reexec.Define("nearby-agent", func(args []string) error {
	if len(args) != 4 {
		return errors.New("the agent needs the paths and inodes of two pipes")
	}
	in, inErr := process.OpenPipe(args[0], args[1], os.O_RDONLY)
	out, outErr := process.OpenPipe(args[2], args[3], os.O_WRONLY)
	if err := errors.Join(inErr, outErr); err != nil {
		return err
	}
	return serveOver(in, out, os.Getenv("SLURMD_NODENAME"), agent.Config{Remote: true, MaskOf: os.Getpid()})
})

// A nearbyStep is a Conn to such an agent.
type nearbyStep struct {
	Conn     // srun, whose own streams lead nowhere
	from, to *os.File
	// closeFarEnds leaves the agent's ends of the pipes to the agent, so that its exit ends them.
	closeFarEnds func()
}

func startNearby(agentPath string, start func(task ...string) (Conn, error)) (Conn, error) {
	agentsInput, to, toErr := os.Pipe()
	from, agentsOutput, fromErr := os.Pipe()
	s := &nearbyStep{from: from, to: to, closeFarEnds: sync.OnceFunc(func() {
		agentsInput.Close()
		agentsOutput.Close()
	})}
	err := errors.Join(toErr, fromErr)
	if err == nil {
		task := []string{agentPath, string(nearbyAgent)}
		for _, end := range []*os.File{agentsInput, agentsOutput} {
			path, inode := process.PipeAddress(end)
			task = append(task, path, fmt.Sprint(inode))
		}
		s.Conn, err = start(task...)
	}
	if err != nil {
		s.closePipes()
		return nil, err
	}
	go func() {
		_, _ = io.Copy(io.Discard, s.Conn) // until srun ends, after which no agent will open them
		s.closeFarEnds()
	}()
	return s, nil
}

func (s *nearbyStep) Read(data []byte) (int, error) {
	defer s.closeFarEnds()
	return s.from.Read(data)
}

func (s *nearbyStep) Write(data []byte) (int, error) { return s.to.Write(data) }

func (s *nearbyStep) Input() *os.File { return s.to }

func (s *nearbyStep) Close() error { return errors.Join(s.to.Close(), s.Conn.Close()) }

func (s *nearbyStep) Wait(greeted bool) string {
	s.closePipes()
	return s.Conn.Wait(greeted)
}

func (s *nearbyStep) closePipes() {
	s.closeFarEnds()
	s.from.Close()
	s.to.Close()
}
