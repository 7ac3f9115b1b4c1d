//go:build system

package peers

import (
	"bytes"
	"flag"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// A setting is where lines run.
type setting string

const (
	// cluster has the nodes n1, n2 and so on, which share this machine's CPUs. A line starts on the host "head", or
	// on the first node of its Slurm job.
	cluster setting = "cluster"
	// machine is emulated, and is the only node of its Slurm. Core N has the hwthreads N and N+machineCores.
	machine setting = "machine"
)

const (
	clusterNodes = 4
	// clusterCPUs is how many CPUs Slurm hands out on each node.
	clusterCPUs = 2

	machineSockets   = 2
	machineNUMANodes = 4
	machineCores     = 8
	machineThreads   = 2
)

// enter runs the calling test again, as a process in the setting.
func (s setting) enter(t *testing.T) {
	// The process must end before this one is timed out, which would leave the setting running.
	limit := 24 * time.Hour
	if deadline, ok := t.Deadline(); ok {
		limit = time.Until(deadline) * 9 / 10
	}
	args := []string{"CI=" + os.Getenv("CI"), harness.BinaryVariable + "=" + harness.Binary(t),
		harness.BuildsVariable + "=" + os.Getenv(harness.BuildsVariable)}
	for _, l := range launchers {
		if own := harness.OwnPrefix(l.library); own != "" {
			args = append(args, harness.PrefixVariable(l.library)+"="+own)
		}
	}
	args = append(args, os.Args[0], "-inside", "-test.v", "-test.run=^"+t.Name()+"$", "-test.timeout="+limit.String())
	for _, name := range []string{"seed", "lines", "line", "launcher", "show", "limit"} {
		args = append(args, "-"+name+"="+flag.Lookup(name).Value.String())
	}
	cmd := harness.Command(t, "env", args...)
	if s == cluster {
		harness.NewCluster(t, fmt.Sprint("NODES=", clusterNodes), fmt.Sprint("CPUS=", clusterCPUs)).On("head", cmd)
	} else {
		testenv.Need(t, "qemu-system-x86_64")
		harness.NeedSlurm(t)
		cmd.Flags("TMPDIR=/run").Under(harness.Path("tests/tools/vm"), texts([]any{"-i", "-s", machineSockets,
			"-c", machineCores / machineSockets, "-t", machineThreads, "-n", machineNUMANodes, "-m", 1024,
			"-T", int(limit.Seconds()), "--"})...)
	}
	var log bytes.Buffer
	cmd.Exec.Stdout = io.MultiWriter(&log, t.Output())
	cmd.Exec.Stderr = cmd.Exec.Stdout
	if err := cmd.Exec.Run(); err != nil || !bytes.Contains(log.Bytes(), []byte("--- PASS: "+t.Name()+" ")) {
		t.Errorf("the test did not pass in the %s: %v", s, err)
	}
}

// slurmConf returns the path of the setting's slurm.conf. In the machine it starts Slurm.
func (s setting) slurmConf(t *testing.T) string {
	if s == cluster {
		return os.Getenv("SLURM_CONF")
	}
	return harness.StartSlurm(t, fmt.Sprintf("Sockets=%d CoresPerSocket=%d ThreadsPerCore=%d",
		machineSockets, machineCores/machineSockets, machineThreads)) + "/slurm.conf"
}
