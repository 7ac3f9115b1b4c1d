package dialect

import (
	"strings"

	opt "gorun/internal/spec/options"
)

// Treatment is what becomes of a flag that gorun knows but does not act on.
type Treatment string

// The treatments, as the manual words them.
const (
	Accepted Treatment = "accepted"
	Advised  Treatment = "noted"
	Warned   Treatment = "warns"
	Refused  Treatment = "refused"
)

// Unused is a group of flags that gorun does not act on, for one reason.
type Unused struct {
	Treatment Treatment
	// Flags holds names, separated by spaces. A name that ends in "=" takes a value, and one that ends in "=?" takes
	// one only after an equals sign. Flags that are always refused need no such mark.
	Flags string
	// Reason says why the flags change nothing, or what to do instead.
	Reason string
	// Handover says when the real srun gets the flags, in place of the Treatment.
	Handover opt.Handover
}

// Accept returns a group of flags that gorun ignores in silence.
func Accept(flags, reason string) Unused { return Unused{Accepted, flags, reason, opt.NotForSrun} }

// AdviseOf returns a group of flags that a job does as well without. Only a plan or a summary mentions them.
func AdviseOf(flags, reason string) Unused { return Unused{Advised, flags, reason, opt.NotForSrun} }

// WarnOf returns a group of flags that gorun ignores with a warning, since the job lacks what they ask for.
func WarnOf(flags, reason string) Unused { return Unused{Warned, flags, reason, opt.NotForSrun} }

// Refuse returns a group of flags with which gorun starts nothing.
func Refuse(flags, reason string) Unused { return Unused{Refused, flags, reason, opt.NotForSrun} }

// And returns the group with a Handover.
func (u Unused) And(handover opt.Handover) Unused {
	u.Handover = handover
	return u
}

// Names returns the group's flags, without dashes or marks.
func (u Unused) Names() []string {
	return strings.Fields(strings.NewReplacer("=", "", "?", "").Replace(u.Flags))
}

// Option returns an option that does nothing in the place of the named flag, or nil if the group has no such flag.
func (u Unused) Option(name string) *opt.Option {
	for flag := range strings.FieldsSeq(u.Flags) {
		known, mark, takesValue := strings.Cut(flag, "=")
		if known != name {
			continue
		}
		option := &opt.Option{Name: name, OptionalValue: mark == "?", Handover: u.Handover}
		if takesValue && !option.OptionalValue {
			option.Value = "VALUE"
		}
		if u.Treatment == Advised || u.Treatment == Warned {
			option.NoEffect, option.Misses = u.Reason, u.Treatment == Warned
		}
		return option
	}
	return nil
}

// The reasons that hold for flags of several launchers. The manual lists such flags together.
const (
	AllPMIsOffered  = "every rank is offered PMIx, PMI-1 and PMI-2"
	TunesDaemons    = "they tune another launcher's daemons; gorun has its own agent"
	TracesLauncher  = "they trace another launcher's own workings"
	IsDefault       = "that is the default"
	LimitsInherited = "ranks on other hosts have the limits that ssh or Slurm gives them"
	NameHosts       = "name the hosts to use, in order, with -H or --hostfile"
	UseRankfile     = "place each rank with --rankfile"
	SetVariable     = "set the whole variable, as in -x PATH=DIR:$PATH"
	CopiesNoFiles   = "gorun copies no files and uses the same paths on every host; copy them first"
	MarkLines       = "mark lines with --tag-output, --prepend-rank or --timestamp-output"
	WrapDebugger    = "debug one rank with --pty -np 1 gdb ./app : -np 3 ./app, or all with --wrap 'xterm -e gdb'"
	NoServer        = "no server outlives or joins jobs; run the programs as one job, joined by a colon"
	NoHints         = "gorun passes no such hint to MPI; set the library's own parameter with --mca or -x"
)
