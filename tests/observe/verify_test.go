//go:build system

package observe

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestVerify(t *testing.T) {
	testenv.Need(t, "taskset")
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	script := filepath.Join(t.TempDir(), "job.sh")
	if err := os.WriteFile(script, []byte("#!/bin/sh\n\"$@\"\nexit $?\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	// widener is a wrapper that leaves the rank's mask, and starts its program inside it.
	widener := filepath.Join(t.TempDir(), "widener")
	text := "#!/bin/sh\ntaskset -pc " + cpus.Both() + " $$ >/dev/null\n" +
		"sleep 0.4\ntaskset -c $GORUN_CPUS \"$@\"\nexit $?\n"
	if err := os.WriteFile(widener, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	// narrower works on both CPUs for a moment, and then confines its program.
	narrower := filepath.Join(t.TempDir(), "narrower")
	text = "#!/bin/sh\n\"$1\" for=0.3 pool=2\nexec taskset -c " + cpus.Second + " \"$@\"\n"
	if err := os.WriteFile(narrower, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	words := map[string]string{
		"GOMP":  harness.Spinner(t, "gcc", "-fopenmp"),
		"LLVM":  harness.Spinner(t, "clang", "-fopenmp=libomp"),
		"PLAIN": harness.Spinner(t, "gcc"),
		"STATIC": harness.Spinner(t, "gcc", "-s", "-fopenmp", "-Wl,-Bstatic", "-lgomp",
			"-Wl,-Bdynamic,--as-needed"),
		"LINKS_GOMP":  harness.Spinner(t, "gcc", "-Wl,--no-as-needed", "-lgomp"),
		"SCRIPT":      script,
		"WIDENER":     widener,
		"NARROWER":    narrower,
		"LIKWID":      harness.Likwid,
		"aside=SPARE": "aside=" + cpus.Second,
		"SECOND":      cpus.Second,
		"BOTH":        cpus.Both(),
		"NARROW":      "--map-by=ppr:1:node:pe=1",
	}
	for _, c := range []struct {
		name, command, verdict, kinds, says string
	}{
		{"libgomp in place", "GOMP idle team", "ok", "", "verify: ok: 3 threads of 1 rank"},
		{"libomp after a serial start", "LLVM for=0.5 idle serial team", "ok", "", ""},
		{"a pool before libomp starts", "LLVM pool=2", "ok", "", ""},
		{"a pool without OpenMP", "PLAIN pool=2", "ok", "", ""},
		{"binding waived", "-x OMP_PROC_BIND=false GOMP team", "ok", "", ""},
		{"variables left alone", "--no-omp GOMP team", "ok", "", ""},
		{"unbound", "--bind-to none GOMP team", "ok", "", ""},
		{"more threads than places", "-x OMP_NUM_THREADS=3 GOMP team", "ok", "", ""},
		{"passing masks", "NARROW PLAIN visit visit visit visit visit serial", "ok", "", ""},
		{"a sleep outside the mask", "NARROW PLAIN away serial", "ok", "", ""},
		{"a wrapper's own mask", "NARROW --wrap WIDENER PLAIN serial", "ok", "", ""},

		{"a freed pool before and after libgomp's team", "GOMP for=0.5 pool=2 team pool=2", "ok", "", ""},
		{"a freed pool after libomp's team", "LLVM for=0.5 team pool=2", "ok", "", ""},
		{"a freed pool beside an unused runtime", "LINKS_GOMP pool=2", "ok", "", ""},
		{"a pool after a team that has ended", "GOMP guest pool=2", "ok", "", ""},
		{"a serial phase on the first place", "GOMP for=0.3 team for=1 serial", "ok", "", ""},

		{"a team without the library", "env -u LD_PRELOAD GOMP team", "ok", "", ""},
		{"a team behind a profiler", "NARROW SCRIPT LIKWID GOMP team", "ok", "", ""},
		{"a thread on a core that no rank owns", "NARROW PLAIN aside=SPARE serial", "ok", "", ""},

		{"too brief", "true", "not observed", "", "rank 0 not observed"},
		{"too brief behind a slow wrapper", "NARROW --wrap WIDENER true", "not observed", "", ""},

		{"widened at the start", "NARROW taskset -c BOTH PLAIN serial", "misplaced", "outside-mask",
			"rank 0 on " + harness.Hostname() + `, "spin"`},
		{"widened and asleep", "NARROW taskset -c BOTH PLAIN sleep", "misplaced", "outside-mask", ""},
		{"widened late", "NARROW PLAIN serial widen", "misplaced", "outside-mask", ""},
		{"widened behind a script", "NARROW SCRIPT PLAIN widen", "misplaced", "outside-mask", `"spin"`},
		{"widened behind a wrapper and a script", "NARROW --wrap WIDENER SCRIPT PLAIN widen", "misplaced",
			"outside-mask", ""},
		{"floating", "GOMP widen", "misplaced", "floating", "widened its threads' masks"},
		{"floating with a static runtime", "STATIC widen", "misplaced", "floating", ""},
		{"floating by a vendor's variable", "SCRIPT env KMP_AFFINITY=none LLVM team", "misplaced", "floating",
			"unset KMP_AFFINITY"},
		{"stacked late", "GOMP for=0.4 team for=1.2 stack", "misplaced", "shared-place", ""},
		{"stacked by policy", "-x OMP_PROC_BIND=master LLVM team", "misplaced", "shared-place",
			"OMP_PROC_BIND=master keeps"},

		{"a pool after the team", "--no-preload GOMP for=0.4 team for=1.2 pool=3", "warning", "crowded",
			"let gorun preload"},
		{"a pool before the team", "--no-preload GOMP pool=3 team", "warning", "crowded", ""},
		{"a pool beside an unused runtime", "--no-preload LINKS_GOMP pool=3", "warning", "crowded unused-cores", ""},
		{"a freed pool that is too large", "LINKS_GOMP pool=3", "warning", "crowded", "make its pools smaller"},
		{"confined by a lost library", "-x OMP_PROC_BIND=true env -u LD_PRELOAD LINKS_GOMP pool=1", "warning",
			"unused-cores", "LD_PRELOAD kept"},
		{"confined by a wrapper", "taskset -c SECOND PLAIN serial", "warning", "unused-cores", "narrowed its mask"},
		{"confined beside a runtime", "taskset -c SECOND LINKS_GOMP pool=2", "warning", "crowded unused-cores",
			"narrowed its mask"},
		{"a main thread confined beside a runtime", "taskset -c SECOND LINKS_GOMP serial", "warning", "unused-cores",
			"narrowed its mask"},
		{"confined after using every core", "NARROWER PLAIN for=2 serial", "warning", "confined",
			"confined to CPUs " + cpus.Second},
		{"a team that a wrapper narrowed", "taskset -c SECOND GOMP team", "warning", "unused-cores", ""},
		{"a lowered thread count", "GOMP team=1", "warning", "unused-cores", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if (strings.Contains(c.kinds, "unused-cores") || c.kinds == "confined") && cpus.OneCore() {
				t.Skip("the two hwthreads are one core")
			}
			args := strings.Fields(c.command)
			for i, arg := range args {
				if word, ok := words[arg]; ok {
					args[i] = word
				}
			}
			result, report := harness.Verified(t, cpus, args...)
			if report.Verdict != c.verdict || report.Kinds() != c.kinds {
				t.Fatalf("got %q with %q, want %q with %q\n%s", report.Verdict, report.Kinds(), c.verdict,
					c.kinds, result)
			}
			result.WantStatus(map[string]int{"misplaced": 123}[c.verdict]).WantStderr(c.says)
			report.WantExplained(t, result)
		})
	}
}

func TestVerifySeesRanksTakeTurns(t *testing.T) {
	cpus, spin := harness.NewOpenMPRank(t, harness.Libgomp), harness.Spinner(t, "gcc", "-fopenmp")
	job := func(args ...string) harness.Result {
		return harness.Gorun(t, "--verify", "--bind-to", "none", "--use-hwthread-cpus", "-np", "2").Then(args...).
			Under("taskset", "-c", cpus.Both()).Env("OMP_NUM_THREADS=1").Run().WantStatus(0)
	}
	job("-x", "OMP_PROC_BIND=true", spin, "for=2", "team").WantStderr("took turns on CPU "+cpus.First, "with warnings")
	job("taskset", "-c", cpus.Second, spin, "for=2", "serial").WantStderr("while CPUs " + cpus.First + " had none")
	job(spin, "for=2", "serial").WantStderr("verify: ok")
}

func TestVerifyFailsAThreadOnACPUThatIsNotSpare(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	for _, flags := range []string{"-np 2 --cpu-set os:" + cpus.Both(), "-np 1 --cpu-set os:" + cpus.First} {
		harness.Gorun(t, strings.Fields("--verify --map-by hwthread "+flags)...).
			Then(harness.Spinner(t, "gcc"), "aside="+cpus.Second, "serial").Run().
			WantStatus(123).WantStderr("could run on CPUs " + cpus.Second + ", outside the rank's mask")
	}
}

func TestVerifyReportsOnFailedJobs(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	result, report := harness.Verified(t, cpus, harness.Spinner(t, "gcc", "-fopenmp"), "widen", "no-such-step")
	result.WantStatus(1).WantStderr("rank 0 misplaced", "exited with status 1")
	if report.Verdict != "misplaced" {
		t.Errorf("the verdict is %q", report.Verdict)
	}
	result, report = harness.Verified(t, cpus, "no-such-program")
	result.WantStatus(127).WantMessages(1).WantStderr(`cannot run "no-such-program"`)
	if len(report.Ranks) != 1 || report.Ranks[0].Verdict != "not observed" {
		t.Errorf("the report is %+v", report)
	}
}

func TestVerifyRefusesAnUnwritableReport(t *testing.T) {
	result := harness.Gorun(t, "-np", "1", "--verify-report", t.TempDir()+"/missing/report.json", "echo", "ran").Run()
	result.WantStatus(125).WantStderr("--verify-report", "no such file")
	if result.Stdout != "" {
		t.Errorf("a rank ran\n%s", result)
	}
}

func TestVerifyAndInspectUnderstandLending(t *testing.T) {
	cpus := harness.NewOpenMPRank(t, harness.Libgomp)
	borrow := harness.OpenMPI4.CompileFile(t, "tests/testdata/mpi/borrow.c", "-fopenmp")
	job := func(args ...string) *harness.Cmd {
		return harness.Gorun(t, "--lend", "--use-hwthread-cpus", "-np", "2").Then(args...).
			Under("taskset", "-c", cpus.Both())
	}
	job("--verify", borrow, "1", "12").Run().WantStatus(0).WantMessages(1).
		WantStderr("verify: ok", "; rank 1 borrowed cores")
	job("--verify", harness.Spinner(t, "gcc", "-fopenmp"), "widen").Run().WantStatus(123).
		WantStderr("outside the rank's mask")

	running := job(borrow, "1", "999").Start()
	running.AwaitStdout("working", 1)
	// The job's tree has both ranks, and the second rank's own has none of its lenders.
	pid := strconv.Itoa(running.PID())
	for range 2 {
		result := harness.Gorun(t, "inspect", "--json", pid).Run().WantStatus(0)
		var report struct {
			Verdict string
			Ranks   []struct {
				Borrowed string
				Threads  []struct{ PID int }
			}
		}
		if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil || report.Verdict != "ok" {
			t.Fatal(err, result)
		}
		borrower := report.Ranks[len(report.Ranks)-1]
		if borrower.Borrowed != cpus.First {
			t.Error(result)
		}
		pid = strconv.Itoa(borrower.Threads[0].PID)
	}
	running.Signal(syscall.SIGTERM)
	running.Wait()
}
