package mpi

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// wantOneWorld checks that every rank of world.c reported a world of this size that communicates
// through shared memory, and the further facts.
func wantOneWorld(t *testing.T, result harness.Result, size int, facts ...string) {
	t.Helper()
	result.WantStatus(0)
	for rank := range size {
		got := strings.Fields(regexp.MustCompile(fmt.Sprintf(`(?m)^rank=%d .*`, rank)).FindString(result.Stdout))
		common := fmt.Sprintf("size=%[1]d node=%[1]d sum=%d neighbour=%d app=0 segment=1",
			size, size*(size-1)/2, (rank+1)%size)
		for _, want := range append(strings.Fields(common), facts...) {
			if !slices.Contains(got, want) {
				t.Fatalf("want %s from rank %d\n%s", want, rank, result)
			}
		}
	}
}

func TestMPIRanksOnTheirOwnCores(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		facts := []string{"yields=0"}
		if library.ReadsLocality {
			facts = append(facts, "core=1")
		}
		result := harness.Gorun(t, "-np", "2", "--map-by", "core", library.Compile(t, "world")).Run()
		wantOneWorld(t, result, 2, facts...)
	})
}

func TestMPIRanksSharingACore(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		var facts []string
		if library.ReadsLocality {
			facts = append(facts, "core=3", "socket=3")
		}
		if library.CanYield {
			facts = append(facts, "yields=1")
		}
		result := harness.Gorun(t, "-np", "3", "--cpu-set", "0", "--oversubscribe", library.Compile(t, "world")).Run()
		wantOneWorld(t, result, 3, facts...)
	})
}

func TestMPIProgramsInSequence(t *testing.T) {
	canRunTwice := func(library harness.MPILibrary) bool { return library.CanRunTwice }
	harness.ForEachMPIThat(t, canRunTwice, func(t *testing.T, library harness.MPILibrary) {
		result := harness.Gorun(t, "-np", "2", "sh", "-c", `"$0" >/dev/null && "$0"`, library.Compile(t, "world")).Run()
		wantOneWorld(t, result, 2)
	})
}

// A library may bind its rank in MPI_Init, above all if it finds the rank unbound.
func TestMPIKeepsTheMasksOfRanksAndThreads(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	first, second, both := cpus.First, cpus.Second, cpus.Both()
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		hello := library.CompileFile(t, "examples/hello.c", "-fopenmp")
		run := func(flags string) harness.Result {
			return harness.Gorun(t, "--use-hwthread-cpus", hello).Flags(strings.Fields(flags)...).
				Under("taskset", "-c", both).Run().WantStatus(0)
		}
		cpus.WantPinned(t, run("-np 1"))
		for flags, want := range map[string]harness.Masks{
			"-np 1 --cpu-set os:" + second:                 {{second}},
			"-np 2 --map-by hwthread":                      {{first}, {second}},
			"-np 2 --bind-to none -x OMP_NUM_THREADS=2":    {{both, both}, {both, both}},
			"-np 3 --oversubscribe":                        {{both}, {both}, {both}},
			"-np 2 --oversubscribe --cpu-set os:" + second: {{second}, {second}},
		} {
			run(flags).WantMasks(want)
		}
	})
}

func TestMPIUnderAnotherLauncher(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		result := harness.Gorun(t, "-np", "2", library.Compile(t, "world")).Env(
			"PMI_FD=9", "PMI_RANK=5", "PMI_SIZE=8", "PMIX_NAMESPACE=outer", "PMIX_RANK=5",
			"PMIX_SECURITY_MODE=munge", "PMIX_MCA_gds=ds21", "OMPI_MCA_ess=singleton",
			"SLURM_JOBID=1", "SLURM_STEP_ID=0", "SLURM_NODELIST=localhost",
		).Run()
		wantOneWorld(t, result, 2)
	})
}

func TestMPIExitStatuses(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		for _, ending := range []struct {
			action string
			check  func(harness.Result) bool
		}{
			{"finish", func(r harness.Result) bool { return r.Status == 0 }},
			{"abort", func(r harness.Result) bool { return r.Status == 42 }},
			{"die", func(r harness.Result) bool { return r.Status == 137 }},
			{"leave", func(r harness.Result) bool {
				return r.Status != 0 && strings.Contains(r.Stderr, "MPI_Finalize")
			}},
		} {
			t.Run(ending.action, func(t *testing.T) {
				cmd := harness.Gorun(t, "-np", "2", library.Compile(t, "misbehave"), ending.action)
				result := cmd.Run()
				if !ending.check(result) {
					t.Errorf("wrong ending\n%s", result)
				}
				wantSegmentsGone(t, result)
				if left := cmd.Leftovers(); len(left) > 0 {
					t.Errorf("left behind: %q", left)
				}
			})
		}
	})
}

// segmentsMapped returns the files in /dev/shm that the ranks said they had mapped. The directory itself would also
// list the files of other jobs.
func segmentsMapped(t *testing.T, result harness.Result) []string {
	t.Helper()
	entries := regexp.MustCompile(`/dev/shm/[^/\s]+`).FindAllString(result.Stdout, -1)
	if len(entries) == 0 {
		t.Errorf("the ranks mapped no shared memory\n%s", result)
	}
	return entries
}

func wantSegmentsGone(t *testing.T, result harness.Result) {
	t.Helper()
	for _, entry := range segmentsMapped(t, result) {
		if _, err := os.Stat(entry); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is left behind", entry)
		}
	}
}

func TestMPIRefusesAClientWithoutTheJobsName(t *testing.T) {
	script := `PMIX_NAMESPACE=wrong "$0" abort; exec "$1"`
	result := harness.Gorun(t, "-np", "2", "sh", "-c", script, harness.OpenMPI4.Compile(t, "misbehave"),
		harness.OpenMPI4.Compile(t, "world")).Run()
	wantOneWorld(t, result, 2)
}

func TestMPIServerThatCannotStartEndsTheJob(t *testing.T) {
	const broken = "PMIX_MCA_bfrops"
	harness.Gorun(t, "-np", "2", "env", "-u", broken, harness.OpenMPI4.Compile(t, "world")).Env(broken + "=absent").
		Run().WantStatus(125).WantStderr("libpmix cannot start its server")
}

// The client is killed as it waits for the answer to its greeting, while the server is still starting.
func TestPMIxClientThatDiesWhileConnecting(t *testing.T) {
	strace, client := testenv.Need(t, "strace"), harness.Fence(t)
	for range 5 {
		result := harness.Gorun(t, "-np", "1", strace, "-o", os.DevNull, "-e", "inject=recvfrom:signal=KILL", client).
			Run()
		result.WantStatus(137)
		if strings.Contains(result.Stderr, "PMIX ERROR") {
			t.Fatalf("libpmix could not answer\n%s", result)
		}
	}
}

func TestMPIUniverseSize(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		for flags, want := range map[string]string{"-usize 9": "universe=9", "-H localhost:5": "universe=5"} {
			result := harness.Gorun(t, "-np", "2", library.Compile(t, "world")).Flags(strings.Fields(flags)...).Run()
			wantOneWorld(t, result, 2, want)
		}
	})
}

func TestMPIProgramsRunWhateverTMPDIRIsCalled(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		dir := filepath.Join(harness.ShortTempDir(t), "a b=c;d,é")
		if err := os.Mkdir(dir, 0o700); err != nil {
			t.Fatal(err)
		}
		complaints := func(env ...string) string {
			return harness.Gorun(t, "-np", "2", library.Compile(t, "world")).Env(env...).Run().WantStatus(0).Stderr
		}
		if odd := complaints("TMPDIR=" + dir); strings.Count(odd, "\n") > strings.Count(complaints(), "\n") {
			t.Errorf("the ranks complain:\n%s", odd)
		}
	})
}

func TestAKilledGorunLeavesNoSharedMemory(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		job := harness.Gorun(t, "-np", "2", library.Compile(t, "misbehave"), "hang").Start()
		job.AwaitStdout("hanging", 1)
		job.Signal(syscall.SIGKILL)
		for _, entry := range segmentsMapped(t, job.Wait()) {
			harness.Await(t, entry+" to go", func() bool { _, err := os.Stat(entry); return err != nil })
		}
	})
}

// A launcher would take the directory's name to nodes that do not have it. Here env stands in for one.
func TestOnlyTheLocalRanksOfARanksOwnLauncherGetTheSharedMemory(t *testing.T) {
	const ours, users = "OMPI_MCA_btl_sm_backing_directory", "OMPI_MCA_osc_sm_backing_directory=/dev/shm/gorun-mine"
	harness.ForEachMPIThat(t, isOpenMPI, func(t *testing.T, library harness.MPILibrary) {
		for _, name := range []string{"srun", "mpirun", "prterun"} {
			launcher := harness.Symlink(t, testenv.Need(t, "env"), name)
			seen := harness.Gorun(t, "-np", "1", "env", users, launcher).Run().WantStatus(0)
			if strings.Contains(seen.Stdout, ours) || !strings.Contains(seen.Stdout, users) {
				t.Errorf("want %s to have only the user's directory\n%s", name, seen)
			}
			killed := harness.Gorun(t, "-np", "2", "env", launcher, library.Compile(t, "misbehave"), "die").Run()
			if !strings.Contains(killed.Stdout, "/dev/shm/gorun-") {
				t.Errorf("want the ranks behind %s to use the job's directory\n%s", name, killed)
			}
		}
	})
}

func TestSlurmsVariablesMisleadNoMPILibrary(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		host := harness.Hostname()
		job := harness.Gorun(t, "-np", "2", "--oversubscribe", "sh", "-c",
			`[ $SLURM_PROCID/$SLURM_NTASKS = $GORUN_RANK/2 ] && exec "$0"`, library.Compile(t, "world"))
		job.Env("SLURM_JOB_ID=7", "SLURM_JOBID=7", "SLURM_JOB_NODELIST="+host, "SLURM_NODELIST="+host,
			"SLURMD_NODENAME="+host, "SLURM_TASKS_PER_NODE=1", "SLURM_NTASKS=1", "SLURM_PROCID=0", "SLURM_LOCALID=0")
		wantOneWorld(t, job.Run(), 2)
	})
}

func TestVerifyAcceptsTheThreadsOfMPILibraries(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		for _, ranks := range []string{"1", "2"} {
			t.Run(ranks, func(t *testing.T) {
				program := library.CompileFile(t, "tests/testdata/mpi/busy.c", "-fopenmp")
				harness.Gorun(t, "--verify", "--use-hwthread-cpus", "--cpu-set", "os:"+cpus.Both(), "-np", ranks,
					program).Run().
					WantStatus(0).WantMessages(1).WantStderr("verify: ok")
			})
		}
	})
}
