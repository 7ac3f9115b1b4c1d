package containers

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// An image is a directory that becomes a container's root. It has nothing of gorun's.
type image string

// newImage has what the runtimes mount over, and a static shell.
func newImage(t *testing.T) image {
	t.Helper()
	files := map[string]string{}
	for _, name := range strings.Fields("etc/passwd etc/group etc/hosts etc/localtime etc/resolv.conf " +
		"proc/. sys/. dev/. tmp/. var/tmp/.") {
		files[strings.Replace(name, "/.", "/.keep", 1)] = ""
	}
	i := image(testenv.Tree(t, files))
	i.add(t, testenv.Need(t, "busybox"), "/bin/sh")
	return i
}

func (i image) add(t *testing.T, file, as string) {
	t.Helper()
	harness.CopyFile(t, file, filepath.Join(string(i), as))
}

// install puts a program of this machine in /bin, with its libraries.
func (i image) install(t *testing.T, program, name string) {
	t.Helper()
	i.add(t, program, "/bin/"+name)
	needed := harness.Command(t, "ldd", program).Run().WantStatus(0).Stdout
	for _, library := range regexp.MustCompile(`/\S+`).FindAllString(needed, -1) {
		i.add(t, library, library)
	}
}

// stepsImage has testdata/steps.c as "steps", and the commands that it starts.
func stepsImage(t *testing.T, runtime harness.Runtime) image {
	t.Helper()
	i := newImage(t)
	i.install(t, harness.CompileSteps(t, runtime), "steps")
	for program, name := range map[string]string{"dash": "sh", "env": "env", "nproc": "nproc"} {
		i.install(t, testenv.Need(t, program), name)
	}
	return i
}

// oldImage has glibc 2.17, and "steps" built for it.
func oldImage(t *testing.T) image {
	t.Helper()
	root := harness.CondaPackage("glibc217").Prefix(t) + "/x86_64-conda-linux-gnu/sysroot"
	libgomp := harness.MPICH5.Prefix(t) + "/lib/libgomp.so.1" // conda-forge builds for that glibc
	i := newImage(t)
	i.add(t, harness.Compile(t, "gcc", "tests/testdata/steps.c", "--sysroot="+root, "-B"+root+"/usr/lib64",
		"-L"+root+"/usr/lib64", "-L"+root+"/lib64", "-no-pie", "-fopenmp", "-pthread", libgomp), "/bin/steps")
	i.add(t, libgomp, "/lib64/libgomp.so.1")
	for _, name := range strings.Fields("ld-linux-x86-64.so.2 libc.so.6 libpthread.so.0 libdl.so.2 librt.so.1") {
		i.add(t, root+"/lib64/"+name, "/lib64/"+name)
	}
	return i
}

// muslImage has testdata/environ.c as "environ".
func muslImage(t *testing.T) image {
	t.Helper()
	i := newImage(t)
	i.add(t, harness.Compile(t, "musl-gcc", "tests/testdata/environ.c"), "/bin/environ")
	loaders, _ := filepath.Glob("/lib/ld-musl-*.so.1")
	for _, loader := range loaders {
		i.add(t, loader, loader)
	}
	return i
}

// A runtime returns the words that go before a program to run it in an image.
type runtime func(t *testing.T, i image, flags ...string) []string

func apptainer(t *testing.T, i image, flags ...string) []string {
	t.Helper()
	// --userns gives root the containers that other users get.
	words := []string{harness.CondaPackage("apptainer").Prefix(t) + "/bin/apptainer", "exec", "--userns"}
	return append(append(words, "--no-mount", "tmp,cwd,home", "--pwd", "/"), append(flags, string(i))...)
}

func bubblewrap(t *testing.T, i image, flags ...string) []string {
	t.Helper()
	words := []string{testenv.Need(t, "bwrap"), "--unshare-user", "--bind", string(i), "/", "--bind", "/proc", "/proc",
		"--dev-bind", "/dev", "/dev"}
	if bare := harness.Command(t, words[0], "--unshare-user", "--bind", "/", "/", "true").Run(); bare.Status != 0 {
		testenv.Missing(t, "namespaces for bubblewrap: "+bare.Stderr)
	}
	return append(words, flags...)
}

func forEachRuntime(t *testing.T, body func(*testing.T, runtime)) {
	t.Helper()
	t.Run("apptainer", func(t *testing.T) { body(t, apptainer) })
	t.Run("bubblewrap", func(t *testing.T) { body(t, bubblewrap) })
}

func isBubblewrap(t *testing.T) bool { return strings.HasSuffix(t.Name(), "/bubblewrap") }

// write adds a text file that can also be run as a script.
func (i image) write(t *testing.T, path, text string) {
	t.Helper()
	dir := filepath.Join(string(i), filepath.Dir(path))
	if err := os.MkdirAll(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	harness.WriteFile(t, dir, filepath.Base(path), text)
}
