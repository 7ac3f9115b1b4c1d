package spec

import (
	"cmp"
	"slices"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/spec/dialect/hydra"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// withHydraVariables adds HYDRA_BINDING and HYDRA_MAPPING to a line that hydra would take with them.
// Beside mpirun's own flags, they are left to be read as parameters.
func (d *draft) withHydraVariables(line opt.Segments, named opt.Dialect) opt.Segments {
	var settings []opt.Setting
	for _, v := range [][2]string{{hydra.BindingVariable, "bind-to"}, {hydra.MappingVariable, "map-by"}} {
		if value := d.Getenv(v[0]); value != "" && !line[:1].Has(v[1]) {
			settings = append(settings, opt.Setting{Option: Options[v[1]], Spelling: v[0], Values: []string{value}})
		}
	}
	if settings == nil || d.Mode.External() || d.nested() {
		return line
	}
	fuller := withWeaker(line, settings...)
	if _, shown := d.detectDialect(fuller); cmp.Or(named, shown) == opt.Hydra {
		return fuller
	}
	return line
}

// warnOfIntelVariables passes over those that another launcher has acted on, or an outer gorun has warned of.
func (d *draft) warnOfIntelVariables(env []string) {
	if !d.Mode.External() && !d.nested() {
		hydra.WarnOfIntelVariables(&d.Job, env)
	}
}

// A round goes through a list of hosts again and again, and gives each as many ranks as its slots.
type round struct {
	hosts []hostlist.Entry
	// The next rank goes to hosts[next], which has had some in this turn.
	next, had int
}

// deal returns the hosts of the next ranks, each with the number that it takes in a row.
func (r *round) deal(ranks, perHost int) (turns []hostlist.Entry) {
	for ranks > 0 {
		host := r.hosts[r.next]
		turn := cmp.Or(perHost, host.Slots)
		if taken := min(turn-r.had, ranks); taken > 0 {
			turns = append(turns, hostlist.Entry{Name: host.Name, Slots: taken})
			ranks -= taken
			r.had += taken
		}
		if r.had >= turn {
			r.next, r.had = (r.next+1)%len(r.hosts), 0
		}
	}
	return turns
}

// repeatHosts lists a host for each rank where hydra would go round the hosts.
// A program that names no hosts goes on from where the one before it stopped.
func (d *draft) repeatHosts(p *programDraft) {
	index := slices.Index(d.programs, p)
	if p.startsRound() || index == 0 {
		hosts := d.turnsOf(p)
		d.round = nil
		if d.goesRound(index, hosts) {
			d.round = &round{hosts: hosts}
		}
	}
	if d.round == nil {
		return
	}
	d.Request.Apps[index].Policy.PerNode = 0
	if len(d.round.hosts) == 0 {
		return // every turn is this machine's
	}
	if p.listed == nil || !p.used["hostfile"] {
		p.hostfile = nil // else it is still to be checked that the file has the listed hosts
	}
	ranks := cmp.Or(p.Ranks, min(len(d.round.hosts)*p.PerNode, placement.MaxRanks+1))
	p.listed, p.repeated = d.round.deal(ranks, p.PerNode), true
}

// turnsOf returns a program's hosts in the order written. As under hydra, a host's mentions in a row are one turn.
func (d *draft) turnsOf(p *programDraft) (turns []hostlist.Entry) {
	mentions := p.hostfile
	if p.listed != nil {
		mentions = p.listed
	} else if d.allocation != nil && !p.namesHosts() {
		mentions = d.allocation.Hosts
	}
	for _, host := range mentions {
		host.Slots = max(host.Slots, 1)
		if last := len(turns) - 1; last >= 0 && turns[last].Name == host.Name && !p.mpirun.Mapping.Sequential {
			turns[last].Slots += host.Slots
		} else {
			turns = append(turns, host)
		}
	}
	return turns
}

func (p *programDraft) namesHosts() bool {
	return p.used["host"] || p.used["hosts"] || p.used["hostfile"]
}

func (p *programDraft) startsRound() bool { return p.namesHosts() && !p.sharesHostfile }

func (d *draft) findSharedHostfiles() {
	for i, p := range d.programs[1:] {
		before := d.programs[i]
		p.sharesHostfile = p.hostfile != nil && p.listed == nil && before.listed == nil &&
			slices.Equal(p.hostfile, before.hostfile)
	}
}

// goesRound reports whether a program, and those after it that name no hosts, go round a list of hosts.
// Outside hydra's dialect, they do so only if one of hydra's forms has too few slots, or if the default layout
// would interleave programs that hydra keeps in order.
func (d *draft) goesRound(index int, hosts []hostlist.Entry) bool {
	p, sharers := d.programs[index], d.programs[index:]
	if end := slices.IndexFunc(sharers[1:], (*programDraft).startsRound); end >= 0 {
		sharers = sharers[:end+1]
	}
	uncounted := slices.ContainsFunc(sharers, func(p *programDraft) bool {
		return p.Ranks == 0 && (p.PerNode == 0 || len(hosts) == 0)
	})
	if uncounted || d.usesSrun() || d.Dialect == opt.Pals || d.Rankfile != nil || p.nodes.most > 0 ||
		p.mpirun.Mapping.PerObject > 0 || p.component.part != nil {
		return false
	}
	if d.Dialect == opt.Hydra || p.hydra.GoesRound {
		return true
	}
	ranks := lists.Sum(sharers, func(p *programDraft) int { return p.Ranks })
	slots := lists.Sum(hosts, func(host hostlist.Entry) int { return host.Slots })
	if p.PerNode > 0 {
		slots = p.PerNode * len(sumSlots(hosts, 0).hosts)
	}
	inOrder := d.spelledForHydra && haveOneLayout(sharers)
	switch {
	case inOrder && (p.PerNode > 0 && p.overridesSlots || p.PerNode == 0 && ranks == slots):
		return true
	case ranks < slots || ranks == slots && len(sharers) == 1:
		return false
	case p.PerNode > 0:
		return p.overridesSlots && (p.used["hosts"] || p.used["hostfile"])
	case p.listed != nil:
		return p.used["hosts"]
	}
	otherForm := func(host hostlist.Entry) bool { return !host.MPICH }
	return hosts != nil && !slices.ContainsFunc(hosts, otherForm) && !d.Request.Oversubscribe &&
		!p.mpirun.Mapping.ChoosesHosts()
}

// haveOneLayout reports whether there are several programs, of which none chooses its hosts apart from the others.
func haveOneLayout(programs []*programDraft) bool {
	choosesHosts := func(p *programDraft) bool {
		narrows := p.used["exclude"] || p.used["relative"] || p.used["nodes"]
		return narrows || p.used["host"] || p.mpirun.Mapping.ChoosesHosts() || p.PerNode != programs[0].PerNode
	}
	return len(programs) > 1 && !slices.ContainsFunc(programs, choosesHosts)
}
