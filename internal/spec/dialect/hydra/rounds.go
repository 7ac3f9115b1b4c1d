package hydra

import (
	"cmp"
	"slices"

	"gorun/internal/hostlist"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// A round goes through a list of hosts again and again, and gives each as many ranks as its slots.
type round struct {
	hosts []hostlist.Entry
	// The next rank goes to hosts[next]. had counts the ranks that this host has been given in its present turn.
	next, had int
}

// deal returns the hosts of the next ranks, each with the number of ranks that it takes in a row.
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

// ArrangeHosts lists a host for each rank where hydra would go round the hosts.
// A program that names no hosts goes on from where the one before it stopped.
func (Dialect) ArrangeHosts(job *opt.JobDraft, d dialect.Decision) {
	if countsInFull(d) && !job.Uses("nooversubscribe") {
		job.Request.Oversubscribe = true
	}
	next := 0
	for _, sharers := range byListOfHosts(job.Programs) {
		apps := job.Request.Apps[next:]
		next += len(sharers)
		turns := turnsOf(sharers[0])
		if !mayGoRound(sharers[0], d) {
			continue
		}
		if countsInFull(d) || followsFile(sharers[0]) && len(sharers) == 1 && revisitsHosts(sharers[0].Hostfile) {
			countRanks(sharers, apps, turns)
		}
		if !goesRound(sharers, turns, d) {
			continue
		}
		if standsIn(d) && job.Uses("usize") && job.UniverseSize == 0 && !job.NoUniverse {
			job.UniverseSize = oneRound(turns, sharers[0].PerNode)
		}
		if standsIn(d) && forks(sharers[0], turns) {
			turns = []hostlist.Entry{{Name: "localhost", Slots: 1}}
		}
		// hydra reaches a host only when it has ranks for it, and gorun only as the job starts. A lone rank, or one
		// that is told the universe's size, may well spawn the others.
		maySpawn := opt.TotalRanks(job.Programs) == 1 || job.Uses("usize")
		dealOut(sharers, apps, turns, maySpawn || followsFile(sharers[0]) && !countsInFull(d))
	}
}

// oneRound returns how many ranks it takes to give every host its turn. With no hosts, this machine has one slot.
func oneRound(turns []hostlist.Entry, perHost int) int {
	ranks := cmp.Or(max(len(turns), 1)*perHost, hostlist.TotalSlots(turns), 1)
	return min(ranks, placement.MaxRanks+1)
}

// countRanks gives one round of ranks to each program that has no count.
func countRanks(sharers []*opt.ProgramDraft, apps []placement.App, turns []hostlist.Entry) {
	for i, p := range sharers {
		p.Ranks = cmp.Or(p.Ranks, oneRound(turns, p.PerNode))
		apps[i].Ranks = p.Ranks
	}
}

// dealOut replaces the programs' hosts with their turns. With keepIdle, hosts that get no rank stay in the job.
func dealOut(sharers []*opt.ProgramDraft, apps []placement.App, turns []hostlist.Entry, keepIdle bool) {
	r, left := round{hosts: turns}, oneRound(turns, sharers[0].PerNode)
	for i, p := range sharers {
		apps[i].Policy.PerNode = 0
		if len(turns) == 0 {
			continue // every turn is this machine's
		}
		if p.Listed == nil || !p.Used["hostfile"] {
			p.Hostfile = nil // beside -H it stays, since the listed hosts must still be found in it
		}
		ranks := cmp.Or(p.Ranks, oneRound(turns, p.PerNode))
		p.Listed, p.FollowsHostOrder = r.deal(ranks, p.PerNode), true
		if left -= ranks; keepIdle && i == len(sharers)-1 {
			p.Listed = append(p.Listed, r.deal(left, p.PerNode)...)
		}
	}
}

// forks reports whether hydra would start here the ranks that it counts for other hosts, as -launcher fork has it do.
func forks(p *opt.ProgramDraft, turns []hostlist.Entry) bool {
	launcher := cmp.Or(p.Getenv("HYDRA_LAUNCHER"), p.Getenv("HYDRA_BOOTSTRAP"))
	for _, program := range p.Programs {
		for _, s := range (opt.Segments{program.Segment}).Find(opt.Named("launcher")) {
			launcher = s.Values[0]
		}
	}
	return launcher == "fork" && (len(turns) > 1 || p.NamesHosts())
}

// byListOfHosts groups each program that names hosts with the programs after it that name none, or that name only
// the same hostfile, as those of a -configfile do.
func byListOfHosts(programs []*opt.ProgramDraft) (groups [][]*opt.ProgramDraft) {
	onlyHostfile := func(p *opt.ProgramDraft) bool { return p.Used["hostfile"] && p.Listed == nil }
	for i, p := range programs {
		sameFile := i > 0 && onlyHostfile(p) && onlyHostfile(programs[i-1]) &&
			slices.Equal(p.Hostfile, programs[i-1].Hostfile)
		if i == 0 || p.NamesHosts() && !sameFile {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], p)
	}
	return groups
}

// turnsOf returns a program's hosts in the order written. As under hydra, a host's mentions in a row are one turn.
func turnsOf(p *opt.ProgramDraft) (turns []hostlist.Entry) {
	mentions := p.Hostfile
	if p.Listed != nil {
		mentions = p.Listed
	} else if p.Allocation != nil && !p.NamesHosts() && p.FallbackHostfile == "" {
		mentions = p.Allocation.Hosts
	}
	for _, host := range mentions {
		host.Slots = max(host.Slots, 1)
		if last := len(turns) - 1; last >= 0 && turns[last].Name == host.Name && !p.OneRankPerMention {
			turns[last].Slots += host.Slots
		} else {
			turns = append(turns, host)
		}
	}
	if p.Used["nolocal"] {
		self := hostlist.RealName("localhost")
		turns = slices.DeleteFunc(turns, func(host hostlist.Entry) bool { return hostlist.IsLocal(host.Name, self) })
	}
	return turns
}

// mayGoRound reports whether no other launcher's flags or rules choose a program's hosts.
func mayGoRound(p *opt.ProgramDraft, d dialect.Decision) bool {
	return !d.Habits.DealsRanks && p.Rankfile == nil && p.MostNodes == 0 && p.PerObject == 0 &&
		p.Segment.Component.Part == nil && !p.Used["exclude"] && !p.Used["relative"]
}

// followsFile reports whether a program has its hosts from -f, which only hydra has, and nothing else orders them.
func followsFile(p *opt.ProgramDraft) bool {
	limited := func(host hostlist.Entry) bool { return host.MaxSlots > 0 }
	return slices.ContainsFunc(p.Segment.Settings, opt.Spelled("f")) && p.Listed == nil && !p.SpreadsRanks &&
		!p.FollowsHostOrder && !slices.ContainsFunc(p.Hostfile, limited)
}

// revisitsHosts reports whether a file names some host again after another, and leaves no host a slot per CPU.
// gorun would then count as many ranks as hydra, but number them otherwise.
func revisitsHosts(file []hostlist.Entry) bool {
	hosts := hostlist.Sum(file, 0).Hosts
	turns := slices.CompactFunc(slices.Clone(file), func(a, b hostlist.Entry) bool { return a.Name == b.Name })
	return len(turns) > len(hosts) && !slices.ContainsFunc(hosts, func(h hostlist.Entry) bool { return h.Slots == 0 })
}

// goesRound reports whether the programs that share a list of hosts go round it. Unless hydra's rules count the ranks
// or the list is that of -f, they do so only if hosts that were given in one of hydra's forms have too few slots, or if
// the line is worded for hydra and the balanced policy would interleave programs that hydra keeps in order.
func goesRound(sharers []*opt.ProgramDraft, hosts []hostlist.Entry, d dialect.Decision) bool {
	p := sharers[0]
	uncounted := slices.ContainsFunc(sharers, func(p *opt.ProgramDraft) bool {
		return p.Ranks == 0 && (p.PerNode == 0 || len(hosts) == 0)
	})
	if uncounted {
		return false
	}
	if d.Counting == Name || countsInFull(d) || p.Used["perhost"] || followsFile(p) {
		return true
	}
	ranks, slots := opt.TotalRanks(sharers), hostlist.TotalSlots(hosts)
	if p.PerNode > 0 {
		slots = p.PerNode * len(hostlist.Distinct(hosts))
	}
	inOrder := d.Wording.Dialect == Name && haveOneLayout(sharers)
	switch {
	case inOrder && (p.PerNode > 0 && p.OverridesSlots || p.PerNode == 0 && ranks == slots):
		return true
	case ranks < slots || ranks == slots && len(sharers) == 1:
		return false
	case p.PerNode > 0:
		return p.OverridesSlots && (p.Used["hosts"] || p.Used["hostfile"])
	case p.Listed != nil:
		return p.Used["hosts"]
	}
	otherForm := func(host hostlist.Entry) bool { return !host.MPICH }
	return hosts != nil && !slices.ContainsFunc(hosts, otherForm) && !p.Request.Oversubscribe && !p.SpreadsRanks
}

// haveOneLayout reports whether there are several programs, of which none chooses its hosts apart from the others.
func haveOneLayout(programs []*opt.ProgramDraft) bool {
	choosesHosts := func(p *opt.ProgramDraft) bool {
		narrows := p.Used["exclude"] || p.Used["relative"] || p.Used["nodes"]
		return narrows || p.Used["host"] || p.SpreadsRanks || p.PerNode != programs[0].PerNode
	}
	return len(programs) > 1 && !slices.ContainsFunc(programs, choosesHosts)
}
