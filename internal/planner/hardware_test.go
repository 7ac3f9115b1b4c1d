package planner

import (
	"fmt"
	"reflect"
	"testing"

	"gorun/internal/rank/program"
	"gorun/internal/testutil/testmachine"
	"gorun/placement"
)

// gpuNode returns a node as its agent would report it: with a topology of its own, and GPUs of its own names.
func gpuNode(id int) placement.Node {
	node := testmachine.Server(2, 64, 2)
	node.Name = fmt.Sprint("n", id)
	t := node.Topology
	t.L1Caches, t.L2Caches, t.Efficiency, t.GPUVendor = t.Cores, t.Cores, t.Cores[0], placement.NVIDIA
	t.GPUs = []placement.GPU{{CPUs: t.Packages[0], UUID: fmt.Sprint("GPU-", id), Bus: fmt.Sprint(id)}}
	t.Devices = []placement.Device{{Kind: placement.NetworkInterface, Name: "ib0", CPUs: t.Packages[0]}}
	t.Dies, t.Distances = t.Packages, []int{10, 20, 20, 10}
	return node
}

func gpuJob(nodes int) Input {
	policy := placement.Policy{GPUUse: &placement.GPUUse{Closest: true}}
	job := Input{Programs: []program.Program{{Args: []string{"app"}}}}
	job.Request.Apps = []placement.App{{Policy: policy}}
	for id := range nodes {
		job.Request.Nodes = append(job.Request.Nodes, gpuNode(id))
	}
	return job
}

func TestAllButGPUNamesTellsKindsApart(t *testing.T) {
	changes := map[string]func(*placement.Topology){
		"a GPU's id":   func(t *placement.Topology) { t.GPUs[0].ID++ },
		"a GPU's CPUs": func(t *placement.Topology) { t.GPUs[0].CPUs = t.Packages[1] },
	}
	for field := range reflect.TypeFor[placement.Topology]().Fields() {
		changes[field.Name] = func(t *placement.Topology) {
			reflect.ValueOf(t).Elem().FieldByIndex(field.Index).SetZero()
		}
	}
	for name, change := range changes {
		first, changed, like := gpuNode(0), gpuNode(1), gpuNode(2)
		change(changed.Topology)
		kindOf := Kinds([]placement.Node{first, changed, like})
		if kindOf[changed.Topology] != changed.Topology || kindOf[like.Topology] != first.Topology {
			t.Errorf("of three nodes, the one that differs in %s is not alone in its kind", name)
		}
	}
}

func TestNodesKeepTheirOwnGPUNames(t *testing.T) {
	layout, err := Plan(gpuJob(3))
	if err != nil {
		t.Fatal(err)
	}
	for id, node := range layout.Plan.Nodes {
		if got, want := node.Topology.GPUs[0].UUID, fmt.Sprint("GPU-", id); got != want {
			t.Errorf("%s has the GPU %s, not %s", node.Name, got, want)
		}
	}
}

func TestAlikeNodesArePlannedOnce(t *testing.T) {
	const more = 100
	one := allocationsOf(t, gpuJob(1))
	each := (allocationsOf(t, gpuJob(1+more)) - one) / more
	if each > one/20 {
		t.Errorf("the first node takes %d allocations, and each like it %d", one, each)
	}
}
