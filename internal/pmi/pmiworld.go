package pmi

import (
	"maps"
	"slices"
	"sync"

	"gorun/internal/lists"
	"gorun/internal/pmi/kvs"
	"gorun/internal/protocol"
	"gorun/placement"
)

// A pmiWorld is a world as PMI-1 and PMI-2 know it.
type pmiWorld struct {
	*kvs.World

	mu       sync.Mutex // guards segments
	segments []string   // that the local ranks have published
}

func newPMIWorld(n *Namespace, topologyFile func() string) *pmiWorld {
	job := kvs.Config{
		Name: n.world.Name, Nodes: n.hostOfRank, Universe: n.world.Universe, Values: n.world.Values,
		Local: slices.Sorted(maps.Keys(n.localRanks)), TopologyFile: topologyFile,
		Apps: lists.Map(n.world.Members, func(member protocol.Member) placement.AppID { return member.App }),
	}
	if n.world.NoUniverse {
		job.Universe = kvs.NoUniverse
	}
	if n.world.First > 0 {
		parent, _ := n.server.procOf(n.world.Parent)
		job.Parent = parent.world.Name
	}
	return &pmiWorld{World: kvs.NewWorld(job, pmiHost{n}, n.server.links.open.Done())}
}
