package spec

import (
	"errors"
	"fmt"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/phrase"
)

// narrowing is what --exclude, --relative and --nolocal take away from a program's hosts.
type narrowing struct {
	excluded []hostlist.Entry
	skipped  int
	noLocal  bool
}

func (n narrowing) narrow(hosts []hostlist.Entry) ([]hostlist.Entry, error) {
	if n.excluded == nil && n.skipped == 0 && !n.noLocal {
		return hosts, nil
	}
	excluded, self := hostlist.Sum(n.excluded, 0), hostlist.RealName("localhost")
	left := lists.Filter(hosts[min(n.skipped, len(hosts)):], func(host hostlist.Entry) bool {
		return !excluded.Has(host.Name) && (!n.noLocal || !hostlist.IsLocal(host.Name, self))
	})
	if len(hosts) == 0 {
		return nil, errors.New("--exclude, --relative and --nolocal need hosts to choose from; name them with -H")
	}
	if len(left) == 0 {
		return nil, fmt.Errorf("--exclude, --relative and --nolocal leave none of the job's %s",
			phrase.Count(len(hosts), "host"))
	}
	return left, nil
}
