package verify

import (
	"path/filepath"
	"slices"

	"gorun/internal/hostlist"
	"gorun/internal/observe"
	"gorun/internal/rank/program"
	"gorun/internal/sys/exitcode"
)

// Name is that of the observer behind --verify. Each node sends it one Report, of the node's ranks.
const Name observe.Name = "verify"

// Conclude gives the verdict on a job.
func Conclude(job observe.EndedJob) observe.Conclusion {
	report := wholeReport(job)
	conclusion := observe.Conclusion{WriteJSON: report.WriteJSON}
	if len(job.Reports) == 0 {
		return conclusion
	}
	named := slices.Clone(report)
	for i := range named {
		named[i].Host = hostlist.RealName(named[i].Host)
	}
	for _, line := range named.Lines() {
		conclusion.Notices = append(conclusion.Notices, "verify: "+line)
	}
	if verdict := len(conclusion.Notices) - 1; report.Verdict() == Misplaced {
		conclusion.Failure = &exitcode.Error{Status: exitcode.Misplaced, Message: conclusion.Notices[verdict]}
		conclusion.Notices = conclusion.Notices[:verdict]
	}
	return conclusion
}

// wholeReport has an entry for every rank, even one that never started.
func wholeReport(job observe.EndedJob) Report {
	report := make(Report, len(job.Plan.Ranks))
	for i, rank := range job.Plan.Ranks {
		report[i] = RankReport{
			Rank: rank.ID, Host: job.Plan.Nodes[rank.Node].Name,
			Program: filepath.Base(program.ForRank(job.Programs[rank.App], i).Args[0]),
			CPUs:    rank.Mask, Verdict: NotObserved,
		}
	}
	for _, ofNode := range job.Reports {
		for _, rank := range ofNode.(Report) {
			report[rank.Rank] = rank
		}
	}
	return report
}
