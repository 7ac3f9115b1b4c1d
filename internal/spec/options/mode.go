package options

import (
	"fmt"
	"slices"
)

// Mode is what gorun has been asked to do with a job.
type Mode string

// The modes, as a user types them.
const (
	Run  Mode = "gorun"
	Plan Mode = "gorun plan"
	Exec Mode = "gorun exec"
	Env  Mode = "gorun env"

	Autotune Mode = "gorun autotune"
)

// Modes lists the modes that take an option. An empty list stands for all of them.
type Modes []Mode

// Allow reports whether a mode takes the option.
func (all Modes) Allow(m Mode) bool { return len(all) == 0 || slices.Contains(all, m) }

// External reports whether the mode is for one rank that another launcher started.
func (m Mode) External() bool { return m == Exec || m == Env }

// Unfit is the Trait of an option that some modes refuse. It returns the refusal, which follows the flag's name in
// the message, or "" for a mode that takes the option.
type Unfit func(Mode) string

// FitsAll exempts a row from the Unfit that the other rows of its group have.
var FitsAll Unfit

// The usual reasons why `gorun exec` and `gorun env` refuse an option.
var (
	LauncherChoosesRanks = MeansNothing(": the launcher in front of it chooses the ranks and their hosts", Exec, Env)
	LauncherRunsJob      = MeansNothing(": the launcher in front of it runs the job", Exec, Env)
	ForLauncherInFront   = MeansNothing(": give it to the launcher in front", Exec, Env)
	// ExecOnlyExports is for another launcher's flag that sets a variable, which `gorun exec` can do too.
	ExecOnlyExports = MeansNothing(": give it to the launcher in front", Env)
	KeepsToMask     = MeansNothing(", which keeps within the mask that it was given", Exec, Env)
	StartsNoProgram = MeansNothing(", which starts no program; `gorun exec` does", Env)
)

// MeansNothing returns the Trait of an option that the given modes refuse for a reason.
func MeansNothing(reason string, modes ...Mode) Unfit {
	return func(m Mode) string {
		if !slices.Contains(modes, m) {
			return ""
		}
		return fmt.Sprintf("means nothing to `%s`%s", m, reason)
	}
}
