package containers

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/kballard/go-shellquote"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// What two ranks of testdata/mpi/large.c print.
var exchanged = []string{"rank=0 message=right get=right", "rank=1 message=right get=right"}

// hostLikeImage has mount points for the host's software, as a site that binds its own MPI into images needs.
func hostLikeImage(t *testing.T) (i image, binds string) {
	t.Helper()
	i = image(testenv.Tree(t, map[string]string{"etc/hosts": "", "etc/localtime": "", "etc/resolv.conf": "",
		"etc/passwd": "", "etc/group": "", "var/tmp/.keep": ""}))
	for _, name := range []string{"bin", "lib", "lib64"} {
		if err := os.Symlink("usr/"+name, filepath.Join(string(i), name)); err != nil {
			t.Fatal(err)
		}
	}
	return i, "/usr,/etc," + filepath.Dir(harness.CondaPackage("apptainer").Prefix(t)) + "," + os.TempDir()
}

func TestRanksInNamespacesOfTheirOwnShareMemory(t *testing.T) {
	for name, words := range map[string]func(t *testing.T) []string{
		"unshare":    func(t *testing.T) []string { return []string{testenv.Need(t, "unshare"), "--map-current-user"} },
		"bubblewrap": func(t *testing.T) []string { return bubblewrap(t, "/") },
		"apptainer": func(t *testing.T) []string {
			i, binds := hostLikeImage(t)
			return apptainer(t, i, "--bind", binds)
		},
	} {
		t.Run(name, func(t *testing.T) {
			harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
				traffic := filepath.Join(t.TempDir(), "traffic")
				result := harness.Gorun(t, "-np", "2").Then(words(t)...).Then(library.Compile(t, "large")).
					Under(testenv.Need(t, "unshare"), "--map-root-user", "--net", "sh", "-c",
									`ip link set lo up && "$@" && grep lo: /proc/net/dev >"$0"`, traffic).
					Env("OMPI_MCA_osc=^ucx").Run() // Open MPI 5 complains of that component, in containers or not
				result.WantStatus(0).WantSilence()
				result.WantLines(exchanged...)
				text, _ := os.ReadFile(traffic)
				var bytes int
				if _, err := fmt.Sscanf(string(text), " lo: %d", &bytes); err != nil || bytes > 1<<20 {
					t.Errorf("the messages went over TCP: %v\n%s", err, text)
				}
			})
		})
	}
}

func TestMPIKeepsItsFastestWayWhereThatWorks(t *testing.T) {
	unshare := testenv.Need(t, "unshare")
	settings := regexp.MustCompile(`(?m)^(UCX_|MPIR_CVAR_CH4_CMA|OMPI_MCA_smsc).*`)
	settingsOf := func(args ...string) []string {
		return settings.FindAllString(harness.Gorun(t, args...).Then("env").Run().WantStatus(0).Stdout, -1)
	}
	for _, line := range [][]string{{"-np", "2", "nice"}, {"-np", "1", unshare, "--map-current-user"}} {
		if got := settingsOf(line...); len(got) > 0 {
			t.Errorf("%q sets %q", line, got)
		}
	}
	got := strings.Join(settingsOf("-np", "2", "-x", "UCX_MODULES=ib", unshare, "--map-current-user"), " ")
	if !strings.Contains(got, "UCX_MODULES=ib") || strings.Contains(got, "UCX_TLS") {
		t.Errorf("want the user's modules, and the site's transports, got %s", got)
	}
}

func TestAnInstanceOutlivesItsJobAndIsSharedByTheNext(t *testing.T) {
	i := stepsImage(t, harness.Libgomp)
	i.write(t, "/.singularity.d/startscript", "#!/bin/sh\n")
	runtime, home := apptainer(t, i)[0], "APPTAINER_CONFIGDIR="+t.TempDir()
	harness.OneRank(t, runtime, "instance", "start", "--userns", string(i), "shared").Env(home).Run().WantStatus(0)
	defer func() { harness.Command(t, runtime, "instance", "stop", "shared").Env(home).Run().WantStatus(0) }()
	result := harness.Gorun(t, "-np", "2", runtime, "exec", "instance://shared", "env").Env(home).Run().WantStatus(0)
	if strings.Contains(result.Stdout, "\nUCX_") || !strings.Contains(result.Stdout, "\nLD_PRELOAD=") {
		t.Errorf("want the library, and no settings for MPI\n%s", result)
	}
}

// TestTheManualsRecipes runs each line of docs/containers.md with a real image file.
func TestTheManualsRecipes(t *testing.T) {
	root, binds := hostLikeImage(t)
	bin, dir := harness.CondaPackage("apptainer").Prefix(t)+"/bin", t.TempDir()
	env := []string{"PATH=" + os.Getenv("PATH") + ":" + bin, "APPTAINER_USERNS=1"}
	harness.Command(t, bin+"/apptainer", "build", "image.sif", string(root)).Env(env...).Dir(dir).Run().WantStatus(0)
	harness.CopyFile(t, harness.MPICH5.Compile(t, "large"), filepath.Join(dir, "app"))

	page, err := os.ReadFile(harness.Path("docs/containers.md"))
	recipes := regexp.MustCompile(`(?m)^gorun (-.*)`).FindAllStringSubmatch(string(page), -1)
	if len(recipes) == 0 {
		t.Fatalf("the page has no recipe: %v", err)
	}
	for _, recipe := range recipes {
		words, err := shellquote.Split(recipe[1])
		if err != nil {
			t.Fatal(err)
		}
		cmd := harness.Gorun(t, words...).Env(env...).Env("APPTAINER_BIND="+binds, "APPTAINER_QUIET=1").Dir(dir)
		cmd.Run().WantStatus(0).WantLines(exchanged...)
		if left := cmd.Leftovers(); len(left) > 0 {
			t.Errorf("%s leaves %q", recipe[0], left)
		}
	}
}

// wantAdvice runs a job that cannot work until gorun has warned of it, and returns the warning.
func wantAdvice(t *testing.T, cmd *harness.Cmd, cause string) string {
	t.Helper()
	job := cmd.Start()
	warning := regexp.MustCompile(`gorun: warning: .*` + cause + `.*\n`)
	harness.Await(t, "a warning", func() bool { return warning.MatchString(job.Stderr()) })
	_ = syscall.Kill(job.PID(), syscall.SIGTERM) // unless the library has ended the job
	return warning.FindString(job.Wait().Stderr)
}

func TestWithoutTheLibraryGorunNamesTheSettings(t *testing.T) {
	fails := func(l harness.MPILibrary) bool { return l != harness.OpenMPI5 && l != harness.IntelMPI }
	harness.ForEachMPIThat(t, fails, func(t *testing.T, library harness.MPILibrary) {
		job := func() *harness.Cmd {
			return harness.Gorun(t, "-np", "2", "--no-preload", testenv.Need(t, "unshare"), "--map-current-user",
				library.Compile(t, "large"))
		}
		_, flags, _ := strings.Cut(wantAdvice(t, job(), "may not read the memory"), "; add ")
		job().Flags(strings.Fields(flags)...).Run().WantStatus(0).WantLines(exchanged...)
	})
}

func TestAPrivateDevShmIsNamed(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		wantAdvice(t, harness.Gorun(t, "-np", "2").Then(bubblewrap(t, "/", "--tmpfs", "/dev/shm")...).
			Then(library.Compile(t, "large")), "does not see the /dev/shm")
	})
}

func TestKilledRanksLeaveNoSegments(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		const inOwnDevShm = `mount -t tmpfs none /dev/shm && "$@"; find /dev/shm -type f ! -path '*/gorun-topology*'`
		result := harness.Gorun(t, "-np", "2", testenv.Need(t, "unshare"), "--map-current-user",
			library.Compile(t, "large"), "die").
			Under("unshare", "--map-root-user", "--mount", "sh", "-c", inOwnDevShm, "sh").Run().WantStderr("SIGKILL")
		if strings.Contains(result.Stdout, "/dev/shm") {
			t.Errorf("files are left\n%s", result)
		}
	})
}

func TestOpenMPISaysWhyItCannotUseTMPDIR(t *testing.T) {
	cmd := harness.OneRank(t)
	cmd.Then(bubblewrap(t, "/", "--tmpfs", cmd.TempDir, "--remount-ro", cmd.TempDir)...).
		Then(harness.OpenMPI4.Compile(t, "large")).Run().WantStderr("Read-only file system")
}
