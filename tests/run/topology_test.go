package run

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestOnlyTheFirstLaunchDiscoversTheNode(t *testing.T) {
	t.Parallel()
	n := newOwnNode(t)
	launch := func(args ...string) bool {
		return harness.Discovers(t, func(strace ...string) *harness.Cmd {
			return n.as("here", harness.Gorun(t, args...).Under(strace[0], strace[1:]...))
		})
	}
	if !launch("exec", "true") {
		t.Error("the first launch did not discover the node")
	}
	if harness.Command(t, "mountpoint", "-q", "/sys/devices/system/cpu").Run().Status == 0 {
		t.Skip("nothing is kept in a container with its own view of the CPUs")
	}
	if launch("exec", "true") || launch("-np", "2", "--oversubscribe", "true") {
		t.Error("a later launch discovered the node")
	}
}
