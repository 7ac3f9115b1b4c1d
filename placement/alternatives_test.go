package placement_test

import (
	"fmt"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gorun/internal/testutil/testmachine"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// threeNodes have four cores and two GPUs each, of which a lease like "0-1/0" holds some.
func threeNodes(leases string) (nodes []placement.Node, all []placement.NodeSlots) {
	for i, held := range strings.Fields(leases) {
		node := testmachine.Server(1, 4, 1)
		node.Name, node.Topology.GPUVendor = fmt.Sprint("n", i), placement.NVIDIA
		node.Topology.GPUs = []placement.GPU{{ID: 0, CPUs: node.Allowed}, {ID: 1, CPUs: node.Allowed}}
		cpus, gpus, _ := strings.Cut(held, "/")
		ids, _ := cpuset.Parse[cpuset.GPU](gpus)
		node.Leases = []placement.Lease{{CPUs: testmachine.CPUs(cpus), GPUs: ids, PID: 4242}}
		nodes, all = append(nodes, node), append(all, placement.NodeSlots{Node: placement.NodeID(i)})
	}
	return nodes, all
}

func TestJobsGoWhereThereIsRoom(t *testing.T) {
	oneOfNode := &placement.GPUUse{PerNode: 1, All: true}
	listed := &placement.GPUUse{Sets: []cpuset.GPUs{cpuset.Of[cpuset.GPU](0)}}
	for _, c := range []struct {
		leases                   string
		ranks, nodes, cpus, gpus int
		use                      *placement.GPUUse
		want                     string
	}{
		{"0-2/ / /", 1, 0, 1, 0, nil, "n0:3/"},
		{"0-3/ 0-3/ 0/", 1, 0, 1, 0, nil, "n2:1/"},
		{"0-2/ 0-2/ 1-2/", 1, 0, 2, 0, nil, "n2:0,3/"},
		{"0-2/ 0-2/ 0-2/", 1, 0, 2, 0, nil, "contended n0:0-1/"},
		{"0-2/ 0-3/ 0-1/", 3, 0, 1, 0, nil, "n0:3/ n2:2/ n2:3/"},
		{"0-2/ 0-2/ 0-1/", 2, 1, 1, 0, nil, "n2:2/ n2:3/"},
		{"0-3/ 0-2/ /", 2, 2, 1, 0, nil, "n1:3/ n2:0/"},
		{"0-3/ 0-3/ /", 2, 2, 1, 0, nil, "contended n0:0/ n1:0/"},
		{"0/0 / /", 1, 0, 1, 1, nil, "n0:1/1"},
		{"/0-1 /0-1 /0", 1, 0, 1, 1, nil, "n2:0/1"},
		{"/0 /0 /0", 1, 0, 1, 2, nil, "contended n0:0/0-1"},
		{"0-3/0 0-3/ 0-3/", 1, 0, 1, 1, nil, "contended n0:0/1"},
		{"/0-1 /0 /", 1, 0, 1, 0, oneOfNode, "n1:0/1"},
		{"/0 /0 /0", 1, 0, 1, 0, listed, "contended n0:0/0"},
	} {
		nodes, all := threeNodes(c.leases)
		app := placement.App{
			Ranks: c.ranks, Nodes: all[:c.nodes],
			Alternatives: &placement.Alternatives{Nodes: all, SameCount: c.nodes > 0},
			Policy: placement.Policy{
				Layout: placement.SlurmLayout{HWThreads: c.cpus}, Sharing: placement.FillNodes, EveryNode: c.nodes > 0,
				GPUs: c.gpus, GPUUse: c.use,
			},
		}
		plan, err := placement.Map(placement.Request{Nodes: nodes, Apps: []placement.App{app}})
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		if plan.Contended != "" && says(plan, "4242") {
			got = append(got, "contended")
		}
		for _, rank := range plan.Ranks {
			got = append(got, fmt.Sprintf("n%d:%s/%s", rank.Node, rank.Mask, rank.GPUs))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestAlternativesNeverShareWhatIsLeased(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		request := drawAnyRequest(t)
		alone, err := placement.Map(request)
		if err != nil {
			return
		}
		alternatives := &placement.Alternatives{SameCount: rapid.Bool().Draw(t, "same count")}
		for i, node := range request.Nodes {
			request.Nodes[i].Leases = []placement.Lease{{CPUs: drawCores(t, node.Topology), PID: 4242}}
			alternatives.Nodes = append(alternatives.Nodes, placement.NodeSlots{Node: placement.NodeID(i)})
		}
		for i := range request.Apps {
			request.Apps[i].Alternatives = alternatives
		}
		plan, err := placement.Map(request)
		if err != nil || len(plan.Ranks) != len(alone.Ranks) {
			t.Fatalf("alone it has %d ranks, and now: %v", len(alone.Ranks), err)
		}
		if plan.Contended == "" && placement.ConflictingJobs(plan) != "" {
			t.Fatalf("it shares with %s in silence", placement.ConflictingJobs(plan))
		}
	})
}
