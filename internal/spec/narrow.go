package spec

import (
	"errors"
	"fmt"
	"slices"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/phrase"
	opt "gorun/internal/spec/options"
)

// narrowing is what --exclude, --relative and --nolocal take away from a program's hosts.
type narrowing struct {
	excluded []hostlist.Entry
	skipped  int
	noLocal  bool
}

func (p *programBuilder) parseExcluded(list string) ([]hostlist.Entry, error) {
	type key string
	return opt.TryOnce(p.JobDraft, key(list), func() ([]hostlist.Entry, error) { return hostlist.ParseList(list) })
}

// A narrowed stands for what is left of a list of hosts, in a key. It spares keeping each program's copy of the list.
type narrowed struct {
	hosts, excluded opt.ListID
	skipped         int
	noLocal         bool
}

func (n narrowing) narrowedFrom(hosts []hostlist.Entry) narrowed {
	return narrowed{lists.IDOf(hosts), lists.IDOf(n.excluded), n.skipped, n.noLocal}
}

func (n narrowing) narrow(hosts []hostlist.Entry) ([]hostlist.Entry, error) {
	if n.excluded == nil && n.skipped == 0 && !n.noLocal {
		return hosts, nil
	}
	excluded, self := hostlist.Sum(n.excluded, 0), hostlist.RealName("localhost")
	left := slices.DeleteFunc(slices.Clone(hosts[min(n.skipped, len(hosts)):]), func(host hostlist.Entry) bool {
		return excluded.Has(host.Name) || n.noLocal && hostlist.IsLocal(host.Name, self)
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
