package mpi

import (
	"os"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// These are the habits that gorun takes on under hydra's name. What is expected is recorded from hydra 4.0.2 and 5.0.2.

func asHydra(t *testing.T, line ...string) *harness.Cmd {
	t.Helper()
	return harness.Gorun(t, append([]string{"mpiexec.hydra"}, line...)...)
}

func wantSilence(t *testing.T, result harness.Result) harness.Result {
	t.Helper()
	if result.Stderr != "" {
		t.Errorf("want nothing on the standard error\n%s", result)
	}
	return result
}

func TestHydraLeavesTheUniverseUnset(t *testing.T) {
	world := harness.MPICH4.Compile(t, "world")
	for flags, want := range map[string]string{
		"mpiexec.hydra": "-1", "--usize INFINITE": "-1", "mpiexec.hydra -usize 9": "9",
		"mpiexec.hydra -usize SYSTEM": "1", "mpiexec.hydra -usize SYSTEM -hosts localhost:5": "5",
	} {
		result := harness.Gorun(t, append(strings.Fields(flags), "-n", "2", world)...).Run()
		wantOneWorld(t, result, 2, "universe="+want)
	}
}

func TestHydraPassesOnOpenDescriptors(t *testing.T) {
	t.Parallel()
	const caller = `exec "$@" <(echo piped) 3</dev/null 7</dev/null`
	const rank = `cat "$1"; ls -m -I "${PMI_FD:-none}" /proc/$$/fd; true`
	alone := harness.Command(t, "sh", "-c", rank, "sh").Under("bash", "-c", caller, "bash").Run().WantStatus(0)
	_, descriptors, _ := strings.Cut(strings.TrimSpace(alone.Stdout), "\n")
	result := asHydra(t, "-n", "2", "sh", "-c", rank, "sh").Under("bash", "-c", caller, "bash").Run()
	result.WantStatus(0).WantLines(descriptors, descriptors, "piped")

	world := asHydra(t, "-n", "2", harness.MPICH4.Compile(t, "world"))
	wantOneWorld(t, world.Under("sh", "-c", `exec "$@" 3</dev/null`, "sh").Run(), 2)
}

func TestHydraAwaitsEveryRankAndCombinesTheirStatuses(t *testing.T) {
	t.Parallel()
	const script = `[ $PMI_RANK = 0 ] && echo $$ >"$TMPDIR/first" && eval "$1"
		until [ -s "$TMPDIR/first" ] && ! kill -0 $(cat "$TMPDIR/first") 2>&-; do sleep 0.01; done
		sleep 0.1; eval "$2"`
	run := func(first, second string) harness.Result {
		return asHydra(t, "-n", "2", "bash", "-c", script, "bash", first, second).Run()
	}
	const init = `echo cmd=init pmi_version=1 pmi_subversion=1 >&$PMI_FD; read <&$PMI_FD; `
	const finalize = `echo cmd=finalize >&$PMI_FD; read <&$PMI_FD; `
	wantSilence(t, run("exit 3", "echo alive; exit 4")).WantStatus(7).WantLines("alive")
	wantSilence(t, run(init+finalize+"exit 3", "echo alive; "+init+finalize)).WantStatus(3).WantLines("alive")
	wantSilence(t, run(init+"exit 0", init+"exit 0")).WantStatus(0)
	run(init+"exit 0", init+"sleep 1000").WantStatus(1).WantStderr("rank 0", "without calling MPI_Finalize")
	run(init+"exit 3", "sleep 1000").WantStatus(3).WantStderr("rank 0", "status 3")
	run("exit 3", init+"sleep 1000").WantStatus(3).WantStderr("rank 0", "status 3")
	run("kill -KILL $$", "sleep 1000").WantStatus(137).WantStderr("rank 0", "SIGKILL")
}

func TestHydrasFlagsForDirectoriesVariablesAndLabels(t *testing.T) {
	t.Parallel()
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	const script = `echo $PWD $KEPT $MPIR_CVAR_NEMESIS_TCP_NETWORK_IFACE`
	result := asHydra(t, "-genvnone", "-iface", "lo", "-prepend-pattern", "%r@%h: ",
		"-wdir", "/usr", "sh", "-c", script, ":", "sh", "-c", script).Dir("/").Env("KEPT=kept").Run()
	wantSilence(t, result).WantStatus(0).WantLines("0@"+host+": /usr kept lo", "1@"+host+": / kept lo")
}
