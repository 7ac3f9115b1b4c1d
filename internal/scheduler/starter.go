package scheduler

import (
	"cmp"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/hostlist"
)

// A Starter is the command by which a scheduler other than Slurm runs a task on another host of a job.
type Starter string

// The starters.
const (
	Qrsh     Starter = "qrsh"
	PBSTmrsh Starter = "pbs_tmrsh"
	PBSDsh   Starter = "pbsdsh"
	Blaunch  Starter = "blaunch"
	FluxExec Starter = "flux"
)

// PBSCookie is the variable with the secret that PBS gives to every task of a job, and to nobody else.
const PBSCookie = "PBS_JOBCOOKIE"

// UsesShell reports whether the starter joins its arguments for a shell, as ssh does.
func (s Starter) UsesShell() bool { return s == Qrsh || s == Blaunch }

// MayBuffer reports whether the starter may write the task's output through C's streams without flushing them,
// as flux exec does.
func (s Starter) MayBuffer() bool { return s == FluxExec || s == Blaunch }

// CarriesStreams reports whether the starter's standard input and output are the task's.
// A task of PBS reads /dev/null, and writes to the job's output file.
func (s Starter) CarriesStreams() bool { return s != PBSTmrsh && s != PBSDsh }

// Starters returns those that are installed and can serve this job, the best first.
func (a *Allocation) Starters() []Starter {
	return slices.DeleteFunc(slices.Clone(a.starters), func(s Starter) bool { return a.path(s) == "" })
}

// path looks beside PATH, which Grid Engine sets anew for a job.
func (a *Allocation) path(s Starter) string {
	path, err := exec.LookPath(string(s))
	if err != nil && a.binDir != "" {
		path, err = exec.LookPath(filepath.Join(a.binDir, string(s)))
	}
	if err != nil {
		return ""
	}
	return path
}

// Commands returns what gives the words that go before a command to run it on a host, or nil for a host
// outside the job. The host may lack its domain.
func (a *Allocation) Commands(s Starter) func(host string) []string {
	// A host's place is its first, and a full name hides another host's short one.
	exact, short := map[string]int{}, map[string]int{}
	for place, member := range slices.Backward(a.members) {
		name, _, _ := strings.Cut(member.Name, ".")
		exact[member.Name], short[name] = place+1, place+1
	}
	path := a.path(s)
	return func(host string) []string {
		place := cmp.Or(exact[host], short[host]) - 1
		if place < 0 {
			return nil
		}
		switch name := a.members[place].Name; s {
		case Qrsh:
			return []string{path, "-inherit", name}
		case PBSDsh:
			return []string{path, "-n", strconv.Itoa(place), "--"} // the form that PBS Pro and Torque share
		case FluxExec:
			return []string{path, "exec", "--rank=" + strconv.Itoa(place), "--dir=/"}
		default:
			return []string{path, name}
		}
	}
}

// NameOfThisHost returns a name by which the job's other hosts can find this one.
func (a *Allocation) NameOfThisHost() string {
	self := hostlist.RealName("localhost")
	for _, member := range a.members {
		if hostlist.IsLocal(member.Name, self) {
			return hostlist.RealName(member.Name)
		}
	}
	return self
}
