// Package inspect judges a running tree of processes that any launcher, or none, has started.
// With no plan to go by, it takes the ranks and what they were given from their environments.
package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"gorun/internal/lists"
	"gorun/internal/observe/sample"
	"gorun/internal/observe/stack"
	"gorun/internal/observe/stack/unwind"
	"gorun/internal/observe/verify"
	"gorun/internal/rank/slurmenv"
	"gorun/internal/sys/procfs"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Reading thousands of threads takes up the interval between samples, and does not add to it.
const samples, interval = 12, 60 * time.Millisecond

const gorunsRank = "GORUN_RANK"

// rankVariables go from the innermost launcher to the outermost: an mpirun may run under srun.
var rankVariables = []string{
	gorunsRank, "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "FLUX_TASK_RANK", "SLURM_PROCID",
}

// A Result is what was seen of a tree on this machine.
type Result struct {
	Host     string
	Topology *placement.Topology
	Report   verify.Report
	// Warnings say what could not be seen.
	Warnings []string
	// Stacks is nil unless the stacks were asked for.
	Stacks *stack.Snapshot

	// programs has the process that runs each rank's program, in the order of Report.
	programs []unwind.Target
	// byGorun says that the tree has ranks that gorun started.
	byGorun bool
}

// Tree watches a process and its descendants for under a second. That takes longer on a crowded machine, unless
// the caller is in a hurry and can do with fewer samples.
func Tree(pid int, topology *placement.Topology, hurry bool) (*Result, error) {
	sampler, reader := samplerOf(append(stepsOf(pid), pid)...), verify.NewReader()
	isSelf := func(p verify.Process) bool { return p.PID == os.Getpid() }
	var series []verify.Reading
	var due time.Time
	for i, begun := 0, time.Now(); i < samples && (!hurry || time.Since(begun) < time.Second); i++ {
		time.Sleep(time.Until(due))
		due = time.Now().Add(interval)
		reading, alive := reader.Read(sampler.Sample())[wholeTree]
		if !alive {
			break
		}
		reading.Processes = slices.DeleteFunc(reading.Processes, isSelf)
		series = append(series, reading)
	}
	if len(series) == 0 {
		return nil, fmt.Errorf("no process %d is running on this machine, or it is hidden from this user", pid)
	}
	host, _ := os.Hostname()
	result := &Result{Host: cmp.Or(host, "localhost"), Topology: topology}
	return result, result.judge(pid, series)
}

// wholeTree is the rank as which a tree is sampled. Only the environments that are then read tell its real ranks.
const wholeTree placement.RankID = 0

func samplerOf(roots ...int) *sample.Sampler {
	sampler := sample.NewSampler()
	for _, pid := range roots {
		sampler.Add(sample.Root{Rank: wholeTree, PID: pid, SeenAt: time.Now()})
	}
	return sampler
}

// stepsOf returns the agents that Slurm has started on this machine for any gorun in a tree.
func stepsOf(root int) []int {
	tree := samplerOf(root).Sample().Ranks[wholeTree]
	marks := lists.Map(tree, func(p sample.Process) string { return slurmenv.Mark(p.PID) })
	return lists.Filter(procfs.Processes(), func(pid int) bool {
		stat, _ := procfs.ProcessStat(pid)
		parent, _ := procfs.ProcessStat(stat.Parent)
		return parent.Name == "slurmstepd" &&
			slices.ContainsFunc(procfs.Environ(pid), func(v string) bool { return slices.Contains(marks, v) })
	})
}

func (r *Result) judge(pid int, series []verify.Reading) error {
	processes := processesOf(series)
	if !slices.ContainsFunc(processes, func(p verify.Process) bool { return p.Environ != nil }) {
		return fmt.Errorf("cannot read the environment of process %d or its descendants: "+
			"run gorun inspect as their owner", pid)
	}
	if hidden := countHidden(processes); hidden > 0 {
		r.Warnings = append(r.Warnings, fmt.Sprintf(
			"cannot read the environment of %d of the processes, so their ranks and places are unknown", hidden))
	}
	r.byGorun = rankVariable(processes) == gorunsRank
	ranks := byRank(series)
	if len(ranks) == 0 {
		return fmt.Errorf("process %d runs nothing but launchers and profilers", pid)
	}
	groups := sync.OnceValue(lendingGroups)
	for _, rank := range slices.Sorted(maps.Keys(ranks)) {
		want := r.expect(rank, ranks[rank])
		want.Borrowable = borrowable(processesOf(ranks[rank]), groups)
		checker := verify.NewChecker(want)
		for _, reading := range ranks[rank] {
			checker.Add(reading)
		}
		r.Report = append(r.Report, checker.Report())
		last := ranks[rank][len(ranks[rank])-1]
		sampled := lists.Map(last.Processes, func(p verify.Process) sample.Process { return p.Process })
		r.programs = append(r.programs, unwind.Target{Rank: rank, Host: r.Host, Process: sample.Principal(sampled)})
	}
	markRanksThatShareCPUs(r.Report)
	return nil
}

// countHidden counts the processes whose environment could not be read. It leaves out those that were merely starting
// or ending, as the unwinders of --stacks often are.
func countHidden(processes []verify.Process) int {
	byPID := lists.GroupBy(processes, func(p verify.Process) int { return p.PID })
	return len(lists.Filter(byPID, func(seen []verify.Process) bool {
		stat, exists := procfs.ProcessStat(seen[0].PID)
		return len(seen) > 1 && seen[len(seen)-1].Environ == nil && exists && stat.State != 'Z'
	}))
}

func processesOf(series []verify.Reading) []verify.Process {
	return slices.Concat(lists.Map(series, func(s verify.Reading) []verify.Process { return s.Processes })...)
}

// byRank splits the readings by the processes' rank variable. If no process has one, the whole tree is rank 0.
// Otherwise, the processes that have none are the launcher, and are left out.
func byRank(series []verify.Reading) map[placement.RankID][]verify.Reading {
	variable := rankVariable(processesOf(series))
	ranks := map[placement.RankID][]verify.Reading{}
	for _, reading := range series {
		members := map[placement.RankID][]verify.Process{}
		for _, p := range reading.Processes {
			if rank, ok := rankIn(p.Environ, variable); (ok || variable == "") && !p.Tool {
				members[rank] = append(members[rank], p)
			}
		}
		for rank, processes := range members {
			ranks[rank] = append(ranks[rank], verify.Reading{At: reading.At, Processes: processes})
		}
	}
	return ranks
}

func rankVariable(processes []verify.Process) string {
	for _, variable := range rankVariables {
		for _, p := range processes {
			if _, ok := rankIn(p.Environ, variable); ok {
				return variable
			}
		}
	}
	return ""
}

func rankIn(environ verify.Environ, variable string) (placement.RankID, bool) {
	rank, err := strconv.ParseUint(environ.Get(variable), 10, 31)
	if err != nil {
		return 0, false
	}
	return placement.RankID(rank), true
}

// expect takes a rank's mask from gorun's own variable. Failing that, the mask is all that the
// rank's threads and places cover, so that no thread can be found outside it.
func (r *Result) expect(rank placement.RankID, series []verify.Reading) verify.Expectation {
	want := verify.Expectation{Rank: rank, Host: r.Host, Topology: r.Topology}
	var given, places cpuset.CPUs
	var most time.Duration
	for _, p := range processesOf(series) {
		var worked time.Duration
		for _, thread := range p.Threads {
			want.Mask, worked = want.Mask.Union(thread.Mask), worked+thread.Worked
		}
		if worked >= most {
			want.Program, most = p.Program(), worked
		}
		mask, _ := cpuset.Parse[cpuset.CPU](p.Environ.Get("GORUN_CPUS")) // empty if malformed
		given = cmp.Or(given, mask)
		places = places.Union(cpuset.Join(p.Environ.ExplicitPlaces()...))
	}
	places = places.Intersect(r.Topology.All())
	want.Mask = cmp.Or(given, want.Mask.Union(places))
	want.Owned = places.Intersect(want.Mask)
	return want
}
