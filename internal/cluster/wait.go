package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"gorun/internal/coordinator"
	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/node/lease"
	"gorun/internal/planner"
	"gorun/internal/spec"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/process"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// This file is --lease wait. Jobs for the same hosts form a line on the host where they were started,
// and only the first asks the nodes for room.

const (
	// readyJobs is how many jobs of a line have agents, so that cores do not idle while the next one's start.
	readyJobs = 8
	// A job looks again after quickestLook for each job before it, and less often the longer nothing has changed.
	quickestLook, slowestLook = 10 * time.Millisecond, time.Second
	// The second job of a line looks nextLooks times as often, since its looks ask nothing of the nodes.
	nextLooks = 4
	// silentWait is how long a job says nothing behind others that may only be starting.
	silentWait = 5 * time.Second
)

// A waiter is a job in its line.
type waiter struct {
	*Planner
	job   *spec.Spec
	place *lease.Place
	// announce tells the user what the job waits for, the first time that it is called.
	announce func(awaited string)
	joined   time.Time
}

func (p *Planner) acquireInTurn(
	ctx context.Context, job *spec.Spec, queued func(awaited string),
) (*coordinator.Cluster, *planner.Layout, error) {
	var once sync.Once
	w := &waiter{Planner: p, job: job, place: lease.Join(p.lineName(job)), joined: time.Now()}
	defer w.place.Leave()
	w.announce = func(awaited string) { once.Do(func() { queued(awaited) }) }
	// A job that was stopped for long has lost its agents, and starts others.
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	defer signal.Stop(continued)
	for {
		if err := w.awaitFewerAhead(ctx, readyJobs); err != nil {
			return nil, nil, err
		}
		cluster, err := p.startCluster(ctx, job, job.ForAgents())
		if err != nil {
			return nil, nil, err
		}
		if _, err := w.plan(cluster); err != nil { // a job that can never fit is refused at once
			return nil, nil, errors.Join(err, cluster.Close())
		}
		layout, err := w.lease(ctx, cluster)
		if err == nil {
			return cluster, layout, nil
		}
		_ = cluster.Close() // it cannot fail
		select {
		case <-continued:
		case <-ctx.Done():
			return nil, nil, err
		case <-time.After(slowestLook): // the signal can come after the error
			return nil, nil, err
		}
	}
}

// lineName is the same for jobs that have the same CPUs to choose from.
func (p *Planner) lineName(job *spec.Spec) string {
	hosts := lists.Map(job.Hosts, func(host hostlist.Entry) string { return host.Name })
	slices.Sort(hosts)
	var mask cpuset.CPUs
	if staysHere(job) {
		mask, _ = process.Mask(os.Getpid()) // the agent reports a failure
	}
	selected := []placement.Selection{job.Request.Select, job.Request.Apps[0].Select}
	return fmt.Sprint(environ.Get(p.environ, "SLURM_JOB_ID"), hosts, mask, selected)
}

// awaitFewerAhead returns when fewer than so many jobs are before this one.
func (w *waiter) awaitFewerAhead(ctx context.Context, jobs int) error {
	var last lease.Ahead
	for moved := time.Now(); ; {
		ahead := w.place.Ahead(readyJobs)
		if ahead.Jobs < jobs {
			return nil
		}
		if ahead.Full || time.Since(w.joined) > silentWait {
			here := hostlist.RealName("localhost")
			w.announce(fmt.Sprintf("CPUs or GPUs, in line behind process %d on %s", ahead.PID, here))
		}
		if ahead.PID != last.PID {
			last, moved = ahead, time.Now()
		}
		wait := time.Duration(ahead.Span) * interval(moved)
		if ahead.Jobs == 1 { // the first may be about to start, with more cores free
			wait = interval(moved) / nextLooks
		}
		if err := pause(ctx, wait); err != nil {
			return err
		}
	}
}

func (w *waiter) plan(cluster *coordinator.Cluster) (*planner.Layout, error) {
	return w.planOrSuggest(w.job, withUsersLimits(w.job, cluster.Nodes()))
}

// lease takes all of a plan or none of it: holding some nodes while waiting for others could deadlock two jobs.
func (w *waiter) lease(ctx context.Context, cluster *coordinator.Cluster) (*planner.Layout, error) {
	turn := coordinator.Turn{Arrival: w.place.Arrival}
	if w.place.Ahead(1).Jobs > 0 {
		// This takes nothing, but has the agents get ready for the job.
		if _, err := cluster.Lease(ctx, nil, turn); err != nil {
			return nil, err
		}
	}
	if err := w.awaitFewerAhead(ctx, 1); err != nil {
		return nil, err
	}
	for {
		if _, err := cluster.Lease(ctx, nil, turn); err != nil {
			return nil, err
		}
		layout, err := w.plan(cluster)
		if err != nil {
			return nil, err
		}
		if layout.Plan.Contended == "" {
			if granted, err := cluster.Lease(ctx, layout.Plan, turn); granted || err != nil {
				return layout, err
			}
			continue
		}
		if turn.Awaited == nil {
			turn.Awaited = lists.Map(layout.Plan.Nodes, func(n placement.PlannedNode) cpuset.CPUs { return n.Usable })
			continue // the nodes have yet to hear of it
		}
		w.place.FoundNoRoom()
		w.announce(describeWait(layout.Plan))
		select {
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-cluster.LeasesChanged():
		case <-time.After(slowestLook): // the nodes forget what a job awaits unless it asks again
		}
	}
}

// interval keeps the time that is lost between two looks to a small part of the time that was waited.
func interval(since time.Time) time.Duration { return max(quickestLook, time.Since(since)/200) }

func pause(ctx context.Context, wanted time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(min(wanted, slowestLook)):
		return nil
	}
}

// describeWait says what keeps a contended plan from running.
func describeWait(plan *placement.Plan) string {
	kinds, state, gpus := "CPUs", "held", plan.GPUClaims()
	for id, node := range plan.Nodes {
		for _, other := range node.Leases {
			if other.GPUs.Overlaps(gpus[id]) {
				kinds = "GPUs or CPUs"
			}
			if other.Waiting {
				state = "held or awaited"
			}
		}
	}
	return fmt.Sprintf("%s that are %s by %s", kinds, state, plan.Contended)
}
