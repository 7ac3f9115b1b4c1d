package srun

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// CPUBind is what --cpu-bind said.
type CPUBind struct {
	object placement.Level
	None   bool
	masks  []cpuset.CPUs
	ldoms  []cpuset.NUMANodes
	// byRank gives a node's k-th rank its k-th CPU or, with an object, its k-th NUMA node.
	byRank bool
}

var cpuBinds = map[string]CPUBind{
	"threads":   {object: placement.HWThread},
	"cores":     {object: placement.Core},
	"sockets":   {object: placement.Package},
	"ldoms":     {object: placement.NUMA},
	"none":      {None: true},
	"rank":      {byRank: true},
	"rank_ldom": {byRank: true, object: placement.NUMA},
}

func (f *Flags) setCPUBind(values ...string) (err error) {
	var words []string
	for word := range strings.SplitSeq(strings.ToLower(values[0]), ",") {
		word = strings.TrimSpace(word)
		switch word {
		case "verbose", "v":
			err = f.Set("report-bindings")
		case "quiet", "q", "":
		default:
			words = append(words, word)
		}
	}
	if len(words) > 0 {
		f.CPUBind, err = parseCPUBind(strings.Join(words, ","))
	}
	return err
}

func parseCPUBind(text string) (bind CPUBind, err error) {
	kind, list, _ := strings.Cut(strings.Replace(text, "=", ":", 1), ":")
	switch kind {
	case "map_cpu":
		bind.masks, err = parseMasks(list, parseKernelID[cpuset.CPU])
		return bind, err
	case "mask_cpu":
		bind.masks, err = parseMasks(list, opt.ParseHexMask[cpuset.CPU])
		return bind, err
	case "map_ldom":
		bind.ldoms, err = parseMasks(list, parseKernelID[cpuset.NUMANode])
		return bind, err
	case "mask_ldom":
		bind.ldoms, err = parseMasks(list, opt.ParseHexMask[cpuset.NUMANode])
		return bind, err
	case "no":
		text = "none"
	case "thread", "core", "socket", "ldom":
		text += "s"
	}
	if bind, err = opt.Keyword(text, cpuBinds); err != nil {
		return bind, fmt.Errorf("%w, or map_cpu, mask_cpu, map_ldom or mask_ldom with a list", err)
	}
	return bind, nil
}

// parseMasks reads a list in which "item*3" stands for three.
func parseMasks[ID cpuset.ID](list string, parse func(string) (cpuset.Set[ID], error)) ([]cpuset.Set[ID], error) {
	var masks []cpuset.Set[ID]
	for item := range strings.SplitSeq(list, ",") {
		item, repeats, repeated := strings.Cut(item, "*")
		mask, err := parse(item)
		times := 1
		if err == nil && repeated {
			times, err = opt.ParseNumber(repeats, 1, placement.MaxRanksPerNode)
		}
		if err != nil {
			return nil, err
		}
		if len(masks)+times > placement.MaxRanksPerNode {
			return nil, fmt.Errorf("the list is past the limit of %d entries", placement.MaxRanksPerNode)
		}
		masks = append(masks, slices.Repeat([]cpuset.Set[ID]{mask}, times)...)
	}
	return masks, nil
}

func parseKernelID[ID cpuset.ID](text string) (cpuset.Set[ID], error) {
	digits, base := text, 10
	if hex, isHex := strings.CutPrefix(text, "0x"); isHex {
		digits, base = hex, 16
	}
	id, err := strconv.ParseUint(digits, base, 32)
	if err != nil || id > cpuset.MaxID {
		return cpuset.Set[ID]{}, fmt.Errorf("%.40q is not a kernel id from 0 to %d", text, cpuset.MaxID)
	}
	return cpuset.Of(ID(id)), nil
}
