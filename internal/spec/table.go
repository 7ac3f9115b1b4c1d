package spec

import (
	"slices"
	"strconv"

	"gorun/internal/spec/dialect/known"
	opt "gorun/internal/spec/options"
)

// Section is a group of options under one heading of the help.
type Section struct {
	Title   string
	Options []*opt.Option
}

// Options describes every option. Its setters write to no job, so Build makes an Index of its own for each program.
var Options = blankTable().Index()

// Sections returns the table of options, in the order of the help.
func Sections() (sections []Section) {
	titles := []opt.Section{opt.Ranks, opt.Hosts, opt.Remote, opt.CPUs, opt.MemoryAndGPUs}
	for _, d := range slices.Backward(known.Dialects) {
		if heading := d.Traits().Heading; heading != "" {
			titles = append(titles, heading)
		}
	}
	titles = append(titles, opt.Environment, opt.OtherEnviron, opt.Running, opt.Profilers, opt.Verification,
		opt.JobFiles, opt.Reports, opt.OtherSpellings, opt.External, opt.Planning, opt.Tuning)
	table := blankTable()
	for _, title := range titles {
		sections = append(sections, Section{string(title), table[title]})
		delete(table, title)
	}
	for title := range table {
		panic("the help has no place for the heading " + strconv.Quote(string(title)))
	}
	return sections
}

// Flag returns a name as help spells it: -n, -np, --map-by.
func Flag(name string) string { return opt.Flag(name) }

func blankTable() opt.Table { return newBuilder(Run, nil, nil).newProgram(opt.Segment{}).table() }

// table joins gorun's own options and each dialect's, all of which write to p or to its job.
func (p *programBuilder) table() opt.Table {
	t := opt.Table{}
	p.addPlacementOptions(t)
	p.addLaunchOptions(t)
	p.job.spec.Tuning.addOptions(t)
	for _, flags := range slices.Backward(p.flags) { // the help lists the most common launcher's flags first
		flags.AddOptions(t)
	}
	return t
}
