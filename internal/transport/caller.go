package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"

	"gorun/internal/agent"
	"gorun/internal/scheduler"
	"gorun/internal/sys/reexec"
	"gorun/internal/transport/callback"
	"gorun/internal/transport/framing"
)

var pbsAgent = reexec.Define("pbs-agent", func(args []string) error {
	if len(args) != 3 {
		return errors.New("the agent needs its coordinator's host, port and key")
	}
	conn, err := callback.Dial(args[0], args[1], args[2], agentsCookie())
	if err != nil {
		return fmt.Errorf("the agent cannot call its coordinator: %w", err)
	}
	defer callback.Finish(conn)
	return serveOver(conn, conn, framing.Only, agent.Config{Remote: true, MaskOf: os.Getpid()})
})

// maxCookie is far above PBS's 32 digits, and fits a pipe.
const maxCookie = 4096

// agentsCookie reads the cookie from the input if the starter is a wrapper of ssh, which passes no variables on.
func agentsCookie() string {
	if cookie := os.Getenv(scheduler.PBSCookie); cookie != "" {
		return cookie
	}
	cookie, _ := io.ReadAll(io.LimitReader(os.Stdin, maxCookie)) // the coordinator refuses a wrong one
	return string(cookie)
}

// A caller is a Conn to an agent that PBS has started, and that calls back.
type caller struct {
	Conn // the starter, whose own streams lead nowhere
	// await returns the agent's connection once it has called.
	await  func() (*tls.Conn, error)
	giveUp context.CancelFunc
}

// startCaller runs the agent behind the command start, which must not give its arguments to a shell.
func startCaller(start []string, agentPath, thisHost string) (Conn, error) {
	cookie := os.Getenv(scheduler.PBSCookie)
	if len(cookie) > maxCookie {
		return nil, fmt.Errorf("%s is longer than %d bytes", scheduler.PBSCookie, maxCookie)
	}
	listener, err := callback.Listen("", cookie)
	if err != nil {
		return nil, err
	}
	ctx, giveUp := context.WithCancel(context.Background())
	c := &caller{giveUp: giveUp, await: sync.OnceValues(func() (*tls.Conn, error) { return listener.Accept(ctx) })}
	task := []string{agentPath, string(pbsAgent), thisHost, listener.Port, listener.Key}
	cmd := exec.Command(start[0], slices.Concat(start[1:], task)...)
	if c.Conn, err = startCommand(cmd, syscall.SIGTERM, agentPath, func(string) {}); err != nil {
		c.hangUp()
		return nil, err
	}
	_, _ = io.WriteString(c.Conn, cookie) // PBS's own commands do not read it
	c.Conn.Close()
	go func() {
		_, _ = io.Copy(io.Discard, c.Conn) // until the starter ends, after which no agent will call
		giveUp()
	}()
	return c, nil
}

// Read turns any failure into the end of the output, since the starter's exit gives the better reason.
func (c *caller) Read(data []byte) (int, error) {
	conn, err := c.await()
	if errors.Is(err, context.Canceled) {
		return 0, io.EOF
	} else if err != nil {
		return 0, err
	}
	n, err := conn.Read(data)
	if err != nil {
		err = io.EOF
	}
	return n, err
}

func (c *caller) Write(data []byte) (int, error) {
	conn, err := c.await()
	if err != nil {
		return 0, err
	}
	return conn.Write(data)
}

func (c *caller) Close() error {
	conn, err := c.await()
	if err != nil {
		return err
	}
	return conn.CloseWrite()
}

// Stop hangs up too, because pbs_tmrsh passes no signal on.
func (c *caller) Stop() {
	c.hangUp()
	c.Conn.Stop()
}

func (c *caller) Wait(greeted bool) string {
	c.hangUp()
	return c.Conn.Wait(greeted)
}

func (c *caller) hangUp() {
	c.giveUp()
	if conn, err := c.await(); err == nil {
		conn.NetConn().Close()
	}
}
