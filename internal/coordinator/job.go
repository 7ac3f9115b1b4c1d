package coordinator

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"gorun/internal/lists"
	"gorun/internal/observe"
	"gorun/internal/output"
	"gorun/internal/planner"
	"gorun/internal/pmi"
	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/settings"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A Job is a layout, and its ranks' connections to the caller. Package launcher documents the callbacks in full.
type Job struct {
	// Layout must have been planned for the cluster's Nodes, in their order.
	*planner.Layout
	settings.Supervision

	// Stdin goes to StdinRank. If it is nil, that rank reads end of file like the others.
	Stdin io.Reader
	// Output is closed by Run and Start, whatever they return.
	Output *output.Merger

	// Signals are passed on to the ranks, and those that ask a process to end also end the job.
	Signals <-chan os.Signal
	// SchedulerKills says that Signals come from a scheduler, which will kill the job when its time is up.
	// The ranks then have all that time, unless there is a Grace or a further SIGINT.
	SchedulerKills bool
	// StacksOnTimeout prints the ranks' stacks when the job times out.
	StacksOnTimeout bool
	// Inspectable answers `gorun inspect --stacks` for this process, which only one job at a time can.
	Inspectable bool
	// Processes, if set, is kept up to date. With HoldForDebugger, the ranks wait until it has been published.
	Processes       ProcessTable
	HoldForDebugger bool

	// Started, if set, is called for each of the plan's ranks in order. It must not block.
	Started func(rank placement.RankID, mask cpuset.CPUs)
	// Concluded is called for each of the job's Observers once the job is over. Its error is added to the job's.
	Concluded func(observe.Name, observe.Conclusion) error
	// Notice and Warning print gorun's own messages. They are called on another goroutine, and may block.
	Notice, Warning func(message string)
}

func (j *Job) checkStdin() error {
	if last := len(j.Plan.Ranks) - 1; j.StdinRank < 0 || int(j.StdinRank) > last {
		return fmt.Errorf("the standard input is for rank %d, and the last rank is %d", j.StdinRank, last)
	}
	return nil
}

// resolveDirs makes the programs' working directories absolute, in a copy of the layout.
func (j *Job) resolveDirs() (err error) {
	layout := *j.Layout
	j.Layout = &layout
	layout.Programs, err = withAbsoluteDirs(layout.Programs)
	return err
}

// describe returns the job as the agents need it.
func (j *Job) describe(hosts []string) protocol.Prepare {
	prepare := protocol.Prepare{
		World: protocol.World{
			Name: pmi.NewName(), Hosts: hosts, FaultTolerant: j.NoKill, NoUniverse: j.NoUniverse, PMIPort: j.PMIPort,
		},
		Programs: j.Programs, Terminal: j.Output.Terminal(), StdinRank: j.StdinRank, HoldSIGTERM: j.StackTraces,
		PassDescriptors: j.PassDescriptors, PTY: j.describePTY(),
	}
	for name := range j.Observers {
		prepare.Observers = append(prepare.Observers, string(name))
	}
	for stream := range prepare.Prompts {
		prepare.Prompts[stream] = j.Output.Prompts(protocol.Stream(stream), j.Stdin)
	}
	if j.Stdin == nil {
		prepare.StdinRank = -1
	}
	prepare.World.Members = lists.Map(j.Plan.Ranks, func(rank placement.Rank) protocol.Member {
		return protocol.Member{Node: rank.Node, App: rank.App}
	})
	prepare.Layouts, prepare.LayoutOf = j.ByNode()
	slots := 0
	for _, node := range j.Plan.Nodes {
		slots += node.Slots
		if node.Slots == 0 {
			slots += len(node.Topology.Objects(cmp.Or(j.Plan.Ranks[0].Unit, placement.Core), node.Usable))
		}
		prepare.Names = append(prepare.Names, node.Name)
	}
	prepare.World.Universe = cmp.Or(j.UniverseSize, max(slots, len(j.Plan.Ranks)))
	return prepare
}

func withAbsoluteDirs(programs []program.Program) (resolved []program.Program, err error) {
	for _, p := range programs {
		if p.Dir, err = filepath.Abs(p.Dir); err != nil {
			return nil, fmt.Errorf("working directory: %w", err)
		}
		resolved = append(resolved, p)
	}
	return resolved, nil
}
