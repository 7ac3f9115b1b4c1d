package inspect

import (
	"fmt"
	"slices"

	"gorun/internal/lists"
	"gorun/internal/observe/verify"
	"gorun/internal/phrase"
	"gorun/placement/cpuset"
)

// markRanksThatShareCPUs marks the ranks whose busy threads must take turns with another rank's.
func markRanksThatShareCPUs(report verify.Report) {
	for i, rank := range report {
		for _, group := range busyByMask(rank) {
			cpus := group[0].CPUs
			if threads, ranks := confinedTo(cpus, report); len(ranks) > 1 && threads > cpus.Len() {
				report[i].Add(verify.Finding{
					Kind: verify.StackedRanks, Severity: verify.Warning,
					Rank: rank.Rank, Host: rank.Host, Program: rank.Program, CPUs: cpus,
					Message: fmt.Sprintf("%d busy threads of ranks %s take turns on CPUs %s",
						threads, phrase.List(ranks), cpus),
					Cause: "the ranks were given the same CPUs, or each pins its threads as if it were alone",
					Remedy: "start them with gorun, or put `gorun exec` before the program; " +
						"start no more threads than there are CPUs",
				})
				break
			}
		}
	}
}

// confinedTo counts the busy threads that can run only on cpus, and names their ranks.
func confinedTo(cpus cpuset.CPUs, report verify.Report) (threads int, ranks []string) {
	confined := func(t verify.ThreadReport) bool { return t.Busy && t.CPUs.Within(cpus) }
	for _, rank := range report {
		if slices.ContainsFunc(rank.Threads, confined) {
			threads += len(lists.Filter(rank.Threads, confined))
			ranks = append(ranks, fmt.Sprint(rank.Rank))
		}
	}
	return threads, ranks
}
