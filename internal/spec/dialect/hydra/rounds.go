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
		if !goesRound(sharers, turns, d) || opt.TotalRanks(job.Programs) > placement.MaxRanks { // the plan says so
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
