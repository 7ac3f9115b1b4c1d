package plan

import (
	"reflect"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

const slurmJobOfTwoNodes = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n[1-2] SLURM_JOB_CPUS_PER_NODE=24(x2) " +
	"SLURM_TASKS_PER_NODE=24(x2) "

// ranksOf returns the ranks that some flags are given on the server's topology.
func ranksOf(t *testing.T, environ, flags string) any {
	t.Helper()
	return planOf(t, strings.Fields(environ), append([]string{"--topology", server}, strings.Fields(flags)...)...).Ranks
}

func TestFlagsForInputAndOutputChangeNoPlanOfAnotherLaunchersLine(t *testing.T) {
	inDirectoryWith(t, map[string]string{"nodes": "a\na\nb\nb\n"})
	if ranks := planOnServers(t, "-H a:8,b:8 -N 1 --map-by core -o out.txt").Ranks; len(ranks) != 2 {
		t.Errorf("one rank on each of two hosts comes to %d", len(ranks))
	}
	for _, line := range []struct{ environ, flags string }{
		{"", "-H a:8,b:8 -N 1 --map-by core"},
		{"", "-H a:8,b:8 -N 1"},
		{"", "-N 1"},
		{"", "-N 2"},
		{"", "-hosts a,b -ppn 2 -n 2 x : -n 2 y"},
		{"PALS_NRANKS=3 PALS_DEPTH=2", ""},
		{"PBS_JOBID=1 PBS_NODEFILE=nodes", "--cpu-bind core"},
		{slurmJobOfTwoNodes, "-np 4 -N 4"},
		{"", "--hostfile nodes -N 1"},
		{slurmJobOfTwoNodes + "SLURM_DISTRIBUTION=cyclic", "-np 4"},
	} {
		want := ranksOf(t, line.environ, line.flags)
		for _, output := range []string{
			"-o out.txt", "-e err.txt", "--error err.txt", "--output out.txt", "--open-mode append", "-i none",
			"--input 0", "--stdin none", "-outfile out.txt", "-errfile-pattern err.%r", "--output-filename dir",
			"-l", "--label", "--tag-output", "--timestamp-output", "--merge-stderr-to-stdout", "-u", "-q",
		} {
			if got := ranksOf(t, line.environ, output+" "+line.flags); !reflect.DeepEqual(got, want) {
				t.Errorf("%s changes the plan of %+v to\n%+v\nfrom\n%+v", output, line, got, want)
			}
		}
	}
}

func TestALineThatOnlySrunCouldRunIsSruns(t *testing.T) {
	for _, output := range []string{"-o out.txt", "-e err.txt", "--input none", "--label"} {
		got := ranksOf(t, slurmJobOfTwoNodes, "-N 2 -n 2 "+output)
		want := ranksOf(t, slurmJobOfTwoNodes, "--nodes 2 -n 2")
		if !reflect.DeepEqual(got, want) {
			t.Errorf("beside %s, -N 2 gives\n%+v\nwant\n%+v", output, got, want)
		}
	}
}

func TestFlagsThatHaveNoBearingOnAPlanChangeNone(t *testing.T) {
	for _, line := range []string{"-H a:8,b:8 -N 1 --map-by core", "-H a:8,b:8 -N 1", "-N 2"} {
		for _, spelling := range []string{"-J name", "--time 5", "--mpi pmix", "--export ALL", "-genv A 1"} {
			if got, want := ranksOf(t, "", line+" "+spelling), ranksOf(t, "", line); !reflect.DeepEqual(got, want) {
				t.Errorf("%s changes the plan to\n%+v\nfrom\n%+v", spelling, got, want)
			}
		}
	}
}

func TestTheNameOfAFileChangesNothing(t *testing.T) {
	const text = "np = 2\ncpu-bind = 'core'\n"
	for _, name := range []string{"PALS_job.toml", "PALS_PPN", "HYDRA_BINDING", "SLURM_job", "-job.toml", "a:1: b"} {
		inDirectoryWith(t, map[string]string{name: text, "plain": text})
		want := ranksOf(t, "", "--config plain")
		for _, path := range []string{name, "./" + name} {
			asJobFile := planOf(t, nil, "--topology", server, "--config", path)
			asDefaults := planOf(t, []string{"GORUN_DEFAULTS=" + path}, "--topology", server)
			if !reflect.DeepEqual(asJobFile.Ranks, want) || !reflect.DeepEqual(asDefaults.Ranks, want) {
				t.Errorf("%s gives\n%+v\nand\n%+v\nwant\n%+v", path, asJobFile.Ranks, asDefaults.Ranks, want)
			}
			harness.Gorun(t, "plan", "-v", "--topology", server, "--config", path).Run().WantStatus(0).
				WantStderr(`from="job file ` + path + `:2"`)
		}
	}
}

func TestTheSitesDialectHoldsBesideItsOwnFlags(t *testing.T) {
	for dialect, flags := range map[string]string{
		"pals":   "-n 2 --cpu-bind mask:0x3,0xc",
		"srun":   "-w a,b,c -x c --cpu-bind cores -n 3",
		"mpirun": "-c 4 --bind-to core",
		"hydra":  "-n 3 -bind-to core -map-by socket",
	} {
		inDirectoryWith(t, map[string]string{"site": "dialect = '" + dialect + "'"})
		got, want := ranksOf(t, "GORUN_DEFAULTS=site", flags), ranksOf(t, "", "--dialect "+dialect+" "+flags)
		if !reflect.DeepEqual(got, want) {
			t.Errorf("%s under %s gives\n%+v\nwant\n%+v", flags, dialect, got, want)
		}
	}
}

func TestVerbosePlanGivesTheDialectAndItsEvidence(t *testing.T) {
	inDirectoryWith(t, map[string]string{
		"job": "\ndepth = 2", "names": "dialect = 'hydra'", "places": "hint = 'nomultithread'",
		"apps": "-n 1 a\n-n 1 --map-by numa b\n",
	})
	for _, c := range []struct{ environ, flags, wording, placement string }{
		{"", "-n 2", "gorun\n", "gorun\n"},
		{"", "--dialect srun", `srun because="--dialect srun" from="flag --dialect"`, "srun"},
		{"", "--ntasks 2", `srun because="-np 2" from="flag --ntasks"`, "gorun\n"},
		{"", "-N 2", "gorun\n", `mpirun because="-N 2" from="flag -N"`},
		{"", "-ppn 2 -bind-to core", `hydra because="--npernode 2" from="flag -ppn"`,
			`mpirun because="--bind-to core" from="flag -bind-to"`},
		{"", "--config job", "pals", `pals because="--depth 2" from="job file job:2"`},
		{"", "--app apps", "mpirun", `mpirun because="--map-by numa" from="flag --map-by in apps:2"`},
		{slurmJobOfFour, "-c 2", "srun", `srun because="-c 2" from="flag -c"`},
		{"HYDRA_BINDING=core", "", "hydra", `hydra because="--bind-to core" from="variable HYDRA_BINDING"`},
		{"PALS_CPU_BIND=none", "", "pals", `pals because="--cpu-bind none" from="variable PALS_CPU_BIND"`},
		{"GORUN_DEFAULTS=names", "", "hydra", `hydra because="--dialect hydra" from="site file names:1"`},
		{"GORUN_DEFAULTS=places", "", "gorun\n", `srun because="--hint nomultithread" from="site file places:1"`},
	} {
		t.Run(c.environ+" "+c.flags, func(t *testing.T) {
			args := append([]string{"plan", "-v", "--topology", server}, strings.Fields(c.flags)...)
			harness.Gorun(t, args...).Env(strings.Fields(c.environ)...).Run().WantStatus(0).
				WantStderr("msg=dialect of=wording is="+c.wording, "msg=dialect of=placement is="+c.placement)
		})
	}
}
