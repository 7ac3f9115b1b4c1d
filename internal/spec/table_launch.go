package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/kballard/go-shellquote"

	"gorun/internal/observe/summary"
	"gorun/internal/observe/verify"
	"gorun/internal/rank/preload"
	"gorun/internal/rank/wrapper"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/signals"
	"gorun/placement"
)

// addLaunchOptions adds gorun's own options for starting ranks, watching them and reporting.
func (p *programBuilder) addLaunchOptions(t opt.Table) {
	spec := p.job.spec
	add := t.In(opt.Remote, opt.Login, opt.LauncherRunsJob)
	add("ssh,launcher-exec,bootstrap-exec COMMAND",
		"reach hosts with this command, which is given the host and what to run there",
		opt.Store(&spec.SSH, parseCommand))
	add("ssh-args,bootstrap-exec-args WORDS", "add these arguments to that command",
		opt.Store(&p.job.sshArgs, shellquote.Split))
	add("ssh-parallel N", "have at most N logins under way at a time (default: 10)",
		opt.Number(&spec.Parallel, 1, placement.MaxNodes))
	add("agent-path FILE", "where other hosts have gorun (default: where this one does)", opt.Text(&spec.AgentPath))
	add("host-timeout SECONDS", "give up on a host that is silent for so long (default: 30)",
		opt.Store(&spec.HostTimeout, opt.ParseWait))

	t.In(opt.Remote, Run, Plan)(directLaunch+" auto|always|never",
		"have srun or Cray's mpiexec start the ranks and serve MPI; by default, where gorun's own start would not do",
		opt.OneOf(&spec.Direct.When, directLaunches))

	add = t.In(opt.Environment, opt.StartsNoProgram)
	add("x,set-env NAME[=VALUE]", "set a variable for the ranks; they get all of gorun's environment anyway",
		p.setVariable, opt.OneProgram, opt.Repeated, opt.Exports(opt.Assigned))
	add("no-omp", "leave the OpenMP variables alone", opt.Assign(&p.job.noOpenMP, true), opt.FitsAll)
	add("no-preload", "load nothing of gorun's into the ranks", opt.Assign(&p.job.noPreload, true))
	add("no-mpi-tuning", "tell the MPI library nothing about which hardware is absent",
		opt.Assign(&p.job.noMPITuning, true))
	add("unbuffered,u", "make the ranks' C streams unbuffered", opt.Assign(&p.job.buffering, preload.Unbuffered))
	add("stream-buffering 0|1|2", "make them unbuffered, line-buffered or fully buffered",
		opt.OneOf(&p.job.buffering, map[string]preload.Buffering{
			"0": preload.Unbuffered, "1": preload.LineBuffered, "2": preload.FullyBuffered,
		}))

	add = t.In(opt.Running, opt.LauncherRunsJob)
	add("wdir,wd,chdir,D DIR", "start the ranks in this directory", opt.Text(&p.Command.Dir), opt.Inherited)
	add("timeout SECONDS", "end the job after so long, with status 124", opt.Store(&p.Timeout, opt.ParseSeconds))
	add("get-stack-traces", "print the ranks' stacks on SIGTERM, as when --timeout passes",
		opt.Assign(&p.StackTraces, true))
	add("report-state-on-timeout", "when --timeout passes, also list each rank's pid and state",
		opt.Assign(&p.ReportState, true))
	add("verbose,v", "trace gorun's own steps to standard error, with times", opt.Assign(&spec.Verbose, true),
		opt.FitsAll)
	add("grace SECONDS", "time between telling ranks to end and killing them "+
		"(default: 5, or 2 after a failure; in a batch job, after a signal, what the scheduler allows)",
		opt.Store(&spec.Grace, parseGrace))
	add("forward-signals LIST|none", "pass these signals on to the ranks, besides those that mpirun does",
		opt.Store(&spec.Forwarded, parseForwarded))
	add("no-kill,k,disable-auto-cleanup,enable-recovery", "when a rank fails, tell the others and let them go on",
		opt.Assign(&p.NoKill, true))
	add("report-pid FILE", "write gorun's pid to a file; - is the standard output, and + the standard error",
		opt.Text(&spec.PIDFile))
	add("print-all-exitcodes", "end with a list of every rank's exit status", opt.Assign(&spec.ListStatuses, true))
	add("stdin RANK|none", "give the standard input to this rank (default: 0)", spec.setStdin)
	add("pty", "give that rank a terminal of its own, which gets Ctrl-C and Ctrl-Z; Ctrl-\\ three times ends the job",
		opt.Assign(&spec.PTY, true), opt.Unfit(whyNoPTY))
	add("timestamp-output", "start each line with the time", opt.Assign(&spec.Timestamp, true))
	add("output-filename,output-directory DIR", "also write each rank's output to DIR/1/rank.N/stdout and stderr",
		opt.Text(&spec.OutputDir))
	add("merge-stderr-to-stdout", "send the ranks' standard error to the standard output",
		opt.Assign(&spec.MergeStderr, true))
	add("quiet,q,Q", "print no warnings or notes", opt.Assign(&spec.Quiet, true))
	add("notes", "print the plan's notes too, such as on idle or shared cores", opt.Assign(&spec.Notes, true))
	add("display-map,display-allocation,display-topo,display-devel-map,display-devel-allocation,display-diffable-map",
		"print the plan, then run the job", opt.Assign(&spec.DisplayMap, true))
	add("do-not-launch", "print the plan, and run nothing", opt.Assign(&p.DoNotLaunch, true))

	add = t.In(opt.Profilers, opt.Inherited, opt.StartsNoProgram)
	add("wrap COMMAND",
		"put a command before the program that follows; it may hold "+
			"{rank}, {local_rank}, {size}, {host}, {first_host}, {cpus} and {likwid_cpus}",
		opt.Store(&p.Command.Wrap, parseWrap), opt.OneProgram)
	add("likwid GROUP", "measure each rank's hwthreads with likwid-perfctr, into likwid-RANK.csv",
		opt.Store(&p.likwid, parseLikwid))
	add("no-guard", "let the program keep the mask and OpenMP settings that a wrapper hands it",
		opt.Assign(&p.Command.NoGuard, true))

	add = t.In(opt.Verification,
		opt.MeansNothing(", which does not stay to watch; `gorun inspect PID` looks at a running rank", Exec, Env))
	add("verify", "watch where every thread runs; end with a verdict, and status 123 if one was misplaced",
		spec.Observers.Flag(verify.Name))
	add("verify-report FILE", "the same, and write the findings as JSON", spec.Observers.Flag(verify.Name))
	add("summary", "end with a table of how busy the ranks kept their CPUs, their memory, and what they wasted",
		spec.Observers.Flag(summary.Name))
	add("summary-report FILE", "the same, and write the figures and findings as JSON",
		spec.Observers.Flag(summary.Name))

	add = t.In(opt.JobFiles)
	add("config FILE", "read flags, variables and programs from a TOML job file", nil)
	add("profile NAME", "also apply the job file's [profile.NAME]", nil)

	add = t.In(opt.Reports)
	add("report-bindings", "print each rank's mask, as read back from the kernel",
		opt.Assign(&spec.ReportBindings, true), opt.StartsNoProgram)
	add("json", "print the plan, or what autotune found, as JSON", opt.Assign(&spec.JSON, true), Plan, Autotune)
	add("svg FILE", "also draw it into an SVG file", opt.Text(&spec.SVG), Plan, Autotune)
	add("help,h", "print this help", nil)
	add("version,V", "print the version", nil)

	add = t.In(opt.External)
	add("sibling-wait SECONDS", "wait at most this long to hear from the node's other ranks (default: 10)",
		opt.Store(&spec.SiblingWait, opt.ParseWait), onlyExternal)
	add("format sh|slurm", "print the settings for eval (the default), or for a Slurm TaskProlog",
		opt.OneOf(&spec.Format, map[string]Format{"sh": Shell, "slurm": TaskProlog}), Env)
}

func (p *programBuilder) setVariable(values ...string) error {
	name, value, hasValue := strings.Cut(values[0], "=")
	switch {
	case name == "":
		return errors.New("the variable has no name")
	case hasValue:
		return p.Export(&p.OwnEnv, name, value)
	case !strings.HasSuffix(name, "*") && !environ.Has(p.Environ, name):
		p.Advise("-x %s has no effect: the variable is not set", name)
	}
	p.OwnEnv.Kept = append(p.OwnEnv.Kept, name)
	return nil
}

func parseGrace(value string) (*time.Duration, error) {
	grace, err := opt.ParseSeconds(value)
	return &grace, err
}

func parseForwarded(list string) ([]syscall.Signal, error) {
	if strings.EqualFold(list, "none") {
		return nil, nil
	}
	forwarded := slices.Clone(signals.Forwarded)
	for name := range strings.SplitSeq(list, ",") {
		if name == "" || strings.EqualFold(name, "all") { // "all" means the usual ones, not every signal
			continue
		}
		sig, err := signals.Parse(name)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(forwarded, sig) {
			forwarded = append(forwarded, sig)
		}
	}
	return forwarded, nil
}

func (s *Spec) setStdin(values ...string) error {
	rank, err := opt.ParseNumber(values[0], 0, placement.MaxRanks-1)
	s.StdinRank, s.NoStdin = placement.RankID(rank), strings.EqualFold(values[0], "none")
	if err != nil && !s.NoStdin {
		return fmt.Errorf("%.40q is not a rank or none; for all ranks to read the same input, have them open a file",
			values[0])
	}
	return nil
}

func whyNoPTY(m Mode) string {
	return cmp.Or(opt.ForLauncherInFront(m), opt.MeansNothing(", whose runs are unattended", Autotune)(m))
}

// parseWrap accepts an empty command, which undoes that of a job file or of the site.
func parseWrap(command string) ([]string, error) {
	words, err := shellquote.Split(command)
	if err != nil {
		return nil, err
	}
	if len(words) > 0 && words[0] == "" {
		return nil, errors.New("the command's name is empty")
	}
	return words, wrapper.CheckWrap(words)
}

func parseLikwid(group string) ([]string, error) {
	if group == "" || group[0] == '-' || strings.ContainsAny(group, "{} \t\n") {
		return nil, errors.New("the value is a group such as L2CACHE; `likwid-perfctr -a` lists them")
	}
	return wrapper.Likwid(group), nil
}

func parseCommand(command string) ([]string, error) {
	words, err := shellquote.Split(command)
	if err == nil && (len(words) == 0 || words[0] == "") {
		err = opt.ErrEmpty
	}
	return words, err
}
