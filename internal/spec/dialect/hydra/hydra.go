// Package hydra reads the flags of MPICH's mpiexec and Intel MPI's, and has the placement rules of the first.
package hydra

import (
	"errors"
	"slices"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/scheduler"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// Launcher is how -launcher says that hosts are to be reached. It is empty if the flag is not used.
type Launcher string

// AddOptions adds the options that write to p and launcher.
func AddOptions(t opt.Table, p *opt.Program, launcher *Launcher) {
	own, shared := &p.OwnEnv, &p.SharedEnv
	add := t.In(opt.OtherEnviron)
	add("env NAME VALUE", "set a variable for one program", p.ExportPair(own, ""), opt.OneProgram)
	add("genv NAME VALUE", "set a variable for every program", p.ExportPair(shared, ""))
	add("envlist LIST", "pass on only these variables, PATH and those that hide GPUs", own.PassOnly, opt.OneProgram)
	add("envnone", "the same, with an empty list", own.PassOnly, opt.OneProgram)
	add("envall", "pass on all variables (the default)", own.PassAll, opt.OneProgram)
	add("genvlist LIST", "--envlist for every program", shared.PassOnly)
	add("genvnone", "--envnone for every program", shared.PassOnly)
	add("genvall", "--envall for every program", shared.PassAll)

	add = t.In(opt.OtherSpellings)
	add("launcher,bootstrap ssh|rsh|slurm|pbs|pbsdsh|lsf|blaunch|sge|fork",
		"how hosts are to be reached; an error or a warning if gorun would do otherwise",
		opt.OneOf(launcher, launchers))
	add("membind none|firsttouch", "--mem-bind none", opt.Store(&p.Request.Memory, parseMembind))
	add("gpus-per-proc N|auto", "--gpus-per-task; auto is 0, which leaves all GPUs visible",
		func(values ...string) error {
			return p.Set("gpus-per-task", strings.Replace(strings.ToLower(values[0]), "auto", "0", 1))
		}, opt.Inherited)
	add("usize N", "MPI_UNIVERSE_SIZE; SYSTEM and INFINITE leave the default",
		opt.Store(&p.UniverseSize, parseUniverseSize))
}

// Spells reports whether a setting was typed as hydra takes it, and neither mpirun nor srun does.
var Spells = opt.Spelled("f", "hosts", "ppn", "configfile", "env", "envlist", "genv", "genvlist", "genvall")

var launchers = map[string]Launcher{
	"ssh": "ssh", "rsh": "rsh", "slurm": "slurm", "srun": "slurm", "fork": "fork",
	"pbs": "pbs", "pbsdsh": "pbsdsh", "lsf": "lsf", "blaunch": "blaunch", "sge": "sge", "ll": "ll", "pdsh": "pdsh",
}

// starters are the schedulers' commands that a launcher stands for, the best first.
var starters = map[Launcher][]scheduler.Starter{
	"pbs": {scheduler.PBSTmrsh, scheduler.PBSDsh}, "pbsdsh": {scheduler.PBSDsh, scheduler.PBSTmrsh},
	"lsf": {scheduler.Blaunch}, "blaunch": {scheduler.Blaunch}, "sge": {scheduler.Qrsh},
}

// Starters returns those of a job's starters that the launcher allows, the best first.
func (l Launcher) Starters(usable []scheduler.Starter) []scheduler.Starter {
	if l == "" {
		return usable
	}
	return lists.Filter(starters[l], func(s scheduler.Starter) bool { return slices.Contains(usable, s) })
}

func parseMembind(value string) (placement.MemoryPolicy, error) {
	if value != "none" && value != "firsttouch" {
		return "", errors.New("gorun chooses each rank's NUMA nodes itself; " +
			"use --mem-bind local, preferred or interleave")
	}
	return placement.InheritMemory, nil
}

func parseUniverseSize(value string) (int, error) {
	if strings.EqualFold(value, "system") || strings.EqualFold(value, "infinite") {
		return 0, nil
	}
	return opt.ParseNumber(value, 1, placement.MaxRanks)
}

// SSH checks the launcher against the way that the hosts will be reached, and returns what becomes of --ssh.
func (l Launcher) SSH(job *opt.Job, hosts []hostlist.Entry, inSlurm bool, ssh []string) ([]string, error) {
	switch {
	case len(hosts) == 0 || len(hosts) == 1 && hosts[0].Name == "localhost":
	case l == "fork" && len(hosts) == 1 && hostlist.IsLocal(hosts[0].Name, hostlist.RealName("localhost")):
	case l == "fork" && (!inSlurm || len(hosts) > 1):
		return nil, errors.New("--launcher fork would start other hosts' ranks here; " +
			"use -H localhost:N, or drop the flag")
	case l == "slurm" && (!inSlurm || ssh != nil):
		return nil, errors.New("--launcher slurm needs a Slurm allocation's hosts, and no --ssh or --launcher-exec")
	case ssh != nil:
	case inSlurm && (l == "ssh" || l == "rsh"):
		job.Warn("--launcher %s has no effect inside a Slurm allocation; --ssh %[1]s bypasses Slurm", l)
	case l == "rsh":
		return []string{"rsh"}, nil
	case len(hosts) > 1 && starters[l] != nil:
		job.Warn("--launcher %s has no effect: it needs %s, and hosts of the scheduler's job", l, starters[l][0])
	case len(hosts) > 1 && l != "" && l != "ssh" && l != "slurm":
		job.Warn("--launcher %s has no effect: gorun uses the scheduler or ssh; --ssh names another command", l)
	}
	return ssh, nil
}
