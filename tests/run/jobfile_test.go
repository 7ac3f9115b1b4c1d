package run

import (
	"testing"

	"gorun/tests/internal/harness"
)

func TestExecPassesOverDefaultsThatMeanNothingToIt(t *testing.T) {
	site := harness.SaveJobFile(t, "np = 9\nlease = 'off'\ntimeout = 9\njson = true\n[env]\nFROM_SITE = 'yes'")
	got := harness.Gorun(t, "exec", "printenv", "FROM_SITE").Env("GORUN_DEFAULTS=" + site).Run().WantStatus(0)
	if got.Stdout != "yes\n" {
		t.Error(got)
	}
}

func TestDefaultsAreNotAppliedAgainInsideARank(t *testing.T) {
	site := harness.SaveJobFile(t, "lease = 'off'\nwrap = ['sh', '-c', 'echo wrapped; exec \"$@\"', 'sh']")
	got := harness.Gorun(t, "-np", "1", harness.Binary(t), "exec", "true").Env("GORUN_DEFAULTS=" + site).Run()
	if got.WantStatus(0); got.Stdout != "wrapped\n" {
		t.Error(got)
	}
}

func TestJobFileRunsWithFlagsOverProfileOverTopLevel(t *testing.T) {
	path := harness.SaveJobFile(t, `np = 1
topology = "core:64"
command = ["printenv", "A", "B", "C"]
env = {A = "$HOME; top", B = "top", C = "top"}
[profile.p.env]
B = 2
C = 2
`)
	result := harness.Gorun(t, "--config", path, "--profile", "p", "-x", "C=flag").Run()
	if want := "$HOME; top\n2\nflag\n"; result.Status != 0 || result.Stdout != want {
		t.Errorf("got %+v, want %q", result, want)
	}
}
