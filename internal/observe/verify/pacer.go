package verify

import "time"

const (
	firstPause, quickPause, slowPause = 5 * time.Millisecond, 35 * time.Millisecond, 200 * time.Millisecond
	// A slow pause lasts at least slowRatio times as long as the sample before it took.
	slowRatio = 200
	// A slow pause earns one credit, and a quick pause costs quickPrice. So however a job behaves, sampling takes at
	// most (1 + 1/quickPrice) / slowRatio of a core in the long run.
	quickPrice = 4
	maxCredit  = 16 * quickPrice
	// A wrapper can take seconds to start its program. Waiting for the program is paid from an allowance of
	// startAllowance pauses per job, so that credit is left to judge the program with. Each of those pauses lasts at
	// least startRatio times as long as the sample.
	startAllowance, startRatio = 200, 20
)

// urgency is how much a rank needs another sample.
type urgency uint8

const (
	decided urgency = iota
	undecided
	unseen // the application has yet to be observed
)

// A pacer chooses short pauses while something is undecided, as at the start, and long pauses otherwise.
type pacer struct {
	credit, allowance int
	lastCost          time.Duration
}

func (p *pacer) pause(cost time.Duration, need urgency) time.Duration {
	// One costly sample, such as the first look at a large executable, should not cause a long pause.
	usual := min(cost, p.lastCost)
	p.lastCost = cost
	if need == unseen && p.allowance > 0 {
		p.allowance--
		return max(quickPause, startRatio*usual)
	}
	if need != decided && p.credit >= quickPrice {
		p.credit -= quickPrice
		return max(quickPause, 4*usual)
	}
	p.credit = min(p.credit+1, maxCredit)
	return max(slowPause, slowRatio*usual)
}
