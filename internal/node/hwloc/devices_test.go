package hwloc_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"gorun/internal/lists"
	"gorun/internal/node/hwloc"
	"gorun/internal/testutil/testenv"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func TestAFileGivesDevicesAndTheirDistances(t *testing.T) {
	topology, _, err := hwloc.FromFile("testdata/devices.xml") // its four NUMA nodes form a ring
	if err != nil {
		t.Fatal(err)
	}
	kinds := []placement.DeviceKind{
		placement.NetworkInterface, placement.OpenFabrics, placement.GPUDevice, placement.PCIDevice,
	}
	for name, want := range map[string]string{
		"eno1":         "network interface 0-3 [0 1 3 2]",
		"mlx5_0":       "OpenFabrics device 4-7 [1 0 2 3]",
		"gpu8":         "GPU 8-11 [2 1 3 0]",
		"0000:c1:00.0": "PCI device 12-15 [3 0 2 1]",
	} {
		device, _ := topology.Device(name, kinds...)
		ids := lists.Map(topology.NUMAByDistance(device), func(n placement.NUMANode) cpuset.NUMANode { return n.ID })
		if got := fmt.Sprintf("%s %s %v", device.Kind, device.CPUs, ids); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestThisMachineHasTheDevicesOfItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "node.xml")
	lstopo := exec.Command(testenv.Need(t, "lstopo-no-graphics"), "--disallowed", "--whole-io", path)
	lstopo.Env = []string{"HWLOC_PLUGINS_PATH=/dev/null"}
	if err := lstopo.Run(); err != nil {
		t.Fatal(err)
	}
	want, _, err := hwloc.FromFile(path)
	if err != nil {
		t.Fatal(err)
	}
	plain, _, err := hwloc.Discover()
	if err != nil || plain.Devices != nil {
		t.Fatalf("unasked, discovery gives %v and %v", plain, err)
	}
	got, err := hwloc.WithDevices(plain)
	if err != nil || !slices.Equal(got.Devices, want.Devices) || !slices.Equal(got.Distances, want.Distances) {
		t.Errorf("got %v and %v, want %v", got, err, want)
	}
}
