package placement

import (
	"cmp"
	"errors"
	"fmt"

	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// Map plans a job. It does not change the request, and the same request always gives the same plan.
//
// A request that is invalid or cannot be met gives an error, which is a *[ShortageError] if the nodes have too little
// room for the ranks. A request that can be met only with a compromise, such as idle or shared CPUs, gives a plan with
// [Plan.Warnings] or [Plan.Advice].
func Map(request Request) (*Plan, error) {
	request, err := request.withDefaults()
	if err != nil {
		return nil, err
	}
	alone, err := (&mapper{request: request}).run()
	if err != nil {
		return nil, err
	}
	return avoidLeases(request, alone)
}

// errInvalidPlan means a bug in this package, and not a bad request.
var errInvalidPlan = errors.New("the planner made an invalid plan")

// A mapper holds a plan while it is being built.
type mapper struct {
	request Request
	// By default the job is planned as if it were alone. avoidLeases and avoidGPUs keep it off the CPUs and the GPUs
	// that other jobs have leased, and conflicts holds the leases that it is known not to be able to avoid.
	avoidLeases, avoidGPUs bool
	conflicts              map[NodeID][]Lease

	hosts  []*host
	placed int // how many ranks have been placed so far
	// rosters is indexed by AppID. filled lists, program by program, the nodes that have got ranks, and previous holds
	// the shares of the latest program.
	rosters  []*roster
	filled   []NodeID
	previous []*share
	// idle has the rosters that are kept for a later program.
	idle []*roster
	// ownSets says that some program has a Selection of its own, and parts caches the views of those selections.
	ownSets bool
	parts   map[partKey]*view
	online  onlineCPUs
}

func (m *mapper) run() (*Plan, error) {
	if err := m.findUsableCPUs(); err != nil {
		return nil, err
	}
	m.rosters = rostersOf(m.request.Apps)
	for app := range m.request.Apps {
		if err := m.place(AppID(app)); err != nil {
			return nil, err
		}
	}
	if err := m.divideGPUTotal(); err != nil {
		return nil, err
	}
	itself := func(h *host) *host { return h }
	for _, alike := range groupAlike(m.hosts, itself, func(h *host) int { return h.gpusOfTotal }) {
		if err := m.finish(alike[0]); err != nil {
			return nil, err
		}
	}
	plan := m.plan()
	if err := plan.check(); err != nil {
		return nil, fmt.Errorf("%w: %w", errInvalidPlan, err)
	}
	return plan, nil
}

// finish takes a node that has all its ranks through the last steps: it settles each rank's mask, the CPUs that the
// rank owns, its GPUs and its memory.
func (m *mapper) finish(h *host) error {
	if len(h.ranks) == 0 {
		return nil
	}
	for local, r := range h.ranks {
		r.ID = h.ids[local] // so that errors can name the rank
	}
	h.settle()
	if m.ownSets {
		h.keepToOwnSets()
	}
	balanced := m.request.Apps[0].Policy.balanced()
	if err := m.applyGPUUse(h, balanced); err != nil {
		return err
	}
	hasGPUs := h.gpusWanted() > 0
	gpusFirst := hasGPUs && balanced
	if gpusFirst {
		h.spreadGPUs()
		if !h.outOfCPUs {
			gpusFirst = m.followGPUsIfRoom(h)
		}
	}
	switch leased := lists.Filter(m.conflicts[h.id], Lease.hasCPUs); {
	case balanced && h.keepsToGrant():
		h.shareThreads(min(h.Granted, cmp.Or(h.quotaThreads(), unlimited)))
	case balanced && h.quotaThreads() > 0:
		h.shareQuota()
	case len(leased) > 0:
		h.shareLeasedCPUs(leased, balanced)
	}
	m.bind(h)
	if err := h.trimMasks(); err != nil {
		return err
	}
	h.assignOwnership()
	if hasGPUs && !gpusFirst {
		h.giveNearestGPUs()
	}
	h.reviewGPUs()
	m.showMoreGPUs(h)
	h.warnOfLeasedGPUs(m.conflicts[h.id])
	h.adviseOfThrottling()
	return m.placeMemory(h)
}

// A host is a node that is being filled with ranks.
type host struct {
	Node
	*load
	id NodeID
	// ids holds the id that each of the load's ranks has on this host, since other hosts may share the load.
	ids []RankID
	// gpusOfTotal is the host's part of GPUUse.Total.
	gpusOfTotal int
	// whole is the whole node, if this host is only the part of it that one program may use.
	whole *host
}

// A mappedRank is a rank together with the working state that the plan does not keep.
type mappedRank struct {
	Rank
	// given are the CPUs that the layout chose for the rank, before Policy.BindTo widens its mask.
	given cpuset.CPUs
	// within is the CPU set of the rank's program, if any program has a Selection of its own.
	within cpuset.CPUs
	// object is the index of the object from which the layout took the given CPUs.
	object int
	// position is the rank's place in its program's sequence, or -1.
	position int
	// threadsWanted is the thread count that a balanced layout tries to give CPUs for.
	threadsWanted int
	// gpus is how many devices the rank is to get.
	gpus    int
	sortKey sortKey
}

// taken returns the CPUs that ranks have been given so far.
func (h *host) taken() cpuset.CPUs {
	return cpuset.Join(lists.Map(h.ranks, func(r *mappedRank) cpuset.CPUs { return r.given })...)
}

// place takes one program through three steps: which node each rank goes to, which CPUs it gets there, and which number
// it has.
func (m *mapper) place(id AppID) error {
	app := &m.request.Apps[id]
	defer m.release(m.rosters[id])
	shares, err := m.shareOut(id, m.rosters[id])
	if err != nil {
		return err
	}
	type outcome struct {
		ranks, fit int
		pins       string
	}
	pins, _ := app.Policy.Layout.(Pins)
	outcomeOf := func(s *share) outcome { return outcome{s.ranks, s.fit, pins.key(s.positions)} }
	for _, alike := range groupAlike(shares, func(s *share) *host { return s.host }, outcomeOf) {
		if err := m.fill(id, alike[0]); err != nil {
			return err
		}
	}
	if len(app.Sequence) > 0 {
		m.numberInSequence(shares)
	} else {
		m.numberInRounds(shares)
	}
	for _, s := range shares {
		m.filled = append(m.filled, s.host.id)
	}
	m.previous = shares
	return nil
}

// fill puts a share's ranks on its node, in the order of their ids.
func (m *mapper) fill(id AppID, s *share) error {
	app := &m.request.Apps[id]
	part := m.knownPart(s.host, id)
	added, err := part.addRanks(s, id, &app.Policy)
	if err != nil {
		return err
	}
	added = part.passOn(added)
	if len(app.Sequence) == 0 {
		s.host.order(&app.Policy, added)
	}
	return nil
}

// addRanks adds a share's ranks to the host, gives them CPUs if they fit, and returns them.
func (h *host) addRanks(s *share, app AppID, p *Policy) (added []*mappedRank, err error) {
	for i := range s.ranks {
		added = append(added, &mappedRank{Rank: Rank{App: app, Unit: p.Unit}, position: -1, gpus: p.GPUs})
		if s.positions != nil {
			added[i].position = s.positions[i]
		}
	}
	h.ranks = append(h.ranks, added...)
	if s.ranks > s.fit {
		h.outOfCPUs = h.outOfCPUs || p.Bind != BindNever
	} else {
		err = p.Layout.assign(h, p, added)
	}
	if p.Bind == BindNever || p.OrderOver != "" || h.whole != nil { // a part of a node is gone after this program
		h.settle()
	}
	if p.Bind == BindNever {
		for _, r := range added {
			r.given = cpuset.CPUs{} // the layout was needed only to number the ranks
		}
	}
	return h.ranks[len(h.ranks)-s.ranks:], err
}

func (m *mapper) plan() *Plan {
	warnings, advice := gatherRemarks(m.hosts)
	plan := &Plan{Ranks: make([]Rank, m.placed), Warnings: warnings, Advice: append(advice, m.coreKindAdvice()...)}
	for _, h := range m.hosts {
		node := h.Node
		node.Topology = m.request.Nodes[h.id].Topology // including the GPUs that other jobs hold
		plan.Nodes = append(plan.Nodes, PlannedNode{node, h.usable, h.excluded, h.oversubscribed()})
		for local, r := range h.ranks {
			rank := r.Rank
			rank.ID, rank.Node, rank.LocalRank = h.ids[local], h.id, local
			plan.Ranks[rank.ID] = rank
		}
	}
	return plan
}

func (h *host) oversubscribed() bool {
	unbound := len(h.ranks) > 0 && h.ranks[0].Binding != Bound
	return h.outOfCPUs || h.shared || h.contended || unbound && len(h.ranks) > len(h.objects(h.ranks[0].Unit))
}
