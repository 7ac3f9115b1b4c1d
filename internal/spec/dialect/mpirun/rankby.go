package mpirun

import (
	"fmt"

	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// ranking is what --rank-by said.
type ranking struct {
	order placement.Order
	over  placement.Level
}

var rankings = map[string]ranking{
	"slot": {order: placement.AsPlaced},
	"node": {order: placement.AcrossNodes},
	"fill": {order: placement.ByObject},
	"span": {order: placement.AcrossAllObjects},
}

// parseRankBy reads Open MPI 5's orders, and Open MPI 4's OBJECT[:fill|:span].
func parseRankBy(value string) (*ranking, error) {
	words := policyWords(value)
	if len(words) == 0 {
		return nil, opt.ErrEmpty
	}
	words[0] = inFull(words[0], rankByWords)
	r, err := opt.Keyword(words[0], rankings)
	if level, isObject := objects[words[0]]; err != nil && isObject {
		r = ranking{placement.AcrossObjects, level}
	} else if err != nil {
		return nil, fmt.Errorf("%w, or an object such as core", err)
	}
	for _, modifier := range words[1:] {
		modifier = inFull(modifier, []string{"fill", "span"})
		if r.over == "" || modifier != "fill" && modifier != "span" {
			return nil, fmt.Errorf("%.40q cannot follow %s: only an object takes a modifier, fill or span",
				modifier, words[0])
		}
		r.order = rankings[modifier].order
	}
	return &r, nil
}
