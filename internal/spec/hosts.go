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
	all, choices := new(hostlist.Set), map[narrowed]*hostChoice{}
	var runs []hostRun
	for i, p := range b.programs {
		own, err := p.ownHosts(b.bareSlots(p))
		if err != nil {
			return nil, err
		}
		if i > 0 && own == nil {
			p.noLocal = false // it runs on the hosts of the program from which it has inherited the flag
		}
		key, known := p.narrowedFrom(own), len(all.Hosts)
		if choices[key] == nil {
			if own, err = p.narrow(own); err != nil {
				return nil, err
			}
			choices[key] = choose(own, all)
		}
		choice, fromFile := choices[key], p.Hostfile != nil
		b.Request.Apps[i].Nodes = choice.nodes
		if last := len(runs) - 1; i == 0 || runs[last].hostChoice != choice || runs[last].fromFile != fromFile {
			runs = append(runs, hostRun{hostChoice: choice, fromFile: fromFile, known: known})
		}
		runs[len(runs)-1].programs++
	}
	for _, run := range runs {
		run.addSlots(all.Hosts)
	}
	return all, nil
}

// A hostChoice is the hosts of some programs, by their ids in the job.
type hostChoice struct {
	nodes    []placement.NodeSlots
	maxSlots map[placement.NodeID]int
}

// choose adds hosts to those of the job, as yet without their slots.
func choose(hosts []hostlist.Entry, all *hostlist.Set) *hostChoice {
	c := &hostChoice{maxSlots: map[placement.NodeID]int{}}
	c.nodes = lists.Map(hosts, func(host hostlist.Entry) placement.NodeSlots {
		id := all.Add(host.Name)
		if host.MaxSlots > 0 {
			c.maxSlots[id] = host.MaxSlots
		}
		return placement.NodeSlots{Node: id, Slots: host.Slots}
	})
	return c
}

// A hostRun is some programs in a row that have the same hosts.
type hostRun struct {
	*hostChoice
	fromFile bool
	// known is how many hosts the earlier programs have named.
	known, programs int
}

// addSlots adds the run's slots to those of the job. Each program's -H brings slots of its own, but a hostfile
// describes the same machine each time.
func (r hostRun) addSlots(all []hostlist.Entry) {
	for _, node := range r.nodes {
		switch joint := &all[node.Node]; {
		case node.Slots == 0 || int(node.Node) < r.known && joint.Slots == 0:
			joint.Slots = 0 // if one program has a slot per CPU there, the job has
		case r.fromFile:
			joint.Slots, joint.MaxSlots = max(joint.Slots, node.Slots), r.maxSlots[node.Node]
		default:
			joint.Slots = min(joint.Slots+r.programs*node.Slots, placement.MaxRanks)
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
