package picture

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/cpuindex"
	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Node is a machine and the ranks on it, planned or observed.
type Node struct {
	Topology *placement.Topology
	// Ranks are in the order of their ids.
	Ranks    []RankCPUs
	Excluded []placement.Exclusion
}

// Title names a node, and counts what it has.
func (n Node) Title(name string) string {
	return fmt.Sprintf("%s: %s, %s, %s", name, phrase.Count(len(n.Ranks), "rank"),
		phrase.Count(len(n.Topology.Cores), "core"), phrase.Count(len(n.Topology.HWThreads), "hwthread"))
}

// RankCPUs is the CPUs of one rank on a node.
type RankCPUs struct {
	ID placement.RankID
	// Mask is where the rank may run, and Owned is the part of it that is the rank's own. An unbound rank owns nothing.
	Mask, Owned cpuset.CPUs
	// Borrowable is what the other ranks of its group own, if it is in one that lends cores.
	Borrowable cpuset.CPUs
}

// A mark says what a hardware thread is used for, in a way that needs no colour.
type mark struct {
	label string
	style style
}

const (
	idleSign      = "."
	commonSign    = "~"
	sharedSign    = "+"
	contestedSign = "!"
	excludedSigns = "xyzwvuts"
)

func excludedSign(i int) string { return string(excludedSigns[i%len(excludedSigns)]) }

func (n Node) marks() map[cpuset.CPU]mark {
	inMasks, owners := map[cpuset.CPU]int{}, map[cpuset.CPU][]placement.RankID{}
	ranksWith := map[cpuset.CPUs]int{} // many ranks may have one wide mask
	for _, rank := range n.Ranks {
		ranksWith[rank.Mask]++
		for cpu := range rank.Owned.All() {
			owners[cpu] = append(owners[cpu], rank.ID)
		}
	}
	for mask, ranks := range ranksWith {
		for cpu := range mask.All() {
			inMasks[cpu] += ranks
		}
	}
	marks := map[cpuset.CPU]mark{}
	for _, cpu := range n.Topology.HWThreads {
		marks[cpu] = n.markOf(cpu, owners[cpu], inMasks[cpu])
	}
	return marks
}

func (n Node) markOf(cpu cpuset.CPU, owners []placement.RankID, inMasks int) mark {
	if len(owners) > 0 {
		label := strconv.Itoa(int(owners[0]))
		if len(owners) > 1 {
			label += contestedSign
		} else if inMasks > 1 {
			label += sharedSign
		}
		return mark{label, style{ownedTile, owners[0]}}
	}
	if inMasks > 0 {
		return mark{commonSign, style{role: commonTile}}
	}
	if i := slices.IndexFunc(n.Excluded, func(e placement.Exclusion) bool { return e.CPUs.Has(cpu) }); i >= 0 {
		return mark{excludedSign(i), style{role: excludedTile}}
	}
	return mark{idleSign, style{role: idleTile}}
}

// legend explains the signs that the node's picture uses.
func (p *Page) legend(n Node, marks map[cpuset.CPU]mark) {
	explain := func(sign string, role role, meaning string) {
		marked := func(cpu cpuset.CPU) bool { return strings.HasSuffix(marks[cpu].label, sign) }
		cpus := lists.Filter(n.Topology.HWThreads, marked)
		if len(cpus) > 0 {
			line := len(p.lines)
			p.put(line, span{2, sign, style{role: role}})
			for i, text := range wrap(printable(fmt.Sprintf("%s: %s", meaning, cpuset.Of(cpus...))), columns-5) {
				p.put(line+i, span{5, text, style{role: caption}})
			}
		}
	}
	explain(sharedSign, body, "owned by the rank shown, and in other ranks' masks too")
	explain(contestedSign, body, "owned by several ranks, of which the first is shown")
	explain(commonSign, commonTile, "open to unbound ranks or a wider mask, owned by none")
	explain(idleSign, idleTile, "idle")
	for i, exclusion := range n.Excluded {
		explain(excludedSign(i), excludedTile, "excluded by "+exclusion.By)
	}
	var remote []cpuset.NUMANode
	for _, numa := range n.Topology.NUMANodes {
		if numa.CPUs.Empty() {
			remote = append(remote, numa.ID)
		}
	}
	if len(remote) > 0 {
		p.paragraph(2, fmt.Sprintf("memory without CPUs: NUMA %s", cpuset.Of(remote...)), caption)
	}
}

// A section is cores that have the same package and the same memory.
type section struct {
	title string
	cores [][]cpuset.CPU
}

// packages divides a node's cores by package, and then by their local memory. The cores that are in no package are
// grouped as if they were in one.
func packages(t *placement.Topology) (packages [][]section) {
	packageOf := cpuindex.New(t.Packages).First
	cpusOf := func(core cpuset.CPUs) []cpuset.CPU { return slices.Collect(core.All()) }
	for _, inPackage := range lists.GroupBy(t.Cores, packageOf) {
		var sections []section
		for i, cores := range lists.GroupBy(inPackage, t.LocalMemory) {
			var title []string
			if id := packageOf(cores[0]); i == 0 && id >= 0 {
				title = append(title, fmt.Sprint("package ", id))
			}
			if memory := t.LocalMemory(cores[0]); !memory.Empty() {
				title = append(title, "NUMA "+memory.String())
			}
			sections = append(sections, section{strings.Join(title, ", "), lists.Map(cores, cpusOf)})
		}
		packages = append(packages, sections)
	}
	return packages
}
