package spec

import (
	"cmp"
	"slices"

	"gorun/internal/spec/dialect"
	"gorun/internal/spec/dialect/known"
	opt "gorun/internal/spec/options"
)

// Parameters returns, for each option that has any, the names of other launchers' parameters that stand for it.
// Of two names, the later wins.
func Parameters() (all []dialect.ParameterNames) {
	for _, d := range known.Dialects {
		for _, p := range d.Traits().Parameters {
			if i := slices.IndexFunc(all, func(q dialect.ParameterNames) bool { return q.Option == p.Option }); i >= 0 {
				all[i].Names += " " + p.Names
			} else {
				all = append(all, p)
			}
		}
	}
	return all
}

// withParameters puts before each program's flags the settings that other launchers' parameters stand for.
func (b *builder) withParameters(line opt.Segments) opt.Segments {
	jobFlags, parameters := line.Find(opt.Setting.ForWholeJob), b.strongestParameters(line)
	line = slices.Clone(line)
	var early []opt.Setting // those for the whole job must precede every flag, not only their program's
	for i, segment := range line {
		var weaker []opt.Setting
		for _, s := range b.settingsOf(parameters[i], slices.Concat(jobFlags, segment.Settings)) {
			if s.ForWholeJob() {
				early = append(early, s)
			} else {
				weaker = append(weaker, s)
			}
		}
		line[i].Settings = slices.Concat(weaker, segment.Settings)
	}
	line[0].Settings = slices.Concat(early, line[0].Settings)
	return line
}

// strongestParameters returns each program's strongest parameter for each option, of whichever launcher. The weaker
// ones come first, because several options, such as --bynode and --map-by, may answer one question.
func (b *builder) strongestParameters(line opt.Segments) [][]dialect.Parameter {
	chosen := make([][]dialect.Parameter, len(line))
	for _, d := range slices.Backward(known.Dialects) { // of two that are as strong, the later dialect's wins
		if named := b.decision.Launcher.Dialect; named != opt.Neutral && named != d.Traits().Name {
			continue
		}
		for i, parameters := range d.Parameters(&b.JobDraft, line) {
			for _, p := range parameters {
				rival := slices.IndexFunc(chosen[i], func(q dialect.Parameter) bool { return q.Option == p.Option })
				if rival < 0 {
					chosen[i] = append(chosen[i], p)
				} else if p.Strength > chosen[i][rival].Strength {
					chosen[i][rival] = p
				}
			}
		}
	}
	byStrength := func(p, q dialect.Parameter) int { return cmp.Compare(p.Strength, q.Strength) }
	for _, parameters := range chosen {
		slices.SortStableFunc(parameters, byStrength)
	}
	return chosen
}

// settingsOf returns the settings that a program's parameters stand for, less those that its flags override.
func (b *builder) settingsOf(parameters []dialect.Parameter, flags []opt.Setting) (settings []opt.Setting) {
	overridden := func(o *opt.Option) bool {
		return o.List != opt.Repeated && slices.ContainsFunc(flags, func(s opt.Setting) bool { return s.Overrides(o) })
	}
	for _, p := range parameters {
		switch {
		case p.Strength != dialect.ByFlag && !b.obeysVariableFor(p.Option):
		case !overridden(p.Option):
			settings = append(settings, p.Settings...)
		default:
			for _, s := range p.Lasting {
				if !overridden(s.Option) {
					settings = append(settings, s)
				}
			}
		}
	}
	return settings
}

// obeysVariableFor reports whether a variable or a parameter file that sets the option is meant for this job.
func (b *builder) obeysVariableFor(o *opt.Option) bool {
	rules := b.decision.Placement.Dialect
	switch {
	case o.Topics&opt.Login != 0:
		return b.Getenv("SLURM_JOB_ID") == "" // there, other launchers too would reach the hosts through Slurm
	case rules != opt.Neutral && o.Dialect != opt.Neutral && o.Dialect != rules,
		o.Topics&b.decision.Habits.IgnoresParameters != 0:
		return false
	}
	return o.Name == "oversubscribe" || !b.InRank
}
