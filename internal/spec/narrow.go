package spec

import (
	"errors"
	"fmt"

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

func (p *programBuilder) narrow(hosts []hostlist.Entry) ([]hostlist.Entry, error) {
	if p.excluded == nil && p.skipped == 0 && !p.noLocal {
		return hosts, nil
	}
	type key struct {
		hosts, excluded opt.ListID
		skipped         int
		noLocal         bool
	}
	k := key{lists.IDOf(hosts), lists.IDOf(p.excluded), p.skipped, p.noLocal}
	return opt.TryOnce(p.JobDraft, k, func() ([]hostlist.Entry, error) { return p.leftOf(hosts) })
}

func (n narrowing) leftOf(hosts []hostlist.Entry) ([]hostlist.Entry, error) {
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
