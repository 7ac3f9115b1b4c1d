package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/phrase"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// hostDraft is what the flags have said about a program's hosts.
type hostDraft struct {
	// listed and hostfile hold each mention in -H and in the hostfile.
	listed, hostfile []hostlist.Entry
	nodes            nodeCount
	narrowing
	// lists become listed once all the program's flags are read.
	lists hostlist.Lists
	// repeated says that listed holds each turn of a round of the hosts.
	repeated bool
	// sharesHostfile says that the program before has the same hostfile, as those of a -configfile do.
	sharesHostfile bool
	// overridesSlots says that the count per node holds whatever slots a scheduler lists.
	overridesSlots bool
}

// nodeCount is what --nodes said.
type nodeCount struct{ least, most int }

func parseNodeCount(text string) (n nodeCount, err error) {
	least, most, isRange := strings.Cut(text, "-")
	n.least, err = opt.ParseNumber(least, 1, placement.MaxNodes)
	if err != nil || !isRange {
		return nodeCount{n.least, n.least}, err
	}
	n.most, err = opt.ParseNumber(most, 1, placement.MaxNodes)
	if err == nil && n.most < n.least {
		err = errors.New("the range runs backwards")
	}
	return n, err
}

func (p *hostDraft) addHosts(values ...string) error { return p.lists.Add(values[0]) }

// bareSlots returns the slots of a host that -H merely names. mpirun gives it one, which would
// only defeat a count per node or object, and to srun it is the whole node.
func (d *draft) bareSlots(p *programDraft) int {
	if p.PerNode > 0 || p.mpirun.Mapping.PerObject > 0 || (d.usesSrun() || d.Dialect == opt.Pals) && p.Ranks > 0 {
		return 0
	}
	return 1
}

// hostSet is a list of distinct hosts, in the order of their first mention.
type hostSet struct {
	hosts []hostlist.Entry
	ids   map[string]placement.NodeID
}

func (s *hostSet) has(name string) bool {
	_, known := s.ids[name]
	return known
}

// add returns a host's id, adding it with no slots if it is new.
func (s *hostSet) add(name string) placement.NodeID {
	if !s.has(name) {
		s.ids[name] = placement.NodeID(len(s.hosts))
		s.hosts = append(s.hosts, hostlist.Entry{Name: name})
	}
	return s.ids[name]
}

// sumSlots adds up the mentions of each host. One without a count is one slot,
// but a host whose only mention has none gets lone, where 0 is a slot per CPU.
func sumSlots(mentions []hostlist.Entry, lone int) hostSet {
	s := hostSet{ids: map[string]placement.NodeID{}}
	for _, mention := range mentions {
		repeated := s.has(mention.Name)
		id := s.add(mention.Name)
		host := &s.hosts[id]
		if repeated {
			host.Slots = min(max(host.Slots, 1)+cmp.Or(mention.Slots, mention.MaxSlots, 1), placement.MaxRanks)
		} else {
			host.Slots = cmp.Or(mention.Slots, mention.MaxSlots, lone)
		}
		if mention.MaxSlots > 0 {
			host.MaxSlots = max(mention.MaxSlots, host.Slots)
		}
	}
	return s
}

// ownHosts returns the hosts that a program's flags name. Beside a hostfile, -H picks from it.
func (p *hostDraft) ownHosts(bareSlots int) ([]hostlist.Entry, error) {
	offered := sumSlots(p.hostfile, 0)
	switch {
	case p.listed == nil:
		return offered.hosts, nil
	case p.hostfile == nil:
		return sumSlots(p.listed, bareSlots).hosts, nil
	}
	picked := sumSlots(p.listed, 0).hosts
	for i, host := range picked {
		id, ok := offered.ids[host.Name]
		if !ok {
			return nil, fmt.Errorf("-H names %s, which is not in the hostfile", host.Name)
		}
		picked[i] = offered.hosts[id]
		picked[i].Slots = cmp.Or(host.Slots, picked[i].Slots)
	}
	return picked, nil
}

// chooseHosts gathers the job's hosts, and confines each program to its own.
func (d *draft) chooseHosts() error {
	all := hostSet{ids: map[string]placement.NodeID{}}
	apps := d.Request.Apps
	d.findSharedHostfiles()
	for i, p := range d.programs {
		own, err := d.hostsOf(p)
		if err != nil {
			return err
		}
		for _, host := range own {
			known := all.has(host.Name)
			id := all.add(host.Name)
			// Each program's -H brings slots of its own, but a hostfile describes the same machine each time.
			switch joint := &all.hosts[id]; {
			case host.Slots == 0 || known && joint.Slots == 0:
				joint.Slots = 0 // a slot per CPU for one program is that for all
			case p.hostfile == nil:
				joint.Slots = min(joint.Slots+host.Slots, placement.MaxRanks)
			default:
				joint.Slots, joint.MaxSlots = max(joint.Slots, host.Slots), host.MaxSlots
			}
			apps[i].Nodes = append(apps[i].Nodes, placement.NodeSlots{Node: id, Slots: host.Slots})
		}
	}
	if err := d.followLists(&all); err != nil {
		return err
	}
	for i, p := range d.programs {
		apps[i].Alternatives = d.alternatives(p, &apps[i])
		if err := d.countNodes(p, &apps[i], max(len(all.hosts), 1)); err != nil {
			return err
		}
	}
	d.spec.Hosts = all.hosts
	d.countAsPals(&apps[0])
	d.countSerialSlots()
	d.followPBS()
	d.followSlurm()
	d.keepOwnGPULists()
	d.spec.AlwaysInStep, d.spec.Forks = d.waitsAmongSteps(), d.launcher == "fork"
	return d.chooseSSH()
}

// chooseSSH completes the command that reaches the hosts. A scheduler's are left to it, unless one was named.
func (d *draft) chooseSSH() error {
	if d.chooseStarter() {
		return nil
	}
	ssh, err := d.launcher.SSH(&d.Job, d.spec.Hosts, d.spec.Slurm != nil, d.spec.SSH)
	if ssh == nil && len(d.sshArgs) > 0 && d.spec.Slurm == nil {
		ssh = hostlist.DefaultSSH()
	}
	if ssh != nil {
		d.spec.SSH = slices.Concat(ssh, d.sshArgs)
	}
	return err
}

// hostsOf returns a program's hosts: those of its flags, or else the allocation's, or else the default hostfile's.
func (d *draft) hostsOf(p *programDraft) (_ []hostlist.Entry, err error) {
	unnamed := func() bool { return p.hostfile == nil && p.listed == nil }
	if path := d.Getenv("SLURM_HOSTFILE"); path != "" && p.srun.Distribution.Arbitrary && unnamed() {
		if p.hostfile, err = d.read.hostfile(path); err != nil {
			return nil, err
		}
	}
	if p.hostfile == nil && d.allocation != nil && d.withinAllocation(p) {
		p.hostfile = d.allocatedHosts(p)
	}
	if d.defaultHostfile != nil && unnamed() && d.Rankfile == nil {
		if p.hostfile, err = d.read.hostfile(d.defaultHostfile[0]); err != nil {
			return nil, fmt.Errorf("the default hostfile: %w", err)
		}
	}
	if part := p.component.part; part != nil && !hasAll(part.Hosts, p.listed) {
		return nil, fmt.Errorf("a host that is named is not in component %d of the heterogeneous job; "+
			"choose another with --het-group", p.component.number)
	}
	d.repeatHosts(p)
	own, err := p.ownHosts(d.bareSlots(p))
	if err != nil {
		return nil, err
	}
	return p.narrow(own)
}

// countNodes confines a program to as many of its hosts as it asks for.
func (d *draft) countNodes(p *programDraft, app *placement.App, inJob int) error {
	offered := cmp.Or(len(app.Nodes), inJob)
	wanted := p.nodes.most
	switch {
	case p.nodes.least > offered:
		return fmt.Errorf("--nodes asks for %d, but the job has %s; name more with -H or --hostfile",
			p.nodes.least, phrase.Count(offered, "host"))
	case p.Ranks > 0 && p.Ranks < p.nodes.least:
		d.Warn("%s cannot use all of the %d nodes asked for", phrase.Count(p.Ranks, "rank"), p.nodes.least)
	case wanted == 0 && d.usesSrun() && p.Ranks > 0 && p.PerNode > 0 && app.Sequence == nil:
		wanted = (p.Ranks + p.PerNode - 1) / p.PerNode // as srun would choose
	}
	if wanted == 0 || wanted >= offered {
		return nil
	}
	if app.Nodes == nil {
		for id := range wanted {
			app.Nodes = append(app.Nodes, placement.NodeSlots{Node: placement.NodeID(id)})
		}
	}
	app.Nodes = slices.Clip(app.Nodes[:wanted])
	return nil
}
