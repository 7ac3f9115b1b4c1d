package sample

import (
	"bufio"
	"os/exec"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"gorun/internal/lists"
	"gorun/internal/sys/procfs"
)

// startSession starts a shell that leads a session, and returns it with the pid of the child that it has started.
func startSession(t *testing.T) (leader *exec.Cmd, child int) {
	t.Helper()
	leader = exec.Command("sh", "-c", "sleep 1000 & echo $!; wait")
	leader.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	out, err := leader.StdoutPipe()
	if err != nil || leader.Start() != nil {
		t.Fatal("cannot start a shell: ", err)
	}
	lines := bufio.NewScanner(out)
	lines.Scan()
	if child, err = strconv.Atoi(lines.Text()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = syscall.Kill(child, syscall.SIGKILL)
		_ = leader.Wait()
	})
	return leader, child
}

func end(leader *exec.Cmd) {
	_ = leader.Process.Kill()
	_ = leader.Wait()
}

func wantPIDs(t *testing.T, s *Sampler, want ...int) {
	t.Helper()
	slices.Sort(want)
	if got := lists.Map(s.Sample().Ranks[0], func(p Process) int { return p.PID }); !slices.Equal(got, want) {
		t.Errorf("the rank has the processes %v, want %v", got, want)
	}
}

func TestAChildStaysTheRanksWhenTheRootEnds(t *testing.T) {
	leader, child := startSession(t)
	s := NewSampler()
	s.Add(Root{PID: leader.Process.Pid, SeenAt: time.Now()})
	wantPIDs(t, s, leader.Process.Pid, child)
	end(leader)
	wantPIDs(t, s, child)
}

func TestAnOrphanThatWasNeverSampledIsKnownByItsSession(t *testing.T) {
	leader, child := startSession(t)
	s := NewSampler()
	s.Add(Root{PID: leader.Process.Pid, SeenAt: time.Now()})
	time.Sleep(2 * procfs.Tick) // the child must be born in an earlier tick than the root ends in
	end(leader)
	s.Ended(0, time.Now())
	wantPIDs(t, s, child)
}

// A root that was last seen before a process was born stands for an earlier process with the same pid.
func TestALaterProcessWithTheRootsPIDIsNotTheRanks(t *testing.T) {
	earlier := time.Now().Add(-time.Second)
	leader, _ := startSession(t)
	s := NewSampler()
	s.Add(Root{PID: leader.Process.Pid, SeenAt: earlier})
	wantPIDs(t, s)
	s.Ended(0, earlier)
	wantPIDs(t, s)
	end(leader) // which leaves its child in a session that has the id of the root's
	wantPIDs(t, s)
}

func TestAnIdentityDoesNotNameALaterProcess(t *testing.T) {
	leader, _ := startSession(t)
	stat, _ := procfs.ProcessStat(leader.Process.Pid)
	present, earlier := Identity{leader.Process.Pid, stat.Born}, Identity{leader.Process.Pid, stat.Born - 1}
	earlier.Signal(syscall.SIGKILL)
	present.Signal(syscall.SIGTERM)
	_ = leader.Wait()
	if got := leader.ProcessState.Sys().(syscall.WaitStatus).Signal(); got != syscall.SIGTERM {
		t.Errorf("the process died of %v", got)
	}
}
