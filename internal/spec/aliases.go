package spec

import (
	"cmp"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/placement"
)

// MergeHosts merges the hosts of each group, which are names for one machine. The merged host has the place of the
// first name and the slots of all, and gets the ranks that were meant for any of them.
func (s *Spec) MergeHosts(groups [][]string) {
	machineOf := map[string]string{}
	for _, names := range groups {
		for _, name := range names {
			machineOf[name] = names[0]
		}
	}
	var hosts []hostlist.Entry
	byMachine := map[string]placement.NodeID{}
	newIDs := make([]placement.NodeID, len(s.Hosts))
	for old, host := range s.Hosts {
		machine := cmp.Or(machineOf[host.Name], host.Name)
		if id, known := byMachine[machine]; known {
			hosts[id].Slots = addSlots(hosts[id].Slots, host.Slots)
			hosts[id].MaxSlots = addSlots(hosts[id].MaxSlots, host.MaxSlots)
		} else {
			byMachine[machine] = placement.NodeID(len(hosts))
			hosts = append(hosts, host)
		}
		newIDs[old] = byMachine[machine]
	}
	if len(hosts) == len(s.Hosts) {
		return
	}
	s.Hosts = hosts
	merged := lists.Memo[lists.ID[placement.NodeSlots], []placement.NodeSlots]{}
	merge := func(old []placement.NodeSlots) []placement.NodeSlots {
		return merged.Get(lists.IDOf(old), func() []placement.NodeSlots { return mergeSlots(old, newIDs) })
	}
	for i := range s.Request.Apps {
		app := &s.Request.Apps[i]
		used := app.Sequence[:min(cmp.Or(app.Ranks, len(app.Sequence)), len(app.Sequence))]
		app.Sequence = lists.Map(used, func(old placement.NodeID) placement.NodeID { return newIDs[old] })
		app.Nodes = merge(app.Nodes)
		if app.Alternatives != nil {
			app.Alternatives.Nodes = merge(app.Alternatives.Nodes)
		}
	}
}

func mergeSlots(old []placement.NodeSlots, newIDs []placement.NodeID) (nodes []placement.NodeSlots) {
	indexOf := map[placement.NodeID]int{}
	for _, node := range old {
		node.Node = newIDs[node.Node]
		if i, known := indexOf[node.Node]; known {
			nodes[i].Slots = addSlots(nodes[i].Slots, node.Slots)
		} else {
			indexOf[node.Node] = len(nodes)
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// addSlots keeps a count of 0, which stands for all that the machine has.
func addSlots(a, b int) int {
	if a == 0 || b == 0 {
		return 0
	}
	return min(a+b, placement.MaxRanks)
}
