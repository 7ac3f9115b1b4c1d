package launcher

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"time"

	"gorun/internal/lists"
	"gorun/internal/pmi"
	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/rank/setup"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A Job is a plan, the programs that its ranks run, and their connections to the caller.
type Job struct {
	// Plan must have been made from the cluster's Nodes, in their order.
	Plan *placement.Plan
	// Programs is indexed by placement.AppID.
	Programs []Program
	// OpenMP is indexed by rank. Nil leaves the OpenMP variables alone.
	OpenMP []omp.Settings

	// UniverseSize is MPI_UNIVERSE_SIZE. The default is the nodes' slots, or the ranks if they are more.
	// Ranks that the job spawns are numbered after the plan's, in messages, labels and reports.
	UniverseSize int

	// Stdin goes to StdinRank. The other ranks, and all if it is nil, read end of file.
	// A Read that is blocked when the job ends outlasts Run.
	Stdin     io.Reader
	StdinRank placement.RankID
	// Stdout and Stderr get the ranks' output in whole lines; nil discards it. They may be the
	// same writer. Ranks wait while a Write does, and a failed Write ends the job. A Write that
	// stays blocked after an interrupt or Timeout outlasts Run.
	Stdout, Stderr io.Writer
	// Label, if set, returns a prefix for the lines that a rank has just written.
	// It may be called for both streams at once.
	Label func(rank placement.RankID, stderr bool) string
	// Divert, if set, returns the writer that gets one of a rank's streams in place of Stdout or Stderr, or nil
	// to leave it there. The writers must be comparable. It may be called for several ranks at once.
	Divert func(rank placement.RankID, stderr bool) io.Writer
	// OutputDir, if set, gets a copy of each rank's output, as 1/rank.N/stdout and stderr.
	OutputDir string

	// Signals are passed on to the ranks. SIGTSTP stops them and then the calling process, until SIGCONT.
	// SIGINT, SIGTERM, SIGHUP and SIGQUIT also end the job, and a second one kills it.
	Signals <-chan os.Signal
	// Grace is how long ranks have to exit once told to. Zero is five seconds, or two after a failure, and less is
	// no time. When Slurm itself signals the ranks, zero leaves the killing to Slurm.
	Grace time.Duration
	// SchedulerKills makes that hold for Signals too, since they come from a scheduler that will kill the job when
	// its time is up. Only a further SIGINT then kills it sooner.
	SchedulerKills bool
	// Timeout, if set, ends the job after so long, with status 124.
	Timeout time.Duration
	// Hangs says when to report where the ranks are.
	Hangs HangReports
	// NoKill lets the job go on when a rank dies or a node is lost, and has the survivors told. The job's
	// status is then the first survivor's that is not 0, or the first dead rank's if none survives.
	NoKill bool
	// ListStatuses gives Notice the exit status of every rank when the job has ended.
	ListStatuses bool

	// Verify samples the mask of every thread while the job runs, and gives the verdict to Notice.
	// If the ranks succeed but a thread was misplaced, Run returns an *Error with status 123.
	Verify bool
	// VerifyReport, if set, implies Verify and gets the findings as JSON, however the ranks end.
	VerifyReport io.Writer
	// Summary, if set, has the ranks measured, and is called with the result however they end.
	// It is called on the same goroutine as Started.
	Summary func(Summary)

	// Started, if set, is called for each of the plan's ranks in order, with its mask as read from the kernel.
	// It is called on Run's goroutine, or one that Start makes, and perhaps during a Write.
	Started func(rank placement.RankID, mask cpuset.CPUs)
	// Notice, if set, is told what the launcher does on its own account, on another goroutine.
	Notice func(message string)
	// Warning, if set, is told of compromises in the same way. Otherwise Notice is, after "warning: ".
	Warning func(message string)
}

// A Program is what some of a job's ranks run. Its fields are:
//
//	Args    []string // the program's name, looked up in Env's PATH and then in Dir, and its arguments
//	Env     []string // the whole environment, to which each rank's own variables are added
//	Keep    []string // variables, such as DISPLAY, that other hosts must not replace with their own
//	Dir     string   // the working directory; empty means the current one
//	Wrap    []string // a command to put before Args, with placeholders such as {rank} and {cpus}
//	NoGuard bool     // leaves the program with whatever mask and OpenMP settings a wrapper hands it
//	NoPreload bool   // keeps out libgorun.so, which is otherwise loaded from beside the executable or ../lib/gorun
//	Roles            // the commands of --multi-prog, which only the gorun command sets
type Program program.Program

func (j *Job) check(nodes []placement.Node) error {
	switch {
	case j.Plan == nil || len(j.Plan.Ranks) == 0:
		return errors.New("the job has no ranks")
	case len(j.Plan.Nodes) != len(nodes):
		return fmt.Errorf("the plan is for %d nodes, and the cluster has %d", len(j.Plan.Nodes), len(nodes))
	case j.StdinRank < 0 || int(j.StdinRank) >= len(j.Plan.Ranks):
		return fmt.Errorf("the standard input is for rank %d, and the last rank is %d",
			j.StdinRank, len(j.Plan.Ranks)-1)
	case j.OpenMP != nil && len(j.OpenMP) != len(j.Plan.Ranks):
		return fmt.Errorf("the job has %d ranks, and OpenMP settings for %d", len(j.Plan.Ranks), len(j.OpenMP))
	}
	for _, node := range j.Plan.Nodes {
		if node.Topology == nil {
			return fmt.Errorf("the plan's node %q has no topology", node.Name)
		}
	}
	for i, rank := range j.Plan.Ranks {
		switch {
		case int(rank.ID) != i || rank.Node < 0 || int(rank.Node) >= len(nodes):
			return fmt.Errorf("rank %d of the plan has the id %d and the node %d", i, rank.ID, rank.Node)
		case rank.App < 0 || int(rank.App) >= len(j.Programs) || len(j.Programs[rank.App].Args) == 0:
			return fmt.Errorf("rank %d has no program", i)
		}
	}
	return nil
}

// describe returns the job as the agents need it.
func (j *Job) describe(hosts []string) (protocol.Prepare, error) {
	prepare := protocol.Prepare{
		World:  protocol.World{Name: pmi.NewName(), Hosts: hosts, FaultTolerant: j.NoKill},
		Verify: j.verifies(), Summary: j.Summary != nil, Terminal: terminalOf(j.Stdout), StdinRank: j.StdinRank,
		HoldSIGTERM: j.Hangs.StacksOnSIGTERM,
	}
	prepare.Prompts = [2]protocol.Prompts{promptsFor(j.Stdout, j.Stdin), promptsFor(j.Stderr, j.Stdin)}
	if j.Stdin == nil {
		prepare.StdinRank = -1
	}
	var err error
	if prepare.Programs, err = withAbsoluteDirs(j.Programs); err != nil {
		return prepare, err
	}
	prepare.World.Members = lists.Map(j.Plan.Ranks, func(rank placement.Rank) protocol.Member {
		return protocol.Member{Node: rank.Node, App: rank.App}
	})
	byNode := make([][]placement.RankID, len(j.Plan.Nodes))
	for rank, member := range prepare.World.Members {
		byNode[member.Node] = append(byNode[member.Node], placement.RankID(rank))
	}
	slots := 0
	for id, node := range j.Plan.Nodes {
		slots += node.Slots
		if node.Slots == 0 {
			slots += len(node.Topology.Objects(cmp.Or(j.Plan.Ranks[0].Unit, placement.Core), node.Usable))
		}
		layout := protocol.NodeLayout{
			Oversubscribed: node.Oversubscribed, Allowed: node.Allowed, Spare: node.Usable.Union(node.Reserved()),
			Ranks: lists.Map(byNode[id], j.bindingOf),
		}
		for _, rank := range layout.Ranks {
			layout.Spare = layout.Spare.Minus(cmp.Or(rank.Owned, rank.Mask))
		}
		prepare.Names = append(prepare.Names, node.Name)
		prepare.LayoutOf = append(prepare.LayoutOf, intern(&prepare.Layouts, layout))
	}
	prepare.World.Universe = cmp.Or(j.UniverseSize, max(slots, len(j.Plan.Ranks)))
	return prepare, nil
}

func (j *Job) bindingOf(rank placement.RankID) setup.RankBinding {
	var openMP omp.Settings
	if j.OpenMP != nil {
		openMP = j.OpenMP[rank]
	}
	return setup.BindingOf(j.Plan.Ranks[rank], openMP)
}

func withAbsoluteDirs(programs []Program) (resolved []program.Program, err error) {
	for _, p := range programs {
		if p.Dir, err = filepath.Abs(p.Dir); err != nil {
			return nil, fmt.Errorf("working directory: %w", err)
		}
		resolved = append(resolved, program.Program(p))
	}
	return resolved, nil
}

// intern returns the index of a value like this one, which it adds if there is none among the latest.
func intern[T any](distinct *[]T, value T) int {
	const latest = 16 // a cluster has few kinds of node
	for i := max(len(*distinct)-latest, 0); i < len(*distinct); i++ {
		if reflect.DeepEqual((*distinct)[i], value) {
			return i
		}
	}
	*distinct = append(*distinct, value)
	return len(*distinct) - 1
}
