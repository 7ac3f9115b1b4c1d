//go:build conda

package mpi

import (
	"crypto/rand"
	"os"
	"os/exec"
	"testing"
	"time"

	"gorun/pmixbind"
	"gorun/tests/internal/harness"
)

// A stalledHost reports that its processes are in a fence, which it never completes.
type stalledHost chan struct{}

func (stalledHost) Connected(pmixbind.Proc)             {}
func (stalledHost) Finalized(pmixbind.Proc)             {}
func (stalledHost) Aborted(pmixbind.Proc, int, string)  {}
func (stalledHost) Fetch(pmixbind.Proc, pmixbind.Reply) {}

func (h stalledHost) Fence([]pmixbind.Proc, []byte, pmixbind.Reply) { close(h) }

// The later clients get the descriptors of the earlier ones, which libpmix 5 does not forget by itself.
func TestAServerThatClosesDuringAFenceDoesNotHarmTheNext(t *testing.T) {
	client, dir := pmixClient(t, "tests/testdata/fence.c"), t.TempDir()
	library := harness.OpenMPI5.Prefix(t) + "/lib/libpmix.so.2"
	for _, turn := range []string{"first", "second", "third"} {
		t.Run(turn, func(t *testing.T) {
			host, namespace := make(stalledHost), rand.Text()
			server, err := pmixbind.Start(pmixbind.Config{Hostname: "a", Dir: dir, Host: host, Library: library})
			if err != nil {
				t.Fatal(err)
			}
			defer func() {
				if err := server.Close(); err != nil {
					t.Error(err)
				}
			}()
			err = server.Register(pmixbind.Job{
				Namespace: namespace, Hosts: []string{"a", "b"}, Processes: []pmixbind.Process{{}, {}, {Node: 1}},
			})
			if err != nil {
				t.Fatal(err)
			}
			for rank := range pmixbind.Rank(2) {
				startClient(t, server, pmixbind.Proc{Namespace: namespace, Rank: rank}, client)
			}
			select {
			case <-host:
			case <-time.After(time.Minute):
				t.Fatal("the server does not hear its clients")
			}
		})
	}
}

// startClient starts a process that lives until the test ends.
func startClient(t *testing.T, server *pmixbind.Server, proc pmixbind.Proc, program string) {
	t.Helper()
	env, err := server.Environ(proc, os.Environ())
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program)
	cmd.Env = env
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the end of the test has killed it
}
