package coordinator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"gorun/internal/hostlist"
	"gorun/internal/phrase"
	"gorun/internal/protocol"
	"gorun/internal/sys/exitcode"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A RankResult says where a rank ran and how it ended.
type RankResult struct {
	Rank placement.RankID
	Host string // as in the plan
	PID  int    // on that host
	// Mask is the one that the rank started with, as read from the kernel.
	Mask cpuset.CPUs
	// ExitCode is -1 if a signal ended the rank, or if its exit was never heard of.
	ExitCode int
	// Signal is the one that ended the rank, or 0.
	Signal syscall.Signal
}

// status is the rank's as a shell would give it.
func (r RankResult) status() (status int, known bool) {
	if r.Signal != 0 {
		return exitcode.SignalBase + int(r.Signal), true
	}
	return r.ExitCode, r.ExitCode >= 0
}

// mpiState is how far a rank has come in MPI.
type mpiState uint8

const (
	outside mpiState = iota
	initialized
	finalized
)

// A life is what the coordinator has heard of one rank.
type life struct {
	mpi            mpiState
	aborted, ended bool
}

// A rankTable follows the ranks' lives. Its methods return an error for what must end the job.
type rankTable struct {
	plan    *placement.Plan
	lives   []life       // by rank
	results []RankResult // by rank
	byNode  [][]placement.RankID
	// firstSpawned is the number of ranks that the job began with.
	firstSpawned int
	endedRanks   int

	usesMPI bool
	// mpiBroken says that a rank has aborted, or has crashed while it was in MPI.
	mpiBroken bool
	// exitedBeforeInit blames the first rank that exited outside MPI without ending the job. That is harmless until
	// another rank calls MPI_Init, which would then wait for it for ever.
	exitedBeforeInit error
}

func newRankTable(plan *placement.Plan) *rankTable {
	t := &rankTable{byNode: make([][]placement.RankID, len(plan.Nodes)), firstSpawned: len(plan.Ranks)}
	t.grow(plan)
	return t
}

// grow takes on the ranks by which a plan has grown.
func (t *rankTable) grow(plan *placement.Plan) {
	t.results = slices.Grow(t.results, len(plan.Ranks)-t.size())
	for _, rank := range plan.Ranks[t.size():] {
		t.byNode[rank.Node] = append(t.byNode[rank.Node], placement.RankID(t.size()))
		t.lives = append(t.lives, life{})
		t.results = append(t.results, RankResult{Rank: rank.ID, Host: plan.Nodes[rank.Node].Name, ExitCode: -1})
	}
	t.plan = plan
}

func (t *rankTable) size() int    { return len(t.lives) }
func (t *rankTable) running() int { return t.size() - t.endedRanks }

func (t *rankTable) ended(rank placement.RankID) bool { return t.lives[rank].ended }

// RunsOn reports whether a node has a rank that has not ended.
func (t *rankTable) RunsOn(node placement.NodeID) bool {
	return slices.ContainsFunc(t.byNode[node], func(rank placement.RankID) bool { return !t.ended(rank) })
}

// awaitedInInit reports whether others wait for a rank in MPI_Init. No MPI library survives the death of such a rank.
func (t *rankTable) awaitedInInit(rank placement.RankID) bool {
	return t.usesMPI && t.lives[rank].mpi == outside
}

func (t *rankTable) leftBeforeInit(blame error) {
	t.exitedBeforeInit = cmp.Or(t.exitedBeforeInit, blame)
}

func (t *rankTable) initialize(rank placement.RankID) error {
	t.lives[rank].mpi, t.usesMPI = initialized, true
	return t.exitedBeforeInit
}

func (t *rankTable) finalize(rank placement.RankID) { t.lives[rank].mpi = finalized }

func (t *rankTable) abort(abort protocol.Aborted) error {
	t.lives[abort.Rank].aborted, t.mpiBroken = true, true
	// A shell sees only the low byte of the code, and an abort must not look like success.
	status := cmp.Or(abort.Code&0xff, exitcode.Failed)
	failure := statusError(status, "%s called MPI_Abort with code %d", t.Name(abort.Rank), abort.Code)
	if words := strings.TrimSpace(abort.Message); words != "" {
		failure.Message += fmt.Sprintf(": %q", words)
	}
	return failure
}

func (t *rankTable) exit(exit protocol.Exited) error {
	t.endedRanks++
	t.lives[exit.Rank].ended = true
	t.results[exit.Rank].Signal = exit.Signal
	if exit.Signal == 0 {
		t.results[exit.Rank].ExitCode = exit.Code
	}
	name, state := t.Name(exit.Rank), t.lives[exit.Rank].mpi
	t.mpiBroken = t.mpiBroken || state == initialized && diedOfAFault(exit)
	switch {
	case exit.Signal != 0:
		return signalError(name+" was killed by", exit.Signal)
	case exit.Code != 0:
		return statusError(exit.Code, "%s exited with status %d", name, exit.Code)
	case state == initialized:
		return statusError(exitcode.Failed, "%s exited without calling MPI_Finalize", name)
	case state == outside && t.exitedBeforeInit == nil:
		t.leftBeforeInit(statusError(exitcode.Failed,
			"%s exited without calling MPI_Init, where other ranks wait for it", name))
	}
	if t.usesMPI {
		return t.exitedBeforeInit
	}
	return nil
}

func diedOfAFault(exit protocol.Exited) bool {
	return exitcode.EndedBy(exit.Signal, exit.Code, syscall.SIGABRT) ||
		exitcode.EndedBy(exit.Signal, exit.Code, exitcode.Crashes...)
}

// forget counts a node's ranks as ended, although some may never have started or been heard to exit.
func (t *rankTable) forget(node placement.NodeID) {
	for _, rank := range t.byNode[node] {
		if !t.ended(rank) {
			t.lives[rank].ended = true
			t.endedRanks++
		}
	}
}

// timedOut blames the ranks that have outlasted the job's time, if there are any.
func (t *rankTable) timedOut(limit time.Duration) error {
	var running []int
	for rank, life := range t.lives {
		if !life.ended {
			running = append(running, rank)
		}
	}
	if running == nil {
		return nil
	}
	return exitcode.Timeout(limit, running)
}

// worstExit returns the first rank with the highest exit code, and whether every rank has exited by itself.
func (t *rankTable) worstExit() (worst RankResult, allExited bool) {
	for _, result := range t.results {
		if result.ExitCode < 0 {
			return worst, false
		} else if result.ExitCode > worst.ExitCode {
			worst = result
		}
	}
	return worst, true
}

// statuses has those of the ranks that were heard to exit.
func (t *rankTable) statuses() map[placement.RankID]int {
	statuses := map[placement.RankID]int{}
	for _, result := range t.results {
		if status, known := result.status(); known {
			statuses[result.Rank] = status
		}
	}
	return statuses
}

// listStatuses says how every rank has ended, with a line for each way.
func (t *rankTable) listStatuses() string {
	var endings []string
	ranks := map[string][]int{}
	for _, result := range t.results {
		ending := "unknown"
		if status, known := result.status(); known {
			ending = fmt.Sprint(status)
		}
		if result.Signal != 0 {
			ending += ", from " + phrase.Signal(result.Signal)
		}
		if ranks[ending] == nil {
			endings = append(endings, ending)
		}
		ranks[ending] = append(ranks[ending], int(result.Rank))
	}
	for i, ending := range endings {
		endings[i] = phrase.Plural(len(ranks[ending]), "rank") + " " + phrase.Ranges(ranks[ending]) + ": " + ending
	}
	return "exit statuses:" + indented(endings...)
}

// Name is what messages call a rank.
func (t *rankTable) Name(rank placement.RankID) string {
	kind := "rank"
	if int(rank) >= t.firstSpawned {
		kind = "spawned rank"
	}
	return fmt.Sprintf("%s %d on %s", kind, rank, t.host(t.plan.Ranks[rank].Node))
}

func (t *rankTable) host(node placement.NodeID) string {
	return hostlist.RealName(t.plan.Nodes[node].Name)
}
