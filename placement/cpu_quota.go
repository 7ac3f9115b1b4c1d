package placement

import (
	"cmp"
	"fmt"

	"gorun/internal/lists"
	"gorun/internal/phrase"
)

// quotaThreads returns how many threads the node's CPU quota can keep busy, or 0 if there is no quota or it covers all
// the usable hardware threads. It rounds down, since one throttled thread stalls its whole team.
func (h *host) quotaThreads() int {
	if h.CPUQuota <= 0 || h.CPUQuota >= float64(h.usable.Len()) {
		return 0
	}
	return max(int(h.CPUQuota), 1)
}

func (h *host) shareQuota() {
	h.shareThreads(h.quotaThreads())
	h.advise(fmt.Sprintf("the cgroup's quota is %.4g of %s, so ranks are unbound and share it",
		h.CPUQuota, phrase.Count(h.usable.Len(), "CPU")))
}

// keepsToGrant reports whether the ranks are to share the CPUs that a scheduler has granted. They are if the grant is
// less than the node, no mask or cgroup says which CPUs it means, and the ranks ask for no more than it. Ranks without
// a thread count keep to the grant even if they outnumber it, unless they would fill the node.
func (h *host) keepsToGrant() bool {
	wanted, flexible := h.threadsWanted()
	least, cores := wanted+flexible, len(h.objects(Core))
	shared := h.Granted > 0 && h.Granted < cores && len(h.excluded) == 0
	return shared && (least <= h.Granted || flexible > 0 && least < cores)
}

// shareThreads unbinds a balanced job's ranks, and divides a total of threads among the ranks that have no count. If
// the ranks were bound, every container or batch job on the host would pick the same cores.
func (h *host) shareThreads(total int) {
	wanted, flexible := h.threadsWanted()
	spare := total - wanted
	for _, r := range h.ranks {
		threads := r.threadsWanted
		if threads == 0 {
			threads = max((spare+flexible-1)/flexible, 1)
			spare, flexible = spare-threads, flexible-1
		}
		h.unbind(r, threads)
	}
}

func (h *host) adviseOfThrottling() {
	if h.quotaThreads() == 0 {
		return
	}
	threads := lists.Sum(h.ranks, func(r *mappedRank) int { return cmp.Or(r.Threads, h.count(r.Unit, r.Owned), 1) })
	if threads > h.quotaThreads() {
		h.advise(fmt.Sprintf("the ranks' %d threads exceed the cgroup's quota of %.4g CPUs, "+
			"so the kernel will throttle them", threads, h.CPUQuota))
	}
}
