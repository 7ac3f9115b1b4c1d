package run

import (
	"os"
	"path/filepath"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

const aliasOfA = "127.0.0.5"

// addAlias makes a host with HostA's files and the given CPUs, whose kernel calls it by another name.
func addAlias(t *testing.T, h harness.TwoHosts, alias, name, cpus string) {
	t.Helper()
	path := filepath.Join(h.Dir, alias)
	for _, err := range []error{
		os.Symlink(harness.HostA, path),
		os.WriteFile(path+".name", []byte(name), 0o600),
		os.WriteFile(path+".cpus", []byte(cpus), 0o600),
		os.WriteFile(filepath.Join(h.Dir, harness.HostA+".cpus"), []byte(cpus), 0o600),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestTwoNamesForOneMachineAreMerged(t *testing.T) {
	t.Parallel()
	h := harness.NewTwoHosts(t)
	addAlias(t, h, aliasOfA, harness.HostA, h.CPUs.Both())
	const both, advice = harness.HostA + "," + aliasOfA, harness.HostA + " and " + aliasOfA + " are one machine"
	for _, lease := range []string{"auto", "wait", "off"} {
		h.GorunOn(both, "--lease", lease, "--use-hwthread-cpus", h.CPUs.Probe).Run().WantStatus(0).
			WantMessages(0).WantMasks(harness.Masks{{h.CPUs.First}, {h.CPUs.Second}})
	}
	h.GorunOn(both, "--do-not-launch", "true").Run().WantStatus(0).WantStderr("note: " + advice)
	h.GorunOn(both, "-np", "3", "true").Run().WantStatus(125).WantStderr(advice, "2 slots", "this would work")

	const where = `echo $GORUN_RANK $(uname -n) $GORUN_LOCAL_SIZE`
	all := both + "," + harness.HostB
	h.GorunOn(all, "--use-hwthread-cpus", "sh", "-c", where).Run().WantStatus(0).
		WantLines("0 "+harness.HostA+" 2", "1 "+harness.HostA+" 2", "2 "+harness.HostB+" 1")
	ranks := "rank 0=+n2 slot=0\nrank 1=" + aliasOfA + " slot=0\nrank 2=+n0 slot=0\n"
	rankfile := filepath.Join(testenv.Tree(t, map[string]string{"ranks": ranks}), "ranks")
	h.GorunOn(all, "--oversubscribe", "--rankfile", rankfile, "sh", "-c", where).Run().WantStatus(0).
		WantLines("0 "+harness.HostB+" 1", "1 "+harness.HostA+" 2", "2 "+harness.HostA+" 2")
}

func TestTwoNamesForThisMachineAreMerged(t *testing.T) {
	t.Parallel()
	h := harness.NewTwoHosts(t)
	addAlias(t, h, aliasOfA, harness.Hostname(), h.CPUs.Both())
	for _, hosts := range []string{"localhost,127.0.0.1", "localhost," + aliasOfA, aliasOfA + ",localhost,127.0.0.1"} {
		cmd := h.GorunOn(hosts, "-np", "2", "--use-hwthread-cpus", "--lease", "wait", harness.Hello(t, "mpicc.openmpi"))
		cmd.Env("TMPDIR="+cmd.TempDir, "OMPI_MCA_btl=self,vader").Under("taskset", "-c", h.CPUs.Both())
		cmd.Run().WantStatus(0).WantMessages(0).WantMasks(harness.Masks{{h.CPUs.First}, {h.CPUs.Second}})
		if left := cmd.Leftovers(); len(left) > 0 {
			t.Errorf("left behind: %q", left)
		}
	}
}
