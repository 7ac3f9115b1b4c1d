package hostlist

import (
	"slices"
	"strings"

	"gorun/internal/phrase"
)

// An AliasError says that some hosts are one machine. Each group has one machine's names, in the order of the hosts.
type AliasError struct{ Groups [][]string }

func (e *AliasError) Error() string {
	var parts []string
	for _, names := range e.Groups {
		parts = append(parts, phrase.List(names)+" are one machine")
	}
	return strings.Join(parts, ", and ") + "; name each machine once"
}

// CheckDistinct returns an *AliasError if two hosts have the same machine. A host for which machineOf returns ""
// counts as distinct from all others.
func CheckDistinct(hosts []string, machineOf func(host string) string) error {
	var groups [][]string
	groupOf := map[string]int{}
	for _, host := range hosts {
		machine := machineOf(host)
		if group, known := groupOf[machine]; known {
			groups[group] = append(groups[group], host)
		} else if machine != "" {
			groupOf[machine] = len(groups)
			groups = append(groups, []string{host})
		}
	}
	groups = slices.DeleteFunc(groups, func(names []string) bool { return len(names) == 1 })
	if len(groups) == 0 {
		return nil
	}
	return &AliasError{Groups: groups}
}
