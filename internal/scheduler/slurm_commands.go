package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/lookpath"
)

// Commands are Slurm's, in the installation of the srun at a path.
type Commands struct {
	Srun    string
	Environ []string
}

// Ask returns what one of the commands prints on both its streams.
func (c Commands) Ask(name string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 20*time.Second)
	defer cancel()
	path := lookpath.PastGorun(name, filepath.Dir(c.Srun)+":"+environ.Get(c.Environ, "PATH"))
	command := exec.CommandContext(ctx, cmp.Or(path, name), args...)
	command.Env, command.WaitDelay = environ.Set(c.Environ, "LC_ALL=C"), time.Second
	said, err := command.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w", name, strings.Join(args, " "), err)
	}
	return string(said), err
}

// Setting returns the value of a key of slurm.conf, or "" if Slurm shows none.
func (c Commands) Setting(key string) (string, error) {
	said, err := c.Ask("scontrol", "show", "config")
	for line := range strings.Lines(said) {
		if words := strings.Fields(line); len(words) == 3 && words[0] == key {
			return words[2], nil
		}
	}
	return "", err
}

// SignalStep has Slurm signal the tasks of the srun on this host that has a pid, and reports whether it has.
// srun itself passes few signals on, and answers SIGTERM by killing its tasks.
func (c Commands) SignalStep(pid, signal int) bool {
	said, _ := c.Ask("scontrol", "--oneliner", "show", "step", environ.Get(c.Environ, "SLURM_JOB_ID"))
	host := regexp.QuoteMeta(hostlist.ShortName(hostlist.RealName("localhost")))
	ofSrun := regexp.MustCompile(fmt.Sprintf(`(?m)^StepId=(\d[\d.+]*) .* SrunHost:Pid=%s(\.\S*)?:%d\b`, host, pid))
	steps := lists.Map(ofSrun.FindAllStringSubmatch(said, -1), func(match []string) string { return match[1] })
	if steps == nil {
		return false
	}
	said, err := c.Ask("scancel", append([]string{fmt.Sprint("--signal=", signal)}, steps...)...)
	// Slurm 22.05 also asks the job's nodes that the step does not use, and reports their answer.
	return err == nil || strings.Contains(said, "Invalid job id")
}
