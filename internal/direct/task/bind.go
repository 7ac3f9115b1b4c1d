package task

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"gorun/internal/external"
	"gorun/internal/node/cgroup"
	"gorun/internal/node/hwloc"
	"gorun/internal/planner"
	"gorun/internal/rank/program"
	"gorun/internal/rank/setup"
	"gorun/internal/rank/slurmenv"
	"gorun/internal/render"
	"gorun/internal/sys/environ"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// This file gives the node's tasks their programs and their hardware, in one of two ways.

// discover reads the topology while the tasks arrive.
func (s *server) discover() <-chan error {
	done := make(chan error, 1)
	if s.Order == nil || s.Division == nil && s.Watch == nil {
		close(done)
		return done
	}
	go func() {
		var err error
		s.topology, _, err = hwloc.Discover()
		done <- err
	}()
	return done
}

// followPlan looks up each task in gorun's plan.
func (s *server) followPlan() error {
	for _, t := range s.tasks { // launchers number a node's tasks in the order of their ranks
		run := s.Plan.runOf(t.Rank)
		layout := s.Plan.Layouts[run.Layout]
		if run.Ranks == 0 || t.LocalSize != len(layout.Ranks) {
			return fmt.Errorf("%s did not start rank %d where the plan has it", t.Launcher, t.Rank)
		}
		s.adopt(t, s.Programs[run.App])
		t.rank.RankBinding, t.rank.GPUVendor = layout.Ranks[t.LocalRank], run.GPUVendor
		t.rank.Job.CPUs, t.spare = layout.Allowed, layout.Spare
		t.rank.Position = t.Position
		counts := slurmenv.CPUCounts(t.program, t.rank)
		t.program.Env = environ.Set(t.program.Env, append(t.AsMpirunTells(), counts...)...)
	}
	return nil
}

// divide plans for this node alone, within the masks that the launcher gave.
func (s *server) divide() (err error) {
	p, size := s.Programs[s.part], s.tasks[0].LocalSize
	job := planner.Input{
		Programs: slices.Repeat([]program.Program{p.Program}, size), OpenMP: make([]*omp.Preferences, size),
	}
	arrivals := make([]external.Arrival, size)
	for _, t := range s.tasks {
		s.adopt(t, p)
		arrivals[t.LocalRank], job.OpenMP[t.LocalRank] = t.wishes(p, &job.Advice)
		job.Programs[t.LocalRank] = t.program
	}
	for i := range arrivals { // a task that a slow prolog holds up must still find its part free
		if arrivals[i].Mask.Empty() && p.OneMask {
			arrivals[i] = arrivals[s.tasks[0].LocalRank]
		}
	}
	d := s.Division
	request := placement.Request{Select: d.Select, CoreKind: d.CoreKind, Apps: []placement.App{{
		Policy: placement.Policy{Unit: d.Unit, Layout: placement.Balanced{SplitCores: true}},
	}}}
	node := placement.Node{Name: s.host, Topology: s.topology, CPUQuota: cgroup.Quota()}
	if s.plan, err = external.DivideNode(request, node, arrivals); err != nil {
		return err
	}
	for _, t := range s.tasks {
		switch rank := &s.plan.Ranks[t.LocalRank]; p.Binding {
		case Unbound:
			rank.Mask, rank.Owned, rank.Binding = t.mask, cpuset.CPUs{}, placement.UnboundByRequest
		case Kept:
			rank.Mask = t.mask
		case Divided:
		}
	}
	layout := planner.Complete(s.plan, job)
	layouts, _ := layout.ByNode()
	for _, t := range s.tasks {
		rank := s.plan.Ranks[t.LocalRank]
		t.rank.RankBinding = setup.BindingOf(rank, layout.OpenMP[t.LocalRank])
		t.rank.Job.CPUs, t.spare = layouts[0].Allowed, layouts[0].Spare
		if rank.ID = placement.RankID(t.Rank); s.ReportBindings {
			t.answer.Say(render.BindingOn(s.plan.Nodes[0], rank, rank.Mask))
		}
	}
	s.tell("warning: ", layout.Warnings)
	if s.Notes {
		s.tell("note: ", layout.Advice)
	}
	return nil
}

// wishes reads what a task's variables say of its threads. The preferences are nil if those are to be left alone.
func (t *task) wishes(p Program, advice *[]string) (external.Arrival, *omp.Preferences) {
	arrival := external.Arrival{Mask: t.mask}
	cpus := cmp.Or(environ.Get(t.env, "SLURM_CPUS_PER_TASK"), environ.Get(t.env, "SRUN_CPUS_PER_TASK"))
	arrival.CPUs, _ = strconv.Atoi(cpus) // 0 if it is not set
	if p.OpenMP && p.Binding == Unbound && arrival.CPUs > 0 {
		t.program.Env = environ.Default(t.program.Env, environ.NumThreads+"="+cpus)
	}
	preferences, err := omp.Parse(t.program.Env)
	if err != nil { // srun would run the job, and say nothing of its threads
		*advice = append(*advice, "OpenMP's variables are left as they are, since "+err.Error())
		return arrival, nil
	}
	preferences.AcceptCrowding()
	if !p.Overlaps { // steps that each took the first few cores would all take the same
		arrival.Threads = preferences.Threads()
	}
	if !p.OpenMP {
		preferences = nil
	}
	return arrival, preferences
}
