package mpi

import (
	"os"
	"slices"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func pmixRequests(t *testing.T) string {
	t.Helper()
	return pmixClient(t, "tests/testdata/requests.c")
}

func pmixClient(t *testing.T, source string) string {
	t.Helper()
	flags := harness.Command(t, "pkg-config", "--cflags", "--libs", "pmix").Run().WantStatus(0).Stdout
	return harness.Compile(t, "gcc", source, strings.Fields(flags)...)
}

// onOneHostAndTwo runs three ranks on this machine, and then on two hosts.
func onOneHostAndTwo(t *testing.T, args []string, check func(*testing.T, harness.Result)) {
	t.Helper()
	t.Run("one host", func(t *testing.T) {
		cmd := harness.Gorun(t, args...).Flags("-np", "3", "--oversubscribe")
		check(t, cmd.Env("OMPI_MCA_btl=self,vader,tcp", "OMPI_MCA_btl_tcp_if_include=lo").Run())
	})
	t.Run("two hosts", func(t *testing.T) { check(t, harness.NewTwoHosts(t).MPI(args...).Flags("-np", "3").Run()) })
}

// wantPlacesInTheJob checks the standard keys of several programs, of two hosts and of a spawned world.
func wantPlacesInTheJob(t *testing.T, keys string, env ...string) {
	t.Helper()
	harness.NewTwoHosts(t).MPI("-np", "1", "--map-by", "node", keys, ":", "-np", "2", keys).Env(env...).Run().
		WantStatus(0).WantLines(
		"global=0 in-app=0 on-node=2 own:0 own:2", "global=1 in-app=0 on-node=1 own:1",
		"global=2 in-app=1 on-node=2 own:0 own:2")
	harness.Gorun(t, "-np", "2", "--oversubscribe", keys, "spawn").Env(env...).Run().WantStatus(0).WantLines(
		"global=0 in-app=0 on-node=2 own:0 own:1", "global=1 in-app=1 on-node=2 own:0 own:1",
		"global=2 in-app=0 on-node=4 other:0 other:1 own:0 own:1",
		"global=3 in-app=1 on-node=4 other:0 other:1 own:0 own:1")
}

func TestPMIxTellsARankItsPlaceInTheJob(t *testing.T) {
	wantPlacesInTheJob(t, pmixClient(t, "tests/testdata/keys.c"))
}

func TestPMIxHelpTextPrintsOnceWithACount(t *testing.T) {
	onOneHostAndTwo(t, []string{pmixRequests(t), "help"}, func(t *testing.T, result harness.Result) {
		result.WantStatus(0).WantStderr(`"help.txt / trouble" 2 more times`)
		if strings.Count(result.Stderr, "needs help") != 1 {
			t.Errorf("want the text once\n%s", result)
		}
	})
}

func TestPMIxTellsABoundRankItsCPUs(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	cases := map[string]string{"--cpu-set os:" + cpus.Second: cpus.Second, "--bind-to none": "unbound"}
	for flags, want := range cases {
		result := harness.Gorun(t, "-np", "1", pmixRequests(t), "cpus").Flags(strings.Fields(flags)...).Run()
		result.WantStatus(0).WantLines("cpus=" + want)
	}
}

func TestPMIxGroupsGetAContextOfTheirOwn(t *testing.T) {
	onOneHostAndTwo(t, []string{pmixRequests(t), "first", "second"}, func(t *testing.T, result harness.Result) {
		contexts := strings.Fields(result.WantStatus(0).Stdout)
		slices.Sort(contexts)
		if len(contexts) != 6 || contexts[0] != contexts[2] || contexts[2] == contexts[3] ||
			contexts[3] != contexts[5] {
			t.Errorf("want each of two contexts three times\n%s", result)
		}
	})
}

func TestPMIxTellsSurvivorsOfADeath(t *testing.T) {
	onOneHostAndTwo(t, []string{"--no-kill", pmixRequests(t), "survive"}, func(_ *testing.T, result harness.Result) {
		result.WantStatus(0).WantStderr("rank 1", "SIGKILL", "goes on").WantLines("dead=1", "dead=1")
	})
}

func TestPMIxRequestThatIsNotServedFailsAndIsNamed(t *testing.T) {
	host, err := os.Hostname()
	if err != nil {
		t.Fatal(err)
	}
	result := harness.Gorun(t, "-np", "1", pmixRequests(t), "allocate").Run()
	result.WantStatus(0).WantStderr("rank 0 on "+host, "PMIx_Allocation_request")
	if !strings.Contains(result.Stdout, "SUPPORTED") {
		t.Errorf("the request did not fail\n%s", result)
	}
}

func TestNoKillGivesTheSurvivorsStatus(t *testing.T) {
	t.Parallel()
	// Rank 0 dies first, and rank 1 then does what the case says.
	const script = `[ $GORUN_RANK = 0 ] && echo $$ >"$TMPDIR/first" && kill -KILL $$
		until [ -s "$TMPDIR/first" ] && ! kill -0 $(cat "$TMPDIR/first") 2>&-; do sleep 0.01; done
		sleep 0.1; eval "$1"`
	for _, c := range []struct {
		flags, last string
		status      int
	}{
		{"--no-kill", "exit 0", 0}, {"--with-ft ulfm", "exit 7", 7}, {"-disable-auto-cleanup", "kill -ABRT $$", 137},
		{"--kill-on-bad-exit=0", "exit 0", 0}, {"--with-ft no", "sleep 1000", 137},
	} {
		harness.ShellRanks(t, 2, script, c.last).Flags(strings.Fields(c.flags)...).Run().WantStatus(c.status)
	}
}
