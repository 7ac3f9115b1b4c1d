package stack

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/phrase"
)

// A Snapshot is where some ranks' main threads were. It is plain data.
type Snapshot struct {
	Groups []Group
	// Problems say why stacks are missing.
	Problems []string
}

// A Group is the ranks that have one stack, which is empty if it could not be read.
type Group struct {
	Frames []Frame
	Ranks  []RankState
}

// A RankState is the process that runs a rank's program, behind any wrappers.
type RankState struct {
	ID      int
	Host    string
	PID     int
	Program string
	// State is as in "running" or "sleeping in read".
	State string
}

func (r RankState) String() string { return fmt.Sprintf("rank %d on %s, pid %d", r.ID, r.Host, r.PID) }

// Merge puts snapshots together, with one group for each stack, in the order of the ranks.
func Merge(parts ...Snapshot) (merged Snapshot) {
	var groups []Group
	for _, part := range parts {
		groups = append(groups, part.Groups...)
		merged.Problems = append(merged.Problems, part.Problems...)
	}
	for _, alike := range lists.GroupBy(groups, func(g Group) string { return fmt.Sprintf("%#v", g.Frames) }) {
		merged.Groups = append(merged.Groups, Group{alike[0].Frames, ranksOf(alike)})
	}
	slices.SortFunc(merged.Groups, func(a, b Group) int { return byID(a.Ranks[0], b.Ranks[0]) })
	slices.Sort(merged.Problems)
	merged.Problems = slices.Compact(merged.Problems)
	return merged
}

// Ranks returns all the ranks, in order.
func (s Snapshot) Ranks() []RankState { return ranksOf(s.Groups) }

func ranksOf(groups []Group) (ranks []RankState) {
	for _, group := range groups {
		ranks = append(ranks, group.Ranks...)
	}
	slices.SortFunc(ranks, byID)
	return ranks
}

func byID(a, b RankState) int { return cmp.Compare(a.ID, b.ID) }

func ids(ranks []RankState) []int { return lists.Map(ranks, func(r RankState) int { return r.ID }) }

// JSON returns the list that `gorun inspect --stacks --json` prints.
func (s Snapshot) JSON() (json.RawMessage, error) {
	type entry struct {
		Ranks  string            `json:"ranks"`
		Frames []Frame           `json:"frames"`
		States map[string]string `json:"states,omitempty"`
	}
	return json.Marshal(append([]entry{}, lists.Map(s.Groups, func(g Group) entry {
		e := entry{phrase.Ranges(ids(g.Ranks)), append([]Frame{}, g.Frames...), map[string]string{}}
		if len(g.Frames) == 0 {
			for _, rank := range g.Ranks {
				e.States[strconv.Itoa(rank.ID)] = rank.State
			}
		}
		return e
	})...))
}

// Message says where the ranks of a job were that is about to be ended. It is empty if nothing is known.
func (s Snapshot) Message() string {
	lines := slices.Concat(s.Lines(), s.Problems)
	if len(lines) == 0 {
		return ""
	}
	return "where the ranks were:\n\t" + strings.Join(lines, "\n\t")
}
