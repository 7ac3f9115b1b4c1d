//go:build system

package install

import (
	"context"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"gorun/internal/spec"
	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// A maker runs the checkout's Makefile with its results in a directory of their own,
// so that it starts as a fresh clone does and leaves the checkout alone.
type maker struct{ results string }

func (m maker) try(t *testing.T, args ...string) (string, error) {
	t.Helper()
	cmd := exec.Command(testenv.Need(t, "make"), "BIN="+m.results+"/bin", "BUILD="+m.results+"/build",
		"DIST="+m.results+"/dist")
	cmd.Args, cmd.Dir = append(cmd.Args, args...), harness.Path(".")
	cmd.Env = append(os.Environ(), "MAKEFLAGS=", "DESTDIR=", "MPI_LINKS=no")
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func (m maker) run(t *testing.T, args ...string) {
	t.Helper()
	if output, err := m.try(t, args...); err != nil {
		t.Fatalf("make %q: %v\n%s", args, err, output)
	}
}

func TestInstall(t *testing.T) {
	// Go's cache of test results notices only the files that the test itself opens.
	for _, source := range []string{"Makefile", "scripts", "packaging", "preload", "spank", "tools"} {
		for _, file := range filesBelow(t, harness.Path(source)) {
			_, _ = os.ReadFile(file)
		}
	}
	m, prefix := maker{t.TempDir()}, filepath.Join(t.TempDir(), "it's a prefix")
	m.run(t, "install", "PREFIX="+prefix)

	t.Run("Job", func(t *testing.T) { checkInstallation(t, prefix) })
	t.Run("Version", func(t *testing.T) { checkInstalledVersion(t, prefix) })
	t.Run("Defaults", func(t *testing.T) { checkInstalledDefaults(t, prefix) })
	t.Run("ManPage", func(t *testing.T) { checkManPage(t, prefix) })
	t.Run("Modules", func(t *testing.T) { checkModules(t, prefix) })
	t.Run("Bash", func(t *testing.T) {
		const library = "/usr/share/bash-completion/bash_completion"
		if _, err := os.Stat(library); err != nil {
			testenv.Missing(t, "bash-completion")
		}
		checkCompletion(t, prefix, "XDG_DATA_DIRS=$ROOT/share; . "+library, "bash", "--norc", "-i")
	})
	t.Run("Zsh", func(t *testing.T) {
		checkCompletion(t, prefix, "fpath=($ROOT/share/zsh/site-functions $fpath); autoload compinit; compinit -u -D",
			"zsh", "-f", "-i")
	})
	t.Run("LinksAndUninstall", func(t *testing.T) { checkLinksAndUninstall(t, m) })
	t.Run("Dist", func(t *testing.T) { checkDist(t, m) })
}

func filesBelow(t *testing.T, root string) (files []string) {
	t.Helper()
	err := filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files = append(files, path)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

// checkLauncher runs the MPI+OpenMP example outside the checkout, and wants what the checkout's gorun gives.
func checkLauncher(t *testing.T, launcher string) {
	t.Helper()
	args := []string{"-np", "2", "--map-by", "hwthread", "--oversubscribe", harness.Hello(t, "mpicc.openmpi")}
	const threads = "OMP_NUM_THREADS=2"
	want := harness.Gorun(t, args...).Env(threads).Run().WantStatus(0).Masks()
	if len(want) != 2 || len(want[0]) != 2 {
		t.Fatalf("want two ranks of two threads, got %v", want)
	}
	harness.Command(t, launcher, args...).Env(threads).Dir(t.TempDir()).Run().WantStatus(0).WantMasks(want)
	// These steps succeed only if the launcher finds its libgorun.so.
	harness.EveryKind.Check(t, harness.TwoPlacesUnder(t, launcher, harness.CompileSteps(t, harness.Libgomp)).
		Dir(t.TempDir())).WantSilence()
}

// checkDebuggable wants the symbols and the types of the MPIR interface, and the library that holds a rank.
func checkDebuggable(t *testing.T, launcher string) {
	t.Helper()
	result := harness.Command(t, testenv.Need(t, "gdb"), "-batch", "-ex", "starti", "-ex", "set language c",
		"-ex", "set var MPIR_being_debugged = 1", "-ex", "break MPIR_Breakpoint", "-ex", "continue",
		"-ex", "print MPIR_proctable[0].executable_name", "-ex", "continue",
		"--args", launcher, "-np", "1", "echo", "released").Run().WantStatus(0)
	if !regexp.MustCompile(`(?s)/echo"\n.*released\n.*exited normally`).MatchString(result.Stdout) {
		t.Errorf("want the table, and then the rank's output\n%s", result)
	}
}

func checkInstallation(t *testing.T, prefix string) {
	t.Helper()
	checkLauncher(t, prefix+"/bin/gorun")
	checkLauncher(t, prefix+"/libexec/gorun/mpiexec")
	checkDebuggable(t, prefix+"/libexec/gorun/mpirun")
	if _, err := os.Stat(filepath.Join(prefix, harness.PluginPath)); err != nil {
		t.Errorf("want the Slurm plugin, which takes libslurm-dev: %v", err)
	}
	built, _ := filepath.Glob(filepath.Dir(harness.Binary(t)) + "/libgorun*.so")
	if installed, _ := filepath.Glob(prefix + "/lib/gorun/libgorun*.so"); len(installed) != len(built) {
		t.Errorf("the libraries %q are built, but %q are installed", built, installed)
	}
	for _, dir := range []string{"docs", "examples"} {
		got, want := filesBelow(t, prefix+"/share/doc/gorun/"+dir), filesBelow(t, harness.Path(dir))
		if len(got) != len(want) {
			t.Errorf("the manual refers to the files %q, but %q are installed", want, got)
		}
	}
	if commands := filesBelow(t, prefix+"/bin"); len(commands) != 1 {
		t.Errorf("only gorun was asked for, but bin has %q", commands)
	}
}

func checkInstalledVersion(t *testing.T, prefix string) {
	commit := "unknown"
	if head, err := exec.Command("git", "rev-parse", "--short", "HEAD").Output(); err == nil {
		commit = strings.TrimSpace(string(head)) + "(-dirty)?"
	}
	// A user's variable must not hide libhwloc's version.
	got := harness.Command(t, prefix+"/bin/gorun", "--version").Env("HWLOC_DONT_ADD_VERSION_INFO=1").Run().WantStatus(0)
	if !regexp.MustCompile(`^gorun \S+ \(commit ` + commit + `\)\nlibhwloc 2\.\d+\.\S+\nlibpmix \w*PMIx \d`).
		MatchString(got.Stdout) {
		t.Errorf("want commit %s and both libraries\n%s", commit, got)
	}
}

func checkManPage(t *testing.T, prefix string) {
	page := harness.Command(t, testenv.Need(t, "man"), "--warnings=w", "gorun").
		Env("MANPATH="+prefix+"/share/man", "MANWIDTH=80", "LC_ALL=C.UTF-8").Run().WantStatus(0)
	if page.Stderr != "" {
		t.Errorf("man warns:\n%s", page.Stderr)
	}
	words := strings.Fields(strings.ReplaceAll(page.Stdout, ",", " "))
	text := strings.Join(strings.Fields(page.Stdout), "")
	for _, section := range spec.Sections() {
		for _, option := range section.Options {
			for _, name := range append([]string{option.Name}, option.Aliases...) {
				if !slices.Contains(words, spec.Flag(name)) {
					t.Errorf("the page lacks %s", spec.Flag(name))
				}
			}
			if !strings.Contains(text, strings.Join(strings.Fields(option.Help), "")) {
				t.Errorf("the page lacks %q", option.Help)
			}
		}
	}
}

func checkModules(t *testing.T, prefix string) {
	// A site links the files into its own tree.
	tree := t.TempDir()
	for _, name := range []string{"gorun", "gorun-mpirun"} {
		if err := os.Symlink(prefix+"/share/modulefiles/"+name, filepath.Join(tree, name)); err != nil {
			t.Fatal(err)
		}
	}
	const script = `before=$PATH
		eval "$("$0" bash load gorun gorun-mpirun)"; command -v gorun mpirun
		eval "$("$0" bash unload gorun gorun-mpirun)"; test "$PATH" = "$before"`
	got := harness.Command(t, "bash", "-c", script, testenv.Need(t, "modulecmd")).
		Env("MODULEPATH="+tree, "PATH=/usr/bin:/bin").Run().WantStatus(0)
	if want := prefix + "/bin/gorun\n" + prefix + "/libexec/gorun/mpirun\n"; got.Stdout != want {
		t.Errorf("want\n%s%s", want, got)
	}
}

// checkCompletion types lines into an interactive shell, in which gorun is a function that records its arguments.
func checkCompletion(t *testing.T, prefix, setup, shell string, args ...string) {
	cases := [][2]string{
		{"--report-bi\t", "--report-bindings"},
		{"inspe\t", "inspect"},
		{"inspect --j\t", "inspect --json"},
		{"plan --topolo\t", "plan --topology"},
		{"--topolo\t", "--topolo"},
		{"--lease w\t", "--lease wait"},
		{"--lease=w\t", "--lease=wait"},
		{"--mem-bind int\t", "--mem-bind interleave"},
		{"--stream-buffering 2\tx", "--stream-buffering 2 x"},
		{"--map-by nu\t", "--map-by numa"},
		{"--map-by=numa:sp\t", "--map-by=numa:span"},
		{"--map-by pp\t12:pa\t", "--map-by ppr:12:package"},
		{"-map-by ppr:2:numa:pe-\t0-3", "-map-by ppr:2:numa:pe-list=0-3"},
		{"--map-by slot:pe=2:hw\t", "--map-by slot:pe=2:hwtcpus"},
		{"--bind-to core:overload-\t", "--bind-to core:overload-allowed"},
		{"-m block:f\t", "-m block:fcyclic"},
		{"--cpu-bind=verbose,so\t", "--cpu-bind=verbose,sockets"},
		{"--cpu-bind=mas\t", "--cpu-bind=mask"},
		{"--hostfile=some-j\t", "--hostfile=some-job.toml"},
		{"--output tag,di\tsome-\tx", "--output tag,dir=some-directory/x"},
		{"-H us\t", "-H us"},
		{"env --format sl\t", "env --format slurm"},
		{"--config some-j\t", "--config some-job.toml"},
		{"--wdir some-\tx", "--wdir some-directory/x"},
		{"-np some-j\t", "-np some-j"},
		{"-np 2 ./some-p\t", "-np 2 ./some-program"},
		{"-map-by ppr:2:node:pe=2 --wrap 'a b' --report-bi\t", "-map-by ppr:2:node:pe=2 --wrap a b --report-bindings"},
		{"./some-program --report-bi\t", "./some-program --report-bi"},
		{"./some-program some-j\t", "./some-program some-job.toml"},
		{"./some-program : --report-bi\t", "./some-program : --report-bindings"},
	}
	dir := t.TempDir()
	harness.Command(t, "sh", "-c", "mkdir some-directory && touch some-job.toml some-program && chmod +x some-program").
		Dir(dir).Run().WantStatus(0)
	typed, want := setup+"\n"+`gorun() { printf '%s\n' "$*" >>ran; }`+"\n", ""
	for _, c := range cases {
		typed, want = typed+"gorun "+c[0]+"\n", want+c[1]+"\n"
	}

	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	screen, terminal := harness.Terminal(t)
	cmd := exec.CommandContext(ctx, testenv.Need(t, shell), args...)
	cmd.Dir, cmd.Env = dir, []string{"PATH=/usr/bin:/bin", "HOME=" + dir, "TERM=dumb", "ROOT=" + prefix}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if _, err := screen.WriteString(typed + "exit\n"); err != nil {
		t.Fatal(err)
	}
	shown := make(chan []byte)
	go func() {
		text, _ := io.ReadAll(screen) // a terminal ends with an error
		shown <- text
	}()
	err := cmd.Run()
	terminal.Close()
	transcript := <-shown
	if got, _ := os.ReadFile(filepath.Join(dir, "ran")); err != nil || string(got) != want {
		t.Errorf("the shell (%v) ran\n%s\nwant\n%s\nand showed\n%s", err, got, want, transcript)
	}
}

func checkLinksAndUninstall(t *testing.T, m maker) {
	stage := t.TempDir()
	// Everything is built already, and linking gorun again takes seconds.
	where := []string{"--old-file=build", "--old-file=generate", "DESTDIR=" + stage, "PREFIX=/opt/gorun"}
	for range 2 { // the second installation is an upgrade
		m.run(t, append(where, "install", "MPI_LINKS=yes")...)
	}
	mpirun := stage + "/opt/gorun/bin/mpirun"
	checkLauncher(t, mpirun)
	m.run(t, append(where, "uninstall")...)
	if left := filesBelow(t, stage); len(left) > 0 {
		t.Fatalf("uninstall left %q", left)
	}

	if err := os.Symlink("orterun", mpirun); err != nil {
		t.Fatal(err)
	}
	for setting, want := range map[string]string{
		"MPI_LINKS=yes": "another launcher's", "MPI_LINKS=1": "yes or no", "PREFIX=opt": "absolute",
	} {
		output, err := m.try(t, append(where, "install", setting)...)
		if err == nil || !strings.Contains(output, want) {
			t.Errorf("%s: want a refusal with %q, got %v\n%s", setting, want, err, output)
		}
	}
	m.run(t, append(where, "uninstall")...)
	if target, _ := os.Readlink(mpirun); target != "orterun" || len(filesBelow(t, stage)) != 1 {
		t.Errorf("want only the other launcher, got %q, with mpirun a link to %q", filesBelow(t, stage), target)
	}
}

func checkDist(t *testing.T, m maker) {
	dpkgDeb := testenv.Need(t, "dpkg-deb")
	testenv.Need(t, "dpkg-shlibdeps")
	m.run(t, "dist", "--old-file=dist-packages", "--old-file=build", "--old-file=generate")
	made := filesBelow(t, m.results+"/dist")
	if len(made) != 3 {
		t.Fatalf("want a tarball and a .deb each for the Slurm plugin and gorun, got %q", made)
	}
	tarball, pluginDeb, deb := made[0], made[1], made[2]

	unpacked := t.TempDir()
	harness.Command(t, "tar", "-xf", tarball, "-C", unpacked).Run().WantStatus(0)
	checkInstallation(t, filepath.Join(unpacked, strings.TrimSuffix(filepath.Base(tarball), ".tar.gz")))

	harness.Command(t, dpkgDeb, "--extract", deb, unpacked).Run().WantStatus(0)
	if _, err := os.Stat(unpacked + "/usr/" + harness.PluginPath); err == nil {
		t.Error("the Slurm plugin is in gorun's own package")
	}
	harness.Command(t, dpkgDeb, "--extract", pluginDeb, unpacked).Run().WantStatus(0)
	fields := harness.Command(t, dpkgDeb, "--field", pluginDeb, "Depends", "Description").Run().WantStatus(0).Stdout
	if !regexp.MustCompile(`^Depends: gorun \(= .*\n.* Slurm \d\d\.\d\d\n`).MatchString(fields) {
		t.Errorf("want the plugin's package to name gorun's version and Slurm's, got\n%s", fields)
	}
	checkInstallation(t, unpacked+"/usr")
	checkManPage(t, unpacked+"/usr")
	depends := harness.Command(t, dpkgDeb, "--field", deb, "Depends").Run().WantStatus(0).Stdout
	for _, library := range []string{"libc6", "libhwloc15", "libpmix2"} {
		if !strings.Contains(depends, library) {
			t.Errorf("the package depends on %s, without %s", depends, library)
		}
	}
}

// checkInstalledDefaults wants the file under the prefix to be read, also through a link.
func checkInstalledDefaults(t *testing.T, prefix string) {
	etc := filepath.Join(prefix, "etc")
	if err := os.Mkdir(etc, 0o700); err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(etc)
	if err := os.WriteFile(etc+"/gorun.toml", []byte("env = {FROM_SITE = 'yes'}"), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{"-np", "1", "--lease", "off", "printenv", "FROM_SITE"}
	harness.Command(t, prefix+"/libexec/gorun/mpirun", args...).Run().WantStatus(0)
	harness.Command(t, prefix+"/bin/gorun", args...).Env("GORUN_DEFAULTS=/dev/null").Run().WantStatus(1)
}
