package wrappers

import (
	"debug/elf"
	"go/version"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/internal/rank/preload"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestAddressSanitizerWorksWithTheLibrary(t *testing.T) {
	const quick = "detect_leaks=0"
	plain := harness.CompileSteps(t, harness.Libgomp, "-fsanitize=address")
	withDefaults := harness.CompileSteps(t, harness.Libgomp, "-fsanitize=address", `-DASAN_DEFAULTS="`+quick+`"`)
	for _, command := range [][]string{
		{plain}, {withDefaults}, {"sh", "-c", `"$0" "$@"`, withDefaults},
		{"-x", "ASAN_OPTIONS=" + quick, withDefaults},
		{"sh", "-c", "ASAN_OPTIONS=" + quick + ` "$0" "$@"`, plain},
	} {
		harness.SomeKinds.Check(t, harness.TwoPlaces(t, command...)).WantSilence()
	}
	harness.CheckSteps(t, plain, harness.Steps("bind_here self", "self 1"))
	harness.TwoPlaces(t, harness.CompilePrints(t, "-fsanitize=address"), "0", "puts", "fault").
		Env("ASAN_OPTIONS=exitcode=42").Run().WantStatus(42).WantStderr("AddressSanitizer: SEGV")
}

func TestGdbWorksWithTheLibrary(t *testing.T) {
	gdb := harness.TwoPlaces(t, testenv.Need(t, "gdb"), "-batch-silent", "-return-child-result", "-ex", "run", "--args")
	harness.SomeKinds.Check(t, gdb.Then(harness.CompileSteps(t, harness.Libgomp)).Env("OMP_WAIT_POLICY=passive")).
		WantMessages(0)
}

func TestTheUsersOwnPreloadedLibraryWorks(t *testing.T) {
	tracer := harness.Compile(t, "gcc", "tests/testdata/tracer.c", "-shared", "-fPIC")
	program := harness.CompileSteps(t, harness.Libgomp)
	for _, front := range [][]string{
		{"-x", "LD_PRELOAD=" + tracer},
		{"env", "LD_PRELOAD=" + tracer},
		{"sh", "-c", `export LD_PRELOAD="$0"; "$@"`, tracer},
		{"sh", "-c", `LD_PRELOAD="$LD_PRELOAD $0" "$@"`, tracer},
	} {
		harness.SomeKinds.Check(t, harness.TwoPlaces(t, append(front, program)...)).WantStderr("traced pthread_create")
		harness.TwoPlaces(t, append(front, harness.CompilePrints(t), "0", "puts", "kill")...).Run().
			WantStderr("traced puts").WantLastLine()
	}
}

func TestAScriptCanRemoveTheLibrary(t *testing.T) {
	program := harness.CompileSteps(t, harness.Libomp) // whose fork must not crash then
	for _, script := range []string{`unset LD_PRELOAD; "$0" "$@"`, `LD_PRELOAD= "$0" "$@"`} {
		harness.Unaided.Check(t, harness.TwoPlaces(t, "sh", "-c", script, program)).WantSilence()
	}
	const drop = `import os, sys; del os.environ["LD_PRELOAD"]; os.system(" ".join(sys.argv[1:]))`
	harness.Unaided.Check(t, harness.TwoPlaces(t, testenv.Need(t, "python3"), "-c", drop, program)).WantSilence()
	// The user's own wish for binding stands.
	harness.Steps("team", harness.PinnedTeam).Check(t, harness.TwoPlaces(t, "env", "-u", "LD_PRELOAD", program).
		Env("OMP_PROC_BIND=true"))
}

func TestAWrapCannotRemoveTheLibrary(t *testing.T) {
	harness.Steps("team pthread in_fork team", harness.PinnedTeam+", pthread 2, "+harness.FloatingTeam).Check(t,
		harness.TwoPlaces(t, "--wrap", `sh -c 'unset LD_PRELOAD; "$@"' sh`, harness.CompileSteps(t, harness.Libomp)))
}

func TestAStaticProgramRunsWithoutTheLibrary(t *testing.T) {
	program := harness.CompileSteps(t, harness.Libgomp, "-static", "-Wl,--no-warnings")
	for _, front := range [][]string{nil, {"sh", "-c", `"$0" "$@"`}} {
		harness.Steps("team", harness.PinnedTeam).Check(t, harness.TwoPlaces(t, front...).Then(program))
	}
	harness.TwoPlaces(t, program, "self").Run().WantStatus(0).WantMessages(1).
		WantStderr("linked statically", "one core")

	onlyOpenMP := harness.Libgomp.Compile(t, "tests/testdata/nested.c", "-static", "-Wl,--no-warnings")
	harness.TwoPlaces(t, onlyOpenMP).Run().WantStatus(0).WantSilence()
	// The Fortran library calls some of libc's functions through weak symbols, which a static link leaves out.
	fortran := harness.Compile(t, "gfortran", "tests/testdata/team.f90", "-fopenmp", "-static",
		"-Wl,--no-warnings,-u,pthread_mutex_destroy")
	harness.TwoPlaces(t, fortran).Run().WantStatus(0).WantMessages(0)
	harness.TwoPlaces(t, testenv.Need(t, "busybox"), "true").Run().WantStatus(0).WantSilence()
	harness.TwoPlaces(t, "-u", onlyOpenMP).Run().WantStatus(0).WantMessages(1).
		WantStderr("linked statically", "buffering")
}

func TestASetuidProgramRunsWithoutTheLibrary(t *testing.T) {
	const nobody = 65534
	program := harness.CopyFile(t, harness.CompileSteps(t, harness.Libomp), filepath.Join(t.TempDir(), "steps"))
	if os.Chown(program, nobody, -1) != nil || os.Chmod(program, 0o755|os.ModeSetuid) != nil {
		t.Skip("only root can give a file away")
	}
	harness.Unaided.Check(t, harness.TwoPlaces(t, program)).WantSilence()
	harness.Unaided.Check(t, harness.TwoPlaces(t, "env", program)).WantSilence()
}

func TestAProgramWithAnotherLoaderIsSparedTheLibrary(t *testing.T) {
	loaded := strings.Fields(harness.Command(t, "ldd", harness.CompilePrints(t)).Run().WantStatus(0).Stdout)
	at := slices.IndexFunc(loaded, func(word string) bool { return strings.Contains(word, "/ld") })
	loader := harness.CopyFile(t, loaded[at], filepath.Join(t.TempDir(), "ld.so"))
	program := harness.CompileSteps(t, harness.Libgomp, "-Wl,--dynamic-linker="+loader)
	harness.Unaided.Check(t, harness.TwoPlaces(t, program)).WantSilence()
	harness.Unaided.Check(t, harness.TwoPlaces(t, "sh", "-c", `"$0" "$@"`, program)).WantSilence()
	harness.Unaided.Check(t, harness.TwoPlaces(t, loaded[at], testenv.Need(t, "env"), program)).WantSilence()
}

// A container's tool hides the library in the same way, between its own start and the program's.
func TestALibraryThatCannotBeOpenedIsDropped(t *testing.T) {
	dir := t.TempDir()
	launcher := harness.CopyFile(t, harness.Binary(t), filepath.Join(dir, "gorun"))
	library := harness.CopyFile(t, harness.PreloadedLibrary(t), filepath.Join(dir, preload.FileName))
	result := harness.TwoPlacesUnder(t, launcher, "-x", "LD_PRELOAD=libm.so.6", "sh", "-c",
		`printenv LD_PRELOAD; rm "$0"; printenv LD_PRELOAD`, library).Run().WantStatus(0)
	if want := "libm.so.6:" + library + "\nlibm.so.6\n"; result.Stdout != want {
		t.Errorf("want\n%s%s", want, result)
	}
	result.WantSilence()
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
	libraries, glibc := needs(t, harness.PreloadedLibrary(t))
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
