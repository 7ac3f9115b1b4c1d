// Package dialect says what gorun must know of a launcher to read the lines that were written for it, and decides
// which launcher that is for a given line. Each launcher has a package below this one, and package known lists them.
package dialect

import (
	"gorun/internal/hostlist"
	"gorun/internal/rank/program"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// A Dialect is one launcher's flags, variables and rules. The methods are in the order in which a job is built.
//
// Each method is called on every dialect, whichever was chosen, because most flags of a launcher, such as hydra's
// -hosts and srun's --export, also work on the lines of the others. The Decision tells a dialect whether the line
// is its own. A dialect embeds Base for the steps in which it has no part.
type Dialect interface {
	// Traits returns what does not depend on the job.
	Traits() *Traits
	// Claims returns the evidence that a line, as the user gave it, was written for this launcher.
	Claims(job *opt.JobDraft, line opt.Segments) []Claim
	// ReadLetters turns the flags that mean different things to different launchers, such as -c, into unambiguous
	// options. It leaves alone those that are not this launcher's on this line. Only d.Wording is final by now.
	ReadLetters(job *opt.JobDraft, line opt.Segments, d Decision) (opt.Segments, error)
	// Complete adds the settings that the launcher would take from its variables and files.
	Complete(job *opt.JobDraft, line opt.Segments, d Decision) (opt.Segments, error)
	// Parameters returns, for each program, the values of the parameters in Traits.Parameters that are set.
	Parameters(job *opt.JobDraft, line opt.Segments) [][]Parameter
	// NewFlags returns the place where the launcher's flags for one program are stored.
	NewFlags(p *opt.ProgramDraft, d Decision) Flags
	// ArrangeHosts may rewrite the programs' lists of hosts, before the job's hosts are gathered from them.
	ArrangeHosts(job *opt.JobDraft, d Decision)
	// CountRanks fills in the counts and the order of ranks that the line leaves out. The apps' nodes index hosts.
	CountRanks(job *opt.JobDraft, hosts []hostlist.Entry, d Decision)
}

// Flags is what a launcher's flags have said about one program. It embeds BaseFlags for the steps that it skips.
type Flags interface {
	// AddOptions adds the launcher's rows to the table of options. Their setters write to these Flags.
	AddOptions(t opt.Table)
	// Readings returns the launcher's own meanings for options of other dialects, by the options' names.
	// They take the place of the usual setters in a job that this launcher's rules place.
	Readings() map[string]opt.Setter
	// Settle is called when all programs' settings are read. It records in the draft what follows from the flags.
	Settle() error
	// AdjustCommand is shown the program's command with its final environment, and may change it.
	AdjustCommand(command *program.Program)
	// Place is given the balanced policy, and may change or replace it. It is called only if this launcher's rules
	// place the job. If it returns false, or no launcher's rules do, the last dialect of the List is asked instead.
	Place(policy *placement.Policy) bool
}

// Traits are the facts about a launcher that hold for every job.
type Traits struct {
	Name opt.DialectName
	// Heading is the section of the help for the launcher's placement flags, if it has one of its own.
	Heading opt.Section
	Habits  Habits

	// Unused lists the launcher's flags that gorun knows but does not act on.
	Unused []Unused
	// Meanings maps a flag that gorun reads otherwise to the option, or the Unused flag, that it is under this
	// launcher's name.
	Meanings map[string]string
	// Numbered maps a letter to the option that it stands for when a number follows it.
	Numbered map[string]string
	// Joins, if set, reports whether text could be the value of a letter that it directly follows, as in -pdebug.
	Joins func(letter byte, text string) bool

	// Parameters lists the parameters that gorun obeys. Of two for one option, the later wins.
	Parameters []ParameterNames
	// RankVariable, if there is one, is set in the launcher's ranks, and makes a gorun inside them keep to the rank.
	RankVariable string
	// PublicPrefixes start the names of variables that hold no secrets, so that a trace may show their values.
	PublicPrefixes []string
}

// Habits are the ways in which a launcher counts ranks and chooses hosts. The zero value is gorun's own way.
type Habits struct {
	// Sharing says how ranks are shared among hosts on a line that has the launcher's name and no placement flag.
	Sharing placement.Sharing
	// SlurmSlots says how many ranks a node of a Slurm job takes.
	SlurmSlots SlotRule
	// IgnoresSlots lets a node of any other scheduler's job take as many ranks as it has CPUs.
	IgnoresSlots bool
	// DealsRanks says that the launcher has its own rule for sharing a number of ranks among whole nodes. A host that
	// -H merely names is then not one slot, and neither a round of the hosts nor a scheduler's list of tasks applies.
	DealsRanks bool
	// LikeHydra says that the launcher is hydra or derives from it. Where it is named, ranks go round the hosts past
	// their slots; under its name they are also started and awaited as hydra does it.
	LikeHydra bool
	// ChoosesNodes says that the launcher takes only as many nodes as the counts need, and any of a Slurm job's that
	// are free, but gives a rank to every node that is named.
	ChoosesNodes bool
	// ProgramPerComponent says that in a heterogeneous Slurm job the Nth program runs on the Nth component, even if
	// it is the only program.
	ProgramPerComponent bool
	// CountsCPUsPerTask says that the launcher's policy gives each rank the CPUs per task or per GPU of a Slurm job.
	CountsCPUsPerTask bool
	// IgnoresGPURequests says that neither a count of GPUs nor a Slurm job's request for GPUs shapes the job.
	IgnoresGPURequests bool
	// IgnoresGPULists says that the launcher hands out GPUs whatever a batch script has put in CUDA_VISIBLE_DEVICES.
	IgnoresGPULists bool
	// IgnoresParameters holds the topics on which other launchers' variables and parameter files are not obeyed.
	IgnoresParameters opt.Topic
	// NamedInJobFiles says that a job file made from the line must name the dialect, because the line may show it
	// only by a spelling, which a key does not keep.
	NamedInJobFiles bool
}

// A SlotRule says how a launcher treats the number of tasks that a Slurm job has on each node.
type SlotRule uint8

// The rules.
const (
	TasksUnlessTooFew SlotRule = iota // the tasks are the slots, but a line that asks for more gets a slot per CPU
	TasksOnly                         // the tasks are the slots, and a line that asks for more is refused
	CPUsOnly                          // the slots are the node's CPUs, divided by the CPUs per task
)

// Base is a Dialect's part in the steps that it has nothing to do with.
type Base struct{}

// ReadLetters changes nothing.
func (Base) ReadLetters(_ *opt.JobDraft, line opt.Segments, _ Decision) (opt.Segments, error) {
	return line, nil
}

// Complete adds nothing.
func (Base) Complete(_ *opt.JobDraft, line opt.Segments, _ Decision) (opt.Segments, error) {
	return line, nil
}

// Parameters finds none.
func (Base) Parameters(_ *opt.JobDraft, line opt.Segments) [][]Parameter {
	return make([][]Parameter, len(line))
}

// ArrangeHosts changes nothing.
func (Base) ArrangeHosts(*opt.JobDraft, Decision) {}

// CountRanks changes nothing.
func (Base) CountRanks(*opt.JobDraft, []hostlist.Entry, Decision) {}

// BaseFlags is to Flags what Base is to a Dialect.
type BaseFlags struct{}

// Readings returns none.
func (BaseFlags) Readings() map[string]opt.Setter { return nil }

// Settle records nothing.
func (BaseFlags) Settle() error { return nil }

// AdjustCommand changes nothing.
func (BaseFlags) AdjustCommand(*program.Program) {}
