package scheduler

import (
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"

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

// Starters returns the starters that are installed and can serve this job, the best first.
func (a *Allocation) Starters() []Starter {
	return slices.DeleteFunc(slices.Clone(a.starters), func(s Starter) bool { return a.path(s) == "" })
}

// path finds a starter in PATH or else in the scheduler's own directory, since Grid Engine sets PATH anew for a job.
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

// Commands returns a function that gives the words to put before a command so that the starter runs it on a host.
// The function returns nil for a host outside the job. The host's name may lack its domain.
func (a *Allocation) Commands(s Starter) func(host string) []string {
	places, path := hostlist.Places(a.members), a.path(s)
	return func(host string) []string {
		place, isMember := places[host]
		if !isMember {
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
