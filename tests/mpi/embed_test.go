package mpi

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// buildInOwnModule builds testdata/embed as a user would, and as if from another commit than gorun.
func buildInOwnModule(t *testing.T) string {
	t.Helper()
	read := func(path string) string {
		text, err := os.ReadFile(harness.Path(path))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	module := strings.Replace(read("go.mod"), "module gorun", "module embedder", 1) +
		fmt.Sprintf("require gorun v0.0.0\nreplace gorun => %q\n", harness.Path("."))
	dir := testenv.Tree(t, map[string]string{
		"go.mod": module, "go.sum": read("go.sum"), "main.go": read("tests/testdata/embed/main.go"),
	})
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-X gorun/internal/version.commit=another")
	build.Dir = dir
	if output, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(dir, "embedder")
}

func TestAProgramOfAnotherModuleRunsMPIJobs(t *testing.T) {
	embedder, ring := buildInOwnModule(t), harness.OpenMPI4.Compile(t, "ring")
	h := harness.NewTwoHosts(t)
	for _, host := range []string{"localhost", harness.HostA} {
		cmd := harness.Command(t, embedder, harness.Path("tests/testdata/ssh"), harness.Binary(t), host, ring)
		result := cmd.Env("TEST_HOSTS="+h.Dir, "OMPI_MCA_btl=self,vader").Run().WantStatus(0)
		for text, count := range map[string]int{"flags 0\n": 1, "sum=1 node=2": 2, "exit code 0 on " + host: 2} {
			if strings.Count(result.Stdout, text) != count {
				t.Errorf("want %q %d times\n%s", text, count, result)
			}
		}
		if left := cmd.Leftovers(); len(left) > 0 {
			t.Errorf("left behind: %q", left)
		}
	}
}
