package direct

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/direct/mpitype"
	"gorun/internal/direct/task"
	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/output"
	"gorun/internal/phrase"
	"gorun/internal/planner"
	"gorun/internal/spec"
	"gorun/internal/spec/dialect/pals"
	"gorun/internal/spec/standin"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// This file has Cray's mpiexec (PALS) start a plan's ranks. It follows what is published of PALS, and has met only a
// stand-in: see docs/reference/pals.md.

// findPALS returns Cray's mpiexec if the line names it, or if it is the mpiexec of a batch job that is not Slurm's.
func findPALS(job *spec.Spec, env []string) (mpiexec standin.Launcher, found bool) {
	if mpiexec = job.Direct.Launcher; mpiexec.Dialect != pals.Name && job.InBatchJob && job.Slurm == nil {
		mpiexec = standin.Find("mpiexec", env)
	}
	return mpiexec, mpiexec.Dialect == pals.Name
}

func byPALS(job *spec.Spec, mpiexec standin.Launcher, env []string, need need) (Start, error) {
	if flags := beyondPALS(job); flags != nil {
		return Start{}, fmt.Errorf("Cray's mpiexec cannot serve %s", phrase.List(flags)) //nolint:staticcheck // a name
	}
	job.Warnings = append(job.Warnings, losses(job)...)
	// The line was read before it was known that mpiexec would run, and get its flags.
	job.Advice = slices.DeleteFunc(job.Advice, func(advice string) bool {
		return strings.HasPrefix(advice, mpiexec.Path+" ") || pals.IsAboutOwnStart(advice)
	})
	return Start{By: "Cray's mpiexec", Because: need.reason, OfPlan: func(layout *planner.Layout) (*Launch, error) {
		return palsOfPlan(job, layout, mpiexec, env)
	}}, nil
}

// beyondPALS lists what a job asks for that srun can serve, and PALS cannot.
func beyondPALS(job *spec.Spec) (flags []string) {
	if job.NoStdin || job.StdinRank != 0 || job.Input.Text != "" {
		flags = append(flags, "a choice of standard input")
	}
	if files := job.OutputFiles; files.Stdout.Text+files.Stderr.Text != "" {
		flags = append(flags, "files for the ranks' output")
	}
	if job.PTY {
		flags = append(flags, "--pty")
	}
	for _, flag := range job.Direct.Flags {
		if flag.Loss == "" {
			flags = append(flags, "--"+flag.Name)
		}
	}
	return flags
}

// palsOfPlan writes mpiexec's line. Each program is a command of its own there, so that MPI_APPNUM is right.
func palsOfPlan(job *spec.Spec, layout *planner.Layout, mpiexec standin.Launcher, env []string) (*Launch, error) {
	env = mpiexec.Passing(environ.Unset(env, palsDefaults...))
	l := &Launch{Path: mpiexec.Path, Env: env, job: job, layout: layout}
	gorun, err := pathOnNodes(job)
	if err != nil {
		return nil, err
	}
	if l.Args, err = palsHosts(layout.Plan); err != nil {
		return nil, err
	}
	// A copy of gorun would not find its library, and a task that PALS has bound might not be let off its one CPU.
	l.Args = append(l.Args, "--cpu-bind", "none", "--no-transfer")
	if job.Tag == output.SlurmTag {
		l.Args = append(l.Args, "--label")
	}
	if job.NoKill {
		l.Args = append(l.Args, "--no-abort-on-failure")
	}
	l.choosePMI()
	counts := make([]int, len(job.Programs))
	for i, rank := range layout.Plan.Ranks {
		if counts[rank.App]++; i > 0 && rank.App < layout.Plan.Ranks[i-1].App {
			return nil, errors.New("the programs' ranks are mixed, and Cray's mpiexec numbers them program by program")
		}
	}
	for app, count := range counts {
		if app > 0 {
			l.Args = append(l.Args, ":")
		}
		l.Args = slices.Concat(l.Args, job.ForPALS[app], []string{"-n", strconv.Itoa(count)}, task.Command(gorun, 0))
	}
	if l.order, err = orderOfPlan(layout, l.Env); err == nil {
		l.order.Plan.ByPALS = true
	}
	return l, err
}

// palsDefaults are the variables with which mpiexec would depart from the plan, or keep the order from the tasks.
var palsDefaults = strings.Fields("PALS_NRANKS PALS_PPN PALS_SOFT PALS_HOSTLIST PALS_HOSTFILE PALS_CPU_BIND " +
	"PALS_MEM_BIND PALS_ENVLIST PALS_ENVALL")

// longestList keeps a list of hosts below Linux's limit of 128 KiB for one argument.
const longestList = 100 << 10

// palsHosts returns the flags that start each rank on its host.
func palsHosts(plan *placement.Plan) (flags []string, err error) {
	hosts := lists.Map(plan.Ranks, func(rank placement.Rank) string { return plan.Nodes[rank.Node].Name })
	nodes := lists.Unique(hosts)
	follows := func(nodeOf func(rank int) int) bool {
		for rank, host := range hosts {
			if node := nodeOf(rank); node >= len(nodes) || host != nodes[node] {
				return false
			}
		}
		return true
	}
	onFirst := len(lists.Filter(hosts, func(host string) bool { return host == nodes[0] }))
	switch {
	case follows(func(rank int) int { return rank / onFirst }):
		flags = []string{"--ppn", strconv.Itoa(onFirst)}
	case !follows(func(rank int) int { return rank % len(nodes) }):
		return nil, errors.New("the plan's ranks cannot be started on their hosts by Cray's mpiexec, which either " +
			"fills each host but the last with the same number, or deals them out one by one; give -ppn N or " +
			"--map-by node")
	}
	nodes = lists.Map(nodes, hostlist.RealName)
	if list := strings.Join(nodes, ","); len(list) <= longestList {
		return append(flags, "--hosts", list), nil
	}
	file, err := unnamedFile(strings.Join(nodes, "\n") + "\n")
	return append(flags, "--hostfile", file), err
}

// choosePMI sees to a library other than Cray's, unless the user or the site has said how PALS is to serve MPI.
func (l *Launch) choosePMI() {
	if environ.Has(l.Env, "PALS_PMI") || slices.Contains(l.job.ForPALS[0], "--pmi") {
		return
	}
	switch library := mpitype.Of(l.job.Programs); library {
	case mpitype.Cray, mpitype.None, mpitype.Unknown:
	case mpitype.OpenMPI4, mpitype.OpenMPI5, mpitype.MPICHPMIx, mpitype.IntelPMIx:
		l.Args = append(l.Args, "--pmi", "pmix")
	default:
		l.Warnings = append(l.Warnings, fmt.Sprintf("the program uses %s, so under Cray's mpiexec each rank may fail "+
			"or run as a world of one; name the PMI that it speaks with --pmi", library))
	}
}
