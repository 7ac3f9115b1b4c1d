package cluster

import (
	"context"
	"fmt"
	"os"
	"strconv"

	"gorun/internal/coordinator"
	"gorun/internal/hostlist"
	"gorun/internal/rank/wrapper"
	"gorun/internal/scheduler"
	"gorun/internal/spec"
	"gorun/internal/sys/process"
	"gorun/internal/sys/procfs"
	"gorun/internal/transport"
)

// Slurm signals steps, and leaves them time to end, but does neither for the children of a batch script. So even a
// job on the script's own node is a step, unless that would take the ranks out of something that the user has set up.

// staysHere reports whether the job needs no other machine, and this process has all that it is to run on.
// A step may have only a part of its node, but where there is no srun, as in a container, that part must do.
func staysHere(job *spec.Spec) bool {
	return len(job.Hosts) == 0 || job.OnSlurmsNode() && (!job.Slurm.InStep && !job.AlwaysInStep || !hasSrun())
}

func hasSrun() bool { return scheduler.Srun() != "" }

// wantsSignals reports whether a job that stays on this node should get the signals that Slurm sends to steps.
func wantsSignals(job *spec.Spec) bool {
	return job.Slurm != nil && job.SSH == nil && !job.Forks && hasSrun() && scheduler.BesideBatchScript()
}

// mayLeave reports whether ranks would lose nothing by descending from Slurm's daemon, and not from this process.
func mayLeave() bool {
	script, _ := strconv.Atoi(os.Getenv("SLURM_TASK_PID"))
	memoryPolicy, _, _ := process.MemoryPolicy()
	for ancestor := range process.Ancestors() {
		if ancestor == script {
			break
		}
		if stat, _ := procfs.ProcessStat(ancestor); wrapper.WatchesChildren(stat.Name) {
			return false
		}
	}
	return memoryPolicy == 0 && process.SetUpLike(script)
}

// ListenToSlurm gets Slurm's signals for a job whose ranks are no step, until stop is called.
func (p *Planner) ListenToSlurm(job *spec.Spec, to chan<- os.Signal) (stop func()) {
	if p.outsideStep {
		if self, err := os.Executable(); err == nil {
			return transport.ListenToSlurm(job.Slurm.Here, self, to)
		}
	}
	return func() {}
}

// connectHere starts the agent of a job that stays on this node, as a Slurm step where that is wanted. If Slurm refuses
// the step, as past a site's MaxStepCount, the job runs without one, as it would under mpirun.
func (p *Planner) connectHere(
	ctx context.Context, job *spec.Spec, step coordinator.Remote,
) (*coordinator.Cluster, error) {
	signalled := step.Programs != nil && wantsSignals(job)
	p.outsideStep = signalled && !mayLeave()
	if signalled && !p.outsideStep {
		cluster, refusal := p.connect(ctx, step)
		if refusal == nil || ctx.Err() != nil {
			return cluster, refusal
		}
		job.Forks = true
		job.Warnings = append(job.Warnings, fmt.Sprintf("the ranks run outside a job step, "+
			"so Slurm's signals will not reach them; --launcher fork goes there directly: %v", refusal))
	}
	return p.connect(ctx, coordinator.Remote{Hosts: []string{"localhost"}, Programs: step.Programs})
}

// connectBySrun starts the agents as a step. If that fails, the error names any nodes that a job with --no-kill has
// lost, since Slurm's variables still list them.
func (p *Planner) connectBySrun(
	ctx context.Context, step coordinator.Remote,
) (*coordinator.Cluster, error) {
	cluster, err := p.connect(ctx, step)
	if err == nil || ctx.Err() != nil {
		return cluster, err
	}
	if lost := hostlist.Fold(scheduler.LostNodes(ctx, os.Getenv("SLURM_JOB_ID"), step.Hosts)); lost != "" {
		return nil, fmt.Errorf("%w\nthe job has lost %s; go on with --exclude '%[2]s'", err, lost)
	}
	return nil, err
}
