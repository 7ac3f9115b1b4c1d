//go:build system

package cluster

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"gorun/tests/internal/harness"
)

// pastTheGrace is more seconds than ranks have outside a batch job.
const pastTheGrace = 7

// With linuxproc, Slurm signals every process of a step. With pgid, as with cgroup, the ranks are left out.
func TestSlurmsSignalsReachEachRankOnce(t *testing.T) {
	const rtMin = 34
	signals := []syscall.Signal{
		syscall.SIGUSR1, syscall.SIGALRM, syscall.SIGURG, syscall.SIGPROF, syscall.SIGXCPU, syscall.SIGABRT,
		rtMin, rtMin + 1,
	}
	for _, tracker := range []string{"linuxproc", "pgid"} {
		for _, nodes := range []int{1, 2} {
			t.Run(fmt.Sprint(tracker, " on ", nodes), func(t *testing.T) {
				t.Parallel()
				c, ranks := newCluster(t, "CPUS=2", "PROCTRACK="+tracker), harness.NewCheckpoint(t, 2, pastTheGrace)
				job := c.submit(t, fmt.Sprint("-n2 -N", nodes), "$gorun "+ranks.Line())
				ranks.Await("ready")
				for _, sig := range signals {
					job.scancel(t, fmt.Sprint("--signal=", int(sig)))
					ranks.AwaitSignal(sig)
				}
				job.scancel(t, "") // the script dies of this
				ranks.Await("saved")
				job.output(t)
				ranks.WantOnceEach(append(signals, syscall.SIGTERM)...)
				c.awaitNothingLeft(t)
			})
		}
	}
}

func TestRanksHaveTheTimeThatSlurmGivesThem(t *testing.T) {
	for name, test := range map[string]struct{ script, scancel string }{
		"a warning to the steps":  {`$gorun %s; echo status $?`, "--signal=TERM"},
		"a warning to the script": {`$gorun %s & trap "kill $!" TERM; wait; wait $!; echo status $?`, "-b -s TERM"},
		"a wrapper that dies":     {`$gorun sh -c '%s; :'; echo status $?`, "--signal=TERM"},
		"a script with a trap":    {`trap : TERM; $gorun %s; echo status $?`, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, ranks := newCluster(t, "CPUS=2", "PROCTRACK=pgid"), harness.NewCheckpoint(t, 2, pastTheGrace)
			job := c.submit(t, "-N2 -n2", fmt.Sprintf(test.script, ranks.Line()))
			ranks.Await("ready")
			job.scancel(t, test.scancel)
			if output := job.output(t); strings.Count(output, "saved") != 2 || !strings.Contains(output, "status 143") {
				t.Errorf("want both checkpoints, and the status 143:\n%s", output)
			}
			ranks.WantOnceEach(syscall.SIGTERM)
		})
	}
}
