package run

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestUnderSrunsNameTheOtherTasksOutliveOneThatFails(t *testing.T) {
	t.Parallel()
	// Rank 1 goes on only once gorun has collected rank 0.
	const script = `cd "$TMPDIR"; if [ "$GORUN_RANK" = 0 ]; then echo $$ >new; mv new pid; exit 2; fi
		until [ -e pid ] && ! kill -0 "$(cat pid)" 2>/dev/null; do sleep 0.01; done; sleep 0.2; echo done; exit 1`
	farm := func(flags ...string) harness.Result {
		return harness.Gorun(t, append([]string{"srun", "-n", "2", "-O"}, flags...)...).Then("sh", "-c", script).
			Env("TMPDIR=" + t.TempDir()).Run()
	}
	farm().WantStatus(2).WantMessages(2).WantStderr("rank 0", "status 2", "rank 1", "status 1").WantLines("done")
	farm("-K").WantStatus(2).WantMessages(1)
	farm("--wait", "5").WantStatus(2).WantMessages(1)
	harness.Gorun(t, "srun", "-n", "20", "-O", "false").Run().WantStatus(1).WantMessages(11).WantStderr("more ranks")
}

func TestReportPID(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "pid")
	job := harness.Gorun(t, "mpirun.openmpi", "--report-pid", path, "-np", "1", "true").Start()
	job.Wait().WantStatus(0)
	if written, err := os.ReadFile(path); strings.TrimSpace(string(written)) != strconv.Itoa(job.PID()) {
		t.Errorf("the file has %q (%v), want %d", written, err, job.PID())
	}
	harness.Gorun(t, "--report-pid", path+"/below", "-np", "1", "true").Run().WantStatus(125).
		WantStderr("--report-pid", "not a directory")
}

func TestALaunchersPathIsItsPrefixAndMustExist(t *testing.T) {
	t.Parallel()
	prefix := testenv.Tree(t, map[string]string{"bin/other": ""})
	harness.Gorun(t, prefix+"/bin/mpirun", "-np", "1", "true").Run().WantStatus(127).WantStderr("the launcher")
	if err := os.Symlink(testenv.Need(t, "orterun"), prefix+"/bin/mpirun"); err != nil {
		t.Fatal(err)
	}
	harness.Gorun(t, prefix+"/bin/mpirun", "-np", "1", "printenv", "LD_LIBRARY_PATH").Env("LD_LIBRARY_PATH=/old").Run().
		WantStatus(0).WantLines(prefix + "/lib:/old")
}

func TestAJobRunsAlthoughItsTMPDIRIsGone(t *testing.T) {
	t.Parallel()
	harness.Gorun(t, "-np", "1", "true").Env("TMPDIR=" + t.TempDir() + "/absent").Run().WantStatus(0).WantMessages(0)
}
