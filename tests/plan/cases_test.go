package plan

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gorun/internal/cli"
	"gorun/internal/testutil/testmachine"
	"gorun/placement/cpuset"
)

// A placementCase is a line of testdata/cases; the README there has the format.
type placementCase struct {
	ID, Topology, Allowed string
	Env                   map[string]string
	Files                 map[string]string
	Args                  []string
	Expect                expectation
	Warns                 *bool
}

// An expectation is a list of ranks, any sound plan of so many Ranks, or a refusal.
type expectation struct {
	each   []expectedRank
	Ranks  int
	Within cpuset.CPUs
	// Refused holds the words that name the refusal's cause.
	Refused []string
}

func (e *expectation) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte("[")) {
		return json.Unmarshal(data, &e.each)
	}
	type fields expectation // without this method
	return json.Unmarshal(data, (*fields)(e))
}

type expectedRank struct {
	CPUs, Host string
	Places     json.RawMessage
	Threads    int
}

type jsonPlan struct {
	Version int
	Ranks   []struct {
		App         int
		Host        string
		Bound       bool
		CPUs, Owned cpuset.CPUs
		NUMA        string
		GPUs        []int
		Env         map[string]string
	}
	Warnings, Advice []string
}

// call runs gorun in this process, which is many times quicker than starting it.
func call(environ []string, args ...string) (stdout, stderr string, status int) {
	var out, errs bytes.Buffer
	status = cli.Main(append([]string{"gorun"}, args...), cli.System{Environ: environ, Stdout: &out, Stderr: &errs})
	return out.String(), errs.String(), status
}

func planOf(t *testing.T, environ []string, args ...string) jsonPlan {
	t.Helper()
	stdout, stderr, status := call(environ, append([]string{"plan", "--json"}, args...)...)
	var plan jsonPlan
	if err := json.Unmarshal([]byte(stdout), &plan); status != 0 || err != nil {
		t.Fatalf("%q: status %d, %v\n%s", args, status, err, stderr)
	}
	return plan
}

// wantRefusal checks that gorun plan refuses some arguments, and that the first line of its message has the words
// that name the cause. Later lines do not count, since the commands that they offer repeat the arguments.
func wantRefusal(t *testing.T, environ, args []string, cause ...string) (refusal string) {
	t.Helper()
	if len(cause) == 0 || slices.Contains(cause, "") {
		t.Fatalf("%q: the test names no cause for the refusal", args)
	}
	stdout, stderr, status := call(environ, append([]string{"plan"}, args...)...)
	reason, _, _ := strings.Cut(stderr, "\n")
	isMissing := func(words string) bool { return !strings.Contains(reason, words) }
	if status != 125 || slices.ContainsFunc(cause, isMissing) {
		t.Errorf("%q: status %d, want a refusal with %q\n%s%s", args, status, cause, stdout, stderr)
	}
	return stderr
}

func TestCases(t *testing.T) {
	files, _ := filepath.Glob("testdata/cases/*.jsonl")
	if len(files) == 0 {
		t.Fatal("no cases")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for line := range bytes.Lines(data) {
			var c placementCase
			if err := json.Unmarshal(line, &c); err != nil {
				t.Fatalf("%s: %v in\n%s", file, err, line)
			}
			t.Run(c.ID, c.run)
		}
	}
}

func (c placementCase) run(t *testing.T) {
	if c.Files != nil {
		t.Chdir(t.TempDir())
	}
	for name, text := range c.Files {
		if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	args := []string{"--topology", c.Topology}
	if c.Allowed != "" {
		args = append(args, "--allowed", c.Allowed)
	}
	args = append(args, c.Args...)
	var environ []string
	for name, value := range c.Env {
		environ = append(environ, name+"="+value)
	}
	t.Log(strings.Join(c.Args, " "))
	if c.Expect.Refused != nil {
		refusal := wantRefusal(t, environ, args, c.Expect.Refused...)
		for _, offer := range offersIn(t, refusal) {
			planOf(t, environ, offer...)
		}
		return
	}
	plan := planOf(t, environ, args...)
	if c.Warns != nil && *c.Warns != (len(plan.Warnings) > 0) {
		t.Errorf("warnings are %q", plan.Warnings)
	}
	if c.Expect.each != nil {
		plan.checkRanks(t, c.Expect.each)
	} else {
		plan.checkSound(t, c.Expect.Ranks, c.Expect.Within)
	}
}

func (p jsonPlan) checkRanks(t *testing.T, want []expectedRank) {
	t.Helper()
	if len(p.Ranks) != len(want) {
		t.Fatalf("got %d ranks, want %d", len(p.Ranks), len(want))
	}
	for i, rank := range p.Ranks {
		places := "null"
		if list, ok := rank.Env["OMP_PLACES"]; ok {
			places = strconv.Quote(list)
		}
		if w := want[i]; w.CPUs != "" && w.CPUs != rank.CPUs.String() || w.Host != "" && w.Host != rank.Host ||
			w.Places != nil && string(w.Places) != places ||
			w.Threads > 0 && strconv.Itoa(w.Threads) != rank.Env["OMP_NUM_THREADS"] {
			t.Errorf("rank %d is %+v, want %s %s, places %s, %d threads", i, rank, w.Host, w.CPUs, w.Places, w.Threads)
		}
	}
}

// checkSound checks that the ranks are bound, that their masks lie within the given CPUs if there are any, and that no
// two ranks share a place unless its advice says so.
func (p jsonPlan) checkSound(t *testing.T, ranks int, within cpuset.CPUs) {
	t.Helper()
	if len(p.Ranks) != ranks {
		t.Fatalf("got %d ranks, want %d", len(p.Ranks), ranks)
	}
	used := map[string]cpuset.CPUs{}
	for i, rank := range p.Ranks {
		places := testmachine.CPUs(strings.NewReplacer("{", "", "}", "").Replace(rank.Env["OMP_PLACES"]))
		if !rank.Bound || places.Empty() || !places.Within(rank.CPUs) || !within.Empty() && !rank.CPUs.Within(within) {
			t.Errorf("rank %d is %+v, want it bound within %q", i, rank, within)
		}
		if places.Overlaps(used[rank.Host]) && !strings.Contains(strings.Join(p.Advice, ""), "more than one rank") {
			t.Errorf("rank %d shares a place on %s in silence", i, places)
		}
		used[rank.Host] = used[rank.Host].Union(places)
	}
}
