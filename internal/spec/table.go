package spec

import (
	"gorun/internal/spec/dialect/hydra"
	opt "gorun/internal/spec/options"
)

// Section is a group of options under one heading of the help.
type Section struct {
	Title   string
	Options []*opt.Option
}

// Options describes every option. Its setters write to no job, so Build makes an Index of its own for each program.
var Options = indexOf(Sections())

// Sections returns the table of options, in the order of the help.
func Sections() []Section { return new(draft).newProgram().sections() }

// Flag returns a name as help spells it: -n, -np, --map-by.
func Flag(name string) string { return opt.Flag(name) }

// sections joins gorun's own options and each dialect's, all of which write to p.
func (p *programDraft) sections() (sections []Section) {
	t := opt.Table{}
	p.addPlacementOptions(t)
	p.addNarrowingOptions(t)
	p.addHetGroup(t)
	p.addLaunchOptions(t)
	p.addStreamOptions(t)
	p.addMultiProg(t)
	p.job.spec.Tuning.addOptions(t)
	p.mpirun.AddOptions(t)
	hydra.AddOptions(t, &p.Program, &p.job.launcher)
	p.hydra.AddIntelOptions(t)
	p.srun.AddOptions(t)
	p.pals.AddOptions(t)
	for _, title := range []opt.Section{
		opt.Ranks, opt.Hosts, opt.Remote, opt.CPUs, opt.Hardware, opt.MpirunPlacement, opt.SrunPlacement,
		opt.PalsPlacement, opt.Environment, opt.OtherEnviron, opt.Running, opt.Profilers, opt.Verification,
		opt.JobFiles, opt.Reports, opt.OtherSpellings, opt.External, opt.Planning, opt.Tuning,
	} {
		sections = append(sections, Section{string(title), t[title]})
	}
	return sections
}

func indexOf(sections []Section) opt.Index {
	index := opt.Index{}
	for _, section := range sections {
		for _, option := range section.Options {
			index[option.Name] = option
			for _, alias := range option.Aliases {
				index[alias] = option
			}
		}
	}
	return index
}
