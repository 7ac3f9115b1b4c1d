//go:build system

package system

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gorun/tests/internal/harness"
)

const keptTopology = "/dev/shm/gorun-topology-0"

// wantKept runs a step, and checks whether it used the kept topology or put another file in its place.
func wantKept(t *testing.T, want bool, step func()) {
	t.Helper()
	file, err := os.Open(keptTopology) // while it is open, no other file can have its inode
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	step()
	before, _ := file.Stat()
	if after, err := os.Stat(keptTopology); err != nil || os.SameFile(before, after) != want {
		t.Errorf("want the same file: %t (%v)", want, err)
	}
}

func TestTheKeptTopologyFollowsHotplug(t *testing.T) {
	probe := harness.Libgomp.Probe(t)
	splitSocket.run(t, func(t *testing.T) {
		launch := func(t *testing.T, masks harness.Masks) func() {
			return func() { gorun(t, "-np 2 --map-by numa:pe=2", probe).Run().WantStatus(0).WantMasks(masks) }
		}
		whole := harness.Masks{{"0,1", "2,3"}, {"4,5", "6,7"}}
		launch(t, whole)()
		wantKept(t, true, launch(t, whole))
		// Both cases have the same number of CPUs online, so only which CPUs are online tells their topologies apart.
		for cpu, masks := range map[int]harness.Masks{
			3: {{"0,1", "2"}, {"4,5", "6,7"}},
			4: {{"0,1", "2,3"}, {"5", "6,7"}},
		} {
			t.Run("offline", func(t *testing.T) {
				takeOffline(t, cpu)
				wantKept(t, false, launch(t, masks))
				wantKept(t, true, launch(t, masks))
			})
		}
		wantKept(t, false, launch(t, whole))
		files, _ := filepath.Glob("/dev/shm/gorun*-0*") // other tests have launched as other users
		if !slices.Equal(files, []string{keptTopology}) {
			t.Errorf("want one file, got %q", files)
		}
	})
}

func TestTheKeptTopologyHoldsNothingOfACgroup(t *testing.T) {
	probe := harness.Libgomp.Probe(t)
	splitSocket.run(t, func(t *testing.T) {
		local := func() *harness.Cmd { return gorun(t, "-np 2 --map-by numa:pe=2 --mem-bind local", probe) }
		_ = os.Remove(keptTopology) // there is none if this test is the machine's first
		inCgroup(t, local(), "cpuset.mems", "0").Run().WantStatus(125).WantStderr("rank 1 local memory")
		wantKept(t, true, func() {
			local().Run().WantStatus(0).WantMasks(harness.Masks{{"0,1", "2,3"}, {"4,5", "6,7"}})
			inCgroup(t, local(), "cpuset.mems", "1").Run().WantStatus(125).WantStderr("rank 0 local memory")
			inCpuset(t, gorun(t, "-np 2", probe), "2-5").Run().WantStatus(0).WantMasks(harness.Masks{{"2,3"}, {"4,5"}})
			inCpuset(t, gorun(t, "exec", probe), "1,6").Run().WantStatus(0).WantMasks(harness.Masks{{"1", "6"}})
			wantRefusal(t, inCpuset(t, gorun(t, "-np 1 --map-by core --cpu-set os:0", probe), "2-5"), "cgroup")
		})
	})
}

func TestAFullDevShmCostsOnlyTheDiscovery(t *testing.T) {
	probe := harness.Libgomp.Probe(t)
	splitSocket.run(t, func(t *testing.T) {
		const script = `mount -t tmpfs -o size=4k full /dev/shm; echo >/dev/shm/filler; "$@"
			[ "$(ls /dev/shm)" = filler ]`
		gorun(t, "exec --cpu-set 1", probe).Under("unshare", "-m", "sh", "-ec", script, "sh").Run().
			WantStatus(0).WantMasks(harness.Masks{{"2,3"}})
	})
}
