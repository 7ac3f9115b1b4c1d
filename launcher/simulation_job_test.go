package launcher

import (
	"io"
	"reflect"
	"strings"
	"testing"
	"time"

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
		func() { job.SchedulerKills = true },
		func() { job.Grace = s.moment() - time.Second },
		func() { job.ListStatuses = true },
		func() { job.Hangs = HangReports{s.chance(2), s.chance(2), s.chance(2), false} }, // Inspectable needs a socket
		func() { job.Stdin, job.StdinRank = strings.NewReader("input"), placement.RankID(s.random.IntN(ranks)) },
		func() { job.Stderr = io.Discard },
		func() { job.Label = func(placement.RankID, bool) string { return " " } },
		func() { job.Divert = func(placement.RankID, bool) io.Writer { return s } },
		func() { job.OpenMP, job.UniverseSize = make([]omp.Settings, ranks), ranks+1 },
		func() { job.Verify = true },
		func() { job.VerifyReport = io.Discard },
		func() { job.Summary = func(summary Summary) { _ = summary.WriteJSON(io.Discard) } },
		func() { job.Started = func(placement.RankID, cpuset.CPUs) {} },
		func() { job.Warning = job.Notice },
	} {
		if s.chance(2) {
			set()
		}
	}
	if s.chance(20) {
		job.OutputDir = t.TempDir()
	}
}

func TestTheSimulationDrawsEveryOption(t *testing.T) {
	drawn := map[string]bool{}
	for seed := range uint64(100) {
		s := newSimulation(seed)
		s.job.Plan = &placement.Plan{Ranks: make([]placement.Rank, 2)}
		s.drawOptions(t)
		for field, value := range reflect.ValueOf(s.job).Fields() {
			drawn[field.Name] = drawn[field.Name] || !value.IsZero()
		}
	}
	for name, was := range drawn {
		if !was {
			t.Errorf("Job.%s is never set", name)
		}
	}
}
