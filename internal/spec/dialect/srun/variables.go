package srun

import (
	"slices"
	"strconv"
	"strings"

	"gorun/internal/scheduler"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
)

// Complete adds what srun would take from the user's variables and from the Slurm job's.
func (Dialect) Complete(job *opt.JobDraft, line opt.Segments, d dialect.Decision) (opt.Segments, error) {
	warnOfAllocationFlags(job, line)
	if d.NamesOther(Name) {
		return line, nil
	}
	if d.ByName(Name) {
		line = withHostfileVariable(job, line)
	}
	own := d.Placement.Dialect == Name || d.ByName(Name)
	// A SLURM_CPU_BIND that only asks for a report is no claim on the line, and holds under other rules too.
	if bind := cpuBindVariable(job, line); own || bind != nil && bind[0].Dialect == opt.Neutral {
		line = line.WithWeaker(bind...)
	}
	if own || d.Placement.Weight <= dialect.SitePlacement {
		line = line.WithWeaker(memBindVariable(job, line)...)
	}
	if !own || !job.InSlurmJob() {
		return line, nil
	}
	hinted := line.Has("hint")
	line = line.Clone()
	for i, segment := range line {
		line[i].Settings = slices.Concat(jobSettings(job, segment.Component, hinted), segment.Settings)
	}
	return line, nil
}

// warnOfAllocationFlags warns of the flags that cost nothing only because an allocation has answered them.
func warnOfAllocationFlags(job *opt.JobDraft, line opt.Segments) {
	if job.Allocation != nil {
		return
	}
	for _, s := range line.Find(func(s opt.Setting) bool { return s.NoEffect == forAllocation }) {
		job.Warn("%s has no effect: %s", s.Spelling, s.NoEffect)
	}
}

// withHostfileVariable is for srun's name only, since other lines would not expect to be changed by the variable.
func withHostfileVariable(job *opt.JobDraft, line opt.Segments) opt.Segments {
	answers := func(s opt.Setting) bool {
		return s.About(opt.HostList) || s.Name == "distribution" && strings.HasPrefix(s.Values[0], "arbitrary")
	}
	if job.Getenv(hostfileVariable) != "" && job.TakesSlurmVariables() && line.Find(answers) == nil {
		arbitrary := job.Index["distribution"].FromVariable(opt.Variable, hostfileVariable, "arbitrary")
		line = line.Clone()
		line[0].Settings = append(line[0].Settings, arbitrary)
	}
	return line
}

// hostfileVariable names a file with each rank's host, which beats any other -m. Unless the line has -m arbitrary, the
// number of ranks is still the job's, and not the file's.
const hostfileVariable = "SLURM_HOSTFILE"

func isByHostfileVariable(s opt.Setting) bool { return s.Source.Name == hostfileVariable }

// cpuBindVariable returns the setting, if any, that the user's SLURM_CPU_BIND adds to a line. It adds none to a line
// that has another launcher's flags.
func cpuBindVariable(job *opt.JobDraft, line opt.Segments) []opt.Setting {
	const name = "SLURM_CPU_BIND"
	value := scheduler.UsersCPUBind(job.Getenv)
	if value == "" || !job.TakesSlurmVariables() || line.Has("cpu-bind") ||
		line.Find(dialect.PlacesOtherwise(Name)) != nil || line.Find(opt.Spelled("ppn", "perhost")) != nil {
		return nil
	}
	option := "cpu-bind"
	switch strings.ToLower(value) { // sites set these for every job, and they choose no binding
	case "quiet", "q":
		return nil
	case "verbose", "v":
		option = "report-bindings"
	}
	return []opt.Setting{job.Index[option].FromVariable(opt.Variable, name, value)}
}

// memBindVariable returns the setting, if any, that SLURM_MEM_BIND adds to a line.
func memBindVariable(job *opt.JobDraft, line opt.Segments) []opt.Setting {
	const name = "SLURM_MEM_BIND"
	value := job.Getenv(name)
	reported := job.Getenv(name+"_VERBOSE") != "" // by the step from which the job was submitted
	if value == "" || reported || !job.TakesSlurmVariables() || line.Has("mem-bind") {
		return nil
	}
	kind := opt.Variable
	if job.InSlurmJob() {
		kind = opt.Allocation // sbatch --mem-bind sets it
	}
	return []opt.Setting{job.Index["mem-bind"].FromVariable(kind, name, value)}
}

// jobVariables are those that srun reads in place of a flag, weakest first. sbatch and salloc set most.
var jobVariables = []struct{ name, option string }{
	{"SLURM_DISTRIBUTION", "distribution"}, {"SLURM_HINT", "hint"}, {"SLURM_THREADS_PER_CORE", "threads-per-core"},
	{"SLURM_NTASKS_PER_CORE", "ntasks-per-core"}, {"SLURM_NTASKS_PER_SOCKET", "ntasks-per-socket"},
	{"SLURM_OVERCOMMIT", "overcommit"},
}

// jobSettings returns what a component of the Slurm job says of each task. hinted says that the line has --hint,
// which beats the job's threads per core.
func jobSettings(job *opt.JobDraft, c opt.Component, hinted bool) (settings []opt.Setting) {
	getenv := job.GetenvIn(c)
	add := func(variable, option, value string) {
		settings = append(settings, job.Index[option].FromVariable(opt.Allocation, variable, value))
	}
	if cpus := job.Granted(c).Slurm.CPUsPerTask; cpus > 0 {
		add("SLURM_CPUS_PER_TASK", "cpus-per-task", strconv.Itoa(cpus))
	}
	for _, variable := range jobVariables {
		value := getenv(variable.name)
		if value == "plane" {
			value += "=" + getenv("SLURM_DIST_PLANESIZE")
		}
		answered := variable.option == "threads-per-core" && hinted
		if value != "" && value != "0" && !answered && job.TakesSlurmVariables() {
			add(variable.name, variable.option, value)
		}
	}
	return settings
}
