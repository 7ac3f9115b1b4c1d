// Package summary says what a job has used and wasted. All of it is a pure function of the plan, and of the figures
// that package usage has measured on the nodes.
package summary

import (
	"cmp"
	"encoding/json"
	"io"
	"math"
	"time"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/observe/summary/usage"
	"gorun/internal/rank/program"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Figures are all that is known of a job that has ended.
type Figures struct {
	Plan     *placement.Plan
	Programs []program.Program
	Wall     time.Duration
	// Nodes has the last figures that each node sent.
	Nodes map[placement.NodeID]usage.Node
	// Statuses has the exit status, as a shell would give it, of each rank whose end was reported.
	Statuses map[placement.RankID]int
}

// A Report is a job's summary.
type Report struct {
	plan     *placement.Plan
	programs []program.Program
	wall     time.Duration
	ranks    []*rankSummary
	nodes    []*node // those that have ranks
	findings []finding
}

type node struct {
	usage.Node
	planned *placement.PlannedNode
	name    string
	ranks   []*rankSummary // those that were measured
}

// A rankSummary joins what a rank was given, what it used, and how it ended.
type rankSummary struct {
	usage.RankUsage
	planned *placement.Rank
	node    *node
	status  *int
	// capacity is how many CPUs, in the plan's unit, the rank has to keep busy.
	capacity float64
}

func (r *rankSummary) measured() bool { return r.Wall > 0 }

func (r *rankSummary) cpus() cpuset.CPUs { return cmp.Or(r.planned.Owned, r.planned.Mask) }

func (r *rankSummary) busy() float64 {
	if !r.measured() {
		return 0
	}
	return r.CPU.Seconds() / r.Wall.Seconds() / r.capacity
}

// waiting is the part of their time in which a measured rank's busy threads had no CPU. For a rank that mostly sleeps
// it is a part of the wall time, since such a rank's few waits cost it little.
func (r *rankSummary) waiting() float64 {
	return r.Waited().Seconds() / max(r.CPU+r.Waited(), r.Wall).Seconds()
}

func (r *rankSummary) app() placement.AppID { return r.planned.App }

// lends reports whether the rank ran under --lend. Its threads then outnumber its cores, and wait for them by design.
func (r *rankSummary) lends() bool { return !r.planned.Borrowable.Empty() }

// Of summarizes a job.
func Of(figures Figures) *Report {
	report := &Report{plan: figures.Plan, programs: figures.Programs, wall: figures.Wall}
	for i := range figures.Plan.Ranks {
		r := &rankSummary{planned: &figures.Plan.Ranks[i]}
		if status, ended := figures.Statuses[r.planned.ID]; ended {
			r.status = &status
		}
		report.ranks = append(report.ranks, r)
	}
	for _, ranks := range lists.GroupBy(report.ranks, func(r *rankSummary) placement.NodeID { return r.planned.Node }) {
		id := ranks[0].planned.Node
		n := &node{Node: figures.Nodes[id], planned: &figures.Plan.Nodes[id]}
		n.name = hostlist.RealName(n.planned.Name)
		for _, used := range n.Ranks {
			report.ranks[used.ID].RankUsage = used
		}
		n.take(ranks)
		report.nodes = append(report.nodes, n)
	}
	report.findings = report.judge()
	return report
}

// take assigns ranks to the node, and works out their capacities. Unbound ranks own no CPUs, and get equal parts of
// their mask or of the cgroup's quota.
func (n *node) take(ranks []*rankSummary) {
	for _, alike := range lists.GroupBy(ranks, (*rankSummary).cpus) {
		first := alike[0]
		units := n.planned.Topology.Objects(cmp.Or(first.planned.Unit, placement.Core), first.cpus())
		count := float64(max(1, len(units)))
		for _, r := range alike {
			r.node, r.capacity = n, count
			if r.planned.Owned.Empty() {
				r.capacity = min(count, cmp.Or(n.planned.CPUQuota, count)) / float64(len(alike))
			}
		}
	}
	n.ranks = lists.Filter(ranks, (*rankSummary).measured)
}

// WriteJSON writes version 1 of the report's format.
func (report *Report) WriteJSON(w io.Writer) error {
	type rankJSON struct {
		Rank        placement.RankID `json:"rank"`
		Host        string           `json:"host"`
		CPUs        cpuset.CPUs      `json:"cpus"`
		Status      *int             `json:"status"`
		Seconds     float64          `json:"seconds"`
		CPUSeconds  float64          `json:"cpu_seconds"`
		WaitSeconds float64          `json:"cpu_wait_seconds"`
		Busy        float64          `json:"busy"`
		PeakMemory  int64            `json:"peak_memory_bytes"`
		Work        *float64         `json:"work"`
		MPI         *float64         `json:"mpi"`
		OpenMP      *float64         `json:"openmp"`
	}
	type findingJSON struct {
		Kind    kind    `json:"kind"`
		Ranks   string  `json:"ranks"`
		Slow    string  `json:"slow_ranks,omitempty"`
		Speedup float64 `json:"speedup,omitempty"`
		Message string  `json:"message"`
		Remedy  string  `json:"remedy"`
	}
	rounded := func(x float64) float64 { return math.Round(x*1000) / 1000 }
	document := struct {
		Version  int           `json:"version"`
		Seconds  float64       `json:"seconds"`
		Ranks    []rankJSON    `json:"ranks"`
		Findings []findingJSON `json:"findings"`
	}{Version: 1, Seconds: rounded(report.wall.Seconds()), Findings: []findingJSON{}}
	for _, r := range report.ranks {
		share := func(part float64) *float64 {
			if part = rounded(part); r.timed() {
				return &part
			}
			return nil
		}
		document.Ranks = append(document.Ranks, rankJSON{
			r.planned.ID, r.node.name, r.cpus(), r.status, rounded(r.Wall.Seconds()), rounded(r.CPU.Seconds()),
			rounded(r.Waited().Seconds()), rounded(r.busy()), r.PeakMemory,
			share(r.work()), share(r.mpi()), share(r.openMP()),
		})
	}
	for _, f := range report.findings {
		document.Findings = append(document.Findings,
			findingJSON{f.kind, ranges(f.ranks), ranges(f.slow), rounded(f.speedup), f.message, f.remedy})
	}
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(document)
}
