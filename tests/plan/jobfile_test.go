package plan

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestExampleJobFilesPlanAsTheyDescribe(t *testing.T) {
	// Each rank is its mask and, after the x, its threads.
	want := map[string]map[string]string{
		"one-rank-per-numa.toml": {"": "0-5,12-17x6 6-11,18-23x6", "smt": "0-5,12-17x12 6-11,18-23x12"},
		"chosen-cores.toml":      {"": "2-3,14-15x2 8-9,20-21x2", "cache": "2-3,14-15x2 8-9,20-21x2"},
		"coupled.toml":           {"": "0-2,12-14x3 3-5,15-17x3 6,18x1 7,19x1 8,20x1 9,21x1"},
		"scaling.toml": {
			"":        "0-1,12-13x2 2-3,14-15x2 4-5,16-17x2 6-7,18-19x2",
			"mpi":     "0,12x1 1,13x1 2,14x1 3,15x1 4,16x1 5,17x1 6,18x1 7,19x1",
			"threads": "0-3,12-15x4 4-7,16-19x4",
		},
	}
	paths, err := filepath.Glob(harness.Path("examples/*.toml"))
	if err != nil || len(paths) != len(want) {
		t.Fatalf("the examples are %v (%v), want %d", paths, err, len(want))
	}
	for name, profiles := range want {
		for profile, ranks := range profiles {
			args := []string{"plan", "--json", "--topology", server, "--config", harness.Path("examples/" + name)}
			if profile != "" {
				args = append(args, "--profile", profile)
			}
			stdout, stderr, _ := call(nil, args...)
			var plan struct {
				Ranks []struct {
					CPUs string
					Env  map[string]string
				}
			}
			err := json.Unmarshal([]byte(stdout), &plan)
			var got []string
			for _, rank := range plan.Ranks {
				got = append(got, rank.CPUs+"x"+rank.Env["OMP_NUM_THREADS"])
			}
			if err != nil || strings.Join(got, " ") != ranks {
				t.Errorf("%s %s gives %v and %q, want %s", name, profile, got, stderr, ranks)
			}
		}
	}
}

func TestJobFileRefusalsNameTheLine(t *testing.T) {
	for text, cause := range map[string]string{
		"np = 1\nmap-by = 'banana'": "job.toml:2: map-by banana: ",
		"\n\nallowed = [0, 1]":      "job.toml:3: allowed is only for `gorun plan`",
	} {
		_, stderr, status := call(os.Environ(), "--config", harness.SaveJobFile(t, text), "true")
		if status != 125 || !strings.Contains(stderr, cause) {
			t.Errorf("status %d and %q, want 125 and %q", status, stderr, cause)
		}
	}
}
