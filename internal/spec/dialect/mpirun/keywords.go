package mpirun

import (
	"maps"
	"slices"
	"strings"

	"gorun/internal/lists"
)

// The keywords of each place in a policy.
var (
	objectWords  = slices.Sorted(maps.Keys(objects))
	mapByWords   = slices.Concat(objectWords, []string{"ppr", "seq", "rankfile", "dist"})
	mapModifiers = []string{
		"pe", "pe-list", "ordered", "span", "hwtcpus", "corecpus", "oversubscribe", "nooversubscribe",
	}
	rankByWords   = slices.Concat(objectWords, []string{"fill", "span"})
	bindModifiers = []string{"ordered", "overload-allowed", "no-overload", "if-supported", "report"}
	bindToWords   = []string{"none", "hwthread", "core", "l1cache", "l2cache", "l3cache", "numa", "package", "socket"}
)

// inFull returns the only keyword that starts with a word, as Open MPI lets users shorten them, or else the word.
func inFull(word string, keywords []string) string {
	matches := lists.Filter(keywords, func(keyword string) bool { return strings.HasPrefix(keyword, word) })
	if word == "" || len(matches) != 1 {
		return word
	}
	return matches[0]
}

// modifierInFull is inFull for a modifier of --map-by, which may have a value.
func modifierInFull(modifier string) string {
	name, _, _ := strings.Cut(modifier, "=")
	return inFull(name, mapModifiers) + modifier[len(name):]
}

// hasModifier reports whether a value of --map-by has a modifier, in full or shortened.
func hasModifier(policy, modifier string) bool {
	return slices.Contains(lists.Map(policyWords(policy), modifierInFull), modifier)
}
