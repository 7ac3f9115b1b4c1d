package agent

import (
	"context"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"syscall"

	"gorun/internal/lists"
	"gorun/internal/observe/stack"
	"gorun/internal/observe/stack/unwind"
	"gorun/internal/observe/verify"
	"gorun/internal/protocol"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/procfs"
)

// The variables that preload/stacks.c reads.
const agentVariable, holdVariable = "GORUN_AGENT_PID", "GORUN_HOLD_SIGTERM"

// withStackVariables has libgorun.so let this process's children read a rank's stack.
func (j *job) withStackVariables(env []string) []string {
	env = environ.Set(environ.Unset(env, holdVariable), agentVariable+"="+strconv.Itoa(os.Getpid()))
	if j.holdsSIGTERM {
		env = append(env, holdVariable+"=1")
	}
	return env
}

// takeStacks answers in the background, so that the job is served meanwhile.
func (j *job) takeStacks(request stack.Question) {
	j.stopUnwinding()      // a thread can have only one tracer
	ranks := map[int]int{} // by pid
	for rank, pid := range j.pids {
		if j.group.Runs(pid) {
			ranks[pid] = int(rank)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), request.Within)
	done := make(chan struct{})
	j.stopUnwinding = func() {
		cancel()
		<-done
	}
	go func() {
		defer close(done)
		paused := pauseCrowd(ranks)
		var targets []stack.Rank
		for pid, sample := range verify.NewSampler().Sample(slices.Collect(maps.Keys(ranks))...) {
			program := verify.Principal(sample.Processes)
			target := stack.Rank{ID: ranks[pid], PID: program.PID, Program: program.Program()}
			if slices.Contains(paused, program.PID) {
				target.State = unwind.Running
			}
			targets = append(targets, target)
		}
		snapshot := unwind.Take(ctx, targets)
		signalEach(paused, syscall.SIGCONT)
		j.up.Report(protocol.Observed{Observer: string(stack.Name), Report: stack.Answer{Serial: request.Serial, Snapshot: snapshot}})
	}()
}

// pauseCrowd stops the ranks' running processes if they far outnumber the CPUs. The kernel shares time out by
// session, so ranks that poll would leave this process and all its unwinders the share of one.
func pauseCrowd(sessions map[int]int) (paused []int) {
	running := lists.Filter(procfs.Processes(), func(pid int) bool {
		stat, _ := procfs.ProcessStat(pid)
		_, isOurs := sessions[stat.Session]
		return isOurs && stat.State == 'R'
	})
	if len(running) <= 2*runtime.NumCPU() {
		return nil
	}
	signalEach(running, syscall.SIGSTOP)
	return running
}

func signalEach(pids []int, sig syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, sig) // it may have ended
	}
}
