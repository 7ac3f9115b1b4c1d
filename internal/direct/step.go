package direct

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"

	"gorun/internal/direct/mpitype"
	"gorun/internal/direct/task"
	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/output"
	"gorun/internal/planner"
	"gorun/internal/rank/slurmenv"
	"gorun/internal/scheduler"
	"gorun/internal/settings"
	"gorun/internal/spec"
	"gorun/internal/spec/srunline"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// stepOfPlan writes the line with which srun starts a plan's ranks on the plan's nodes. Each task gets all that the job
// has on its node, as an agent would, and the node's server narrows that to the rank's part.
func stepOfPlan(
	job *spec.Spec, layout *planner.Layout, srun string, env []string, mpi mpitype.Choice,
) (*Launch, error) {
	l := &Launch{Path: srun, Env: slurmenv.ForAgents(env, getenvOf(env), true), job: job, layout: layout}
	gorun, err := pathOnNodes(job)
	if err != nil {
		return nil, err
	}
	line, err := partsOfPlan(job, layout.Plan)
	if err != nil {
		return nil, err
	}
	for i := range line {
		line[i].Flags = slices.Concat(line[i].Flags, stepFlags(job, mpi),
			lists.Map(job.Direct.Flags, func(flag spec.SrunFlag) srunline.Flag { return flag.Flag }))
	}
	if job.PTY { // with which srun takes over the terminal
		line[0].Flags = append(line[0].Flags, srunline.Set("pty"))
	} else {
		l.slurm = &scheduler.Commands{Srun: srun, Environ: env}
		line[0].Flags = append(line[0].Flags, inputFlag(job))
	}
	l.useMPI(&line[0], mpi)
	if bare, err := l.runsBare(line[:1], gorun); err != nil { // all parts have the user's flags
		return nil, err
	} else if bare {
		return l, l.barePlan(line)
	}
	l.showMasksToSlurm(line)
	for i := range line {
		keepName(&line[i], job.Programs[0].Args[0], env)
		line[i].Command = task.Command(gorun, i)
	}
	l.Args = line.Words()
	l.order, err = orderOfPlan(layout, l.Env)
	return l, err
}

// showMasksToSlurm has Slurm bind the tasks as planned, if the line has a flag that goes by Slurm's own binding.
func (l *Launch) showMasksToSlurm(line srunline.Line) {
	if !line.Has("cpu-freq", "accel-bind") {
		return
	}
	list := maskList(masksByNode(l.layout.Plan.Ranks))
	if list == "" {
		l.Warnings = append(l.Warnings, "--cpu-freq and --accel-bind may miss some ranks, since Slurm takes one list "+
			"of masks for all nodes, and this plan's nodes need different ones")
		return
	}
	for i := range line {
		l.bind(&line[i], list)
	}
}

// stepFlags are the same for every component of the step.
func stepFlags(job *spec.Spec, mpi mpitype.Choice) []srunline.Flag {
	with, set := srunline.With, srunline.Set
	flags := []srunline.Flag{
		set("whole"), set("overlap"), set("overcommit"), with("cpu-bind", "quiet,none"), with("export", "ALL"),
		with("wait", "0"),
	}
	switch {
	case job.NoKill:
		flags = append(flags, with("kill-on-bad-exit", "0"), set("no-kill"))
	case job.BadExits != settings.EndJob && mpi.Type == "": // no rank waits for one that has failed
		flags = append(flags, with("kill-on-bad-exit", "0"))
	default:
		flags = append(flags, with("kill-on-bad-exit", "1"))
	}
	if job.Slurm.Here != "" { // a site may keep a login node's limits from its steps, but not the job's own
		flags = append(flags, with("propagate", "ALL"))
	}
	if job.Tag == output.SlurmTag {
		flags = append(flags, set("label"))
	}
	if files := job.OutputFiles; files.Stdout.Text+files.Stderr.Text != "" {
		mode := map[bool]string{true: "append", false: "truncate"}[files.Append]
		flags = append(flags, with("open-mode", mode),
			with("output", cmp.Or(files.Stdout.Text, "all")), with("error", cmp.Or(files.Stderr.Text, "all")))
	}
	return flags
}

func inputFlag(job *spec.Spec) srunline.Flag {
	if job.NoStdin {
		return srunline.With("input", "none")
	}
	return srunline.With("input", cmp.Or(job.Input.Text, strconv.Itoa(int(job.StdinRank))))
}

// partsOfPlan returns the flags for counts and nodes, with a part for each component of a heterogeneous job.
func partsOfPlan(job *spec.Spec, plan *placement.Plan) (line srunline.Line, err error) {
	hosts := lists.Map(plan.Ranks, func(rank placement.Rank) string { return plan.Nodes[rank.Node].Name })
	if job.Slurm.Components == nil {
		flags, err := distribute(hosts, job.Slurm)
		return srunline.Line{{Flags: flags}}, err
	}
	for number, component := range job.Slurm.Components {
		own, count := hostlist.Sum(component.Hosts, 0), 0
		for count < len(hosts) && own.Has(hosts[count]) {
			count++
		}
		if count == 0 {
			continue
		}
		flags, err := distribute(hosts[:count], component.Slurm)
		if err != nil {
			return nil, err
		}
		line = append(line, srunline.Part{Flags: append(flags, srunline.With("het-group", strconv.Itoa(number)))})
		hosts = hosts[count:]
	}
	if len(hosts) > 0 {
		return nil, errors.New("srun numbers the ranks of a heterogeneous job component by component, and this " +
			"plan does not; give --direct-launch never")
	}
	return line, nil
}

// orderOfPlan describes a plan to tasks whose launcher has the environment base.
func orderOfPlan(layout *planner.Layout, base []string) (*task.Order, error) {
	order, plan := &task.Order{Plan: &task.Plan{}, JobName: environ.Get(base, task.JobName)}, layout.Plan
	for _, p := range layout.Programs {
		if p.Dir != "" {
			var err error
			if p.Dir, err = filepath.Abs(p.Dir); err != nil {
				return nil, fmt.Errorf("working directory: %w", err)
			}
		}
		order.Programs = append(order.Programs, task.NewProgram(p, base))
	}
	var layoutOf []int
	order.Plan.Layouts, layoutOf = layout.ByNode()
	var last task.Run
	for _, rank := range plan.Ranks {
		run := task.Run{Layout: layoutOf[rank.Node], App: rank.App, GPUVendor: plan.Nodes[rank.Node].Topology.GPUVendor}
		if order.Plan.Runs == nil || run != last {
			order.Plan.Runs, last = append(order.Plan.Runs, run), run
		}
		order.Plan.Runs[len(order.Plan.Runs)-1].Ranks++
	}
	return order, nil
}
