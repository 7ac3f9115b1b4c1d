package placement

import (
	"cmp"
	"fmt"
	"slices"

	"gorun/placement/cpuset"
)

// findUsableCPUs works out each node's usable CPUs, once, before anything is mapped.
func (m *mapper) findUsableCPUs() error {
	type viewKey struct {
		topology        *Topology
		allowed, cgroup cpuset.CPUs
	}
	views := map[viewKey]*view{}
	m.ownSets = slices.ContainsFunc(m.request.Apps, func(app App) bool { return app.Select.narrows() })
	m.parts, m.online = map[partKey]*view{}, onlineCPUs{}
	for id, node := range m.request.Nodes {
		if m.request.WholeCgroup {
			node.Allowed = m.online.permitted(node)
		}
		key := viewKey{node.Topology, node.Allowed, node.Cgroup}
		if views[key] == nil {
			v, err := m.viewOf(node, m.request.Select, m.request.Apps[0].Policy.Unit)
			if err != nil {
				return err
			}
			views[key] = v
		}
		node.Allowed = node.Allowed.Intersect(m.online.permitted(node))
		v := views[key]
		if m.avoidLeases {
			v = v.withoutLeases(node.Leases)
		}
		if m.avoidGPUs {
			node.Topology = m.withoutLeasedGPUs(node)
		}
		empty := &load{view: v, hosts: 1, selected: m.request.Select.narrows()}
		m.hosts = append(m.hosts, &host{Node: node, load: empty, id: NodeID(id)})
	}
	shareLoads(m.hosts)
	return nil
}

// onlineCPUs caches [Topology.All], since many nodes share a topology.
type onlineCPUs map[*Topology]cpuset.CPUs

// permitted returns the online CPUs that a node's cgroup permits.
func (o onlineCPUs) permitted(n Node) cpuset.CPUs {
	all, known := o[n.Topology]
	if !known {
		all = n.Topology.All()
		o[n.Topology] = all
	}
	return cmp.Or(n.Cgroup, all).Intersect(all)
}

func (m *mapper) viewOf(node Node, selection Selection, unit Level) (*view, error) {
	permitted := m.online.permitted(node)
	v := newView(node.Topology, node.Topology.All()).restrictTo(permitted, "the cgroup")
	v = v.restrictTo(node.Allowed.Intersect(permitted), "the inherited mask")
	if v.usable.Empty() {
		return nil, fmt.Errorf("%s has no CPU to use: "+
			"the inherited mask is %q, and the online CPUs of its cgroup are %s",
			node.Name, node.Allowed, permitted)
	}
	if selection.narrows() {
		listed, err := v.resolve(selection, unit, node.Name)
		if err != nil {
			return nil, err
		}
		v = v.restrictTo(cpuset.Of(listed...), "the CPU set")
		if selection.Ordered {
			v.listed = listed
		}
	}
	v, err := v.ofKind(m.request.CoreKind, node.Name)
	if err != nil {
		return nil, err
	}
	return v.reserve(m.request.Reserve, node.Name)
}

// restrictTo returns a view with fewer usable CPUs, which records the reason why the others are excluded.
func (v *view) restrictTo(usable cpuset.CPUs, reason string) *view {
	if usable == v.usable {
		return v
	}
	narrower := newView(v.topology, usable)
	narrower.listed = v.listed
	narrower.excluded = append(slices.Clip(v.excluded), Exclusion{v.usable.Minus(usable), reason})
	return narrower
}

// resolve returns the hardware threads that a selection names, in its order.
// It is the one place where an index becomes a kernel id.
func (v *view) resolve(selection Selection, unit Level, node string) ([]cpuset.CPU, error) {
	for _, cpu := range selection.CPUs {
		if !v.usable.Has(cpu) {
			return nil, fmt.Errorf("the CPU set names kernel CPU %d, which is not allowed: %s has %s",
				cpu, node, v.describe(HWThread))
		}
	}
	cpus, units := slices.Clone(selection.CPUs), v.objects(unit)
	for _, index := range selection.Indexes {
		if index < 0 || int(index) >= len(units) {
			return nil, fmt.Errorf("the CPU set names %s %d, but its numbers count the allowed %ss from 0 to %d: "+
				"%s has %s", unit, index, unit, len(units)-1, node, v.describe(unit))
		}
		cpus = slices.AppendSeq(cpus, units[index].All())
	}
	return cpus, nil
}
