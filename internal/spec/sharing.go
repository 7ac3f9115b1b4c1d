package spec

import "gorun/placement"

// alternatives returns where a program may go if other jobs hold the nodes that it would take. A job that would
// otherwise wait takes any of its hosts, and so do a batch job that names none and, in a Slurm job, a line whose
// launcher chooses nodes. alternatives must be called before --nodes cuts the app down to its first hosts.
func (b *builder) alternatives(p *programBuilder, app *placement.App) *placement.Alternatives {
	chooses := b.decision.Habits.ChoosesNodes
	moves := b.spec.Leasing == LeaseWait || b.Allocation != nil && !p.NamesHosts() || b.InSlurmJob() && chooses
	if len(app.Nodes) < 2 || !moves {
		return nil
	}
	counted := p.MostNodes > 0 || p.PerNode > 0 || chooses && p.Listed != nil
	return &placement.Alternatives{Nodes: app.Nodes, SameCount: counted}
}

// waitsAmongSteps reports whether the jobs that this one waits for may hold their leases in steps,
// which need not have the batch script's /dev/shm.
func (b *builder) waitsAmongSteps() bool {
	return b.spec.Leasing == LeaseWait && b.spec.Slurm != nil && len(b.Allocation.Hosts) > 1
}
