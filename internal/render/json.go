package render

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"

	"gorun/internal/lists"
	"gorun/internal/planner"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// planVersion changes only if a field changes its meaning; fields may be added.
const planVersion = 1

type jsonNode struct {
	Name       string      `json:"name"`
	Allowed    cpuset.CPUs `json:"allowed"`
	Usable     cpuset.CPUs `json:"usable"`
	Efficiency cpuset.CPUs `json:"efficiency,omitzero"`
	CPUQuota   float64     `json:"cpu_quota,omitzero"`
	Leases     []jsonLease `json:"leases,omitzero"`
}

type jsonLease struct {
	CPUs cpuset.CPUs `json:"cpus"`
	PID  int         `json:"pid"`
	GPUs cpuset.GPUs `json:"gpus,omitzero"`
}

// jsonBinding holds the fields of a rank that come after its number, program and host. They repeat from node to node
// where nodes are alike, and so are encoded only once.
type jsonBinding struct {
	LocalRank  int                    `json:"local_rank"`
	Bound      bool                   `json:"bound"`
	CPUs       cpuset.CPUs            `json:"cpus"`
	Owned      cpuset.CPUs            `json:"owned"`
	Borrowable cpuset.CPUs            `json:"borrowable,omitzero"`
	NUMA       cpuset.NUMANodes       `json:"numa"`
	GPUs       []cpuset.GPU           `json:"gpus"`
	MemBind    placement.MemoryPolicy `json:"mem_bind,omitzero"`
	MemNodes   cpuset.NUMANodes       `json:"mem_nodes,omitzero"`
	Env        map[string]string      `json:"env"`
}

// WriteJSON writes a plan with a line for each node, rank and warning, so that
// a large one is never held in memory as text, and two can be compared by diff.
func WriteJSON(w io.Writer, layout *Layout) error {
	const bufferBytes = 64 << 10
	out := bufio.NewWriterSize(w, bufferBytes) // it keeps the first error, which Flush returns
	fmt.Fprintf(out, `{"version": %d`, planVersion)
	err := cmp.Or(
		writeArray(out, "nodes", layout.Plan.Nodes, appendNode),
		writeArray(out, "ranks", layout.Plan.Ranks, newRankEncoder(layout).appendRank),
		writeArray(out, "warnings", layout.Warnings, appendJSON),
		writeArray(out, "advice", layout.Advice, appendJSON),
	)
	if len(layout.MPITuning) > 0 {
		err = cmp.Or(err, writeArray(out, "mpi_tuning", layout.MPITuning, appendJSON))
	}
	fmt.Fprintln(out, "}")
	return cmp.Or(out.Flush(), err)
}

func appendJSON[Value any](line []byte, value Value) ([]byte, error) {
	text, err := json.Marshal(value)
	return append(line, text...), err
}

func appendNode(line []byte, node placement.PlannedNode) ([]byte, error) {
	leases := lists.Map(node.Leases, func(lease placement.Lease) jsonLease {
		return jsonLease{lease.CPUs, lease.PID, lease.GPUs}
	})
	return appendJSON(line,
		jsonNode{node.Name, node.Allowed, node.Usable, node.Topology.Efficiency, node.CPUQuota, leases})
}

// A rankEncoder puts a rank's line together from parts that it encodes once for many ranks.
type rankEncoder struct {
	variables func(placement.Rank) map[string]string
	// names and kinds hold, for each node, its encoded name and the topology that stands for all nodes with its
	// hardware.
	names    [][]byte
	kinds    []*placement.Topology
	bindings map[bindingKey][]byte
}

type bindingKey struct {
	kind *placement.Topology
	rank placement.Rank // without its id and node
}

func newRankEncoder(layout *Layout) *rankEncoder {
	e := &rankEncoder{variables: layout.variables(), bindings: map[bindingKey][]byte{}}
	nodes := lists.Map(layout.Plan.Nodes, func(node placement.PlannedNode) placement.Node { return node.Node })
	kindOf := planner.Kinds(nodes)
	for _, node := range nodes {
		name, _ := json.Marshal(node.Name) // every string can be encoded
		e.names = append(e.names, name)
		e.kinds = append(e.kinds, kindOf[node.Topology])
	}
	return e
}

func (e *rankEncoder) appendRank(line []byte, rank placement.Rank) ([]byte, error) {
	line = append(line, `{"rank":`...)
	line = strconv.AppendInt(line, int64(rank.ID), 10)
	line = append(line, `,"app":`...)
	line = strconv.AppendInt(line, int64(rank.App), 10)
	line = append(line, `,"host":`...)
	line = append(line, e.names[rank.Node]...)
	binding, err := e.binding(rank)
	return append(line, binding...), err
}

// binding returns the rest of a rank's line.
func (e *rankEncoder) binding(rank placement.Rank) ([]byte, error) {
	// The cache is bounded, or a plan whose nodes all differ would be held whole as text.
	const mostKept = 1 << 15
	key := bindingKey{e.kinds[rank.Node], rank}
	key.rank.ID, key.rank.Node = 0, 0
	if text, known := e.bindings[key]; known {
		return text, nil
	}
	text, err := json.Marshal(jsonBinding{
		LocalRank: rank.LocalRank, Bound: rank.Binding == placement.Bound, CPUs: rank.Mask, Owned: rank.Owned,
		NUMA: key.kind.LocalMemory(rank.Mask), GPUs: slices.AppendSeq([]cpuset.GPU{}, rank.GPUs.All()),
		MemBind: rank.Memory.Policy, MemNodes: rank.Memory.Nodes, Env: e.variables(rank), Borrowable: rank.Borrowable,
	})
	if err != nil {
		return nil, err
	}
	text[0] = ',' // in place of the brace, since the text continues the rank's object
	if len(e.bindings) == mostKept {
		clear(e.bindings)
	}
	e.bindings[key] = text
	return text, nil
}

func writeArray[Item any](
	out *bufio.Writer, key string, items []Item, appendItem func([]byte, Item) ([]byte, error),
) (err error) {
	fmt.Fprintf(out, ",\n %q: [", key)
	separator := "\n  "
	var line []byte
	for _, item := range items {
		line = append(line[:0], separator...)
		if line, err = appendItem(line, item); err != nil {
			return err
		}
		if _, err = out.Write(line); err != nil {
			return err
		}
		separator = ",\n  "
	}
	return out.WriteByte(']')
}
