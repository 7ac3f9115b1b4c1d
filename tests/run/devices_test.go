package run

import (
	"os"
	"testing"

	"gorun/tests/internal/harness"
)

func TestAgentsFindTheirDevices(t *testing.T) {
	t.Parallel()
	devices, _ := os.ReadDir("/sys/bus/pci/devices")
	lacks := "has no PCI device"
	if len(devices) > 0 {
		lacks = "has no device ffff:ff:1f.7; it has "
	}
	h := harness.NewTwoHosts(t)
	for _, gorun := range []func(...string) *harness.Cmd{
		func(args ...string) *harness.Cmd { return harness.Gorun(t, args...) },
		func(args ...string) *harness.Cmd { return h.GorunOn(harness.HostA, args...) },
	} {
		gorun("-n", "1", "-bind-to", "pci:ffff:ff:1f.7", "true").Run().WantStatus(125).WantStderr(lacks)
	}
}
