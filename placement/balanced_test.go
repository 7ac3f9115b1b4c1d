package placement_test

import (
	"regexp"
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"gorun/internal/testutil/testmachine"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func TestBalancedKeepsItsRules(t *testing.T) {
	forEveryPlan(t, drawBalancedNode, sharesAreEqualAndAsLargeAsTheDomainsAllow, ranksAreSpreadOverDomainsInOrder,
		straddledMemoryIsPointedOut, idleCPUsComeWithCountsThatFillTheNode)
}

func drawBalancedNode(t *rapid.T) placement.Request {
	node, unit := testmachine.Irregular(t), units.Draw(t, "unit")
	ranks := rapid.IntRange(1, len(node.Topology.Objects(unit, node.Allowed))).Draw(t, "ranks")
	return balancedRequest(node, unit, ranks, seldom.Draw(t, "threads"))
}

func balancedRequest(node placement.Node, unit placement.Level, ranks, threads int) placement.Request {
	policy := placement.Policy{Unit: unit, Layout: placement.Balanced{Threads: threads}}
	return placement.Request{Nodes: []placement.Node{node}, Apps: []placement.App{{Ranks: ranks, Policy: policy}}}
}

// domains holds the objects of each level that covers a node, outermost first.
type domains [][]cpuset.CPUs

func domainsOf(node placement.Node) (d domains) {
	for _, level := range []placement.Level{placement.Package, placement.NUMA, placement.L3Cache} {
		if objects := node.Topology.Objects(level, node.Allowed); cpuset.Join(objects...) == node.Allowed {
			d = append(d, objects)
		}
	}
	return d
}

func (d domains) straddledBy(mask cpuset.CPUs) bool {
	return slices.ContainsFunc(slices.Concat(d...), func(object cpuset.CPUs) bool {
		return mask.Overlaps(object) && !mask.Within(object) && !object.Within(mask)
	})
}

// capacity counts the runs of size CPUs that can be had without straddling.
func (d domains) capacity(cpus []cpuset.CPUs, size int) (capacity int) {
	for len(cpus) >= size {
		if d.straddledBy(cpuset.Join(cpus[:size]...)) {
			cpus = cpus[1:]
		} else {
			capacity, cpus = capacity+1, cpus[size:]
		}
	}
	return capacity
}

func straddles(d domains, plan *placement.Plan) bool {
	return slices.ContainsFunc(plan.Ranks, func(r placement.Rank) bool { return d.straddledBy(r.Mask) })
}

func sharesAreEqualAndAsLargeAsTheDomainsAllow(t *rapid.T, request placement.Request, plan *placement.Plan) {
	node, app := request.Nodes[0], request.Apps[0]
	cpus, d := node.Topology.Objects(app.Policy.Unit, node.Allowed), domainsOf(node)
	size := len(node.Topology.Objects(app.Policy.Unit, plan.Ranks[0].Mask))
	for _, rank := range plan.Ranks {
		if got := len(node.Topology.Objects(app.Policy.Unit, rank.Mask)); got != size || rank.Owned != rank.Mask {
			t.Fatalf("rank %d has %d CPUs and owns %q, and rank 0 has %d", rank.ID, got, rank.Owned, size)
		}
	}
	even, straddled := len(cpus)/app.Ranks, straddles(d, plan)
	if straddled && d.capacity(cpus, size) >= app.Ranks {
		t.Fatalf("%q straddle %v for no reason", sortedMasks(plan), d)
	}
	if threads := app.Policy.Layout.(placement.Balanced).Threads; threads > 0 && threads <= even {
		if size != threads {
			t.Fatalf("ranks of %d threads have %d CPUs", threads, size)
		}
		return
	}
	if 4*size < 3*even || straddled && size != even {
		t.Fatalf("ranks have %d CPUs, and an even share is %d", size, even)
	}
	for better := even; 4*better >= 3*even && (straddled || better > size); better-- {
		if d.capacity(cpus, better) >= app.Ranks {
			t.Fatalf("the masks are %q, though ranks of %d CPUs fit %v", sortedMasks(plan), better, d)
		}
	}
}

func ranksAreSpreadOverDomainsInOrder(t *rapid.T, request placement.Request, plan *placement.Plan) {
	node, unit := request.Nodes[0], request.Apps[0].Policy.Unit
	d, size := domainsOf(node), len(node.Topology.Objects(unit, plan.Ranks[0].Mask))
	if straddles(d, plan) {
		return
	}
	var spread func(within cpuset.CPUs, inner domains)
	spread = func(within cpuset.CPUs, inner domains) {
		masks := masksWithin(t, plan, within)
		if len(inner) == 0 {
			first := node.Topology.Objects(unit, within)[:len(masks)*size]
			if cpuset.Join(masks...) != cpuset.Join(first...) {
				t.Fatalf("%v are not the first CPUs of %s", masks, within)
			}
			return
		}
		counts, spare := []int{}, []bool{}
		for _, object := range inner[0] {
			part := object.Intersect(within)
			if cpus := node.Topology.Objects(unit, part); len(cpus) >= size {
				count := len(masksWithin(t, plan, part))
				counts, spare = append(counts, count), append(spare, count < d.capacity(cpus, size))
				spread(part, inner[1:])
			}
		}
		for i, count := range counts {
			if spare[i] && (slices.Max(counts[i:]) > count || slices.Max(counts) > count+1) {
				t.Fatalf("the domains in %s have %v ranks, and domain %d has room for more", within, counts, i)
			}
		}
	}
	spread(node.Allowed, d)
}

// masksWithin returns the masks that lie in a domain, whose ranks must be consecutive.
func masksWithin(t *rapid.T, plan *placement.Plan, domain cpuset.CPUs) (masks []cpuset.CPUs) {
	for i, rank := range plan.Ranks {
		if !rank.Mask.Within(domain) {
			continue
		}
		if masks != nil && !plan.Ranks[i-1].Mask.Within(domain) {
			t.Fatalf("rank %d is in %s, apart from the ranks before it there", i, domain)
		}
		masks = append(masks, rank.Mask)
	}
	return masks
}

func straddledMemoryIsPointedOut(t *rapid.T, request placement.Request, plan *placement.Plan) {
	node := request.Nodes[0]
	memory := domains{node.Topology.Objects(placement.Package, node.Allowed),
		node.Topology.Objects(placement.NUMA, node.Allowed)}
	if straddles(memory, plan) != says(plan, "memory is remote") {
		t.Fatalf("the masks are %q on %v, and the advice is %q", sortedMasks(plan), memory, plan.Advice)
	}
}

var advice = regexp.MustCompile(`leave (\d+) of .* idle; \D*(.*) ranks? (?:of (\d+) threads? )?would fill`)

func idleCPUsComeWithCountsThatFillTheNode(t *rapid.T, request placement.Request, plan *placement.Plan) {
	node, unit := request.Nodes[0], request.Apps[0].Policy.Unit
	idle := len(node.Topology.Objects(unit, idleIn(plan)))
	var said []string
	if at := slices.IndexFunc(plan.Advice, advice.MatchString); at >= 0 {
		said = advice.FindStringSubmatch(plan.Advice[at])
	}
	if idle == 0 && said == nil {
		return
	}
	if said == nil || said[1] != strconv.Itoa(idle) {
		t.Fatalf("%d CPUs are idle, and the advice is %q", idle, plan.Advice)
	}
	threads, _ := strconv.Atoi(said[3])
	for _, count := range regexp.MustCompile(`\d+`).FindAllString(said[2], -1) {
		ranks, _ := strconv.Atoi(count)
		advised, err := placement.Map(balancedRequest(node, unit, ranks, threads))
		if err != nil || !idleIn(advised).Empty() {
			t.Fatalf("after %q, %d ranks give %v, %v", plan.Advice, ranks, advised, err)
		}
	}
}

func idleIn(plan *placement.Plan) cpuset.CPUs {
	idle := plan.Nodes[0].Usable
	for _, rank := range plan.Ranks {
		idle = idle.Minus(rank.Mask)
	}
	return idle
}
