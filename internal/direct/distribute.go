package direct

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/scheduler"
	"gorun/internal/spec/srunline"
)

// distribute returns the flags that start each rank on its host.
//
// srun can follow any list of hosts, but copies the list to every node, and before Slurm 24.05 then tells MPICH that no
// two ranks share a node. So a distribution of Slurm's own is used wherever one gives the same result.
func distribute(hosts []string, job *scheduler.Slurm) ([]srunline.Flag, error) {
	counts, most := map[string]int{}, 0
	for _, host := range hosts {
		counts[host]++
		most = max(most, counts[host])
	}
	nodes := lists.Filter(job.Nodes, func(node hostlist.Entry) bool { return counts[node.Name] > 0 })
	with := srunline.With
	flags := []srunline.Flag{with("ntasks", strconv.Itoa(len(hosts)))}
	if name := distributionOf(hosts, nodes, most, job.OneThreadPerCore); name != "" {
		names := lists.Map(nodes, func(node hostlist.Entry) string { return node.Name })
		return append(flags, with("nodes", strconv.Itoa(len(nodes))), with("nodelist", hostlist.Fold(names)),
			with("distribution", name)), nil
	}
	file, err := unnamedFile(strings.Join(hosts, "\n") + "\n")
	return append(flags, with("nodelist", file), with("distribution", "arbitrary")), err
}

// distributionOf returns the distribution by which Slurm gives ranks these hosts, or "". The nodes are in Slurm's
// order, with their CPUs as slots, and take at most so many ranks each. inexact says that Slurm may count more CPUs.
func distributionOf(hosts []string, nodes []hostlist.Entry, most int, inexact bool) string {
	alike := lists.AllSame(nodes, func(node hostlist.Entry) int { return node.Slots })
	// Slurm passes over a node that has a rank for each CPU, until all have.
	rooms := make([][]int, len(nodes))
	for i, node := range nodes {
		room := min(most, node.Slots)
		if alike && (room == most || len(hosts) == most*len(nodes)) {
			room = most
		} else if inexact && room < most {
			return ""
		}
		rooms[i] = slices.Repeat([]int{i}, room)
	}
	packed := slices.Concat(rooms...)
	if len(packed) < len(hosts) {
		return ""
	}
	gives := func(nodeOfRank []int) bool {
		return slices.EqualFunc(hosts, nodeOfRank, func(host string, node int) bool { return host == nodes[node].Name })
	}
	switch dealt := lists.Interleave(rooms)[:len(hosts)]; {
	case gives(slices.SortedFunc(slices.Values(dealt), cmp.Compare)):
		return "block,nopack"
	case gives(dealt):
		return "cyclic"
	case gives(packed[:len(hosts)]): // Slurm 22.05 drops an --ntasks-per-node that not every node reaches
		return "plane=" + strconv.Itoa(most)
	}
	return ""
}
