package spec

import "gorun/placement"

// alternatives returns where a program may go if other jobs hold the nodes that it would take. A job that would
// otherwise wait takes any of its hosts, and so do a step under srun and a batch job that names none.
// It is called before --nodes picks the first.
func (d *draft) alternatives(p *programDraft, app *placement.App) *placement.Alternatives {
	moves := d.spec.Leasing == LeaseWait || d.allocation != nil && !p.namesHosts() || d.inSlurmJob() && d.usesSrun()
	if len(app.Nodes) < 2 || !moves {
		return nil
	}
	// srun gives a task to every node that it is told to use.
	counted := p.nodes.most > 0 || p.PerNode > 0 || d.usesSrun() && p.listed != nil
	return &placement.Alternatives{Nodes: app.Nodes, SameCount: counted}
}

// waitsAmongSteps reports whether the jobs that this one waits for may hold their leases in steps,
// which need not have the batch script's /dev/shm.
func (d *draft) waitsAmongSteps() bool {
	return d.spec.Leasing == LeaseWait && d.spec.Slurm != nil && len(d.allocation.Hosts) > 1
}
