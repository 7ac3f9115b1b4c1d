package spec

import (
	"cmp"
	"errors"
	"slices"
	"strconv"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/scheduler"
	"gorun/internal/spec/dialect"
	"gorun/internal/spec/dialect/srun"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// readAllocation looks for a batch job around gorun. A gorun inside a rank keeps to that rank.
// A batch job that cannot be understood is no obstacle to planning for the machine of --topology.
func (b *builder) readAllocation(line opt.Segments) error {
	if b.Getenv("GORUN_RANK") != "" || b.Mode.External() {
		return nil
	}
	granted, err := opt.ReadOnce(b.Files, "", func(string) (*scheduler.Allocation, error) {
		return scheduler.Read(b.Getenv) // once for a line and its suggestions, since this may ask the scheduler
	})
	switch {
	case err == nil:
		b.Allocation = granted
	case line.Has("topology"):
		b.Warn("the plan is not for the batch job's hosts: %v", err)
	case errors.Is(err, scheduler.ErrNoFlux):
		b.Warn("Flux's nodes are unknown, so ranks run on this host, or over ssh on those that you name: %v", err)
	default:
		return err
	}
	return nil
}

// allocatedHosts returns the allocation's hosts, with the slots that a program has on each.
func (b *builder) allocatedHosts(p *programBuilder) []hostlist.Entry {
	granted, habits := b.Granted(p.Segment.Component), b.decision.Habits
	byCPUs := habits.SlurmSlots == dialect.CPUsOnly
	switch {
	case srun.IsStep(&p.ProgramDraft, b.decision):
		return p.narrowFirst(granted.Hosts)
	case b.InSlurmJob() && (byCPUs || habits.SlurmSlots == dialect.TasksUnlessTooFew && b.outgrowsSlots(p)):
		type key struct {
			granted *scheduler.Allocation
			cpus    int
		}
		return opt.Once(p.JobDraft, key{granted, p.CPUsPerTask}, func() []hostlist.Entry {
			return granted.ByCPUs(p.CPUsPerTask)
		})
	case !b.InSlurmJob() && (p.OverridesSlots || habits.IgnoresSlots):
		type key *scheduler.Allocation
		return opt.Once(p.JobDraft, key(granted), func() []hostlist.Entry {
			return lists.Map(hostlist.Distinct(granted.Hosts), func(host hostlist.Entry) hostlist.Entry {
				host.Slots = 0
				return host
			})
		})
	}
	return granted.Hosts
}

// narrowFirst applies --exclude and --relative to hosts from which a dialect has yet to choose, and not again to its
// choice. If they leave nothing, the error comes when the hosts are gathered.
func (p *programBuilder) narrowFirst(hosts []hostlist.Entry) []hostlist.Entry {
	left, err := p.narrow(hosts)
	if err != nil {
		return hosts
	}
	p.skipped = 0
	return left
}

// outgrowsSlots reports whether the flags ask for more tasks than the Slurm job has on the nodes that they choose.
func (b *builder) outgrowsSlots(p *programBuilder) bool {
	hosts := b.Granted(p.Segment.Component).Hosts
	if p.Listed != nil {
		hosts = b.listedAmong(hosts, p.Listed)
	}
	ranks := p.Ranks
	if p.Segment.Component.Part == nil {
		type allRanks struct{}
		ranks = opt.Once(p.JobDraft, allRanks{}, func() int { return opt.TotalRanks(b.Programs) })
	}
	type key struct {
		hosts                 narrowed
		nodes, ranks, perNode int
	}
	return opt.Once(p.JobDraft, key{p.narrowedFrom(hosts), p.MostNodes, ranks, p.PerNode}, func() bool {
		hosts, _ := p.narrow(hosts) // the error comes again when the hosts are chosen
		hosts = hosts[:min(cmp.Or(p.MostNodes, len(hosts)), len(hosts))]
		return ranks > hostlist.TotalSlots(hosts) ||
			slices.ContainsFunc(hosts, func(host hostlist.Entry) bool { return host.Slots < p.PerNode })
	})
}

// listedAmong returns the entries of those hosts that a list names, in the order of the hosts.
func (b *builder) listedAmong(hosts, listed []hostlist.Entry) []hostlist.Entry {
	type placesKey opt.ListID
	places := opt.Once(&b.JobDraft, placesKey(lists.IDOf(hosts)), func() map[string][]int {
		places := map[string][]int{}
		for place, host := range hosts {
			places[host.Name] = append(places[host.Name], place)
		}
		return places
	})
	type key struct{ hosts, listed opt.ListID }
	return opt.Once(&b.JobDraft, key{lists.IDOf(hosts), lists.IDOf(listed)}, func() []hostlist.Entry {
		var named []int
		for _, host := range b.Sum(listed, 0).Hosts {
			named = append(named, places[host.Name]...)
		}
		slices.Sort(named)
		return lists.Map(named, func(place int) hostlist.Entry { return hosts[place] })
	})
}

// withinAllocation reports whether the flags name no host outside the allocation.
func (b *builder) withinAllocation(p *programBuilder) bool {
	type pinnedHosts struct{}
	return b.allocated(p.Listed) &&
		opt.Once(p.JobDraft, pinnedHosts{}, func() bool { return b.allocated(hostsOfPins(b.Rankfile)) })
}

func hostsOfPins(pins []hostlist.Pin) (named []hostlist.Entry) {
	for _, pin := range pins {
		if pin.Host != "" {
			named = append(named, hostlist.Entry{Name: pin.Host})
		}
	}
	return named
}

func (b *builder) allocated(entries []hostlist.Entry) bool {
	return b.Missing(b.Allocation.Hosts, entries) == ""
}

// followPBS starts a rank in every slot, unless the slots are CPUs and the user has set a thread count.
func (b *builder) followPBS() {
	app := &b.Request.Apps[0]
	_, balanced := app.Policy.Layout.(placement.Balanced)
	if balanced && (b.programs[0].threadsAreLimit || b.pbsCountsRanks(app)) && b.LacksCount(app) {
		app.Ranks = opt.SlotsOf(app)
	}
}

// pbsCountsRanks reports whether a program's slots are the ranks that mpiprocs asked for. If the slots were CPUs,
// NCPUS would be 1 or the number of slots on the first host.
func (b *builder) pbsCountsRanks(app *placement.App) bool {
	if b.Allocation == nil || b.InSlurmJob() || b.Getenv("PBS_JOBID") == "" {
		return false
	}
	cpus, _ := strconv.Atoi(b.Getenv("NCPUS")) // 0 under Torque, whose slots are CPUs
	hosts := hostlist.Distinct(b.Allocation.Hosts)
	granted := hostlist.TotalSlots(hosts)
	return cpus > 1 && opt.SlotsOf(app) == granted && granted > 0 && cpus != hosts[0].Slots
}

// followSlurm gives each program that has the balanced policy the counts that the Slurm job asked for.
func (b *builder) followSlurm() {
	for i, p := range b.programs {
		app, slurm := &b.Request.Apps[i], p.SlurmJob()
		layout, balanced := app.Policy.Layout.(placement.Balanced)
		if !balanced || b.spec.Slurm == nil {
			continue
		}
		counted := slurm.Tasks > 0 || slurm.CPUsPerTask > 0 || layout.Threads == 0
		if counted && b.LacksCount(app) {
			app.Ranks = opt.SlotsOf(app)
			if p.MostNodes == 0 && p.Listed == nil && slurm.Tasks > 0 {
				app.Ranks = min(app.Ranks, slurm.Tasks)
			}
		}
		layout.Threads = max(layout.Threads, cmp.Or(p.CPUsPerTask, slurm.CPUsPerTask))
		layout.SplitCores = !slurm.OneThreadPerCore
		app.Policy.Layout = layout
	}
}
