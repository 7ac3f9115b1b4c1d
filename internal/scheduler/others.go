package scheduler

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"gorun/internal/hostlist"
)

// This file reads the jobs of PBS, LSF and Grid Engine.

func readPBS(getenv func(string) string) (*Allocation, error) {
	a, err := readNodeFile("PBS_NODEFILE", getenv)
	if err == nil && writtenByPBS(getenv("PBS_NODEFILE"), getenv("PBS_JOBID")) {
		a.starters, a.members = []Starter{PBSTmrsh, PBSDsh}, a.Hosts
	}
	return a, err
}

// writtenByPBS tells the job's node file from a part of it that a script has put in its place. Both starters
// find a node by the number of its line, so with another file they would start a task on the wrong one.
func writtenByPBS(nodeFile, job string) bool {
	info, err := os.Stat(nodeFile)
	if err != nil {
		return false
	}
	stat, _ := info.Sys().(*syscall.Stat_t)
	return filepath.Base(nodeFile) == job || stat.Uid == 0
}

func readLSF(getenv func(string) string) (a *Allocation, err error) {
	if getenv("LSB_DJOB_HOSTFILE") != "" {
		a, err = readNodeFile("LSB_DJOB_HOSTFILE", getenv)
	} else {
		a, err = readHostsAndCounts(getenv("LSB_MCPU_HOSTS"))
	}
	if err != nil {
		return nil, err
	}
	a.SlotsAreCPUs = !strings.EqualFold(getenv("LSB_EXCLUSIVE"), "Y")
	if getenv("LSB_JOBID") != "" {
		a.starters, a.members, a.binDir = []Starter{Blaunch}, a.Hosts, getenv("LSF_BINDIR")
	}
	if path := getenv("LSB_AFFINITY_HOSTFILE"); path != "" {
		if a.Tasks, err = hostlist.ReadAffinityFile(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, fmt.Errorf("LSB_AFFINITY_HOSTFILE: %w", err)
		}
	}
	return a, nil
}

func readGridEngine(getenv func(string) string) (*Allocation, error) {
	hosts, err := hostlist.ReadGridEngineFile(getenv("PE_HOSTFILE"))
	if err != nil {
		return nil, fmt.Errorf("PE_HOSTFILE: %w", err)
	}
	a := &Allocation{Hosts: hosts, SlotsAreCPUs: true}
	if root := getenv("SGE_ROOT"); root != "" && getenv("JOB_ID") != "" {
		a.starters, a.members, a.binDir = []Starter{Qrsh}, hosts, filepath.Join(root, "bin", getenv("ARC"))
	}
	return a, nil
}
