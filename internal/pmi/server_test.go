package pmi

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"

	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/sys/executable"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func cpus(ids ...cpuset.CPU) cpuset.CPUs { return cpuset.Of(ids...) }

// twoSockets has two cores in each, with sibling hwthreads four ids apart and no private caches.
var twoSockets = &placement.Topology{
	HWThreads: []cpuset.CPU{0, 4, 1, 5, 2, 6, 3, 7},
	Cores:     []cpuset.CPUs{cpus(0, 4), cpus(1, 5), cpus(2, 6), cpus(3, 7)},
	L3Caches:  []cpuset.CPUs{cpus(0, 1, 4, 5), cpus(2, 3, 6, 7)},
	Packages:  []cpuset.CPUs{cpus(0, 1, 4, 5), cpus(2, 3, 6, 7)},
	NUMANodes: []placement.NUMANode{{CPUs: cpus(0, 1, 2, 3, 4, 5, 6, 7)}},
}

// attach serves a world of two and attaches rank 1.
func attach(t *testing.T, environ ...string) (*Server, []string, *os.File) {
	t.Helper()
	world := protocol.World{Hosts: []string{"here"}, Members: make([]protocol.Member, 2), Name: NewName()}
	s, err := Serve(Config{
		Hostname: "here", Dir: t.TempDir(), Finder: new(executable.Finder),
		Report: func(protocol.Event) {}, Leftovers: func(string) {},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() }) // one test closes it itself
	namespace, err := s.Register(world, LocalRanks{
		Topology: twoSockets, Masks: make([]cpuset.CPUs, 2), Bound: make([]bool, 2),
		Programs: []program.Program{{Args: []string{"app"}}},
	})
	if err != nil {
		t.Fatal(err)
	}
	env, pmi, err := namespace.Attach(1, environ, 3)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { pmi.Close() })
	return s, env, pmi
}

func TestLocalityUsesLogicalIndices(t *testing.T) {
	for want, mask := range map[string]cpuset.CPUs{
		"SK1:L31:CR2:HT4-5:NM0":       cpus(2, 6),
		"SK0-1:L30-1:CR0,3:HT1,6:NM0": cpus(4, 3),
		"":                            cpus(),
	} {
		if got := locality(localityLevels(twoSockets), mask); got != want {
			t.Errorf("%v: got %q, want %q", mask, got, want)
		}
	}
}

func TestEnvironDropsAnOuterJobAndKeepsTheUsersSettings(t *testing.T) {
	outer := []string{
		"PMI_FD=9", "PMI_PORT=here:1", "OMPI_COMM_WORLD_RANK=7", "OMPI_MCA_ess=pmi", "OMPI_MCA_mpi_oversubscribe=1",
		"PMIX_RANK=7", "OMPI_MCA_osc_sm_backing_directory=" + segmentDirPrefix + "outer",
	}
	own := []string{"MPIR_CVAR_PMI_VERSION=x", "OMPI_MCA_btl=self,tcp", "OMPI_MCA_btl_vader_backing_directory=/scratch"}
	_, env, _ := attach(t, slices.Concat(outer, own)...)
	added := []string{"PMI_FD=3", "PMI_RANK=1", "PMIX_RANK=1", "OMPI_COMM_WORLD_LOCAL_RANK=1", "MPI_LOCALNRANKS=2"}
	for _, want := range append(own, added...) {
		if !slices.Contains(env, want) {
			t.Errorf("no %s in %q", want, env)
		}
	}
	seen := map[string]bool{}
	for _, variable := range env {
		name, _, _ := strings.Cut(variable, "=")
		if slices.Contains(outer, variable) || seen[name] {
			t.Errorf("%s is stale or set twice", variable)
		}
		seen[name] = true
	}
}

func TestAnEndlessLineGetsAnErrorAndAHangUp(t *testing.T) {
	_, _, pmi := attach(t)
	if _, err := pmi.Write(make([]byte, 16<<20)); err == nil {
		t.Error("the server read it all")
	}
	if reply, _ := io.ReadAll(pmi); !strings.Contains(string(reply), "rc=-1 msg=line_too_long") {
		t.Errorf("got %q", reply)
	}
}

func TestCloseRemovesOnlyThisJobsSegments(t *testing.T) {
	s, _, pmi := attach(t)
	create := func(name string) string {
		path := shmDir + "/" + name
		if err := os.WriteFile(path, nil, 0o600); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { os.Remove(path) })
		return path
	}
	unique := func() string { return NewName()[6:12] }
	ours, anothers, unrelated := create("mpich_shar_tmp"+unique()), create("mpich_shar_tmp"+unique()), create(unique())
	replies := bufio.NewScanner(pmi)
	for key, path := range []string{ours, unrelated} {
		fmt.Fprintf(pmi, "cmd=put key=%d value=%X00\n", key, path)
		replies.Scan()
	}
	if err := s.Close(); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]bool{ours: false, anothers: true, unrelated: true} {
		if _, err := os.Stat(path); (err == nil) != want {
			t.Errorf("%s should exist: %v, but got %v", path, want, err)
		}
	}
}
