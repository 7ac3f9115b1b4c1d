package placement

import (
	"fmt"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/phrase"
)

// A ShortageError is the error of [Map] when a program has more ranks than the nodes have room for. Its message says
// which limit was reached, and what the nodes offer.
type ShortageError struct {
	// App is the program that did not fit.
	App AppID
	// Ranks is how many ranks the program asked for, and Room is how many would fit without oversubscribing.
	Ranks, Room int
	message     string
}

func (e *ShortageError) Error() string { return e.message }

// shortage explains which limit a program's ranks ran into.
func (m *mapper) shortage(id AppID, shares []*share, ranks int) error {
	p := &m.request.Apps[id].Policy
	shares = lists.Map(shares, func(s *share) *share {
		return &share{capacity: s.capacity, host: m.knownPart(s.host, id)}
	})
	most := boundInSlots
	if p.Bind == BindNever {
		most = anyInSlots
	}
	asked := phrase.Count(ranks, "rank")
	width, unit := p.rankSize()
	if width > 1 {
		asked += " of " + phrase.Count(width, string(unit))
	}
	if len(m.request.Apps) > 1 {
		asked += fmt.Sprintf(" for program %d", id+1)
	}
	if m.placed > 0 {
		asked += fmt.Sprintf(" beside the %d already placed", m.placed)
	}
	limit := m.whichLimit(p, shares, ranks)
	return &ShortageError{
		App: id, Ranks: ranks, Room: lists.Sum(shares, most.of),
		message: fmt.Sprintf("cannot place %s: %s; %s", asked, limit, describeHosts(shares, unit)),
	}
}

// rankSize returns how many CPUs the layout requires for each rank, and the unit in which it counts them.
func (p *Policy) rankSize() (int, Level) {
	switch layout := p.Layout.(type) {
	case RoundRobin:
		return layout.width(), p.Unit
	case SlurmLayout:
		return layout.HWThreads, HWThread
	case Masks, Strided:
		return 1, HWThread
	default:
		return 1, p.Unit
	}
}

// whichLimit says, for a message, which limit leaves too little room for the ranks.
func (m *mapper) whichLimit(p *Policy, shares []*share, ranks int) string {
	if most := lists.Sum(shares, anyPastSlots.of); ranks > most {
		withGPUs := lists.Sum(shares, func(s *share) int { return s.host.gpuCapacity(max(p.GPUs, 1)) })
		if p.GPUs > 0 && ranks > withGPUs {
			return describeGPUs(shares[0].host, p.GPUs, withGPUs)
		}
		if room := lists.Sum(shares, func(s *share) int { return s.host.roomInGPUUse(p) }); ranks > room {
			return fmt.Sprintf("the GPUs to be used are enough for %d", room)
		}
		return fmt.Sprintf("the counts per node or object add up to %d", most)
	}
	slots, fit := lists.Sum(shares, anyInSlots.of), lists.Sum(shares, boundPastSlots.of)
	if ranks > slots && !m.request.Oversubscribe && (slots < fit || p.Bind == BindIfRoom || p.Bind == BindNever) {
		return "there is room for " + phrase.Count(slots, "rank") + " in the slots"
	}
	if !m.request.Oversubscribe {
		fit = lists.Sum(shares, boundInSlots.of)
	}
	limit := fmt.Sprintf("there are CPUs for %d", fit)
	if slurm, ok := p.Layout.(SlurmLayout); ok && slurm.ThreadsPerCore > 0 {
		return fmt.Sprintf("%s at %s per core", limit, phrase.Count(slurm.ThreadsPerCore, "hwthread"))
	}
	switch layout, ok := p.Layout.(RoundRobin); {
	case ok && layout.PerObject > 0:
		cpus := phrase.Count(layout.PerObject*layout.width(), "free "+string(p.Unit))
		return fmt.Sprintf("not every %s has the %s that %s on it would take",
			layout.Over, cpus, phrase.Count(layout.PerObject, "rank"))
	case ok && layout.Over != Machine && layout.Over != p.Unit:
		return limit + " when mapped by " + string(layout.Over)
	default:
		return limit
	}
}

// describeHosts says what the nodes offer, grouping those that are alike.
func describeHosts(shares []*share, unit Level) string {
	const mostGroups = 3
	type key struct {
		view  *view
		slots int
	}
	var parts []string
	for i, group := range lists.GroupBy(shares, func(s *share) key { return key{s.host.view, s.host.Slots} }) {
		if i == mostGroups {
			parts = append(parts, "and so on")
			break
		}
		h, verb := group[0].host, " has "
		if len(group) > 1 {
			verb = " each have "
		}
		part := phrase.List(lists.Map(group, func(s *share) string { return s.host.Name })) + verb
		if h.Slots > 0 {
			part += phrase.Count(h.Slots, "slot") + " and "
		}
		parts = append(parts, part+h.describe(unit))
	}
	return strings.Join(parts, "; ")
}

// describe says, for a message, which CPUs are usable and which limits excluded the others.
func (v *view) describe(unit Level) string {
	text := fmt.Sprintf("%s (kernel CPUs %s)", phrase.Count(len(v.objects(unit)), string(unit)), v.usable)
	if len(v.excluded) > 0 {
		limits := lists.Map(v.excluded, func(e Exclusion) string { return e.By })
		all := len(v.topology.Objects(unit, v.topology.All()))
		text += fmt.Sprintf(" of its %d, limited by %s", all, phrase.List(limits))
	}
	return text
}

func (h *host) lacks(level Level) error {
	return fmt.Errorf("%s has no %s among its usable CPUs to map or bind by", h.Name, level)
}
