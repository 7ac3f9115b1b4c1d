package kept

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/placement"
	"gorun/placement/cpuset"
)

// A topology is written as a line for each object, such as "core 0,12" or "numa 0-5,12-17 0". General encodings such as
// gob and JSON take longer to set themselves up than the cache saves on a small machine.

// levels returns, by their names in the file, the topology's levels whose objects are plain sets of CPUs.
func levels(t *placement.Topology) map[string]*[]cpuset.CPUs {
	return map[string]*[]cpuset.CPUs{
		"core": &t.Cores, "l1": &t.L1Caches, "l2": &t.L2Caches, "l3": &t.L3Caches, "die": &t.Dies,
		"package": &t.Packages,
	}
}

const (
	threadKind     = "hwthread"
	efficiencyKind = "efficiency"
	numaKind       = "numa"
	emptyNUMAKind  = "numa-without-memory"
)

func encode(t *placement.Topology) (text []byte) {
	for _, cpu := range t.HWThreads {
		text = fmt.Appendln(text, threadKind, cpu)
	}
	for kind, level := range levels(t) {
		for _, cpus := range *level {
			text = fmt.Appendln(text, kind, cpus)
		}
	}
	for _, node := range t.NUMANodes {
		kind := numaKind
		if node.Denied {
			kind = emptyNUMAKind
		}
		text = fmt.Appendln(text, kind, node.CPUs, node.ID)
	}
	return fmt.Appendln(text, efficiencyKind, t.Efficiency)
}

func decode(text string) (*placement.Topology, error) {
	t := &placement.Topology{}
	lists := levels(t)
	for line := range strings.Lines(text) {
		kind, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		list, number, _ := strings.Cut(rest, " ")
		cpus, err := cpuset.Parse[cpuset.CPU](list)
		switch {
		case err != nil:
		case lists[kind] != nil:
			*lists[kind] = append(*lists[kind], cpus)
		case kind == threadKind:
			t.HWThreads = slices.AppendSeq(t.HWThreads, cpus.All())
		case kind == efficiencyKind:
			t.Efficiency = cpus
		case kind == numaKind || kind == emptyNUMAKind:
			var id uint64
			id, err = strconv.ParseUint(number, 10, 16)
			node := placement.NUMANode{ID: cpuset.NUMANode(id), CPUs: cpus, Denied: kind == emptyNUMAKind}
			t.NUMANodes = append(t.NUMANodes, node)
		default:
			err = errors.New("no such kind")
		}
		if err != nil {
			return nil, fmt.Errorf("the line %q: %w", line, err)
		}
	}
	return t, nil
}
