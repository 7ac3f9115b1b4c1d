package spec

import (
	"cmp"
	"errors"
	"fmt"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// followLists gives each rank the host, and any CPUs, that a file or list names for it.
func (b *builder) followLists(all *hostlist.Set) error {
	if b.Rankfile != nil {
		return b.followRankfile(all)
	}
	var sequence []placement.NodeID
	for i, p := range b.programs {
		if !p.FollowsHostOrder {
			continue
		}
		if p.Listed != nil || p.Hostfile != nil {
			type key struct {
				listed, file opt.ListID
				oneEach      bool
			}
			k := key{lists.IDOf(p.Listed), lists.IDOf(p.Hostfile), p.OneRankPerMention}
			sequence = opt.Once(p.JobDraft, k, func() []placement.NodeID { return p.sequence(all) })
		}
		if len(sequence) == 0 {
			return errors.New("no host is listed for the ranks to follow: " +
				"name one for each rank with --hostfile, -H or SLURM_HOSTFILE")
		}
		b.Request.Apps[i].Sequence = sequence
		sequence = sequence[min(cmp.Or(p.Ranks, len(sequence)), len(sequence)):]
	}
	return nil
}

func (p *programBuilder) sequence(all *hostlist.Set) []placement.NodeID {
	mentions := p.Listed
	if mentions == nil {
		mentions = p.Hostfile
	}
	var sequence []placement.NodeID
	for _, mention := range mentions {
		times := max(mention.Slots, 1)
		if p.OneRankPerMention {
			times = 1
		}
		for range min(times, placement.MaxRanks+1-len(sequence)) {
			sequence = append(sequence, all.Add(mention.Name))
		}
	}
	return sequence
}

func (b *builder) followRankfile(all *hostlist.Set) error {
	offered, pins := len(all.Hosts), b.Rankfile
	for i, p := range b.programs {
		if p.MapsOrRanks {
			return errors.New("a rankfile says where every rank goes, so it takes no other mapping or ranking")
		}
		ranks := cmp.Or(p.Ranks, len(pins))
		if ranks == 0 || ranks > len(pins) {
			return fmt.Errorf("the rankfile has lines for only %d ranks, and the job has more", len(b.Rankfile))
		}
		app := &b.Request.Apps[i]
		var layout placement.Pins
		for _, pin := range pins[:ranks] {
			node, err := hostOf(all, pin, offered)
			if err != nil {
				return err
			}
			app.Sequence, layout = append(app.Sequence, node), append(layout, pin.Locations)
		}
		app.Policy.Layout, app.Policy.BindTo, app.Nodes = layout, p.BindTo, nil
		pins = pins[ranks:]
	}
	for i := range all.Hosts {
		all.Hosts[i].Slots = 0 // the rankfile says how many ranks each host takes
	}
	return nil
}

// hostOf finds a pin's host among those that the flags offered. If they offered none, the rankfile names them.
func hostOf(all *hostlist.Set, pin hostlist.Pin, offered int) (placement.NodeID, error) {
	switch {
	case pin.Host == "" && pin.Relative >= max(offered, 1):
		return 0, fmt.Errorf("the rankfile names host +n%d, counting from 0, but the job has %d",
			pin.Relative, max(offered, 1))
	case pin.Host == "" && offered == 0:
		return all.Add("localhost"), nil
	case pin.Host == "":
		return placement.NodeID(pin.Relative), nil
	case offered > 0 && !all.Has(pin.Host):
		return 0, fmt.Errorf("the rankfile names %s, which is not one of the job's hosts", pin.Host)
	}
	return all.Add(pin.Host), nil
}
