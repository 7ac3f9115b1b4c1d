package spec

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/internal/spec/dialect/srun"
	opt "gorun/internal/spec/options"
	"gorun/internal/spec/srunline"
)

const inSlurmJob = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n[1-2] SLURM_JOB_CPUS_PER_NODE=4(x2) SLURM_TASKS_PER_NODE=4(x2) "

// atSite gives the test a directory with some files, and an srun whose plugins add --image VALUE and --writable.
// It returns a function that builds a line there.
func atSite(t *testing.T, files map[string]string) func(mode Mode, environ, line string) (*Spec, error) {
	t.Helper()
	dir := t.TempDir()
	t.Chdir(dir)
	t.Setenv("PATH", dir)
	files["srun"] = "#!/bin/sh\n" +
		"case $1 in --image) echo requires an argument;; --writable) echo No command given;; esac"
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	return func(mode Mode, environ, text string) (*Spec, error) {
		env := append(strings.Fields(environ), "PATH="+dir)
		line, err := ScanTyped(mode, "", strings.Fields(text), env)
		if err != nil {
			return nil, err
		}
		return Build(line, env)
	}
}

func TestWhatSrunGetsOfALineWithItsName(t *testing.T) {
	build := atSite(t, map[string]string{})
	for line, want := range map[string]string{
		"srun -lun2 --image a --writable app --verify": "-l -u -n2 --image a --writable app --verify",
		"--verify -x A=1 srun --summary -x n1 app":     "-x n1 app",
		"srun --timeout 5 -t 6 --profile=task app":     "-t 6 --profile=task app",
		"--label -D dir --image a srun app":            "--label --chdir dir --image a app",
		"srun -n1 : -n2 -- -app":                       "-n1 : -n2 -- -app",
		"srun --pty app":                               "--pty app",
		"--pty srun app":                               "--pty app",
		"srun --bind-to core app":                      "--bind-to core app",
	} {
		job, err := build(Run, inSlurmJob, line)
		if err != nil {
			t.Errorf("%s: %v", line, err)
		} else if got := strings.Join(job.Direct.Line.Words(), " "); got != want {
			t.Errorf("of %q srun gets %q, want %q", line, got, want)
		}
	}
}

func TestFlagsForSrunOnOtherLines(t *testing.T) {
	build := atSite(t, map[string]string{"always": "direct-launch = 'always'"})
	const always = "--direct-launch always "
	// In want, a flag that the job can do without ends in a question mark.
	for _, c := range []struct{ environ, flags, want string }{
		{"", "--image a --writable --writable=b", "--image=a --writable --writable=b"},
		{"", "--pty -task-prolog p --cpu-freq=high", "--task-prolog=p --cpu-freq=high?"},
		{"", "-J name --wait 5 --mem 1G", ""},
		{"", "-Jname -W 5 --resv-ports --mem 1G " + always, "--job-name=name? --wait=5? --resv-ports?"},
		{"", "--config always -J name", "--job-name=name?"},
		{"GORUN_DEFAULTS=always", "-J name", ""},
	} {
		job, err := build(Run, inSlurmJob+c.environ, c.flags+" app")
		if err != nil {
			t.Fatalf("%s: %v", c.flags, err)
		}
		var got []string
		for _, flag := range job.Direct.Flags {
			got = append(got, strings.Join(flag.Words, " ")+strings.Repeat("?", min(len(flag.Loss), 1)))
		}
		if strings.Join(got, " ") != c.want || !slices.Equal(job.Programs[0].Args, []string{"app"}) {
			t.Errorf("%+v: srun gets %q, and the program is %q", c, got, job.Programs[0].Args)
		}
	}
	for _, c := range []struct {
		mode                  Mode
		environ, flags, cause string
	}{
		{Run, "", "--image a", "unknown flag --image"}, {Run, inSlurmJob, "--absent", "unknown flag --absent"},
		{Run, inSlurmJob, "--dist block", "unknown flag --dist"}, {Run, "", "--bcast", "use `gorun srun`"},
		{Autotune, inSlurmJob, "--bcast", "not supported"}, {Exec, inSlurmJob, "--image a", "unknown flag"},
		{Run, inSlurmJob, "--stdin 1 srun", "--stdin cannot work"},
		{Run, "", "srun --direct-launch never", "get an allocation first"},
	} {
		if _, err := build(c.mode, c.environ, c.flags+" app"); err == nil || !strings.Contains(err.Error(), c.cause) {
			t.Errorf("%+v gives %v", c, err)
		}
	}
}

func TestFlagsThatAreHandedOnTakeValuesAsSrunDoes(t *testing.T) {
	for _, group := range (srun.Dialect{}).Traits().Unused {
		for _, name := range group.Names() {
			option, want := group.Option(name), srunline.ArityOf(srunline.OfLetter(name))+srunline.ArityOf(name)
			agrees := (option.Arity() == 1) == (want == srunline.Required) &&
				option.OptionalValue == (want == srunline.Optional)
			if group.Handover != opt.NotForSrun && !agrees && !strings.HasPrefix(name, "container-") { // pyxis's
				t.Errorf("%s is %+v, but has the arity %d", name, option, want)
			}
		}
	}
}

func TestDirectLaunchAsAKey(t *testing.T) {
	build := atSite(t, map[string]string{"always": "direct-launch = 'always'", "never": "direct-launch = 'never'"})
	const siteAlways, siteNever = "GORUN_DEFAULTS=always", "GORUN_DEFAULTS=never"
	for _, c := range []struct {
		mode           Mode
		environ, flags string
		when           DirectLaunch
		bySite         bool
	}{
		{Run, inSlurmJob, "--config always", DirectAlways, false},
		{Run, inSlurmJob, "--config never srun", DirectNever, false},
		{Run, inSlurmJob + siteAlways, "", DirectAlways, true},
		{Run, inSlurmJob + siteAlways, "--config never", DirectNever, false},
		{Run, inSlurmJob + siteNever, "srun", DirectNever, true},
		{Run, inSlurmJob + siteNever, "srun --direct-launch auto", DirectAlways, false},
		{Run, siteAlways, "", DirectAuto, false},
		{Run, siteNever, "srun", DirectAlways, false},
		{Exec, inSlurmJob + siteAlways, "--config always", DirectAuto, false},
		{Autotune, inSlurmJob + siteAlways, "--config always", DirectAuto, false},
	} {
		job, err := build(c.mode, c.environ, c.flags+" app")
		if err != nil {
			t.Errorf("%+v: %v", c, err)
			continue
		}
		forSrun := c.when == DirectAlways && strings.Contains(c.flags, "srun")
		if d := job.Direct; d.When != c.when || d.BySite != c.bySite || (d.Line != nil) != forSrun {
			t.Errorf("%+v gives %+v", c, d)
		}
	}
}

func TestEveryLineThatSrunIsGivenCanBePlanned(t *testing.T) {
	build := atSite(t, map[string]string{})
	flags := []string{"-lu", "-Ovc1", "--dist cyclic", "--image a", "--writable", "--new=1", "--pty", "-i in.%t",
		"-t UNLIMITED", "--jobid 9", "-o %j", "--oom-kill-step", "--mem=1G", "-q normal", "-Z", "--exclusive=user",
		"-x n9", "--profile task", "-K", "--cpu-freq high", "--container-image=a", "--verify", "-Hs", "-N 1-2", "-I",
		"--export=NIL", "--gres=none", "--test-only", "--cpu_bind=v", "--nodes=2", "--comment=", "--tasks-per-node 1"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		line, environ := "srun", []string{"", inSlurmJob}[random.IntN(2)]
		for range 1 + random.IntN(4) {
			line += " " + flags[random.IntN(len(flags))]
		}
		if job, err := build(Run, environ, line+" app"); err != nil || job.Direct.Line == nil {
			t.Fatalf("%s does not go to srun: %v", line, err)
		}
		job, err := build(Plan, environ, line+" --topology core:4 app")
		if err != nil {
			t.Fatalf("%s%s: %v", environ, line, err)
		}
		if !slices.Equal(job.Programs[0].Args, []string{"app"}) || job.Warnings != nil {
			t.Fatalf("%s runs %q, and warns of %q", line, job.Programs[0].Args, job.Warnings)
		}
	}
}
