package spec

import (
	"fmt"
	"strings"

	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

var memoryPolicies = map[string]placement.MemoryPolicy{
	"local": placement.LocalMemory, "preferred": placement.PreferredMemory,
	"interleave": placement.InterleavedMemory, "none": placement.InheritMemory,
}

// setMemBind reads a policy, and the words such as verbose and prefer that may stand beside it.
func (p *programBuilder) setMemBind(values ...string) (err error) {
	prefer := false
	var list []string
	for word := range strings.SplitSeq(strings.ToLower(values[0]), ",") {
		switch word = strings.TrimSpace(word); word {
		case "verbose", "v":
			err = p.Set("report-bindings")
		case "quiet", "q", "sort", "nosort":
		case "prefer", "p":
			prefer = true
		case "no":
			p.Request.Memory = placement.InheritMemory
		default:
			if list != nil || strings.Contains(word, ":") {
				list = append(list, word)
			} else {
				p.Request.Memory, err = opt.Keyword(word, memoryPolicies)
			}
		}
		if err != nil {
			return err
		}
	}
	p.Request.MemoryNodes = nil
	if list != nil {
		if p.Mode.External() {
			return fmt.Errorf("`%s` takes no list of NUMA nodes; give it to the launcher in front", p.Mode)
		}
		p.Request.Memory = placement.LocalMemory
		p.Request.MemoryNodes, err = parseMemoryList(strings.Join(list, ","))
	}
	if prefer {
		p.Request.Memory = placement.PreferredMemory
	}
	return err
}

// parseMemoryList reads the forms of --mem-bind that name the NUMA nodes of each rank of a node.
func parseMemoryList(text string) ([]cpuset.NUMANodes, error) {
	kind, list, _ := strings.Cut(text, ":")
	switch kind {
	case "map_mem":
		return opt.ParseMaskList(list, opt.StarredList, opt.ParseKernelID[cpuset.NUMANode])
	case "mask_mem":
		return opt.ParseMaskList(list, opt.StarredList, opt.ParseHexMask[cpuset.NUMANode])
	case "list": // with colons between ranks and commas within one
		syntax := opt.ListSyntax{Separator: ":", Repeat: "*"}
		return opt.ParseMaskList(strings.TrimSuffix(list, ":"), syntax, opt.ParseIDs[cpuset.NUMANode])
	}
	return nil, &opt.KeywordError{Word: kind, Known: strings.Fields("list map_mem mask_mem")}
}
