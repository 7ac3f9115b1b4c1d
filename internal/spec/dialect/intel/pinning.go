package intel

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/lists"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/environ"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A pinning is what the variables ask for.
type pinning struct {
	off    bool
	layout placement.IntelLayout
	// cell is the value of I_MPI_PIN_CELL.
	cell placement.Level
	// threadsPerDomain is OMP_NUM_THREADS, which is the size of a domain of the kind omp.
	threadsPerDomain string
	// listed says that I_MPI_PIN_PROCESSOR_LIST is set.
	listed bool
}

// readPinning returns what the variables ask for. Its error names a variable whose value gorun does not obey.
func readPinning(v variables) (pinning, error) {
	if v.isOff(pinVariable) {
		return pinning{off: true}, nil
	}
	p := pinning{threadsPerDomain: v[environ.NumThreads]}
	type reader struct {
		name string
		read opt.Setter
	}
	readers := []reader{ // the later ones build on the earlier
		{pinVariable, p.checkSwitch},
		{cellVariable, opt.OneOf(&p.cell, cells)},
		{orderVariable, opt.OneOf(&p.layout.Spacing, spacings)},
		{excludeVariable, opt.Store(&p.layout.Except, opt.ParseIDs[cpuset.CPU])},
		{listVariable, p.setList},
		{domainVariable, p.setDomain},
	}
	for _, name := range unobeyedVariables {
		readers = append(readers, reader{name, func(...string) error { return errors.New(useVariables) }})
	}
	for _, r := range readers {
		if v[r.name] == "" {
			continue
		}
		if err := r.read(v.word(r.name)); err != nil {
			return pinning{}, fmt.Errorf("%s=%.80s is not obeyed: %w", r.name, v[r.name], err)
		}
	}
	// A list gives a rank only the first hardware thread of its core: 0-3 on two cores of two threads gives 0 and 2.
	// That does not hold if the domains count hardware threads, or divide the node.
	l := &p.layout
	countsThreads := p.cell == placement.HWThread || l.Cell == placement.HWThread
	l.FirstThreads = p.cell == placement.Core || p.listed && !countsThreads && l.Cells > 0
	return p, nil
}

const useVariables = "pin ranks with " + domainVariable + " or " + listVariable

var cells = map[string]placement.Level{"core": placement.Core, "unit": placement.HWThread}

// spacings holds the orders, and the layouts of a domain. Intel MPI takes range and platform for its default.
var spacings = map[string]placement.Spacing{
	"bunch": placement.Bunch, "range": placement.Bunch, "platform": placement.Bunch,
	"compact": placement.Compact, "spread": placement.Spread, "scatter": placement.Scatter,
}

var shapes = map[string]placement.Level{
	"core": placement.Core, "socket": placement.Package, "sock": placement.Package, "numa": placement.NUMA,
	"node": placement.Machine, "cache1": placement.L1Cache, "cache2": placement.L2Cache, "cache3": placement.L3Cache,
	"cache": placement.L3Cache,
}

func (*pinning) checkSwitch(values ...string) error {
	if !slices.Contains(defaults[pinVariable], values[0]) {
		return errors.New("the value is neither on nor off")
	}
	return nil
}

// setList reads a named set, or kernel ids. Ids in ascending order are a set, whose cores are taken in hardware order.
// Ids in any other order name the CPU of each rank.
func (p *pinning) setList(values ...string) error {
	p.listed, p.layout.Cell, p.layout.Cells, p.layout.Spacing = true, p.cell, 1, placement.Compact
	if values[0] == "allcores" {
		return nil
	}
	if strings.HasPrefix(values[0], "all") || strings.HasPrefix(values[0], "map=") {
		return p.setNamedSet(values[0])
	}
	var ids []cpuset.CPU
	for entry := range strings.SplitSeq(strings.TrimSuffix(values[0], ","), ",") {
		some, err := cpuset.ParseList[cpuset.CPU](entry)
		if err != nil || some == nil {
			return errList
		}
		if ids = append(ids, some...); len(ids) > placement.MaxRanksPerNode {
			return fmt.Errorf("the list is past the limit of %d entries", placement.MaxRanksPerNode)
		}
	}
	if p.layout.Only = cpuset.Of(ids...); !slices.IsSorted(ids) || len(ids) > p.layout.Only.Len() {
		p.layout.List = lists.Map(ids, func(id cpuset.CPU) cpuset.CPUs { return cpuset.Of(id) })
	}
	return nil
}

var errList = errors.New("gorun takes all, allcores or allsocks, then any :map=ORDER, or kernel ids such as 0,2,4-7")

// setNamedSet reads SET, map=ORDER or SET:map=ORDER, as Intel's manual describes them.
func (p *pinning) setNamedSet(value string) error {
	sets := map[string]placement.Level{
		"": placement.Core, "allcores": placement.Core, "all": placement.HWThread, "allsocks": placement.Package,
	}
	set, order, hasOrder := strings.Cut(value, "map=")
	cell, isSet := sets[strings.TrimSuffix(set, ":")]
	spacing, isOrder := spacings[order]
	if !isSet || hasOrder && !isOrder {
		return errList
	}
	if p.layout.Cell = cell; hasOrder && spacing != placement.Bunch { // here, bunch fills one package first
		p.layout.Spacing = spacing
	}
	return nil
}

// setDomain reads SHAPE, SIZE[:LAYOUT] or [MASKS].
func (p *pinning) setDomain(values ...string) (err error) {
	l := &p.layout
	l.Cell, l.Cells, l.List = "", 0, nil
	if masks, isList := strings.CutPrefix(values[0], "["); isList {
		syntax := opt.ListSyntax{Separator: ","}
		l.List, err = opt.ParseMaskList(strings.TrimSuffix(masks, "]"), syntax, opt.ParseHexMask[cpuset.CPU])
		return err
	}
	size, layout, hasLayout := strings.Cut(values[0], ":")
	if hasLayout {
		if l.Spacing, err = opt.Keyword(layout, spacings); err != nil {
			return err
		}
	}
	switch {
	case shapes[size] != "":
		l.Cell, l.Cells = shapes[size], 1
	case size == "auto":
	case size == "omp":
		outermost, _, _ := strings.Cut(p.threadsPerDomain, ",")
		if l.Cells, err = opt.ParseNumber(outermost, 1, opt.MaxCPUs); err != nil {
			return errors.New(environ.NumThreads + " gives no number of threads")
		}
		l.Cell = cmp.Or(p.cell, placement.HWThread)
	case opt.IsNumber(size):
		l.Cells, err = opt.ParseNumber(size, 1, opt.MaxCPUs)
		if l.Cell = p.cell; !hasLayout { // beside a layout, the number counts the largest cells that suffice
			l.Cell = cmp.Or(p.cell, placement.HWThread)
		}
	default:
		err = errors.New("gorun takes omp, auto, a number, core, socket, numa, node, cache1 to cache3, or [MASKS]")
	}
	return err
}
