//go:build system

package peers

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// An ending is how a launcher dealt with a line.
type ending string

const (
	ran ending = "ran"
	// refused means that the launcher reported an error, and no rank ran.
	refused ending = "refused"
	// failed means that the launcher reported an error after some rank had run, or succeeded with none.
	failed ending = "failed"
	hung   ending = "hung"
	// pending means that srun was still waiting for CPUs, as it does for ever if the job has too few.
	pending ending = "pending"
)

func (e ending) wentWrong() bool { return e == failed || e == hung }

// The statuses of timeout(1) when the command has ended on its SIGTERM, and on its SIGKILL.
const timedOut, killed = 124, 137

// A rank is what one probe has printed.
type rank struct {
	number, program int
	host            string
	// cpus lists each CPU of the kernel's mask, as in "0,1,8,9". It is empty unless the line asks for a binding.
	cpus string
}

type outcome struct {
	ending ending
	// ranks is in the order of their numbers.
	ranks    []rank
	status   int
	messages string
}

// probeReport is not anchored, since some flags make a launcher label each line.
var probeReport = regexp.MustCompile(`.*rank=(-?\d+) program=(\d+) host=(\S+) cpus=([\d,]+),\n`)

func readOutcome(status int, stdout, stderr string, withMasks bool) outcome {
	o := outcome{status: status, messages: stderr + probeReport.ReplaceAllString(stdout, "")}
	for _, report := range probeReport.FindAllStringSubmatch(stdout, -1) {
		r := rank{host: report[3]}
		r.number, _ = strconv.Atoi(report[1])
		r.program, _ = strconv.Atoi(report[2])
		if withMasks {
			r.cpus = report[4]
		}
		o.ranks = append(o.ranks, r)
	}
	slices.SortFunc(o.ranks, func(a, b rank) int {
		return cmp.Or(a.number-b.number, a.program-b.program, cmp.Compare(a.host, b.host), cmp.Compare(a.cpus, b.cpus))
	})
	switch {
	case status == timedOut && o.ranks == nil && strings.Contains(stderr, "Cancelled pending job step"):
		o.ending = pending
	case status == timedOut || status == killed:
		o.ending = hung
	case status == 0 && o.ranks != nil:
		o.ending = ran
	case status != 0 && o.ranks == nil && !strings.Contains(o.messages, "goroutine "): // a panic is no refusal
		o.ending = refused
	default:
		o.ending = failed
	}
	return o
}

// String shows each rank as NUMBER:HOST/PROGRAM[CPUS], without the number of the first program.
func (o outcome) String() string {
	text := string(o.ending)
	if o.ending != ran {
		text += fmt.Sprintf(" (status %d)", o.status)
	}
	for _, r := range o.ranks {
		text += fmt.Sprintf(" %d:%s", r.number, r.host)
		if r.program != 0 {
			text += fmt.Sprint("/", r.program)
		}
		if r.cpus != "" {
			text += "[" + r.cpus + "]"
		}
	}
	if words := strings.Fields(strings.ReplaceAll(o.messages, "-----", "")); len(words) > 0 {
		text += fmt.Sprintf("\n        says: %.400s", strings.Join(words, " "))
	}
	return text
}

// A comparison is a line, with what the real launcher and gorun made of it.
type comparison struct {
	line
	theirs, ours outcome
}

// agrees is false if both went wrong, which shows nothing about gorun.
func (c comparison) agrees() bool {
	return c.theirs.ending == c.ours.ending && !c.ours.ending.wentWrong() && slices.Equal(c.theirs.ranks, c.ours.ranks)
}

func (c comparison) String() string {
	return fmt.Sprintf("  %s\n  real: %s\n gorun: %s", c.line, c.theirs, c.ours)
}
