package kvs

import (
	"fmt"
	"strings"

	"gorun/placement"
)

// maxMapping bounds the length of PMI_process_mapping. MPICH 4.0 reads lines of at most 1024 bytes, and the rest of the
// reply needs room too.
const maxMapping = 990

// processMapping tells MPICH which ranks share a node. Each block, in rank order, is
// (first node, number of consecutive nodes, ranks on each). It lists every rank: MPICH would
// repeat a shorter list, but Intel MPI puts the remaining ranks on the first node.
func processMapping(nodes []placement.NodeID) string {
	type block struct{ first, nodes, ranks int }
	var blocks []block
	for len(nodes) > 0 {
		node, ranks := int(nodes[0]), 1
		for ranks < len(nodes) && nodes[ranks] == nodes[0] {
			ranks++
		}
		nodes = nodes[ranks:]
		last := len(blocks) - 1
		if last >= 0 && blocks[last].ranks == ranks && blocks[last].first+blocks[last].nodes == node {
			blocks[last].nodes++
		} else {
			blocks = append(blocks, block{node, 1, ranks})
		}
	}
	var text strings.Builder
	for _, b := range blocks {
		fmt.Fprintf(&text, ",(%d,%d,%d)", b.first, b.nodes, b.ranks)
	}
	return "(vector" + text.String() + ")"
}
