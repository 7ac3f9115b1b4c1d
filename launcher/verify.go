package launcher

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"gorun/internal/hostlist"
	"gorun/internal/observe/verify"
	"gorun/internal/rank/program"
	"gorun/internal/sys/exitcode"
)

func (j *Job) verifies() bool { return j.Verify || j.VerifyReport != nil }

// verify gives the verdict on a job that is over, and returns its end. A failure of the ranks
// comes before a misplaced thread.
func (c *coordinator) verify() error {
	report, end := c.verifyReport(), c.failure
	if len(c.observed) > 0 && !c.abandoned {
		named := slices.Clone(report)
		for i := range named {
			named[i].Host = hostlist.RealName(named[i].Host)
		}
		lines := named.Lines()
		last := len(lines) - 1
		for _, finding := range lines[:last] {
			c.notices.say("verify: " + finding)
		}
		if end == nil && report.Verdict() == verify.Misplaced {
			end = &Error{exitcode.Misplaced, "verify: " + lines[last]}
		} else {
			c.notices.say("verify: " + lines[last])
		}
	}
	if c.job.VerifyReport != nil {
		if err := report.WriteJSON(c.job.VerifyReport); err != nil {
			return errors.Join(end, fmt.Errorf("cannot write the verification report: %w", err))
		}
	}
	return end
}

// verifyReport has an entry for every rank, even one that never started.
func (c *coordinator) verifyReport() verify.Report {
	plan := c.job.Plan
	report := make(verify.Report, len(plan.Ranks))
	for i, rank := range plan.Ranks {
		report[i] = verify.RankReport{
			Rank: rank.ID, Host: plan.Nodes[rank.Node].Name,
			Program: filepath.Base(program.ForRank(program.Program(c.job.Programs[rank.App]), i).Args[0]),
			CPUs:    rank.Mask, Verdict: verify.NotObserved,
		}
	}
	for _, rank := range c.observed {
		report[rank.Rank] = rank
	}
	return report
}
