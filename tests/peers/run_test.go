//go:build system

package peers

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gorun/tests/internal/harness"
)

// bothLaunchers runs a line twice, in one job so that both runs have the same nodes and CPUs. It takes the line under
// the real launcher, and under gorun.
const bothLaunchers = `#!/bin/sh
%s </dev/null >theirs.out 2>theirs.err; theirs=$?
%s </dev/null >ours.out 2>ours.err
echo $theirs $? >statuses
`

// A runner runs one launcher's lines, one at a time, from inside a setting.
type runner struct {
	t            *testing.T
	gorun, probe string
	env          []string
	slurmConf    func() string
}

func buildProbe(t *testing.T) string {
	t.Helper()
	return harness.Compile(t, "gcc", "tests/peers/testdata/probe.c", "-static") // starts sooner when emulated
}

// compare returns an error if Slurm refuses the line's allocation.
func (r runner) compare(l line, inLaunchersPlace []string) (comparison, error) {
	dir := harness.ShortTempDir(r.t)
	r.must(os.Symlink(r.probe, dir+"/probe"))
	for name, text := range l.files {
		harness.WriteFile(r.t, dir, name, text)
	}
	timeout := []string{"timeout", "--kill-after=5", fmt.Sprint(limitFlag.Seconds())}
	underGorun := l
	if inLaunchersPlace != nil {
		underGorun.words = slices.Concat(inLaunchersPlace, l.words[1:])
	}
	script := harness.WriteFile(r.t, dir, "script",
		fmt.Sprintf(bothLaunchers, l.command(timeout...), underGorun.command(append(timeout, r.gorun)...)))

	// A FIFO tells of the script's end at once, where "sbatch --wait" would poll.
	r.must(syscall.Mkfifo(dir+"/statuses", 0o600))
	statuses, err := os.OpenFile(dir+"/statuses", os.O_RDWR, 0)
	r.must(err)
	defer statuses.Close()
	if l.allocation == nil {
		harness.Command(r.t, "sh", script).Dir(dir).Env(r.env...).Start()
	} else {
		// A job that is still ending would push this one to other nodes or CPUs.
		harness.Await(r.t, "an empty queue", func() bool { return r.slurm("squeue", "-h").Run().Stdout == "" })
		if result := r.slurm("sbatch", l.allocation...).Then(script).Dir(dir).Run(); result.Status != 0 {
			return comparison{}, fmt.Errorf("%s\n%s", l, strings.TrimSpace(result.Stderr))
		}
	}
	r.must(statuses.SetReadDeadline(time.Now().Add(2**limitFlag + time.Minute)))
	var theirs, ours int
	if _, err := fmt.Fscan(statuses, &theirs, &ours); err != nil {
		r.t.Fatalf("the script did not end: %v\n%s", err, l)
	}
	return comparison{
		line:   l,
		theirs: readOutcome(theirs, r.read(dir+"/theirs.out"), r.read(dir+"/theirs.err"), l.binds),
		ours:   readOutcome(ours, r.read(dir+"/ours.out"), r.read(dir+"/ours.err"), l.binds),
	}, nil
}

func (r runner) slurm(program string, args ...string) *harness.Cmd {
	return harness.Command(r.t, program, args...).Env(r.env...).Env("SLURM_CONF=" + r.slurmConf())
}

func (r runner) read(path string) string {
	text, err := os.ReadFile(path)
	r.must(err)
	return string(text)
}

func (r runner) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}
