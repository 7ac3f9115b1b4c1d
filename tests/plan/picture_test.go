package plan

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func examplePlan(t *testing.T, flags ...string) *harness.Cmd {
	t.Helper()
	args := []string{"plan", "--topology", "package:2 numa:1 core:6 pu:2(indexes=2*12:1*2)", "-np", "2", "--map-by",
		"ppr:2:node:pe=2", "--cpu-set", "2,3,8,9"}
	return harness.Gorun(t, append(args, flags...)...)
}

func TestThePublishedPicturesAreCurrent(t *testing.T) {
	read := func(path string) string {
		content, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return string(content)
	}
	svg := filepath.Join(t.TempDir(), "plan.svg")
	result := examplePlan(t, "--svg", svg).Run().WantStatus(0)
	if read(svg) != read(harness.Path("docs/plan.svg")) {
		t.Error("docs/plan.svg is out of date: run the first command of docs/plans.md with --svg docs/plan.svg")
	}
	if !strings.Contains(read(harness.Path("docs/plans.md")), "\n"+result.Stdout+"```") {
		t.Errorf("docs/plans.md should show\n%s", result.Stdout)
	}
}

func TestAnUnwritableSVGIsAnError(t *testing.T) {
	for path, cause := range map[string]string{
		"/dev/full": "no space left", filepath.Join(t.TempDir(), "missing", "plan.svg"): "no such file",
	} {
		examplePlan(t, "--svg", path).Run().WantStatus(125).WantStderr("--svg", path, cause)
	}
}

func TestALargeNodeFitsEightyColumns(t *testing.T) {
	for _, flags := range []string{
		"-np 2 --map-by package --bind-to package", "-np 256 --map-by hwthread", "-np 3 --bind-to none",
	} {
		args := append([]string{"plan", "--topology", "package:2 numa:1 core:64 pu:2"}, strings.Fields(flags)...)
		picture := harness.Gorun(t, args...).Run().WantStatus(0).Stdout
		if !strings.Contains(picture, " 255 |") {
			t.Errorf("%s: the last CPU is not in\n%s", flags, picture)
		}
		for line := range strings.SplitSeq(picture, "\n") {
			if len(line) > 80 {
				t.Errorf("%s: too wide: %s", flags, line)
			}
		}
	}
}

func TestColourFollowsTheTerminalsVariables(t *testing.T) {
	for variable, want := range map[string]bool{
		"TERM=xterm": true, "NO_COLOR=": true, "NO_COLOR=1": false, "TERM=dumb": false,
	} {
		screen, terminal := harness.Terminal(t)
		command := examplePlan(t).Env(variable)
		command.Exec.Stdout = terminal
		process := command.Start()
		terminal.Close()
		shown, _ := io.ReadAll(screen) // a terminal's end is the error EIO
		process.Wait().WantStatus(0)
		if text := string(shown); strings.Contains(text, "\x1b[") != want || !strings.Contains(text, "{2,14},{3,15}") {
			t.Errorf("with %s the terminal got %q", variable, text)
		}
	}
}
