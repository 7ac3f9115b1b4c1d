package spec

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gorun/internal/rank/preload"
	"gorun/internal/rank/program"
	"gorun/internal/scheduler"
	"gorun/internal/spec/dialect/hydra"
	"gorun/internal/spec/dialect/mpirun"
	"gorun/internal/spec/dialect/pals"
	"gorun/internal/spec/dialect/srun"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/signals"
	"gorun/placement"
)

const defaultSiblingWait = 10 * time.Second

// draft is a Spec in the making: what the options have said so far.
type draft struct {
	opt.Job
	spec       Spec
	read       files
	allocation *scheduler.Allocation
	programs   []*programDraft
	// oneCommand says that the programs are one, on several components of a heterogeneous job.
	oneCommand bool

	noOpenMP        bool
	noPreload       bool
	buffering       preload.Buffering
	defaultHostfile []string // the path, if there is one
	launcher        hydra.Launcher
	sshArgs         []string
	round           *round
	// These say whose flags were typed, though they may choose no dialect.
	spelledForHydra, spelledForSrun bool
}

// programDraft is the same for one program.
type programDraft struct {
	opt.Program
	job    *draft
	mpirun mpirun.Flags
	srun   srun.Flags
	hydra  hydra.Flags
	pals   pals.Flags
	// used holds the names of the options that were applied.
	used    map[string]bool
	command program.Program
	// multiProg says that the command is a file of commands.
	multiProg bool
	likwid    []string
	gpus      gpuDraft
	cpuSet    placement.Selection
	// threadsAreLimit says that the thread count is the scheduler's, and so must not cut the ranks.
	threadsAreLimit bool
	component       component
	hostDraft
}

func (d *draft) newProgram() *programDraft {
	p := &programDraft{Program: opt.Program{Job: &d.Job}, job: d, used: map[string]bool{}}
	p.mpirun.Program, p.srun.Program = &p.Program, &p.Program
	p.hydra.Program, p.pals.Program = &p.Program, &p.Program
	return p
}

// Build works out the job that a command line asks for, in an environment.
func Build(line CommandLine, environ []string) (*Spec, error) {
	segments, err := line.Expand()
	if err != nil {
		return nil, err
	}
	d := &draft{
		Job:  opt.Job{Mode: line.Mode, Environ: environ, ReadRankfile: line.read.rankfile},
		spec: Spec{SiblingWait: defaultSiblingWait}, read: line.read,
	}
	d.spec.Forwarded, d.spec.InBatchJob = signals.Forwarded, scheduler.InJob(environ)
	d.spelledForHydra = line.Find(hydra.Spells) != nil || slices.ContainsFunc(line.appFile, hydra.Spells)
	d.spelledForSrun = line.Find(suggestsSrun) != nil
	if err := d.readAllocation(segments); err != nil {
		return nil, err
	}
	site, err := d.readSite()
	if err != nil {
		return nil, err
	}
	segments = d.withCPUBindVariable(d.withPalsVariables(segments))
	if segments, err = d.chooseDialect(d.withSiteDialect(segments, site)); err != nil {
		return nil, err
	}
	segments = d.withMemBindVariable(segments)
	site = d.adoptSiteDialect(segments, site)
	if segments, err = d.withTuneFiles(segments); err != nil {
		return nil, err
	}
	if segments, err = d.withComponents(segments); err != nil {
		return nil, err
	}
	segments = d.withDefaults(d.withParameters(d.withSlurmVariables(segments)), site)
	for _, segment := range segments {
		if err := checkArgs(line.Mode, segment.Args, len(segments)); err != nil {
			return nil, err
		}
		if err := d.readSegment(segment); err != nil {
			return nil, err
		}
	}
	if err := d.addPrograms(); err != nil {
		return nil, err
	}
	if !line.Mode.External() {
		err = d.chooseHosts()
	} else if d.programs[0].followsHostOrder() || d.Rankfile != nil {
		err = fmt.Errorf("a list of hosts by rank means nothing to `%s`: the launcher in front of it chooses them",
			d.Mode)
	}
	if err != nil {
		return nil, err
	}
	d.completeStreams()
	spec := d.spec
	spec.Request, spec.Warnings, spec.UniverseSize = d.Request, d.Warnings, d.UniverseSize
	spec.Timeout, spec.DoNotLaunch = d.Timeout, d.DoNotLaunch
	spec.NoKill, spec.Grants = d.NoKill, d.grants()
	spec.StackTraces, spec.ReportState = d.StackTraces, d.ReportState
	if spec.Verbose {
		spec.Origins = d.origins(segments, site)
	}
	return &spec, nil
}

// readSegment adds a program, and applies its settings.
func (d *draft) readSegment(segment opt.Segment) (err error) {
	p := d.newProgram()
	p.command.Args, d.programs = segment.Args, append(d.programs, p)
	index, readings := indexOf(p.sections()), p.readings()
	p.Set = func(name string, values ...string) error {
		p.used[name] = true
		if set := readings[name]; set != nil {
			return set(values...)
		}
		return index[name].Set(values...)
	}
	defer func() { p.Set = nil }() // frees the index, of which a job could have thousands
	for _, s := range segment.Settings {
		if reason := whyNotIn(d.Mode, s.Option); reason != "" {
			return fmt.Errorf("%s %s", s.Spelling, reason)
		}
		p.overridesSlots = p.overridesSlots || opt.Spelled("ppn", "PALS_PPN", "perhost", "grr", "rr")(s)
		if s.NoEffect != "" {
			d.Warn("%s has no effect: %s", s.Spelling, s.NoEffect)
		} else if s.Set != nil {
			if err := p.Set(s.Name, s.Values...); err != nil {
				return fmt.Errorf("%s %.80s: %w", s.Spelling, strings.Join(s.Values, " "), err)
			}
		}
	}
	p.listed, err = p.lists.Entries()
	return err
}
