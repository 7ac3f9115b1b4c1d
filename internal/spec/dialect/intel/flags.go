package intel

import (
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// flags is what Intel MPI's flags and variables have said about a program.
type flags struct {
	dialect.BaseFlags
	*opt.ProgramDraft
	decision dialect.Decision
	// pinning is nil if the ranks get the balanced policy.
	pinning *pinning
}

// AddOptions adds the options that Intel MPI's mpiexec has beyond MPICH's.
func (f *flags) AddOptions(t opt.Table) {
	add := t.In(opt.OtherSpellings, opt.Inherited, opt.ForLauncherInFront)
	add("perhost,grr N", "give each host N ranks in turn, going round the hosts again if there are more",
		opt.Number(&f.PerNode, 1, placement.MaxRanksPerNode), opt.RanksPerNode)
	add("rr", "--perhost 1", f.Means("perhost", "1"), opt.RanksPerNode)
	add("gwdir DIR", "--wdir", func(values ...string) error { return f.Set("wdir", values...) })
	add("print-rank-map", "--display-map", f.Means("display-map"), opt.WholeJob)
	add("tuning-bin FILE", "set I_MPI_TUNING_BIN; under Intel MPI's name, also -tune",
		func(values ...string) error { return f.Export(&f.SharedEnv, "I_MPI_TUNING_BIN", values[0]) }, opt.WholeJob)
	binding := add("binding SETTINGS", "has no effect, as in Intel MPI 2021", nil)
	binding.NoEffect = useVariables
}

func (f *flags) Settle() error {
	if !f.TakesVariables() && !f.decision.ByName(Name) || f.decision.NamesOther(Name) {
		return nil
	}
	v := variablesOf(f.JobDraft, f.Programs[0].Segment)
	if name := v.firstSet("I_MPI_HYDRA_HOST_FILE", "HYDRA_HOST_FILE"); isNamed(f.decision) {
		f.FallbackHostfile = v[name] // unlike a default hostfile, it beats the allocation
	}
	if f.decision.Placement.Dialect == Name {
		f.settlePinning(v)
	} else if asked := v.forPinning(); asked != nil {
		f.Advise("%s has no effect, since %s places the ranks", asked[0], f.decision.Placement.Evidence.Spelling)
	}
	switch {
	case !v.isOff("I_MPI_PIN_RESPECT_CPUSET") || f.Request.WholeCgroup:
	case isNamed(f.decision):
		f.Request.WholeCgroup = true
	default:
		f.Warn("I_MPI_PIN_RESPECT_CPUSET has no effect: ranks keep to gorun's own mask; use --ignore-inherited-mask")
	}
	return nil
}

// settlePinning reads the first program's variables, since Intel MPI pins all of a node's ranks by those.
func (f *flags) settlePinning(first variables) {
	if f.ProgramDraft != f.Programs[0] {
		own := variablesOf(new(opt.JobDraft), f.Segment)
		for _, name := range own.forPinning() {
			if own[name] != first[name] {
				f.Warn("a later program's %s has no effect: the first program's variables pin all ranks", name)
			}
		}
	}
	if first.forPinning() == nil {
		return
	}
	p, err := readPinning(first)
	if err != nil {
		f.Warn("%v; ranks divide their node's CPUs evenly", err)
		return
	}
	f.pinning, f.AsksForPolicy, f.Unbound = &p, true, p.off
}

// Place keeps the way in which the balanced policy shares ranks among hosts.
func (f *flags) Place(policy *placement.Policy) bool {
	switch {
	case f.pinning == nil:
		return false
	case f.pinning.off:
		policy.Layout, policy.Bind = placement.RoundRobin{Over: placement.Machine}, placement.BindNever
	default:
		balanced, _ := policy.Layout.(placement.Balanced)
		layout := f.pinning.layout
		layout.Threads = balanced.Threads
		policy.Layout, policy.Bind = layout, placement.BindAlways
		if layout.Cell == placement.HWThread {
			policy.Unit = placement.HWThread
		}
	}
	policy.Order = placement.AsPlaced
	return true
}
