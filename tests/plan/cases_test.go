package plan

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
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
	Expect                json.RawMessage
	Warns                 *bool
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
	Warnings []string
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
				t.Fatal(err)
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
	if string(c.Expect) == `"error"` {
		stdout, stderr, status := call(environ, append([]string{"plan"}, args...)...)
		for _, offer := range offersIn(t, stderr) {
			planOf(t, environ, offer...)
		}
		if status != 125 || strings.Contains(stderr, "unknown flag") {
			t.Errorf("status %d, want a refusal\n%s%s", status, stdout, stderr)
		}
		return
	}
	plan := planOf(t, environ, args...)
	if c.Warns != nil && *c.Warns != (len(plan.Warnings) > 0) {
		t.Errorf("warnings are %q", plan.Warnings)
	}
	var ranks []expectedRank
	if json.Unmarshal(c.Expect, &ranks) == nil {
		plan.checkRanks(t, ranks)
		return
	}
	var anySound struct {
		Ranks  int
		Within cpuset.CPUs
	}
	if err := json.Unmarshal(c.Expect, &anySound); err != nil {
		t.Fatal(err)
	}
	plan.checkSound(t, anySound.Ranks, anySound.Within)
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

// checkSound checks that ranks are bound, inside within if that is given, and share no place in silence.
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
		if places.Overlaps(used[rank.Host]) && len(p.Warnings) == 0 {
			t.Errorf("rank %d shares a place on %s with no warning", i, places)
		}
		used[rank.Host] = used[rank.Host].Union(places)
	}
}
