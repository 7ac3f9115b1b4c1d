package agent

import (
	"iter"
	"time"

	"gorun/internal/node/lease"
	"gorun/internal/protocol"
	"gorun/internal/sys/process"
	"gorun/placement"
)

// claim answers this node's part of a claim.
func (n *node) claim(all protocol.Claim, topology *placement.Topology) protocol.Claimed {
	own := lease.Claim{Devices: topology.GPUs, Force: all.Force, Arrival: all.Arrival}
	if all.CPUs != nil {
		own.CPUs = all.CPUs[n.Node]
	}
	if all.GPUs != nil {
		own.GPUs = all.GPUs[n.Node]
	}
	if all.Awaited != nil {
		own.Awaited = all.Awaited[n.Node]
	}
	granted, others := n.leases.Claim(own)
	if n.watching = !own.Awaited.Empty(); n.watching && n.watchedSince.IsZero() {
		n.watchedSince = time.Now()
	}
	return protocol.Claimed{Granted: granted, Others: others}
}

// watchingLeases yields the commands, and between them looks whether the leases have changed. Looking here takes far
// less from other jobs' running ranks than answering repeated questions from the coordinator would.
func (n *node) watchingLeases(commands <-chan protocol.Command) iter.Seq[protocol.Command] {
	const quickestLook, looksPerWait = 5 * time.Millisecond, 200
	return func(yield func(protocol.Command) bool) {
		for {
			var look <-chan time.Time
			if n.watching {
				look = time.After(max(quickestLook, time.Since(n.watchedSince)/looksPerWait))
			}
			select {
			case command, ok := <-commands:
				if !ok || !yield(command) {
					return
				}
			case <-look:
				if n.leases.Changed() {
					n.watching = false
					n.up.Report(protocol.LeasesChanged{})
				}
			}
		}
	}
}

// endLeaseIfDone lets the next job have the cores without a word from the coordinator, if all the ranks were here
// and have left nothing running. Otherwise a rank on another node may yet spawn ranks here, or a rank's child may
// still be given time to finish.
func (j *job) endLeaseIfDone() {
	if !j.queued || j.ranksLeft > 0 || j.streams.open > 0 {
		return
	}
	sessions := map[int]bool{}
	for _, rank := range j.started {
		sessions[rank.PID] = true
	}
	if !process.AnyInSessions(func(leader int) bool { return sessions[leader] }) {
		j.leases.Close()
		j.queued = false
	}
}
