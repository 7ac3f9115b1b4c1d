package mpi

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestStencilGivesOneResultHoweverItIsDivided(t *testing.T) {
	const side, steps = 23, 9
	var plate, next [side + 2][side]float64
	for i := 1; i <= side; i++ {
		for j := 1; j < side-1; j++ {
			plate[i][j] = float64(i * j % 101)
		}
	}
	var heat float64
	for range steps {
		heat = 0
		for i := 1; i <= side; i++ {
			for j := 1; j < side-1; j++ {
				next[i][j] = (plate[i-1][j] + plate[i+1][j] + plate[i][j-1] + plate[i][j+1]) / 4
				heat += next[i][j]
			}
		}
		plate = next
	}
	stencil := harness.Compile(t, "mpicc.openmpi", "examples/stencil.c", "-fopenmp")
	for _, ranks := range []string{"1", "3"} {
		got := harness.Gorun(t, "-np", ranks, "--oversubscribe", stencil, fmt.Sprint(side), fmt.Sprint(steps)).
			Env("OMP_NUM_THREADS=2").Run().WantStatus(0)
		if want := fmt.Sprintf("heat %.9e\n", heat); !strings.HasSuffix(got.Stdout, want) {
			t.Errorf("want %s%s", want, got)
		}
	}
}

func TestCompareLaunchersReportsAllThree(t *testing.T) {
	got := harness.Command(t, harness.Path("examples/compare-launchers"), "1", "1", "64", "5").
		Env("RUNS=1", "GORUN="+harness.Binary(t), "MPIRUN="+testenv.Need(t, "mpirun.openmpi"),
			"MPICC="+testenv.Need(t, "mpicc.openmpi")).
		Run().WantStatus(0)
	if !regexp.MustCompile(`\ngorun .* 1\.00 of gorun\nmpirun-default .*\d of gorun\nmpirun-tuned .*\d of gorun\n$`).
		MatchString(got.Stdout) {
		t.Error(got)
	}
}
