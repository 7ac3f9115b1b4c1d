package plan

import (
	"os"
	"slices"
	"strings"
	"testing"

	"gorun/internal/lists"
)

const intelNode = "package:2 numa:1 core:2 pu:2"

// underIntel returns the plan of a line, written as in a shell, at a site whose mpirun and mpiexec are Intel MPI's.
func underIntel(t *testing.T, line string) jsonPlan {
	t.Helper()
	const version = "echo 'Intel(R) MPI Library for Linux* OS, Version 2021.17'"
	environ := []string{"PATH=" + siteWith(t, map[string]string{"mpirun": version, "mpiexec": version})}
	words := strings.Fields(line)
	for ; len(words) > 0 && strings.Contains(words[0], "="); words = words[1:] {
		environ = append(environ, words[0])
	}
	return planOf(t, environ, slices.Concat([]string{"--topology", intelNode}, words, []string{"./app"})...)
}

// The rules were recorded from Intel MPI 2021.17 on nodes of two cores. These nodes have four.
func TestIntelMPIsCountsAndHosts(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, text := range map[string]string{"counted": "a:3\nb\n", "repeated": "a\na\nb\na\n"} {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const pbs = "PBS_JOBID=1 PBS_ENVIRONMENT=PBS_BATCH PBS_NODEFILE=repeated "
	const slurm = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=a,b SLURM_JOB_CPUS_PER_NODE=8(x2) SLURM_TASKS_PER_NODE=2,1 "
	for line, want := range map[string]string{
		"mpiexec":                                          "....",
		"OMP_NUM_THREADS=2 mpiexec":                        "....",
		"--allowed 0-3 mpiexec":                            "..",
		"I_MPI_PERHOST=all mpiexec":                        "........",
		"mpiexec -n 9":                                     ".........",
		"mpiexec ./app : -n 2":                             "...",
		"mpiexec -hosts a ./app : -n 1":                    "aa",
		"mpiexec -hosts a,b":                               "aaaabbbb",
		"mpiexec -hosts a:1,b:1 -n 9":                      "aaaabbbba",
		"mpiexec -hosts a,a,b -ppn 1 -n 4":                 "aaba",
		"mpiexec -hosts a,b -launcher fork -rr":            "ab",
		"mpiexec -f counted -n 6":                          "aaaabb",
		"mpiexec -f counted -n 1 ./app : -n 4":             "aaaba",
		"mpiexec -f repeated -ppn 1 -n 5":                  "abaab",
		"mpiexec -machinefile counted -ppn 2 -n 5":         "aaaba",
		"mpiexec -machine counted -rr -n 3":                "aba",
		"I_MPI_PERHOST=1 mpiexec -machinefile counted":     "aaab",
		"I_MPI_PERHOST=3 mpiexec -hosts a,b -ppn 1":        "ab",
		"mpiexec -genv I_MPI_PERHOST 2 -hosts a,b -n 5":    "aabba",
		slurm + "mpirun -n 5":                              "aabaa",
		slurm + "mpirun -ppn 1 -n 3":                       "aba",
		slurm + "mpirun -rmk slurm -ppn 1 -n 3":            "aab",
		slurm + "I_MPI_HYDRA_HOST_FILE=counted mpiexec":    "aaaabbbb",
		pbs + "mpiexec -ppn 1 -n 3":                        "aba",
		pbs + "mpirun -ppn 1 -n 3":                         "aab",
		pbs + respect + "=0 mpirun -ppn 1 -n 3":            "aba",
		"I_MPI_PERHOST=1 -hosts a,b -n 3":                  "aba",
		"I_MPI_PERHOST=1 --dialect mpirun -H a:2,b -n 3":   "aab",
		"I_MPI_PIN_DOMAIN=core -H a:4,b:4 -n 2":            "ab",
		"I_MPI_PIN_DOMAIN=socket":                          "....",
		"I_MPI_PIN_DOMAIN=auto OMP_NUM_THREADS=2 --no-omp": "..",
	} {
		plan, hosts := underIntel(t, line), ""
		for _, rank := range plan.Ranks {
			hosts += strings.Replace(rank.Host, "localhost", ".", 1)
		}
		if hosts != want || len(plan.Warnings) > 0 {
			t.Errorf("%s: the hosts are %s, want %s; warnings: %q", line, hosts, want, plan.Warnings)
		}
	}
}

const respect = "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT"

func TestWhenIntelMPIsVariablesPinRanks(t *testing.T) {
	const balanced, cores = "0-3 4-7", "0-1 4-5"
	for _, c := range []struct{ line, masks, warning string }{
		{"I_MPI_PIN_DOMAIN=core -n 2", cores, ""},
		{"I_MPI_PIN_DOMAIN=core mpirun -genvnone -n 2", cores, ""},
		{"I_MPI_PIN_DOMAIN=node -x I_MPI_PIN_DOMAIN=core -n 2", cores, ""},
		{"mpiexec -env I_MPI_PIN_DOMAIN core -genv I_MPI_PIN_DOMAIN node -n 2", cores, ""},
		{"I_MPI_PIN_DOMAIN=core MPI_LOCALRANKID=0 mpiexec -n 2", cores, ""},
		{"I_MPI_PIN_DOMAIN=core -n 1 ./app : -n 1", cores, ""},
		{"I_MPI_PIN_DOMAIN=core I_MPI_PIN=off -n 2", "0-7 0-7", ""},
		{"I_MPI_PIN_PROCESSOR_LIST=5,3,5 -n 3", "5 3 5", ""},
		{"I_MPI_PIN_DOMAIN=[c0,3] -n 3", "6-7 0-1 6-7", ""},
		{"I_MPI_PIN_DOMAIN=6 -n 1", "0-5", ""},

		{"I_MPI_PIN_DOMAIN=core -n 2 --bind-to socket --map-by socket", balanced, ""},
		{"I_MPI_PIN_DOMAIN=core MPI_LOCALRANKID=0 -n 2", balanced, ""},
		{"I_MPI_PIN_PROCESSOR_LIST=all -n 3", "0 1 2", ""},
		{"I_MPI_PIN_PROCESSOR_LIST=map=bunch -n 3", "0 2 4", ""},
		{"I_MPI_PIN_PROCESSOR_LIST=allcores:map=scatter -n 3", "0 4 2", ""},
		{"I_MPI_PIN_PROCESSOR_LIST=allcores:map=spread -n 2", "0 4", ""},
		{"I_MPI_PIN_PROCESSOR_LIST=allsocks -n 2", "0,2 4,6", ""},
		{"I_MPI_PIN_DOMAIN=wrong mpiexec.mpich -n 2", balanced, ""},
		{"I_MPI_PIN=1 I_MPI_PIN_ORDER=bunch I_MPI_PIN_CELL=unit mpiexec -binding pin=1 -n 2", balanced, ""},

		{"I_MPI_PIN_DOMAIN=omp -n 2", balanced, "OMP_NUM_THREADS gives no number"},
		{"I_MPI_PIN_DOMAIN=2:wrong -n 2", balanced, "I_MPI_PIN_DOMAIN=2:wrong is not obeyed"},
		{"I_MPI_PIN_DOMAIN=[0x0] -n 2", balanced, "a mask of 0"},
		{"I_MPI_PIN_DOMAIN=cache3 -n 2", balanced, "no L3 cache"},
		{"I_MPI_PIN=maybe -n 2", balanced, "neither on nor off"},
		{"I_MPI_PIN_PROCS=1,2 -n 2", balanced, "I_MPI_PIN_PROCS=1,2 is not obeyed"},
		{"I_MPI_PIN_PROCESSOR_LIST=allcores:grain=2,shift=3 -n 2", balanced, "gorun takes all, allcores or"},
		{"I_MPI_PIN_PROCESSOR_LIST=0-8000,0-8000,0-8000 -n 2", balanced, "past the limit"},
		{"I_MPI_PIN_RESPECT_CPUSET=0 -n 2", balanced, "--ignore-inherited-mask"},
		{"mpiexec -binding domain=core -n 2", balanced, ""},
		{"mpiexec -bind-to core -n 2", balanced, ""},
		{"I_MPI_PIN_RESPECT_CPUSET=0 mpiexec --allowed 0-1 -n 2", balanced, ""},
		{"-n 1 -env I_MPI_PIN_DOMAIN core ./app : -n 1 -env I_MPI_PIN_DOMAIN node", cores, "a later program's"},
		{"I_MPI_PIN_PROCESSOR_LIST=0,1 --allowed 4-7 -n 2", "4 6", "may use only CPUs 4-7"},
		{"I_MPI_PIN_DOMAIN=[0x18,0xc0] --allowed 4-7 -n 2", "4 6-7", "may use only CPUs 4-7"},
	} {
		plan := underIntel(t, c.line)
		var masks []string
		for _, rank := range plan.Ranks {
			masks = append(masks, rank.CPUs.String())
		}
		others := lists.Filter(plan.Warnings, func(text string) bool { return !strings.Contains(text, c.warning) })
		if strings.Join(masks, " ") != c.masks || (c.warning == "") != (len(plan.Warnings) == 0) || others != nil {
			t.Errorf("%s: the masks are %s, with the warnings %q; want %s and %q",
				c.line, masks, plan.Warnings, c.masks, c.warning)
		}
	}
}
