package pmi

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/executable"
	"gorun/placement/cpuset"
)

const (
	initack = "cmd=initack pmiid=1\n"
	initV1  = "cmd=init pmi_version=1 pmi_subversion=1\n"
	initV2  = "cmd=init pmi_version=2 pmi_subversion=0\n"
)

// A portJob is a world of two, whose rank 1 has been given the port.
type portJob struct {
	*testing.T
	server  *Server
	address string
	events  chan protocol.Event
}

func newPortJob(t *testing.T) portJob {
	t.Helper()
	j := portJob{T: t, events: make(chan protocol.Event, 1000)}
	var err error
	j.server, err = Serve(Config{
		Hostname: "here", Dir: t.TempDir(), Finder: new(executable.Finder),
		Leftovers: func(string) {},
		Report:    func(event protocol.Event) { j.events <- event },
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = j.server.Close() }) // one test closes it itself
	world := protocol.World{
		Hosts: []string{"here"}, Members: make([]protocol.Member, 2), Name: NewName(), PMIPort: true,
	}
	namespace, err := j.server.Register(world, LocalRanks{
		Topology: twoSockets, Masks: make([]cpuset.CPUs, 2), Bound: make([]bool, 2),
		Programs: []program.Program{{Args: []string{"app"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	env, socket, err := namespace.Attach(1, []string{"PMI_FD=9"}, 3)
	j.address = environ.Get(env, "PMI_PORT")
	if err != nil || socket != nil || environ.Has(env, "PMI_FD") || environ.Get(env, "PMI_ID") != "1" {
		t.Fatalf("got %q, %v, %v", env, socket, err)
	}
	return j
}

type caller struct {
	*testing.T
	net.Conn
	replies *bufio.Reader
}

// call connects and sends some text.
func (j portJob) call(text string) caller {
	j.Helper()
	conn, err := net.Dial("tcp", j.address)
	if err != nil {
		j.Fatal(err)
	}
	j.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute)) // only so that a failing test ends
	return caller{j.T, conn, bufio.NewReader(conn)}.send(text)
}

func (c caller) send(text string) caller {
	_, _ = io.WriteString(c, text) // the server may hang up first
	return c
}

// await reads up to a line with this beginning.
func (c caller) await(start string) caller {
	c.Helper()
	for {
		line, err := c.replies.ReadString('\n')
		if err != nil {
			c.Fatalf("waiting for %q: %v", start, err)
		}
		if strings.HasPrefix(line, start) {
			return c
		}
	}
}

func (c caller) wantDropped() {
	c.Helper()
	if _, err := io.Copy(io.Discard, c.replies); errors.Is(err, os.ErrDeadlineExceeded) {
		c.Fatal("the connection stays open")
	}
}

func (j portJob) join() caller {
	j.Helper()
	return j.call(initack).await("cmd=set size=2").await("cmd=set rank=1").
		send(initV1).await("cmd=response_to_init rc=0")
}

func (j portJob) wantEvents(want string) {
	j.Helper()
	var got []string
	for len(j.events) > 0 {
		got = append(got, strings.TrimPrefix(fmt.Sprintf("%T", <-j.events), "protocol."))
	}
	if strings.Join(got, " ") != want {
		j.Errorf("got the events %q, want %q", got, want)
	}
}

func TestPortDropsWhatIsNoGreeting(t *testing.T) {
	j := newPortJob(t)
	for _, text := range []string{
		"GET / HTTP/1.1\r\n", "\x00\xff\n", strings.Repeat("x", maxGreeting), "cmd=abort exitcode=3\n", initV1,
		"cmd=initack\n", "cmd=initack pmiid=0\n", "cmd=initack pmiid=-1\n", "cmd=initack pmiid=4294967297\n",
		initack + "cmd=abort exitcode=3\n", initack + strings.Repeat("x", maxGreeting),
		initV2 + "rubbish", initV2 + "999999" + strings.Repeat("x", maxGreeting), initV2 + "20    cmd=abort;pmirank=1;",
		initV2 + "13    cmd=fullinit;", initV2 + "23    cmd=fullinit;pmirank=7;",
	} {
		j.call(text).wantDropped()
	}
	j.wantEvents("")
	j.join()
	j.wantEvents("Initialized")
}

func TestSilentCallersAreFewAndTakeNoRanksPlace(t *testing.T) {
	j := newPortJob(t)
	var silent []caller
	for range 3 * spareCallers {
		silent = append(silent, j.call(""))
	}
	halfway := j.call(initack).await("cmd=set debug")
	rank := j.join()
	for _, dropped := range silent[:2*spareCallers] {
		dropped.wantDropped()
	}
	for range 2 * spareCallers {
		j.call("")
	}
	halfway.wantDropped()
	rank.send("cmd=finalize\n").await("cmd=finalize_ack")
	j.wantEvents("Initialized Finalized")
}

func TestARanksProgramsTakeTurnsAtThePort(t *testing.T) {
	j := newPortJob(t)
	first := j.join()
	j.call(initack + initV1).wantDropped()
	j.call(initV2 + "23    cmd=fullinit;pmirank=1;").wantDropped()
	first.send("cmd=finalize\n").await("cmd=finalize_ack")
	j.wantEvents("Initialized Unconnected Unconnected Finalized")

	second := j.join() // although the first is still connected
	first.wantDropped()
	second.send("cmd=abort exitcode=3\n").Close()
	j.join()
	j.wantEvents("Initialized Aborted Initialized")
}

func TestCloseEndsThePortAndItsConnections(t *testing.T) {
	j := newPortJob(t)
	callers := []caller{j.call(initack).await("cmd=set debug"), j.join().send("cmd=barrier_in\n")}
	if err := j.server.Close(); err != nil {
		t.Fatal(err)
	}
	for _, c := range callers {
		c.wantDropped()
	}
	if _, err := j.server.port.listener.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("the port is still open: %v", err)
	}
}
