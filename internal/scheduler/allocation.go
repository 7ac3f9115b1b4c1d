// Package scheduler reads what a batch scheduler has granted: which hosts, and how many tasks on
// each. It never reads Slurm's CPU numbers, which are not the kernel's.
package scheduler

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// An Allocation is the hosts of the batch job that gorun runs in.
type Allocation struct {
	// Hosts mentions each host either once, with its count of tasks, or once for each task.
	Hosts []hostlist.Entry
	// Slurm is nil under other schedulers.
	Slurm *Slurm
	// SlotsAreCPUs says that the job has as many CPUs as slots, although nothing may keep it to them.
	SlotsAreCPUs bool
	// Tasks has the host and the CPUs of each slot, if the scheduler has named those.
	Tasks []hostlist.Pin

	// starters are the commands that can start a task on the hosts in members, which are in the scheduler's own order.
	// binDir is where to look for the commands if they are not in PATH.
	starters []Starter
	members  []hostlist.Entry
	binDir   string
}

// JobMarks are the prefixes of the variables that show a batch job of Slurm, PBS, LSF or Grid Engine.
var JobMarks = []string{
	"SLURM_JOB_ID=", "PBS_JOBID=", "PBS_NODEFILE=", "LSB_JOBID=", "PE_HOSTFILE=", "SGE_JOB_SPOOL_DIR=",
}

// InJob reports whether an environment is that of a scheduler's job, whether or not its hosts are known.
func InJob(env []string) bool {
	return environ.Get(env, "FLUX_URI") != "" ||
		slices.ContainsFunc(env, func(variable string) bool { return environ.StartsWith(variable, JobMarks...) })
}

// Read returns nil outside a batch job. getenv returns "" for a variable that is not set.
func Read(getenv func(name string) string) (*Allocation, error) {
	switch {
	case ComponentNodes(getenv) != nil:
		return readHeterogeneous(getenv, askSlurm)
	case getenv("SLURM_JOB_ID") != "" && getenv("SLURM_JOB_NODELIST") != "":
		return readSlurm(getenv, askSlurm)
	case inFluxInstance(getenv): // the instance may have only a part of another scheduler's job
		return readFlux()
	case getenv("PBS_NODEFILE") != "":
		return readPBS(getenv)
	case getenv("LSB_DJOB_HOSTFILE") != "" || getenv("LSB_MCPU_HOSTS") != "":
		return readLSF(getenv)
	case getenv("PE_HOSTFILE") != "":
		return readGridEngine(getenv)
	}
	return nil, nil
}

// readNodeFile reads a file that has a line for each task.
func readNodeFile(variable string, getenv func(string) string) (*Allocation, error) {
	entries, err := hostlist.ReadFile(getenv(variable))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", variable, err)
	}
	for i := range entries {
		entries[i].Slots = max(entries[i].Slots, 1)
	}
	return &Allocation{Hosts: entries}, nil
}

// readHostsAndCounts reads "a 4 b 2".
func readHostsAndCounts(text string) (*Allocation, error) {
	words := strings.Fields(text)
	var a Allocation
	for ; len(words) > 1 && hostlist.CheckName(words[0]) == nil && count(words[1]) > 0; words = words[2:] {
		a.Hosts = append(a.Hosts, hostlist.Entry{Name: words[0], Slots: count(words[1])})
	}
	if len(words) > 0 || a.Hosts == nil {
		return nil, fmt.Errorf("LSB_MCPU_HOSTS=%.60q is not a list of hosts, each with its count", text)
	}
	return &a, nil
}

// count returns 0 for what is not a count.
func count(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 || n > placement.MaxRanks {
		return 0
	}
	return n
}
