package picture

import "gorun/placement/cpuset"

// groupMarks gives the CPUs of ranks that lend to each other one letter, in the colour of the first of those ranks.
func (n Node) groupMarks() map[cpuset.CPU]mark {
	marks, seen := map[cpuset.CPU]mark{}, map[cpuset.CPUs]bool{}
	for _, rank := range n.Ranks {
		if group := rank.Owned.Union(rank.Borrowable); !rank.Borrowable.Empty() && !seen[group] {
			m := mark{letters(len(seen)), style{ownedTile, rank.ID}}
			seen[group] = true
			for cpu := range group.All() {
				marks[cpu] = m
			}
		}
	}
	return marks
}

// letters counts from A to Z, and on from AA.
func letters(i int) string {
	if i < 0 {
		return ""
	}
	return letters(i/26-1) + string(rune('A'+i%26))
}

func (g grid) groupTile(cpu cpuset.CPU) mark {
	if m, lent := g.groups[cpu]; lent {
		return m
	}
	return mark{"-", style{role: caption}}
}
