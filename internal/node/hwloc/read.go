package hwloc

import (
	"os"
	"strings"

	"gorun/placement"
)

// Read returns the machine that a value of --topology describes: an XML file, or a synthetic description.
func Read(source string) (node placement.Node, err error) {
	_, missing := os.Stat(source)
	if missing != nil && strings.ContainsAny(source, ": ") && !strings.HasSuffix(source, ".xml") {
		node.Topology, err = FromSynthetic(source)
	} else {
		node.Topology, node.Cgroup, err = FromFile(source)
	}
	return node, err
}
