// Package pals reads the flags of HPE Cray's mpiexec, the Parallel Application Launch Service,
// and has its placement rules.
package pals

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Flags is what PALS's flags have said about a program.
type Flags struct {
	*opt.Program
	// Depth is how many hardware threads a rank gets, or 0.
	Depth int
	// Unbound is set by --cpu-bind none.
	Unbound bool
	object  placement.Level
	masks   []cpuset.CPUs
}

// AddOptions adds the options that write to f.
func (f *Flags) AddOptions(t opt.Table) {
	add := t.In(opt.PalsPlacement, opt.Pals, opt.Inherited)
	add("depth N", "give each rank N hardware threads, in the order of their kernel ids; also -d N. Beside it, "+
		"--cpu-bind takes depth, thread, core, socket, numa, none, list:IDS:IDS... or mask:HEX,HEX...",
		opt.Number(&f.Depth, 1, opt.MaxCPUs))
}

// Readings returns PALS's meanings for the options that it shares with srun.
func (f *Flags) Readings() opt.Readings { return opt.Readings{"cpu-bind": f.setCPUBind} }

var objects = map[string]placement.Level{
	"depth": "", "thread": "", "none": "", "core": placement.Core, "socket": placement.Package, "numa": placement.NUMA,
}

// Has reports whether PALS takes a setting of srun's for placement.
func Has(s opt.Setting) bool {
	if s.Name != "cpu-bind" {
		return false
	}
	kind, _, _ := splitCPUBind(s.Values[0])
	_, known := objects[kind]
	return known && kind != "none"
}

// Takes reports whether PALS would take a value of --cpu-bind.
func Takes(s opt.Setting) bool {
	kind, _, _ := splitCPUBind(s.Values[0])
	return kind == "none" || Has(s) || OnlyTakes(s)
}

// OnlyTakes reports whether a setting shows that the line was written for PALS.
func OnlyTakes(s opt.Setting) bool {
	if s.Name != "cpu-bind" {
		return s.Dialect == opt.Pals
	}
	kind, _, _ := splitCPUBind(s.Values[0])
	return slices.Contains([]string{"depth", "list", "mask", "numa"}, kind) && !onlyVerbose(s.Values[0])
}

// onlyVerbose reports whether a value of --cpu-bind names no binding, as srun's may too.
func onlyVerbose(value string) bool { return strings.EqualFold(strings.TrimSpace(value), "verbose") }

// splitCPUBind takes apart [verbose,]KIND[:LIST].
func splitCPUBind(value string) (kind, list string, verbose bool) {
	value = strings.ToLower(strings.TrimSpace(value))
	if onlyVerbose(value) {
		return "depth", "", true
	}
	value, before := strings.CutPrefix(value, "verbose,")
	value, after := strings.CutSuffix(value, ",verbose")
	kind, list, _ = strings.Cut(value, ":")
	return kind, list, before || after
}

func (f *Flags) setCPUBind(values ...string) (err error) {
	kind, list, verbose := splitCPUBind(values[0])
	f.Unbound, f.object, f.masks = kind == "none", "", nil
	switch {
	case kind == "list":
		f.masks, err = parseMasks(list, parseIDs)
	case kind == "mask":
		f.masks, err = parseMasks(strings.ReplaceAll(list, ",", ":"), opt.ParseHexMask[cpuset.CPU])
	case list != "":
		err = fmt.Errorf("%.40s takes no list", kind)
	default:
		if f.object, err = opt.Keyword(kind, objects); err != nil {
			err = fmt.Errorf("%w, or list:IDS or mask:HEX", err)
		}
	}
	if err == nil && verbose {
		err = f.Set("report-bindings")
	}
	return err
}

// parseMasks reads a mask for each rank of a node.
func parseMasks(list string, parse func(string) (cpuset.CPUs, error)) (masks []cpuset.CPUs, err error) {
	items := strings.Split(strings.TrimSuffix(list, ":"), ":")
	if len(items) > placement.MaxRanksPerNode {
		return nil, fmt.Errorf("the list is past the limit of %d entries", placement.MaxRanksPerNode)
	}
	masks = make([]cpuset.CPUs, len(items))
	for i, item := range items {
		if masks[i], err = parse(item); err != nil {
			return nil, err
		}
	}
	return masks, nil
}

func parseIDs(list string) (cpuset.CPUs, error) {
	ids, err := cpuset.Parse[cpuset.CPU](list)
	if err == nil && ids.Empty() {
		err = opt.ErrEmpty
	}
	return ids, err
}

// Policy translates PALS's flags.
func (f *Flags) Policy(unit placement.Level) placement.Policy {
	policy := placement.Policy{
		Sharing: placement.CycleNodes, PerNode: f.PerNode, Unit: unit, Bind: placement.BindAlways,
	}
	if f.PerNode > 0 {
		policy.Sharing = placement.FillNodes
	}
	switch {
	case f.Unbound:
		policy.Layout, policy.Bind = placement.Consecutive{}, placement.BindNever
	case f.masks != nil:
		policy.Layout = placement.Masks{List: f.masks}
	case f.object == "":
		policy.Layout = placement.Consecutive{HWThreads: cmp.Or(f.Depth, 1)}
	case f.object == placement.Core:
		policy.Layout = placement.RoundRobin{Over: placement.Machine, CPUsPerRank: cmp.Or(f.Depth, 1)}
	default:
		policy.Layout, policy.BindTo = placement.RoundRobin{Over: f.object}, f.object
	}
	return policy
}
