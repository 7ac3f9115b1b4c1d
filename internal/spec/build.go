package spec

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"gorun/internal/hostlist"
	"gorun/internal/rank/preload"
	"gorun/internal/scheduler"
	"gorun/internal/spec/dialect"
	"gorun/internal/spec/dialect/known"
	"gorun/internal/spec/gpus"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/signals"
	"gorun/placement"
)

const defaultSiblingWait = 10 * time.Second

// A builder makes one Spec. Beside the draft that it shares with the dialects, it has what only gorun's own options
// set and the Spec does not keep.
type builder struct {
	opt.JobDraft
	spec     *Spec
	decision dialect.Decision
	programs []*programBuilder

	noOpenMP        bool
	noPreload       bool
	noMPITuning     bool
	lend            bool
	buffering       preload.Buffering
	defaultHostfile []string // the path, if there is one
	startMethod     startMethod
	sshArgs         []string
	hostLists       hostlist.ListReader
	// handsOver says which flags go to srun.
	handsOver []opt.Handover
}

// A programBuilder is the same for one program.
type programBuilder struct {
	opt.ProgramDraft
	job *builder
	// flags has an entry for each of known.Dialects.
	flags []dialect.Flags
	gpus  *gpus.Flags

	likwid []string
	cpuSet placement.Selection
	// threadsAreLimit says that the thread count was set by the scheduler, and so must not reduce the number of ranks.
	threadsAreLimit bool
	// hostLists gathers the values of -H, which become Listed once all the program's flags are read.
	hostLists *hostlist.Lists
	narrowing
}

// newBuilder returns a builder that knows of no batch job yet.
func newBuilder(mode Mode, environ []string, files opt.Files) *builder {
	b := &builder{spec: &Spec{SiblingWait: defaultSiblingWait, Forwarded: signals.Forwarded}}
	b.Launch, b.Mode, b.Environ, b.Files = &b.spec.Launch, mode, environ, files
	b.UsedByAny, b.hostLists = map[string]bool{}, hostlist.ListReader{}
	b.spec.InBatchJob = scheduler.InJob(environ)
	b.InRank = b.Getenv("GORUN_RANK") != "" || slices.ContainsFunc(known.Dialects, func(d dialect.Dialect) bool {
		return d.Traits().RankVariable != "" && b.Getenv(d.Traits().RankVariable) != ""
	})
	return b
}

func (b *builder) newProgram(segment opt.Segment) *programBuilder {
	p := &programBuilder{job: b, hostLists: b.hostLists.New()}
	p.ProgramDraft = opt.ProgramDraft{JobDraft: &b.JobDraft, Segment: segment, Used: map[string]bool{}}
	p.Command.Args, p.Unit, p.gpus = segment.Args, placement.Core, gpus.NewFlags(&p.ProgramDraft, b.decision)
	for _, d := range known.Dialects {
		p.flags = append(p.flags, d.NewFlags(&p.ProgramDraft, b.decision))
	}
	return p
}

// Build works out the job that a command line asks for, in an environment.
func Build(line CommandLine, environ []string) (*Spec, error) {
	if line.Srun != nil {
		return buildAroundSrun(line, environ)
	}
	b, segments, site, err := decide(line, environ)
	if err != nil {
		return nil, err
	}
	if segments, err = b.complete(segments, site); err != nil {
		return nil, err
	}
	b.startDirect(line, segments)
	for _, segment := range segments {
		if err := checkArgs(b.Mode, segment.Args, len(segments)); err != nil {
			return nil, err
		}
		if err := b.readSegment(segment); err != nil {
			return nil, err
		}
	}
	if err := b.addPrograms(); err != nil {
		return nil, err
	}
	if !b.Mode.External() {
		err = b.chooseHosts()
	} else if b.programs[0].FollowsHostOrder || b.Rankfile != nil {
		err = fmt.Errorf("a list of hosts by rank means nothing to `%s`: the launcher in front of it chooses them",
			b.Mode)
	}
	if err != nil {
		return nil, err
	}
	b.spec.Grants = b.grants()
	if line.forecast { // Slurm keeps its steps apart, and knows of no leases
		b.spec.Leasing = LeaseOff
	}
	if b.spec.Verbose {
		b.spec.Verdicts, b.spec.Origins = b.verdicts(), b.origins(segments)
	}
	return b.spec, nil
}

// complete adds to a line the settings of all weaker sources: the launchers' variables, files and parameters, and
// then the site's defaults.
func (b *builder) complete(line opt.Segments, site siteDefaults) (_ opt.Segments, err error) {
	if line, err = b.withComponents(line); err != nil {
		return nil, err
	}
	for _, d := range known.Dialects {
		if line, err = d.Complete(&b.JobDraft, line, b.decision); err != nil {
			return nil, err
		}
	}
	return b.withDefaults(b.withParameters(line), site), nil
}

// readSegment adds a program, and applies its settings.
func (b *builder) readSegment(segment opt.Segment) (err error) {
	p := b.newProgram(segment)
	b.programs, b.Programs = append(b.programs, p), append(b.Programs, &p.ProgramDraft)
	index := p.table().Index()
	if i := known.Dialects.Index(b.decision.Placement.Dialect); i >= 0 {
		for name, set := range p.flags[i].Readings() {
			index[name].Set = set
		}
	}
	p.Set = func(name string, values ...string) error {
		p.Used[name], b.UsedByAny[name] = true, true
		return index[name].Set(values...)
	}
	defer func() { p.Set = nil }() // frees the index, of which a job could have thousands
	for _, s := range segment.Settings {
		if reason := whyNotIn(b.Mode, s.Option); reason != "" {
			return fmt.Errorf("%s %s", s.Spelling, reason)
		}
		switch {
		case b.handsToSrun(s):
		case s.Misses:
			b.Warn("%s has no effect: %s", s.Spelling, s.NoEffect)
		case s.NoEffect != "":
			b.Advise("%s has no effect: %s", s.Spelling, s.NoEffect)
		case s.Set != nil:
			if err := p.Set(s.Name, s.Values...); err != nil {
				return fmt.Errorf("%s %.80s: %w", s.Spelling, strings.Join(s.Values, " "), err)
			}
		}
	}
	p.Listed, err = p.hostLists.Entries()
	return err
}
