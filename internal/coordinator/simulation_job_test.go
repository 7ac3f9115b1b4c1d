package coordinator

import (
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

	"gorun/internal/observe"
	"gorun/internal/observe/debugger"
	"gorun/internal/observe/summary"
	"gorun/internal/observe/verify"
	"gorun/internal/settings"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// drawOptions sets each option of the job, or leaves it. The job has its plan.
func (s *simulation) drawOptions(t *testing.T) {
	t.Helper()
	job, ranks := &s.job, len(s.job.Plan.Ranks)
	for _, set := range []func(){
		func() { job.NoKill = true },
		func() { job.BadExits = settings.CombineBits },
		func() { job.NoUniverse, job.PMIPort, job.PassDescriptors = true, true, true },
		func() { job.SchedulerKills = true },
		func() { job.Grace = new(s.moment() - time.Second) },
		func() { job.ListStatuses = true },
		func() { job.StacksOnTimeout = true },
		func() { job.StackTraces = true },
		func() { job.ReportState = true },
		func() { job.Stdin, job.StdinRank = strings.NewReader("input"), placement.RankID(s.random.IntN(ranks)) },
		func() { job.PTY = true },
		func() { s.output.Stderr = io.Discard },
		func() { s.output.Label = func(placement.RankID, bool) string { return " " } },
		func() { s.output.MergeStderr = true },
		func() { job.OpenMP, job.UniverseSize = make([]omp.Settings, ranks), ranks+1 },
		func() { _ = job.Observers.Flag(verify.Name)() },
		func() { _ = job.Observers.Flag(summary.Name)() },
		func() { job.Started = func(placement.RankID, cpuset.CPUs) {} },
		func() { job.Processes = &simulatedTable{t: t, missing: ranks} },
		func() { job.HoldForDebugger = job.Timeout == 0 }, // it would move the time at which the job is expected to end
		func() { job.Warning = job.Notice },
	} {
		if s.chance(2) {
			set()
		}
	}
	if s.chance(20) {
		s.output.OutputDir = t.TempDir()
	}
	job.Concluded = func(_ observe.Name, conclusion observe.Conclusion) error {
		return conclusion.WriteJSON(io.Discard)
	}
}

// A simulatedTable is told of each rank once.
type simulatedTable struct {
	t         *testing.T
	missing   int
	published bool
}

func (table *simulatedTable) Set(string, debugger.Process) bool {
	table.missing--
	return table.missing == 0
}

func (table *simulatedTable) Publish() {
	if table.missing != 0 || table.published {
		table.t.Errorf("the table is published again, or with %d ranks missing", table.missing)
	}
	table.published = true
}

func TestTheSimulationDrawsEveryOption(t *testing.T) {
	drawn := map[string]bool{}
	for seed := range uint64(100) {
		s := newSimulation(seed)
		s.job.Plan = &placement.Plan{Ranks: make([]placement.Rank, 2), Nodes: make([]placement.PlannedNode, 1)}
		s.drawOptions(t)
		for _, options := range []any{withDefaults(t, s.job, s.output), s.job.Supervision} {
			for field, value := range reflect.ValueOf(options).Fields() {
				drawn[field.Name] = drawn[field.Name] || !value.IsZero()
			}
		}
	}
	delete(drawn, "Inspectable") // it needs a real socket
	for name, was := range drawn {
		if !was {
			t.Errorf("Job.%s is never set; add it to drawOptions", name)
		}
	}
}
