package options

import (
	"fmt"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/output"
	"gorun/internal/rank/program"
	"gorun/internal/scheduler"
	"gorun/internal/settings"
	"gorun/placement"
)

// Launch is the part of a Spec that the options of any dialect can set.
type Launch struct {
	// Request lacks only its nodes, which have yet to report.
	Request placement.Request
	settings.Supervision
	output.Options
	// Input, if set, takes the place of gorun's own standard input. With NoStdin, no rank gets any.
	Input   output.Pattern
	NoStdin bool
	// DisplayMap shows the plan before the job runs, and DoNotLaunch shows it instead.
	DisplayMap, DoNotLaunch bool
	// Warnings are always shown, and Advice only in a plan or a summary.
	Warnings, Advice []string
	// ForPALS has, for each program, the words that Cray's mpiexec gets if it starts the ranks.
	ForPALS [][]string
}

// JobDraft is the part of a job in the making that gorun's own options and every dialect share.
type JobDraft struct {
	Surroundings
	// Launch points into the Spec that is being built, so what an option stores there is final.
	*Launch

	Programs []*ProgramDraft
	// OneCommand says that the programs are one command, run on several components of a heterogeneous job.
	OneCommand bool
	// AsksForPolicy says that some program's flags choose CPUs inside a node, so no program gets the balanced policy.
	AsksForPolicy bool
	OrderedCPUs   bool
	HWThreadCPUs  bool
	Rankfile      []hostlist.Pin

	SharedEnv Variables
	// Unset holds the prefixes of the variables that ranks do not get, and Prefix the directory of --prefix.
	Unset  []string
	Prefix string

	// UsedByAny has each option that some program was given.
	UsedByAny map[string]bool

	said map[string]bool
	done lists.Memo[any, any]
}

// ProgramDraft is the same for one of the job's programs.
type ProgramDraft struct {
	*JobDraft
	// Segment is the program as it was asked for.
	Segment Segment
	// Set uses an option by name, so that one option can stand for another. Used holds the names that it was given.
	Set  func(name string, values ...string) error
	Used map[string]bool

	Command program.Program
	OwnEnv  Variables

	// Ranks, PerNode, PerObject and CPUsPerTask are 0 unless something has asked for a count.
	// PerObject counts the ranks on each package, core or the like. CPUsPerTask counts hardware threads.
	Ranks, PerNode, PerObject, CPUsPerTask int
	// Unit says whether the program's CPUs are cores or hardware threads.
	Unit placement.Level
	// BindTo is the object to which the masks of a rankfile are widened, if any.
	BindTo placement.Level
	// MapsOrRanks says that the flags answer what a rankfile answers: where each rank goes, or in which order.
	MapsOrRanks bool
	// Unbound says that the flags turn binding off. The ranks' OpenMP variables are then left alone, except that
	// UnboundThreads, if it is set, is their default thread count.
	Unbound        bool
	UnboundThreads int

	HostDraft
}

// HostDraft is what the flags have said about a program's hosts.
type HostDraft struct {
	// Listed has an entry for each mention of a host in -H, and Hostfile one for each line of the hostfile.
	// If the flags name no hostfile, Hostfile gets the allocation's hosts or those of a default hostfile.
	// Programs share these lists, so they are replaced and never changed.
	Listed, Hostfile []hostlist.Entry
	// FallbackHostfile is the path of a file that beats the allocation if the flags name no hosts.
	FallbackHostfile string
	// LeastNodes and MostNodes are the range of --nodes.
	LeastNodes, MostNodes int
	// FollowsHostOrder says that ranks go to the hosts in the order of their mentions. Each mention takes as many
	// ranks as it has slots or, with OneRankPerMention, just one.
	FollowsHostOrder, OneRankPerMention bool
	// SpreadsRanks says that the flags share ranks among the hosts in another way than by filling their slots.
	SpreadsRanks bool
	// OverridesSlots says that the count per node holds whatever slots a scheduler lists.
	OverridesSlots bool
}

// Means returns the Setter of a switch that is short for another option and its values.
func (p *ProgramDraft) Means(name string, values ...string) Setter {
	return func(...string) error { return p.Set(name, values...) }
}

// NamesHosts reports whether the program's own flags give a list or a file of hosts.
func (p *ProgramDraft) NamesHosts() bool {
	return p.Used["host"] || p.Used["hosts"] || p.Used["hostfile"]
}

// SlurmJob returns what the program's part of a Slurm job asked for, which outside such a job is nothing.
func (p *ProgramDraft) SlurmJob() scheduler.Slurm {
	if !p.InSlurmJob() {
		return scheduler.Slurm{}
	}
	return *p.Granted(p.Segment.Component).Slurm
}

// TotalRanks adds up the rank counts that some programs have been given.
func TotalRanks(programs []*ProgramDraft) int {
	return lists.Sum(programs, func(p *ProgramDraft) int { return p.Ranks })
}

// Uses reports whether any program has used the option.
func (j *JobDraft) Uses(name string) bool { return j.UsedByAny[name] }

// SharesHosts reports whether there are several programs, and they do not each have a component of the job.
func (j *JobDraft) SharesHosts() bool {
	return len(j.Programs) > 1 && j.Programs[0].Segment.Component.Part == nil
}

// LacksCount reports whether an app has its hosts to itself, and nothing says yet how many ranks it has.
func (j *JobDraft) LacksCount(app *placement.App) bool {
	return app.Ranks == 0 && app.Policy.PerNode == 0 && app.Sequence == nil && !j.SharesHosts()
}

// SlotsOf adds up the slots that an app has on its nodes.
func SlotsOf(app *placement.App) int {
	return lists.Sum(app.Nodes, func(node placement.NodeSlots) int { return node.Slots })
}

// Warn says that the job gets less than it asked for, or is worse off than under its own launcher.
func (j *JobDraft) Warn(format string, values ...any) { j.addOnce(&j.Warnings, format, values...) }

// Advise says anything else that may be worth knowing.
func (j *JobDraft) Advise(format string, values ...any) { j.addOnce(&j.Advice, format, values...) }

// addOnce is needed because each program repeats the flags that it inherits.
func (j *JobDraft) addOnce(list *[]string, format string, values ...any) {
	if j.said == nil {
		j.said = map[string]bool{}
	}
	if text := fmt.Sprintf(format, values...); !j.said[text] {
		j.said[text], *list = true, append(*list, text)
	}
}
