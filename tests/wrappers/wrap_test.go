package wrappers

import (
	"os"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

const showWorld = "echo {rank} of {size} at {first_host} {{size}}"

func TestAWrapKnowsTheSizeAndTheFirstHost(t *testing.T) {
	t.Parallel()
	hosts := harness.NewTwoHosts(t)
	self, _ := os.Hostname()
	for _, c := range []struct{ hosts, first, want string }{
		{harness.HostA + "," + harness.HostB, harness.HostB, harness.HostB},
		{"localhost," + harness.HostB, "localhost", self}, // to the other host, localhost is itself
	} {
		hosts.GorunOn(c.first, "--oversubscribe", "-np", "1", "--wrap", showWorld, "true", ":",
			"-H", c.hosts, "-np", "2", "--wrap", showWorld, "true").Run().WantStatus(0).
			WantLines("0 of 3 at "+c.want+" {size} true", "1 of 3 at "+c.want+" {size} true",
				"2 of 3 at "+c.want+" {size} true")
	}
	harness.OneRank(t, "--wrap", showWorld, "true").Run().WantLines("0 of 1 at " + self + " {size} true")
}

func TestAWrapUnderAnotherLauncherKnowsWhatTheLauncherTells(t *testing.T) {
	t.Parallel()
	self, _ := os.Hostname()
	harness.Gorun(t, "exec", "--sibling-wait", harness.Forever, "--wrap", showWorld, "true").
		Under(testenv.Need(t, "mpiexec.hydra"), "-np", "2").Run().WantStatus(0).
		WantLines("0 of 2 at "+self+" {size} true", "1 of 2 at "+self+" {size} true")

	onSecondNode := func(wrap string) harness.Result {
		return harness.Gorun(t, "exec", "--wrap", wrap, "true").
			Env("PMI_RANK=1", "PMI_SIZE=2", "MPI_LOCALRANKID=0", "MPI_LOCALNRANKS=1").Run()
	}
	onSecondNode("echo {size}").WantStatus(0).WantLines("2 true")
	onSecondNode(showWorld).WantStatus(125).WantStderr("does not tell its ranks what {first_host} stands for")
}

func TestAWrapAppliesToTheProgramThatItPrecedes(t *testing.T) {
	t.Parallel()
	const apps = "[[app]]\nnp = 1\ncommand = 'echo a'\n[[app]]\nnp = 1\ncommand = 'echo b'\n"
	plain, wrapped := harness.SaveJobFile(t, apps), harness.SaveJobFile(t, "wrap = 'echo'\n"+apps)
	inFirstApp := harness.SaveJobFile(t, strings.Replace(apps, "np", "wrap = 'echo'\nnp", 1))
	appFile := harness.WriteFile(t, t.TempDir(), "apps", "-np 1 echo a\n-np 1 echo b\n")
	for line, want := range map[string][]string{
		"--wrap echo -np 1 echo a : -np 1 echo b":                       {"b", "echo a"},
		"-np 1 echo a : --wrap echo -np 1 echo b":                       {"a", "echo b"},
		"--mca orte_fork_agent echo -np 1 echo a : -np 1 echo b":        {"echo a", "echo b"},
		"--runtime-options exec-agent=echo -np 1 echo a : -np 1 echo b": {"echo a", "echo b"},
		"--wrap echo --app " + appFile:                                  {"echo a", "echo b"},
		"--wrap echo --config " + plain:                                 {"echo a", "echo b"},
		"--config " + wrapped:                                           {"echo a", "echo b"},
		"--config " + wrapped + " --wrap= : -np 1":                      {"a", "echo b"},
		"--config " + inFirstApp:                                        {"b", "echo a"},
	} {
		harness.Gorun(t, strings.Fields(line)...).Flags("--oversubscribe").Run().WantStatus(0).WantLines(want...)
	}
}
