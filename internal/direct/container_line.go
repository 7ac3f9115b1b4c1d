package direct

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/direct/task"
	"gorun/internal/external"
	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/rank/program"
	"gorun/internal/rank/slurmenv"
	"gorun/internal/scheduler"
	"gorun/internal/spec/srunline"
	"gorun/internal/sys/environ"
	"gorun/placement/cpuset"
)

// This file adds to srun's own line the flags with which Slurm places bare tasks. What it cannot learn, it leaves to
// Slurm's defaults.

// A binding is how Slurm is to place a part's tasks. The zero value leaves them alone.
type binding struct {
	// cpuBind is the value of --cpu-bind, and flags are those that go with it.
	cpuBind string
	flags   []srunline.Flag
	threads int
}

func (l *Launch) bareLine(line srunline.Line, gorun string) error {
	job, outer := l.job, l.Env
	if !lists.AllSame(job.Programs, func(p program.Program) string { return strings.Join(p.Env, "\x00") }) {
		return errors.New("the tasks may be in a container, where gorun cannot give each part its own -x; use --export")
	}
	l.Env = job.Direct.Launcher.Passing(environ.Forget(job.Programs[0].Env))
	for i := range line {
		part, p := &line[i], job.Programs[i]
		if len(p.Wrap) > 0 && part.Has("multi-prog") {
			return errors.New("the tasks may be in a container, so put the wrapper in the file of --multi-prog")
		}
		exported := slices.Concat(p.Keep, lists.Map(environ.Changes(outer, p.Env), func(c environ.Change) string {
			return c.Name
		}))
		b := l.bindingOfPart(*part, len(line) == 1, gorun)
		if external.NarrowsCPUs(job.Request) && !strings.HasPrefix(b.cpuBind, byMasks) {
			return errors.New("the tasks may be in a container, where Slurm cannot follow --cpu-set or --core-kind " +
				"on this line; use --cpu-bind=mask_cpu")
		}
		if users, verbose := cpuBind(*part, outer); b.cpuBind != "" || job.ReportBindings {
			report := map[bool]string{true: "verbose,", false: "quiet,"}[verbose || job.ReportBindings]
			l.bind(part, strings.TrimSuffix(report+cmp.Or(b.cpuBind, users), ","), b.flags...)
		}
		if b.threads > 0 && job.OpenMP[i] != nil {
			exported = slices.Insert(exported, 0, fmt.Sprint(environ.NumThreads, "=", b.threads))
		}
		if len(exported) > 0 { // in front, so that the user's own values replace them
			given, _ := part.Lookup("export")
			given = cmp.Or(given, environ.Get(l.Env, "SRUN_EXPORT_ENV"), environ.Get(l.Env, "SLURM_EXPORT_ENV"), "ALL")
			list := strings.Join(append(lists.Unique(exported), given), ",")
			part.Flags = append(slices.Clone(part.Flags), srunline.With("export", list))
		}
		if len(part.Command) > 0 {
			part.Command = bareCommand(program.Program{Wrap: p.Wrap, Args: part.Command})
		}
	}
	l.Args = line.Words()
	return nil
}

func (l *Launch) bindingOfPart(part srunline.Part, alone bool, gorun string) (b binding) {
	// From 23.11 on, srun takes the job's -c for its own, and the job then also has it in SLURM_TRES_PER_TASK.
	given, _ := part.Lookup("cpus-per-task")
	given = cmp.Or(given, environ.Get(l.Env, "SRUN_CPUS_PER_TASK"))
	inherits := strings.Contains(environ.Get(l.Env, "SLURM_TRES_PER_TASK"), "cpu")
	if inherits && !part.Has("tres-per-task", "cpus-per-gpu") {
		given = cmp.Or(given, environ.Get(l.Env, "SLURM_CPUS_PER_TASK"))
	}
	var err error
	switch cpus, _ := strconv.Atoi(given); {
	case cpus > 0 && !part.Has("overcommit"):
		b = binding{"threads", []srunline.Flag{srunline.With("cpus-per-task", given)}, cpus}
	case !alone:
	case l.inJob(part):
		b, err = l.bindingByDryStep(part, gorun)
	default:
		b, err = l.bindingOfNewJob(part)
	}
	if err != nil {
		slog.Debug("the tasks keep Slurm's default binding", "because", err)
	}
	if l.leavesBinding(part) {
		return binding{threads: b.threads}
	}
	return b
}

// leavesBinding reports whether the user has chosen the masks, or a count of CPUs with which -c would conflict.
func (l *Launch) leavesBinding(part srunline.Part) bool {
	return asksForBinding(part, l.Env) || part.Has("cpus-per-gpu") || environ.Has(l.Env, "SLURM_CPUS_PER_GPU")
}

// isExact reports whether a step gets only the CPUs that it counts for its tasks, even in a job of whole nodes.
func (l *Launch) isExact(part srunline.Part) bool {
	value, exclusive := part.Lookup("exclusive")
	return exclusive && value == "" || part.Has("exact") ||
		environ.Has(l.Env, "SLURM_EXACT") || environ.Has(l.Env, "SLURM_EXCLUSIVE")
}

// shapingFlags decide, with bindingFlags, which nodes and CPUs a step's tasks get, and which variables.
var shapingFlags = strings.Fields("jobid het-group nodes ntasks ntasks-per-node tasks-per-node nodelist nodefile " +
	"exclude relative constraint distribution exact whole overcommit cpus-per-task cpus-per-gpu cpu-bind cpu_bind " +
	"gres gpus gpus-per-node gpus-per-socket export")

// A dryTask is what a task of a dry step says of itself.
type dryTask struct {
	node                                 string
	local, cpusOnNode, jobNodes, threads int
	mask                                 cpuset.CPUs
}

// dryStep has gorun place a part's tasks outside the container. It returns them in the order of their local ranks.
func (l *Launch) dryStep(part srunline.Part, gorun string) (tasks []dryTask, err error) {
	const report = `echo "placed $SLURMD_NODENAME $SLURM_LOCALID $SLURM_CPUS_ON_NODE $SLURM_JOB_NUM_NODES ` +
		`$GORUN_CPUS ${OMP_NUM_THREADS:-0}"`
	dry := srunline.Part{Command: task.Command(gorun, 0), Flags: lists.Filter(part.Flags, func(f srunline.Flag) bool {
		return slices.Contains(shapingFlags, f.Name) || slices.Contains(bindingFlags, f.Name) && f.Name != "cpu-freq"
	})}
	if l.isExact(part) {
		dry.Prepend(srunline.Set("exact"))
	}
	order := divisionOf(l.job)
	reporter := task.Program{Program: program.Program{Args: []string{"/bin/sh", "-c", report}, NoPreload: true}}
	reporter.OpenMP, reporter.Binding, reporter.Overlaps = true, bindingOf(part, l.Env), overlaps(part, l.Env)
	order.Programs = []task.Program{reporter}
	if !asksForBinding(dry, l.Env) {
		widen(&dry, l.Env)
	}
	output, err := l.runProbe(dry, order, environ.Without(l.Env, slurmenv.MovesTasks))
	for line := range strings.Lines(output) {
		var t dryTask
		var list string
		_, unread := fmt.Sscanf(line, "placed %s %d %d %d %s %d",
			&t.node, &t.local, &t.cpusOnNode, &t.jobNodes, &list, &t.threads)
		if unread == nil && t.mask.UnmarshalText([]byte(list)) == nil { // a site's prolog may print, too
			tasks = append(tasks, t)
		}
	}
	if tasks == nil {
		return nil, cmp.Or(err, errors.New("no task of the dry step has reported"))
	}
	slices.SortFunc(tasks, func(a, b dryTask) int { return a.local - b.local })
	return tasks, err
}

func (l *Launch) bindingByDryStep(part srunline.Part, gorun string) (binding, error) {
	tasks, err := l.dryStep(part, gorun)
	if err != nil {
		return binding{}, err
	}
	var masks [][]cpuset.CPUs
	threads, share := tasks[0].threads, tasks[0].mask.Len()
	for _, node := range lists.GroupBy(tasks, func(t dryTask) string { return t.node }) {
		masks = append(masks, lists.Map(node, func(t dryTask) cpuset.CPUs { return t.mask }))
		for _, t := range node {
			threads, share = min(threads, t.threads), min(share, t.mask.Len(), t.cpusOnNode/len(node))
		}
	}
	// Slurm fails a step whose masks lie outside it. The real step is sure to have these CPUs only if it has all.
	if list := maskList(masks); list != "" && !l.isExact(part) && len(masks) == tasks[0].jobNodes {
		return binding{cpuBind: list, threads: threads}, nil
	}
	if share == 0 { // there are more tasks than CPUs
		return binding{threads: threads}, nil
	}
	return binding{"threads", append(l.shares(part, len(tasks), share), keepsStepWhole), threads}, nil
}

// keepsStepWhole keeps -c from shrinking a step to the CPUs that its tasks are bound to, and to the memory of those.
var keepsStepWhole = srunline.Set("overcommit")

// shares returns the flags that give each task so many CPUs, next to those of its neighbours unless the user has chosen
// an order. Without a number of tasks, srun would derive one from -c.
func (l *Launch) shares(part srunline.Part, tasks, cpus int) []srunline.Flag {
	flags := []srunline.Flag{
		srunline.With("ntasks", strconv.Itoa(tasks)), srunline.With("cpus-per-task", strconv.Itoa(cpus)),
	}
	if part.Has("distribution") || environ.Has(l.Env, "SLURM_DISTRIBUTION") || environ.Has(l.Env, "SLURM_HOSTFILE") {
		return flags
	}
	return append(flags, srunline.With("distribution", "*:block"))
}

// bindingOfNewJob gives each task an equal share of whole cores, out of what Slurm expects to grant the line's job.
func (l *Launch) bindingOfNewJob(part srunline.Part) (binding, error) {
	impliesThreads := part.Has("hint", "threads-per-core", "ntasks-per-core") || environ.Has(l.Env, "SLURM_HINT")
	switch bind, _ := cpuBind(part, l.Env); {
	case bind == "cores", bind == "threads", strings.HasPrefix(bind, "map_cpu"), bind == "" && impliesThreads:
		return binding{threads: 1}, nil
	case bind != "", part.Has("cpus-per-gpu"): // OpenMP counts the CPUs of the mask that the user has chosen
		return binding{}, nil
	case l.leavesBinding(part) && l.isExact(part):
		return binding{threads: 1}, nil
	}
	slurm := scheduler.Commands{Srun: l.Path, Environ: l.Env}
	cpus, nodes, err := expectedGrant(slurm, part.Flags)
	if err != nil {
		return binding{}, err
	}
	said, err := slurm.Ask("sinfo", "--noheader", "--all", "--format=%c %X %Y", "--nodes="+nodes[0].Name)
	var nodesCPUs, sockets, perSocket int
	if _, _ = fmt.Sscan(said, &nodesCPUs, &sockets, &perSocket); sockets*perSocket < 1 {
		return binding{}, cmp.Or(err, errors.New("sinfo does not count the node's cores"))
	}
	perCore := max(1, nodesCPUs/(sockets*perSocket)) // a site may count a core as one CPU, whatever its threads
	count := func(variable string, flags ...string) int {
		given, _ := part.Lookup(flags...)
		number, _ := strconv.Atoi(cmp.Or(given, environ.Get(l.Env, variable))) // 0 if there is none
		return number
	}
	perNode := count("SLURM_NTASKS_PER_NODE", "ntasks-per-node", "tasks-per-node")
	tasks := cmp.Or(count("SLURM_NTASKS", "ntasks"), max(perNode, 1)*len(nodes))
	cores := cpus / len(nodes) / perCore / ((tasks + len(nodes) - 1) / len(nodes))
	switch {
	case l.leavesBinding(part):
		return binding{threads: max(cores, 1)}, nil
	case cores == 1 && (perCore == 1 || !l.isExact(part)):
		return binding{cpuBind: "cores", threads: 1}, nil
	case cores < 1:
		return binding{cpuBind: "threads", threads: 1}, nil
	}
	flags := append(l.shares(part, tasks, cores*perCore), srunline.With("nodes", strconv.Itoa(len(nodes))))
	if tasks*cores*perCore < cpus && !l.isExact(part) {
		flags = append(flags, keepsStepWhole)
	}
	// These flags shape the job as well as its step, and the job must stay what the user asked for.
	if after, _, err := expectedGrant(slurm, slices.Concat(part.Flags, flags)); after != cpus {
		return binding{}, cmp.Or(err, errors.New("-c would change the job's size"))
	}
	return binding{"threads", flags, cores}, nil
}

// expectedGrant asks Slurm what it would give a job, which it answers without queueing one.
func expectedGrant(slurm scheduler.Commands, flags []srunline.Flag) (cpus int, nodes []hostlist.Entry, err error) {
	flags = without(flags, "quiet", "multi-prog")
	line := srunline.Line{{Flags: append(flags, srunline.Set("test-only")), Command: []string{"true"}}}
	said, err := slurm.Ask("srun", line.Words()...)
	_, grant, _ := strings.Cut(said, " using ")
	var list string
	if _, unread := fmt.Sscanf(grant, "%d processors on nodes %s", &cpus, &list); unread != nil {
		return 0, nil, cmp.Or(err, errors.New("srun --test-only names no nodes"))
	}
	nodes, err = hostlist.ParseList(list)
	return cpus, nodes, err
}
