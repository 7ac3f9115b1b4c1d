package planner

import (
	"fmt"
	"strings"
	"testing"

	"gorun/internal/lists"
	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/testutil/testmachine"
	"gorun/placement"
	"gorun/pmixbind"
)

func TestASpawnTakesTheNamedHostsThatHaveRoom(t *testing.T) {
	job := Input{Programs: []program.Program{{}}, Request: placement.Request{Apps: []placement.App{{Ranks: 1}}}}
	for _, name := range []string{"full", "localhost", "far1", "far2"} {
		node := testmachine.Server(1, 1, 1)
		node.Name = name
		job.Request.Nodes = append(job.Request.Nodes, node)
	}
	parent, err := Plan(job)
	if err != nil {
		t.Fatal(err)
	}
	for hosts, want := range map[string]string{
		"": "[1 2]", "far2:4,full,far1,far2": "[2 3]", "far2,127.0.0.1": "[1 3]", "far1,far3": `"far3" is not one`,
	} {
		app := pmixbind.App{Args: []string{"child"}, Count: 2, Hints: map[string]string{"pmix.host": hosts}}
		noneEnded := func(placement.RankID) bool { return false }
		child, err := parent.PlanSpawn(protocol.Spawn{Apps: []pmixbind.App{app}}, noneEnded)
		got := fmt.Sprint(err)
		if err == nil {
			nodeOf := func(rank placement.Rank) placement.NodeID { return rank.Node }
			got = fmt.Sprint(lists.Map(child.Plan.Ranks, nodeOf))
		}
		if !strings.HasPrefix(got, want) {
			t.Errorf("the hosts %q give %s, want %s", hosts, got, want)
		}
	}
}
