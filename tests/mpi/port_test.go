package mpi

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func usesPMIx(l harness.MPILibrary) bool { return l == harness.OpenMPI4 || l == harness.OpenMPI5 }

func usesPMI(l harness.MPILibrary) bool { return !usesPMIx(l) }

// bySubprocess puts a wrapper that closes descriptors before a command.
func bySubprocess(t *testing.T, command ...string) []string {
	t.Helper()
	const script = "import subprocess, sys; sys.exit(subprocess.call(sys.argv[1:]))"
	return append([]string{testenv.Need(t, "python3"), "-c", script}, command...)
}

// inBubblewrap puts bwrap, with the host's files and the given flags, before a command.
func inBubblewrap(t *testing.T, flags string, command ...string) []string {
	t.Helper()
	return slices.Concat([]string{testenv.Need(t, "bwrap"), "--dev-bind", "/", "/"}, strings.Fields(flags), command)
}

func TestMPIBehindAWrapperThatClosesDescriptors(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		world := library.Compile(t, "world")
		result := harness.Gorun(t, bySubprocess(t, world)...).Flags("-np", "2").Run()
		if usesPMI(library) {
			if result.Status == 0 || strings.Count(result.Stderr, "add -pmi-port") != 1 {
				t.Errorf("want a failure, and the advice once\n%s", result)
			}
			twice := bySubprocess(t, "sh", "-c", `"$0" >/dev/null && "$0"`, world)
			result = harness.Gorun(t, twice...).Flags("-np", "2", "-pmi-port").Run()
		}
		wantOneWorld(t, result.WantMessages(0), 2)
	})
}

func TestPortGetsNoBlameForAChildOfARankInMPI(t *testing.T) {
	const script = `echo cmd=init pmi_version=1 pmi_subversion=1 >&3; read -r _ <&3; "$1" 3>&-; exit 9`
	result := harness.ShellRanks(t, 1, script, harness.MPICH4.Compile(t, "world")).Run()
	if result.WantStatus(9).WantStderr("Bad file descriptor"); strings.Contains(result.Stderr, "pmi-port") {
		t.Errorf("the flag would not help\n%s", result)
	}
}

func TestPortNoticesHowARankEnds(t *testing.T) {
	harness.ForEachMPIThat(t, usesPMI, func(t *testing.T, library harness.MPILibrary) {
		for action, want := range map[string]string{
			"abort": "called MPI_Abort", "die": "SIGKILL", "leave": "without calling MPI_Finalize",
		} {
			cmd := harness.Gorun(t, "-np", "2", "-pmi-port", library.Compile(t, "misbehave"), action)
			result := cmd.Run().WantStderr("rank 1 on", want)
			wantSegmentsGone(t, result.WantStatus(map[string]int{"abort": 42, "die": 137, "leave": 1}[action]))
			if left := cmd.Leftovers(); len(left) > 0 {
				t.Errorf("left behind: %q", left)
			}
		}
	})
}

func TestPortServesTwoHostsAndSpawnedRanks(t *testing.T) {
	canSpawn := func(library harness.MPILibrary) bool { return usesPMI(library) && library.CanSpawn }
	harness.ForEachMPIThat(t, canSpawn, func(t *testing.T, library harness.MPILibrary) {
		h := harness.NewTwoHosts(t)
		h.MPI(bySubprocess(t, library.Compile(t, "spawn"), "1")...).
			Flags("-pmi-port", "-np", "1", "--map-by", "hwthread").Run().
			WantStatus(0).WantMessages(0).WantLines("0 sum=1 cpus "+h.CPUs.First, "1 sum=1 cpus "+h.CPUs.Second)
	})
	onOneHostAndTwo(t, append([]string{"-pmi-port"}, bySubprocess(t, pmi2Client(t), "spawn")...),
		func(_ *testing.T, result harness.Result) {
			result.WantStatus(0).WantLines("0 app=0 a;b given", "1 app=1 c d given")
		})
}

func TestPortIsReachedFromAUserNamespaceButNotFromAnotherNetwork(t *testing.T) {
	harness.ForEachMPIThat(t, usesPMI, func(t *testing.T, library harness.MPILibrary) {
		run := func(flags string) harness.Result {
			return harness.OneRank(t, inBubblewrap(t, flags, library.Compile(t, "world"))...).Flags("-pmi-port").Run()
		}
		if result := run(otherIDs).WantStatus(0); !strings.Contains(result.Stdout, "rank=0 size=1") {
			t.Errorf("the program did not run\n%s", result)
		}
		run("--unshare-user --unshare-net").WantStderr("rank 0 on", "does not reach the PMI_PORT")
	})
}

func TestPortKeepsAnotherUserOut(t *testing.T) {
	asOtherUser := otherUser(t)
	gate := filepath.Join(t.TempDir(), "gate")
	job := harness.ShellRanks(t, 2, `echo $PMI_PORT; until [ -e "$1" ]; do sleep 0.02; done; exec "$2"`,
		gate, harness.MPICH4.Compile(t, "world")).Flags("-pmi-port").Start()
	job.AwaitStdout("\n", 2)
	port, onLoopback := strings.CutPrefix(strings.Fields(job.Stdout())[0], "127.0.0.1:")
	if !onLoopback {
		t.Fatalf("the ranks got %q", job.Stdout())
	}
	const greet = `exec 3<>/dev/tcp/127.0.0.1/$0 || exit; echo connected; trap '' PIPE
		printf 'cmd=initack pmiid=0\ncmd=init pmi_version=1\n' >&3; head -n 1 <&3`
	asOtherUser("bash", "-c", greet, port).Run().WantLines("connected")
	harness.Command(t, "touch", gate).Run().WantStatus(0)
	wantOneWorld(t, job.Wait().WantMessages(0), 2)
}

func TestPortIsAKeyOfAJobFileAndChangesNoPlan(t *testing.T) {
	file := filepath.Join(t.TempDir(), "job.toml")
	if err := os.WriteFile(file, []byte("pmi-port = true\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	harness.ShellRanks(t, 2, `echo $PMI_ID $PMI_RANK $PMI_FD`).Flags("--config", file).Run().WantLines("0 0", "1 1")

	for _, line := range []string{"-np 2", "-np 2 --map-by socket", "-n 2 -c 2", "-ppn 2", "mpiexec.hydra -n 2"} {
		plan := func(flags string) string {
			return harness.Gorun(t, "plan", "--topology", "package:2 core:4 pu:2").
				Then(strings.Fields(line + flags + " true")...).Run().WantStatus(0).Stdout
		}
		if with, without := plan(" -pmi-port"), plan(""); with != without {
			t.Errorf("%s: got\n%s\nwant\n%s", line, with, without)
		}
	}
}

func TestPortIsRefusedInADirectLaunch(t *testing.T) {
	harness.OneRank(t, "-pmi-port", "--direct-launch", "always", "true").Run().
		WantStatus(125).WantStderr("only gorun's own start can serve --pmi-port")
}
