package placement

import (
	"slices"

	"gorun/internal/phrase"
)

func (h *host) warn(warning string) {
	if !slices.Contains(h.warnings, warning) {
		h.warnings = append(h.warnings, warning)
	}
}

// gatherWarnings returns each warning once, with the names of the nodes that it applies to if the job has several.
func gatherWarnings(hosts []*host) (warnings []string) {
	where := map[string][]string{}
	for _, h := range hosts {
		for _, warning := range h.warnings {
			if where[warning] == nil {
				warnings = append(warnings, warning)
			}
			where[warning] = append(where[warning], h.Name)
		}
	}
	if len(hosts) > 1 {
		for i, warning := range warnings {
			warnings[i] = "on " + phrase.List(where[warning]) + ", " + warning
		}
	}
	return warnings
}
