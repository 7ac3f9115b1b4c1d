package intel

import (
	"slices"
	"strings"

	"gorun/internal/lists"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/environ"
)

// variables holds those of a program's variables that Intel MPI's launcher may read. None is empty.
type variables map[string]string

// variablesOf returns the variables of gorun's own environment and of a program's flags, such as -genv and -x. The
// launcher reads its own environment even if -genvnone keeps it from the ranks.
func variablesOf(job *opt.JobDraft, program opt.Segment) variables {
	v := variables{}
	set := func(assignment string) {
		if !environ.StartsWith(assignment, "I_MPI_", "HYDRA_", "MPIEXEC_", environ.NumThreads+"=") {
			return
		}
		name, value, _ := strings.Cut(assignment, "=")
		if v[name] = strings.TrimSpace(value); v[name] == "" {
			delete(v, name)
		}
	}
	for _, assignment := range job.Environ {
		set(assignment)
	}
	for _, scope := range []bool{true, false} { // -env beats -genv, wherever it stands
		for _, s := range program.Settings {
			if len(s.Exported()) == 1 && s.ForWholeJob() == scope {
				set(strings.Join(s.Values, "="))
			}
		}
	}
	return v
}

// firstSet returns the first of the names that has a value, or "".
func (v variables) firstSet(names ...string) string {
	if i := slices.IndexFunc(names, func(name string) bool { return v[name] != "" }); i >= 0 {
		return names[i]
	}
	return ""
}

// word returns a variable's value in lower case.
func (v variables) word(name string) string { return strings.ToLower(v[name]) }

func (v variables) isOff(name string) bool {
	return slices.Contains([]string{"0", "off", "no", "disable"}, v.word(name))
}

// The variables for pinning.
const (
	pinVariable     = "I_MPI_PIN"
	domainVariable  = "I_MPI_PIN_DOMAIN"
	listVariable    = "I_MPI_PIN_PROCESSOR_LIST"
	orderVariable   = "I_MPI_PIN_ORDER"
	cellVariable    = "I_MPI_PIN_CELL"
	excludeVariable = "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST"
)

// unobeyedVariables are other ways to ask for a pinning.
var unobeyedVariables = []string{"I_MPI_PIN_PROCS", "I_MPI_PIN_DOMAIN_SIZE"}

// defaults holds the values that ask for nothing.
var defaults = map[string][]string{
	pinVariable: {"1", "on", "yes", "enable"}, orderVariable: {"bunch"}, cellVariable: {"unit"},
}

// forPinning returns the names of the variables that ask for a pinning.
func (v variables) forPinning() []string {
	names := []string{pinVariable, domainVariable, listVariable, orderVariable, cellVariable, excludeVariable}
	return lists.Filter(append(names, unobeyedVariables...), func(name string) bool {
		return v[name] != "" && !slices.Contains(defaults[name], v.word(name))
	})
}
