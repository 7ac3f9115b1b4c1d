package transport

import (
	"bufio"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"gorun/internal/sys/process"
)

const (
	// keptLines is how much of a command's error output goes into a message.
	keptLines = 4
	// stopGrace lets srun cancel its step before it is killed.
	stopGrace = 2 * time.Second
)

// A command is a Conn that is a child process.
type command struct {
	io.WriteCloser
	io.Reader
	cmd         *exec.Cmd
	agentPath   string
	stderr      *os.File
	stderrEnded chan struct{} // closed when stderr has ended
	stop        func()

	mu         sync.Mutex
	stderrTail []string
	collected  bool
}

// forks runs tasks on a thread that never ends, since a child gets its Pdeathsig when the thread that forked it ends.
var forks = sync.OnceValue(func() chan<- func() {
	tasks := make(chan func())
	go func() {
		runtime.LockOSThread()
		for task := range tasks {
			task()
		}
	}()
	return tasks
})

// startCommand starts cmd in a session of its own, where neither a terminal's signals nor those that PBS sends to a
// whole session cut the job's channel. onStderr gets each line of its error output.
func startCommand(cmd *exec.Cmd, onOurDeath syscall.Signal, agentPath string, onStderr func(string)) (Conn, error) {
	slog.Debug("starting agents", "command", cmd.Args)
	stdin, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	stderr, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	cmd.Stderr, cmd.SysProcAttr = theirs, &syscall.SysProcAttr{Setsid: true, Pdeathsig: onOurDeath}
	started := make(chan error)
	forks() <- func() { started <- process.StartHelper(cmd) }
	if err := <-started; err != nil {
		stderr.Close()
		return nil, err
	}
	c := &command{
		WriteCloser: stdin, Reader: stdout, cmd: cmd, agentPath: agentPath, stderr: stderr,
		stderrEnded: make(chan struct{}),
	}
	c.stop = sync.OnceFunc(func() {
		c.signal(syscall.SIGTERM)
		time.AfterFunc(stopGrace, func() {
			c.signal(syscall.SIGKILL)
			stdout.Close()
		})
	})
	go c.readStderr(onStderr)
	return c, nil
}

func (c *command) readStderr(onStderr func(string)) {
	defer close(c.stderrEnded)
	for lines := bufio.NewReader(c.stderr); ; {
		text, _, err := lines.ReadLine()
		if err != nil {
			return
		}
		if line := strings.TrimSpace(string(text)); line != "" {
			c.mu.Lock()
			c.stderrTail = append(c.stderrTail[max(len(c.stderrTail)+1-keptLines, 0):], line)
			c.mu.Unlock()
			onStderr(line)
		}
	}
}

func (c *command) signal(sig syscall.Signal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.collected {
		_ = syscall.Kill(-c.cmd.Process.Pid, sig) // it may be exiting
	}
}

func (c *command) Input() *os.File {
	pipe, _ := c.WriteCloser.(*os.File)
	return pipe
}

func (c *command) Stop() { c.stop() }

func (c *command) Stderr() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	var text strings.Builder
	for _, line := range c.stderrTail {
		fmt.Fprintf(&text, "\n  %.300s", line)
	}
	return text.String()
}

func (c *command) Wait(greeted bool) string {
	process.WaitForHelper(c.cmd)
	c.mu.Lock()
	c.collected = true
	c.mu.Unlock()
	// The master of a shared ssh connection keeps stderr open.
	_ = c.stderr.SetReadDeadline(time.Now().Add(100 * time.Millisecond))
	<-c.stderrEnded
	c.stderr.Close()

	const sshFailed, notExecutable, notFound = 255, 126, 127
	name := c.cmd.Args[0]
	if name == lineBuffered[0] {
		name = c.cmd.Args[min(len(lineBuffered), len(c.cmd.Args)-1)]
	}
	reason := fmt.Sprintf("%s ended with %s", filepath.Base(name), c.cmd.ProcessState)
	switch status := c.cmd.ProcessState.ExitCode(); {
	case greeted:
		reason = "its agent or the connection is gone: " + reason
	case status == notFound || status == notExecutable:
		reason = cannotRun(c.agentPath)
	case status != sshFailed:
		reason += fmt.Sprintf(" before %s answered as gorun", c.agentPath)
	}
	return reason + c.Stderr()
}

func cannotRun(agentPath string) string {
	return fmt.Sprintf("it cannot run %s; install gorun there, or give its path with --agent-path", agentPath)
}
