package external

import (
	"os"
	"strings"
	"testing"
)

// ancestry names the ancestors of a rank, the nearest first. Its parent has the id 0.
func ancestry(names ...string) func(int) (process, error) {
	return func(pid int) (process, error) {
		if pid >= len(names) {
			return process{}, os.ErrNotExist
		}
		none := func() environment { return nil }
		return process{name: names[pid], parent: pid + 1, identity: names[pid], environ: none}, nil
	}
}

func TestFindTakesTheNearestLauncher(t *testing.T) {
	const (
		step    = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_LOCALID=1 SLURM_GTIDS=4,5,6 "
		openMPI = "PMIX_NAMESPACE=9 OMPI_COMM_WORLD_LOCAL_RANK=3 OMPI_COMM_WORLD_LOCAL_SIZE=4 "
		pals    = "PALS_APID=a PALS_RANKID=6 PALS_LOCAL_RANKID=2 "
		flux    = "FLUX_JOB_ID=f FLUX_JOB_SIZE=5 FLUX_JOB_NNODES=2 "
	)
	for name, c := range map[string]struct {
		env, ancestors, launcher string
		rank, size               int
	}{
		"none":                {"", "sh", "", 0, 1},
		"a batch script":      {"SLURM_JOB_ID=7 SLURM_LOCALID=0 SLURM_GTIDS=0", "slurmstepd", "", 0, 1},
		"salloc's shell":      {"SLURM_STEP_ID=4294967290 SLURM_LOCALID=0", "slurmstepd", "", 0, 1},
		"srun":                {step, "slurmstepd", "srun", 1, 3},
		"mpirun in a step":    {step + openMPI, "sh orted slurmstepd", "Open MPI", 3, 4},
		"a step under mpirun": {step + openMPI, "sh slurmstepd", "srun", 1, 3},
		"Hydra":               {"MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2", "hydra_pmi_proxy", "Hydra", 1, 2},
		"PALS":                {pals + "PALS_LOCAL_SIZE=4", "palsd", "PALS", 2, 4},
		"an older PALS":       {pals + "PMI_LOCAL_SIZE=3", "palsd", "PALS", 2, 3},
		"PALS in a step":      {step + pals + "PALS_LOCAL_SIZE=4", "sh palsd slurmstepd", "PALS", 2, 4},
		"Flux's larger block": {flux + "FLUX_TASK_RANK=2 FLUX_TASK_LOCAL_ID=2", "flux-shell", "Flux", 2, 3},
		"Flux's last block":   {flux + "FLUX_TASK_RANK=3 FLUX_TASK_LOCAL_ID=0", "flux-shell", "Flux", 0, 2},
	} {
		task, err := find(strings.Fields(c.env), 0, ancestry(strings.Fields(c.ancestors)...))
		if err != nil || task.Launcher != c.launcher || task.LocalRank != c.rank || task.LocalSize != c.size {
			t.Errorf("%s: got %+v, %v; want rank %d of %d under %q", name, task, err, c.rank, c.size, c.launcher)
		}
	}
}

func TestFindRefusesImpossibleRanks(t *testing.T) {
	for _, env := range []string{
		"MPI_LOCALRANKID=x MPI_LOCALNRANKS=2", "MPI_LOCALRANKID=2 MPI_LOCALNRANKS=2", "MPI_LOCALRANKID=0",
	} {
		task, err := find(strings.Fields(env), 0, ancestry("hydra_pmi_proxy"))
		if err == nil || !strings.Contains(err.Error(), "cannot tell which rank this is: MPI_LOCAL") {
			t.Errorf("%s gives %+v, %v", env, task, err)
		}
	}
}

func TestALauncherGivesOnlyWhatItKnowsOfTheJob(t *testing.T) {
	self, _ := os.Hostname()
	const (
		step  = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_LOCALID=0 SLURM_GTIDS=2 SLURM_PROCID=2 SLURM_STEP_NUM_TASKS=3 "
		nodes = "SLURM_STEP_NODELIST=n[08-09],a "
		hydra = "MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2 PMI_RANK=1 "
	)
	// A placeholder that stays is refused.
	for env, want := range map[string]string{
		"":           "1 " + self,
		step + nodes: "3 n08",
		step + nodes + "SLURM_DISTRIBUTION=arbitrary": "3 {first_host}",
		step + nodes + "SLURM_HET_SIZE=2":             "3 {first_host}",
		step + "SLURM_STEP_NODELIST=n[":               "3 {first_host}",
		step + nodes + hydra + "PMI_SIZE=4":           "4 {first_host}",
		hydra + "PMI_SIZE=2":                          "2 " + self,
		hydra:                                         "{size} {first_host}",
	} {
		task, err := find(strings.Fields(env), 0, ancestry("hydra_pmi_proxy", "slurmstepd"))
		if err != nil {
			t.Fatal(env, err)
		}
		got, err := task.World.Fill([]string{"{size} {first_host}"})
		if got[0] != want || (err != nil) != strings.Contains(want, "{") {
			t.Errorf("%s: got %q, %v; want %s", env, got, err, want)
		}
	}
}
