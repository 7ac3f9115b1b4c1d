//go:build conda

package openmp

import (
	"path/filepath"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// A target is another system, with the flags that build for it and the command that runs its programs.
type target struct {
	compiler   string
	flags, run []string
}

func TestTheLibraryWorksOnOtherSystems(t *testing.T) {
	old := harness.CondaPackage("glibc217").Prefix(t) + "/x86_64-conda-linux-gnu/sysroot"
	emulated := func(triplet, emulator string) target {
		return target{compiler: triplet + "-gcc", run: []string{testenv.Need(t, emulator), "-L", "/usr/" + triplet}}
	}
	for name, system := range map[string]target{
		"glibc 2.17": {"gcc", []string{"--sysroot=" + old, "-B" + old + "/usr/lib64", "-L" + old + "/usr/lib64",
			"-L" + old + "/lib64"}, []string{old + "/lib64/ld-linux-x86-64.so.2", "--library-path", old + "/lib64"}},
		"aarch64": emulated("aarch64-linux-gnu", "qemu-aarch64"),
		"ppc64le": emulated("powerpc64le-linux-gnu", "qemu-ppc64le"),
	} {
		t.Run(name, func(t *testing.T) {
			library := filepath.Join(t.TempDir(), "libgorun.so")
			build := append([]string{library, "-Wall", "-Wextra", "-Werror"}, system.flags...)
			harness.Command(t, harness.Path("scripts/build-library"), build...).
				Env("CC=" + testenv.Need(t, system.compiler)).Run().WantStatus(0)
			allocator := harness.Compile(t, system.compiler, "tests/testdata/allocator.c",
				append(system.flags, "-shared", "-fPIC", "-fno-builtin")...)
			preload := "LD_PRELOAD=" + library + ":" + allocator
			if system.flags == nil {
				preload = "QEMU_SET_ENV=" + preload // the emulator itself is not to load them
			}
			flags := []string{"-no-pie", "-pthread"} // glibc 2.17 cannot run today's position-independent programs
			job := func(program string) *harness.Cmd {
				return harness.OneRank(t, "env", "-u", "LD_PRELOAD", preload).Then(system.run...).Then(program)
			}
			run := func(source string, args ...string) harness.Result {
				return job(harness.Compile(t, system.compiler, source, append(system.flags, flags...)...)).
					Then(args...).Run()
			}
			harness.WantCallsOfStandInTimed(t, system.compiler, system.flags, flags, job)
			run("tests/testdata/prints.c", "0", "puts", "kill").WantLastLine()
			result := run("tests/testdata/crash/crash.c", "thread-abort")
			if !strings.Contains(result.Stderr, "got SIGABRT") {
				t.Errorf("the crash is not recorded\n%s", result)
			}
		})
	}
}
