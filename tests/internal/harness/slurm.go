package harness

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
)

// oneNodeConf takes a directory, the node's shape, and further lines.
const oneNodeConf = `ClusterName=test
SlurmctldHost=localhost
SlurmUser=root
AuthInfo=socket=%[1]s/munge.sock
StateSaveLocation=%[1]s
SlurmdSpoolDir=%[1]s
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdPidFile=%[1]s/slurmd.pid
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup,task/affinity
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
MessageTimeout=60
MpiDefault=none
MailProg=/bin/true
ReturnToService=2
NodeName=localhost %[2]s RealMemory=100
PartitionName=all Nodes=ALL Default=YES State=UP
%[3]s
`

// NeedSlurm ends the test as testenv.Need does, unless the programs of StartSlurm are installed.
func NeedSlurm(t testing.TB) {
	t.Helper()
	for _, program := range []string{"munged", "slurmctld", "slurmd", "srun", "ip"} {
		testenv.Need(t, program)
	}
}

// StartSlurm makes the emulated machine a cluster of one node until the test ends, and returns the directory of its
// slurm.conf. The shape and the settings are in that file's words. It changes the root cgroup, so it is not for a
// real machine.
func StartSlurm(t testing.TB, shape string, settings ...string) (dir string) {
	t.Helper()
	dir, err := os.MkdirTemp("/run", "slurm")
	must(err)
	conf := WriteFile(t, dir, "slurm.conf", fmt.Sprintf(oneNodeConf, dir, shape, strings.Join(settings, "\n")))
	WriteFile(t, dir, "cgroup.conf", "CgroupPlugin=cgroup/v2\nIgnoreSystemd=yes\nConstrainCores=yes\n")
	command := func(program string, args ...string) *Cmd {
		return Command(t, program, args...).Dir(dir).Env("SLURM_CONF=" + conf)
	}
	// Slurm resolves no name without a second address, and expects the cgroups that systemd would make.
	command("sh", "-ec", `chmod 755 .; umask 077; head -c 128 /dev/urandom >munge.key
		ip addr replace 127.0.0.2/8 dev lo
		cd /sys/fs/cgroup; mkdir -p system.slice
		for cgroup in . system.slice; do echo +cpuset +cpu +memory >$cgroup/cgroup.subtree_control; done`).
		Run().WantStatus(0)
	command("munged", "-F", "--socket", dir+"/munge.sock", "--key-file", dir+"/munge.key",
		"--pid-file", dir+"/munge.pid", "--seed-file", dir+"/munge.seed").Start()
	Await(t, "munge", func() bool { _, err := os.Stat(dir + "/munge.sock"); return err == nil })
	command("slurmctld", "-D").Start()
	command("slurmd", "-D").Start()
	Await(t, "an idle node", func() bool { return command("sinfo", "-h", "-o", "%t").Run().Stdout == "idle\n" })
	return dir
}
