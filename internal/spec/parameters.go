package spec

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"gorun/internal/spec/dialect/mpirun"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/environ"
)

// Parameter is a setting of another launcher that stands for one of gorun's options.
type Parameter struct {
	// Names are MCA parameters or, in capitals, variables.
	Names  string
	Option string
}

// Parameters returns those that gorun obeys. Of two for one option, the later wins.
func Parameters() []Parameter {
	return []Parameter{
		{"rmaps_base_byslot", "byslot"}, {"rmaps_base_bynode", "bynode"}, {"rmaps_base_bycore", "bycore"},
		{"rmaps_base_pattern rmaps_ppr_pattern", "ppr"}, {"rmaps_base_n_persocket rmaps_ppr_n_persocket", "npersocket"},
		{"rmaps_base_pernode rmaps_ppr_pernode", "pernode"}, {"rmaps_base_n_pernode rmaps_ppr_n_pernode", "npernode"},
		{"HYDRA_MAPPING rmaps_base_schedule_policy rmaps_base_mapping_policy " +
			"rmaps_default_mapping_policy mapby", "map-by"},
		{"rmaps_base_ranking_policy rmaps_default_ranking_policy rankby", "rank-by"},
		{"rmaps_base_cpus_per_proc rmaps_base_cpus_per_rank", "cpus-per-proc"},
		{"orte_rankfile rmaps_rank_file_path", "rankfile"},
		{"hwloc_base_bind_to_core", "bind-to-core"}, {"hwloc_base_bind_to_socket", "bind-to-socket"},
		{"HYDRA_BINDING hwloc_base_binding_policy hwloc_default_binding_policy bindto", "bind-to"},
		{"hwloc_base_cpu_set hwloc_base_cpu_list hwloc_base_slot_list hwloc_default_cpu_list", "cpu-set"},
		{"hwloc_base_use_hwthreads_as_cpus", "use-hwthread-cpus"},
		{"rmaps_base_oversubscribe", "oversubscribe"}, {"rmaps_base_no_oversubscribe", "nooversubscribe"},
		{"HYDRA_MEMBIND", "membind"},
		{"HYDRA_HOST_FILE I_MPI_HYDRA_HOST_FILE orte_default_hostfile prte_default_hostfile", "default-hostfile"},
		{"HYDRA_BOOTSTRAP_EXEC HYDRA_LAUNCHER_EXEC orte_rsh_agent plm_rsh_agent plm_ssh_agent", "ssh"},
		{"plm_rsh_args plm_ssh_args", "ssh-args"},
		{"plm_rsh_num_concurrent plm_ssh_num_concurrent", "ssh-parallel"},
		{"hwloc_base_report_bindings", "report-bindings"}, {"rmaps_base_display_map", "display-map"},
		{"orte_tag_output", "tag-output"}, {"orte_timestamp_output", "timestamp-output"},
		{"orte_output_filename", "output-filename"},
		{"odls_base_sigkill_timeout", "grace"}, {"ess_hnp_forward_signals ess_base_forward_signals", "forward-signals"},
		{"orte_fork_agent", "wrap"}, {"mca_base_env_list", "x"}, {"MPIEXEC_TIMEOUT", "timeout"},
	}
}

// launcherOnly start the parameters that no MPI library reads, and that would change what its own launcher does.
var launcherOnly = []string{
	"rmaps", "ras_", "hwloc_default_", "orte_set_default_slots", "prte_set_default_slots", "orte_default_dash_host",
	"prte_default_dash_host", "orte_abort_on_non_zero_status", "orte_allowed_exit_without_sync", "orte_enable_recovery",
}

// alternatives are options that answer one question, so that a flag among them overrides a parameter for any.
var alternatives = [][]string{
	{"map-by", "byslot", "bynode", "bycore", "bysocket", "ppr", "npersocket", "rankfile"},
	{"bind-to", "bind-to-core", "bind-to-socket", "bind-to-none", "rankfile"},
	{"rank-by", "rankfile"},
	{"npernode", "pernode", "N", "perhost", "rr"},
	{"oversubscribe", "nooversubscribe"},
	{"tag-output", "prepend-rank", "label"},
}

// source is one value of a parameter.
type source struct {
	spelling, value string
	strength        strength
}

// strength orders the places where a parameter can be set. Files count down from byVariable.
type strength int

const (
	byVariable strength = iota
	byFlag
)

// actedOn reports whether gorun obeys a parameter, or warns of it.
func actedOn(name string) bool { return obeyed()[name] || environ.StartsWith(name, launcherOnly...) }

var obeyed = sync.OnceValue(func() map[string]bool {
	names := map[string]bool{}
	for _, parameter := range Parameters() {
		for name := range strings.FieldsSeq(parameter.Names) {
			names[name] = true
		}
	}
	return names
})

// parameterSettings returns what the parameters of files, of the environment and of --mca ask for one program.
// They come before its flags, and so are weaker.
func (d *draft) parameterSettings(flags []opt.Setting, inFiles map[string]source) (settings []opt.Setting) {
	sources := d.parameterSources(flags, inFiles)
	type choice struct {
		source
		option *opt.Option
	}
	var chosen []choice
	for _, parameter := range Parameters() {
		var strongest source
		for name := range strings.FieldsSeq(parameter.Names) {
			if s, ok := sources[name]; ok && (strongest.spelling == "" || s.strength >= strongest.strength) {
				strongest = s
			}
			delete(sources, name)
		}
		option := Options[parameter.Option]
		if strongest.value != "" && (strongest.strength == byFlag || d.applies(option)) {
			chosen = append(chosen, choice{strongest, option})
		}
	}
	// Options such as --bynode and --map-by answer one question, so the stronger source must come later.
	slices.SortStableFunc(chosen, func(a, b choice) int { return cmp.Compare(a.strength, b.strength) })
	for _, c := range chosen {
		settings = append(settings, c.settings(c.option, flags)...)
	}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		unused := environ.StartsWith(name, launcherOnly...) && !strings.HasSuffix(name, "_verbose")
		if s := sources[name]; unused && (s.strength == byFlag || !d.nested()) {
			d.Warn("%s has no effect: it is for Open MPI's own launcher", s.spelling)
		}
	}
	return settings
}

// parameterSources ignores the environment of an external rank, whose launcher has acted on it already.
func (d *draft) parameterSources(flags []opt.Setting, inFiles map[string]source) map[string]source {
	const ompi, prte = mpirun.OMPIPrefix, mpirun.PRTEPrefix
	sources := maps.Clone(inFiles)
	for _, variable := range d.Environ {
		if !d.Mode.External() && environ.StartsWith(variable, ompi, prte, "HYDRA_", "I_MPI_HYDRA_", "MPIEXEC_") {
			name, value, _ := strings.Cut(variable, "=")
			sources[strings.TrimPrefix(strings.TrimPrefix(name, ompi), prte)] = source{name, value, byVariable}
		}
	}
	for _, s := range flags {
		if opt.Named("mca", "gmca", "prtemca")(s) {
			sources[s.Values[0]] = source{s.Spelling + " " + s.Values[0], s.Values[1], byFlag}
		}
	}
	return sources
}

// nested reports whether gorun runs inside a rank, of its own or of mpirun or hydra.
func (d *draft) nested() bool {
	return cmp.Or(d.Getenv("GORUN_RANK"), d.Getenv("OMPI_COMM_WORLD_RANK"), d.Getenv("MPI_LOCALRANKID")) != ""
}

// applies reports whether a variable for the option is meant for this job.
func (d *draft) applies(o *opt.Option) bool {
	srunFlags := d.Dialect == opt.Srun || d.Dialect == opt.Pals
	switch {
	case o.Section == opt.Remote:
		return d.Getenv("SLURM_JOB_ID") == "" // there, mpirun too would use srun
	case d.Dialect == opt.Hydra && o.Dialect == opt.Mpirun:
		return false
	case srunFlags && (o.Dialect == opt.Mpirun || o.Section == opt.Ranks || o.Section == opt.CPUs):
		return false
	default:
		return o.Name == "oversubscribe" || !d.nested()
	}
}

// settings returns the uses of the option that the value stands for, less what the flags override.
func (s source) settings(o *opt.Option, flags []opt.Setting) (settings []opt.Setting) {
	use := func(o *opt.Option, values ...string) []opt.Setting {
		return []opt.Setting{{Option: o, Spelling: s.spelling, Values: values}}
	}
	switch {
	case o.Name == "x":
		for variable := range strings.FieldsFuncSeq(s.value, func(r rune) bool { return r == ';' }) {
			settings = append(settings, use(o, variable)...)
		}
		return settings
	case slices.ContainsFunc(flags, func(flag opt.Setting) bool { return overrides(flag, o) }):
		// Sites give the permission to oversubscribe as a default mapping, and it outlasts --map-by.
		if o.Name == "map-by" && mpirun.HasModifier(s.value, "oversubscribe") {
			return source{s.spelling, "1", s.strength}.settings(Options["oversubscribe"], flags)
		}
		return nil
	case o.Arity() == 0 && opt.IsTrue(s.value):
		return use(o)
	case o.Arity() == 0 || o.Name == "timeout" && strings.HasPrefix(s.value, "-"): // hydra's "never"
		return nil
	case o.Name == "ssh":
		first, _, _ := strings.Cut(s.value, " : ") // the others are fallbacks
		return use(o, first)
	}
	return use(o, s.value)
}

func overrides(s opt.Setting, o *opt.Option) bool {
	countsCPUs := s.Name == "cpus-per-proc" ||
		s.Name == "map-by" && strings.Contains(strings.ToLower(s.Values[0]), "pe=")
	if countsCPUs && (o.Name == "cpus-per-proc" || strings.HasPrefix(o.Name, "bind-to")) {
		return true // a count of CPUs is a binding too
	}
	if o.Name == "oversubscribe" && s.Name == "map-by" {
		return mpirun.HasModifier(s.Values[0], "nooversubscribe")
	}
	return s.Option == o || slices.ContainsFunc(alternatives, func(group []string) bool {
		return slices.Contains(group, s.Name) && slices.Contains(group, o.Name)
	})
}

// withParameters puts before each program's flags the settings that parameters stand for.
func (d *draft) withParameters(segments opt.Segments) opt.Segments {
	jobFlags := segments.Find(opt.Setting.ForWholeJob)
	inFiles := d.fileSources(segments)
	segments = slices.Clone(segments)
	var early []opt.Setting // those for the whole job must precede every flag, not only their program's
	for i, segment := range segments {
		var weaker []opt.Setting
		for _, s := range d.parameterSettings(slices.Concat(jobFlags, segment.Settings), inFiles) {
			if s.ForWholeJob() {
				early = append(early, s)
			} else {
				weaker = append(weaker, s)
			}
		}
		segments[i].Settings = slices.Concat(weaker, segment.Settings)
	}
	segments[0].Settings = slices.Concat(early, segments[0].Settings)
	return segments
}
