package layouts

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gorun/internal/lists"
	"gorun/internal/spec"
	"gorun/internal/testutil/testmachine"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func TestMain(m *testing.M) { testmachine.Main(m) }

func jobOf(t rapid.TB, flags, variables string, nodes ...placement.Node) usersJob {
	line, err := spec.Scan(spec.Run, strings.Fields(flags+" ./program"))
	if err != nil {
		t.Fatal(err)
	}
	return usersJob{line: line, environ: strings.Fields(variables), nodes: nodes}
}

func listOf(t rapid.TB, j usersJob) []Candidate {
	candidates, err := List(j.line, j.environ, j.nodes)
	if err != nil {
		t.Fatal(err)
	}
	return candidates
}

func named(node placement.Node, name string) placement.Node {
	node.Name = name
	return node
}

func TestCandidates(t *testing.T) {
	plain, smt := testmachine.Server(2, 4, 1), testmachine.Server(2, 2, 2)
	two := []placement.Node{named(plain, "n1"), named(plain, "n2")}
	masked, hybrid, gpus := testmachine.Server(2, 4, 1), testmachine.Server(1, 4, 1), testmachine.Server(2, 4, 1)
	masked.Allowed = testmachine.CPUs("0-5")
	hybrid.Topology.Efficiency = testmachine.CPUs("0-1")
	gpus.Topology.GPUVendor = placement.NVIDIA
	for id, cpus := range gpus.Topology.Packages {
		gpus.Topology.GPUs = append(gpus.Topology.GPUs, placement.GPU{ID: cpuset.GPU(id), CPUs: cpus})
	}
	leased := plain
	leased.Leases = []placement.Lease{{CPUs: testmachine.CPUs("0-3"), PID: 1}}
	const slurm = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n[1-2] SLURM_JOB_CPUS_PER_NODE=8(x2) "
	one := func(node placement.Node) []placement.Node { return []placement.Node{node} }
	for _, c := range []struct {
		name, flags, variables string
		nodes                  []placement.Node
		want                   string
	}{
		{"plain", "", "", one(plain), "8x1 4x2 2x4 1x8 4x1 2x2"},
		{"another job's lease", "", "", one(leased), "8x1 4x2 2x4 1x8 4x1 2x2"},
		{"one core", "", "", one(testmachine.Server(1, 1, 1)), "1x1"},
		{"none straddles", "", "", one(testmachine.Server(2, 3, 1)), "6x1 2x3 1x6 3x1 2x1"},
		{"SMT", "", "", one(smt), "4x1 2x2 1x4 2x1 8x1 4x2 2x4 1x8"},
		{"allowed CPUs", "", "", one(masked), "6x1 3x2 1x6 3x1 2x1"},
		{"two kinds of core", "", "", one(hybrid), "4x1 2x2 1x4 2x1 2x1 1x2 1x2"},
		{"kind fixed", "--core-kind efficiency", "", one(hybrid), "2x1 1x2 1x1"},
		{"GPUs", "", "", one(gpus), "8x1 4x2 2x4 1x8 2x4 4x2 8x1 4x1 2x2"},
		{"GPUs hidden", "--gres none", "", one(gpus), "8x1 4x2 2x4 1x8 4x1 2x2"},
		{"a GPU each", "--gpus-per-task 1", "", one(gpus), "2x4 2x2"},
		{"ranks fixed", "-np 2", "", one(smt), "2x2 2x1 2x4"},
		{"ranks per object fixed", "--map-by ppr:1:package", "", one(plain), "2x4 2x2"},
		{"threads fixed", "-x OMP_NUM_THREADS=2", "", one(smt), "2x2 1x2 4x2"},
		{"threads inherited", "", "OMP_NUM_THREADS=2", one(plain), "4x2 2x2"},
		{"both fixed", "-np 2", "OMP_NUM_THREADS=4", one(plain), "2x4"},
		{"mpirun's rules", "--bind-to core", "", one(plain), "8x1 4x2 2x4 1x8 4x1 2x2"},
		{"srun's rules", "--dialect srun -n 2", "", one(plain), "2x4 2x2"},
		{"bare hosts", "-H n1,n2", "", two, "2x8 16x1 8x2 4x4 8x1 4x2"},
		{"slots fixed", "-H n1:2,n2:2", "", two, "4x4 2x8 4x2"},
		{"some hosts", "-H n1:8,n2:8 --nodes 1", "", two, "8x1 4x2 2x4 1x8 4x1 2x2"},
		{"allocation", "", slurm + "SLURM_TASKS_PER_NODE=8(x2)", two, "16x1 8x2 4x4 2x8 8x1 4x2"},
		{
			"allocation of wide tasks", "", slurm + "SLURM_TASKS_PER_NODE=2(x2) SLURM_NTASKS=4 SLURM_CPUS_PER_TASK=4",
			two, "4x4 16x1 8x2 2x8 8x1 4x2",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := jobOf(t, c.flags, c.variables, c.nodes...)
			candidates := listOf(t, j)
			got := lists.Map(candidates, func(c Candidate) string { return fmt.Sprintf("%dx%d", c.Ranks, c.Threads) })
			want := strings.Fields(c.want)
			slices.Sort(got[1:])
			slices.Sort(want[1:])
			if !slices.Equal(got, want) {
				t.Errorf("got %v, want %v: %v", got, want, candidates)
			}
			check(t, j, candidates)
		})
	}
}

func TestUnevenNodesAreNotDescribedAsEven(t *testing.T) {
	node := testmachine.Server(2, 4, 1)
	got := listOf(t, jobOf(t, "-H n1:8,n2:2", "", named(node, "n1"), named(node, "n2")))[0].Description
	if !strings.HasPrefix(got, "10 ranks") || strings.Contains(got, " per ") {
		t.Errorf("eight ranks and two are %q", got)
	}
}

// check plans each candidate from its flags, and holds the plans to the package's promises.
func check(t rapid.TB, j usersJob, candidates []Candidate) {
	seen := map[string]bool{}
	for i, c := range candidates {
		found, err := j.plan(c.Flags)
		if err != nil {
			t.Fatalf("%v: %v", c.Flags, err)
		}
		if len(found.Plan.Ranks) != c.Ranks || c.Default != (i == 0) || c.Complexity != i {
			t.Errorf("candidate %d is %+v, and has %d ranks", i, c, len(found.Plan.Ranks))
		}
		if key := fmt.Sprint(found.Plan.Ranks, found.OpenMP); seen[key] {
			t.Errorf("%v repeats a plan", c.Flags)
		} else {
			seen[key] = true
		}
		for _, rank := range found.Plan.Ranks {
			if !c.Default {
				checkShare(t, c, found.Plan.Nodes[rank.Node], rank.Owned)
			}
		}
	}
}

func checkShare(t rapid.TB, c Candidate, node placement.PlannedNode, owned cpuset.CPUs) {
	if !owned.Within(node.Allowed) || owned.Len() < c.Threads {
		t.Errorf("%v: a rank of %d threads owns %v of %v", c.Flags, c.Threads, owned, node.Allowed)
	}
	for _, level := range []placement.Level{placement.L3Cache, placement.NUMA, placement.Package} {
		touched := lists.Filter(node.Topology.Objects(level, node.Usable), owned.Overlaps)
		if len(touched) > 1 && !cpuset.Join(touched...).Within(owned) {
			t.Errorf("%v: %v straddles the %s objects %v", c.Flags, owned, level, touched)
		}
	}
}

func TestIrregularNodes(t *testing.T) {
	if err := flag.Set("rapid.checks", "100"); err != nil { // each check plans dozens of layouts
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		flags := rapid.SampledFrom([]string{"", "-np 1", "-x OMP_NUM_THREADS=2", "--map-by core"}).Draw(t, "flags")
		j := jobOf(t, flags, "", testmachine.Irregular(t))
		if _, err := j.plan(nil); err == nil {
			check(t, j, listOf(t, j))
		}
	})
}

func TestFlagsAndDescriptions(t *testing.T) {
	got := lists.Map(listOf(t, jobOf(t, "", "", testmachine.Server(2, 2, 2))), func(c Candidate) string {
		return c.Description + ": " + strings.Join(c.Flags, " ")
	})
	for _, want := range []string{
		"a rank per core: ",
		"a rank per package: -np 2 -x OMP_NUM_THREADS=2",
		"a rank per package, half the cores: -np 2 -x OMP_NUM_THREADS=1",
		"a rank per node, with SMT: -np 1 -x OMP_NUM_THREADS=8 --use-hwthread-cpus",
	} {
		if !slices.Contains(got, want) {
			t.Errorf("%q is not among %q", want, got)
		}
	}
}

func TestWithLeavesTheLineAlone(t *testing.T) {
	line := jobOf(t, "--quiet", "").line
	added, err := With(line, []string{"-np", "2"})
	if err != nil || added.String() != "gorun --quiet -np 2 ./program" || line.String() != "gorun --quiet ./program" {
		t.Errorf("got %q from %q: %v", added, line, err)
	}
}

func TestRefusals(t *testing.T) {
	for flags, want := range map[string]string{"-np 1 ./other : -np 1": "one program", "-np 99": "99 ranks"} {
		j := jobOf(t, flags, "", testmachine.Server(1, 4, 1))
		if _, err := List(j.line, nil, j.nodes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
}

func TestLending(t *testing.T) {
	for flags, want := range map[string]string{
		"":                        "8x2 --lend; 4x4 -np 4 --lend",
		"-np 4":                   "4x4 --lend",
		"-np 2":                   "", // a rank per NUMA node has no neighbour
		"-np 4 --cpus-per-proc 2": "4x4 --lend",
		"-x OMP_NUM_THREADS=2":    "",
		"--no-preload":            "",
		"--lend":                  "given 8x2 ; given 4x4 -np 4",
	} {
		var got []string
		for _, c := range listOf(t, jobOf(t, flags, "", testmachine.Server(2, 4, 1))) {
			prefix := "given "
			if c.Lending != nil {
				c, prefix = *c.Lending, ""
			}
			if c.Lends {
				got = append(got, fmt.Sprintf("%s%dx%d %s", prefix, c.Ranks, c.Threads, strings.Join(c.Flags, " ")))
			}
		}
		if strings.Join(got, "; ") != want {
			t.Errorf("%q: got %q, want %q", flags, got, want)
		}
	}
}
