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

// withoutSlurm hides any cluster's srun from gorun.
func withoutSlurm(t *testing.T, args ...string) *harness.Cmd {
	return harness.Gorun(t, args...).Env("PATH="+t.TempDir(), "SLURM_CONF=/nonexistent")
}

func TestWithoutSlurmALineForSrunRunsHere(t *testing.T) {
	t.Parallel()
	withoutSlurm(t, "srun", "-lOn2", "--job", "7", "true").Run().WantStatus(125).WantStderr("unknown flag --job")
	withoutSlurm(t, "srun", "--bcast", "true").Run().WantStatus(125).WantStderr("--bcast", "only Slurm")
	withoutSlurm(t, "srun", "--pty", "-n1", "/bin/sh", "-c", "test -t 0").Run().WantStatus(0)
	withoutSlurm(t, "srun", "-lOn2", "--job-n", "x", "/bin/sh", "-c", "echo $GORUN_SIZE").Run().WantStatus(0).
		WantLines("0: 2", "1: 2")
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
