package placement

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"gorun/internal/lists"
)

// unlimited is greater than any count, yet small enough to add up over all nodes without overflow.
const unlimited = math.MaxInt32

// SharingRules adjust how a program's ranks are counted, and shared among the nodes. The zero value adjusts nothing.
type SharingRules struct {
	// SlotUnit, if set, gives a node without [Node.Slots] a slot for each object of this level in its cgroup, usable or
	// not. A [Balanced] program with no rank count then fills the slots, whatever its thread count.
	SlotUnit Level
	// Limit says when a node is full, so that further ranks go to the others.
	Limit ShareLimit
	// Start says where a program that follows another begins.
	Start Start
}

// A Start says where a program that follows another begins. Under all but the default, the program's ranks are numbered
// on the nodes that earlier programs use before any others, and a count per object passes over the objects that have no
// room for it, unless it is [RoundRobin.LeastUsed].
type Start uint8

const (
	// ResumeRound (the default) begins at the first node, unless both programs go round the nodes. The round then goes
	// on from where it stopped.
	ResumeRound Start = iota
	// AtFirstNode always begins at the first node.
	AtFirstNode
	// WherePreviousBegan begins at the node of the previous program's first rank, or at the next that has a free slot.
	WherePreviousBegan
)

// A ShareLimit says when a node is full. A node never gets more ranks than it has CPUs for if they must be bound.
type ShareLimit uint8

const (
	// SlotsAndCPUs (the default) keeps to a node's slots and, if the nodes have a CPU for every rank, to its CPUs.
	SlotsAndCPUs ShareLimit = iota
	// SlotsAndUnits is the same, but splits no core for [Balanced.SplitCores] if the nodes have a core for every rank.
	SlotsAndUnits
	// SlotsOnly fills a node's slots even if its ranks then outnumber its CPUs.
	SlotsOnly
	// PatternOnly keeps only to a count per node or per object, if the job may oversubscribe.
	PatternOnly
)

// A capacity says how many more ranks of a program a host can take, by each of several measures.
type capacity struct {
	// slots is how many slots are free. A layout counts one for each CPU, and Node.Slots replaces that if it is set.
	slots int
	// most is the limit that counts per node or per object set, which holds even for an oversubscribed job.
	most int
	// fit is how many ranks can still be given CPUs.
	fit int
	// pattern, if set, is how many ranks a count per node or per object asks for on this host.
	pattern int
	// byDefault is the most ranks that the host gets when the program has no rank count and no pattern.
	byDefault int
	// objects is how many objects the layout goes round.
	objects int
	// freeUnits is how many more CPUs than ranks the host has, in the policy's unit.
	freeUnits int
}

// capacityOf returns a capacity with the given number of slots, and no other limit.
func capacityOf(slots int) capacity {
	return capacity{slots: slots, most: unlimited, fit: unlimited, byDefault: unlimited, objects: 1}
}

func (r *capacity) setPattern(ranks int) {
	r.pattern = min(cmp.Or(r.pattern, unlimited), ranks)
	r.most = min(r.most, ranks)
}

// A share is the part of one program's ranks that goes to one host.
type share struct {
	capacity
	host  *host
	ranks int
	// positions are the ranks' places in the program's sequence, if it has one.
	positions []int
}

// A rankLimit is the most ranks that a host may have in one pass of distribution. The limits differ in whether ranks
// must find CPUs to be bound to, and whether they must stay within the slots.
type rankLimit uint8

const (
	boundInSlots rankLimit = iota
	// unitsInSlots is boundInSlots for ranks that split no core.
	unitsInSlots
	anyInSlots
	boundPastSlots
	anyPastSlots
	// slotsAlone heeds no count per node or object.
	slotsAlone
)

func (r *capacity) room(limit rankLimit) int {
	switch limit {
	case boundInSlots:
		return min(r.slots, r.most, r.fit)
	case unitsInSlots:
		return min(r.slots, r.most, r.fit, r.freeUnits)
	case anyInSlots:
		return min(r.slots, r.most)
	case boundPastSlots:
		return min(r.most, r.fit)
	case anyPastSlots:
		return r.most
	default:
		return r.slots
	}
}

func (l rankLimit) of(s *share) int { return s.room(l) }

// A deal is some ranks that are to be given to nodes.
type deal struct {
	ranks int
	// inSlots is the most ranks that a node takes while others have slots free, and pastSlots once none has.
	inSlots, pastSlots rankLimit
	// otherSlots adds up the slots of the nodes that have room, but are left out because they would get no rank.
	otherSlots int
}

// shareOut decides how many of a program's ranks go to each node. It returns the shares that have any.
func (m *mapper) shareOut(id AppID, r *roster) (shares []*share, err error) {
	app := &m.request.Apps[id]
	if err := m.update(r); err != nil {
		return nil, err
	}
	first := m.start(id, r)
	ranks := cmp.Or(app.Ranks, len(app.Sequence))
	if ranks == 0 {
		all := m.sharesAt(r, first, r.everyPlace())
		ranks = max(lists.Sum(all, defaultCount), 1)
		warnOfUnusedSlots(&app.Policy, all)
	}
	if m.placed+ranks > MaxRanks {
		return nil, fmt.Errorf("%d ranks are past the limit of %d", m.placed+ranks, MaxRanks)
	}
	if len(app.Sequence) > 0 {
		shares = m.sharesAt(r, first, r.named(app.Sequence[:ranks]))
		err = m.followSequence(id, shares, app.Sequence[:ranks])
	} else {
		shares, err = m.dealOut(id, r, first, ranks)
	}
	if err != nil {
		return nil, err
	}
	shares = slices.DeleteFunc(shares, func(s *share) bool { return s.ranks == 0 })
	for _, s := range shares {
		if onNode := len(s.host.ranks) + s.ranks; onNode > MaxRanksPerNode {
			return nil, fmt.Errorf("%d ranks on %s are past the limit of %d for a node",
				onNode, s.host.Name, MaxRanksPerNode)
		}
	}
	if app.Policy.Rules.Start != ResumeRound {
		slices.SortStableFunc(shares, func(a, b *share) int { return cmp.Compare(a.firstRank(), b.firstRank()) })
	}
	return shares, nil
}

// dealOut gives ranks to the nodes of a roster, from the place first on.
func (m *mapper) dealOut(id AppID, r *roster, first, ranks int) ([]*share, error) {
	all := m.newDeal(id, ranks, func(limit rankLimit) int { return r.tally(limit).total().room })
	few, shares := all, m.sharesAt(r, first, r.candidates(first, all))
	few.otherSlots = r.tally(all.inSlots).total().slots -
		lists.Sum(shares, func(s *share) int { return subtotalOf(&s.capacity, all.inSlots).slots })
	if m.distribute(id, shares, few) {
		return shares, nil
	}
	shares = m.sharesAt(r, first, r.everyPlace()) // a refusal describes every node
	m.distribute(id, shares, all)
	return nil, m.shortage(id, shares, ranks)
}

// firstRank returns the lowest rank that is on the share's node so far, or unlimited.
func (s *share) firstRank() RankID {
	if ids := s.host.ids; len(ids) > 0 {
		return ids[0]
	}
	return unlimited
}

// capacityFor returns how many more ranks of a program a node can take.
func (m *mapper) capacityFor(h *host, app *App) (capacity, error) {
	part, err := m.partFor(h, app)
	if err != nil {
		return capacity{}, err
	}
	r, err := part.capacity(&app.Policy)
	r.freeUnits = part.freeSlots(app.Policy.Unit)
	m.limitToGPUs(&r, h, &app.Policy)
	return r, err
}

func (m *mapper) limitToGPUs(r *capacity, h *host, p *Policy) {
	if each := p.GPUs; each > 0 {
		r.byDefault = min(r.byDefault, h.gpuCapacity(each))
		if !m.request.Oversubscribe || each > len(h.Topology.GPUs) {
			r.most = min(r.most, h.gpuCapacity(each))
		}
	}
	room := h.roomInGPUUse(p)
	r.byDefault = min(r.byDefault, room)
	if !m.request.Oversubscribe {
		r.most = min(r.most, room)
	}
}

func (h *host) capacity(p *Policy) (capacity, error) {
	for _, level := range []Level{p.BindTo, p.OrderOver} {
		if level != "" && p.Bind != BindNever && len(h.objects(level)) == 0 {
			return capacity{}, h.lacks(level)
		}
	}
	r, err := p.Layout.capacity(h, p)
	if unit := p.Rules.SlotUnit; unit != "" {
		r.slots = max(len(h.Topology.Objects(unit, cmp.Or(h.Cgroup, h.Topology.All())))-h.slotsTaken(), 0)
		if p.balanced() {
			r.byDefault = unlimited
		}
	}
	if h.Slots > 0 {
		r.slots = max(min(h.Slots, MaxRanks)-h.slotsTaken(), 0)
	}
	if h.MaxSlots > 0 {
		r.most = min(r.most, max(h.MaxSlots-h.slotsTaken(), 0))
	}
	if p.PerNode > 0 {
		r.setPattern(p.PerNode)
	}
	return r, err
}

// freeSlots counts a slot for each CPU, less the slots that the ranks of earlier programs have taken.
func (h *host) freeSlots(unit Level) int { return max(len(h.objects(unit))-len(h.ranks), 0) }

// defaultCount returns how many ranks a host gets if the program has no rank count: what a count per node or per object
// asks for, or else one for each slot.
func defaultCount(s *share) int { return cmp.Or(s.pattern, min(s.slots, s.most, s.byDefault)) }

// distribute gives a program's ranks to the nodes. It fills the slots first, and goes past them only if the job may
// oversubscribe. It reports whether they fit.
func (m *mapper) distribute(id AppID, shares []*share, d deal) bool {
	p := &m.request.Apps[id].Policy
	left := p.distributeInSlots(shares, d)
	if m.request.Oversubscribe {
		left = distributeCyclic(shares, left, d.pastSlots, func(*share) int { return 1 })
	}
	if p.EveryNode {
		giveEveryNodeARank(shares, d.inSlots)
	}
	for _, s := range shares {
		// Ranks that outnumber the node's CPUs are left unbound later. Here the node has a CPU for each rank, but the
		// layout's counts suit its objects badly. That needs Oversubscribe, and ranks then share their objects' CPUs.
		if p.Bind != BindIfRoom || s.ranks <= s.fit || s.ranks > s.freeUnits {
			continue
		}
		if !m.request.Oversubscribe {
			return false
		}
		overloading := *p
		overloading.Bind = BindOverloading
		overloaded, _ := p.Layout.capacity(m.knownPart(s.host, id), &overloading) // update has returned any error
		s.fit = overloaded.fit
	}
	return left == 0
}

// newDeal chooses the limits for a program's ranks, given the room that its nodes have under each. A node's CPUs limit
// its share if the ranks must be bound, or if there are enough CPUs to bind them all.
func (m *mapper) newDeal(id AppID, ranks int, room func(rankLimit) int) deal {
	p, d := &m.request.Apps[id].Policy, deal{ranks: ranks, inSlots: boundInSlots, pastSlots: anyPastSlots}
	switch {
	case p.Bind == BindAlways || p.Bind == BindOverloading:
		d.pastSlots = boundPastSlots
	case p.Bind == BindNever || p.Rules.Limit == SlotsOnly || ranks > room(boundInSlots):
		d.inSlots = anyInSlots
	case p.Rules.Limit == SlotsAndUnits && ranks <= room(unitsInSlots):
		d.inSlots = unitsInSlots
	}
	if m.request.Oversubscribe && p.Rules.Limit == PatternOnly {
		d.inSlots = d.pastSlots
	}
	return d
}

// followSequence puts each rank on the node that a sequence names for it.
func (m *mapper) followSequence(id AppID, shares []*share, sequence []NodeID) error {
	byNode := make(map[NodeID]*share, len(shares))
	for _, s := range shares {
		byNode[s.host.id] = s
	}
	for position, node := range sequence {
		if byNode[node] == nil {
			return fmt.Errorf("rank %d is listed for a node that its program may not use", m.placed+position)
		}
		byNode[node].positions = append(byNode[node].positions, position)
	}
	for i, s := range shares {
		if one, ranks := shares[i:i+1], len(s.positions); !m.distribute(id, one, m.newDeal(id, ranks, s.room)) {
			// A ShortageError is not wrapped, since its counts are of this one node and would mislead the caller.
			return fmt.Errorf("too many ranks are listed for %s: %s", s.host.Name, m.shortage(id, one, ranks).Error())
		}
	}
	return nil
}
