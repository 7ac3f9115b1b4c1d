package direct

import (
	"errors"
	"fmt"
	"log/slog"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"gorun/internal/direct/task"
	"gorun/internal/lists"
	"gorun/internal/rank/program"
	"gorun/internal/rank/slurmenv"
	"gorun/internal/rank/wrapper"
	"gorun/internal/scheduler"
	"gorun/internal/spec/srunline"
	"gorun/internal/sys/environ"
)

// This file decides whether a step's tasks can run gorun. A site's plugin may move them into a container that holds
// nothing but the program. Such tasks are bare: Slurm binds them, and their thread count comes in a variable.

// imageWords are in the names of the options and variables by which Slurm, pyxis, Shifter, singularity-exec, uenv and
// CSCS's container engine choose an image.
var imageWords = []string{"container", "image", "singularity", "uenv", "environment"}

// movesTasks recognises a flag that may change the tasks' root.
func movesTasks(flag srunline.Flag) bool {
	return !srunline.IsBuiltIn(flag.Name) && flag.Name != "gorun" || strings.HasPrefix(flag.Name, "container")
}

func (l *Launch) broadcasts(part srunline.Part) bool {
	return part.Has("bcast") || environ.Has(l.Env, "SLURM_BCAST")
}

func (l *Launch) inJob(part srunline.Part) bool { return slurmenv.InJob(l.Env) || part.Has("jobid") }

// runsBare reports whether a line's tasks must do without gorun. That is an error if the job needs gorun in them.
func (l *Launch) runsBare(line srunline.Line, gorun string) (bool, error) {
	need := l.needInTasks()
	for _, part := range line {
		if l.broadcasts(part) {
			if need != "" || slices.ContainsFunc(l.job.Programs, isWrapped) {
				return true, errors.New("--bcast copies only a task's first word to the nodes, so gorun cannot put " +
					"itself or a wrapper before the program; run without --bcast, or copy the program with sbcast")
			}
			return true, nil
		}
		causes := slices.Concat(
			lists.Map(lists.Filter(part.Flags, movesTasks), func(f srunline.Flag) string { return "--" + f.Name }),
			lists.Map(lists.Filter(l.Env, slurmenv.MovesTasks), environ.Name))
		namesImage := slices.ContainsFunc(imageWords, func(word string) bool {
			return strings.Contains(strings.ToLower(strings.Join(causes, " ")), word)
		})
		switch {
		case len(causes) == 0:
		case need == "" && (namesImage || !l.inJob(part)): // a probe would import the image twice, or queue twice
			slog.Debug("Slurm binds the tasks, which may be in a container", "because", causes)
			return true, nil
		case !l.inJob(part):
			l.Warnings = append(l.Warnings, fmt.Sprintf("%s needs %s in the tasks; if %s puts them in a container "+
				"that lacks it, they will not start", need, gorun, causes[0]))
		default:
			order := &task.Order{Division: &task.Division{}, Programs: []task.Program{{
				Program: program.Program{Args: []string{gorun, "--version"}}, Binding: task.Unbound,
			}}}
			err := l.probe(part, order, task.Command(gorun, 0))
			if err != nil && need != "" {
				return true, fmt.Errorf("%s needs gorun in the tasks, but with %s it does not run there (%w); "+
					"mount %s at the same path in the container, which must have libhwloc and /proc, or name a gorun "+
					"inside it with --agent-path", need, causes[0], err, gorun)
			}
			if err != nil {
				slog.Debug("Slurm binds the tasks, since gorun does not run in them", "because", err)
				return true, nil
			}
		}
	}
	return false, nil
}

// needInTasks names something of the job that cannot be done without gorun in its tasks, if there is any.
func (l *Launch) needInTasks() string {
	var needs []string
	for name := range l.job.Observers {
		needs = append(needs, "--"+string(name))
	}
	if l.job.StackTraces {
		needs = append(needs, "--get-stack-traces")
	}
	if l.job.Programs[0].Lend {
		needs = append(needs, "--lend")
	}
	for _, p := range l.job.Programs {
		if _, common := wrapper.ForAllRanks(p.Wrap); !common {
			needs = append(needs, "the wrapper "+p.Wrap[0])
		}
	}
	if needs == nil {
		return ""
	}
	return slices.Min(needs)
}

func isWrapped(p program.Program) bool { return len(p.Wrap) > 0 }

// bareCommand returns a program's command behind its wrapper.
func bareCommand(p program.Program) []string {
	wrap, _ := wrapper.ForAllRanks(p.Wrap) // runsBare has refused any other
	return slices.Concat(wrap, p.Args)
}

// bind replaces a part's --cpu-bind, which srun would otherwise combine with the new one, and adds flags.
func (l *Launch) bind(part *srunline.Part, value string, flags ...srunline.Flag) {
	part.Flags = slices.Concat(without(part.Flags, "cpu-bind", "cpu_bind"), flags)
	part.Flags = append(part.Flags, srunline.With("cpu-bind", value))
	if scheduler.UsersCPUBind(getenvOf(l.Env)) == "" { // it reports an outer task's mask
		l.Env = environ.WithoutPrefixes(l.Env, "SLURM_CPU_BIND")
	}
}

func without(flags []srunline.Flag, names ...string) []srunline.Flag {
	return lists.Filter(flags, func(flag srunline.Flag) bool { return !slices.Contains(names, flag.Name) })
}

// probe runs one task where a part's own tasks will be.
func (l *Launch) probe(part srunline.Part, order *task.Order, command []string) error {
	flags := lists.Filter(part.Flags, func(flag srunline.Flag) bool {
		return movesTasks(flag) || flag.Name == "jobid" || flag.Name == "het-group"
	})
	flags = append(flags, srunline.With("nodes", "1"), srunline.With("ntasks", "1"), srunline.With("cpu-bind", "none"))
	env := slurmenv.ForAgents(l.Env, getenvOf(l.Env), true)
	_, err := l.runProbe(srunline.Part{Flags: flags, Command: command}, order, env)
	return err
}

// notForProbes are the variables that would divert a probe's output, give it side effects, or have it wait for memory.
var notForProbes = strings.Fields("SLURM_LABELIO= SLURM_UNBUFFEREDIO= SLURM_STD SRUN_INPUT= SRUN_OUTPUT= SRUN_ERROR= " +
	"SLURM_PROLOG= SLURM_EPILOG= SLURM_TASK_PROLOG= SLURM_TASK_EPILOG= SLURM_BCAST SLURM_CPU_FREQ_REQ= " +
	"SLURM_RESV_PORTS= SLURM_EXCLUSIVE= SLURM_MEM_PER_ " + task.Prefix)

// runProbe runs a step of gorun's own beside the job's other steps, and returns its output. order may be nil.
func (l *Launch) runProbe(part srunline.Part, order *task.Order, env []string) (string, error) {
	with, set := srunline.With, srunline.Set
	part.Prepend(set("overlap"), with("immediate", "10"), set("quit-on-interrupt"), with("mpi", "none"),
		with("input", "none"), with("job-name", "gorun-probe"))
	step := exec.Command(l.Path, lists.Map(srunline.Line{part}.Words(), task.HidePreloads)...)
	step.Env = lists.Map(environ.WithoutPrefixes(env, notForProbes...), task.HidePreloads)
	step.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	if order != nil {
		variables, err := order.Variables()
		if err != nil {
			return "", err
		}
		step.Env = append(step.Env, variables...)
	}
	slog.Debug("probing", "command", step.String())
	output, err := step.Output()
	if failed := new(exec.ExitError); errors.As(err, &failed) && len(failed.Stderr) > 0 {
		first, _, _ := strings.Cut(string(failed.Stderr), "\n")
		err = fmt.Errorf("%.200s", first)
	}
	return string(output), err
}
