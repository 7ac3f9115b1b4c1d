package summary

import (
	"fmt"
	"slices"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/phrase"
)

// ranges returns "0,2-7".
func ranges(ranks []*rankSummary) string {
	ids := lists.Map(ranks, func(r *rankSummary) int { return int(r.planned.ID) })
	slices.Sort(ids)
	return phrase.Ranges(ids)
}

// abridge ends a long list of ranges with "...".
func abridge(list string) string { return abridgeTo(18, list) }

func abridgeTo(longest int, list string) string {
	if len(list) <= longest {
		return list
	}
	return list[:strings.LastIndex(list[:longest-2], ",")+1] + "..."
}

// names returns "rank 1", "ranks 0-3" or "500 ranks (0,2,4,...)".
func names(ranks []*rankSummary) string {
	list := ranges(ranks)
	if short := abridge(list); short != list {
		return fmt.Sprintf("%d ranks (%s)", len(ranks), short)
	}
	return phrase.Plural(len(ranks), "rank") + " " + list
}

// spread returns the least and the greatest of a figure, or one of them if they read the same.
func spread(ranks []*rankSummary, figure func(*rankSummary) float64, format string) string {
	if len(ranks) == 0 {
		return ""
	}
	values := lists.Map(ranks, figure)
	ends := []string{fmt.Sprintf(format, slices.Min(values)), fmt.Sprintf(format, slices.Max(values))}
	return strings.Join(slices.Compact(ends), "-")
}

func percents(ranks []*rankSummary, figure func(*rankSummary) float64) string {
	return spread(ranks, func(r *rankSummary) float64 { return 100 * figure(r) }, "%.0f")
}
