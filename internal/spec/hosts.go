package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/internal/spec/dialect/known"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// setNodes reads --nodes N or LEAST-MOST.
func (p *programBuilder) setNodes(values ...string) (err error) {
	least, most, isRange := strings.Cut(values[0], "-")
	p.LeastNodes, err = opt.ParseNumber(least, 1, placement.MaxNodes)
	p.MostNodes = p.LeastNodes
	if err != nil || !isRange {
		return err
	}
	p.MostNodes, err = opt.ParseNumber(most, 1, placement.MaxNodes)
	if err == nil && p.MostNodes < p.LeastNodes {
		err = errors.New("the range runs backwards")
	}
	return err
}

func (p *programBuilder) addHosts(values ...string) error { return p.hostLists.Add(values[0]) }

// bareSlots returns the slots of a host that -H names without a count. That is one slot, except where one would defeat
// a count per node or object, or the launcher deals ranks to whole nodes. There it is 0, for a slot per CPU.
func (b *builder) bareSlots(p *programBuilder) int {
	if p.PerNode > 0 || p.PerObject > 0 || b.decision.Habits.DealsRanks && p.Ranks > 0 {
		return 0
	}
	return 1
}

// ownHosts returns the hosts that a program's flags name. Beside a hostfile, -H picks from it.
func (p *programBuilder) ownHosts(bareSlots int) ([]hostlist.Entry, error) {
	offered := p.Sum(p.Hostfile, 0)
	switch {
	case p.Listed == nil:
		return offered.Hosts, nil
	case p.Hostfile == nil:
		return p.Sum(p.Listed, bareSlots).Hosts, nil
	}
	type key struct{ listed, file opt.ListID }
	k := key{lists.IDOf(p.Listed), lists.IDOf(p.Hostfile)}
	return opt.TryOnce(p.JobDraft, k, func() ([]hostlist.Entry, error) { return pick(p.Listed, offered) })
}

func pick(listed []hostlist.Entry, offered *hostlist.Set) ([]hostlist.Entry, error) {
	picked := hostlist.Distinct(listed)
	for i, host := range picked {
		inFile, ok := offered.Find(host.Name)
		if !ok {
			return nil, fmt.Errorf("-H names %s, which is not in the hostfile", host.Name)
		}
		picked[i] = inFile
		picked[i].Slots = cmp.Or(host.Slots, picked[i].Slots)
	}
	return picked, nil
}

// chooseHosts gathers the job's hosts, fills in the counts of ranks that depend on them, and finds how to reach them.
func (b *builder) chooseHosts() error {
	for _, p := range b.programs {
		if err := b.offerHosts(p); err != nil {
			return err
		}
	}
	for _, d := range known.Dialects {
		d.ArrangeHosts(&b.JobDraft, b.decision)
	}
	all, err := b.gatherHosts()
	if err != nil {
		return err
	}
	if err := b.followLists(all); err != nil {
		return err
	}
	for i, p := range b.programs {
		app := &b.Request.Apps[i]
		app.Alternatives = b.alternatives(p, app)
		if err := b.countNodes(p, app, max(len(all.Hosts), 1)); err != nil {
			return err
		}
	}
	b.spec.Hosts = all.Hosts
	b.reachThroughSlurm()
	for _, d := range known.Dialects {
		d.CountRanks(&b.JobDraft, b.spec.Hosts, b.decision)
	}
	b.countSerialSlots()
	b.followPBS()
	b.followSlurm()
	b.keepOwnGPULists()
	b.spec.AlwaysInStep, b.spec.Forks = b.waitsAmongSteps(), b.startMethod == "fork"
	return b.chooseSSH()
}

// gatherHosts returns the hosts of all programs, and confines each program to its own.
func (b *builder) gatherHosts() (*hostlist.Set, error) {
	all, nodes := new(hostlist.Set), lists.Memo[opt.ListID, []placement.NodeSlots]{}
	var runs []hostRun
	for i, p := range b.programs {
		own, err := p.ownHosts(b.bareSlots(p))
		if i > 0 && own == nil {
			p.noLocal = false // it runs on the hosts of the program from which it has inherited the flag
		}
		if err == nil {
			own, err = p.narrow(own)
		}
		if err != nil {
			return nil, err
		}
		run := hostRun{hosts: own, known: len(all.Hosts), fromFile: p.Hostfile != nil}
		run.nodes = nodes.Get(lists.IDOf(own), func() []placement.NodeSlots {
			return lists.Map(own, func(host hostlist.Entry) placement.NodeSlots {
				return placement.NodeSlots{Node: all.Add(host.Name), Slots: host.Slots}
			})
		})
		b.Request.Apps[i].Nodes = run.nodes
		if i == 0 || !run.repeats(runs[len(runs)-1]) {
			runs = append(runs, run)
		}
		runs[len(runs)-1].programs++
	}
	for _, run := range runs {
		run.addSlots(all.Hosts)
	}
	return all, nil
}

// A hostRun is some programs in a row that have the same hosts.
type hostRun struct {
	hosts    []hostlist.Entry
	nodes    []placement.NodeSlots
	fromFile bool
	// known is how many hosts the earlier programs have named.
	known, programs int
}

func (r hostRun) repeats(earlier hostRun) bool {
	return lists.IDOf(r.hosts) == lists.IDOf(earlier.hosts) && r.fromFile == earlier.fromFile
}

// addSlots adds the run's slots to those of the job. Each program's -H brings slots of its own, but a hostfile
// describes the same machine each time.
func (r hostRun) addSlots(all []hostlist.Entry) {
	for i, host := range r.hosts {
		switch id := r.nodes[i].Node; {
		case host.Slots == 0 || int(id) < r.known && all[id].Slots == 0:
			all[id].Slots = 0 // if one program has a slot per CPU there, the job has
		case r.fromFile:
			all[id].Slots, all[id].MaxSlots = max(all[id].Slots, host.Slots), host.MaxSlots
		default:
			all[id].Slots = min(all[id].Slots+r.programs*host.Slots, placement.MaxRanks)
		}
	}
}

// offerHosts fills in the Hostfile of a program whose flags name none: with the allocation's hosts, or else with those
// of a default hostfile.
func (b *builder) offerHosts(p *programBuilder) (err error) {
	unnamed := func() bool { return p.Hostfile == nil && p.Listed == nil }
	if p.FallbackHostfile != "" && unnamed() {
		if p.Hostfile, err = opt.ReadOnce(b.Files, p.FallbackHostfile, hostlist.ReadFile); err != nil {
			return err
		}
	}
	if p.Hostfile == nil && b.Allocation != nil && b.withinAllocation(p) {
		p.Hostfile = b.allocatedHosts(p)
	}
	if b.spec.Direct.Forecast && unnamed() && p.LeastNodes > 1 { // srun would ask Slurm for nodes
		if b.spec.Topology == "" {
			return errors.New("the nodes are yet to be chosen; plan inside a Slurm job, or give --topology")
		}
		p.Hostfile, err = hostlist.ParseList(fmt.Sprintf("node[1-%d]", p.LeastNodes))
		return err
	}
	if b.defaultHostfile != nil && unnamed() && b.Rankfile == nil {
		if p.Hostfile, err = opt.ReadOnce(b.Files, b.defaultHostfile[0], hostlist.ReadFile); err != nil {
			return fmt.Errorf("the default hostfile: %w", err)
		}
	}
	if part := p.Segment.Component.Part; part != nil && b.Missing(part.Hosts, p.Listed) != "" {
		return fmt.Errorf("a host that is named is not in component %d of the heterogeneous job; "+
			"choose another with --het-group", p.Segment.Component.Number)
	}
	return nil
}

// countNodes confines a program to as many of its hosts as it asks for.
func (b *builder) countNodes(p *programBuilder, app *placement.App, inJob int) error {
	offered := cmp.Or(len(app.Nodes), inJob)
	wanted := p.MostNodes
	switch {
	case p.LeastNodes > offered:
		remedy := "name more with -H or --hostfile"
		if b.InSlurmJob() && !p.NamesHosts() {
			remedy = "ask sbatch or salloc for more"
		}
		return fmt.Errorf("--nodes asks for %d, but the job has %s; %s",
			p.LeastNodes, phrase.Count(offered, "host"), remedy)
	case p.Ranks > 0 && p.Ranks < p.LeastNodes:
		b.Warn("%s cannot use all of the %d nodes asked for", phrase.Count(p.Ranks, "rank"), p.LeastNodes)
	case wanted == 0 && b.decision.Habits.ChoosesNodes && p.Ranks > 0 && p.PerNode > 0 && app.Sequence == nil:
		wanted = (p.Ranks + p.PerNode - 1) / p.PerNode
	}
	if wanted == 0 || wanted >= offered {
		return nil
	}
	if app.Nodes == nil {
		type allHosts struct{}
		app.Nodes = opt.Once(&b.JobDraft, allHosts{}, func() (nodes []placement.NodeSlots) {
			for id := range placement.NodeID(inJob) {
				nodes = append(nodes, placement.NodeSlots{Node: id})
			}
			return nodes
		})
	}
	app.Nodes = slices.Clip(app.Nodes[:wanted])
	return nil
}
