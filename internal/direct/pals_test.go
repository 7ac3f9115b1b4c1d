package direct

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gorun/placement"
)

func planOn(names []string, nodeOfRank ...placement.NodeID) *placement.Plan {
	plan := &placement.Plan{}
	for _, name := range names {
		plan.Nodes = append(plan.Nodes, placement.PlannedNode{Node: placement.Node{Name: name}})
	}
	for _, node := range nodeOfRank {
		plan.Ranks = append(plan.Ranks, placement.Rank{Node: node})
	}
	return plan
}

func TestPALSGetsOnlyAMapThatItCanMake(t *testing.T) {
	const refusal = "give -ppn N or --map-by node"
	for want, maps := range map[string][][]placement.NodeID{
		"--ppn 2 --hosts a,b,c": {{0, 0, 1, 1, 2, 2}, {0, 0, 1, 1, 2}},
		"--ppn 1 --hosts c,a":   {{2, 0}},
		"[--hosts a,b,c]":       {{0, 1, 2, 0}},
		refusal:                 {{0, 0, 0, 1, 1, 2, 2}, {0, 1, 1}, {0, 0, 1, 1, 0, 0}},
	} {
		for _, nodes := range maps {
			if got := fmt.Sprint(palsHosts(planOn([]string{"a", "b", "c"}, nodes...))); !strings.Contains(got, want) {
				t.Errorf("%v: got %s, want %s", nodes, got, want)
			}
		}
	}
}

func TestALongListOfHostsGoesToPALSInAFile(t *testing.T) {
	var names []string
	var nodes []placement.NodeID
	for node := range placement.NodeID(10000) {
		names, nodes = append(names, fmt.Sprint("x", node, ".hsn.example.org")), append(nodes, node)
	}
	flags, err := palsHosts(planOn(names, nodes...))
	if err != nil || flags[2] != "--hostfile" {
		t.Fatalf("got %.40q, %v", flags, err)
	}
	if text, err := os.ReadFile(flags[3]); string(text) != strings.Join(names, "\n")+"\n" {
		t.Errorf("the file has %.40q, %v", text, err)
	}
}
