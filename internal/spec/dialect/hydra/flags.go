package hydra

import (
	"errors"
	"slices"
	"strings"

	"gorun/internal/output"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// flags is what hydra's flags have said about a program.
type flags struct {
	*opt.ProgramDraft
	binding, mapping choice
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
	add("outfile-pattern,outfile FILE", "write the ranks' standard output to this file, in which %r is the rank",
		opt.Store(&f.OutputFiles.Stdout, output.ParseHydra))
	add("errfile-pattern,errfile FILE", "the same for their standard error",
		opt.Store(&f.OutputFiles.Stderr, output.ParseHydra))

	add = t.In(opt.OtherSpellings, opt.ForLauncherInFront)
	add("membind none|firsttouch", "--mem-bind none", opt.Store(&f.Request.Memory, parseMembind))
	add("gpus-per-proc N|auto", "--gpus-per-task; auto is 0, which leaves all GPUs visible",
		func(values ...string) error {
			return f.Set("gpus-per-task", strings.Replace(strings.ToLower(values[0]), "auto", "0", 1))
		}, opt.Inherited)
	add("usize N", "MPI_UNIVERSE_SIZE; SYSTEM and INFINITE leave the default",
		opt.Store(&f.UniverseSize, parseUniverseSize))
	f.addIntelOptions(t)
}

func (f *flags) Settle() error {
	if slices.ContainsFunc(f.Segment.Settings, opt.Spelled("ppn", "perhost", "grr", "rr")) {
		f.OverridesSlots = true
	}
	if f.choosesCPUs() {
		f.AsksForPolicy = true
		f.Unbound = f.binding.kind == "" || f.binding.kind == "none" // a mapping alone binds no rank
	}
	return nil
}

func parseMembind(value string) (placement.MemoryPolicy, error) {
	if value != "none" && value != "firsttouch" {
		return "", errors.New("gorun chooses each rank's NUMA nodes itself; " +
			"use --mem-bind local, preferred or interleave")
	}
	return placement.InheritMemory, nil
}

func parseUniverseSize(value string) (int, error) {
	if strings.EqualFold(value, "system") || strings.EqualFold(value, "infinite") {
		return 0, nil
	}
	return opt.ParseNumber(value, 1, placement.MaxRanks)
}
