package harness

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/internal/sys/procfs"
)

// The names of the two hosts, and of a host that refuses connections. gorun takes them for other machines. They are
// loopback addresses, so an MPI library that looks up its host's name asks no name server.
const (
	HostA      = "127.0.0.2"
	HostB      = "127.0.0.3"
	AbsentHost = "127.0.0.4"
)

// TwoHosts runs real agents for HostA and HostB on this machine, through testdata/ssh. Each host has two slots,
// one CPU and a directory of its own. When the test ends, neither may have a process or a file left.
type TwoHosts struct {
	t    *testing.T
	Dir  string
	CPUs OpenMPRank
}

// NewTwoHosts sets up the hosts for one test.
func NewTwoHosts(t *testing.T) TwoHosts {
	t.Helper()
	h := TwoHosts{t: t, Dir: ShortTempDir(t), CPUs: NewOpenMPRank(t, Libgomp)}
	for host, cpu := range map[string]string{HostA: h.CPUs.First, HostB: h.CPUs.Second} {
		if err := os.Mkdir(filepath.Join(h.Dir, host), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(h.Dir, host+".cpus"), []byte(cpu), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Cleanup(h.AwaitNothingLeft)
	return h
}

// Gorun prepares a job on all four slots.
func (h TwoHosts) Gorun(args ...string) *Cmd {
	h.t.Helper()
	return h.GorunOn(HostA+":2,"+HostB+":2", args...)
}

// GorunOn prepares a job on a list of hosts, written as for -H.
func (h TwoHosts) GorunOn(hosts string, args ...string) *Cmd {
	h.t.Helper()
	cmd := Gorun(h.t, args...).Flags("--ssh", Path("tests/testdata/ssh"), "-H", hosts)
	// With no TMPDIR from the caller, the ranks use their host's.
	return cmd.Env("TEST_HOSTS="+h.Dir, "TMPDIR="+filepath.Join(h.Dir, "absent"))
}

// Shell prepares a job whose ranks run a script: ranks 0 and 1 on HostA, and 2 and 3 on HostB.
func (h TwoHosts) Shell(script string, args ...string) *Cmd {
	h.t.Helper()
	return h.Gorun(append([]string{"--oversubscribe", "sh", "-c", script, "sh"}, args...)...)
}

// MPI is Gorun for an MPI program. It keeps the libraries' traffic on loopback, and lets ranks that share a CPU take
// turns. UCX sees a single machine, so it is kept from reading the memory of the other host's processes, which may be
// in another user namespace.
func (h TwoHosts) MPI(args ...string) *Cmd {
	h.t.Helper()
	return h.Gorun(args...).Flags("--oversubscribe").Env("OMPI_MCA_btl=self,vader,tcp", "UCX_TLS=^posix,cma",
		"OMPI_MCA_btl_tcp_if_include=lo", "UCX_NET_DEVICES=lo", "FI_TCP_IFACE=lo", "OMPI_MCA_mpi_yield_when_idle=1")
}

// processes finds agents, ranks and their descendants by the host's directory in their environment.
func (h TwoHosts) processes() []int {
	onAHost := func(variable string) bool { return strings.HasPrefix(variable, "XDG_RUNTIME_DIR="+h.Dir+"/") }
	return slices.DeleteFunc(procfs.Processes(), func(pid int) bool {
		return !slices.ContainsFunc(procfs.Environ(pid), onAHost)
	})
}

// AwaitNothingLeft waits for the hosts' processes to end, and fails the test if they have left a file.
func (h TwoHosts) AwaitNothingLeft() {
	h.t.Helper()
	Await(h.t, "the hosts' processes to end", func() bool { return len(h.processes()) == 0 })
	if left, _ := filepath.Glob(filepath.Join(h.Dir, "*", "*")); len(left) > 0 {
		h.t.Errorf("left behind: %q", left)
	}
}

// StartSleepers starts four ranks that each have a child and a daemon. It returns the id of HostB's agent too.
func (h TwoHosts) StartSleepers() (job *Process, agent int) {
	h.t.Helper()
	job = h.Shell(`sleep 1000 & setsid -f sleep 1000 >&- 2>&-; echo rank $GORUN_RANK agent $PPID; wait`).Start()
	job.AwaitStdout("\n", 4)
	_, line, _ := strings.Cut(job.Stdout(), "rank 3 agent ")
	if _, err := fmt.Sscan(line, &agent); err != nil {
		h.t.Fatalf("%v: %s", err, job.Stdout())
	}
	// AwaitNothingLeft proves something only if it can find the processes while they live.
	if found := h.processes(); len(found) < 2+4*3 || !slices.Contains(found, agent) {
		h.t.Fatalf("the hosts have only the processes %v", found)
	}
	return job, agent
}
