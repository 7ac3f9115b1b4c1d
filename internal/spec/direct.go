package spec

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/scheduler"
	opt "gorun/internal/spec/options"
	"gorun/internal/spec/srunline"
	"gorun/internal/spec/standin"
	"gorun/omp"
	"gorun/placement"
)

// This file reads what is for the real srun: a whole line of its own, or single flags on any other line.

// DirectLaunch says whether the site's launcher starts the ranks and serves MPI.
type DirectLaunch uint8

// The values of --direct-launch.
const (
	DirectAuto DirectLaunch = iota
	DirectAlways
	DirectNever
)

const directLaunch = "direct-launch"

// Direct is what bears on a direct launch.
type Direct struct {
	When DirectLaunch
	// Launcher is the one that the line names, if any.
	Launcher standin.Launcher
	// Line is set for a line that srun is to run as it stands. The Spec then has no hosts and no counts, and a program
	// for each of the line's parts.
	Line srunline.Line
	// Flags are those of any other line that only srun can serve.
	Flags []SrunFlag
	// MPI is the value of --mpi on such a line.
	MPI string
	// Chosen is set once a direct launch has been decided on. The agents then run nothing.
	Chosen bool
}

// An SrunFlag is a flag that gorun's own start cannot serve.
type SrunFlag struct {
	srunline.Flag
	// Loss, if set, is the warning with which the job can run without the flag.
	Loss string
}

// servedAroundSrun recognises the options that gorun carries out on a line that srun runs.
func servedAroundSrun(s opt.Setting) bool {
	return slices.Contains(aroundSrun, s.Name) || s.Exported() != nil && s.Name != "export"
}

var aroundSrun = strings.Fields("x no-omp no-preload unbuffered stream-buffering timeout grace get-stack-traces " +
	"report-pid wrap likwid no-guard verify verify-report summary summary-report config profile cpu-set core-kind " +
	"use-hwthread-cpus report-bindings verbose quiet notes agent-path lease help version " + directLaunch)

// srunWouldRun reports whether a line has the name of an srun that could run it. Distributions install Slurm's client
// with other packages, on machines that have no cluster.
func (c CommandLine) srunWouldRun(environ []string) bool {
	return c.Mode == Run && c.Launcher.Dialect == "srun" && scheduler.SrunWorks(c.Launcher.Path, environ)
}

// scanForSrun takes gorun's own flags out of srun's line. own are those that stood before srun's name.
func (c CommandLine) scanForSrun(own []opt.Setting, args, environ []string) (CommandLine, error) {
	srun, gorun := srunline.Srun{Path: c.Launcher.Path, Environ: environ}, CommandLine{Mode: c.Mode}.scanner()
	isSruns := func(s opt.Setting) bool {
		return s.ForSrun || !servedAroundSrun(s) && srunline.IsBuiltIn(strings.TrimLeft(s.Spelling, "-"))
	}
	args = append(appendFlags(nil, lists.Filter(own, isSruns)), args...)
	own = slices.DeleteFunc(slices.Clone(own), isSruns)
	c.files = opt.Files{}
	for len(c.Srun) < opt.MaxPrograms {
		var part srunline.Part
		for len(args) > 0 && srunline.IsFlag(args[0]) && args[0] != "--" {
			if isGorunsAfterSrun(args[0]) {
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
		end := slices.Index(append(slices.Clip(args), ":"), ":")
		part.Command = args[:end]
		c.Srun, c.Segments = append(c.Srun, part), append(c.Segments, opt.Segment{Settings: own, Args: part.Command})
		if end == len(args) {
			return c, nil
		}
		own, args = nil, args[end+1:]
	}
	return c, opt.ErrTooManyPrograms
}

func isGorunsAfterSrun(word string) bool {
	long, isLong := strings.CutPrefix(word, "--")
	name, _, _ := strings.Cut(long, "=")
	return isLong && len(name) > 1 && !srunline.IsBuiltIn(name) && Options[name] != nil &&
		slices.Contains(aroundSrun, Options[name].Name)
}

// keepsOwnStart reports whether the user has asked gorun to run srun's line itself.
func (c CommandLine) keepsOwnStart() bool {
	line, _ := c.Expand() // the error comes again when the job is built
	given := line.Find(opt.Named(directLaunch))
	return given != nil && strings.EqualFold(given[len(given)-1].Values[0], "never")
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
		return nil, fmt.Errorf("%s cannot work, since srun itself runs this line; use srun's own flag, or give %s never",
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

// forSrun reads a flag that only srun can serve: one of Slurm's own that is listed as such, or one of a site's plugins.
// The setting's values are the flag's words.
func (sc scanner) forSrun(args []string) (setting opt.Setting, rest []string, found bool) {
	long, isLong := strings.CutPrefix(args[0], "--")
	name, _, _ := strings.Cut(long, "=")
	if sc.srun == nil || !isLong {
		return setting, nil, false
	}
	option := &opt.Option{Name: name, ForSrun: true}
	switch other, err := sc.option(name, ""); {
	case !slices.Contains(srunOnly, name) && (other != nil || err != nil):
		return setting, nil, false
	case other != nil:
		option.NoEffect = other.NoEffect
	}
	srun := sc.srun()
	flags, rest := srun.Read(args)
	if !slices.Contains(srunOnly, name) && (!flags[0].OfPlugin || srun.Ask(name) == srunline.Unrecognized) {
		return setting, nil, false
	}
	return opt.Setting{Option: option, Spelling: "--" + name, Values: flags[0].Words}, rest, true
}

// srunOnly are the flags of Slurm and of its common plugins that gorun's own start cannot serve.
var srunOnly = strings.Fields("accel-bind cpu-freq gpu-freq network bcast bcast-exclude send-libs pty prolog epilog " +
	"task-prolog task-epilog container container-id container-image container-mounts container-name " +
	"container-workdir container-env")

func (b *builder) passToSrun(s opt.Setting) {
	flags, _ := srunline.Srun{}.Read([]string{strings.Join(s.Values, "=")})
	flag := SrunFlag{Flag: flags[0]}
	flag.Words = s.Values
	if s.NoEffect != "" {
		flag.Loss = fmt.Sprintf("%s has no effect: %s", s.Spelling, s.NoEffect)
	}
	b.spec.Direct.Flags = append(b.spec.Direct.Flags, flag)
}
