package planner

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
	"gorun/pmixbind"
)

// ignoredKeys are the MPI_Info keys of a spawn that would change where or how ranks run, by their names in PMIx.
var ignoredKeys = map[string]string{
	"pmix.hostfile": "hostfile", "pmix.addhost": "add-host", "pmix.addhostfile": "add-hostfile",
	"pmix.mapby": "map_by", "pmix.rankby": "rank_by", "pmix.bindto": "bind_to", "pmix.ppr": "npernode",
	"pmix.prefix": "ompi_prefix", "pmix.preloadfiles": "ompi_preload_files",
}

// PlanSpawn plans the ranks that MPI_Comm_spawn asks for, on the nodes of the running job that has this layout.
// ended reports whether one of that job's ranks has given its CPUs back.
func (l *Layout) PlanSpawn(request protocol.Spawn, ended func(placement.RankID) bool) (*Layout, error) {
	parent := l.Plan.Ranks[request.Parent]
	parentWidth := len(l.Plan.Nodes[parent.Node].Topology.Objects(parent.Unit, parent.Owned))
	spawned := Input{Request: placement.Request{Memory: parent.Memory.Policy}}
	for _, app := range request.Apps {
		if err := l.addSpawnedApp(&spawned, app, parent, parentWidth); err != nil {
			return nil, err
		}
	}
	if parent.Binding == placement.Bound {
		if layout := l.onFreeCPUs(spawned, parent.Unit, ended); layout != nil {
			return layout, nil
		}
	}
	return l.unbound(spawned)
}

func (l *Layout) addSpawnedApp(spawned *Input, asked pmixbind.App, parent placement.Rank, parentWidth int) error {
	if len(asked.Args) == 0 || asked.Count < 1 {
		return errors.New("the request has no program, or no count")
	}
	nodes, err := l.hostsNamed(asked.Hints["pmix.host"])
	if err != nil {
		return err
	}
	child := inherit(l.Programs[parent.App], asked)
	// A child is as wide as its parent, so that one spawn does not take all that is free.
	threads := max(parentWidth, 1)
	var preferences *omp.Preferences
	if l.OpenMP != nil && l.OpenMP[parent.ID].NumThreads != "" {
		if preferences, err = omp.Parse(child.Env); err != nil {
			return err
		}
		threads = cmp.Or(preferences.Threads(), threads)
	}
	for _, hint := range slices.Sorted(maps.Keys(asked.Hints)) {
		if key, ignored := ignoredKeys[hint]; ignored {
			spawned.Warnings = append(spawned.Warnings, fmt.Sprintf("the key %s is ignored", key))
		}
	}
	policy := placement.Policy{Unit: parent.Unit, Layout: placement.Balanced{Threads: threads}}
	spawned.Request.Apps = append(spawned.Request.Apps, placement.App{Ranks: asked.Count, Nodes: nodes, Policy: policy})
	spawned.Programs = append(spawned.Programs, child)
	spawned.OpenMP = append(spawned.OpenMP, preferences)
	return nil
}

func inherit(parent program.Program, asked pmixbind.App) program.Program {
	child := program.Program{
		Args: asked.Args, Keep: parent.Keep, Dir: asked.Dir,
		NoPreload: parent.NoPreload, NoMPITuning: parent.NoMPITuning,
	}
	child.Env = environ.Set(parent.Env, asked.Env...)
	if dirs := asked.Hints[protocol.PathHint]; dirs != "" {
		if inherited, _ := environ.Lookup(child.Env, "PATH"); inherited != "" {
			dirs += ":" + inherited
		}
		child.Env = environ.Set(child.Env, "PATH="+dirs)
	}
	if !filepath.IsAbs(child.Dir) {
		child.Dir = filepath.Join(parent.Dir, child.Dir)
	}
	return child
}

func (l *Layout) hostsNamed(list string) (nodes []placement.NodeSlots, err error) {
	self, _ := os.Hostname() // without one, only "localhost" is this machine
	// All names for this machine stand for the first node that has one of them.
	machine := func(name string) string {
		if hostlist.IsLocal(name, self) {
			return "localhost"
		}
		return name
	}
	ids := map[string]placement.NodeID{}
	for id := len(l.Plan.Nodes) - 1; id >= 0 && list != ""; id-- {
		ids[machine(l.Plan.Nodes[id].Name)] = placement.NodeID(id)
	}
	for item := range strings.FieldsFuncSeq(list, func(r rune) bool { return r == ',' }) {
		name, _, _ := strings.Cut(item, ":")
		id, known := ids[machine(name)]
		if !known {
			return nil, fmt.Errorf("%.80q is not one of the job's hosts", name)
		}
		nodes = append(nodes, placement.NodeSlots{Node: id})
	}
	return lists.Unique(nodes), nil
}

// onFreeCPUs returns nil unless every rank can be bound to usable CPUs that no running rank owns.
func (l *Layout) onFreeCPUs(spawned Input, unit placement.Level, ended func(placement.RankID) bool) *Layout {
	owned := make([]cpuset.CPUs, len(l.Plan.Nodes))
	for i, rank := range l.Plan.Ranks {
		if !ended(placement.RankID(i)) {
			owned[rank.Node] = owned[rank.Node].Union(rank.Owned)
		}
	}
	request := &spawned.Request
	var open []placement.NodeSlots
	for id, node := range l.Plan.Nodes {
		taken := owned[id]
		for _, lease := range node.Leases {
			taken = taken.Union(lease.CPUs)
		}
		units := node.Topology.Objects(cmp.Or(unit, placement.Core), node.Usable)
		free := cpuset.Join(slices.DeleteFunc(units, taken.Overlaps)...)
		if !free.Empty() {
			open = append(open, placement.NodeSlots{Node: placement.NodeID(id)})
		}
		request.Nodes = append(request.Nodes, nodeWith(node, cmp.Or(free, node.Usable)))
	}
	byID := func(a, b placement.NodeSlots) int { return cmp.Compare(a.Node, b.Node) }
	isOpen := func(node placement.NodeSlots) bool {
		_, found := slices.BinarySearchFunc(open, node, byID)
		return found
	}
	request.Apps = slices.Clone(request.Apps)
	for i, app := range request.Apps {
		request.Apps[i].Nodes = open
		if app.Nodes != nil {
			request.Apps[i].Nodes = slices.SortedFunc(slices.Values(lists.Filter(app.Nodes, isOpen)), byID)
		}
		if len(request.Apps[i].Nodes) == 0 {
			return nil
		}
	}
	spawned.Revise = func(plan *placement.Plan) error {
		plan.Warnings = nil // the parent has had them
		return nil
	}
	layout, _ := Plan(spawned)
	return layout
}

// unbound lets each rank run anywhere in its node's part of the job, with one thread.
func (l *Layout) unbound(spawned Input) (*Layout, error) {
	spawned.Request.Oversubscribe = true
	for _, node := range l.Plan.Nodes {
		spawned.Request.Nodes = append(spawned.Request.Nodes, nodeWith(node, node.Usable))
	}
	for i := range spawned.Request.Apps {
		spawned.Request.Apps[i].Policy.Bind = placement.BindNever
	}
	spawned.Revise = func(plan *placement.Plan) error {
		plan.Warnings = nil // the parent has had them
		for i, rank := range plan.Ranks {
			plan.Ranks[i].Binding, plan.Ranks[i].Threads = placement.UnboundByShortage, 1
			plan.Nodes[rank.Node].Oversubscribed = true
		}
		return nil
	}
	return Plan(spawned)
}

func nodeWith(node placement.PlannedNode, allowed cpuset.CPUs) placement.Node {
	return placement.Node{Name: node.Name, Topology: node.Topology, Allowed: allowed}
}
