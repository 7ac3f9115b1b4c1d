package direct

import (
	"slices"
	"strings"
	"testing"

	"gorun/internal/hostlist"
)

func TestOnlyAMapThatSlurmWouldMakeGoesWithoutAList(t *testing.T) {
	for _, test := range []struct {
		hosts   string
		cpus    [3]int
		inexact bool
		want    string
	}{
		{"aabbcc", [3]int{8, 8, 8}, false, "block,nopack"},
		{"aaabbcc", [3]int{8, 8, 8}, false, "block,nopack"},
		{"aaabbbc", [3]int{8, 8, 8}, false, "plane=3"},
		{"abcabca", [3]int{8, 8, 8}, false, "cyclic"},
		{"aaaabbc", [3]int{4, 2, 1}, false, "block,nopack"},
		{"aaaabbc", [3]int{4, 2, 1}, true, ""},
		{"aaaabbc", [3]int{4, 4, 4}, false, ""},
		{"abcabaa", [3]int{4, 2, 1}, false, "cyclic"},
		{"aabbcc", [3]int{1, 1, 1}, false, "block,nopack"},
		{"aabbcc", [3]int{8, 1, 1}, false, ""},
		{"aabbcc", [3]int{}, false, "block,nopack"},
		{"bbaacc", [3]int{8, 8, 8}, false, ""},
	} {
		hosts, most := strings.Split(test.hosts, ""), 0
		var nodes []hostlist.Entry
		for i, name := range slices.Compact(slices.Sorted(slices.Values(hosts))) {
			nodes = append(nodes, hostlist.Entry{Name: name, Slots: test.cpus[i]})
			most = max(most, strings.Count(test.hosts, name))
		}
		if got := distributionOf(hosts, nodes, most, test.inexact); got != test.want {
			t.Errorf("%+v: got %q", test, got)
		}
	}
}
