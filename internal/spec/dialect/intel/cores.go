package intel

import (
	"os"

	"gorun/internal/node/hwloc"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/process"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// localCPUs counts the cores or hardware threads that gorun may use on this machine, or on that of --topology.
// Intel MPI takes that count for every host, before it has reached any. After an error, the count is 1.
func localCPUs(job *opt.JobDraft, line opt.Segments, unit placement.Level) (int, error) {
	last := func(option string) (value string) {
		for _, s := range line.Find(opt.Named(option)) {
			value = s.Values[0]
		}
		return value
	}
	node, err := opt.ReadOnce(job.Files, last("topology"), describe)
	if err != nil {
		return 1, err
	}
	cpus := node.Topology.All()
	allowed, _ := cpuset.Parse[cpuset.CPU](last("allowed")) // the option itself reports a bad list
	for _, limit := range []cpuset.CPUs{node.Cgroup, node.Allowed, allowed} {
		if !limit.Empty() {
			cpus = cpus.Intersect(limit)
		}
	}
	return max(len(node.Topology.Objects(unit, cpus)), 1), nil
}

// describe returns the machine that --topology describes or, for no description, this one.
func describe(source string) (node placement.Node, err error) {
	if source != "" {
		return hwloc.Read(source)
	}
	if node.Topology, node.Cgroup, err = hwloc.Discover(); err == nil {
		node.Allowed, err = process.Mask(os.Getpid())
	}
	return node, err
}
