package run

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// wantOneRankNamed checks that gorun names a rank in just one message.
func wantOneRankNamed(t *testing.T, result harness.Result, texts ...string) {
	t.Helper()
	result.WantStderr(texts...)
	if strings.Count(result.Stderr, "gorun: rank ") != 1 {
		t.Errorf("want one message about a rank\n%s", result)
	}
}

// inState reports whether a process or thread is in one of the states that ps shows, such as 'S'.
func inState(pid string, state rune) bool {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	return strings.Contains(string(stat), ") "+string(state)+" ")
}

// processEnded reports whether a process has ended. A zombie counts as ended, since some containers have nothing that
// collects orphans.
func processEnded(pid string) bool {
	stat, err := os.ReadFile("/proc/" + pid + "/stat")
	return err != nil || strings.Contains(string(stat), ") Z ")
}

func TestLaunchGivesRanksTheirIdentity(t *testing.T) {
	t.Parallel()
	script := `[ "$GORUN_CPUS" = "$(grep Cpus_allowed_list /proc/self/status | cut -f2)" ] &&
		echo $GORUN_RANK/$GORUN_SIZE $GORUN_LOCAL_RANK/$GORUN_LOCAL_SIZE`
	harness.ShellRanks(t, 2, script).Env("GORUN_RANK=9").Run().WantStatus(0).WantLines("0/2 0/2", "1/2 1/2")
}

func TestLaunchKeepsArgumentsIntact(t *testing.T) {
	t.Parallel()
	args := []string{"two words", `"'`, "a\nb", "", "$HOME", "*"}
	result := harness.ShellRanks(t, 1, `printf '%s|' "$@"`, args...).Run().WantStatus(0)
	if want := strings.Join(args, "|") + "|"; result.Stdout != want {
		t.Errorf("want %q\n%s", want, result)
	}
}

func TestLaunchReportsTheFirstFailure(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		end, cause string
		status     int
	}{
		{"exit 7", "status 7", 7},
		{"kill -SEGV $$", "SIGSEGV", 139},
	} {
		const script = `[ $GORUN_RANK = 1 ] || exec sleep 1000; printf out; printf err >&2; ulimit -c 0; `
		cmd := harness.ShellRanks(t, 3, script+test.end)
		result := cmd.Run().WantStatus(test.status)
		wantOneRankNamed(t, result, "rank 1 on "+harness.Hostname(), test.cause, "errgorun:")
		if left := cmd.Leftovers(); result.Stdout != "out" || len(left) > 0 {
			t.Errorf("want the rank's last output and no files, found %q\n%s", left, result)
		}
	}
}

func TestLaunchReportsABadProgramOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for _, test := range []struct {
		name, text string
		mode       os.FileMode
		status     int
		cause      string
	}{
		{"absent", "", 0, 127, "not found in PATH"},
		{"text", "#!/bin/sh\n", 0o644, 126, "no permission to run"},
		{"garbage", "\x00\x01", 0o755, 126, "no program for this machine"},
		{"stranded", "#!/absent/interpreter\n", 0o755, 127, "its interpreter or loader was not found"},
	} {
		if test.text != "" {
			if err := os.WriteFile(filepath.Join(dir, test.name), []byte(test.text), test.mode); err != nil {
				t.Fatal(err)
			}
		}
		result := harness.Gorun(t, "-np", "3", "--oversubscribe", test.name).Dir(dir).Run()
		wantOneRankNamed(t, result.WantStatus(test.status), test.name, test.cause)
	}
}

func TestLaunchLeaksNoDescriptor(t *testing.T) {
	t.Parallel()
	cmd := harness.ShellRanks(t, 2, `ls -m /proc/$$/fd; true`).Under("sh", "-c", `exec "$@" 7</dev/null`, "sh")
	cmd.Run().WantStatus(0).WantLines("0, 1, 2, 3", "0, 1, 2, 3")
}

func TestLaunchKeepsSignalStateAndNohup(t *testing.T) {
	t.Parallel()
	const script = `exec grep -E '^Sig(Blk|Ign)' /proc/self/status`
	want := harness.Command(t, "nohup", "sh", "-c", script).Run().WantStatus(0)
	got := harness.ShellRanks(t, 1, script).Under("nohup").Run().WantStatus(0)
	if got.Stdout != want.Stdout {
		t.Errorf("want, as without gorun:\n%s%s", want.Stdout, got)
	}
}

func TestLaunchKeepsTheDescriptorLimit(t *testing.T) {
	t.Parallel()
	cmd := harness.ShellRanks(t, 256, "ulimit -Sn").Under("sh", "-c", `ulimit -Sn 256; exec "$@"`, "sh")
	cmd.Run().WantStatus(0).WantLines(slices.Repeat([]string{"256"}, 256)...)
}

func TestRanksStartInTheWorkingDirectory(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	result := harness.Gorun(t, "--oversubscribe", "--wdir", dir, "-np", "1", "pwd", ":", "-np", "1", "printenv", "PWD").
		Run()
	result.WantStatus(0).WantLines(dir, dir)
	harness.Gorun(t, "--wdir", dir+"/absent", "true").Run().WantStatus(125).
		WantStderr("working directory " + dir + "/absent: no such file")
}

func TestTwentyLaunchesAtOnce(t *testing.T) {
	hello := harness.Hello(t, "mpicc.openmpi")
	var jobs []*harness.Process
	for range 20 {
		jobs = append(jobs, harness.Gorun(t, "-np", "2", "--oversubscribe", hello).Start())
	}
	for _, job := range jobs {
		result := job.Wait().WantStatus(0)
		if len(result.Masks()) != 2 {
			t.Errorf("want a world of two\n%s", result)
		}
	}
}
