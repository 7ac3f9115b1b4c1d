package options

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"gorun/internal/sys/environ"
)

// Variables is what options have said about the environment, of one program or of all.
type Variables struct {
	exports []string
	// Kept names the variables that the user asked for.
	Kept []string
	// inherits, if set, chooses which of gorun's own variables are passed on.
	inherits func(name string) bool
}

// PassAll is a Setter that passes on all of gorun's own variables.
func (v *Variables) PassAll(...string) error {
	v.inherits = func(string) bool { return true }
	return nil
}

// PassOnly is a Setter that passes on only the variables listed, PATH, and the variables that keep a rank off other
// jobs' GPUs.
func (v *Variables) PassOnly(lists ...string) error {
	names := append(strings.Split(strings.Join(lists, ","), ","), "PATH", "ZE_AFFINITY_MASK", "GPU_DEVICE_ORDINAL")
	v.inherits = func(name string) bool {
		return slices.Contains(names, name) || strings.HasSuffix(name, "_VISIBLE_DEVICES")
	}
	return nil
}

// Export sets a variable.
func (j *JobDraft) Export(to *Variables, name, value string) error {
	if name == "" || strings.Contains(name, "=") {
		return fmt.Errorf("%.40q is no name for a variable", name)
	}
	if !j.Mode.External() && environ.StartsWith(name+"=", slices.Concat(environ.PMIxLink, environ.OpenMPILink)...) {
		say := j.Warn
		if j.LauncherPath != "" { // the variable was meant for that launcher's link, which the job does not need
			say = j.Advise
		}
		say("%s has no effect: gorun sets up the ranks' link to their launcher itself", name)
	}
	to.exports, to.Kept = append(to.exports, name+"="+value), append(to.Kept, name)
	return nil
}

// ExportPair returns the Setter of an option with two values: a variable's name without the prefix, and its value.
func (j *JobDraft) ExportPair(to *Variables, prefix string) Setter {
	return func(values ...string) error {
		if values[0] == "" || values[0][0] == '-' {
			return errors.New("a name and a value must follow")
		}
		return j.Export(to, prefix+values[0], values[1])
	}
}

// Env returns the program's environment: gorun's own, then the job's variables, then the program's.
func (p *ProgramDraft) Env() []string {
	inherits, env := p.OwnEnv.inherits, p.Environ
	if inherits == nil {
		inherits = p.SharedEnv.inherits
	}
	if inherits != nil || p.Unset != nil {
		env = environ.Without(env, func(variable string) bool {
			name := environ.Name(variable)
			wanted := inherits == nil || inherits(name) || slices.Contains(p.OwnEnv.Kept, name)
			return !wanted || environ.StartsWith(variable, p.Unset...)
		})
	}
	env = overlay(env, slices.Concat(p.SharedEnv.exports, p.OwnEnv.exports))
	if p.Prefix == "" {
		return env
	}
	path := filepath.Join(p.Prefix, "bin") + ":" + cmp.Or(environ.Get(env, "PATH"), "/usr/bin:/bin")
	libraries := strings.TrimSuffix(filepath.Join(p.Prefix, "lib")+":"+environ.Get(env, "LD_LIBRARY_PATH"), ":")
	return overlay(env, []string{"PATH=" + path, "LD_LIBRARY_PATH=" + libraries})
}

// overlay returns env with variables set in it, the last of a name winning.
func overlay(env, variables []string) []string {
	if len(variables) == 0 {
		return env
	}
	var result []string
	position := map[string]int{}
	for _, variable := range slices.Concat(env, variables) {
		name := environ.Name(variable)
		if i, ok := position[name]; ok {
			result[i] = variable
		} else {
			position[name], result = len(result), append(result, variable)
		}
	}
	return result
}
