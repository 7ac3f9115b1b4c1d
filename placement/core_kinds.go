package placement

import (
	"fmt"

	"gorun/internal/lists"
	"gorun/placement/cpuset"
)

// A CoreKind tells apart the cores of a processor that mixes fast cores with low-power ones. On a processor whose cores
// are all alike, they count as performance cores.
type CoreKind string

// These are the kinds of core. AllCores stands for both of the others.
const (
	AllCores         CoreKind = ""
	PerformanceCores CoreKind = "performance"
	EfficiencyCores  CoreKind = "efficiency"
)

// KindOf returns the kind of the cores that cpus are on, or [AllCores] if they are on both kinds.
func (t *Topology) KindOf(cpus cpuset.CPUs) CoreKind {
	switch {
	case !cpus.Overlaps(t.Efficiency):
		return PerformanceCores
	case cpus.Within(t.Efficiency):
		return EfficiencyCores
	default:
		return AllCores
	}
}

func (v *view) ofKind(kind CoreKind, node string) (*view, error) {
	usable := v.usable
	if kind != AllCores {
		ofKind := func(thread cpuset.CPUs) bool { return v.topology.KindOf(thread) == kind }
		usable = cpuset.Join(lists.Filter(v.objects(HWThread), ofKind)...)
	}
	if usable.Empty() {
		return nil, fmt.Errorf("there is no %s core to use: %s has %s", kind, node, v.describe(Core))
	}
	return v.restrictTo(usable, "the core kind"), nil
}

// coreKindAdvice says if the job runs on both kinds of core. It looks at the whole job and not at each node, since
// ranks on different nodes wait for each other too.
func (m *mapper) coreKindAdvice() (advice []string) {
	var seen CoreKind
	for _, h := range m.hosts {
		for _, r := range h.ranks {
			kind := h.Topology.KindOf(r.Mask)
			if kind == AllCores || seen != "" && kind != seen {
				return []string{"the ranks run on both performance and efficiency cores, " +
					"and the slower ones hold the others up; --core-kind picks one kind"}
			}
			seen = kind
		}
	}
	return nil
}
