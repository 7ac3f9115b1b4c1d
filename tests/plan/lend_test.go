package plan

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

const lendingNode = "package:2 numa:1 core:6 pu:2(indexes=2*12:1*2)"

type lendingPlan struct {
	Ranks []struct {
		CPUs, Owned string
		Borrowable  *string
		Env         map[string]string
	}
	Warnings []string
}

func lendingPlanOf(t *testing.T, env, line string) (plan lendingPlan) {
	t.Helper()
	args := append([]string{"plan", "--json", "--topology", lendingNode}, strings.Fields(line)...)
	stdout, stderr, _ := call(strings.Fields(env), args...)
	if err := json.Unmarshal([]byte(stdout), &plan); err != nil {
		t.Fatalf("%s: %v: %s", line, err, stderr)
	}
	return plan
}

func TestLendingDoublesTeamsAndKeepsMasks(t *testing.T) {
	const twice, pe = "{0,12},{1,13},{0,12},{1,13}", "-np 2 --cpus-per-rank 2"
	for _, c := range []struct{ env, line, borrowable, threads, places, warning string }{
		{"", pe, "2-3,14-15", "4", twice, ""},
		{"", "-np 12", "1-2,13-14", "2", "{0,12},{0,12}", ""},
		{"", "-H a,b --npernode 6", "2-5,14-17", "4", twice, ""},
		{"", "mpirun -np 6 ./app", "2-5,14-17", "4", twice, ""},
		{"", "srun -n 4 -c 2 ./app", "1,13", "4", "{0},{12},{0},{12}", ""},
		{"OMP_PROC_BIND=spread", pe, "2-3,14-15", "4", twice, ""},
		{"OMP_NUM_THREADS=6 OMP_PLACES=cores", pe, "2-3,14-15", "6", twice + ",{0,12},{1,13}", ""},
		{"OMP_NUM_THREADS=5", pe, "2-3,14-15", "5", "{0},{12},{1},{13},{0}", ""},
		{"OMP_WAIT_POLICY=active", pe, "2-3,14-15", "4", twice, "--lend overrides OMP_WAIT_POLICY=active"},
		{"", "-np 4 --cpus-per-rank 2", "2-5,14-17", "4", twice, "nothing for rank 3: a rank needs a neighbour"},
		{
			"", "--map-by slot:pe=2 -np 1 -x OMP_NUM_THREADS=2 ./a : -np 1 ./b", "2-3,14-15", "2", "{0,12},{1,13}",
			"nothing for rank 0: OMP_NUM_THREADS=2",
		},
	} {
		plain, plan := lendingPlanOf(t, c.env, c.line), lendingPlanOf(t, c.env, "--lend "+c.line)
		for i, rank := range plan.Ranks {
			if was := plain.Ranks[i]; rank.CPUs != was.CPUs || rank.Owned != was.Owned || was.Borrowable != nil {
				t.Errorf("%s: rank %d is %+v, and without the flag %+v", c.line, i, rank, was)
			}
		}
		first := plan.Ranks[0]
		if first.Borrowable == nil || *first.Borrowable != c.borrowable || first.Env["OMP_PLACES"] != c.places ||
			first.Env["OMP_NUM_THREADS"] != c.threads || first.Env["OMP_PROC_BIND"] != "close" ||
			first.Env["OMP_WAIT_POLICY"] != "passive" {
			text, _ := json.Marshal(first)
			t.Errorf("%s %s: rank 0 is %s", c.env, c.line, text)
		}
		if got := strings.Join(plan.Warnings, "\n"); !strings.Contains(got, c.warning) || c.warning == "" && got != "" {
			t.Errorf("%s %s: the warnings are %q", c.env, c.line, got)
		}
	}
}

func TestRanksThatCannotLendRunAsWithoutTheFlag(t *testing.T) {
	for _, c := range []struct{ env, line, cause string }{
		{"", "-np 1", "alone on its node"},
		{"", "-np 2", "needs a neighbour"},
		{"", "-np 4 --bind-to none", "unbound"},
		{"", "-np 30 --oversubscribe", "oversubscribed"},
		{"", "-np 4 --no-omp", "--no-omp"},
		{"", "-np 4 --no-preload", "--no-preload"},
		{"", "-np 4 likwid-perfctr -C 0-2 -g CLOCK ./app", "likwid-perfctr is asked to pin"},
		{"OMP_PROC_BIND=false", "-np 4", "OMP_PROC_BIND=false"},
		{"OMP_PROC_BIND=primary", "-np 4", "OMP_PROC_BIND=primary"},
		{"OMP_NUM_THREADS=2,1", "-np 4", "nested"},
		{"OMP_NUM_THREADS=3 OMP_WAIT_POLICY=active", "-np 4", "unset it, and give each rank its cores with --cpus-per"},
	} {
		plain, plan := lendingPlanOf(t, c.env, c.line), lendingPlanOf(t, c.env, "--lend "+c.line)
		if !reflect.DeepEqual(plan.Ranks, plain.Ranks) {
			t.Errorf("%s %s: got %+v, want %+v", c.env, c.line, plan.Ranks, plain.Ranks)
		}
		got := strings.Join(plan.Warnings, "\n")
		if len(plan.Warnings) != len(plain.Warnings)+1 || !strings.Contains(got, "--lend has no effect: ") ||
			!strings.Contains(got, c.cause) {
			t.Errorf("%s %s: the warnings are %q", c.env, c.line, got)
		}
	}
}

func TestLendingIsAKeyOfAJobFile(t *testing.T) {
	file := harness.SaveJobFile(t, "lend = true\nnp = 4\n")
	if plan := lendingPlanOf(t, "", "--config "+file); plan.Ranks[0].Borrowable == nil {
		t.Errorf("got %+v", plan)
	}
}

func TestAPlanDrawsWhoLends(t *testing.T) {
	svg := filepath.Join(t.TempDir(), "plan.svg")
	result := harness.Gorun(t, "plan", "--topology", lendingNode, "-np", "6", "--lend", "--svg", svg).
		Run().WantStatus(0)
	manual, _ := os.ReadFile(harness.Path("docs/plans.md"))
	if !strings.Contains(string(manual), "\n"+result.Stdout+"```") {
		t.Errorf("docs/plans.md should show\n%s", result.Stdout)
	}
	if image, _ := os.ReadFile(svg); !strings.Contains(string(image), "LENDERS") ||
		!strings.Contains(string(image), "B</text>") {
		t.Errorf("the image lacks the groups:\n%s", image)
	}
}
