package pmi

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/placement"
	"gorun/placement/cpuset"
	"gorun/pmixbind"
)

func (n *Namespace) pmixJob(local LocalRanks) pmixbind.Job {
	job := pmixbind.Job{
		Namespace: n.world.Name, Hosts: n.hosts, Universe: n.world.Universe, Oversubscribed: local.Oversubscribed,
		Processes: make([]pmixbind.Process, len(n.world.Members)), FirstGlobalRank: pmixbind.Rank(n.world.First),
	}
	for _, rank := range local.Running {
		_, neighbor := n.server.procOf(rank)
		job.Neighbors = append(job.Neighbors, neighbor)
	}
	for _, p := range local.Programs {
		job.Apps = append(job.Apps, pmixbind.App{Args: p.Args, Dir: p.Dir})
	}
	if n.world.First > 0 {
		_, job.Parent = n.server.procOf(n.world.Parent)
	}
	levels := localityLevels(local.Topology)
	for rank, member := range n.world.Members {
		process := pmixbind.Process{Node: int(n.hostOfRank[rank]), App: int(member.App)}
		if localRank, isLocal := n.localRanks[placement.RankID(rank)]; isLocal {
			process.Locality = locality(levels, local.Masks[localRank])
			if local.Bound[localRank] {
				process.CPUs = local.Masks[localRank].String()
			}
		}
		job.Processes[rank] = process
	}
	return job
}

// describePrograms returns, for each program, the variables from which Open MPI fills MPI_INFO_ENV.
func describePrograms(world protocol.World, programs []program.Program) (variables [][]string) {
	sizes, firsts := make([]int, len(programs)), make([]int, len(programs))
	for rank, member := range slices.Backward(world.Members) {
		sizes[member.App]++
		firsts[member.App] = rank
	}
	list := func(numbers []int) string { return strings.Join(lists.Map(numbers, strconv.Itoa), " ") }
	ofJob := []string{
		fmt.Sprint("OMPI_NUM_APP_CTX=", len(programs)),
		fmt.Sprint("OMPI_MCA_orte_ess_num_procs=", len(world.Members)),
		"OMPI_APP_CTX_NUM_PROCS=" + list(sizes), "OMPI_FIRST_RANKS=" + list(firsts),
	}
	for _, p := range programs {
		described := []string{"OMPI_COMMAND=" + filepath.Base(p.Args[0]), "OMPI_MCA_initial_wdir=" + p.Dir}
		described = append(described, ofJob...)
		// The kernel starts no program with a variable of over 128 KiB.
		if args := strings.Join(p.Args[1:], " "); args != "" && len(args) < 64<<10 {
			described = append(described, "OMPI_ARGV="+args)
		}
		variables = append(variables, described)
	}
	return variables
}

// A localityLevel is one kind of hardware object, with the prefix that PMIx gives it.
type localityLevel struct {
	prefix  string
	objects []cpuset.CPUs
}

func localityLevels(topology *placement.Topology) []localityLevel {
	all := topology.All()
	return []localityLevel{
		{"SK", topology.Objects(placement.Package, all)},
		{"L3", topology.Objects(placement.L3Cache, all)},
		{"L2", topology.Objects(placement.L2Cache, all)},
		{"L1", topology.Objects(placement.L1Cache, all)},
		{"CR", topology.Objects(placement.Core, all)},
		{"HT", topology.Objects(placement.HWThread, all)},
		{"NM", topology.Objects(placement.NUMA, all)},
	}
}

// locality lists the objects that a mask touches, by logical index. Open MPI compares these lists
// to find out what two ranks share.
func locality(levels []localityLevel, mask cpuset.CPUs) string {
	var parts []string
	for _, level := range levels {
		var touched []cpuset.Index
		for index, object := range level.objects {
			if object.Overlaps(mask) {
				touched = append(touched, cpuset.Index(index))
			}
		}
		if len(touched) > 0 {
			parts = append(parts, level.prefix+cpuset.Of(touched...).String())
		}
	}
	return strings.Join(parts, ":")
}
