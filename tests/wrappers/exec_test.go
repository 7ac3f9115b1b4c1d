package wrappers

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestExecDividesAMaskThatRanksShare(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	for mpicc, launcher := range map[string]string{
		"mpicc.openmpi": "mpirun.openmpi --allow-run-as-root --oversubscribe --bind-to none",
		"mpicc.mpich":   "mpiexec.hydra",
	} {
		t.Run(mpicc, func(t *testing.T) {
			words := strings.Fields(launcher)
			testenv.Need(t, words[0])
			harness.Gorun(t, "exec", "--sibling-wait", harness.Forever, harness.Hello(t, mpicc)).
				Under(words[0], append(words[1:], "-np", "2")...).
				Under("taskset", "-c", cpus.Both()).Run().
				WantStatus(0).WantMessages(0).WantMasks(harness.Masks{{cpus.First}, {cpus.Second}})
		})
	}
}

func TestExecWaitsForASiblingThatStartsLater(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	ss, args := testenv.Need(t, "ss"), []string{"exec", "--sibling-wait", harness.Forever, "sh", "-c", harness.ShowMask}
	early := harness.FluxRank(t, 1, cpus.Both(), args...).Start()
	harness.Await(t, "the first rank to listen for its sibling", func() bool {
		sockets := harness.Command(t, ss, "-Hlxp").Run().WantStatus(0).Stdout
		return strings.Contains(sockets, fmt.Sprintf("pid=%d,", early.PID()))
	})
	late := harness.FluxRank(t, 0, cpus.Both(), args...).Run()
	got := []string{late.WantStatus(0).WantMessages(0).Stdout, early.Wait().WantStatus(0).WantMessages(0).Stdout}
	if want := []string{cpus.First + "\n", cpus.Second + "\n"}; !slices.Equal(got, want) {
		t.Errorf("the masks are %q, want %q", got, want)
	}
}

func TestExecWarnsOfASiblingThatNeverComes(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	harness.FluxRank(t, 0, cpus.First, "exec", "--sibling-wait", "0.1", "true").Run().
		WantStatus(0).WantMessages(1).WantStderr("1 of this node's 2 ranks did not run gorun")
}

func TestExecRestoresARankOfGorun(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	script := `exec taskset -c "$0" env OMP_NUM_THREADS=7 "$@"`
	harness.Gorun(t, "-np", "2", "--use-hwthread-cpus", "--cpu-set", "os:"+cpus.Both(),
		"sh", "-c", script, cpus.Both(), harness.Binary(t), "exec", harness.Libgomp.Probe(t)).Run().
		WantStatus(0).WantMessages(0).WantMasks(harness.Masks{{cpus.First}, {cpus.Second}})
}

func TestEnvPinsThreadsThroughEval(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	harness.Command(t, "sh", "-c", `eval "$("$0" env)" && exec "$1"`, harness.Binary(t), harness.Libgomp.Probe(t)).
		Under("taskset", "-c", cpus.Both()).Env("OMP_PLACES=threads").Run().
		WantStatus(0).WantMasks(harness.Masks{{cpus.First, cpus.Second}})
}

func TestExecRefusals(t *testing.T) {
	for _, c := range []struct {
		args   string
		status int
		cause  string
	}{
		{"exec", 125, "no program to run"},
		{"exec -np 2 true", 125, "-np means nothing to `gorun exec`"},
		{"exec ./absent", 127, `"./absent": not found`},
		{"exec /", 126, "is a directory"},
		{"env true", 125, "`gorun env` runs no program"},
	} {
		harness.Gorun(t, strings.Fields(c.args)...).Run().WantStatus(c.status).WantMessages(1).WantStderr(c.cause)
	}
}
