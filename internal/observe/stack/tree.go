package stack

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"gorun/internal/lists"
	"gorun/internal/phrase"
)

// The limits of a printed tree.
const (
	mostRows   = 200
	mostRanges = 16
	mostPlaces = 4
	// widest is the last column in which the list of ranks can start. Names from C++ can be far longer than that.
	widest = 72
)

// A node is one function, called from one place. Its ranks may be at different lines in it.
type node struct {
	label    string
	ranks    []RankState
	children []*node
}

// Lines draws the stacks as a tree, and marks the rarest branch. Ranks that have no stack are listed by their state.
func (s Snapshot) Lines() []string {
	roots := branches(lists.Filter(s.Groups, func(g Group) bool { return len(g.Frames) > 0 }), 0, false)
	unread := ranksOf(lists.Filter(s.Groups, func(g Group) bool { return len(g.Frames) == 0 }))
	label := func(r RankState) string { return printable(r.Program) + ": " + r.State }
	for _, alike := range lists.GroupBy(unread, label) {
		roots = append(roots, &node{label: label(alike[0]), ranks: alike})
	}
	d := drawing{}
	if len(unread) == 0 { // otherwise the rarest branch may be among the stacks that were not read
		d.odd = rarest(roots)
	}
	for _, root := range roots {
		d.add(root, "", "", 0)
	}
	return d.lines()
}

// branches returns the nodes for the groups' frames at a depth, those with the most ranks first. A node says where
// it was called if nameCaller is set, or if a sibling is the same function.
func branches(groups []Group, depth int, nameCaller bool) (nodes []*node) {
	type call struct{ from, title string }
	callOf := func(g Group) call {
		if depth == 0 {
			return call{title: g.Frames[0].title()}
		}
		return call{g.Frames[depth-1].place(), g.Frames[depth].title()}
	}
	deeper := lists.Filter(groups, func(g Group) bool { return len(g.Frames) > depth })
	calls := lists.GroupBy(deeper, callOf)
	sites := map[string]int{}
	for _, alike := range calls {
		sites[callOf(alike[0]).title]++
	}
	for _, alike := range calls {
		frames := lists.Map(alike, func(g Group) Frame { return g.Frames[depth] })
		slices.SortFunc(frames, func(a, b Frame) int { return cmp.Or(a.Line-b.Line, cmp.Compare(a.Offset, b.Offset)) })
		places := lists.Unique(lists.Map(frames, Frame.place))
		n := &node{label: frames[0].String(), ranks: ranksOf(alike)}
		listsAllLines := frames[0].Line > 0 && len(places) <= mostPlaces
		n.children = branches(alike, depth+1, len(places) > 1 && !listsAllLines)
		if frames[0].Line > 0 || frames[0].Function == "" {
			n.label += strings.TrimPrefix(phrase.Abridged(places, mostPlaces), places[0])
		}
		// A rank that loops in the function itself must not hide among those that have called further.
		if here := lists.Filter(alike, func(g Group) bool { return len(g.Frames) == depth+1 }); len(here) > 0 &&
			len(n.children) > 0 {
			n.children = append(n.children, &node{label: "(here)", ranks: ranksOf(here)})
			slices.SortStableFunc(n.children, mostRanksFirst)
		}
		if nameCaller || sites[callOf(alike[0]).title] > 1 {
			n.label += "  (from " + alike[0].Frames[depth-1].site() + ")"
		}
		nodes = append(nodes, n)
	}
	slices.SortStableFunc(nodes, mostRanksFirst)
	return nodes
}

func mostRanksFirst(a, b *node) int { return len(b.ranks) - len(a.ranks) }

// place tells apart the points within a function.
func (f Frame) place() string {
	if f.Line > 0 {
		return strconv.Itoa(f.Line)
	}
	return fmt.Sprintf("%#x", f.Offset)
}

func (f Frame) site() string {
	if f.Line > 0 {
		return "line " + f.place()
	}
	return printable(f.Module) + "+" + f.place()
}

// rarest returns the branches that have the fewest ranks, among those that have fewer than a sibling.
func rarest(siblings []*node) (odd []*node) {
	for _, n := range siblings {
		if len(n.ranks) < len(siblings[0].ranks) {
			odd = append(odd, n)
		}
		odd = append(odd, rarest(n.children)...)
	}
	if len(odd) == 0 && len(siblings) == 2 { // of two ranks, the one outside MPI keeps the other waiting
		if outside := lists.Filter(siblings, func(n *node) bool { return !n.callsMPI() }); len(outside) == 1 {
			return outside
		}
	}
	slices.SortStableFunc(odd, func(a, b *node) int { return len(a.ranks) - len(b.ranks) })
	return lists.Filter(odd, func(n *node) bool { return len(n.ranks) == len(odd[0].ranks) })
}

func (n *node) callsMPI() bool {
	return strings.HasPrefix(n.label, "MPI_") || slices.ContainsFunc(n.children, (*node).callsMPI)
}

func (n *node) rankList() string {
	return phrase.Plural(len(n.ranks), "rank") + " " + phrase.FirstRanges(ids(n.ranks), mostRanges)
}

type row struct{ call, ranks string }

type drawing struct {
	odd  []*node
	rows []row
}

// add draws a node and its children. It names the node's ranks if they differ from the caller's, and also at an
// innermost call, since that is the line that a reader searches for.
func (d *drawing) add(n *node, lead, indent string, callersRanks int) {
	r := row{call: lead + n.label}
	if len(n.ranks) != callersRanks {
		r.ranks = n.rankList()
		mark := "   <- only these ranks"
		if len(n.ranks) == 1 {
			r.ranks, mark = n.ranks[0].String(), "   <- only this rank"
		}
		if slices.Contains(d.odd, n) {
			r.ranks += mark
		}
	} else if len(n.children) == 0 {
		r.ranks = n.rankList()
	}
	d.rows = append(d.rows, r)
	for i, child := range n.children {
		if i < len(n.children)-1 {
			d.add(child, indent+"├─ ", indent+"│  ", len(n.ranks))
		} else {
			d.add(child, indent+"└─ ", indent+"   ", len(n.ranks))
		}
	}
}

// lines cuts a long tree short, but keeps some marked rows from the rest.
func (d *drawing) lines() []string {
	rows := d.rows
	if len(rows) > mostRows {
		marked := lists.Filter(rows[mostRows:], func(r row) bool { return strings.Contains(r.ranks, "<-") })
		cut := row{call: fmt.Sprintf("... and %d more lines", len(rows)-mostRows)}
		rows = slices.Concat(rows[:mostRows], []row{cut}, marked[:min(len(marked), mostPlaces)])
	}
	width := 0
	for _, r := range rows {
		if r.ranks != "" {
			width = min(max(width, utf8.RuneCountInString(r.call)), widest)
		}
	}
	return lists.Map(rows, func(r row) string {
		return strings.TrimRight(fmt.Sprintf("%-*s   %s", width, r.call, r.ranks), " ")
	})
}
