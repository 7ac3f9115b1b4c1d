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
	next := 0
	for _, sharers := range byListOfHosts(job.Programs) {
		apps := job.Request.Apps[next:]
		next += len(sharers)
		r := round{hosts: turnsOf(sharers[0])}
		if !goesRound(sharers, r.hosts, d) {
			continue
		}
		for i, p := range sharers {
			apps[i].Policy.PerNode = 0
			if len(r.hosts) == 0 {
				continue // every turn is this machine's
			}
			if p.Listed == nil || !p.Used["hostfile"] {
				p.Hostfile = nil // beside -H it stays, since the listed hosts must still be found in it
			}
			ranks := cmp.Or(p.Ranks, min(len(r.hosts)*p.PerNode, placement.MaxRanks+1))
			p.Listed, p.FollowsHostOrder = r.deal(ranks, p.PerNode), true
		}
	}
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
	} else if p.Allocation != nil && !p.NamesHosts() {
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
	return turns
}

// goesRound reports whether the programs that share a list of hosts go round it. Unless hydra's rules count the ranks,
// they do so only if hosts that were given in one of hydra's forms have too few slots, or if the line is worded for
// hydra and the balanced policy would interleave programs that hydra keeps in order.
func goesRound(sharers []*opt.ProgramDraft, hosts []hostlist.Entry, d dialect.Decision) bool {
	p := sharers[0]
	uncounted := slices.ContainsFunc(sharers, func(p *opt.ProgramDraft) bool {
		return p.Ranks == 0 && (p.PerNode == 0 || len(hosts) == 0)
	})
	if uncounted || d.Habits.DealsRanks || p.Rankfile != nil || p.MostNodes > 0 || p.PerObject > 0 ||
		p.Segment.Component.Part != nil {
		return false
	}
	if d.Counting == Name || p.Used["perhost"] {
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
