//go:build system

package cluster

import (
	"path/filepath"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestTheNextLaunchRemovesWhatAKilledStepLeft(t *testing.T) {
	via := transport{harness.NewCluster(t, "CPUS=2"), true}
	const rank = `echo cmd=init pmi_version=1 pmi_subversion=1 >&3; read -r _ <&3; echo ready; exec sleep 999`
	cmd := via.gorun(t, "sh", "-c", rank)
	job := cmd.Start()
	job.AwaitStdout("ready", 6)
	via.Shell(t, "head", "scancel $(squeue -h -o %i).0")
	if result := job.Wait(); result.Status == 0 {
		t.Errorf("the job succeeded\n%s", result)
	}
	// The nodes share TMPDIR. Slurm kills one process after another, so a clean-up process may get its work done.
	directories := func() []string {
		found, _ := filepath.Glob(cmd.TempDir + "/gorun-*")
		return found
	}
	for _, host := range []string{"n1", "n2", "n3"} {
		harness.Await(t, "the step's end on "+host, func() bool {
			const ours = `ps -eo stat=,comm= | grep -E '^[^Z][^ ]* +(gorun.*|job-cleanup|exe)$' || :`
			return via.Shell(t, host, ours) == ""
		})
		before, own := directories(), strings.Count(via.Shell(t, host, "ls /dev/shm"), "gorun-jobs")
		t.Logf("%s has %d of the directories %q", host, own, before)
		via.On(host, harness.Gorun(t, "-np", "1", "true")).Run().WantStatus(0)
		if after := directories(); len(after) != len(before)-own {
			t.Errorf("a launch on %s left %q of %q", host, after, before)
		}
	}
	if left := directories(); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
	via.AwaitNothingLeft(t)
}

func TestANameAnAddressAndALoginForOneHostAreMerged(t *testing.T) {
	c := harness.NewCluster(t, "SLURM=no")
	cmd := harness.Gorun(t, "-H", "n1,10.77.0.1,n2,root@n2", "--lease", "off", "--oversubscribe", "--summary",
		"sh", "-c", "echo $GORUN_RANK $(uname -n) $GORUN_LOCAL_SIZE")
	result := c.On("head", cmd).Run().WantStatus(0).
		WantStderr("n1 and 10.77.0.1 are one machine", "n2 and root@n2 are one machine")
	result.WantLines("0 n1 2", "1 n1 2", "2 n2 2", "3 n2 2")
	c.AwaitNothingLeft(t)
}
