//go:build system

package cluster

import (
	"regexp"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// underGDB has gdb start gorun as a parallel debugger does, and carry out some commands at the breakpoint.
func underGDB(t *testing.T, gorun *harness.Cmd, commands ...string) *harness.Cmd {
	args := []string{"-batch", "-ex", "starti", "-ex", "set language c", "-ex", "set var MPIR_being_debugged = 1",
		"-ex", "break MPIR_Breakpoint", "-ex", "continue"}
	for _, command := range commands {
		args = append(args, "-ex", command)
	}
	return gorun.Under(testenv.Need(t, "gdb"), append(args, "--args")...)
}

func TestADebuggerInASlurmJob(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2", "NODES=2")
	run := func(cmd *harness.Cmd) harness.Result { return c.On("head", cmd.Under("salloc", "-Q", "-N2")).Run() }

	// The hosts have pids of their own, so only the right name leads to the rank. The stop outlasts the hosts' limit.
	const look = `eval "shell ssh %s readlink /proc/%d/exe", MPIR_proctable[1].host_name, MPIR_proctable[1].pid`
	site := "GORUN_DEFAULTS=" + harness.SaveJobFile(t, `direct-launch = "always"`)
	result := run(underGDB(t, harness.Gorun(t, "-N", "1", "--host-timeout", "5", "echo", "released").Env(site),
		look, "shell sleep 7", "continue"))
	if !regexp.MustCompile(`(?s)/echo\n.*released\n.*released\n.*exited normally`).MatchString(result.Stdout) {
		t.Errorf("want rank 1 to be held, and then to run\n%s", result)
	}

	for cause, args := range map[string][]string{
		"cannot get the ranks from srun": {"srun", "--direct-launch", "always", "echo", "ran"},
		"only from gorun's own start":    {"--direct-launch", "always", "echo", "ran"},
	} {
		result := run(underGDB(t, harness.Gorun(t, args...))).WantStderr(cause)
		if strings.Contains(result.Stdout, "ran\n") {
			t.Errorf("a rank has run\n%s", result)
		}
	}

	result = run(underGDB(t, harness.Gorun(t, "srun", "-n2", "true"),
		"print MPIR_proctable_size", "continue"))
	if !strings.Contains(result.Stdout, "$1 = 2\n") {
		t.Errorf("want a table of two ranks\n%s", result)
	}
	// Without an allocation, gorun's own start would put the ranks on the login node.
	c.On("head", underGDB(t, harness.Gorun(t, "srun", "-n2", "true"))).Run().WantStderr("inside an allocation")
}
