package agent

import (
	"fmt"
	"log/slog"
	"slices"
	"syscall"

	"gorun/internal/hostlist"
	"gorun/internal/pmi"
	"gorun/internal/protocol"
	"gorun/internal/rank/preload"
	"gorun/internal/rank/program"
	"gorun/internal/rank/setup"
	"gorun/internal/rank/wrapper"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// A batch is this node's part of the ranks that start together: those that the job begins with, or those of a spawn.
type batch struct {
	protocol.Prepare
	layout    protocol.NodeLayout // this node's
	tasks     []task              // by local rank
	namespace *pmi.Namespace
}

// A task is one rank to start.
type task struct {
	setup.Rank
	program program.Program
	// launch is the command that the rank runs, wrappers included.
	launch wrapper.Launch
}

// newBatch finds the program of each of the node's ranks.
func (n *node) newBatch(prepare protocol.Prepare) (*batch, error) {
	b := &batch{Prepare: prepare, layout: prepare.Layouts[prepare.LayoutOf[n.Node]]}
	world := prepare.World
	bindings, job := b.layout.Ranks, preload.JobInfo{Key: n.key, CPUs: b.layout.Allowed}
	programs := map[placement.AppID]program.Program{}
	withSlurm := n.slurmVariables(b)
	for i, member := range world.Members {
		if member.Node != n.Node {
			continue
		}
		p, known := programs[member.App]
		position := setup.Position{Rank: i, Size: len(world.Members), LocalRank: len(b.tasks), LocalSize: len(bindings)}
		t := task{program: prepare.Programs[member.App], Rank: setup.Rank{
			ID: world.First + placement.RankID(i), Host: prepare.Names[n.Node], GPUVendor: n.topology.GPUVendor,
			Position: position, Job: job, JobDir: n.dir, Finder: &n.finder, Absent: n.absent,
			RankBinding: bindings[len(b.tasks)],
		}}
		t.program = program.ForRank(t.program, i)
		if !known {
			p = t.program
			// Looking up "." in a directory fails in just the cases in which changing to that directory would.
			if err := syscall.Access(p.Dir+"/.", syscall.F_OK); err != nil {
				return nil, t.cannotStart(fmt.Errorf("working directory %s: %w", p.Dir, err))
			}
			p.Env = environ.Set(n.withOwnHostVariables(n.withStepVariables(p)), "PWD="+p.Dir)
			programs[member.App] = p
			slog.Debug("MPI tuning", "program", member.App, "variables", n.absent.Variables(p))
		}
		p.Args = t.program.Args
		p.Env = withSlurm(p, t.Rank)
		var err error
		if t.launch, err = t.Launch(p); err != nil {
			return nil, fmt.Errorf("rank %d on %s %w", t.ID, hostlist.RealName(t.Host), err)
		}
		b.tasks = append(b.tasks, t)
	}
	return b, nil
}

func (t task) cannotStart(cause error) error {
	return fmt.Errorf("rank %d on %s cannot run %q: %w",
		t.ID, hostlist.RealName(t.Host), t.program.Args[0], cause)
}

func (b *batch) warnings() (warnings []string) {
	for _, t := range b.tasks {
		if t.launch.Warning != "" && !slices.Contains(warnings, t.launch.Warning) {
			warnings = append(warnings, t.launch.Warning)
		}
	}
	return warnings
}
