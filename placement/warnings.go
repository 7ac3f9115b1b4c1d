package placement

import (
	"slices"

	"gorun/internal/phrase"
)

// A remark is a warning or a piece of advice about a node.
type remark struct {
	text     string
	isAdvice bool
}

// warn says that the job gets less than it asked for, or less than its own launcher would give it.
func (h *host) warn(text string) { h.remark(remark{text: text}) }

// advise says that the job gets what it asked for, but might do better with another request.
func (h *host) advise(text string) { h.remark(remark{text: text, isAdvice: true}) }

func (h *host) remark(r remark) {
	if !slices.Contains(h.remarks, r) {
		h.remarks = append(h.remarks, r)
	}
}

// gatherRemarks returns each remark once, with the names of the nodes that it applies to if the job has several.
func gatherRemarks(hosts []*host) (warnings, advice []string) {
	var inOrder []remark
	where := map[remark][]string{}
	for _, h := range hosts {
		for _, r := range h.remarks {
			if where[r] == nil {
				inOrder = append(inOrder, r)
			}
			where[r] = append(where[r], h.Name)
		}
	}
	for _, r := range inOrder {
		if len(hosts) > 1 {
			r.text = "on " + phrase.List(where[r]) + ", " + r.text
		}
		if r.isAdvice {
			advice = append(advice, r.text)
		} else {
			warnings = append(warnings, r.text)
		}
	}
	return warnings, advice
}
