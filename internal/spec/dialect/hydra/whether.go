package hydra

import (
	"slices"

	"gorun/internal/hostlist"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
)

// This file decides whether a line's ranks go round its hosts.

// mayGoRound reports whether no other launcher's flags or rules choose a program's hosts.
func mayGoRound(p *opt.ProgramDraft, d dialect.Decision) bool {
	return !d.Habits.DealsRanks && p.Rankfile == nil && p.MostNodes == 0 && p.PerObject == 0 &&
		p.Segment.Component.Part == nil && !p.Used["exclude"] && !p.Used["relative"]
}

// followsFile reports whether a program has its hosts from -f, which only hydra has, and nothing else orders them.
func followsFile(p *opt.ProgramDraft) bool {
	limited := func(host hostlist.Entry) bool { return host.MaxSlots > 0 }
	return slices.ContainsFunc(p.Segment.Settings, opt.Spelled("f")) && p.Listed == nil && !p.SpreadsRanks &&
		!p.FollowsHostOrder && !p.Uses("nooversubscribe") && !slices.ContainsFunc(p.Hostfile, limited)
}

// revisitsHosts reports whether a file names some host again after another, and leaves no host a slot per CPU.
// gorun would then count as many ranks as hydra, but number them otherwise.
func revisitsHosts(file []hostlist.Entry) bool {
	hosts := hostlist.Sum(file, 0).Hosts
	turns := slices.CompactFunc(slices.Clone(file), func(a, b hostlist.Entry) bool { return a.Name == b.Name })
	return len(turns) > len(hosts) && !slices.ContainsFunc(hosts, func(h hostlist.Entry) bool { return h.Slots == 0 })
}

// goesRound reports whether the programs that share a list of hosts go round it.
func goesRound(sharers []*opt.ProgramDraft, turns turnList, d dialect.Decision) bool {
	p, hosts := sharers[0], turns.hosts
	uncounted := slices.ContainsFunc(sharers, func(p *opt.ProgramDraft) bool {
		return p.Ranks == 0 && (p.PerNode == 0 || len(hosts) == 0)
	})
	if uncounted {
		return false
	}
	if d.Counting == Name || countsInFull(d) || p.Used["perhost"] || followsFile(p) {
		return true
	}
	// Otherwise they go round only where gorun's own sharing would interleave programs that hydra keeps in order, or
	// would refuse the job because hosts that were given in one of hydra's forms have too few slots.
	ranks, slots := opt.TotalRanks(sharers), turns.slots
	if p.PerNode > 0 {
		slots = p.PerNode * len(p.Sum(hosts, 0).Hosts)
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
	return hosts != nil && !turns.otherForm && !p.Request.Oversubscribe && !p.SpreadsRanks
}

// haveOneLayout reports whether there are several programs, of which none chooses its hosts apart from the others.
func haveOneLayout(programs []*opt.ProgramDraft) bool {
	choosesHosts := func(p *opt.ProgramDraft) bool {
		narrows := p.Used["exclude"] || p.Used["relative"] || p.Used["nodes"]
		return narrows || p.Used["host"] || p.SpreadsRanks || p.PerNode != programs[0].PerNode
	}
	return len(programs) > 1 && !slices.ContainsFunc(programs, choosesHosts)
}
