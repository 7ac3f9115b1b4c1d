package plan

import (
	"reflect"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

const slurmJobOfFour = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n1 SLURM_JOB_CPUS_PER_NODE=24 SLURM_TASKS_PER_NODE=4 " +
	"SLURM_NTASKS=4 "

func TestEverythingElseBeatsTheSitesDefaults(t *testing.T) {
	// With the site's file, each case's flags must give the plan that the flags in "same" give without the file.
	for _, c := range []struct{ site, environ, flags, same string }{
		{"", "", "-np 2", "-np 2"},
		{"map-by = 'numa'", "", "-np 4", "-np 4 --map-by numa"},
		{"map-by = 'numa'", "", "-np 2 a : -np 2 b", "--map-by numa -np 2 a : -np 2 b"},
		{"map-by = 'numa'", "", "-np 4 --bind-to core", "-np 4 --map-by numa --bind-to core"},
		{"map-by = 'numa'", "", "--npersocket 2", "--npersocket 2"},
		{"map-by = 'numa'", "", "-n 4 -c 2", "-n 4 -c 2"},
		{"map-by = 'numa'", "", "-n 4 -d 2", "-n 4 -d 2"},
		{"map-by = 'numa'", "OMPI_MCA_rmaps_base_mapping_policy=core", "-np 4", "-np 4"},
		{"map-by = 'numa'", "SLURM_CPU_BIND=threads", "-np 4", "-np 4"},
		{"map-by = 'numa'", "GORUN_RANK=0", "-np 4", "-np 4"},
		{"mca = {rmaps_base_mapping_policy = 'numa'}", "", "-np 4", "-np 4 --map-by numa"},
		{"bind-to = 'core'", slurmJobOfFour + "SLURM_CPUS_PER_TASK=6", "", ""},
		{"cpu-bind = 'threads'", "", "-np 4", "-np 4 --cpu-bind threads"},
		{"cpu-bind = 'threads'", "", "-np 4 --map-by numa", "-np 4 --map-by numa"},
		{"cpu-bind = 'threads'", "", "-N 4", "-N 4"},
		{"cpu-bind = 'threads'", "OMPI_MCA_rmaps_base_mapping_policy=numa", "-np 4", "-np 4"},
		{"cpus-per-task = 2", slurmJobOfFour + "SLURM_CPUS_PER_TASK=6", "", "--cpus-per-task 6"},
		{"dialect = 'srun'", "", "-N 2 -H a,b", "--dialect srun -N 2 -H a,b"},
		{"dialect = 'srun'", "", "-np 4 --map-by numa", "-np 4 --map-by numa"},
		{"dialect = 'mpirun'", "", "-c 4", "-np 4"},
		{"dialect = 'mpirun'", "", "-n 2 -c 4", "-n 2 -c 4"},
		{"np = 2\nhost = 'a:9'", "", "", "-np 2 -H a:9"},
		{"np = 2\nhost = 'a:9'", "", "-H b:4 --npernode 3", "-H b:4 --npernode 3"},
		{"np = 2\nhost = 'a:9'", slurmJobOfFour, "", ""},
		{"env = {OMP_NUM_THREADS = 3}", "", "", "-x OMP_NUM_THREADS=3"},
		{"env = {OMP_NUM_THREADS = 3}", "OMP_NUM_THREADS=6", "", ""},
		{"env = {OMP_NUM_THREADS = 3}", "", "-genv OMP_NUM_THREADS 6", "-genv OMP_NUM_THREADS 6"},
		{"env = {OMP_NUM_THREADS = 3}", slurmJobOfFour + "SLURM_CPUS_PER_TASK=6", "", ""},
		{"env = {OMP_NUM_THREADS = 3}", "", "-np 2 --map-by slot:pe=6", "-np 2 --map-by slot:pe=6"},
		{"use-hwthread-cpus = true", "", "--config cancels", ""},
	} {
		t.Run(c.site+" "+c.flags, func(t *testing.T) {
			inDirectoryWith(t, map[string]string{"site": c.site, "cancels": "use-hwthread-cpus = false"})
			plan := func(environ, flags string) jsonPlan {
				args := append([]string{"--topology", server}, strings.Fields(flags)...)
				return planOf(t, strings.Fields(environ), args...)
			}
			got, want := plan(c.environ+" GORUN_DEFAULTS=site", c.flags), plan(c.environ, c.same)
			if !reflect.DeepEqual(got, want) {
				t.Errorf("with %q, got\n%+v\nwant\n%+v", c.environ, got, want)
			}
		})
	}
}

func TestFaultsInTheSitesDefaultsNameTheFile(t *testing.T) {
	inDirectoryWith(t, map[string]string{
		"command": "command = 'a'", "key": "\nleese = 'off'", "value": "lease = 'of'",
		"mixed": "map-by = 'core'\nhint = 'multithread'",
	})
	for file, want := range map[string]string{
		"command": "command:1: command: a site's defaults hold no programs", "key": "key:2: leese: unknown key",
		"value": "value:1: lease of", "mixed": "mixed:1: map-by is mpirun's", "missing": "GORUN_DEFAULTS: open missing",
	} {
		_, stderr, status := call([]string{"GORUN_DEFAULTS=" + file}, "plan", "--topology", server)
		if status != 125 || !strings.Contains(stderr, want) {
			t.Errorf("status %d and %swant %q", status, stderr, want)
		}
	}
}

func TestVerbosePlanSaysWhereSettingsCameFrom(t *testing.T) {
	site, job := harness.SaveJobFile(t, "grace = 1\nlease = 'off'\ntimeout = 7"), harness.SaveJobFile(t, "\ngrace = 2")
	got := harness.Gorun(t, "plan", "-v", "--topology", server, "--config", job, "--hint", "nomultithread",
		"-x", "TOKEN=secret").Env(strings.Fields(slurmJobOfFour+"SLURM_CPUS_PER_TASK=2 MPIEXEC_TIMEOUT=8")...).
		Env("GORUN_DEFAULTS="+site).Run().WantStatus(0).WantStderr(
		`"--lease off" from="site file `+site+`:2"`, `"--grace 2" from="job file `+job+`:2"`,
		`"--hint nomultithread" from="flag --hint"`, `"--timeout 8" from="variable MPIEXEC_TIMEOUT"`,
		`"--cpus-per-task 2" from="allocation SLURM_CPUS_PER_TASK"`, `"ranks: 4" from=allocation`, "TOKEN")
	for _, hidden := range []string{"--grace 1", "--timeout 7", "secret"} {
		if strings.Contains(got.Stderr, hidden) {
			t.Errorf("the trace shows %q\n%s", hidden, got)
		}
	}
}
