package hydra

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"gorun/internal/output"
	"gorun/internal/settings"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// flags is what hydra's flags have said about a program.
type flags struct {
	dialect.BaseFlags
	*opt.ProgramDraft
	decision         dialect.Decision
	binding, mapping choice
	// boundMemory is the policy of -membind, which holds only for ranks that -bind-to binds.
	boundMemory placement.MemoryPolicy
}

func (f *flags) AddOptions(t opt.Table) {
	own, shared := &f.OwnEnv, &f.SharedEnv
	add := t.In(opt.OtherEnviron, opt.ExecOnlyExports, opt.ExportsPair(""))
	add("env NAME VALUE", "set a variable for one program",
		f.ExportPair(own, ""), opt.OneProgram).TakesAssignment = true
	add("genv NAME VALUE", "set a variable for every program", f.ExportPair(shared, "")).TakesAssignment = true

	add = t.In(opt.OtherEnviron, opt.ForLauncherInFront)
	add("envlist LIST", "pass on only these variables, PATH and those that hide GPUs", own.PassOnly, opt.OneProgram)
	add("envnone", "the same, with an empty list", own.PassOnly, opt.OneProgram)
	add("envall", "pass on all variables (the default)", own.PassAll, opt.OneProgram)
	add("genvlist LIST", "--envlist for every program", shared.PassOnly)
	add("genvnone", "--envnone for every program", shared.PassOnly)
	add("genvall", "--envall for every program", shared.PassAll)

	add = t.In(opt.Running, opt.LauncherRunsJob)
	add("prepend-rank,l", "start each line with [RANK]", opt.Assign(&f.Tag, output.HydraTag), opt.LineTags)
	add("prepend-pattern TEXT", "start each line with this, in which %r is the rank and %h its host",
		f.setTagPattern, opt.LineTags)
	add("outfile-pattern,outfile FILE", "write the ranks' standard output to this file, in which %r is the rank",
		opt.Store(&f.OutputFiles.Stdout, output.ParseHydra))
	add("errfile-pattern,errfile FILE", "the same for their standard error",
		opt.Store(&f.OutputFiles.Stderr, output.ParseHydra))
	add("pmi-port", "let MPICH reach gorun through a port, for a wrapper that closes descriptors",
		opt.Assign(&f.PMIPort, true), opt.FitsAll)

	add = t.In(opt.OtherSpellings, opt.ForLauncherInFront)
	add("membind none|firsttouch", "--mem-bind none", f.setMembind)
	add("gpus-per-proc N|auto", "--gpus-per-task; auto is 0, which leaves all GPUs visible",
		func(values ...string) error {
			return f.Set("gpus-per-task", strings.Replace(strings.ToLower(values[0]), "auto", "0", 1))
		}, opt.Inherited)
	add("usize N|SYSTEM|INFINITE", "MPI_UNIVERSE_SIZE; SYSTEM is the hosts' slots, and INFINITE leaves it unset",
		f.setUniverse)
}

func (f *flags) Settle() error {
	if slices.ContainsFunc(f.Segment.Settings, opt.Spelled("ppn", "perhost", "grr", "rr")) {
		f.OverridesSlots = true
	}
	if standsIn(f.decision) {
		f.PassDescriptors, f.BadExits = true, settings.CombineBits
		f.NoUniverse = f.NoUniverse || !f.Uses("usize")
	}
	if countsInFull(f.decision) && f.decision.Counting == Name && f.TakesVariables() {
		f.FallbackHostfile = f.Getenv(hostFileVariable) // unlike a default hostfile, it beats the allocation
	}
	if f.choosesCPUs() {
		f.AsksForPolicy = true
		f.Unbound = f.binding.kind == "" || f.binding.kind == "none" // a mapping alone binds no rank
		if !f.Unbound {
			f.Request.Memory = cmp.Or(f.boundMemory, f.Request.Memory)
		}
	}
	return nil
}

// setMembind reads hydra's policies. hydra ignores the nodes after the colon, and takes those of the rank's CPUs.
func (f *flags) setMembind(values ...string) error {
	kind, _, namesNodes := strings.Cut(values[0], ":")
	policy := map[string]placement.MemoryPolicy{
		"bind": placement.LocalMemory, "interleave": placement.InterleavedMemory,
	}
	switch {
	case values[0] == "none" || values[0] == "firsttouch":
		f.Request.Memory, f.boundMemory = placement.InheritMemory, ""
	case namesNodes && policy[kind] != "" && f.decision.ByName(Name):
		f.boundMemory = policy[kind]
	default:
		return errors.New("gorun chooses each rank's NUMA nodes itself; use --mem-bind local, preferred or interleave")
	}
	return nil
}

func (f *flags) setTagPattern(values ...string) (err error) {
	f.Tag = output.PatternTag
	f.TagPattern, err = output.ParseHydra(values[0])
	return err
}

func (f *flags) setUniverse(values ...string) (err error) {
	f.UniverseSize, f.NoUniverse = 0, strings.EqualFold(values[0], "infinite")
	if !f.NoUniverse && !strings.EqualFold(values[0], "system") {
		f.UniverseSize, err = opt.ParseNumber(values[0], 1, placement.MaxRanks)
	}
	return err
}
