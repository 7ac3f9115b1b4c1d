package launcher

import (
	"errors"
	"fmt"
	"strings"

	"gorun/internal/phrase"
	"gorun/internal/protocol"
	"gorun/internal/sys/exitcode"
)

func (c *coordinator) onAborted(abort protocol.Aborted) {
	if c.failure == nil {
		c.abortMayYield = !c.job.NoKill // under which a crash is no reason to end
	}
	failure := c.ranks.abort(abort)
	c.breakCheckpoint(failure)
	c.fail(failure)
}

// replaceAbort clears the way for a crash to be the job's failure. A dying process closes its sockets before its
// agent can collect it, so a peer's MPI library may well abort and be heard first. The order cannot be proved, so the
// message keeps the abort.
func (c *coordinator) replaceAbort(exit protocol.Exited, failure error) {
	blame, ok := errors.AsType[*Error](failure)
	if !ok || !exit.Crashed || !c.abortMayYield || c.ranks.aborted[exit.Rank] {
		return
	}
	blame.Message += indented([]string{"at about the same time, " + c.failure.Error()})
	c.failure, c.abortMayYield = nil, false
}

// explain adds what a rank's agent knows to the failure that its exit is. Only the first failure gets a stack,
// since all ranks may crash at once, and resolving one is costly.
func (c *coordinator) explain(exit protocol.Exited, failure error) {
	blame, ok := errors.AsType[*Error](failure)
	if !ok || c.failure != nil {
		return
	}
	blame.Message += indented(exit.Explanation)
	if exit.HasStack && c.firstCrash == nil {
		c.firstCrash = blame
		c.agents.Send(c.ranks.plan.Ranks[exit.Rank].Node, protocol.ResolveCrash{Rank: exit.Rank})
	}
}

func (c *coordinator) onCrashStack(event protocol.CrashStack) {
	if errors.Is(c.failure, c.firstCrash) {
		c.firstCrash.Message += indented(event.Lines)
		return
	}
	c.notices.say(c.ranks.name(event.Rank) + " has crashed" + indented(event.Lines)) // and the job has gone on
}

// indented continues a message.
func indented(lines []string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n\t" + strings.Join(lines, "\n\t")
}

// statuses lists how every rank has ended, with a line for each way.
func (t *rankTable) statuses() string {
	var endings []string
	ranks := map[string][]int{}
	for _, result := range t.results {
		ending := fmt.Sprint(result.ExitCode)
		if result.Signal != 0 {
			ending = fmt.Sprint(exitcode.SignalBase+int(result.Signal), ", from ", phrase.Signal(result.Signal))
		} else if result.ExitCode < 0 {
			ending = "unknown"
		}
		if ranks[ending] == nil {
			endings = append(endings, ending)
		}
		ranks[ending] = append(ranks[ending], int(result.Rank))
	}
	for i, ending := range endings {
		list := phrase.Ranges(ranks[ending])
		endings[i] = phrase.Plural(len(ranks[ending]), "rank") + " " + list + ": " + ending
	}
	return "exit statuses:" + indented(endings)
}
