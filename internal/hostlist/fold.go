package hostlist

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
)

// This file writes lists as Slurm does.

// FoldCounts writes 3 2 2 as "3,2(x2)".
func FoldCounts(counts []int) string {
	var items []string
	for len(counts) > 0 {
		n := runLength(len(counts), func(i int) bool { return counts[i] == counts[0] })
		item := strconv.Itoa(counts[0])
		if n > 1 {
			item += fmt.Sprintf("(x%d)", n)
		}
		items, counts = append(items, item), counts[n:]
	}
	return strings.Join(items, ",")
}

func stemOf(name string) string { return strings.TrimRight(name, "0123456789") }

// Compare puts names in the order in which they fold best: n9 n10 rack1.
func Compare(a, b string) int {
	return cmp.Or(cmp.Compare(stemOf(a), stemOf(b)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// Fold writes n1 n2 n4 as "n[1-2,4]", and keeps their order.
func Fold(names []string) string {
	var items []string
	for len(names) > 0 {
		item, stem := names[0], stemOf(names[0])
		n := runLength(len(names), func(i int) bool {
			return stemOf(names[i]) == stem && names[i] != stem && names[0] != stem
		})
		if n > 1 {
			item = stem + "[" + foldNumbers(names[:n], len(stem)) + "]"
		}
		items, names = append(items, item), names[n:]
	}
	return strings.Join(items, ",")
}

// foldNumbers joins the numbers that start at an index of each name into ranges.
func foldNumbers(names []string, start int) string {
	var items []string
	for len(names) > 0 {
		item := names[0][start:]
		first, err := strconv.Atoi(item)
		n := runLength(len(names), func(i int) bool {
			return err == nil && names[i][start:] == fmt.Sprintf("%0*d", len(item), first+i)
		})
		if n > 1 {
			item += "-" + names[n-1][start:]
		}
		items, names = append(items, item), names[n:]
	}
	return strings.Join(items, ",")
}

// runLength returns the length of the run that starts at the first item.
func runLength(items int, continues func(i int) bool) int {
	n := 1
	for n < items && continues(n) {
		n++
	}
	return n
}
