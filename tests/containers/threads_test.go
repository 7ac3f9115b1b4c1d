package containers

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestThreadsInAContainerAreWhereTheyWouldBeOutside(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, enter runtime) {
		for _, openMP := range harness.OpenMPRuntimes(t) {
			i := stepsImage(t, openMP)
			i.write(t, "/bin/script", "#!/bin/sh\nsteps \"$@\"\n")
			words := enter(t, i)
			harness.EveryKind.Check(t, harness.TwoPlaces(t, words...).Then("steps")).WantSilence()
			for _, line := range [][]string{
				append(enter(t, i), "script"),
				{"--wrap", shellquote.Join(words...), "steps"}, // the host has no such program
				append(append([]string{"sh", "-c", `"$@"; exit $?`, "sh"}, words...), "steps"),
			} {
				harness.SomeKinds.Check(t, harness.TwoPlaces(t, line...)).WantSilence()
			}
		}
	})
}

func TestTheLibraryPassesApptainersIsolation(t *testing.T) {
	i := stepsImage(t, harness.Libgomp)
	for _, flag := range []string{"--cleanenv", "--containall", "--compat", "--pid", "--env=LD_PRELOAD=libgomp.so.1"} {
		harness.SomeKinds.Check(t, harness.TwoPlaces(t, apptainer(t, i, flag)...).Then("steps")).WantSilence()
	}
	blind := harness.Unaided.Check(t, harness.TwoPlaces(t, apptainer(t, i, "--no-mount", "proc")...).Then("steps"))
	if strings.Contains(blind.Stderr, "ld.so") {
		t.Errorf("the loader complains\n%s", blind)
	}
}

func TestWhatAnImageSetsWins(t *testing.T) {
	i := stepsImage(t, harness.Libgomp)
	i.write(t, "/.singularity.d/env/90-environment.sh",
		"export OMP_NUM_THREADS=7 KMP_AFFINITY=compact LD_PRELOAD=libgomp.so.1\n")
	i.write(t, "/.singularity.d/env/99-base.sh", "") // Apptainer applies variables from outside after this file
	result := harness.TwoPlaces(t, apptainer(t, i)...).Then("env").Run().WantStatus(0)
	got := regexp.MustCompile(`(?m)^(OMP_NUM_THREADS=.*|OMP_PLACES|LD_AUDIT|LD_PRELOAD=[^:\n]*)`).
		FindAllString(result.Stdout, -1)
	if len(got) != 2 || !strings.Contains(result.Stdout, "\nOMP_NUM_THREADS=7\n") ||
		!strings.Contains(result.Stdout, "LD_PRELOAD=libgomp.so.1:") {
		t.Errorf("want the image's count and library, and no places\n%s", result)
	}
}

// tcsh, Python's subprocess and many daemons close descriptors that they do not know, and may use the numbers again.
func TestAContainedProgramMayCloseItsDescriptors(t *testing.T) {
	const reuse = `for fd in {200..240}; do eval "exec $fd</bin/script"; done; exec steps "$@"`
	forEachRuntime(t, func(t *testing.T, enter runtime) {
		i := stepsImage(t, harness.Libgomp)
		i.install(t, testenv.Need(t, "bash"), "bash")
		i.write(t, "/bin/script", "no library")
		shell := func(script string) *harness.Cmd {
			return harness.TwoPlaces(t, enter(t, i)...).Then("bash", "-c", script, "bash")
		}
		harness.SomeKinds.Check(t, shell("("+reuse+"); exit $?")).WantSilence()
		if isBubblewrap(t) { // which does not keep the descriptors itself
			harness.Unaided.Check(t, shell(reuse)).WantSilence()
		} else {
			harness.SomeKinds.Check(t, shell(reuse)).WantSilence()
		}
	})
}

func TestAnImageMayMixLibcs(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, enter runtime) {
		i := muslImage(t)
		i.install(t, harness.CompileSteps(t, harness.Libgomp), "steps")
		i.install(t, testenv.Need(t, "env"), "env")
		i.add(t, harness.CompileSteps(t, harness.Libgomp, "-static", "-Wl,--no-warnings"), "/bin/static")
		harness.Unaided.Check(t, harness.TwoPlaces(t, enter(t, i)...).Then("env", "static")).WantSilence()

		i.add(t, string(i)+"/bin/environ", "/bin/sh")
		result := harness.TwoPlaces(t, enter(t, i)...).Then("steps", "system").Run().WantStatus(0)
		if result.WantSilence(); !strings.Contains(result.Stdout, "GORUN_RANK=0") {
			t.Errorf("musl's shell has not run\n%s", result)
		}
	})
}

func TestApptainerMayHaveAnotherNameOrAScriptOfItsName(t *testing.T) {
	words := apptainer(t, stepsImage(t, harness.Libgomp))
	script := harness.WriteFile(t, t.TempDir(), "apptainer", "#!"+testenv.Need(t, "perl")+"\n"+
		`use POSIX; POSIX::close($_) for 4..255; exit system($ENV{REAL}, @ARGV)`)
	for _, command := range []string{harness.Symlink(t, words[0], "images"), script} {
		cmd := harness.TwoPlaces(t, command).Then(words[1:]...).Then("steps").Env("REAL=" + words[0])
		harness.SomeKinds.Check(t, cmd).WantSilence()
	}
}

func TestBehindWrapTheImagesProgramBeatsTheDirectorys(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, enter runtime) {
		dir := filepath.Dir(harness.WriteFile(t, t.TempDir(), "steps", "#!/bin/sh\nexit 1\n"))
		wrap := shellquote.Join(enter(t, stepsImage(t, harness.Libgomp))...)
		harness.SomeKinds.Check(t, harness.TwoPlaces(t, "--wrap", wrap, "steps").Dir(dir))
	})
}

func TestAnImageWithAnOldGlibc(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, enter runtime) {
		i := oldImage(t)
		harness.SomeKinds.Check(t, harness.TwoPlaces(t, enter(t, i)...).Then("steps")).WantSilence()
		harness.SomeKinds.Check(t, harness.TwoPlaces(t, enter(t, i)...).Then("sh", "-c", `steps "$@"`, "sh")).
			WantSilence()
	})
}

func TestAnImageThatCannotLoadTheLibraryRunsWithoutPlaces(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, enter runtime) {
		musl := muslImage(t)
		for _, program := range [][]string{{"environ"}, {"sh", "-c", "environ; exit $?"}} {
			result := harness.TwoPlaces(t, enter(t, musl)...).Then(program...).Run().WantStatus(0)
			result.WantSilence()
			if !strings.Contains(result.Stdout, "\nOMP_NUM_THREADS=2\n") ||
				regexp.MustCompile(`(?m)^(OMP_PLACES|LD_PRELOAD)`).MatchString(result.Stdout) {
				t.Errorf("want a thread count, and neither places nor the library\n%s", result)
			}
		}

		static := newImage(t)
		static.add(t, harness.CompileSteps(t, harness.Libgomp, "-static", "-Wl,--no-warnings"), "/bin/steps")
		harness.Unaided.Check(t, harness.TwoPlaces(t, enter(t, static)...).Then("steps")).WantSilence()
	})
}

func TestALibraryThatTheImageRejectsIsLeftOut(t *testing.T) {
	dir := t.TempDir()
	launcher := harness.CopyFile(t, harness.Binary(t), filepath.Join(dir, "gorun"))
	for _, name := range []string{"libgorun.so", "libgorun-entry.so"} {
		harness.CopyFile(t, filepath.Join(filepath.Dir(harness.PreloadedLibrary(t)), name), filepath.Join(dir, name))
	}
	if err := os.WriteFile(filepath.Join(dir, "libgorun-portable.so"), []byte("damaged"), 0o644); err != nil {
		t.Fatal(err)
	}
	forEachRuntime(t, func(t *testing.T, enter runtime) {
		harness.Unaided.Check(t, harness.TwoPlacesUnder(t, launcher, enter(t, oldImage(t))...).Then("steps")).
			WantSilence()
	})
}

func TestNoGuardGoesIntoAContainer(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, enter runtime) {
		wrap := shellquote.Join(enter(t, stepsImage(t, harness.Libgomp))...)
		harness.Steps("team", harness.PinnedTeam).
			Check(t, harness.TwoPlaces(t, "--no-preload", "--wrap", wrap, "steps")).WantSilence()
	})
}

func TestVerifyJudgesTheProgramAndNotTheRuntime(t *testing.T) {
	forEachRuntime(t, func(t *testing.T, enter runtime) {
		i := newImage(t)
		i.install(t, harness.Spinner(t, "gcc", "-fopenmp"), "spin")
		for _, line := range [][]string{enter(t, i), {"--wrap", shellquote.Join(enter(t, i)...)}} {
			harness.TwoPlaces(t, line...).Flags("--verify").Then("spin", "team").Run().
				WantStatus(0).WantStderr("verify: ok: 2 threads")
		}
	})
}

func TestAWrapperOfTheUsersMayFindTheProgramElsewhere(t *testing.T) {
	dir := t.TempDir()
	harness.CopyFile(t, harness.CompileSteps(t, harness.Libgomp), filepath.Join(dir, "steps"))
	// Like a script that loads a module. It also narrows the mask, which --wrap undoes.
	load := harness.WriteFile(t, t.TempDir(), "load", "#!/bin/sh\nPATH=$1:$PATH; shift\n"+
		"exec taskset -c \"${GORUN_CPUS%%[,-]*}\" \"$@\"\n")
	harness.SomeKinds.Check(t, harness.TwoPlaces(t, "--wrap", shellquote.Join(load, dir), "steps")).WantSilence()
}

func TestAWrapperMayReadAProgramThatCannotBeRun(t *testing.T) {
	dir := testenv.Tree(t, map[string]string{"app.py": "print('ran')"})
	for _, preload := range [][]string{nil, {"--no-preload"}} {
		harness.OneRank(t, "--wrap", testenv.Need(t, "python3")+" -m cProfile -o profile", "app.py").Flags(preload...).
			Dir(dir).Run().WantStatus(0).WantLines("ran")
	}
}
