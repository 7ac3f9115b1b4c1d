package tests

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// verifyReport is the promised part of the JSON of --verify-report and inspect.
type verifyReport struct {
	Version  int
	Verdict  string
	Findings []struct {
		Kind, Severity, Program, Cause, Remedy string
		Rank                                   int
	}
	Ranks []struct {
		Rank          int
		CPUs, Verdict string
		Threads       []struct{ Busy bool }
	}
}

func parseVerifyReport(t *testing.T, text string) (report verifyReport) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &report); err != nil || report.Version != 1 {
		t.Fatalf("not a report of version 1: %v\n%s", err, text)
	}
	return report
}

func (r verifyReport) kinds() string {
	var kinds []string
	for _, finding := range r.Findings {
		kinds = append(kinds, finding.Kind)
	}
	return strings.Join(kinds, " ")
}

func (r verifyReport) busyThreads() (count int) {
	for _, rank := range r.Ranks {
		for _, thread := range rank.Threads {
			if thread.Busy {
				count++
			}
		}
	}
	return count
}

func spinner(t *testing.T, compiler string, flags ...string) string {
	t.Helper()
	return harness.Compile(t, compiler, "tests/testdata/spin.c", append(flags, "-pthread")...)
}

// verified runs gorun within two hwthreads of this machine.
func verified(t *testing.T, cpus openMPRank, args ...string) (harness.Result, verifyReport) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "report.json")
	flags := []string{"--verify-report", path, "--use-hwthread-cpus", "--cpu-set", "os:" + cpus.both(), "-np", "1"}
	result := harness.Gorun(t, append(flags, args...)...).Run()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v\n%s", err, result)
	}
	return result, parseVerifyReport(t, string(text))
}

func TestVerify(t *testing.T) {
	testenv.Need(t, "taskset")
	cpus := newOpenMPRank(t, harness.Libgomp)
	script := filepath.Join(t.TempDir(), "job.sh")
	if err := os.WriteFile(script, []byte("#!/bin/sh\n\"$@\"\nexit $?\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	// widener is a wrapper that leaves the rank's mask, and starts its program inside it.
	widener := filepath.Join(t.TempDir(), "widener")
	text := "#!/bin/sh\ntaskset -pc " + cpus.both() + " $$ >/dev/null\n" +
		"sleep 0.4\ntaskset -c $GORUN_CPUS \"$@\"\nexit $?\n"
	if err := os.WriteFile(widener, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	// narrower works on both CPUs for a moment, and then confines its program.
	narrower := filepath.Join(t.TempDir(), "narrower")
	text = "#!/bin/sh\n\"$1\" for=0.3 pool=2\nexec taskset -c " + cpus.second + " \"$@\"\n"
	if err := os.WriteFile(narrower, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	words := map[string]string{
		"GOMP":        spinner(t, "gcc", "-fopenmp"),
		"LLVM":        spinner(t, "clang", "-fopenmp=libomp"),
		"PLAIN":       spinner(t, "gcc"),
		"STATIC":      spinner(t, "gcc", "-s", "-fopenmp", "-Wl,-Bstatic", "-lgomp", "-Wl,-Bdynamic,--as-needed"),
		"LINKS_GOMP":  spinner(t, "gcc", "-Wl,--no-as-needed", "-lgomp"),
		"SCRIPT":      script,
		"WIDENER":     widener,
		"NARROWER":    narrower,
		"LIKWID":      likwid,
		"aside=SPARE": "aside=" + cpus.second,
		"SECOND":      cpus.second,
		"BOTH":        cpus.both(),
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
			"confined to CPUs " + cpus.second},
		{"a team that a wrapper narrowed", "taskset -c SECOND GOMP team", "warning", "unused-cores", ""},
		{"a lowered thread count", "GOMP team=1", "warning", "unused-cores", ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			if (strings.Contains(c.kinds, "unused-cores") || c.kinds == "confined") && siblings(cpus) {
				t.Skip("the two hwthreads are one core")
			}
			args := strings.Fields(c.command)
			for i, arg := range args {
				if word, ok := words[arg]; ok {
					args[i] = word
				}
			}
			result, report := verified(t, cpus, args...)
			if report.Verdict != c.verdict || report.kinds() != c.kinds {
				t.Fatalf("got %q with %q, want %q with %q\n%s", report.Verdict, report.kinds(), c.verdict,
					c.kinds, result)
			}
			result.WantStatus(map[string]int{"misplaced": 123}[c.verdict]).WantStderr(c.says)
			report.wantExplained(t, result)
		})
	}
}

func TestVerifySeesRanksTakeTurns(t *testing.T) {
	cpus, spin := newOpenMPRank(t, harness.Libgomp), spinner(t, "gcc", "-fopenmp")
	job := func(args ...string) harness.Result {
		return harness.Gorun(t, "--verify", "--bind-to", "none", "--use-hwthread-cpus", "-np", "2").Then(args...).
			Under("taskset", "-c", cpus.both()).Env("OMP_NUM_THREADS=1").Run().WantStatus(0)
	}
	job("-x", "OMP_PROC_BIND=true", spin, "for=2", "team").WantStderr("took turns on CPU "+cpus.first, "with warnings")
	job("taskset", "-c", cpus.second, spin, "for=2", "serial").WantStderr("while CPUs " + cpus.first + " had none")
	job(spin, "for=2", "serial").WantStderr("verify: ok")
}

func TestVerifyFailsAThreadOnACPUThatIsNotSpare(t *testing.T) {
	cpus := newOpenMPRank(t, harness.Libgomp)
	for _, flags := range []string{"-np 2 --cpu-set os:" + cpus.both(), "-np 1 --cpu-set os:" + cpus.first} {
		harness.Gorun(t, strings.Fields("--verify --map-by hwthread "+flags)...).
			Then(spinner(t, "gcc"), "aside="+cpus.second, "serial").Run().WantStatus(123)
	}
}

func (r verifyReport) wantExplained(t *testing.T, result harness.Result) {
	t.Helper()
	for _, finding := range r.Findings {
		if finding.Program == "" || finding.Cause == "" || finding.Remedy == "" {
			t.Errorf("incomplete: %+v", finding)
		}
		result.WantStderr(finding.Cause, finding.Remedy)
	}
}

func TestVerifyAcceptsTheThreadsOfMPILibraries(t *testing.T) {
	cpus := newOpenMPRank(t, harness.Libgomp)
	forEachMPI(t, func(t *testing.T, library mpiLibrary) {
		for _, ranks := range []string{"1", "2"} {
			t.Run(ranks, func(t *testing.T) {
				program := library.compileFile(t, "tests/testdata/mpi/busy.c", "-fopenmp")
				harness.Gorun(t, "--verify", "--use-hwthread-cpus", "--cpu-set", "os:"+cpus.both(), "-np", ranks,
					program).Run().
					WantStatus(0).WantMessages(1).WantStderr("verify: ok")
			})
		}
	})
}

func siblings(cpus openMPRank) bool {
	core := func(cpu string) []byte {
		list, _ := os.ReadFile("/sys/devices/system/cpu/cpu" + cpu + "/topology/thread_siblings_list")
		return list
	}
	return slices.Equal(core(cpus.first), core(cpus.second))
}

func TestVerifyReportsOnFailedJobs(t *testing.T) {
	cpus := newOpenMPRank(t, harness.Libgomp)
	result, report := verified(t, cpus, spinner(t, "gcc", "-fopenmp"), "widen", "no-such-step")
	result.WantStatus(1).WantStderr("rank 0 misplaced", "exited with status 1")
	if report.Verdict != "misplaced" {
		t.Errorf("the verdict is %q", report.Verdict)
	}
	result, report = verified(t, cpus, "no-such-program")
	result.WantStatus(127).WantMessages(1)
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
