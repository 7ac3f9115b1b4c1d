package pmixbind_test

import (
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"gorun/pmixbind"
)

// The tests of real clients are in the tests directory.

var serverAddress = regexp.MustCompile(`127\.0\.0\.1:\d+`)

type deafHost struct{}

func (deafHost) Connected(pmixbind.Proc)            {}
func (deafHost) Finalized(pmixbind.Proc)            {}
func (deafHost) Aborted(pmixbind.Proc, int, string) {}

func (deafHost) Fence([]pmixbind.Proc, []byte, pmixbind.Reply) {}
func (deafHost) Fetch(pmixbind.Proc, pmixbind.Reply)           {}

func start(t *testing.T) *pmixbind.Server {
	t.Helper()
	server, err := pmixbind.Start(pmixbind.Config{Hostname: "a", Dir: t.TempDir(), Host: deafHost{}})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() }) // some tests close it themselves
	return server
}

// environ registers a job on two nodes and returns the environment of rank 2.
func environ(t *testing.T, server *pmixbind.Server, inherited ...string) []string {
	t.Helper()
	job := pmixbind.Job{Namespace: "job", Hosts: []string{"a", "b"}, Processes: []pmixbind.Process{{}, {Node: 1}, {}}}
	if err := server.Register(job); err != nil {
		t.Fatal(err)
	}
	env, err := server.Environ(pmixbind.Proc{Namespace: "job", Rank: 2}, inherited)
	if err != nil {
		t.Fatal(err)
	}
	return env
}

func TestVersion(t *testing.T) {
	if version, err := pmixbind.Version(); !regexp.MustCompile(`^\w+ \d+\.\d+\S*$`).MatchString(version) {
		t.Errorf("got %q, %v", version, err)
	}
}

func TestEnvironLeadsToThisServerAlone(t *testing.T) {
	outer := []string{"PMIX_RANK=9", "PMIX_MCA_gds=ds21", "PMIX_SERVER_URI5=elsewhere", "PMIX_SECURITY_MODE=munge"}
	for _, variable := range outer {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	env := environ(t, start(t), append(outer, "OWN=kept")...)
	for _, want := range []string{"OWN=kept", "PMIX_NAMESPACE=job", "PMIX_RANK=2", "PMIX_GDS_MODULE=hash"} {
		if !slices.Contains(env, want) {
			t.Errorf("no %s in %q", want, env)
		}
	}
	for _, variable := range env {
		if slices.Contains(outer, variable) || strings.HasPrefix(variable, "HWLOC_") {
			t.Errorf("the process inherits %s", variable)
		}
	}
}

func TestOneServerAtATime(t *testing.T) {
	for range 3 {
		server := start(t)
		environ(t, server)
		if _, err := pmixbind.Start(pmixbind.Config{}); err == nil || !strings.Contains(err.Error(), "already runs") {
			t.Fatalf("a second server gives %v", err)
		}
		if err := server.Close(); err != nil {
			t.Fatal(err)
		}
		_, err := server.Environ(pmixbind.Proc{Namespace: "job"}, nil)
		if err == nil || !strings.Contains(err.Error(), "is closed") {
			t.Fatalf("a closed server gives %v", err)
		}
	}
}

func TestBadJobsAreRefused(t *testing.T) {
	server := start(t)
	here, one := []string{"a"}, []pmixbind.Process{{}}
	for want, job := range map[string]pmixbind.Job{
		"namespace":  {Namespace: strings.Repeat("n", 256), Hosts: here, Processes: one},
		"no process": {Namespace: "job", Hosts: here},
		"on node 1":  {Namespace: "job", Hosts: here, Processes: []pmixbind.Process{{Node: 1}}},
		"program -1": {Namespace: "job", Hosts: here, Processes: []pmixbind.Process{{App: -1}}},
		"at most":    {Namespace: "job", Hosts: here, Processes: make([]pmixbind.Process, 1<<16)},
	} {
		if err := server.Register(job); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestAcceptedSocketsCloseOnExec(t *testing.T) {
	address := serverAddress.FindString(fmt.Sprint(environ(t, start(t))))
	client, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	flags, err := unix.FcntlInt(awaitSocketWithPeer(t, client.LocalAddr().(*net.TCPAddr).Port), unix.F_GETFD, 0)
	if flags != unix.FD_CLOEXEC {
		t.Errorf("the descriptor's flags are %d, %v", flags, err)
	}
}

func awaitSocketWithPeer(t *testing.T, port int) uintptr {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(time.Millisecond) {
		entries, err := os.ReadDir("/proc/self/fd")
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range entries {
			fd, _ := strconv.Atoi(entry.Name())
			peer, _ := unix.Getpeername(fd) // most are not sockets
			if peer, ok := peer.(*unix.SockaddrInet4); ok && peer.Port == port {
				return uintptr(fd)
			}
		}
	}
	t.Fatal("the server did not accept the connection")
	return 0
}
