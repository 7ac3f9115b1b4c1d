package mpirun

import (
	"cmp"
	"slices"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// ArrangeHosts gives the hosts the slots and the order that they have under mpirun, if the line has its name.
func (Dialect) ArrangeHosts(job *opt.JobDraft, d dialect.Decision) {
	if !d.ByName(Name) {
		return
	}
	order := new(hostlist.Set)
	if job.Allocation != nil {
		order = hostlist.Sum(job.Allocation.Hosts, 0)
	}
	ordered := lists.Memo[opt.ListID, []hostlist.Entry]{}
	inOrder := func(hosts []hostlist.Entry) []hostlist.Entry {
		return ordered.Get(lists.IDOf(hosts), func() []hostlist.Entry { return inOrderOfDaemons(hosts, order) })
	}
	for _, p := range job.Programs {
		if p.FollowsHostOrder {
			continue
		}
		countSlots(p)
		if job.Release == orte {
			p.Listed, p.Hostfile = inOrder(p.Listed), inOrder(p.Hostfile)
		}
	}
}

// countSlots gives one slot to each bare name of -H, and lets no list have more slots than a Slurm job has.
func countSlots(p *opt.ProgramDraft) {
	if p.Listed != nil {
		p.Listed = p.Sum(p.Listed, 1).Hosts
	}
	if p.InSlurmJob() {
		p.Listed = withinSlots(p.JobDraft, p.Listed)
		p.Hostfile = withinSlots(p.JobDraft, p.Sum(p.Hostfile, 0).Hosts)
		// In a job of one node, mpirun starts no daemon, and so never gets to the hostfile's counts.
		granted := p.Allocation.Hosts
		if len(granted) == 1 && p.Hostfile != nil && p.Missing(granted, p.Hostfile) == "" {
			p.Hostfile = granted
		}
	}
}

// withinSlots returns distinct hosts with no more slots than the allocation has on them. One with no count gets those.
func withinSlots(job *opt.JobDraft, hosts []hostlist.Entry) []hostlist.Entry {
	type key opt.ListID
	return opt.Once(job, key(lists.IDOf(hosts)), func() []hostlist.Entry {
		granted := job.Sum(job.Allocation.Hosts, 0)
		return lists.Map(hosts, func(host hostlist.Entry) hostlist.Entry {
			if inJob, found := granted.Find(host.Name); found {
				host.Slots = min(cmp.Or(host.Slots, inJob.Slots), inJob.Slots)
			}
			return host
		})
	})
}

// CountRanks offers this host first to a program that names no hosts, and so runs on those of the other programs.
func (Dialect) CountRanks(job *opt.JobDraft, hosts []hostlist.Entry, d dialect.Decision) {
	if !d.ByName(Name) || len(job.Programs) < 2 {
		return
	}
	known := hostlist.Sum(hosts, 0)
	nodes := lists.Map(inOrderOfDaemons(hosts, known), func(host hostlist.Entry) placement.NodeSlots {
		return placement.NodeSlots{Node: known.Add(host.Name)}
	})
	for i := range job.Request.Apps {
		if app := &job.Request.Apps[i]; app.Nodes == nil && app.Sequence == nil && len(hosts) > 1 {
			app.Nodes = nodes
		}
	}
}

// inOrderOfDaemons sorts hosts as mpirun numbers its daemons, which is how Open MPI 4 takes any list: this host first,
// and then the others in the order in which the job came to know them. It adds the new ones to that order.
func inOrderOfDaemons(hosts []hostlist.Entry, known *hostlist.Set) []hostlist.Entry {
	self, places := hostlist.RealName("localhost"), map[string]int{}
	for _, host := range hosts {
		if _, placed := places[host.Name]; !placed {
			places[host.Name] = int(known.Add(host.Name))
			if hostlist.IsLocal(host.Name, self) {
				places[host.Name] = -1
			}
		}
	}
	hosts = slices.Clone(hosts) // they may be the allocation's
	slices.SortStableFunc(hosts, func(a, b hostlist.Entry) int { return cmp.Compare(places[a.Name], places[b.Name]) })
	return hosts
}
