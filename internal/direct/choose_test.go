package direct

import (
	"testing"

	"gorun/internal/hostlist"
	"gorun/internal/scheduler"
	"gorun/internal/spec"
	"gorun/placement"
)

func TestOnlyALargeJobCallsForSrun(t *testing.T) {
	for _, test := range []struct {
		nodes, ranks int
		large        bool
	}{
		{256, 256 * 128, false},
		{257, 257 * 128, true},
		{130, 130 * 256, true},
		{2048, 2048 * 2, false},
		{2049, 2049 * 2, true},
		{10000, 1000, false},
	} {
		job := &spec.Spec{InBatchJob: true, Hosts: make([]hostlist.Entry, test.nodes)}
		job.Slurm, job.Request.Apps = &scheduler.Slurm{}, []placement.App{{Ranks: test.ranks}}
		if got := needOf(job); (got.reason != "") != test.large || got.required {
			t.Errorf("%+v: got %+v", test, got)
		}
	}
}
