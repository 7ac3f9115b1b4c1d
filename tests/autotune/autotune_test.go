//go:build system

package autotune

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/kballard/go-shellquote"

	"gorun/internal/lists"
	"gorun/tests/internal/harness"
)

// tuneScript tunes a shell script, whose arguments are a layout's ranks and threads, on two cores.
func tuneScript(t *testing.T, script string, flags ...string) *harness.Cmd {
	t.Helper()
	args := slices.Concat([]string{"autotune"}, flags, []string{"sh", "-c", script, "sh", "{ranks}", "{threads}"})
	return onTwoCoresForTuning(t, args...)
}

func onTwoCoresForTuning(t *testing.T, args ...string) *harness.Cmd {
	t.Helper()
	return harness.Gorun(t, args...).Dir(t.TempDir()).
		Under("taskset", "-c", harness.NewOpenMPRank(t, harness.Libgomp).Both())
}

func TestAutotuneFindsTheBestAndSavesAJobThatRunsIt(t *testing.T) {
	const script = `echo "cost 1"; echo "cost $((100*$1/$2))."; echo "has $OMP_NUM_THREADS threads on $(nproc) of $1"`
	saved, image := filepath.Join(t.TempDir(), "job.toml"), filepath.Join(t.TempDir(), "bars.svg")
	cmd := tuneScript(t, script, "--metric", `cost ([0-9.]+)`, "--json", "--save", saved, "--svg", image)
	result := cmd.Run().WantStatus(0).WantStderr("to run it: gorun ", " left]")
	tuning := result.Tuning()
	if !tuning.Decided || tuning.Best.String() != "1x2" || fmt.Sprint(tuning.Layouts) != "[2x1 1x2 1x1 2x2]" {
		t.Fatal(result)
	}
	runs := lists.Sum(tuning.Layouts, func(l harness.TunedLayout) int { return len(l.Figures) })
	if logs, _ := os.ReadDir(filepath.Join(cmd.Exec.Dir, tuning.Output)); len(logs) != runs {
		t.Errorf("%d runs left the files %v", runs, logs)
	}
	if svg, err := os.ReadFile(image); !strings.Contains(string(svg), "The best is 1x2") {
		t.Errorf("the image: %v\n%s", err, svg)
	}

	_, typed, _ := strings.Cut(result.Stderr, "to run it: gorun ")
	printed, err := shellquote.Split(typed)
	if err != nil {
		t.Fatal(err)
	}
	for _, args := range [][]string{printed, {"--config", saved}} {
		again := onTwoCoresForTuning(t, args...).Run().WantStatus(0)
		if strings.Count(again.Stdout, "has 2 threads") != 1 {
			t.Error(again)
		}
	}
	tuneScript(t, script, "--save", saved).Run().WantStatus(125).WantStderr("exists; add --overwrite")
}

func TestAutotuneRecommendsTheSimplestOfEquals(t *testing.T) {
	result := tuneScript(t, "echo rate 5", "--metric", `rate (\d+)`, "--maximize").Run().WantStatus(0)
	for _, want := range []string{
		"cannot tell 3 layouts apart", "That is gorun's default", "####", "\ngorun -- sh -c ",
	} {
		if !strings.Contains(result.Stdout, want) {
			t.Errorf("want %q\n%s", want, result)
		}
	}
}

func TestAutotuneGoesOnPastLayoutsThatFail(t *testing.T) {
	for failure, want := range map[string]string{
		"exit 3": "failed with status 3", "exit 0": "printed nothing that matches", "exec sleep 999": "status 124",
	} {
		t.Run(failure, func(t *testing.T) {
			script := fmt.Sprintf(`[ $1 = 1 ] || %s; echo "cost $2"`, failure)
			result := tuneScript(t, script, "--metric", `cost (\d+)`, "--json", "--timeout", "3").Run().WantStatus(0)
			tuning := result.Tuning()
			failed := tuning.Layouts[0]
			if tuning.Best.String() != "1x1" || failed.Failure == nil || !strings.Contains(*failed.Failure, want) {
				t.Errorf("want 1x1, and %q of 2x1\n%s", want, result)
			}
		})
	}
	tuneScript(t, "exit 7").Run().WantStatus(7).WantStderr("no layout gave a figure")
}

func TestAutotuneStopsARunThatIsFarSlowerThanTheBest(t *testing.T) {
	result := tuneScript(t, "[ $2 = 1 ] || exec sleep 999", "--json").Run().WantStatus(0)
	tuning := result.Tuning()
	slow := tuning.Layouts[1]
	if tuning.Best.Threads != 1 || slow.Failure == nil || !strings.Contains(*slow.Failure, "stopped after") {
		t.Error(result)
	}
}

func TestAutotuneReportsWhatItLearntWhenInterrupted(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
		const script = `[ $1 = 2 ] || { touch hangs; exec sleep 999; }; echo cost 4`
		cmd := tuneScript(t, script, "--metric", `cost (\d+)`, "--json", "--save", "job.toml")
		running := cmd.Start()
		exists := func(name string) bool {
			_, err := os.Stat(filepath.Join(cmd.Exec.Dir, name))
			return err == nil
		}
		harness.Await(t, "the second layout", func() bool { return exists("hangs") })
		running.Signal(signal)
		result := running.Wait().WantStatus(128 + int(signal))
		tuning := result.Tuning()
		if tuning.Decided || tuning.Best.String() != "2x1" || tuning.Layouts[1].Failure != nil || !exists("job.toml") {
			t.Error(result)
		}
	}
}

func TestAutotuneSaysThatAnotherJobHeldTheCPUs(t *testing.T) {
	leases := "XDG_RUNTIME_DIR=" + t.TempDir()
	other := onTwoCoresForTuning(t, "-np", "2", "sh", "-c", "echo up; exec sleep 999").Env(leases).Start()
	other.AwaitStdout("up", 2)
	result := tuneScript(t, "echo cost $(($1 == 2 ? 1 : 9))", "--metric", `cost (\d+)`).Env(leases).Run()
	if !strings.Contains(result.WantStatus(0).WantStderr("beside another job").Stdout, "the figures may mislead") {
		t.Error(result)
	}
	other.Signal(syscall.SIGTERM)
	other.Wait()
}

func TestAutotuneGivesEveryRunTheInput(t *testing.T) {
	result := tuneScript(t, "cat", "--metric", `cost (\d+)`, "--json").Stdin("cost 9\n").Run().WantStatus(0)
	for _, layout := range result.Tuning().Layouts {
		if len(layout.Figures) < 2 || layout.Failure != nil {
			t.Error(result)
		}
	}
}

func TestAutotuneListsTheLayoutsOfAnotherMachine(t *testing.T) {
	list := func(flags ...string) []harness.TunedLayout {
		return harness.Gorun(t, append([]string{"autotune", "--do-not-launch", "--json"}, flags...)...).Run().
			WantStatus(0).Tuning().Layouts
	}
	const machine = "package:2 numa:1 core:4 pu:2"
	if got := fmt.Sprint(list("--topology", machine, "-np", "2")); got != "[2x4 2x8 2x2]" {
		t.Errorf("with two ranks: %s", got)
	}
	perGPU := func(l harness.TunedLayout) bool { return slices.Contains(l.Flags, "--ntasks-per-gpu") }
	if got := list("--topology", harness.Path("examples/four-gpus.xml")); !slices.ContainsFunc(got, perGPU) {
		t.Errorf("none of %v has ranks per GPU", got)
	}
}

func TestAutotuneRefusals(t *testing.T) {
	for line, want := range map[string]string{
		"":                            "no program to run",
		"--maximize true":             "needs a --metric",
		"--metric [0-9]+ true":        "in parentheses",
		"--metric ( true":             "missing closing",
		"--budget soon true":          "such as 90",
		"--topology core:4 true":      "add --do-not-launch",
		"--save missing/job.toml env": "cannot write",
		"-np 1 true : -np 1 true":     "tunes one program",
	} {
		harness.Gorun(t, append([]string{"autotune"}, strings.Fields(line)...)...).Dir(t.TempDir()).Run().
			WantStatus(125).WantStderr(want)
	}
	harness.Gorun(t, "autotune", "--config", "/dev/stdin").Dir(t.TempDir()).Stdin(`command = "true"`).Run().
		WantStatus(125).WantStderr("is a pipe")
	harness.Gorun(t, "--budget", "5", "true").Run().WantStatus(125).WantStderr("only for `gorun autotune`")
}

func TestAutotuneKeepsLendingWhereItWins(t *testing.T) {
	borrow := harness.OpenMPI4.CompileFile(t, "tests/testdata/mpi/borrow.c", "-fopenmp")
	saved := filepath.Join(t.TempDir(), "job.toml")
	result := onTwoCoresForTuning(t, "autotune", "--use-hwthread-cpus", "-np", "2", "--metric", `reached (\d+)`,
		"--maximize", "--json", "--save", saved, borrow, "0", "0").Run().WantStatus(0)
	if tuning := result.Tuning(); !tuning.Decided || !slices.Equal(tuning.Best.Flags, []string{"--lend"}) {
		t.Fatal(result)
	}
	again := onTwoCoresForTuning(t, "--config", saved).Run().WantStatus(0)
	if !strings.Contains(again.Stdout, "reached 2") {
		t.Error(again)
	}
}

func TestAutotuneSoonGivesUpLendingThatGainsNothing(t *testing.T) {
	result := tuneScript(t, "echo cost $(($1 == 2 ? 100 : 900))", "--metric", `cost (\d+)`).Run().WantStatus(0)
	lending := regexp.MustCompile(`2x2 a rank per core, lending +3 `)
	if !lending.MatchString(result.Stdout) || !strings.Contains(result.Stdout, "The best is 2x1") ||
		!strings.Contains(result.Stdout, "No layout with --lend was clearly better") {
		t.Error(result)
	}
}
