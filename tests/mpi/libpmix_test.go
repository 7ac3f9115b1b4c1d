//go:build conda

package mpi

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"gorun/tests/internal/harness"
)

// A pmixServer is a libpmix for gorun to load in the place of Debian's.
type pmixServer struct {
	major string
	harness.CondaPackage
}

var pmixServers = []pmixServer{{"5", harness.OpenMPI5.CondaPackage}, {"6", "pmix6"}}

// forEachPMIxServer pairs each newer libpmix with each Open MPI.
func forEachPMIxServer(t *testing.T, test func(*testing.T, pmixServer, harness.MPILibrary)) {
	for _, server := range pmixServers {
		t.Run("libpmix"+server.major, func(t *testing.T) {
			loaded := harness.Gorun(t, "-np", "1", "sh", "-c", "cat /proc/$PPID/maps").Env(server.libraries(t)).Run()
			if want := server.Prefix(t) + "/lib/libpmix.so"; !strings.Contains(loaded.Stdout, want) {
				t.Fatalf("the ranks' parent did not load %s\n%s", want, loaded)
			}
			version := harness.Gorun(t, "--version").Env(server.libraries(t)).Run()
			if !strings.Contains(version.Stdout, "PMIx "+server.major+".") {
				t.Fatalf("want libpmix %s\n%s", server.major, version)
			}
			for _, library := range []harness.MPILibrary{harness.OpenMPI4, harness.OpenMPI5} {
				t.Run(library.Name, func(t *testing.T) { test(t, server, library) })
			}
		})
	}
}

// libraries is the variable that makes gorun and its agents load this libpmix.
func (s pmixServer) libraries(t *testing.T) string {
	t.Helper()
	return "LD_LIBRARY_PATH=" + s.Prefix(t) + "/lib"
}

// withOwnLibraries returns a script that runs a program of testdata/mpi without the server's libraries.
func withOwnLibraries(t *testing.T, l harness.MPILibrary, program string) string {
	t.Helper()
	script := filepath.Join(t.TempDir(), program)
	const text = "#!/bin/sh\nunset LD_LIBRARY_PATH\nexec \"$0.bin\" \"$@\"\n"
	err := errors.Join(os.WriteFile(script, []byte(text), 0o700), os.Symlink(l.Compile(t, program), script+".bin"))
	if err != nil {
		t.Fatal(err)
	}
	return script
}

// gorun prepares two ranks on this machine.
func (s pmixServer) gorun(t *testing.T, program ...string) *harness.Cmd {
	t.Helper()
	return harness.Gorun(t, program...).Flags("-np", "2").Env(s.libraries(t))
}

func TestNewerPMIxServerAdmitsItsUserUnderOtherIDs(t *testing.T) {
	forEachPMIxServer(t, func(t *testing.T, server pmixServer, library harness.MPILibrary) {
		wantJoinedUnderOtherIDs(t, library.Compile(t, "ring"), server.libraries(t))
	})
	// A bare client loads the newest libpmix too, whereas both builds of Open MPI keep to their own.
	pmixServers[len(pmixServers)-1].gorun(t, inBubblewrap(t, otherIDs, harness.Fence(t), "all")...).Run().
		WantStatus(0).WantMessages(0)
}

func TestNewerPMIxServerFormsOneWorld(t *testing.T) {
	forEachPMIxServer(t, func(t *testing.T, server pmixServer, library harness.MPILibrary) {
		wantOneWorld(t, server.gorun(t, withOwnLibraries(t, library, "world")).Run().WantMessages(0), 2)
	})
}

func TestNewerPMIxServerTellsARankItsPlaceInTheJob(t *testing.T) {
	for _, server := range pmixServers {
		t.Run("libpmix"+server.major, func(t *testing.T) {
			wantPlacesInTheJob(t, pmixClient(t, "tests/testdata/keys.c"), server.libraries(t))
		})
	}
}

func TestNewerPMIxServerEndsAFailedJob(t *testing.T) {
	forEachPMIxServer(t, func(t *testing.T, server pmixServer, library harness.MPILibrary) {
		for action, status := range map[string]int{"abort": 42, "die": 137} {
			t.Run(action, func(t *testing.T) {
				cmd := server.gorun(t, withOwnLibraries(t, library, "misbehave"), action)
				wantSegmentsGone(t, cmd.Run().WantStatus(status).WantMessages(1))
				if left := cmd.Leftovers(); len(left) > 0 {
					t.Errorf("left behind: %q", left)
				}
			})
		}
	})
}

func TestNewerPMIxServerGoesOnListeningAfterAnotherUser(t *testing.T) {
	for _, server := range pmixServers {
		t.Run("libpmix"+server.major, func(t *testing.T) {
			wantOtherUserKeptOut(t, withOwnLibraries(t, harness.OpenMPI4, "world"), server.libraries(t))
		})
	}
}

func TestLibpmix6ShowsItsOwnHelpText(t *testing.T) {
	server := pmixServer{CondaPackage: "pmix6"}
	job := server.gorun(t, pmixRequests(t), "flood").Start()
	harness.Await(t, "the help text", func() bool { return strings.Count(job.Stderr(), "size that is too large") == 2 })
	job.Signal(syscall.SIGTERM)
	job.Wait().WantStatus(143)
}

func TestNewerPMIxServerSpawns(t *testing.T) {
	forEachPMIxServer(t, func(t *testing.T, server pmixServer, library harness.MPILibrary) {
		spawn := withOwnLibraries(t, library, "spawn")
		result := server.gorun(t, spawn, "2", spawn).Env("OMPI_MCA_btl_tcp_if_include=lo").Run()
		if strings.Count(result.WantStatus(0).Stdout, "sum=6") != 4 {
			t.Errorf("want two parents and two children in one communicator\n%s", result)
		}
	})
}

func TestNewerPMIxServerOnTwoHosts(t *testing.T) {
	forEachPMIxServer(t, func(t *testing.T, server pmixServer, library harness.MPILibrary) {
		result := harness.NewTwoHosts(t).MPI("-np", "3", withOwnLibraries(t, library, "ring")).Env(server.libraries(t)).
			Run()
		result.WantStatus(0).
			WantLines("rank=0 sum=3 node=2 wrong=0", "rank=1 sum=3 node=2 wrong=0", "rank=2 sum=3 node=1 wrong=0")
	})
}

func TestNewerPMIxServerSpawnsOnTheOtherHost(t *testing.T) {
	forEachPMIxServer(t, func(t *testing.T, server pmixServer, library harness.MPILibrary) {
		h, spawn := harness.NewTwoHosts(t), withOwnLibraries(t, library, "spawn")
		result := h.MPI("-np", "1", "--map-by", "hwthread", spawn, "1", spawn).Env(server.libraries(t)).Run()
		result.WantStatus(0).WantLines("0 sum=1 cpus "+h.CPUs.First, "1 sum=1 cpus "+h.CPUs.Second)
	})
}

func TestVersionNamesTheLibhwlocThatCameWithANewerPMIx(t *testing.T) {
	server := pmixServer{CondaPackage: harness.OpenMPI5.CondaPackage}
	info := harness.Command(t, server.Prefix(t)+"/bin/hwloc-info", "--version").Run().WantStatus(0)
	_, want, _ := strings.Cut(info.Stdout, " ")
	got := harness.Gorun(t, "--version").Env(server.libraries(t)).Run()
	if !strings.Contains(got.Stdout, "libhwloc "+want) {
		t.Errorf("want libhwloc %s%s", want, got)
	}
}
