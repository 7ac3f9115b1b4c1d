package srun

import (
	"strings"

	opt "gorun/internal/spec/options"
	"gorun/placement/cpuset"
)

// ParseMemoryList reads the forms of --mem-bind that name the NUMA nodes of each rank of a node.
func ParseMemoryList(text string) ([]cpuset.NUMANodes, error) {
	kind, list, _ := strings.Cut(text, ":")
	switch kind {
	case "map_mem":
		return parseMasks(list, parseKernelID[cpuset.NUMANode])
	case "mask_mem":
		return parseMasks(list, opt.ParseHexMask[cpuset.NUMANode])
	case "list": // as Cray's mpiexec writes it, with colons between ranks and commas within one
		ranks := strings.NewReplacer(":", ",", ",", ":").Replace(strings.TrimSuffix(list, ":"))
		return parseMasks(ranks, parseNodeIDs)
	}
	return nil, &opt.KeywordError{Word: kind, Known: strings.Fields("list map_mem mask_mem")}
}

func parseNodeIDs(text string) (cpuset.NUMANodes, error) {
	nodes, err := cpuset.Parse[cpuset.NUMANode](strings.ReplaceAll(text, ":", ","))
	if err == nil && nodes.Empty() {
		err = opt.ErrEmpty
	}
	return nodes, err
}
