package hydra

import (
	"cmp"
	"slices"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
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
	next, ranks := 0, opt.TotalRanks(job.Programs)
	launcherForks := standsIn(d) && launcherOf(job) == "fork"
	for _, sharers := range byListOfHosts(job.Programs) {
		apps := job.Request.Apps[next:]
		next += len(sharers)
		turns := turnsOf(sharers[0])
		if !mayGoRound(sharers[0], d) {
			continue
		}
		if countsInFull(d) || followsFile(sharers[0]) && len(sharers) == 1 && revisitsHosts(sharers[0].Hostfile) {
			ranks += countRanks(sharers, apps, turns)
		}
		if !goesRound(sharers, turns, d) || ranks > placement.MaxRanks { // the plan says so
			continue
		}
		if standsIn(d) && job.Uses("usize") && job.UniverseSize == 0 && !job.NoUniverse {
			job.UniverseSize = oneRound(turns, sharers[0].PerNode)
		}
		// With -launcher fork, hydra starts here the ranks that it counts for other hosts.
		if launcherForks && (len(turns.hosts) > 1 || sharers[0].NamesHosts()) {
			turns = turnList{hosts: []hostlist.Entry{{Name: "localhost", Slots: 1}}, slots: 1}
		}
		// hydra reaches a host only when it has ranks for it, and gorun only as the job starts. A lone rank, or one
		// that is told the universe's size, may well spawn the others.
		maySpawn := ranks == 1 || job.Uses("usize")
		dealOut(sharers, apps, turns, maySpawn || followsFile(sharers[0]) && !countsInFull(d))
	}
}

// oneRound returns how many ranks it takes to give every host its turn. With no hosts, this machine has one slot.
func oneRound(turns turnList, perHost int) int {
	ranks := cmp.Or(max(len(turns.hosts), 1)*perHost, turns.slots, 1)
	return min(ranks, placement.MaxRanks+1)
}

// countRanks gives one round of ranks to each program that has no count, and returns how many it has given.
func countRanks(sharers []*opt.ProgramDraft, apps []placement.App, turns turnList) (added int) {
	for i, p := range sharers {
		if p.Ranks == 0 {
			p.Ranks = oneRound(turns, p.PerNode)
			added += p.Ranks
		}
		apps[i].Ranks = p.Ranks
	}
	return added
}

// dealOut replaces the programs' hosts with their turns. With keepIdle, hosts that get no rank stay in the job.
func dealOut(sharers []*opt.ProgramDraft, apps []placement.App, turns turnList, keepIdle bool) {
	r, left := round{hosts: turns.hosts}, oneRound(turns, sharers[0].PerNode)
	for i, p := range sharers {
		apps[i].Policy.PerNode = 0
		if len(turns.hosts) == 0 {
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

// launcherOf returns what the line or a variable names as hydra's way to reach hosts.
func launcherOf(job *opt.JobDraft) string {
	launcher := cmp.Or(job.Getenv("HYDRA_LAUNCHER"), job.Getenv("HYDRA_BOOTSTRAP"))
	for _, program := range job.Programs {
		for _, s := range (opt.Segments{program.Segment}).Find(opt.Named("launcher")) {
			launcher = s.Values[0]
		}
	}
	return launcher
}

// byListOfHosts groups each program that names hosts with the programs after it that name none, or that name only
// the same hostfile, as those of a -configfile do.
func byListOfHosts(programs []*opt.ProgramDraft) (groups [][]*opt.ProgramDraft) {
	onlyHostfile := func(p *opt.ProgramDraft) bool { return p.Used["hostfile"] && p.Listed == nil }
	for i, p := range programs {
		sameFile := i > 0 && onlyHostfile(p) && onlyHostfile(programs[i-1]) &&
			sameHosts(p.Hostfile, programs[i-1].Hostfile)
		if i == 0 || p.NamesHosts() && !sameFile {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], p)
	}
	return groups
}

func sameHosts(a, b []hostlist.Entry) bool {
	return lists.IDOf(a) == lists.IDOf(b) || slices.Equal(a, b)
}

// A turnList is hosts in the order written, each with the slots of its turn.
type turnList struct {
	hosts []hostlist.Entry
	slots int
	// otherForm says that some host is not from a line in MPICH's form.
	otherForm bool
}

// turnsOf returns a program's turns. As under hydra, a host's mentions in a row are one turn.
func turnsOf(p *opt.ProgramDraft) turnList {
	mentions := p.Hostfile
	if p.Listed != nil {
		mentions = p.Listed
	} else if p.Allocation != nil && !p.NamesHosts() && p.FallbackHostfile == "" {
		mentions = p.Allocation.Hosts
	}
	type key struct {
		mentions         opt.ListID
		oneEach, noLocal bool
	}
	return opt.Once(p.JobDraft, key{lists.IDOf(mentions), p.OneRankPerMention, p.Used["nolocal"]}, func() turnList {
		turns := slices.Grow([]hostlist.Entry(nil), len(mentions))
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
			turns = slices.DeleteFunc(turns, func(h hostlist.Entry) bool { return hostlist.IsLocal(h.Name, self) })
		}
		otherForm := func(host hostlist.Entry) bool { return !host.MPICH }
		return turnList{turns, hostlist.TotalSlots(turns), slices.ContainsFunc(turns, otherForm)}
	})
}
