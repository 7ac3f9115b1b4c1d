package pals

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// flags is what PALS's flags have said about a program.
type flags struct {
	dialect.BaseFlags
	*opt.ProgramDraft
	// depth is how many hardware threads a rank gets, or 0.
	depth int
	// unbound is set by --cpu-bind none.
	unbound bool
	object  placement.Level
	masks   []cpuset.CPUs
}

func (f *flags) AddOptions(t opt.Table) {
	add := t.In(traits.Heading, Name, opt.Inherited)
	add("depth N", "give each rank N hardware threads, in the order of their kernel ids; also -d N. Beside it, "+
		"--cpu-bind takes depth, thread, core, socket, numa, none, list:IDS:IDS... or mask:HEX,HEX...",
		opt.Number(&f.depth, 1, opt.MaxCPUs), opt.CPUCount)
}

// Readings returns PALS's meanings for the options that it shares with srun.
func (f *flags) Readings() map[string]opt.Setter {
	return map[string]opt.Setter{"cpu-bind": f.setCPUBind}
}

var objects = map[string]placement.Level{
	"depth": "", "thread": "", "none": "", "core": placement.Core, "socket": placement.Package, "numa": placement.NUMA,
}

// takesBinding reports whether PALS would take a value of --cpu-bind.
func takesBinding(value string) bool {
	kind, _, _ := splitCPUBind(value)
	return kind == "none" || isObjectBinding(value) || isOwnBinding(value)
}

// isObjectBinding reports whether a value of --cpu-bind binds ranks to an object that PALS knows.
func isObjectBinding(value string) bool {
	kind, _, _ := splitCPUBind(value)
	_, known := objects[kind]
	return known && kind != "none"
}

// isOwnBinding reports whether PALS takes a value of --cpu-bind, and srun does not.
func isOwnBinding(value string) bool {
	kind, _, _ := splitCPUBind(value)
	return slices.Contains([]string{"depth", "list", "mask", "numa"}, kind) && !onlyVerbose(value)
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

func (f *flags) setCPUBind(values ...string) (err error) {
	kind, list, verbose := splitCPUBind(values[0])
	f.unbound, f.object, f.masks = kind == "none", "", nil
	switch {
	case kind == "list":
		f.masks, err = parseMasks(list, opt.ParseIDs[cpuset.CPU])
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

// parseMasks reads a mask for each rank of a node, with colons between them and perhaps after the last.
func parseMasks(list string, parse func(string) (cpuset.CPUs, error)) ([]cpuset.CPUs, error) {
	return opt.ParseMaskList(strings.TrimSuffix(list, ":"), opt.ListSyntax{Separator: ":"}, parse)
}

func (f *flags) Settle() error {
	isPPN := func(s opt.Setting) bool { return s.Source == opt.Source{Kind: opt.Variable, Name: ppnVariable} }
	if slices.ContainsFunc(f.Segment.Settings, isPPN) {
		f.OverridesSlots = true
	}
	if f.unbound {
		f.Unbound, f.UnboundThreads = true, f.depth
	}
	f.keepForMpiexec()
	return nil
}

// keepForMpiexec notes the program's words for a direct launch. All but the depth, which ranks read in PALS_DEPTH, hold
// for the whole job, and mpiexec takes those only before the first program.
func (f *flags) keepForMpiexec() {
	var own []string
	if f.depth > 0 {
		own = []string{"--depth", strconv.Itoa(f.depth)}
	}
	f.ForPALS = append(f.ForPALS, own)
	for _, s := range f.Segment.Settings {
		if forMpiexec.Option(s.Name) != nil || limits.Option(s.Name) != nil {
			f.ForPALS[0] = slices.Concat(f.ForPALS[0], []string{"--" + strings.TrimLeft(s.Spelling, "-")}, s.Values)
		}
	}
}

func (f *flags) Place(policy *placement.Policy) bool {
	*policy = placement.Policy{
		Sharing: placement.CycleNodes, PerNode: f.PerNode, Unit: f.Unit, Bind: placement.BindAlways,
	}
	if f.PerNode > 0 {
		policy.Sharing = placement.FillNodes
	}
	switch {
	case f.unbound:
		policy.Layout, policy.Bind = placement.Consecutive{}, placement.BindNever
	case f.masks != nil:
		policy.Layout = placement.Masks{List: f.masks}
	case f.object == "":
		policy.Layout = placement.Consecutive{HWThreads: cmp.Or(f.depth, 1)}
	case f.object == placement.Core:
		policy.Layout = placement.RoundRobin{Over: placement.Machine, CPUsPerRank: cmp.Or(f.depth, 1)}
	default:
		policy.Layout, policy.BindTo = placement.RoundRobin{Over: f.object}, f.object
	}
	return true
}
