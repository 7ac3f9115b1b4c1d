//go:build system

package cluster

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// onTwoNodes prepares a line of gorun's on the head node, in an allocation of four CPUs if inJob is set.
func onTwoNodes(t *testing.T, c harness.Cluster, inJob bool, args ...string) *harness.Cmd {
	t.Helper()
	cmd := harness.Gorun(t, args...).Env("OMPI_MCA_mpi_yield_when_idle=1") // the hosts share this machine's CPUs
	if inJob {
		cmd.Under("salloc", "-Q", "-N2", "-n4")
	}
	return c.On("head", cmd)
}

func TestDirectLaunchFormsOneWorld(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2", "NODES=2")
	rankfile := filepath.Join(t.TempDir(), "ranks")
	const irregular = "rank 0=n2 slot=0\nrank 1=n1 slot=0\nrank 2=n1 slot=1\nrank 3=n2 slot=1\n"
	if err := os.WriteFile(rankfile, []byte(irregular), 0o600); err != nil {
		t.Fatal(err)
	}
	version := strings.Fields(c.Shell(t, "head", "srun --version"))[1]

	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		ring := library.Compile(t, "ring")
		// Before 24.05, pmi2 describes an irregular map as a node for each rank. Intel MPI finds out for itself.
		irregularSharers := []int{2, 2, 2, 2}
		if version < "24.05" && !library.ReadsLocality && library != harness.IntelMPI {
			irregularSharers = []int{1, 1, 1, 1}
		}
		const always = "--direct-launch always "
		for _, line := range []struct {
			name, words string
			inJob       bool
			// sharers has the number of ranks on each rank's node.
			sharers []int
		}{
			{"srun outside a job", "srun -N2 -n2 RING", false, []int{1, 1}},
			{"srun", "srun -n4 env A=1 RING", true, []int{2, 2, 2, 2}},
			{"block", always + "-np 3 --map-by core RING", true, []int{2, 2, 1}},
			{"cyclic", always + "-np 3 --map-by node RING", true, []int{2, 1, 2}},
			{"irregular", always + "--rankfile " + rankfile + " RING", true, irregularSharers},
			{"several programs", always + "--map-by core -np 1 RING : -np 2 nice RING", true, []int{2, 2, 1}},
		} {
			t.Run(line.name, func(t *testing.T) {
				args := strings.Fields(strings.ReplaceAll(line.words, "RING", ring))
				result := onTwoNodes(t, c, line.inJob, args...).Run()
				if library != harness.MPICH4 || result.Status != 137 { // ring.c aborts it, and pmi2 then kills the step
					result.WantStatus(0).WantMessages(0)
				}
				var want []string
				size := len(line.sharers)
				for rank, sharers := range line.sharers {
					want = append(want, fmt.Sprintf("rank=%d sum=%d node=%d wrong=0", rank, size*(size-1)/2, sharers))
				}
				result.WantLines(want...)
			})
		}
	})
}

func TestARanksOwnLauncherGetsSharedMemoryOnAnotherNode(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2", "NODES=2")
	ring := harness.OpenMPI4.Compile(t, "ring")
	for _, inner := range []string{
		"srun --overlap --mpi=pmix -N1 -w n2 -n2",
		harness.Binary(t) + " srun --overlap -N1 -w n2 -n2",
	} {
		onTwoNodes(t, c, true, strings.Fields("-x OMPI_MCA_btl=self,vader -np 1 "+inner)...).Then(ring).Run().
			WantStatus(0).WantMessages(0).WantLines("rank=0 sum=1 node=2 wrong=0", "rank=1 sum=1 node=2 wrong=0")
	}
}

func TestWhoChoosesSlurmsMPIPlugin(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2", "NODES=2")
	// The script names an MPICH program, and prints the plugin instead of running it.
	script := "echo ${SLURM_MPI_TYPE:-none}; exit; " + harness.MPICH4.Compile(t, "ring")
	want := func(t *testing.T, plugin, line string, env ...string) harness.Result {
		t.Helper()
		result := onTwoNodes(t, c, true, append(strings.Fields(line), "sh", "-c", script)...).Env(env...).Run()
		result.WantStatus(0).WantLines(plugin, plugin)
		return result
	}
	const srun, always = "srun -n2", "--direct-launch always -np 2"

	t.Run("the library, at a site without a default", func(t *testing.T) {
		want(t, "pmi2", srun).WantMessages(0)
	})
	t.Run("the user", func(t *testing.T) {
		for _, line := range []string{srun, always} {
			want(t, "pmix", line+" --mpi=pmix", "SLURM_MPI_TYPE=pmi2")
			want(t, "none", line, "SLURM_MPI_TYPE=none").WantMessages(0)
		}
	})
	c.Shell(t, "head", `sed -i s/MpiDefault=none/MpiDefault=pmix/ $SLURM_CONF; scontrol reconfigure
		until scontrol show config | grep 'MpiDefault.*pmix' && timeout 9 srun -N2 true; do sleep 0.1; done`)
	t.Run("the site, on srun's lines only", func(t *testing.T) {
		want(t, "pmix", srun).WantStderr("MpiDefault is pmix", "add --mpi=pmi2")
		want(t, "pmi2", always).WantMessages(0)
	})
}

func TestDirectLaunchWarnsOfSpawning(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2", "NODES=2")
	spawn := harness.OpenMPI4.Compile(t, "spawn")
	onTwoNodes(t, c, true, "--direct-launch", "always", "-np", "1", spawn, "1").Run().
		WantStatus(0).WantStderr("can call MPI_Comm_spawn").WantLines("refused")
}
