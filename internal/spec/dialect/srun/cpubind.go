package srun

import (
	"fmt"
	"slices"
	"strings"

	"gorun/internal/lists"
	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// cpuBind is what --cpu-bind said.
type cpuBind struct {
	object placement.Level
	none   bool
	masks  []cpuset.CPUs
	ldoms  []cpuset.NUMANodes
	// byRank gives a node's k-th rank its k-th CPU or, with an object, its k-th NUMA node.
	byRank bool
}

var cpuBinds = map[string]cpuBind{
	"threads":   {object: placement.HWThread},
	"cores":     {object: placement.Core},
	"sockets":   {object: placement.Package},
	"ldoms":     {object: placement.NUMA},
	"none":      {none: true},
	"rank":      {byRank: true},
	"rank_ldom": {byRank: true, object: placement.NUMA},
}

func (f *flags) setCPUBind(values ...string) (err error) {
	if slices.ContainsFunc(splitCPUBind(values[0]), isVerbose) {
		err = f.Set("report-bindings")
	}
	if words := bindingWords(values[0]); len(words) > 0 {
		f.cpuBind, err = parseCPUBind(strings.Join(words, ","))
	}
	return err
}

func splitCPUBind(value string) []string {
	return lists.Map(strings.Split(strings.ToLower(value), ","), strings.TrimSpace)
}

func isVerbose(word string) bool { return word == "verbose" || word == "v" }

// bindingWords returns the items of a value of --cpu-bind, without those that are only about a report.
func bindingWords(value string) []string {
	return slices.DeleteFunc(splitCPUBind(value), func(word string) bool {
		return isVerbose(word) || word == "quiet" || word == "q" || word == ""
	})
}

func parseCPUBind(text string) (bind cpuBind, err error) {
	kind, list, _ := strings.Cut(strings.Replace(text, "=", ":", 1), ":")
	switch kind {
	case "map_cpu":
		bind.masks, err = opt.ParseMaskList(list, opt.StarredList, opt.ParseKernelID[cpuset.CPU])
		return bind, err
	case "mask_cpu":
		bind.masks, err = opt.ParseMaskList(list, opt.StarredList, opt.ParseHexMask[cpuset.CPU])
		return bind, err
	case "map_ldom":
		bind.ldoms, err = opt.ParseMaskList(list, opt.StarredList, opt.ParseKernelID[cpuset.NUMANode])
		return bind, err
	case "mask_ldom":
		bind.ldoms, err = opt.ParseMaskList(list, opt.StarredList, opt.ParseHexMask[cpuset.NUMANode])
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
