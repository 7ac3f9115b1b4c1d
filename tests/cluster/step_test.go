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

func TestRanksGetWhatAStepSets(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2")
	prolog := filepath.Join(c.Dir, "prolog")
	text := `#!/bin/sh
		[ -n "$SLURM_STEP_ID" ] || exit 0
		mkdir -p /run/$SLURMD_NODENAME
		printf '%s\n' "export NEW=a $SLURMD_NODENAME=" "export CHANGED=$CHANGED+" "unset GONE" \
			"export TMPDIR=/run/$SLURMD_NODENAME"
		PATH=` + filepath.Dir(harness.Binary(t)) + `:$PATH exec ` + harness.Path("examples/task-prolog")
	if err := os.WriteFile(prolog, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	c.Shell(t, "head", `echo TaskProlog=`+prolog+` >>$SLURM_CONF; scontrol reconfigure
		until [ "$(timeout 9 srun -N3 printenv NEW | wc -l)" = 3 ]; do sleep 0.1; done`)
	const say = `echo $SLURM_PROCID $NEW $CHANGED ${GONE-unset} $TMPDIR $SLURM_JOB_NAME ${SLURM_NTASKS_PER_NODE-}`
	for _, job := range []string{"salloc -Q -N2 -n4", "sbatch -Q -W -o log -N1 -n2"} {
		likeSrun(t, c, job, `export CHANGED=old GONE=1 TMPDIR=/tmp; $run sh -c '`+say+`' | sort`)
	}
	gorun := func(args ...string) harness.Result {
		job := harness.Gorun(t, args...).Env("CHANGED=old", "GONE=1").Under("salloc", "-Q", "-N1", "-n2")
		return c.On("head", job).Run().WantStatus(0)
	}
	gorun("-n1", "-x", "NEW=mine", "-x", "GONE", "-x", "CHANGED", "sh", "-c", "echo $NEW $CHANGED $GONE").
		WantLines("mine old 1")
	// The prolog gives the agent places on both cores.
	gorun("sh", "-c", `[ "$OMP_PLACES" = "{$GORUN_CPUS}" ] && echo $OMP_NUM_THREADS`).WantLines("1", "1")
	gorun("--no-omp", "sh", "-c", "echo ${OMP_PLACES-none}").WantLines("none", "none")
}

func TestAHeterogeneousJob(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2")
	const components = "-N1 -n1 -c2 : -N2 -n4"
	t.Run("like srun", func(t *testing.T) {
		const script = `printf '#!/bin/sh\necho $SLURM_PROCID $1 $SLURMD_NODENAME $SLURM_LOCALID $SLURM_NODEID ` +
			`$SLURM_NTASKS id=$SLURM_JOB_ID $SLURM_JOB_NODELIST $SLURM_STEP_TASKS_PER_NODE $SLURM_JOB_NAME' >say
			chmod +x say
			try() { $run "$@" | sed "s/ id=$SLURM_JOB_ID / /" | sort; }
			`
		likeSrun(t, c, "salloc -Q "+components, script+`try -c2 ./say a : ./say b; try -n1 ./say a
			try --het-group=1 -n3 ./say b : --het-group=0 ./say a`)
		likeSrun(t, c, "sbatch -Q -W -o log "+components, script+`try --het-group=0,1 ./say a
			try --het-group=1 ./say b`)
	})
	inJob := func(cmd *harness.Cmd) harness.Result {
		return c.On("head", cmd.Under("salloc", strings.Fields("-Q "+components)...)).Run()
	}
	t.Run("each component's CPUs", func(t *testing.T) {
		const say = `echo $GORUN_RANK $(hostname) $(env -u OMP_NUM_THREADS nproc) $OMP_NUM_THREADS $SLURM_CPUS_PER_TASK`
		inJob(harness.Gorun(t, "sh", "-c", say)).WantStatus(0).
			WantLines("0 n1 2 2 2", "1 n2 1 1", "2 n2 1 1", "3 n3 1 1", "4 n3 1 1")
	})
	t.Run("multi-prog, which srun refuses here", func(t *testing.T) {
		roles := filepath.Join(t.TempDir(), "roles")
		if err := os.WriteFile(roles, []byte("0 echo a %t\n* echo b %t\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		inJob(harness.Gorun(t, "--multi-prog", roles)).WantStatus(0).WantLines("a 0", "b 1", "b 2", "b 3", "b 4")
	})
	var ring []string
	for rank, sharers := range []int{1, 2, 2, 2, 2} {
		ring = append(ring, fmt.Sprintf("rank=%d sum=10 node=%d wrong=0", rank, sharers))
	}
	for _, compiler := range []string{"mpicc.openmpi", "mpicc.mpich"} {
		t.Run(compiler, func(t *testing.T) {
			program := harness.Compile(t, compiler, "tests/testdata/mpi/ring.c")
			for _, args := range [][]string{{program}, {program, ":", program}} {
				result := inJob(harness.Gorun(t, args...).Env("OMPI_MCA_mpi_yield_when_idle=1"))
				if result.Status != 99 { // see ring.c
					result.WantStatus(0)
				}
				result.WantLines(ring...)
			}
		})
	}
	c.AwaitNothingLeft(t)
}
