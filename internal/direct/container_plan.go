package direct

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/external"
	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/internal/rank/program"
	"gorun/internal/rank/setup"
	"gorun/internal/spec/srunline"
	"gorun/internal/sys/environ"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// This file has Slurm carry out a plan of gorun's for bare tasks.

// barePlan gives each part of a plan's line its binding, variables and commands.
func (l *Launch) barePlan(line srunline.Line) (err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("the tasks may be in a container, where gorun does not run: %w", err)
		}
	}()
	ranks := l.layout.Plan.Ranks
	for i := range line {
		given, _ := line[i].Lookup("ntasks")
		count, _ := strconv.Atoi(given) // distribute wrote it
		if err := l.bindRanks(&line[i], ranks[:count]); err != nil {
			return err
		}
		ranks = ranks[count:]
	}
	roles, err := l.rolesOfPlan(line.Has("cpus-per-task"))
	if err != nil {
		return err
	}
	if err := l.shareVariables(roles, line[0]); err != nil {
		return err
	}
	for i := range line {
		if err := l.setCommands(&line[i], roles); err != nil {
			return err
		}
	}
	l.Args = line.Words()
	return nil
}

const byMasks = "mask_cpu:"

// maskList returns the value of --cpu-bind that gives the tasks of each node their masks, or "" if there is none. Slurm
// has one list for all nodes, which each reads as far as it has tasks.
func maskList(nodes [][]cpuset.CPUs) string {
	longest := slices.MaxFunc(nodes, func(a, b []cpuset.CPUs) int { return len(a) - len(b) })
	if slices.ContainsFunc(nodes, func(own []cpuset.CPUs) bool { return !slices.Equal(own, longest[:len(own)]) }) {
		return ""
	}
	return byMasks + strings.Join(lists.Map(longest, func(mask cpuset.CPUs) string {
		var bits big.Int
		for cpu := range mask.All() {
			bits.SetBit(&bits, int(cpu), 1)
		}
		return "0x" + bits.Text(16)
	}), ",")
}

func masksByNode(ranks []placement.Rank) (masks [][]cpuset.CPUs) {
	for _, node := range lists.GroupBy(ranks, func(r placement.Rank) placement.NodeID { return r.Node }) {
		masks = append(masks, lists.Map(node, func(r placement.Rank) cpuset.CPUs { return r.Mask }))
	}
	return masks
}

func (l *Launch) bindRanks(part *srunline.Part, ranks []placement.Rank) error {
	if slices.ContainsFunc(ranks, func(r placement.Rank) bool { return r.Memory.Policy != placement.InheritMemory }) {
		return errors.New("leave out the flag that binds memory, or use numactl in the container")
	}
	share, unbound := math.MaxInt, true
	for _, rank := range ranks {
		share = min(share, rank.Mask.Len())
		unbound = unbound && rank.Mask == l.layout.Plan.Nodes[rank.Node].Allowed
	}
	if unbound { // the line already gives each task all of its node
		return nil
	}
	if list := maskList(masksByNode(ranks)); list != "" {
		l.bind(part, list)
		return nil
	}
	if !l.isBalanced() {
		return errors.New("srun takes one list of masks for all nodes, and this plan's nodes need different ones; " +
			"leave the placement to the balanced policy, or ask for whole nodes of one kind")
	}
	if l.job.Slurm.OneThreadPerCore { // -c then counts cores
		share = len(l.layout.Plan.Nodes[ranks[0].Node].Topology.Objects(placement.Core,
			slices.MinFunc(ranks, func(a, b placement.Rank) int { return a.Mask.Len() - b.Mask.Len() }).Mask))
	}
	if l.job.ReportBindings || l.job.DisplayMap {
		l.Warnings = append(l.Warnings,
			"Slurm gives each rank "+phrase.Count(share, "CPU")+", which may not be those shown")
	}
	order, _ := part.Lookup("distribution")
	words := strings.Split(order, ",")
	if words[0] == "block" || words[0] == "cyclic" { // srun takes no order within a node after the others
		words[0] += ":block"
	}
	l.bind(part, "threads", srunline.With("cpus-per-task", strconv.Itoa(share)),
		srunline.With("distribution", strings.Join(words, ",")))
	return nil
}

// isBalanced reports whether any equal shares of the job's CPUs would do for the ranks.
func (l *Launch) isBalanced() bool {
	hasOwnLayout := func(app placement.App) bool {
		_, balanced := app.Policy.Layout.(placement.Balanced)
		return !balanced
	}
	isPartlyUsable := func(node placement.PlannedNode) bool { return node.Usable != node.Allowed }
	return !external.NarrowsCPUs(l.job.Request) && !slices.ContainsFunc(l.job.Request.Apps, hasOwnLayout) &&
		!slices.ContainsFunc(l.layout.Plan.Nodes, isPartlyUsable)
}

// A role is what some ranks have in common.
type role struct {
	ranks   []int
	command []string
	dir     string
	// set and unset turn srun's environment into the ranks'.
	set, unset []string
	// threads is the count that gorun has chosen, if the user has not.
	threads string
	// fillsMask says that the ranks have a thread for each of their CPUs, as OpenMP runtimes assume without a count.
	fillsMask bool
}

func (l *Launch) fewestThreads() int {
	fewest := math.MaxInt
	for _, settings := range l.layout.OpenMP {
		if count, err := strconv.Atoi(settings.NumThreads); err == nil {
			fewest = min(fewest, count)
		}
	}
	return fewest
}

// rolesOfPlan groups the ranks. With equal shares, each has only as many CPUs as the plan's smallest.
func (l *Launch) rolesOfPlan(equalShares bool) (roles []*role, err error) {
	known, fewest := map[string]*role{}, strconv.Itoa(l.fewestThreads())
	for i, rank := range l.layout.Plan.Ranks {
		p, vendor := program.ForRank(l.layout.Programs[rank.App], i), l.layout.Plan.Nodes[rank.Node].Topology.GPUVendor
		var threads string
		if l.layout.OpenMP != nil {
			threads = l.layout.OpenMP[i].NumThreads
		}
		if equalShares && threads != "" && !environ.Has(p.Env, environ.NumThreads) {
			threads = fewest
		}
		key := fmt.Sprintf("%d %q %s %v %v %v", rank.App, p.Args, threads, vendor, rank.GPUs, rank.Tile)
		r := known[key]
		if r == nil {
			r = &role{command: bareCommand(p), fillsMask: true}
			if !environ.Has(p.Env, environ.NumThreads) {
				r.threads = threads
			}
			if p.Dir != "" {
				if r.dir, err = filepath.Abs(p.Dir); err != nil {
					return nil, err
				}
			}
			p.Env = setup.BindingOf(rank, omp.Settings{NumThreads: threads}).Apply(p.Env, vendor)
			r.set, r.unset = l.changesFor(p)
			known[key], roles = r, append(roles, r)
		}
		r.ranks, r.fillsMask = append(r.ranks, i), r.fillsMask && threads == strconv.Itoa(rank.Mask.Len())
	}
	return roles, nil
}

// changesFor leaves out Slurm's and gorun's own variables, which would steer srun, unless the user has set them.
func (l *Launch) changesFor(p program.Program) (set, unset []string) {
	for _, change := range environ.Changes(l.Env, p.Env) {
		switch name := change.Name; {
		case environ.StartsWith(name, "SLURM", "SRUN_", "GORUN_") && !slices.Contains(p.Keep, name):
		case change.To == nil:
			unset = append(unset, name)
		default:
			set = append(set, name+"="+*change.To)
		}
	}
	return set, unset
}

// envProgram is the only way to give the tasks of one step different variables or directories. An image may lack it.
const envProgram = "/usr/bin/env"

// shareVariables moves what all roles have in common into srun's environment, and the rest into their commands.
func (l *Launch) shareVariables(roles []*role, part srunline.Part) error {
	common := *roles[0]
	for _, r := range roles {
		common.set = lists.Filter(common.set, func(v string) bool { return slices.Contains(r.set, v) })
		common.unset = lists.Filter(common.unset, func(name string) bool { return slices.Contains(r.unset, name) })
	}
	l.Env = environ.Set(environ.Unset(l.Env, common.unset...), common.set...)
	oneDir := lists.AllSame(roles, func(r *role) string { return r.dir })
	prefixes, probe, onlyThreads := make([][]string, len(roles)), []string{envProgram}, oneDir
	for i, r := range roles {
		if !oneDir && r.dir != "" {
			prefixes[i], probe = []string{"-C", r.dir}, []string{envProgram, "-C", "/", envProgram}
		}
		for _, name := range lists.Filter(r.unset, func(n string) bool { return !slices.Contains(common.unset, n) }) {
			prefixes[i], onlyThreads = append(prefixes[i], "-u", name), false
		}
		for _, variable := range lists.Filter(r.set, func(v string) bool { return !slices.Contains(common.set, v) }) {
			prefixes[i] = append(prefixes[i], variable)
			onlyThreads = onlyThreads && variable == environ.NumThreads+"="+r.threads
		}
	}
	if slices.Concat(prefixes...) == nil {
		return nil
	}
	err := errors.New("--bcast would copy it, and not the program")
	if !l.broadcasts(part) {
		err = l.probe(part, nil, probe)
	}
	switch {
	case err == nil:
		for i, r := range roles {
			if r.command = slices.Concat([]string{envProgram}, prefixes[i], r.command); !oneDir {
				r.dir = ""
			}
		}
	case !onlyThreads:
		return fmt.Errorf("the ranks differ in their variables, GPUs or directories, which takes %s there: %w",
			strings.Join(probe[:min(2, len(probe))], " "), err)
	case slices.ContainsFunc(roles, func(r *role) bool { return !r.fillsMask }):
		fewest := l.fewestThreads()
		l.Env = environ.Set(l.Env, fmt.Sprint(environ.NumThreads, "=", fewest))
		l.Warnings = append(l.Warnings, fmt.Sprintf("every rank gets %s, since different counts take %s in the tasks",
			phrase.Count(fewest, "thread"), envProgram))
	}
	return nil
}

// maxRoleWords is the most words that Slurm reads from a line of --multi-prog. It drops the rest.
const maxRoleWords = 127

// setCommands gives a part its ranks' directory and commands.
func (l *Launch) setCommands(part *srunline.Part, roles []*role) error {
	if dir := roles[0].dir; dir != "" {
		// Slurm follows --chdir outside the container, and pyxis then goes to the image's own directory.
		flag, srun := "chdir", srunline.Srun{Path: l.Path, Environ: l.Env}
		if part.Has("container-image", "container-name") && !part.Has("container-workdir") &&
			srun.Ask("container-workdir") == srunline.Required {
			flag = "container-workdir"
		}
		part.Prepend(srunline.With(flag, dir))
	}
	if lists.AllSame(roles, func(r *role) string { return fmt.Sprintf("%q", r.command) }) {
		part.Command = roles[0].command
		return nil
	}
	if l.broadcasts(*part) || part.Has("het-group") {
		return errors.New("the ranks cannot have different commands with --bcast, or in a heterogeneous job")
	}
	var file strings.Builder
	for _, r := range roles {
		if len(r.command) > maxRoleWords || strings.Contains(strings.Join(r.command, ""), "\n") {
			return fmt.Errorf("with several commands, each may have up to %d words, and no newline", maxRoleWords)
		}
		quoted := lists.Map(r.command, func(w string) string { return "'" + strings.ReplaceAll(w, "'", `'\''`) + "'" })
		fmt.Fprintln(&file, phrase.Ranges(r.ranks), strings.Join(quoted, " "))
	}
	path, err := unnamedFile(file.String())
	part.Prepend(srunline.Set("multi-prog"))
	part.Command = []string{path}
	return err
}
