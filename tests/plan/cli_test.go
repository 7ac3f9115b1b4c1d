package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gorun/internal/spec"
)

// server has 2 packages of 6 cores of 2 threads; core 0 is kernel CPUs 0 and 12.
const server = "package:2 numa:1 l3:1 l2:6 core:1 pu:2(indexes=2*12:1*2)"

func TestBadInputIsRefusedBeforeAnyRankStarts(t *testing.T) {
	for flags, cause := range map[string]string{
		"--map-bye core":            "unknown flag --map-bye; did you mean --map-by?",
		"--map-by core:pe=0":        `pe: "0" is not a number`,
		"--map-by ppr:2":            "ppr:N:OBJECT",
		"--map-by banana":           `"banana" is not core,`,
		"--map-by core:fast":        `"fast" is not pe=N`,
		"--bind-to banana":          `"banana" is not core,`,
		"--cpu-set 3-1":             "reversed",
		"--cpu-set 0-99999999999":   "past the largest id",
		"--cpu-set 60000":           "names core 60000",
		"--cpu-set os:60000":        "kernel CPU 60000, which is not allowed",
		"--cpu-set=":                "empty",
		"--cpu-set 0 -np 2":         "cannot place 2 ranks",
		"-np 0":                     "not a number from 1",
		"-np 99999999999999999999":  "not a number from 1",
		"-np 20000 --oversubscribe": "past the limit",
		"--oversubscribe=yes":       "takes no value",
		"--topology core:2":         "only for `gorun plan`",
		"-x =1":                     "no name",
		"-x OMP_NUM_THREADS=many":   "OMP_NUM_THREADS",
	} {
		t.Run(flags, func(t *testing.T) {
			witness := filepath.Join(t.TempDir(), "started")
			stdout, stderr, status := call(os.Environ(), append(strings.Fields(flags), "touch", witness)...)
			if status != 125 || stdout != "" || !strings.HasPrefix(stderr, "gorun: ") ||
				!strings.Contains(stderr, cause) {
				t.Errorf("status %d and %q, want 125 and %q", status, stdout+stderr, cause)
			}
			if _, err := os.Stat(witness); err == nil {
				t.Error("a rank started")
			}
		})
	}
}

func TestRefusalNamesWhatLimitedTheCPUs(t *testing.T) {
	_, stderr, _ := call(nil, "plan", "--topology", server, "--allowed", "6-11", "--cpu-set", "0-2", "-np", "2",
		"--map-by", "slot:pe=2")
	for _, want := range []string{
		"2 ranks of 2 cores", "3 cores (kernel CPUs 6-8) of its 12", "the inherited mask and the CPU set",
	} {
		if !strings.Contains(stderr, want) {
			t.Errorf("%q lacks %q", stderr, want)
		}
	}
}

func TestSpellingsOfAFlagAgree(t *testing.T) {
	want, _, _ := call(nil, "plan", "--topology", server, "-np", "2", "--map-by", "core:pe=2", "--cpu-set", "4-7")
	if !strings.Contains(want, "{6,18},{7,19}") {
		t.Fatalf("the plan is %s", want)
	}
	for _, flags := range []string{
		"--np=2 -map-by=CORE:PE=2 --cpu-list 4,5,6,7 -- -program",
		"-n2 --map-by core,pe=2,pe-list=4,5,6-7 program -np 9",
	} {
		got, stderr, _ := call(nil, append([]string{"plan", "--topology", server}, strings.Fields(flags)...)...)
		if got != want {
			t.Errorf("%s gives\n%s%s", flags, got, stderr)
		}
	}
}

func TestHelpListsEveryFlagIn80Columns(t *testing.T) {
	help, _, status := call(nil, "--help")
	if status != 0 {
		t.Errorf("status %d", status)
	}
	for _, section := range spec.Sections() {
		for _, option := range section.Options {
			if !strings.Contains(help, "  "+spec.Flag(option.Name)) {
				t.Errorf("help lacks %s", option.Name)
			}
		}
	}
	for line := range strings.SplitSeq(help, "\n") {
		if len(line) > 80 {
			t.Errorf("too wide: %s", line)
		}
	}
}

func TestVersion(t *testing.T) {
	if stdout, _, status := call(nil, "--version"); status != 0 || !strings.HasPrefix(stdout, "gorun 0.") {
		t.Errorf("status %d, %q", status, stdout)
	}
}

func TestAPatternThatOverfillsItsObjectsNeedsPermission(t *testing.T) {
	args := []string{"--topology", server, "-np", "2", "--map-by", "ppr:2:core"}
	_, stderr, _ := call(nil, append([]string{"plan"}, args...)...)
	if !strings.Contains(stderr, "not every core has the 2 free cores") {
		t.Errorf("the refusal is %q", stderr)
	}
	planOf(t, nil, append(args, "--oversubscribe")...).checkRanks(t, []expectedRank{
		{CPUs: "0,12", Places: []byte(`"{0}"`)}, {CPUs: "0,12", Places: []byte(`"{12}"`)},
	})
}
