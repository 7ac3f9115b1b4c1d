package plan

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"gorun/internal/spec"
	"gorun/tests/internal/harness"
)

// withOpenMPI returns a PATH whose mpirun is of a release.
func withOpenMPI(t *testing.T, release string) string {
	t.Helper()
	return siteWith(t, map[string]string{"mpirun": "echo 'mpirun (Open MPI) " + release + ".0.0'"})
}

func TestUnderMpirunsNameEachReleaseHasItsOwnRules(t *testing.T) {
	for _, release := range []string{"4", "5"} {
		path := withOpenMPI(t, release)
		data, err := os.ReadFile("testdata/cases/openmpi/" + release + ".jsonl")
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(data) {
			c := placementCase{Env: map[string]string{"PATH": path}}
			if err := json.Unmarshal(line, &c); err != nil {
				t.Fatalf("%v in\n%s", err, line)
			}
			c.Args = slices.Insert(c.Args, 0, "mpirun")
			t.Run(release+"/"+c.ID, c.run)
		}
	}
}

// The machine has a ring of four NUMA nodes of four CPUs, with mlx5_0 and ib0 on the second and mlx5_1 on the third.
func TestMapByDistFillsTheNUMANodesNearestToACard(t *testing.T) {
	machine := harness.Path("internal/node/hwloc/testdata/devices.xml")
	for _, c := range []struct{ line, card, want, warning string }{
		{"-np 6 --map-by dist", "mlx5_1", "8-11 8-11 8-11 8-11 4-7 4-7", ""},
		{"-np 10 --map-by dist --bind-to hwthread", "ib0", "4 5 6 7 0 1 2 3 8 9", ""},
		{"-np 3 --map-by dist:pe=2", "mlx5_0:1", "4-5 6-7 0-1", ""},
		{"-np 5 -H b:8,c:8 --map-by dist:span --bind-to core", "mlx5_1", "8 9 10 8 9", ""},
		{"-np 2 --map-by dist --bind-to core", "absent", "0 1", `"absent" names no single network card`},
		{"-np 2 --map-by dist --bind-to core", "auto", "0 1", `"auto" names no single network card`},
	} {
		args := append(strings.Fields(c.line), "--topology", machine, "--mca", "rmaps_dist_device", c.card)
		plan := planOf(t, nil, args...)
		var masks []string
		for _, rank := range plan.Ranks {
			masks = append(masks, rank.CPUs.String())
		}
		got, warnings := strings.Join(masks, " "), strings.Join(plan.Warnings, "\n")
		if got != c.want || !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
			t.Errorf("%+v: got %s and %q", c, got, warnings)
		}
	}
	wantRefusal(t, nil, []string{"--topology", machine, "--map-by", "dist"}, "needs a network card")
}

func TestARankfileOfKernelIDsNamesNoPackage(t *testing.T) {
	placementCase{
		Topology: server, Files: map[string]string{"ranks": "rank 0=localhost slot=1:0\n"},
		Args:   []string{"--rankfile", "ranks", "--rankfile-kernel-ids"},
		Expect: expectation{Refused: []string{"rank 0", "lists only CPUs"}},
	}.run(t)
}

func TestUnderMpirunsNameAnInheritedMaskTakesNoSlotAway(t *testing.T) {
	env := []string{"PATH=" + withOpenMPI(t, "5")}
	plan := planOf(t, env, "--topology", "core:4 pu:1", "--allowed", "0-1", "mpirun", "-np", "4")
	if len(plan.Ranks) != 4 || plan.Ranks[3].CPUs.String() != "0-1" {
		t.Errorf("got %+v, want 4 ranks inside the mask", plan.Ranks)
	}
}

func TestMpirunsFlagsForTheProgramAndItsVariables(t *testing.T) {
	programs := siteWith(t, map[string]string{"solver": ""})
	env := []string{"PATH=" + withOpenMPI(t, "5"), "FRONT=old", "BACK=old", "MPIEXEC_TIMEOUT=7"}
	line, err := spec.ScanTyped(spec.Run, "", strings.Fields("mpirun -v --path /absent:"+programs+
		" --prepend-env FRONT[:] new --append-env BACK[,] new --append-env UNSET[:] new --display-comm solver"), env)
	if err != nil {
		t.Fatal(err)
	}
	job, err := spec.Build(line, env)
	if err != nil {
		t.Fatal(err)
	}
	program := job.Programs[0]
	if program.Args[0] != filepath.Join(programs, "solver") || job.Timeout != 7*time.Second || job.Verbose {
		t.Errorf("got %q, a timeout of %v, and a trace: %v", program.Args, job.Timeout, job.Verbose)
	}
	for _, want := range []string{"FRONT=new:old", "BACK=old,new", "UNSET=new", "OMPI_MCA_ompi_display_comm=mpi_init"} {
		if !slices.Contains(program.Env, want) {
			t.Errorf("%s is not in %q", want, program.Env)
		}
	}
	wantRefusal(t, nil, []string{"--prepend-env", "FRONT", "new"}, "separator in brackets")
}
