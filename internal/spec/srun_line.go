package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/internal/scheduler"
	opt "gorun/internal/spec/options"
	"gorun/internal/spec/srunline"
	"gorun/omp"
	"gorun/placement"
)

// This file reads a line that has srun's name. It is always split as srun splits it. Usually srun then runs it. For a
// plan, on a machine without Slurm and under --direct-launch never, its flags become gorun's own settings instead.

// aroundSrun are the options that gorun carries out on a line that srun runs.
var aroundSrun = strings.Fields("x no-omp no-preload unbuffered stream-buffering timeout grace get-stack-traces " +
	"report-pid wrap likwid no-guard verify verify-report summary summary-report config profile cpu-set core-kind " +
	"no-mpi-tuning use-hwthread-cpus report-bindings verbose quiet notes agent-path lease lend help version " +
	directLaunch)

func servedAroundSrun(s opt.Setting) bool {
	return slices.Contains(aroundSrun, s.Name) || s.Exported() != nil && s.Name != "export"
}

// scanSrunsLine is scan for such a line. own are the flags that stood before the name.
func (c CommandLine) scanSrunsLine(own []opt.Setting, args, environ []string) (CommandLine, error) {
	srun := srunline.Srun{Environ: environ}
	if scheduler.SrunWorks(c.Launcher.Path, environ) { // distributions install it on machines that have no cluster
		srun.Path, srun.Environ = c.Launcher.Path, c.Launcher.Passing(environ)
	}
	c, err := c.split(srun, own, args)
	if err != nil {
		return c, err
	}
	if !c.keepsOwnStart(environ) {
		if c.Mode == Run && srun.Path != "" {
			return c, nil
		}
		c.forecast = c.Mode == Plan
	}
	return c.imitate(scheduler.InJob(environ))
}

// split fills in Srun with srun's words, and the Segments with gorun's own flags.
func (c CommandLine) split(srun srunline.Srun, own []opt.Setting, args []string) (CommandLine, error) {
	gorun := CommandLine{Mode: c.Mode}.scanner()
	isSruns := func(s opt.Setting) bool { return s.Handover == opt.NeedsSrun || srunHas(s) && !servedAroundSrun(s) }
	args = append(appendFlags(nil, lists.Map(lists.Filter(own, isSruns), spellForSrun)), args...)
	own = slices.DeleteFunc(slices.Clone(own), isSruns)
	c.files = opt.Files{}
	for len(c.Srun) < opt.MaxPrograms {
		var part srunline.Part
		for len(args) > 0 && srunline.IsFlag(args[0]) && args[0] != "--" {
			if c.isGorunsAfterSrun(args[0]) {
				setting, rest, err := gorun.setting(args)
				if err != nil {
					return c, err
				}
				own, args = append(own, setting), rest
				continue
			}
			var flags []srunline.Flag
			flags, args = srun.Read(args)
			part.Flags = append(part.Flags, flags...)
		}
		if len(args) > 0 && args[0] == "--" {
			args = args[1:]
		}
		for _, name := range []string{"help", "version", "verbose", "quiet"} { // these are for both
			if part.Has(name) {
				own = append(own, opt.Setting{Option: Options[name], Spelling: Flag(name)})
			}
		}
		end := slices.Index(args, ":")
		if end < 0 {
			end = len(args)
		}
		part.Command = args[:end]
		c.Srun, c.Segments = append(c.Srun, part), append(c.Segments, opt.Segment{Settings: own, Args: part.Command})
		if end == len(args) {
			return c, nil
		}
		own, args = nil, args[end+1:]
	}
	return c, opt.ErrTooManyPrograms
}

// isGorunsAfterSrun takes few words for gorun's, since a site's plugins may have any other.
func (c CommandLine) isGorunsAfterSrun(word string) bool {
	long, isLong := strings.CutPrefix(word, "--")
	name, _, _ := strings.Cut(long, "=")
	option := Options[name]
	return isLong && len(name) > 1 && !srunline.IsBuiltIn(name) && option != nil &&
		(slices.Contains(aroundSrun, option.Name) || c.Mode == Plan && slices.Contains(option.Only, Plan))
}

// spellForSrun gives a setting a long name, and if possible one that srun knows.
func spellForSrun(s opt.Setting) opt.Setting {
	names := slices.Concat([]string{s.Name}, s.Aliases)
	if s.Typed() {
		names = slices.Insert(names, 0, strings.TrimLeft(s.Spelling, "-"))
	}
	long := lists.Filter(names, func(name string) bool { return len(name) > 1 })
	best := cmp.Or(slices.Concat(lists.Filter(long, srunline.IsBuiltIn), long, names)...)
	s.Spelling, s.Source = Flag(best), opt.Source{}
	return s
}

func srunHas(s opt.Setting) bool {
	return srunline.IsBuiltIn(strings.TrimLeft(spellForSrun(s).Spelling, "-"))
}

// keepsOwnStart reports whether the user has asked gorun to run srun's line itself, or inside a job the site has.
func (c CommandLine) keepsOwnStart(environ []string) bool {
	line, _ := c.Expand() // the errors come again when the job is built
	if scheduler.InJob(environ) {
		site, _ := newBuilder(c.Mode, environ, c.files).readSite()
		line = append(opt.Segments{{Settings: site.settings}}, line...)
	}
	when, _ := askedLaunch(line)
	return when == DirectNever
}

// imitate turns srun's flags into settings, and leaves nothing for srun to run.
func (c CommandLine) imitate(inJob bool) (CommandLine, error) {
	parts, sc := c.Srun, c.scanner()
	c.Srun, c.unread = nil, make(srunline.Line, len(parts))
	for i, part := range slices.Backward(parts) {
		segment := &c.Segments[i]
		if len(part.Command) == 0 && i+1 < len(parts) {
			segment.Args = c.Segments[i+1].Args
		}
		for _, flag := range part.Flags {
			if flag.Unknown {
				return c, fmt.Errorf("unknown flag %.60s; gorun's own flags go before srun's name", flag.Words[0])
			}
			choosesAmongNodes := flag.Name == "exclude" || flag.Name == "relative"
			known := Options[cmp.Or(sc.meanings[flag.Name], flag.Name)] != nil && !flag.OfPlugin
			if c.forecast && (!known || slices.Contains(notInPlans, flag.Name) || choosesAmongNodes && !inJob) {
				c.unread[i].Flags = append(c.unread[i].Flags, flag)
				continue
			}
			setting, err := sc.ofSrun(flag)
			if err != nil {
				return c, err
			}
			segment.Settings = append(segment.Settings, setting)
		}
	}
	return c, nil
}

// notInPlans are flags of srun's that have no bearing on a plan, and whose values gorun may be unable to serve.
var notInPlans = strings.Fields("input output error open-mode label time jobid kill-on-bad-exit no-kill chdir " +
	"job-name comment mpi wait")

// adviseOfUnread names the flags that may make a run differ from its forecast.
func (b *builder) adviseOfUnread(line srunline.Line) {
	var names []string
	for _, part := range line {
		for _, flag := range part.Flags {
			if !slices.Contains(notInPlans, flag.Name) {
				names = append(names, Flag(flag.Name))
			}
		}
	}
	if names != nil {
		b.Advise("the plan takes no account of %s", phrase.List(names))
	}
}

// ofSrun returns the setting that one of srun's flags stands for.
func (sc scanner) ofSrun(flag srunline.Flag) (opt.Setting, error) {
	word := "--" + flag.Name
	if flag.Value != "" || srunline.ArityOf(flag.Name) == srunline.Required {
		word += "=" + flag.Value
	}
	setting, _, err := sc.setting([]string{word})
	return setting, err
}

// buildAroundSrun is Build for a line that srun runs. Slurm reads the allocation and its own variables.
func buildAroundSrun(c CommandLine, environ []string) (*Spec, error) {
	line, err := c.Expand()
	if err != nil {
		return nil, err
	}
	if len(line) != len(c.Srun) {
		return nil, errors.New("with srun's name, the command line gives the programs, and not the job file")
	}
	if refused := line.Find(func(s opt.Setting) bool { return !servedAroundSrun(s) }); refused != nil {
		return nil, fmt.Errorf("%s cannot work, since srun runs this line; use srun's own flag, or give %s never",
			refused[0].Spelling, Flag(directLaunch))
	}
	b := newBuilder(c.Mode, environ, c.files)
	b.Index = Options
	site, err := b.readSite()
	if err != nil {
		return nil, err
	}
	line = b.withDefaults(line, siteDefaults{settings: lists.Filter(site.settings, servedAroundSrun)})
	for _, segment := range line {
		if err := b.readSegment(segment); err != nil {
			return nil, err
		}
	}
	b.spec.Direct = Direct{When: DirectAlways, Chosen: true, Launcher: c.Launcher, Line: slices.Clone(c.Srun)}
	for i, p := range b.programs {
		b.spec.Direct.Line[i].Command = p.Command.Args
		b.spec.Programs, b.spec.OpenMP = append(b.spec.Programs, p.command()), append(b.spec.OpenMP, nil)
		if !b.noOpenMP {
			b.spec.OpenMP[i] = new(omp.Preferences) // each task's own environment has them
		}
	}
	b.Request.Select, b.Request.Apps = b.programs[0].cpuSet, []placement.App{{}}
	if b.HWThreadCPUs {
		b.Request.Apps[0].Policy.Unit = placement.HWThread
	}
	if b.spec.Verbose {
		b.spec.Origins = b.origins(line)
	}
	return b.spec, nil
}
