package mpirun

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"gorun/internal/hostlist"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/environ"
)

// The prefixes that turn an MCA parameter into a variable.
const (
	ompiPrefix = "OMPI_MCA_"
	prtePrefix = "PRTE_MCA_"
)

var parameters = []dialect.ParameterNames{
	{Option: "byslot", Names: "rmaps_base_byslot"},
	{Option: "bynode", Names: "rmaps_base_bynode"},
	{Option: "bycore", Names: "rmaps_base_bycore"},
	{Option: "ppr", Names: "rmaps_base_pattern rmaps_ppr_pattern"},
	{Option: "npersocket", Names: "rmaps_base_n_persocket rmaps_ppr_n_persocket"},
	{Option: "pernode", Names: "rmaps_base_pernode rmaps_ppr_pernode"},
	{Option: "npernode", Names: "rmaps_base_n_pernode rmaps_ppr_n_pernode"},
	{Option: "map-by", Names: "rmaps_base_schedule_policy rmaps_base_mapping_policy " +
		"rmaps_default_mapping_policy map_by mapby"},
	{Option: "rank-by", Names: "rmaps_base_ranking_policy rmaps_default_ranking_policy rank_by rankby"},
	{Option: "cpus-per-proc", Names: "rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank"},
	{Option: "rankfile", Names: "orte_rankfile rmaps_rank_file_path"},
	{Option: "rankfile-kernel-ids", Names: "rmaps_rank_file_physical"},
	{Option: "dist-device", Names: "rmaps_dist_device"},
	{Option: "nolocal", Names: "rmaps_base_no_schedule_local"},
	{Option: "bind-to-core", Names: "hwloc_base_bind_to_core"},
	{Option: "bind-to-socket", Names: "hwloc_base_bind_to_socket"},
	{Option: "bind-to", Names: "hwloc_base_binding_policy hwloc_default_binding_policy bind_to bindto"},
	{Option: "cpu-set", Names: "hwloc_base_cpu_set hwloc_base_cpu_list hwloc_base_slot_list hwloc_default_cpu_list"},
	{Option: "use-hwthread-cpus", Names: "hwloc_base_use_hwthreads_as_cpus"},
	{Option: "oversubscribe", Names: "rmaps_base_oversubscribe"},
	{Option: "nooversubscribe", Names: "rmaps_base_no_oversubscribe"},
	{Option: "default-hostfile", Names: "orte_default_hostfile prte_default_hostfile"},
	{Option: "ssh", Names: "orte_rsh_agent plm_rsh_agent plm_ssh_agent"},
	{Option: "ssh-args", Names: "plm_rsh_args plm_ssh_args"},
	{Option: "ssh-parallel", Names: "plm_rsh_num_concurrent plm_ssh_num_concurrent"},
	{Option: "report-bindings", Names: "hwloc_base_report_bindings"},
	{Option: "display-map", Names: "rmaps_base_display_map"},
	{Option: "tag-output", Names: "orte_tag_output"},
	{Option: "timestamp-output", Names: "orte_timestamp_output"},
	{Option: "output-filename", Names: "orte_output_filename"},
	{Option: "grace", Names: "odls_base_sigkill_timeout"},
	{Option: "forward-signals", Names: "ess_hnp_forward_signals ess_base_forward_signals"},
	{Option: "wrap", Names: "orte_fork_agent"},
	{Option: "x", Names: "mca_base_env_list"},
}

// The prefixes of the placement parameters that only Open MPI 4 and older have, and that only later releases have.
var (
	onlyInORTE = []string{
		"rmaps_base_", "rmaps_ppr_", "rmaps_dist_", "rmaps_rank_file_", "orte_rankfile", "hwloc_base_binding_policy",
		"hwloc_base_cpu_", "hwloc_base_slot_list", "hwloc_base_use_hwthreads_as_cpus",
	}
	onlyInPRRTE = []string{
		"rmaps_default_", "hwloc_default_", "mapby", "map_by", "rankby", "rank_by", "bindto", "bind_to", "prte_",
	}
)

// unknownTo reports whether a release ignores a parameter. The permission to oversubscribe holds under any release,
// since it changes only jobs that would be refused.
func unknownTo(release int, name string) bool {
	if release == orte {
		return environ.StartsWith(name, onlyInPRRTE...)
	}
	return release > orte && environ.StartsWith(name, onlyInORTE...) && name != "rmaps_base_oversubscribe"
}

// launcherOnly holds the prefixes of the parameters that no MPI library reads, but that would change what mpirun does.
// gorun warns of those that it does not obey.
var launcherOnly = []string{
	"rmaps", "ras_", "hwloc_default_", "orte_set_default_slots", "prte_set_default_slots", "orte_default_dash_host",
	"prte_default_dash_host", "orte_abort_on_non_zero_status", "orte_allowed_exit_without_sync", "orte_enable_recovery",
}

// switchDefaults holds the values with which some of those ask for what gorun does anyway.
var switchDefaults = map[string]bool{
	"orte_abort_on_non_zero_status": true, "orte_allowed_exit_without_sync": false, "orte_enable_recovery": false,
}

// An assignment gives a parameter its value.
type assignment struct {
	source          opt.Source
	spelling, value string
	strength        dialect.Strength
}

// Parameters reads Open MPI's parameter files, its variables and --mca. It ignores the files and variables of an
// external rank, whose launcher has acted on them already.
func (Dialect) Parameters(job *opt.JobDraft, line opt.Segments) (byProgram [][]dialect.Parameter) {
	shared := map[string]assignment{}
	if !job.Mode.External() {
		addFileAssignments(shared, job, line)
		addVariableAssignments(shared, job.Environ)
	}
	timeout := timeoutVariable(job)
	jobFlags := line.Find(opt.Setting.ForWholeJob)
	for _, segment := range line {
		assigned := maps.Clone(shared)
		for _, s := range slices.Concat(jobFlags, segment.Settings) {
			if opt.Named("mca", "gmca", "prtemca")(s) {
				name := s.Values[0]
				assigned[name] = assignment{s.Source, s.Spelling + " " + name, s.Values[1], dialect.ByFlag}
			}
		}
		maps.DeleteFunc(assigned, func(name string, _ assignment) bool { return unknownTo(job.Release, name) })
		byProgram = append(byProgram, slices.Concat(timeout, takeObeyed(assigned, job.Index)))
		warnOfIgnored(job, assigned)
	}
	return byProgram
}

// timeoutVariable reads MPIEXEC_TIMEOUT under mpirun's name. On other lines hydra's dialect does.
func timeoutVariable(job *opt.JobDraft) []dialect.Parameter {
	const name = "MPIEXEC_TIMEOUT"
	value := job.Getenv(name)
	if job.Release == 0 || value == "" || value[0] == '-' {
		return nil
	}
	a := assignment{opt.Source{Kind: opt.Variable, Name: name}, name, value, dialect.ByVariable}
	return []dialect.Parameter{a.parameter(job.Index["timeout"], job.Index)}
}

// addFileAssignments adds the parameters in the files of the user and of Open MPI's installation.
func addFileAssignments(assigned map[string]assignment, job *opt.JobDraft, line opt.Segments) {
	const listing = "mca_base_param_files"
	listed, prefix := job.Getenv(ompiPrefix+listing), ""
	for _, s := range line.Find(opt.Named("mca", "gmca", "prefix")) {
		if s.Name == "prefix" {
			prefix = s.Values[0]
		} else if s.Values[0] == listing {
			listed = s.Values[1]
		}
	}
	if prefix == "" && job.Release > 0 && job.Getenv("OPAL_PREFIX") == "" {
		prefix = prefixOnPath(filepath.Dir(job.LauncherPath))
	}
	etc := settingsDir(prefix, job.Getenv)
	paths := parameterFiles(listed, etc, job.Getenv)
	if etc != "" && job.Release > 0 {
		addSitesHostfile(assigned, job, etc, dialect.ByVariable-dialect.Strength(len(paths)+1))
	}
	for i, path := range paths {
		entries, err := opt.ReadOnce(job.Files, path, readParameterFile)
		absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR)
		if err != nil && !absent {
			job.Warn("some of Open MPI's parameters are passed over: %v", err)
		}
		source := opt.Source{Kind: opt.ParameterFile, Name: path}
		strength := dialect.ByVariable - dialect.Strength(len(paths)-i)
		for _, e := range entries {
			if !e.variable && actedOn(e.name) {
				assigned[e.name] = assignment{source, path + ": " + e.name, e.value, strength}
			}
		}
	}
}

// addSitesHostfile makes the installation's hostfile the default one, unless it has only comments, as it does at first.
func addSitesHostfile(assigned map[string]assignment, job *opt.JobDraft, etc string, strength dialect.Strength) {
	name, path := "prte_default_hostfile", filepath.Join(etc, "prte-default-hostfile")
	if job.Release == orte {
		name, path = "orte_default_hostfile", filepath.Join(etc, "openmpi-default-hostfile")
	}
	_, err := opt.ReadOnce(job.Files, path, hostlist.ReadFile)
	if !errors.Is(err, hostlist.ErrNoHost) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		assigned[name] = assignment{opt.Source{Kind: opt.ParameterFile, Name: path}, path, path, strength}
	}
}

// actedOn reports whether gorun obeys a parameter, or warns of it.
func actedOn(name string) bool { return obeyed()[name] || environ.StartsWith(name, launcherOnly...) }

var obeyed = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for _, parameter := range parameters {
		for name := range strings.FieldsSeq(parameter.Names) {
			names[name] = true
		}
	}
	return names
})

func addVariableAssignments(assigned map[string]assignment, env []string) {
	for _, variable := range env {
		if environ.StartsWith(variable, ompiPrefix, prtePrefix) {
			name, value, _ := strings.Cut(variable, "=")
			parameter := strings.TrimPrefix(strings.TrimPrefix(name, ompiPrefix), prtePrefix)
			source := opt.Source{Kind: opt.Variable, Name: name}
			assigned[parameter] = assignment{source, name, value, dialect.ByVariable}
		}
	}
}

// takeObeyed removes from assigned the parameters that gorun obeys, and returns the strongest for each option.
func takeObeyed(assigned map[string]assignment, options opt.Index) (obeyed []dialect.Parameter) {
	for _, parameter := range parameters {
		var strongest *assignment
		for name := range strings.FieldsSeq(parameter.Names) {
			if a, ok := assigned[name]; ok && (strongest == nil || a.strength >= strongest.strength) {
				strongest = &a
			}
			delete(assigned, name)
		}
		if strongest != nil {
			obeyed = append(obeyed, strongest.parameter(options[parameter.Option], options))
		}
	}
	return obeyed
}

// warnOfIgnored passes over the variables and files inside a rank, where they were meant for the launcher in front.
func warnOfIgnored(job *opt.JobDraft, assigned map[string]assignment) {
	for _, name := range slices.Sorted(maps.Keys(assigned)) {
		matters := environ.StartsWith(name, launcherOnly...) && !strings.HasSuffix(name, "_verbose")
		if byDefault, isSwitch := switchDefaults[name]; isSwitch && opt.IsTrue(assigned[name].value) == byDefault {
			continue
		}
		say := job.Warn
		if strings.HasPrefix(name, "ras_") || strings.HasSuffix(name, "_inherit") { // these move none of the ranks
			say = job.Advise
		}
		if a := assigned[name]; matters && (a.strength == dialect.ByFlag || !job.InRank) {
			say("%s has no effect: it is for Open MPI's own launcher", a.spelling)
		}
	}
}

// parameter translates the value into uses of an option.
func (a assignment) parameter(o *opt.Option, options opt.Index) dialect.Parameter {
	use := func(o *opt.Option, values ...string) []opt.Setting {
		return []opt.Setting{{Option: o, Source: a.source, Spelling: a.spelling, Values: values}}
	}
	p := dialect.Parameter{Option: o, Strength: a.strength}
	switch {
	case a.value == "":
	case o.Name == "x": // the variables add up with those of any -x
		for variable := range strings.FieldsFuncSeq(a.value, func(r rune) bool { return r == ';' }) {
			p.Settings = append(p.Settings, use(o, variable)...)
		}
	case o.Name == "ssh":
		first, _, _ := strings.Cut(a.value, " : ") // the others are fallbacks
		p.Settings = use(o, first)
	case o.Arity() > 0:
		p.Settings = use(o, a.value)
	case opt.IsTrue(a.value):
		p.Settings = use(o)
	}
	// Sites give the permission to oversubscribe as a default mapping, and it outlasts --map-by.
	if o.Name == "map-by" && hasModifier(a.value, "oversubscribe") {
		p.Lasting = use(options["oversubscribe"])
	}
	return p
}
