package spec

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/scheduler"
)

// A startMethod is how --launcher says that hosts are to be reached. It is empty if the flag is not used.
type startMethod string

var startMethods = map[string]startMethod{
	"ssh": "ssh", "rsh": "rsh", "slurm": "slurm", "srun": "slurm", "fork": "fork",
	"pbs": "pbs", "pbsdsh": "pbsdsh", "lsf": "lsf", "blaunch": "blaunch", "sge": "sge", "ll": "ll", "pdsh": "pdsh",
}

// starters are the schedulers' commands that a method stands for, the best first.
var starters = map[startMethod][]scheduler.Starter{
	"pbs": {scheduler.PBSTmrsh, scheduler.PBSDsh}, "pbsdsh": {scheduler.PBSDsh, scheduler.PBSTmrsh},
	"lsf": {scheduler.Blaunch}, "blaunch": {scheduler.Blaunch}, "sge": {scheduler.Qrsh},
}

// allowedStarters returns those of a job's starters that the method allows, the best first.
func (m startMethod) allowedStarters(usable []scheduler.Starter) []scheduler.Starter {
	if m == "" {
		return usable
	}
	return lists.Filter(starters[m], func(s scheduler.Starter) bool { return slices.Contains(usable, s) })
}

// reachThroughSlurm leaves it to Slurm to start the agents, if the hosts are all its job's.
func (b *builder) reachThroughSlurm() {
	if !b.InSlurmJob() || !b.allocated(b.spec.Hosts) {
		return
	}
	b.spec.Slurm = b.Allocation.Slurm
	if b.spec.SSH != nil {
		b.Advise("--ssh bypasses Slurm, so ranks may get CPUs that are not this job's; without it, gorun uses srun")
	}
}

// chooseStarter leaves the agents to a scheduler other than Slurm, if the hosts are all its own and no flag
// says otherwise. It reports whether it has done so.
func (b *builder) chooseStarter() bool {
	if b.Allocation == nil {
		return false
	}
	usable := b.Allocation.Starters()
	allowed := b.startMethod.allowedStarters(usable)
	if ssh := b.spec.SSH; ssh != nil {
		// Scripts name pbs_tmrsh as other launchers' rsh, but it cannot carry an agent's streams as ssh does.
		allowed = lists.Filter(usable, func(s scheduler.Starter) bool {
			return len(ssh) == 1 && filepath.Base(ssh[0]) == string(s) && s.Conduct().DropsStreams
		})
	}
	if len(allowed) == 0 {
		return false
	}
	self, _ := os.Hostname() // without one, only "localhost" is this machine
	commandFor := b.Allocation.Commands(allowed[0])
	remote := lists.Filter(b.spec.Hosts, func(host hostlist.Entry) bool { return !hostlist.IsLocal(host.Name, self) })
	if slices.ContainsFunc(remote, func(host hostlist.Entry) bool { return commandFor(host.Name) == nil }) {
		return false
	}
	if len(remote) > 0 {
		b.spec.Starter, b.spec.StarterNamed = allowed[0], b.startMethod != "" || b.spec.SSH != nil
	}
	b.spec.SSH = nil
	if len(b.sshArgs) > 0 {
		b.spec.SSH = slices.Concat(hostlist.DefaultSSH(), b.sshArgs)
	}
	return true
}

// chooseSSH completes the command that reaches the hosts. A scheduler's hosts are left to the scheduler, unless a
// command was named.
func (b *builder) chooseSSH() error {
	if b.chooseStarter() {
		return nil
	}
	ssh, err := b.sshForMethod()
	if ssh == nil && len(b.sshArgs) > 0 && b.spec.Slurm == nil {
		ssh = hostlist.DefaultSSH()
	}
	if ssh != nil {
		b.spec.SSH = slices.Concat(ssh, b.sshArgs)
	}
	return err
}

// sshForMethod checks --launcher against the way that the hosts will be reached, and returns what becomes of --ssh.
func (b *builder) sshForMethod() ([]string, error) {
	m, hosts, inSlurm, ssh := b.startMethod, b.spec.Hosts, b.spec.Slurm != nil, b.spec.SSH
	switch {
	case len(hosts) == 0 || len(hosts) == 1 && hosts[0].Name == "localhost":
	case m == "fork" && len(hosts) == 1 && hostlist.IsLocal(hosts[0].Name, hostlist.RealName("localhost")):
	case m == "fork" && (!inSlurm || len(hosts) > 1):
		return nil, errors.New("--launcher fork would start other hosts' ranks here; " +
			"use -H localhost:N, or drop the flag")
	case m == "slurm" && (!inSlurm || ssh != nil):
		return nil, errors.New("--launcher slurm needs a Slurm allocation's hosts, and no --ssh or --launcher-exec")
	case ssh != nil:
	case inSlurm && (m == "ssh" || m == "rsh"):
		b.Advise("--launcher %s has no effect inside a Slurm allocation; --ssh %[1]s bypasses Slurm", m)
	case m == "rsh":
		return []string{"rsh"}, nil
	case len(hosts) > 1 && starters[m] != nil:
		b.Advise("--launcher %s has no effect: it needs %s, and hosts of the scheduler's job", m, starters[m][0])
	case len(hosts) > 1 && m != "" && m != "ssh" && m != "slurm":
		b.Advise("--launcher %s has no effect: gorun uses the scheduler or ssh; --ssh names another command", m)
	}
	return ssh, nil
}
