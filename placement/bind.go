package placement

import (
	"cmp"
	"slices"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement/cpuset"
)

const sharedCPUs = "some CPUs are given to more than one rank, which must take turns on them"

// bind turns the CPUs that each rank was given into its mask.
func (m *mapper) bind(h *host) {
	var given cpuset.CPUs
	reviewed := AppID(-1)
	for _, r := range h.ranks {
		p := &m.request.Apps[r.App].Policy
		switch {
		case r.Binding == UnboundByShortage:
		case p.Bind == BindNever:
			r.Binding, r.Mask = UnboundByRequest, h.usable
		case p.Bind == BindIfRoom && h.outOfCPUs:
			h.unbind(r, 1)
			h.advise("there are too few CPUs to give each rank its own, so ranks are unbound and share " +
				phrase.Count(len(h.objects(r.Unit)), string(r.Unit)))
		default:
			r.Mask = cmp.Or(r.Mask, r.given)
			if p.BindTo != "" {
				r.Mask = h.level(p.BindTo).Widen(r.Mask)
			}
			h.shared = h.shared || r.given.Overlaps(given)
			given = given.Union(r.given)
			if reviewed != r.App {
				h.reviewLayout(p.Layout)
				reviewed = r.App
			}
		}
	}
	if h.shared {
		h.advise(sharedCPUs)
	}
}

func (h *host) unbind(r *mappedRank, threads int) {
	r.Binding, r.Mask, r.Threads = UnboundByShortage, h.usable, threads
}

func (h *host) reviewLayout(layout Layout) {
	switch layout.(type) {
	case Balanced:
		h.adviseOfStraddling(Package, NUMA)
		h.adviseOfIdleCPUs()
	case RoundRobin:
		if h.listed == nil {
			h.adviseOfStraddling(Package)
		}
	}
}

// adviseOfStraddling names the first of the levels whose objects some rank straddles.
func (h *host) adviseOfStraddling(levels ...Level) {
	for _, level := range levels {
		if slices.ContainsFunc(h.ranks, func(r *mappedRank) bool { return h.level(level).Straddles(r.given) }) {
			h.advise("some ranks have CPUs in more than one " + string(level) + ", so part of their memory is remote")
			return
		}
	}
}

// byMask groups the host's bound ranks by their masks.
func (h *host) byMask() [][]*mappedRank {
	bound := lists.Filter(h.ranks, func(r *mappedRank) bool { return r.Binding == Bound && !r.Mask.Empty() })
	return lists.GroupBy(bound, func(r *mappedRank) cpuset.CPUs { return r.Mask })
}

// assignOwnership decides which CPUs each bound rank owns. A rank owns the whole of a mask that is its alone, and an
// equal part of a mask that other ranks have too. Where masks overlap only in part, it owns the CPUs that it was given.
func (h *host) assignOwnership() {
	groups := h.byMask()
	var seen, overlap cpuset.CPUs
	for _, ranks := range groups {
		overlap = overlap.Union(seen.Intersect(ranks[0].Mask))
		seen = seen.Union(ranks[0].Mask)
	}
	for _, ranks := range groups {
		switch first := ranks[0]; {
		case first.Mask.Overlaps(overlap):
			for _, r := range ranks {
				r.Owned = r.given
			}
		case len(ranks) == 1:
			first.Owned = first.Mask
		default:
			for i, part := range h.equalParts(first.Mask, len(ranks), first.Unit, first.Threads) {
				ranks[i].Owned = part
			}
		}
	}
}

// equalParts cuts a mask into n parts. The parts consist of whole units, or of hardware threads if parts of whole units
// would be too small for a rank's threads. Parts repeat only when the mask has fewer than n hardware threads.
func (v *view) equalParts(mask cpuset.CPUs, n int, unit Level, threads int) []cpuset.CPUs {
	parts := make([]cpuset.CPUs, n)
	units := v.level(unit).Split(mask)
	size := len(units) / n
	for i := range parts {
		parts[i] = cpuset.Join(units[i*size : (i+1)*size]...)
	}
	if size > 0 && (parts[0].Len() >= threads || mask.Len()/n < threads) {
		return parts
	}
	units = v.level(HWThread).Split(mask)
	size = max(len(units)/n, 1)
	for i := range parts {
		// The parts are spaced out, so that no core is left idle while another serves two ranks.
		parts[i] = cpuset.Join(units[i*len(units)/n:][:size]...)
	}
	return parts
}
