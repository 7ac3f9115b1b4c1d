package agent

import (
	"path/filepath"
	"strconv"
	"sync"

	"gorun/internal/observe/crash"
	"gorun/internal/protocol"
	"gorun/internal/sys/procfs"
	"gorun/placement"
)

// deaths is the state of the part of a job that explains why ranks have died.
type deaths struct {
	examiner  *crash.Examiner
	records   map[placement.RankID]*crash.Record
	resolving sync.WaitGroup
	// endedUnasked holds the ranks that were gone, or going, when they were told to end.
	endedUnasked map[placement.RankID]bool
}

func (j *job) recordPath(rank placement.RankID) string {
	return filepath.Join(j.dir, "crash-"+strconv.Itoa(int(rank)))
}

// beginTerminating must come before the signal, after which no death says anything about why the job has failed.
func (j *job) beginTerminating() {
	if j.terminating {
		return
	}
	j.terminating = true
	j.endedUnasked = map[placement.RankID]bool{}
	for rank, pid := range j.pids {
		j.endedUnasked[rank] = procfs.IsEnding(pid)
	}
}

// explained leaves the stack for later: while that was being resolved, other ranks could fail and take the blame.
func (j *job) explained(end ending) protocol.Exited {
	event := end.Exited
	if j.killed || j.terminating && !j.endedUnasked[end.Rank] {
		return event
	}
	death := end.death
	death.PID, death.RecordPath = j.pids[end.Rank], j.recordPath(end.Rank)
	event.Explanation, j.records[end.Rank] = j.examiner.Explain(death)
	event.Crashed = death.IsOwn(j.records[end.Rank])
	event.HasStack = j.records[end.Rank] != nil
	return event
}

func (j *job) resolveCrash(rank placement.RankID) {
	if record := j.records[rank]; record != nil {
		j.resolving.Go(func() {
			j.up.Report(protocol.Observed{Observer: string(crash.Name), Report: crash.Answer{Rank: rank, Lines: record.Stack()}})
		})
	}
}
