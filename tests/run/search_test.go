package run

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestALaunchSearchesPATHOnceForEachName(t *testing.T) {
	t.Parallel()
	empty, log := t.TempDir(), filepath.Join(t.TempDir(), "calls")
	harness.Gorun(t, "-np", "4", "--oversubscribe", "true", "argument").Env("PATH="+empty+":"+os.Getenv("PATH")).
		Under(testenv.Need(t, "strace"), "-f", "-e", "trace=%file", "-s", "4096", "-o", log).Run().WantStatus(0)
	calls, err := os.ReadFile(log)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"true", "argument", "ompi_info"} {
		if count := strings.Count(string(calls), `"`+empty+"/"+name+`"`); count != 1 {
			t.Errorf("%s was looked for %d times", name, count)
		}
	}
}
