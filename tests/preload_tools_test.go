package tests

import (
	"debug/elf"
	"go/version"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"gorun/internal/rank/preload"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func preloadedLibrary(t *testing.T) string {
	t.Helper()
	return strings.TrimSpace(twoPlaces(t, "printenv", "LD_PRELOAD").Run().WantStatus(0).Stdout)
}

func compilePrints(t *testing.T, flags ...string) string {
	t.Helper()
	return harness.Compile(t, "gcc", "tests/testdata/prints.c", flags...)
}

func TestAddressSanitizerWorksWithTheLibrary(t *testing.T) {
	const quick = "detect_leaks=0"
	plain := compileSteps(t, harness.Libgomp, "-fsanitize=address")
	withDefaults := compileSteps(t, harness.Libgomp, "-fsanitize=address", `-DASAN_DEFAULTS="`+quick+`"`)
	for _, command := range [][]string{
		{plain}, {withDefaults}, {"sh", "-c", `"$0" "$@"`, withDefaults},
		{"-x", "ASAN_OPTIONS=" + quick, withDefaults},
		{"sh", "-c", "ASAN_OPTIONS=" + quick + ` "$0" "$@"`, plain},
	} {
		wantSilence(t, someKinds.check(t, twoPlaces(t, command...)))
	}
	checkSteps(t, plain, stepsCase{"bind_here self", "self 1"})
	twoPlaces(t, compilePrints(t, "-fsanitize=address"), "0", "puts", "fault").Env("ASAN_OPTIONS=exitcode=42").Run().
		WantStatus(42).WantStderr("AddressSanitizer: SEGV")
}

func TestToolsWorkWithTheLibrary(t *testing.T) {
	program := compileSteps(t, harness.Libgomp)
	for tool, args := range map[string][]string{
		"valgrind": {"-q", "--error-exitcode=9"},
		"strace":   {"-f", "-o", os.DevNull},
		"gdb":      {"-batch-silent", "-return-child-result", "-ex", "run", "--args"},
	} {
		t.Run(tool, func(t *testing.T) {
			command := slices.Concat([]string{testenv.Need(t, tool)}, args, []string{program})
			someKinds.check(t, twoPlaces(t, command...).Env("OMP_WAIT_POLICY=passive")).WantMessages(0)
		})
	}
}

func TestTheUsersOwnPreloadedLibraryWorks(t *testing.T) {
	tracer := harness.Compile(t, "gcc", "tests/testdata/tracer.c", "-shared", "-fPIC")
	program := compileSteps(t, harness.Libgomp)
	for _, front := range [][]string{
		{"-x", "LD_PRELOAD=" + tracer},
		{"env", "LD_PRELOAD=" + tracer},
		{"sh", "-c", `export LD_PRELOAD="$0"; "$@"`, tracer},
		{"sh", "-c", `LD_PRELOAD="$LD_PRELOAD $0" "$@"`, tracer},
	} {
		someKinds.check(t, twoPlaces(t, append(front, program)...)).WantStderr("traced pthread_create")
		wantLastLine(t, twoPlaces(t, append(front, compilePrints(t), "0", "puts", "kill")...).Run().
			WantStderr("traced puts"))
	}
}

func TestAnOpenMPTeamIsPinnedBehindATracerOfThreads(t *testing.T) {
	tracer := harness.Compile(t, "gcc", "tests/testdata/tracer.c", "-shared", "-fPIC")
	forEachStepsProgram(t, func(t *testing.T, program string) {
		for _, c := range []stepsCase{everyKind, {"pool pthread team", "pool 2, pthread 2, " + pinnedTeam}, twoTeams} {
			c.check(t, twoPlaces(t, "-x", "LD_PRELOAD="+tracer, program))
		}
	})
	// clang puts its sanitizers into the program in the same way.
	sanitized := compileSteps(t, harness.Libgomp, "-fsanitize=address", "-static-libasan")
	checkSteps(t, sanitized, someKinds, twoTeams, stepsCase{"team bind pthread", pinnedTeam + ", pthread 2"})
}

// unaided is a program without the library. It has no places either.
var unaided = stepsCase{"team pthread fork", floatingTeam + ", pthread 2, fork 2"}

func TestAScriptCanRemoveTheLibrary(t *testing.T) {
	program := compileSteps(t, harness.Libomp) // whose fork must not crash then
	for _, script := range []string{`unset LD_PRELOAD; "$0" "$@"`, `LD_PRELOAD= "$0" "$@"`} {
		wantSilence(t, unaided.check(t, twoPlaces(t, "sh", "-c", script, program)))
	}
	const drop = `import os, sys; del os.environ["LD_PRELOAD"]; os.system(" ".join(sys.argv[1:]))`
	wantSilence(t, unaided.check(t, twoPlaces(t, testenv.Need(t, "python3"), "-c", drop, program)))
	// The user's own wish for binding stands.
	stepsCase{"team", pinnedTeam}.check(t, twoPlaces(t, "env", "-u", "LD_PRELOAD", program).Env("OMP_PROC_BIND=true"))
}

func TestAWrapCannotRemoveTheLibrary(t *testing.T) {
	stepsCase{"team pthread in_fork team", pinnedTeam + ", pthread 2, " + floatingTeam}.check(t,
		twoPlaces(t, "--wrap", `sh -c 'unset LD_PRELOAD; "$@"' sh`, compileSteps(t, harness.Libomp)))
}

func TestAStaticProgramRunsWithoutTheLibrary(t *testing.T) {
	program := compileSteps(t, harness.Libgomp, "-static", "-Wl,--no-warnings")
	for _, front := range [][]string{nil, {"sh", "-c", `"$0" "$@"`}} {
		stepsCase{"team", pinnedTeam}.check(t, twoPlaces(t, front...).Then(program))
	}
	twoPlaces(t, program, "self").Run().WantStatus(0).WantMessages(1).WantStderr("linked statically", "one core")

	onlyOpenMP := harness.Libgomp.Compile(t, "tests/testdata/nested.c", "-static", "-Wl,--no-warnings")
	wantSilence(t, twoPlaces(t, onlyOpenMP).Run().WantStatus(0))
	// The Fortran library calls some of libc's functions through weak symbols, which a static link leaves out.
	fortran := harness.Compile(t, "gfortran", "tests/testdata/team.f90", "-fopenmp", "-static",
		"-Wl,--no-warnings,-u,pthread_mutex_destroy")
	twoPlaces(t, fortran).Run().WantStatus(0).WantMessages(0)
	wantSilence(t, twoPlaces(t, testenv.Need(t, "busybox"), "true").Run().WantStatus(0))
	twoPlaces(t, "-u", onlyOpenMP).Run().WantStatus(0).WantMessages(1).WantStderr("linked statically", "buffering")
}

func TestASetuidProgramRunsWithoutTheLibrary(t *testing.T) {
	const nobody = 65534
	program := copyFile(t, compileSteps(t, harness.Libomp), filepath.Join(t.TempDir(), "steps"))
	if os.Chown(program, nobody, -1) != nil || os.Chmod(program, 0o755|os.ModeSetuid) != nil {
		t.Skip("only root can give a file away")
	}
	wantSilence(t, unaided.check(t, twoPlaces(t, program)))
	wantSilence(t, unaided.check(t, twoPlaces(t, "env", program)))
}

func TestAProgramWithAnotherLoaderIsSparedTheLibrary(t *testing.T) {
	loaded := strings.Fields(harness.Command(t, "ldd", compilePrints(t)).Run().WantStatus(0).Stdout)
	at := slices.IndexFunc(loaded, func(word string) bool { return strings.Contains(word, "/ld") })
	loader := copyFile(t, loaded[at], filepath.Join(t.TempDir(), "ld.so"))
	program := compileSteps(t, harness.Libgomp, "-Wl,--dynamic-linker="+loader)
	wantSilence(t, unaided.check(t, twoPlaces(t, program)))
	wantSilence(t, unaided.check(t, twoPlaces(t, "sh", "-c", `"$0" "$@"`, program)))
	wantSilence(t, unaided.check(t, twoPlaces(t, loaded[at], testenv.Need(t, "env"), program)))
}

func TestAProgramInAContainerHasNoOpenMPPlaces(t *testing.T) {
	program, library := compileSteps(t, libomp(t)), preloadedLibrary(t)
	contain := []string{testenv.Need(t, "bwrap"), "--dev-bind", "/", "/", "--tmpfs", filepath.Dir(library),
		"--ro-bind", program, program}
	if bare := harness.Command(t, contain[0], contain[1:]...).Then("true").Run(); bare.Status != 0 {
		testenv.Missing(t, "namespaces for bubblewrap: "+bare.Stderr)
	}
	wantSilence(t, unaided.check(t, twoPlaces(t, contain...).Then(program)))

	// Apptainer starts the container by a call that the library does not see.
	apptainer := copyFile(t, testenv.Need(t, "env"), filepath.Join(t.TempDir(), "apptainer"))
	got := twoPlaces(t, apptainer).Run().WantStatus(0).Stdout
	if regexp.MustCompile(`(?m)^(OMP_PLACES|LD_PRELOAD)`).MatchString(got) {
		t.Errorf("the container would get\n%s", got)
	}
}

// A container's tool hides the library in the same way, between its own start and the program's.
func TestALibraryThatCannotBeOpenedIsDropped(t *testing.T) {
	dir := t.TempDir()
	launcher := copyFile(t, harness.Binary(t), filepath.Join(dir, "gorun"))
	library := copyFile(t, preloadedLibrary(t), filepath.Join(dir, preload.FileName))
	result := twoPlacesUnder(t, launcher, "-x", "LD_PRELOAD=libm.so.6", "sh", "-c",
		`printenv LD_PRELOAD; rm "$0"; printenv LD_PRELOAD`, library).Run().WantStatus(0)
	if want := "libm.so.6:" + library + "\nlibm.so.6\n"; result.Stdout != want {
		t.Errorf("want\n%s%s", want, result)
	}
	wantSilence(t, result)
}

// needs returns a file's libraries, and the newest glibc that it asks for, in the form of a Go version.
func needs(t *testing.T, path string) (libraries []string, glibc string) {
	t.Helper()
	file, err := elf.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	libraries, _ = file.ImportedLibraries()
	symbols, _ := file.ImportedSymbols()
	for _, symbol := range symbols {
		if asked := strings.Replace(symbol.Version, "GLIBC_", "go", 1); version.Compare(asked, glibc) > 0 {
			glibc = asked
		}
	}
	return libraries, glibc
}

func TestTheLibraryLoadsWhereverGorunDoes(t *testing.T) {
	libraries, glibc := needs(t, preloadedLibrary(t))
	for _, library := range libraries {
		// Before glibc 2.34, libc is three files.
		if !slices.Contains([]string{"libc.so.6", "libdl.so.2", "libpthread.so.0"}, library) &&
			!strings.HasPrefix(library, "ld-linux") {
			t.Errorf("the library links %s", library)
		}
	}
	if _, goruns := needs(t, harness.Binary(t)); glibc == "" || version.Compare(glibc, goruns) > 0 {
		t.Errorf("the library needs glibc %q, and gorun %q", glibc, goruns)
	}
}
