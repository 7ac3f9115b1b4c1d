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

// Conduct is how a starter is called, and how it treats its task.
type Conduct struct {
	// UsesShell says that the starter joins its arguments for a shell, as ssh does.
	UsesShell bool
	// MayBuffer says that it may write the task's output through C's streams without flushing them.
	MayBuffer bool
	// DropsStreams says that its standard streams are not the task's. A task of PBS reads /dev/null, and writes to the
	// job's output file.
	DropsStreams bool
	// options returns the arguments that choose a host, which has that place in the scheduler's list of the job's.
	options func(host string, place int) []string
}

var conducts = map[Starter]Conduct{
	Qrsh:     {UsesShell: true, options: func(host string, _ int) []string { return []string{"-inherit", host} }},
	Blaunch:  {UsesShell: true, MayBuffer: true, options: justHost},
	PBSTmrsh: {DropsStreams: true, options: justHost},
	PBSDsh: {DropsStreams: true, options: func(_ string, place int) []string {
		return []string{"-n", strconv.Itoa(place), "--"} // the form that PBS Pro and Torque share
	}},
	FluxExec: {MayBuffer: true, options: func(_ string, place int) []string {
		return []string{"exec", "--rank=" + strconv.Itoa(place), "--dir=/"}
	}},
}

func justHost(host string, _ int) []string { return []string{host} }

// Conduct describes one of the starters above.
func (s Starter) Conduct() Conduct { return conducts[s] }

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
		return append([]string{path}, s.Conduct().options(a.members[place].Name, place)...)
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
