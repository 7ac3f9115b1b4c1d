//go:build system

package cluster

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"gorun/tests/internal/harness"
)

// pastTheGrace, in seconds, is longer than the grace period that ranks get outside a batch job.
const pastTheGrace = 7

// With proctrack/linuxproc, Slurm signals every process of a step. With pgid, as with cgroup, it signals the agents but
// not their ranks.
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
				c, ranks := harness.NewCluster(t, "CPUS=2", "PROCTRACK="+tracker),
					harness.NewCheckpoint(t, 2, pastTheGrace)
				job := submit(t, c, fmt.Sprint("-n2 -N", nodes), "$gorun "+ranks.Line())
				ranks.Await("ready")
				for _, sig := range signals {
					job.scancel(t, fmt.Sprint("--signal=", int(sig)))
					ranks.AwaitSignal(sig)
				}
				job.scancel(t, "") // the script dies of this
				ranks.Await("saved")
				job.output(t)
				ranks.WantOnceEach(append(signals, syscall.SIGTERM)...)
				c.AwaitNothingLeft(t)
			})
		}
	}
}

func TestRanksHaveTheTimeThatSlurmGivesThem(t *testing.T) {
	for name, test := range map[string]struct{ script, scancel, status string }{
		"a warning to the steps":  {`$gorun %s`, "--signal=TERM", "0"},
		"a warning to the script": {`$gorun %s & trap "kill $!" TERM; wait; wait $!`, "-b -s TERM", "143"},
		"a wrapper that dies":     {`$gorun sh -c '%s; :'`, "--signal=TERM", "143"},
		"a script with a trap":    {`trap : TERM; $gorun %s`, "", "0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, ranks := harness.NewCluster(t, "CPUS=2", "PROCTRACK=pgid"), harness.NewCheckpoint(t, 2, pastTheGrace)
			job := submit(t, c, "-N2 -n2", fmt.Sprintf(test.script, ranks.Line())+"; echo status $?")
			ranks.Await("ready")
			job.scancel(t, test.scancel)
			output := job.output(t)
			if strings.Count(output, "saved") != 2 || !strings.HasSuffix(output, "status "+test.status+"\n") {
				t.Errorf("want both checkpoints, and the status %s:\n%s", test.status, output)
			}
			ranks.WantOnceEach(syscall.SIGTERM)
		})
	}
}

func TestAWarningDoesNotHideTheSIGTERMThatFollows(t *testing.T) {
	t.Parallel()
	c, ranks := harness.NewCluster(t, "CPUS=2", "PROCTRACK=pgid"), harness.NewCheckpoint(t, 1, pastTheGrace)
	job := submit(t, c, "-n1", "$gorun "+ranks.Line())
	ranks.Await("ready")
	job.scancel(t, "--signal=TERM")
	ranks.AwaitSignal(syscall.SIGTERM)
	time.Sleep(2 * time.Second) // or gorun would take the two signals for one request
	job.scancel(t, "")
	ranks.Await("signal 15\nsignal 15\nsaved")
}

func TestRanksThatAreNoStepGetSlurmsSignals(t *testing.T) {
	t.Parallel()
	c, ranks := harness.NewCluster(t, "CPUS=2", "PROCTRACK=pgid"), harness.NewCheckpoint(t, 2, pastTheGrace)
	job := submit(t, c, "-N1 -n2", "nice /usr/bin/time $gorun true; nice /usr/bin/time $gorun "+ranks.Line())
	ranks.Await("ready")
	harness.Await(t, "the step that listens", func() bool {
		return strings.Contains(c.Shell(t, "head", "squeue --steps --jobs "+job.id), job.id+".1 ")
	})
	time.Sleep(time.Second) // nothing shows when the step has begun to listen for signals
	job.scancel(t, "--signal=USR1")
	ranks.AwaitSignal(syscall.SIGUSR1)
	job.scancel(t, "--signal=TERM")
	ranks.Await("saved")
	job.output(t)
	ranks.WantOnceEach(syscall.SIGUSR1, syscall.SIGTERM)
	c.AwaitNothingLeft(t)
}
