package agent

import (
	"cmp"
	"path/filepath"
	"slices"

	"gorun/internal/observe/verify"
	"gorun/internal/protocol"
)

// observe starts to sample a rank, if the job is verified.
func (j *job) observe(rank task, pid int) {
	if !slices.Contains(j.batch.Observers, string(verify.Name)) {
		return
	}
	if j.watcher == nil {
		j.watcher = verify.Start()
	}
	j.watcher.Watch(verify.Target{
		Expectation: verify.Expectation{
			Rank: rank.ID, Host: rank.Host, Program: filepath.Base(rank.launch.Application),
			Topology: j.topology, Mask: rank.Mask, Owned: rank.Owned, Places: rank.OpenMP.Places,
			Spare: j.batch.layout.Spare,
		},
		PID:         pid,
		Command:     resolved(rank.launch.Path),
		Application: resolved(rank.launch.Application),
	})
}

// resolved returns a path as the kernel will report it.
func resolved(path string) string {
	target, _ := filepath.EvalSymlinks(path)
	return cmp.Or(target, path)
}

func (j *job) reportObserved() {
	if j.watcher != nil {
		j.up.Report(protocol.Observed{Observer: string(verify.Name), Report: verify.Report(j.watcher.Stop())})
	}
}
