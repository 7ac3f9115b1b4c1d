package spec

import (
	"fmt"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/phrase"
)

// narrowing is what --exclude and --relative take away from a program's hosts.
type narrowing struct {
	excluded []hostlist.Entry
	skipped  int
}

func (n narrowing) narrow(hosts []hostlist.Entry) ([]hostlist.Entry, error) {
	if n.excluded == nil && n.skipped == 0 {
		return hosts, nil
	}
	excluded := hostlist.Sum(n.excluded, 0)
	left := lists.Filter(hosts[min(n.skipped, len(hosts)):], func(host hostlist.Entry) bool {
		return !excluded.Has(host.Name)
	})
	if len(left) == 0 {
		return nil, fmt.Errorf("--exclude and --relative leave none of the job's %s", phrase.Count(len(hosts), "host"))
	}
	return left, nil
}
