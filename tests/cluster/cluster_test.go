//go:build system

// Package cluster tests gorun across hosts that tests/tools/cluster makes of namespaces, with real sshd and Slurm.
package cluster

import (
	"fmt"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A transport is how a job gets two slots on each of n1 to n3.
type transport struct {
	harness.Cluster
	slurm bool
}

// gorun prepares a job on the head node. The id of gorun's process is saved in a file, where the method signal finds
// it.
func (via transport) gorun(t testing.TB, args ...string) *harness.Cmd {
	t.Helper()
	cmd := harness.Gorun(t, args...)
	if !via.slurm {
		cmd.Flags("-H", "n[1-3]:2")
	}
	cmd.Under("sh", "-c", `echo $$ >/run/gorun.pid; exec "$@"`, "sh")
	if via.slurm {
		cmd.Under("salloc", "-Q", "-N3", "-n6")
	}
	return via.On("head", cmd)
}

func (via transport) signal(t testing.TB, name string) {
	t.Helper()
	via.Shell(t, "head", "kill -"+name+" $(cat /run/gorun.pid)")
}

// forEachTransport gives each transport a cluster of its own.
func forEachTransport(t *testing.T, test func(*testing.T, transport)) {
	t.Run("ssh", func(t *testing.T) { test(t, transport{harness.NewCluster(t, "SLURM=no"), false}) })
	t.Run("slurm", func(t *testing.T) { test(t, transport{harness.NewCluster(t, "CPUS=2"), true}) })
}

// BenchmarkLaunch times the start of a rank on each host and one fence, beside Open MPI's mpirun.
func BenchmarkLaunch(b *testing.B) {
	fence := harness.Fence(b)
	mpirun := testenv.Need(b, "mpirun.openmpi")
	for _, hosts := range []int{3, 16, 64} {
		b.Run(fmt.Sprint(hosts), func(b *testing.B) {
			c := harness.NewCluster(b, "SLURM=no", fmt.Sprint("NODES=", hosts))
			var names []string
			for i := range hosts {
				names = append(names, fmt.Sprint("n", i+1))
			}
			args := []string{"-H", strings.Join(names, ","), "--bind-to", "none", fence, "all"}
			var ours, theirs harness.Timings
			for b.Loop() {
				ours.Run(c.On("head", harness.Gorun(b, args...)))
				theirs.Run(c.On("head", harness.Command(b, mpirun, args...).
					Flags("--allow-run-as-root", "--mca", "rtc", "^hwloc")))
			}
			b.ReportMetric(1000*ours.Median().Seconds()/float64(hosts), "ms/host")
			b.ReportMetric(ours.Median().Seconds()/theirs.Median().Seconds(), "of-mpirun")
		})
	}
}
