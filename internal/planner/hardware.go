package planner

import (
	"slices"

	"gorun/placement"
)

// Kinds maps each node's topology to a representative of its kind. Topologies of one kind differ only in the addresses
// and UUIDs of their GPUs, on which no plan depends, but which give each real node a topology of its own.
func Kinds(nodes []placement.Node) map[*placement.Topology]*placement.Topology {
	const latest = 16 // a cluster has few kinds, and one that has many must not cost their square
	kindOf := map[*placement.Topology]*placement.Topology{}
	var kinds []*placement.Topology
	for _, node := range nodes {
		t := node.Topology
		if t == nil || kindOf[t] != nil {
			continue
		}
		recent := kinds[max(len(kinds)-latest, 0):]
		if i := slices.IndexFunc(recent, func(kind *placement.Topology) bool { return sameKind(kind, t) }); i >= 0 {
			kindOf[t] = recent[i]
		} else {
			kindOf[t] = t
			kinds = append(kinds, t)
		}
	}
	return kindOf
}

func sameKind(s, t *placement.Topology) bool {
	samePlace := func(a, b placement.GPU) bool { return a.ID == b.ID && a.CPUs == b.CPUs }
	return s.GPUVendor == t.GPUVendor && slices.EqualFunc(s.GPUs, t.GPUs, samePlace) &&
		slices.Equal(s.Devices, t.Devices) && slices.Equal(s.Distances, t.Distances) &&
		s.Efficiency == t.Efficiency && slices.Equal(s.NUMANodes, t.NUMANodes) &&
		slices.Equal(s.HWThreads, t.HWThreads) && slices.Equal(s.Cores, t.Cores) &&
		slices.Equal(s.L1Caches, t.L1Caches) && slices.Equal(s.L2Caches, t.L2Caches) &&
		slices.Equal(s.L3Caches, t.L3Caches) && slices.Equal(s.Dies, t.Dies) && slices.Equal(s.Packages, t.Packages)
}

// byKind returns a request in which the nodes of a kind have one topology, so that they are planned once.
func byKind(request placement.Request) placement.Request {
	kindOf := Kinds(request.Nodes)
	request.Nodes = slices.Clone(request.Nodes)
	for i, node := range request.Nodes {
		request.Nodes[i].Topology = kindOf[node.Topology]
	}
	return request
}
