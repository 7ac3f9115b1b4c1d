package direct

import (
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/direct/mpitype"
	"gorun/internal/direct/task"
	"gorun/internal/external/nested"
	"gorun/internal/lists"
	"gorun/internal/observe/sample"
	"gorun/internal/rank/program"
	"gorun/internal/scheduler"
	"gorun/internal/spec"
	"gorun/internal/spec/srunline"
	"gorun/internal/sys/environ"
)

// OfLine returns the launch for a line that has srun's name. srun gets every flag, so Slurm counts the ranks and
// chooses their nodes and CPUs.
func OfLine(job *spec.Spec, env []string) (*Launch, error) {
	line := slices.Clone(job.Direct.Line)
	l := &Launch{Path: job.Direct.Launcher.Path, Env: job.Direct.Launcher.Passing(env), job: job}
	if !startsRanks(job, line) {
		l.Args = line.Words()
		return l, nil
	}
	var commands string
	hasRoles := line.Has("multi-prog") && len(line) == 1 // srun refuses it on a line of several parts
	if first := &job.Programs[0]; hasRoles {
		var err error
		if commands, first.Roles, err = readMultiProg(first.Args[0]); err != nil {
			return nil, err
		}
		first.Args = program.ForRank(*first, 0).Args
	}
	gorun, err := pathOnNodes(job)
	if err != nil {
		return nil, err
	}
	given, _ := line[0].Lookup("mpi")
	mpi, err := chooseMPI(given, mpitype.Request{
		Programs: inTheirDirectories(job.Programs, line), Srun: l.Path, Environ: env, SitesDefaultWins: true,
		Ranks: ranksOf(line),
	})
	if err != nil {
		return nil, err
	}
	l.useMPI(&line[0], mpi)
	if bare, err := l.runsBare(line, gorun); err != nil {
		return nil, err
	} else if bare {
		return l, l.bareLine(line, gorun)
	}

	l.order = divisionOf(job)
	for i := range line {
		part, p := &line[i], job.Programs[i]
		p.Args, p.Roles = nil, nil // each task has them
		described := task.NewProgram(p, l.Env)
		described.OpenMP, described.Binding = job.OpenMP[i] != nil, bindingOf(*part, env)
		described.Overlaps = overlaps(*part, env)
		if described.OneMask = !asksForBinding(*part, env); described.OneMask {
			l.order.ReportBindings = widen(part, env) || l.order.ReportBindings
		}
		l.order.Programs = append(l.order.Programs, described)
		if list, _ := part.Lookup("export"); task.HidePreloads(list) != list {
			part.Flags = append(without(part.Flags, "export"), srunline.With("export", task.HidePreloads(list)))
		}
		if len(part.Command) == 0 { // it has the next part's
			continue
		}
		if !job.Direct.Line.Has("job-name") {
			keepName(part, part.Command[0], env)
			l.order.JobName = environ.Get(env, task.JobName)
		}
		if !hasRoles {
			part.Command = task.Command(gorun, i, part.Command...)
			continue
		}
		part.Command = slices.Clone(part.Command)
		if part.Command[0], err = unnamedFile(withPrefix(commands, task.Command(gorun, i))); err != nil {
			return nil, err
		}
	}
	l.Args = line.Words()
	return l, nil
}

// inTheirDirectories returns a line's programs with the working directories that srun will give them.
func inTheirDirectories(programs []program.Program, line srunline.Line) []program.Program {
	programs = slices.Clone(programs)
	for i, part := range line {
		programs[i].Dir, _ = part.Lookup("chdir")
	}
	return programs
}

func divisionOf(job *spec.Spec) *task.Order {
	request := job.Request
	return &task.Order{Division: &task.Division{
		Select: request.Select, CoreKind: request.CoreKind, Unit: request.Apps[0].Policy.Unit,
	}}
}

func overlaps(part srunline.Part, env []string) bool {
	return part.Has("overlap") || environ.Has(env, "SLURM_OVERLAP")
}

// ranksOf returns the number of tasks that a line asks for, or 0 if it leaves that to Slurm.
func ranksOf(line srunline.Line) (ranks int) {
	if count, _ := line[0].Lookup("ntasks"); len(line) == 1 && !line.Has("het-group") {
		ranks, _ = strconv.Atoi(count) // srun says what is wrong with it
	}
	return ranks
}

// startsRanks is false for a line that runs nothing, a shell for somebody to work in, or another launcher. Those would
// only be hindered by one rank's places. A user who gives gorun something to do there means it, though.
func startsRanks(job *spec.Spec, line srunline.Line) bool {
	last := line[len(line)-1]
	if len(last.Command) == 0 || line.Has("usage", "test-only") {
		return false
	}
	hasWork := isWatched(job) || slices.ContainsFunc(job.Programs, isWrapped) || job.ReportBindings
	isShell := last.Has("interactive") || last.Has("pty") && sample.IsShell(last.Command[0])
	isLauncher := slices.ContainsFunc(line, func(p srunline.Part) bool { return nested.IsLauncher(p.Command) })
	return hasWork || !isShell && !isLauncher
}

// keepName has Slurm call the step after the user's program, and not after gorun. Inside a job, the flag for that also
// renames the job for the step's tasks. The servers undo that, but cannot in the names of the tasks' files.
func keepName(part *srunline.Part, command string, env []string) {
	named, inJob := environ.Has(env, task.JobName), environ.Has(env, "SLURM_JOB_ID")
	patterns := lists.Map(part.Flags, func(flag srunline.Flag) string { return flag.Value })
	patterns = append(patterns, lists.Filter(env, func(v string) bool {
		return environ.StartsWith(v, "SLURM_STD", "SRUN_")
	})...)
	namesFiles := slices.ContainsFunc(patterns, func(text string) bool { return strings.Contains(text, "%x") })
	if named && (namesFiles || !inJob) {
		return
	}
	part.Prepend(srunline.With("job-name", filepath.Base(command)))
}

// cpuBind returns the user's --cpu-bind or its variable, without the words that only ask for a report.
func cpuBind(part srunline.Part, env []string) (binding string, verbose bool) {
	value, given := part.Lookup("cpu-bind", "cpu_bind")
	if !given {
		value = scheduler.UsersCPUBind(getenvOf(env))
	}
	words := strings.Split(strings.ToLower(value), ",")
	verbose = slices.Contains(words, "verbose") || slices.Contains(words, "v")
	words = slices.DeleteFunc(words, func(word string) bool {
		return slices.Contains([]string{"", "verbose", "v", "quiet", "q"}, word)
	})
	return strings.Join(words, ","), verbose
}

func bindingOf(part srunline.Part, env []string) task.Binding {
	switch binding, _ := cpuBind(part, env); binding {
	case "":
		return task.Divided
	case "none", "no":
		return task.Unbound
	}
	return task.Kept
}

// These flags and variables choose the tasks' masks, or have Slurm derive something else from the masks.
var (
	bindingFlags = strings.Fields("hint threads-per-core ntasks-per-core ntasks-per-socket cores-per-socket " +
		"sockets-per-node extra-node-info cpu-freq mem-bind accel-bind gpu-bind tres-bind gpus-per-task " +
		"ntasks-per-gpu ntasks-per-tres tres-per-task")
	bindingVariables = strings.Fields("SLURM_HINT SLURM_THREADS_PER_CORE SLURM_NTASKS_PER_CORE " +
		"SLURM_NTASKS_PER_SOCKET SLURM_CPU_FREQ_REQ SLURM_MEM_BIND SLURM_GPU_BIND SLURM_TRES_BIND " +
		"SLURM_GPUS_PER_TASK SLURM_NTASKS_PER_GPU")
)

func asksForBinding(part srunline.Part, env []string) bool {
	distribution, given := part.Lookup("distribution")
	if !given {
		distribution = environ.Get(env, "SLURM_DISTRIBUTION")
	}
	return bindingOf(part, env) != task.Divided || part.Has(bindingFlags...) || strings.Contains(distribution, ":") ||
		slices.ContainsFunc(bindingVariables, func(name string) bool { return environ.Has(env, name) })
}

// widen gives each task all the CPUs that its step has on the node, for the tasks to divide. It reports whether
// the user wants to see the masks, which Slurm then does not know.
func widen(part *srunline.Part, env []string) (verbose bool) {
	_, verbose = cpuBind(*part, env)
	part.Flags = append(slices.Clone(part.Flags), srunline.With("cpu-bind", "quiet,none"))
	return verbose
}
