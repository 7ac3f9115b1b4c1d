// Package options has what gorun's own options and every dialect's are made of: the row that describes
// an option, parsers for its values, and the part of a job that any option may set.
package options

import "strings"

// Option is one row of the table from which flags are read and help is written.
type Option struct {
	Name    string
	Aliases []string
	// Value names the flag's values in help, a word for each. A switch has none.
	Value string
	// OptionalValue lets a switch be written --flag=VALUE too.
	OptionalValue bool
	Help          string
	Scope         Scope
	// Dialect is the launcher whose placement rules the option belongs to. A job cannot mix those of two launchers.
	Dialect DialectName
	Topics  Topic
	Only    Modes
	Unfit   Unfit
	// TakesAssignment lets an option's two values be written as the one word NAME=VALUE.
	TakesAssignment bool
	// List says what an array means as the option's value in a job file.
	List ListForm
	// NoEffect, if set, is why the option is ignored. That is a warning if the job Misses the effect, and else advice.
	NoEffect string
	Misses   bool
	Handover Handover
	// Set writes to the ProgramDraft that the Table was made for. It is nil for options such as --help.
	Set Setter

	implies   Implies
	overrides Overrides
	exports   Exports
}

// A Handover says when a flag that gorun does not act on goes to the real srun, on a line without srun's name.
type Handover uint8

// The handovers.
const (
	NotForSrun Handover = iota
	PassedOn            // if the user asks for a direct launch
	NeedsSrun           // inside a Slurm job, where the flag itself calls for a direct launch
)

// A DialectName is a value of --dialect.
type DialectName string

// Neutral is the dialect of gorun's own options, which go with those of any launcher.
const Neutral DialectName = ""

// A Setter carries out one use of an option.
type Setter func(values ...string) error

// A Table holds options by the section of the help that lists them.
type Table map[Section][]*Option

// In returns a function that adds an option to a section. A usage such as "np,n N" has the name, any aliases and
// the Value. A Value of LIST, COMMAND or WORDS implies a ListForm. An option's own traits beat the common ones.
func (t Table) In(section Section, common ...Trait) func(usage, help string, set Setter, own ...Trait) *Option {
	return func(usage, help string, set Setter, own ...Trait) *Option {
		list, value, _ := strings.Cut(usage, " ")
		names := strings.Split(list, ",")
		o := &Option{Name: names[0], Aliases: names[1:], Value: value, Help: help, Set: set}
		switch value {
		case "LIST":
			o.List = CommaList
		case "COMMAND", "WORDS":
			o.List = Words
		}
		for _, traits := range [][]Trait{common, own} {
			for _, trait := range traits {
				trait.applyTo(o)
			}
		}
		t[section] = append(t[section], o)
		return o
	}
}

// A Trait is a property that a row of the table gives its option. A Mode, as a trait, is one of the only modes that
// take the option.
type Trait interface{ applyTo(*Option) }

func (s Scope) applyTo(o *Option)       { o.Scope = s }
func (d DialectName) applyTo(o *Option) { o.Dialect = d }
func (l ListForm) applyTo(o *Option)    { o.List = l }
func (m Mode) applyTo(o *Option)        { o.Only = append(o.Only, m) }
func (u Unfit) applyTo(o *Option)       { o.Unfit = u }
func (t Topic) applyTo(o *Option)       { o.Topics |= t }
func (i Implies) applyTo(o *Option)     { o.implies = i }
func (v Overrides) applyTo(o *Option)   { o.overrides = v }
func (e Exports) applyTo(o *Option)     { o.exports = e }

// An Index finds an option by its name or an alias.
type Index map[string]*Option

// Index returns an index of the table's options.
func (t Table) Index() Index {
	rows := 0
	for _, options := range t {
		rows += len(options)
	}
	index := make(Index, 2*rows) // with room for the aliases
	for _, options := range t {
		for _, option := range options {
			index[option.Name] = option
			for _, alias := range option.Aliases {
				index[alias] = option
			}
		}
	}
	return index
}

// Section is a heading of the help. It says where an option is listed, and nothing about what the option does.
type Section string

// The sections that all dialects share.
const (
	Ranks          Section = "Ranks"
	Hosts          Section = "Hosts"
	Remote         Section = "Reaching hosts"
	CPUs           Section = "CPUs"
	MemoryAndGPUs  Section = "Memory, GPUs and shared nodes"
	Environment    Section = "Environment"
	OtherEnviron   Section = "Environment, as other launchers set it"
	Running        Section = "Running"
	Profilers      Section = "Profilers"
	Verification   Section = "Verification"
	JobFiles       Section = "Job files"
	Reports        Section = "Reports"
	OtherSpellings Section = "Other launchers' spellings"
	External       Section = "Under another launcher (gorun exec, gorun env)"
	Planning       Section = "Planning for another machine (gorun plan)"
	Tuning         Section = "Finding the fastest layout (gorun autotune)"
)

// Scope says which programs of a job an option is for.
type Scope uint8

// The scopes.
const (
	WholeJob   Scope = iota // every program, wherever the option is written
	Inherited               // if given to the first program, also the others, unless they give their own
	OneProgram              // only the program that the option precedes
)

// ListForm is how an option takes several values.
type ListForm uint8

// The list forms.
const (
	NoList    ListForm = iota
	CommaList          // one value, whose items are joined by commas
	Repeated           // one use for each value; they add up
	Words              // one command, whose items are joined by shell quoting
)

// Flag returns a name as help spells it: -n, -np, --map-by.
func Flag(name string) string {
	if len(name) <= 2 {
		return "-" + name
	}
	return "--" + name
}

// Arity returns the number of values that the option takes.
func (o *Option) Arity() int { return len(strings.Fields(o.Value)) }
