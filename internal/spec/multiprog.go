package spec

import (
	"errors"
	"fmt"
	"slices"

	"gorun/internal/lists"
	"gorun/internal/rank/program"
	"gorun/internal/spec/dialect/srun"
	opt "gorun/internal/spec/options"
)

func (p *programDraft) addMultiProg(t opt.Table) {
	t.In(opt.Running)("multi-prog", "in the place of the program is a file, whose lines are RANKS PROGRAM [ARG...]",
		opt.Assign(&p.multiProg, true))
}

// readRoles takes the command of a line with --multi-prog for a file of commands, and arguments to add to each.
func (p *programDraft) readRoles() error {
	d, args := p.job, p.command.Args
	switch {
	case !p.multiProg:
		return nil
	case len(d.programs) > 1 && !d.oneCommand:
		return errors.New("--multi-prog names all of a job's programs, so no other can follow a colon")
	case len(args) == 0:
		return errors.New("--multi-prog needs a file in the place of the program")
	}
	roles, err := d.read.roles(args[0])
	if err != nil {
		return fmt.Errorf("--multi-prog: %w", err)
	}
	named := 0
	for _, role := range roles {
		role.Words = slices.Concat(role.Words, lists.Map(args[1:], srun.Literal))
		p.command.Roles = append(p.command.Roles, role)
		for _, ranks := range role.Ranks {
			named = max(named, ranks.Last+1)
		}
	}
	p.command.Args = program.ForRank(p.command, 0).Args
	counted := p.Ranks > 0 || p.PerNode > 0 || p.component.part != nil ||
		d.inSlurmJob() && d.allocation.Slurm.Tasks+d.allocation.Slurm.TasksPerNode > 0
	if !counted && roles[len(roles)-1].Ranks != nil {
		p.Ranks = named
	}
	return nil
}
