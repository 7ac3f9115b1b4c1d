package run

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/sys/procfs"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// An ownNode is a /dev/shm and a TMPDIR that no other test uses. It has no XDG_RUNTIME_DIR, as under a scheduler.
type ownNode struct {
	t        *testing.T
	shm, tmp string
}

func newOwnNode(t *testing.T) ownNode {
	t.Helper()
	testenv.Need(t, "unshare")
	n := ownNode{t, harness.ShortTempDir(t), harness.ShortTempDir(t)}
	if err := os.Chmod(n.shm, 0o777|os.ModeSticky); err != nil {
		t.Fatal(err)
	}
	return n
}

func (n ownNode) as(host string, cmd *harness.Cmd) *harness.Cmd {
	const enter = `mount --bind "$0" /dev/shm; hostname "$1"; shift; exec "$@"`
	return cmd.Env("TMPDIR="+n.tmp, "XDG_RUNTIME_DIR=", "OMP_NUM_THREADS=1").
		Under("unshare", "--map-root-user", "--mount", "--uts", "sh", "-ec", enter, n.shm, host)
}

// start starts a rank that has made its directory in /dev/shm, by greeting the PMI server.
func (n ownNode) start(host string) *harness.Process {
	n.t.Helper()
	const rank = `echo cmd=init pmi_version=1 pmi_subversion=1 >&3; read -r _ <&3; echo ready; exec sleep 1000`
	job := n.as(host, harness.Gorun(n.t, "-np", "1", "sh", "-c", rank)).Start()
	job.AwaitStdout("ready", 1)
	return job
}

func (n ownNode) launch(host string) {
	n.t.Helper()
	n.as(host, harness.Gorun(n.t, "-np", "1", "true")).Run().WantStatus(0)
}

// files lists the node's files, except the kept topology, which may outlive a job.
func (n ownNode) files() []string {
	shared, _ := filepath.Glob(n.shm + "/*")
	shared = slices.DeleteFunc(shared, func(path string) bool { return path == n.shm+"/gorun-topology-0" })
	temporary, _ := filepath.Glob(n.tmp + "/*")
	return append(shared, temporary...)
}

func (n ownNode) awaitEmpty() {
	n.t.Helper()
	harness.Await(n.t, "the files to go", func() bool { return len(n.files()) == 0 })
}

// killWithCleanup kills a process as a scheduler does, so that nothing of it can run afterwards.
func killWithCleanup(t *testing.T, job *harness.Process) {
	t.Helper()
	var cleanup int
	harness.Await(t, "the clean-up process", func() bool {
		for _, cleanup = range procfs.Processes() {
			if stat, _ := procfs.ProcessStat(cleanup); stat.Parent == job.PID() && stat.Name == "job-cleanup" {
				return true
			}
		}
		return false
	})
	if err := syscall.Kill(cleanup, syscall.SIGKILL); err != nil {
		t.Fatal(err)
	}
	harness.Await(t, "its end", func() bool { stat, _ := procfs.ProcessStat(cleanup); return stat.State == 'Z' })
	job.Signal(syscall.SIGKILL)
	job.Wait()
}

func TestTheNextLaunchRemovesOnlyWhatADeadJobLeftOnItsNode(t *testing.T) {
	t.Parallel()
	n := newOwnNode(t)
	killWithCleanup(t, n.start("other"))
	living := n.start("here")
	others := n.files()
	killWithCleanup(t, n.start("here"))
	if left := n.files(); len(left) != len(others)+2 {
		t.Fatalf("want a directory more in each place than %q, got %q", others, left)
	}
	n.launch("here")
	if left := n.files(); !slices.Equal(left, others) {
		t.Errorf("want %q, got %q", others, left)
	}
	n.launch("other")
	living.Signal(syscall.SIGKILL)
	n.awaitEmpty()
}

func TestExecThatIsKilledWhileItWaitsLeavesNoSocket(t *testing.T) {
	t.Parallel()
	n, cpu := newOwnNode(t), harness.NewOpenMPRank(t, harness.Libgomp).First
	wait := func() *harness.Process {
		rank := n.as("here", harness.FluxRank(t, 0, cpu, "exec", "--sibling-wait", harness.Forever, "true")).Start()
		harness.Await(t, "the socket", func() bool {
			sockets, _ := filepath.Glob(n.shm + "/gorun-ranks-*/*")
			return len(sockets) == 1
		})
		return rank
	}
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		rank := wait()
		rank.Signal(signal)
		rank.Wait().WantStatus(128 + int(signal))
		n.awaitEmpty()
	}
	killWithCleanup(t, wait())
	n.launch("here")
	if left := n.files(); len(left) > 0 {
		t.Errorf("left behind: %q", left)
	}
}

// lockedDirectories returns the directories on which a process holds a lock.
func lockedDirectories(pid int) (dirs []os.FileInfo) {
	descriptors, _ := os.ReadDir(procfs.Path(pid, "fd"))
	for _, fd := range descriptors {
		details, _ := os.ReadFile(procfs.Path(pid, "fdinfo/"+fd.Name()))
		info, err := os.Stat(procfs.Path(pid, "fd/"+fd.Name()))
		if err == nil && info.IsDir() && strings.Contains(string(details), "lock:") {
			dirs = append(dirs, info)
		}
	}
	return dirs
}

// Whoever can open a directory can lock it, so a lease must be a lock on a directory that other users cannot open.
func TestLeasesAreOutOfOtherUsersReach(t *testing.T) {
	t.Parallel()
	n, cpu := newOwnNode(t), harness.NewOpenMPRank(t, harness.Libgomp).First
	if err := os.WriteFile(n.shm+"/gorun-leases-0", nil, 0o600); err != nil { // anyone can take the name first
		t.Fatal(err)
	}
	for _, runtimeDir := range []string{"", "/dev/shm"} {
		job := func(args ...string) *harness.Cmd {
			return n.as("here", harness.Gorun(t, args...).Flags("-np", "1").
				Under("taskset", "-c", cpu, "env", "XDG_RUNTIME_DIR="+runtimeDir))
		}
		holder := job("sh", "-c", "echo ready; exec sleep 1000").Start()
		holder.AwaitStdout("ready", 1)
		if dirs := lockedDirectories(holder.PID()); len(dirs) != 1 || dirs[0].Mode().Perm() != 0o700 {
			t.Errorf("want a lock on one private directory, got %v", dirs)
		}
		for range 2 { // the end of the first job must not remove the directory of leases
			job("--summary", "true").Run().WantStatus(0).WantStderr(fmt.Sprint("process ", holder.PID()))
		}
		holder.Signal(syscall.SIGTERM)
		holder.Wait()
		if left := n.files(); len(left) != 1 {
			t.Errorf("want only the file that took the name, got %q", left)
		}
	}
}

func TestAJobWarnsWhenEveryNameOfItsDirectoriesIsTaken(t *testing.T) {
	t.Parallel()
	n := newOwnNode(t)
	for _, first := range []string{"/gorun-leases-0", "/gorun-jobs-0"} {
		for i := range 100 {
			name := strings.TrimSuffix(fmt.Sprint(first, ".", i), ".0")
			if err := os.WriteFile(n.shm+name, nil, 0o600); err != nil {
				t.Fatal(err)
			}
		}
	}
	const noLeases = "warning: leases do not work on here"
	n.as("here", harness.Gorun(t, "-np", "1", "true")).Run().WantStatus(0).
		WantStderr(noLeases, "/dev/shm/gorun-leases-0 and the 99 names", "its files will stay on here")
	unleased := n.as("here", harness.Gorun(t, "--lease", "off", "-np", "1", "true")).Run().WantStatus(0)
	if strings.Contains(unleased.Stderr, noLeases) {
		t.Errorf("a job that wants no lease printed %q", unleased.Stderr)
	}
}
