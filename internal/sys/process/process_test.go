package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"gorun/placement"
	"gorun/placement/cpuset"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newGroup(t *testing.T) *Group {
	t.Helper()
	group := must(NewGroup(2))
	t.Cleanup(group.Close)
	return group
}

// shell runs a script to its end, and returns its output and status.
func shell(t *testing.T, group *Group, mask cpuset.CPUs, script string) (string, syscall.WaitStatus) {
	t.Helper()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	exited := make(chan syscall.WaitStatus, 1)
	got, err := group.Start(Command{
		Path: "/bin/sh", Args: []string{"sh", "-c", script}, Env: os.Environ(),
		Files: []*os.File{os.Stdin, w, w}, Mask: mask,
		Exited: func(status syscall.WaitStatus, _ syscall.Rusage) { exited <- status },
	})()
	w.Close()
	if err != nil || got.Mask != mask {
		t.Fatalf("started with the mask %s, want %s: %v", got.Mask, mask, err)
	}
	return strings.TrimSpace(string(must(io.ReadAll(r)))), <-exited
}

func TestChildIsBoundAndParentIsNot(t *testing.T) {
	group, all := newGroup(t), must(Mask(os.Getpid()))
	for cpu := range all.All() {
		mask := cpuset.Of(cpu)
		got, _ := shell(t, group, mask, "grep Cpus_allowed_list /proc/self/status | cut -f2")
		if got != mask.String() {
			t.Errorf("the child has the mask %s, want %s", got, mask)
		}
		if ours := must(Mask(os.Getpid())); ours != all {
			t.Errorf("our own mask went from %s to %s", all, ours)
		}
	}
}

func TestMaskThatTheKernelTrimsIsAnError(t *testing.T) {
	group, absent := newGroup(t), cpuset.Of[cpuset.CPU](cpuset.MaxID)
	for _, mask := range []cpuset.CPUs{absent, absent.Union(must(Mask(0)))} {
		if err := group.Check(mask, placement.Memory{}); err == nil || !strings.Contains(err.Error(), mask.String()) {
			t.Errorf("checking %s gave %v", mask, err)
		}
		command := Command{Path: "/bin/true", Mask: mask, Exited: func(syscall.WaitStatus, syscall.Rusage) {}}
		if _, err := group.Start(command)(); err == nil || !strings.Contains(err.Error(), mask.String()) {
			t.Errorf("starting a process with the mask %s gave %v", mask, err)
		}
	}
}

func TestOtherChildrenAreLeftAlone(t *testing.T) {
	other := exec.Command("sh", "-c", "exit 3")
	if err := other.Start(); err != nil {
		t.Fatal(err)
	}
	// Let it become a zombie, which stands before the group's child in the kernel's list.
	err := unix.Waitid(unix.P_PID, other.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil)
	if err != nil {
		t.Fatal(err)
	}
	group := must(NewGroup(2))
	if _, status := shell(t, group, must(Mask(0)), "exit 7"); status.ExitStatus() != 7 {
		t.Errorf("the group's child has the status %d, want 7", status.ExitStatus())
	}
	group.Close()
	if err := other.Wait(); other.ProcessState.ExitCode() != 3 {
		t.Errorf("the other child gave %v, want status 3", err)
	}
}

func TestFind(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]os.FileMode{
		"a/both": 0o755, "both": 0o755, "local": 0o755, "a/shadowed": 0o644, "b/shadowed": 0o755, "a/text": 0o644,
	} {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, nil, mode)); err != nil {
			t.Fatal(err)
		}
	}
	env := []string{"PATH=" + dir + "/a:b"}
	for name, want := range map[string]string{
		"both": "a/both", "./both": "both", "local": "local", "shadowed": "b/shadowed",
	} {
		if got, err := Find(name, env, dir); err != nil || got != filepath.Join(dir, want) {
			t.Errorf("Find(%q) = %q, %v; want %s", name, got, err, want)
		}
	}
	for name, want := range map[string]error{
		"sh": ErrNotFound, "": ErrNotFound, "a": ErrNotFound, "./absent": ErrNotFound, "local/x": ErrNotFound,
		"text": ErrNotExecutable, "a/text": ErrNotExecutable, "./a": ErrNotExecutable,
	} {
		if _, err := Find(name, env, dir); !errors.Is(err, want) {
			t.Errorf("Find(%q) gave %v, want %v", name, err, want)
		}
	}
}
