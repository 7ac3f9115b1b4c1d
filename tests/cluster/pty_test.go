//go:build system

package cluster

import (
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestPTYInASlurmJob(t *testing.T) {
	c := harness.NewCluster(t, "CPUS=2")
	inJob := func(args ...string) *harness.Cmd {
		return c.On("head", harness.Gorun(t, args...).Under("salloc", "-Q", "-N2", "-n2"))
	}
	const script = `test -t 0 || exec echo other
		trap 'echo interrupted' INT; stty size; until [ "$word" ]; do read word; done`
	// srun discards the other rank's output.
	for flags, hasOther := range map[string]bool{"--stdin 1": true, "--direct-launch always": false, "srun": false} {
		console := inJob(append(strings.Fields(flags), "--pty", "sh", "-c", script)...).OnTerminal()
		console.Expect("30 100").Type("\x03").Expect("interrupted").Type("word\r")
		if result := console.Wait().WantStatus(0); strings.Contains(result.Stdout, "other") != hasOther {
			t.Errorf("%s: want the other rank's output: %v\n%s", flags, hasOther, result)
		}
	}
	// So much input would take a step of its own to a pipe.
	inJob("--pty", "--stdin", "1", "wc", "-l").Stdin(strings.Repeat("line\n", 200000)).Run().WantStatus(0).
		WantLines("0", "200000")
	c.AwaitNothingLeft(t)
}
