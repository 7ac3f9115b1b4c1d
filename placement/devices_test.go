package placement_test

import (
	"testing"

	"gorun/internal/testutil/testmachine"
	"gorun/placement"
)

func TestAnotherJobCannotMoveARankFromItsDevice(t *testing.T) {
	node := testmachine.Server(2, 4, 1)
	packages := node.Topology.Packages
	node.Topology.Devices = []placement.Device{
		{Kind: placement.GPUDevice, Name: "gpu0", CPUs: packages[0]},
		{Kind: placement.GPUDevice, Name: "gpu1", CPUs: packages[1]},
	}
	node.Leases = []placement.Lease{{CPUs: packages[0], PID: 7}}
	gpus := placement.DeviceChoice{Kinds: []placement.DeviceKind{placement.GPUDevice}}
	policy := placement.Policy{Layout: placement.Strided{OverDevices: gpus, OfDevices: gpus}}
	request := placement.Request{Nodes: []placement.Node{node}, Apps: []placement.App{{Ranks: 1, Policy: policy}}}
	plan, err := placement.Map(request)
	if err != nil || plan.Ranks[0].Mask != packages[0] || plan.Contended == "" {
		t.Errorf("got %+v and %v, want the rank to share %s", plan, err, packages[0])
	}
}
