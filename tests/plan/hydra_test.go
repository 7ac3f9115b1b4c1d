package plan

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gorun/internal/spec"
	"gorun/internal/testutil/testenv"
	"gorun/placement"
	"gorun/placement/cpuset"
	"gorun/tests/internal/harness"
)

const twoPackages = "package:2 numa:1 core:8 pu:1"

// layoutOf plans a line for two packages of eight cores, and returns each rank's HOST:MASK, less localhost.
func layoutOf(t *testing.T, environ, flags string) (layout string, plan jsonPlan) {
	t.Helper()
	plan = planOf(t, strings.Fields(environ), append([]string{"--topology", twoPackages}, strings.Fields(flags)...)...)
	var ranks []string
	for _, rank := range plan.Ranks {
		ranks = append(ranks, strings.TrimPrefix(rank.Host+":", "localhost:")+rank.CPUs.String())
	}
	return strings.Join(ranks, " "), plan
}

// A layoutCase has no warning unless it names a remark, which may be a warning or advice.
type layoutCase struct{ environ, flags, want, remark string }

func wantLayouts(t *testing.T, cases []layoutCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.environ+" "+c.flags, func(t *testing.T) {
			got, plan := layoutOf(t, c.environ, c.flags)
			remarks := fmt.Sprint(plan.Warnings, plan.Advice)
			if got != c.want || !strings.Contains(remarks, c.remark) || c.remark == "" && len(plan.Warnings) > 0 {
				t.Errorf("got %s and the remarks %s, want %s and %q", got, remarks, c.want, c.remark)
			}
		})
	}
}

func TestMasksAreHydrasOwn(t *testing.T) {
	testenv.Need(t, "mpiexec.hydra")
	topologies := []string{
		"package:2 numa:2 l3:2 core:3 pu:2(indexes=2*24:1*2)", "package:3 numa:1 l3:1 core:5 pu:1",
		"package:2 numa:1 l3:3 core:2 pu:4",
	}
	random := rand.New(rand.NewPCG(1, 2))
	choose := func(most ...int) string {
		i := random.IntN(len(most))
		name := []string{"hwthread", "core", "l3cache", "numa", "socket"}[i]
		return fmt.Sprintf("%s:%d", name, 1+random.IntN(most[i]))
	}
	for i := range 24 {
		topology := topologies[i%len(topologies)]
		flags := []string{"-n", strconv.Itoa(1 + random.IntN(12)), "-bind-to", choose(7, 5, 3, 2, 2)}
		if i%4 > 0 {
			flags = append(flags, "-map-by", choose(7, 7, 3, 2, 2))
		}
		plan := planOf(t, nil, append([]string{"--topology", topology}, flags...)...)
		report := harness.Command(t, "mpiexec.hydra", append(flags, "true")...).
			Env("HWLOC_SYNTHETIC="+topology, "HYDRA_TOPO_DEBUG=1").Run().WantStatus(0).Stdout
		want := make([]expectedRank, len(plan.Ranks))
		for _, match := range regexp.MustCompile(`process (\d+) binding: ([01]+)`).FindAllStringSubmatch(report, -1) {
			var mask []cpuset.CPU
			for cpu, bit := range match[2] {
				if bit == '1' {
					mask = append(mask, cpuset.CPU(cpu))
				}
			}
			rank, _ := strconv.Atoi(match[1])
			want[rank].CPUs = cpuset.Of(mask...).String()
		}
		for rank, got := range plan.Ranks {
			if got.CPUs.String() != want[rank].CPUs {
				t.Errorf("%s, %q: rank %d has %s, and under hydra %q", topology, flags, rank, got.CPUs, want[rank].CPUs)
			}
		}
	}
}

func TestHydrasBindings(t *testing.T) {
	wantLayouts(t, []layoutCase{
		{"", "-bind-to core:4", "0-3 4-7 8-11 12-15", ""},
		{"", "-bind-to core:6 -n 3", "0-5 6-11 0-1,12-15", "more than one rank"},
		{"", "--allowed 4-11 -bind-to core:2 -map-by socket -n 3", "4-5 8-9 6-7", ""},
		{"", "-bind-to core:2 -map-by socket -n 1 a : -n 2 b", "0-1 8-9 2-3", ""},
		{"", "-bind-to user:0-2+9,4-5x2 -n 3", "0-2,9 4-5 4-5", ""},
		{"", "-bind-to user:3 -n 2", "3 0-15", "the others are unbound"},
		{"", "-map-by core:2 -n 2", "0-15 0-15", "add -bind-to core:2"},
		{"", "--dialect hydra -n 2", "0-7 8-15", ""},
		{"", "-bind-to core:2 --map-by node -H a:2,b:2 -n 3", "a:0-1 b:0-1 a:2-3", ""},
		{"HYDRA_BINDING=core HYDRA_MAPPING=socket", "-n 3", "0 8 1", ""},
		{"HYDRA_BINDING=user:5,2", "-n 2", "5 2", ""},
		{"HYDRA_BINDING=user:5,2", "-n 2 -bind-to rr", "0 1", ""},
		{"HYDRA_MAPPING=core:4", "-n 2 -bind-to core", "0 4", ""},
		{"HYDRA_BINDING=core", "--map-by ppr:1:package", "0 8", ""},
		{"HYDRA_BINDING=core:4", "-n 1 -c 2", "0-1", ""},
		{"OMPI_MCA_rmaps_base_mapping_policy=ppr:1:package", "-n 2 -bind-to core:2", "0-1 2-3", ""},
	})
}

func TestHostsAreGoneRoundAsUnderHydra(t *testing.T) {
	inDirectoryWith(t, map[string]string{
		"mixed": "a:2\nb\na\nc:3\n", "mpich": "a:2\nb:1\n",
		"pbs": "a\na\na\nb\nb\nb\n", "repeats": "a\na\nb\na\nc\na\n", "bare": "a\nb\nc\n", "twice": "a:2\nb:2\na\nb\n",
	})
	for flags, want := range map[string]string{
		"--dialect hydra -f mixed -n 4 x : -n 6 y":        "aabacccaab",
		"--dialect hydra -f mixed -ppn 2 -n 4 x : -n 6 y": "aabbaaccaa",
		"-f mpich -n 7":                           "aabaaba",
		"-machinefile mpich -bind-to core -n 4":   "aaba",
		"-f mpich -n 1 x : -n 4 y":                "aabaa",
		"-f mpich -n 5 --oversubscribe":           "aabaa",
		"-machinefile mpich -n 5 --oversubscribe": "aaabb",
		"-f repeats -n 6":                         "aabaca",
		"-f bare -n 5":                            "abcab",
		"-f bare -n 4 --map-by ppr:2:node":        "aabb",
		"-f pbs -n 2":                             "aa",
		"-f twice":                                "aabbab",
		"--dialect hydra -f bare":                 "abc",
		"-hosts a,b -ppn 2 -n 5":                  "aabba",
		"-f mpich -perhost 3 -n 7":                "aaabbba",
		"-f pbs -perhost 2 -n 5":                  "aabba",
		"-f mpich -grr 3":                         "aaabbb",
		"-f mpich -rr -n 3":                       "aba",
		"-hosts a,b -n 1 x : -hosts c,d -n 3 y":   "acdc",
	} {
		wantHosts(t, flags, want)
	}
	const job = "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n[1-2] SLURM_TASKS_PER_NODE=4(x2) SLURM_JOB_CPUS_PER_NODE=16(x2)"
	wantLayouts(t, []layoutCase{
		{"", "-rr -n 2", "0-7 8-15", ""},
		{job, "-bind-to rr -n 9", "n1:0 n1:1 n1:2 n1:3 n2:0 n2:1 n2:2 n2:3 n1:4", ""},
		{job, "-rr -n 4", "n1:0-7 n2:0-7 n1:8-15 n2:8-15", ""},
		{job, "-bind-to core:2 -n 5", "n1:0-1 n1:2-3 n1:4-5 n1:6-7 n2:0-1", ""},
	})
}

// The hosts are recorded from hydra 4.0.2 and 5.0.2.
func TestHydrasNameDecidesCountsAndHosts(t *testing.T) {
	inDirectoryWith(t, map[string]string{
		"mixed": "a:2\nb\na\nc:3\n", "pbs": "a\na\nb\nb\nb\n", "programs": "-n 1 x\n-n 2 y\n",
		"twice": "-hosts a,b -ppn 2 -n 1 x\n-host c -ppn 1 -n 3 y\n",
	})
	const (
		slurm = "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=a,b SLURM_TASKS_PER_NODE=2,1 SLURM_JOB_CPUS_PER_NODE=16(x2) "
		pbs   = "PBS_JOBID=7 PBS_ENVIRONMENT=PBS_BATCH PBS_NODEFILE=pbs "
	)
	for _, c := range []struct{ environ, line, want string }{
		{"", "x", "."},
		{"OMP_NUM_THREADS=2", "-bind-to core:2 x : y", ".."},
		{"", "-ppn 3 x", "..."},
		{"", "-n 0 x", "."},
		{"", "-N 2 x", ".."},
		{"", "-n 3 x", "..."},
		{"", "-n 5 -bind-to core x", "....."},
		{"", "-f mixed x", "aabaccc"},
		{"", "-machinefile mixed -ppn 1 x : -n 2 y", "abacab"},
		{"", "-host a,b:2 -n 5 x", "abbab"},
		{"", "-machines a,b x : y", "abab"},
		{"", "-n 1 x : -hosts a,b -ppn 2 -n 4 y", "aabba"},
		{"", "-hosts a,b -configfile programs", "aba"},
		{"", "-configfile twice", "aabb"},
		{"", "-ppn 3 -configfile twice", "aaab"},
		{"", "-skip-launch-node -hosts a,localhost,b -n 3 x", "aba"},
		{"", "-launcher fork -hosts a:2,b x", "..."},
		{"HYDRA_LAUNCHER=fork", "-hosts a,b -n 3 x", "..."},
		{"HYDRA_HOST_FILE=mixed", "-n 4 x", "aaba"},
		{slurm, "x", "aab"},
		{slurm, "-n 7 x", "aabaaba"},
		{slurm, "-ppn 3 x", "aaabbb"},
		{slurm, "-hosts b x", "b"},
		{slurm + "HYDRA_HOST_FILE=pbs", "x", "aabbb"},
		{pbs, "x", "aabbb"},
		{pbs, "-n 3 x", "aab"},
		{pbs, "-ppn 1 -n 3 x", "aba"},
		{pbs, "-f pbs -n 6 x", "aabbba"},
	} {
		plan := planOf(t, strings.Fields(c.environ), strings.Fields("--topology pu:2 mpiexec.hydra "+c.line)...)
		var got string
		for _, rank := range plan.Ranks {
			got += strings.Replace(rank.Host, "localhost", ".", 1)
		}
		if got != c.want || len(plan.Warnings) > 0 {
			t.Errorf("%s %s puts ranks on %s and warns %q, want %s", c.environ, c.line, got, plan.Warnings, c.want)
		}
	}
	for line, cause := range map[string]string{
		"-N 2 -n 4 x": "-N is the same as -n", "-c 2 x": "has no -c", "-n 1 -d 2 x": "has no -d",
		"-hosts a,b -ppn 16000 " + strings.Repeat("x : ", 999) + "x": "past the limit",
	} {
		wantRefusal(t, nil, strings.Fields("--topology pu:2 mpiexec.hydra "+line), cause)
	}
}

func TestHydraBindsTheMemoryOfBoundRanksOnly(t *testing.T) {
	for line, want := range map[string]placement.MemoryPolicy{
		"-membind bind:0 -bind-to core x":       placement.LocalMemory,
		"-bind-to numa -membind interleave:0 x": placement.InterleavedMemory,
		"-membind bind:0 x":                     placement.InheritMemory,
	} {
		scanned, err := spec.ScanTyped(spec.Run, "mpiexec.hydra", strings.Fields(line), nil)
		if err != nil {
			t.Fatal(err)
		}
		if job, err := spec.Build(scanned, nil); err != nil {
			t.Errorf("%s: %v", line, err)
		} else if job.Request.Memory != want {
			t.Errorf("%s gives the policy %q, want %q", line, job.Request.Memory, want)
		}
	}
}

func TestOpenMPIsKeywordsCanBeShortened(t *testing.T) {
	inDirectoryWith(t, map[string]string{"a:b": "rank 0=localhost slot=3\n"})
	wantLayouts(t, []layoutCase{
		{"", "-n 3 --map-by pack --bind-to co:if-supp --rank-by sl", "0 8 1", ""},
		{"", "--map-by pp:1:sock:PE=2:hwt", "0-1 8-9", ""},
		{"", "-H a --map-by co:oversub -n 2", "a:0 a:1", ""},
		{"", "--map-by core:pe-l=3,5", "3 5", ""},
		{"PRTE_MCA_rmaps_default_mapping_policy=:over", "-H a --map-by core -n 2", "a:0 a:1", ""},
		{"", "--map-by rankfile:file=a:b:oversub", "3", ""},
		{"", "--map-by rank:hwtcpus:FILE=a:b", "3", ""},
	})
	for policy, cause := range map[string]string{
		"l":                `"l" is not core,`,
		"s":                `"s" is not core,`,
		"core:o":           `"o" is not pe=N,`,
		"core:p=2":         `"p=2" is not pe=N,`,
		"rankfile:hwtcpus": "the form is rankfile:file=PATH",
	} {
		wantRefusal(t, nil, []string{"--topology", twoPackages, "--map-by", policy}, cause)
	}
}

func TestParametersComeFromOpenMPIsFiles(t *testing.T) {
	inDirectoryWith(t, map[string]string{
		"mpi/bin/ompi_info":               "",
		"mpi/etc/openmpi-mca-params.conf": "# the site's\nbtl = ^ofi\nrmaps_default_mapping_policy = slot:pe=2\n",
		"me/.openmpi/mca-params.conf":     "rmaps_base_mapping_policy=\"slot:pe=3\" # mine\n",
		"other":                           "rmaps_base_mapping_policy = slot:pe=4\n",
		"odd":                             "what?\nhwloc_base_cpu_set=0-1\n",
		"unused":                          "rmaps_base_inherit=1\n",
		"tuned":                           "--mca rmaps_base_mapping_policy slot:pe=5 -x A=1\nbtl = self\n",
	})
	bin, _ := filepath.Abs("mpi/bin")
	site, both := "PATH=/nowhere:"+bin, "HOME=me PATH="+bin
	const files = " OMPI_MCA_mca_base_param_files="
	wantLayouts(t, []layoutCase{
		{site, "-n 1", "0-1", ""},
		{"OPAL_PREFIX=mpi", "-n 1", "0-1", ""},
		{both, "-n 1", "0-2", ""},
		{both + files + "other,tuned", "-n 1", "0-3", ""},
		{both + files + "none", "-n 1", "0-15", ""},
		{both + " OMPI_MCA_rmaps_base_schedule_policy=core", "-n 1", "0", ""},
		{both, "-n 1 --map-by package", "0-7", ""},
		{both, "-n 1 -c 6", "0-5", ""},
		{both, "-n 1 --tune tuned", "0-4", ""},
		{both, "-n 1 --mca rmaps_base_mapping_policy core --tune tuned", "0", ""},
		{files + "odd", "-n 1", "0-1", "odd:1: the line is not"},
		{files + "unused", "-n 1", "0-15", "unused: rmaps_base_inherit has no effect"},
	})
}

func TestEachProgramHasItsCPUSetAndGoesOnRoundTheHosts(t *testing.T) {
	wantLayouts(t, []layoutCase{
		{"", "-n 2 --cpu-set 0-3 a : -n 1 --cpu-set 8-11 b", "0-1 2-3 8-11", ""},
		{"", "-n 1 --cpu-set 4-7 a : -n 1 b", "4-5 6-7", ""},
		{"", "-n 1 --cpu-set 4-7 a : -n 1 --cpu-set 9 b : -n 1 c", "4-5 9 6-7", ""},
		{"", "-n 1 --cpu-set 0-3 a : -n 1 --cpu-set 2-5 b", "0-3 2-5", "more than one rank"},
		{"", "--bind-to core -n 1 a : -n 2 --cpu-set 0,9-10 b", "0 9 10", ""},
		{"", "--bind-to core --cpu-set 0-1 a : --cpu-set 4 b", "0 1 4", ""},
		{"", "--bind-to package -n 1 --cpu-set 0-1 a : -n 1 --cpu-set 2-3 b", "0-1 2-3", ""},
		{"", "--bind-to none -n 1 --cpu-set 0-1 a : -n 1 --cpu-set 2-3 b", "0-1 2-3", ""},
		{"", "--bind-to cpulist:ordered --cpu-set 3,1 a : --cpu-set 9,8 b", "3 1 9 8", ""},
		{"", "-H a:4,b:4,c:4 --map-by node --bind-to core -n 2 x : -n 3 y", "a:0 b:0 c:0 a:1 b:1", ""},
	})
	_, stderr, status := call(nil, strings.Fields(
		"plan --topology pu:8 --bind-to core -n 1 --cpu-set 0-3 a : -n 2 --cpu-set 5 b")...)
	if status != 125 || !strings.Contains(stderr, "for program 2") {
		t.Errorf("status %d: %s", status, stderr)
	}
}
