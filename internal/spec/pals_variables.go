package spec

import (
	"strings"

	"gorun/internal/spec/dialect/pals"
	"gorun/internal/spec/dialect/srun"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// palsVariables are those that Cray's mpiexec reads in place of a flag.
var palsVariables = []struct{ name, option string }{
	{"PALS_NRANKS", "np"}, {"PALS_PPN", "npernode"}, {"PALS_DEPTH", "depth"}, {"PALS_CPU_BIND", "cpu-bind"},
	{"PALS_MEM_BIND", "mem-bind"},
}

// withPalsVariables adds the user's PALS variables to a line that has no other launcher's flags.
// In a rank that PALS started, they describe that launch.
func (d *draft) withPalsVariables(line opt.Segments) opt.Segments {
	var settings []opt.Setting
	for _, v := range palsVariables {
		if value := d.Getenv(v.name); value != "" && value != "0" && !line.Has(v.option) {
			s := opt.Setting{Option: Options[v.option], Spelling: v.name, Values: []string{value}}
			settings = append(settings, s)
		}
	}
	if settings == nil || d.Mode.External() || d.nested() || d.Getenv("PALS_RANKID") != "" ||
		line.Find(notForPals) != nil {
		return line
	}
	return withWeaker(line, settings...)
}

// notForPals reports whether a setting shows that the line was written for another launcher.
func notForPals(s opt.Setting) bool {
	switch s.Name {
	case "dialect":
		named, _ := opt.Keyword(s.Values[0], opt.Dialects)
		return named != opt.Pals
	case "cpu-bind":
		return !pals.Takes(s)
	case "gpu-bind":
		return false
	}
	return s.Name == "c" || s.Dialect == opt.Mpirun || srun.OnlyTakes(s)
}

// suggestsPals reports whether a --cpu-bind that both srun and PALS take is the latter's.
func (d *draft) suggestsPals(line opt.Segments) bool {
	isVariable := func(s opt.Setting) bool { return strings.HasPrefix(s.Spelling, "PALS_") }
	inOtherJob := d.allocation != nil && !d.inSlurmJob()
	return line.Find(opt.Spelled("ppn")) != nil || line.Find(isVariable) != nil ||
		inOtherJob && line.Find(notForPals) == nil
}

// countAsPals starts a rank for each line of the node file, if nothing gives a count.
func (d *draft) countAsPals(app *placement.App) {
	if d.Dialect != opt.Pals || d.allocation == nil || d.programs[0].namesHosts() || !d.lacksCount(app) {
		return
	}
	granted := sumSlots(d.allocation.Hosts, 0)
	for _, node := range app.Nodes {
		app.Ranks += max(granted.hosts[granted.ids[d.spec.Hosts[node.Node].Name]].Slots, 1)
	}
}
