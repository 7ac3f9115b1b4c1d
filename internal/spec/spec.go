// Package spec turns what a user typed into a Spec, past which no launcher's dialect is visible.
//
// Scan splits the arguments into settings and programs. Build decides which launcher the line was written for, adds
// the settings of files and variables, applies them all, and then chooses each program's policy and hosts.
//
// This package holds gorun's own options and rules. What is particular to another launcher is behind the interface of
// package dialect.
package spec

import (
	"slices"
	"syscall"
	"time"

	"gorun/internal/hostlist"
	"gorun/internal/node/gpu"
	"gorun/internal/observe/summary"
	"gorun/internal/rank/program"
	"gorun/internal/scheduler"
	opt "gorun/internal/spec/options"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Spec is a job, whichever way it was asked for.
type Spec struct {
	opt.Launch
	// Hosts are the request's nodes by name. If there are none, the job is for this machine.
	Hosts []hostlist.Entry
	// Grants is set under a scheduler that has granted some CPUs of each host, but may not confine the job to them.
	Grants  Grants
	Leasing Leasing
	// Programs has an entry for each of the request's apps.
	Programs []program.Program
	// OpenMP also has an entry for each app. It is nil if the app's OpenMP variables are to be left alone.
	OpenMP []*omp.Preferences
	Reach
	Direct Direct
	// InBatchJob says that a scheduler will end the job if nothing else does.
	InBatchJob bool
	// Forwarded are the signals to pass on, besides those that end, stop or continue the job.
	Forwarded []syscall.Signal
	// Quiet silences warnings and advice, and nothing else. Notes shows the advice of a job that runs.
	Quiet, Notes bool
	// Verdicts and Origins are filled only for a Verbose job.
	Verdicts []Verdict
	Origins  []Origin

	// Topology and Allowed, if set, stand in for what a node would report.
	Topology string
	Allowed  cpuset.CPUs

	Verbose        bool
	JSON           bool
	SVG            string
	PIDFile        string
	ReportBindings bool
	Tuning         Tuning

	// SiblingWait and Format are for a rank that another launcher started.
	SiblingWait time.Duration
	Format      Format
}

// Reach is how to get to a job's hosts. Zero values are the launcher's defaults.
type Reach struct {
	// Slurm is set if the hosts are all in the Slurm allocation that gorun runs in.
	Slurm *scheduler.Slurm
	// AlwaysInStep says that even this node is to be reached through Slurm.
	AlwaysInStep bool
	// Forks says that ranks on a batch script's own node are to be gorun's children, and no Slurm step.
	Forks bool
	// Starter is set if another scheduler can start the agents. Unless StarterNamed, ssh is tried if it fails.
	Starter      scheduler.Starter
	StarterNamed bool
	SSH          []string
	AgentPath    string
	HostTimeout  time.Duration
	Parallel     int
}

// OnSlurmsNode reports whether the job's only host is the node on which Slurm started this process.
func (s *Spec) OnSlurmsNode() bool {
	return s.Slurm != nil && len(s.Hosts) == 1 && s.Hosts[0].Name == s.Slurm.Here
}

// ShowsNotes reports whether a run is to print its advice.
func (s *Spec) ShowsNotes() bool {
	_, summarized := s.Observers[summary.Name]
	return (s.Notes || summarized) && !s.Quiet
}

// ForAgents returns the programs that the job's agents will run.
func (s *Spec) ForAgents() []program.Program {
	if s.Direct.Chosen {
		return nil
	}
	return s.Programs
}

// Leasing is what a job does about the user's other jobs on its nodes.
type Leasing uint8

// The values of --lease.
const (
	LeaseAuto Leasing = iota // avoid their cores where possible, and otherwise share them
	LeaseWait                // wait until the job fits
	LeaseOff                 // ignore their leases, and take none
)

// Format is the language in which `gorun env` prints.
type Format uint8

// The formats.
const (
	Shell      Format = iota // for eval in a POSIX shell
	TaskProlog               // for Slurm to read from a TaskProlog
)

// ChoosesCPUs reports whether flags say where in a node the first program's ranks, their memory or their GPUs are.
func (s *Spec) ChoosesCPUs() bool {
	_, balanced := s.Request.Apps[0].Policy.Layout.(placement.Balanced)
	return !balanced || s.Request.CoreKind != "" || s.Request.Memory != "" || s.Request.Apps[0].Policy.GPUs > 0 ||
		len(s.Request.Select.Indexes)+len(s.Request.Select.CPUs) > 0
}

// GPUEnviron returns the environment of the first program that wants GPUs, which says what is
// left to choose from. wanted is false if there is no such program.
func (s *Spec) GPUEnviron() (environ []string, wanted bool) {
	wants := func(app placement.App) bool { return app.Policy.GPUs > 0 || app.Policy.GPUUse != nil }
	i := slices.IndexFunc(s.Request.Apps, wants)
	if i < 0 && !s.Tuning.On {
		return nil, false
	}
	p := s.Programs[max(i, 0)]
	if i < 0 { // autotune tries ranks per GPU unasked, and only counts them
		p.Env = gpu.InAnyOrder(p.Env)
	}
	if slices.ContainsFunc(p.Keep, gpu.IsVariable) {
		return gpu.ForAllHosts(p.Env), true
	}
	return p.Env, true
}
