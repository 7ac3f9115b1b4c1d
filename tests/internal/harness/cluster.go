package harness

import (
	"os"
	"os/exec"
	"testing"

	"gorun/internal/testutil/testenv"
)

// A Cluster has the hosts head, n1, n2 and so on, which tests/tools/cluster makes of namespaces.
type Cluster struct {
	// Dir holds the configuration and the state of the hosts.
	Dir string
}

// NewCluster starts a cluster that lasts until the test ends. The settings are the tool's variables, as in NODES=3.
func NewCluster(t testing.TB, settings ...string) Cluster {
	t.Helper()
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root")
	}
	for _, program := range []string{"/usr/sbin/sshd", "ssh", "slurmctld", "slurmd", "srun", "munged", "ip", "nft"} {
		testenv.Need(t, program)
	}
	up := Command(t, Path("tests/tools/cluster")).Env(settings...)
	c := Cluster{up.TempDir + "/c"}
	t.Cleanup(func() {
		if log, err := exec.Command(Path("tests/tools/cluster"), "down", c.Dir).CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, log)
		}
	})
	up.Flags("up", c.Dir).Run().WantStatus(0)
	return c
}

// On makes a command run on a host.
func (c Cluster) On(host string, cmd *Cmd) *Cmd {
	return cmd.Under(Path("tests/tools/cluster"), "run", c.Dir, host)
}

// Shell runs a script on a host, which must succeed, and returns its standard output.
func (c Cluster) Shell(t testing.TB, host, script string) string {
	t.Helper()
	return c.On(host, Command(t, "sh", "-c", script)).Run().WantStatus(0).Stdout
}

// AwaitFreeNodes waits for the jobs that are still ending, each of which would keep a new job off its nodes.
func (c Cluster) AwaitFreeNodes(t testing.TB) {
	t.Helper()
	c.Shell(t, "head", `while [ -n "$(squeue -h -t COMPLETING)" ]; do sleep 0.05; done`)
}

// AwaitNothingLeft waits until no host has a process or shared memory of a job.
func (c Cluster) AwaitNothingLeft(t *testing.T) {
	t.Helper()
	const leftovers = `ps -eo stat=,comm=,args= | grep -E '^[^Z][^ ]* +(gorun|job-cleanup|srun|ssh) |sleep 9[9]9'
		ls --ignore="gorun-topology-$(id -u)" /dev/shm`
	for _, host := range []string{"head", "n1", "n2", "n3"} {
		Await(t, "a clean "+host, func() bool { return c.Shell(t, host, leftovers) == "" })
	}
}
