// Package gpus reads the flags that give ranks GPUs, and completes them from the requests of a Slurm job. The flags are
// spelled as srun spells them, but they choose no dialect, so that under the balanced policy cores can follow the GPUs.
package gpus

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"gorun/internal/scheduler"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// Flags is what the flags, and then the Slurm job, have said about a program's GPUs.
type Flags struct {
	program  *opt.ProgramDraft
	decision dialect.Decision
	request
}

type request struct {
	perTask, total, perNode, perSocket int
	tasksPerGPU, cpusPerGPU            int
	bind                               binding
	// hidden is set by a count of 0 for the node or the job.
	hidden bool
	// threads is what cpusPerGPU comes to for each rank.
	threads int
	// jobCountsCPUs says that the Slurm job has a count of CPUs for each task, which locality must not reduce.
	jobCountsCPUs bool
}

// NewFlags returns blank flags for a program.
func NewFlags(p *opt.ProgramDraft, d dialect.Decision) *Flags { return &Flags{program: p, decision: d} }

// PerTask returns the count of --gpus-per-task, or 0.
func (g *Flags) PerTask() int { return g.perTask }

// CPUsPerRank returns what --cpus-per-gpu comes to for each rank, or 0.
func (g *Flags) CPUsPerRank() int { return g.threads }

// Verbose reports whether --gpu-bind asks for the bindings to be printed.
func (g *Flags) Verbose() bool { return g.bind.Verbose }

// AddOptions adds the options that write to g.
func (g *Flags) AddOptions(t opt.Table) {
	count := func(field *int, most int, parse func(string, int) (int, error)) opt.Setter {
		return func(values ...string) (err error) {
			*field, err = parse(values[0], most)
			g.hidden = *field == 0
			return err
		}
	}
	add := t.In(opt.MemoryAndGPUs, opt.Inherited, opt.Hardware)
	add("gpus-per-task [TYPE:]N", "give each rank N GPUs, and cores that are local to them",
		opt.Store(&g.perTask, func(text string) (int, error) { return parseCount(text, maxGPUs) }), opt.RankGPUs)
	add("ntasks-per-gpu N", "start N ranks for each GPU, and give each rank one",
		opt.Number(&g.tasksPerGPU, 1, placement.MaxRanksPerNode), opt.RankGPUs)
	add("gpus,G [TYPE:]N", "use N GPUs in all", count(&g.total, placement.MaxRanks, parseCount))
	add("gpus-per-node [TYPE:]N", "use N GPUs of each node", count(&g.perNode, maxGPUs, parseCount))
	add("gpus-per-socket [TYPE:]N", "use N GPUs of each package", count(&g.perSocket, maxGPUs, parseCount))
	add("gres LIST", "gpu[:TYPE]:N is --gpus-per-node N; none hides the GPUs", g.setGRES)
	add("tres-per-task LIST", "gres/gpu[:TYPE]=N is --gpus-per-task N", g.setTRESPerTask)
	add("gpu-bind TYPE", "which GPUs a rank sees: closest, single:N, per_task:N, map_gpu:IDS, mask_gpu:MASKS, "+
		"or none for all", opt.Store(&g.bind, parseBinding), opt.CommaList, opt.RankGPUs)
	add("tres-bind TYPE", "gres/gpu:TYPE is --gpu-bind TYPE", func(values ...string) error {
		if bind := gpuPartOfBind(values[0]); bind != "" {
			return g.program.Set("gpu-bind", bind)
		}
		g.program.Advise("--tres-bind %.40s has no effect: gorun hands out only GPUs", values[0])
		return nil
	})
	add("cpus-per-gpu N", "give the ranks N CPUs for each of their GPUs", opt.Number(&g.cpusPerGPU, 1, opt.MaxCPUs))
}

func (g *Flags) setGRES(values ...string) error {
	gpus, others := splitResources(values[0])
	if strings.EqualFold(values[0], "none") {
		gpus, others = "0", nil
	}
	for _, name := range others {
		g.program.Advise("--gres %.40s has no effect: gorun hands out only GPUs", name)
	}
	if gpus == "" && others != nil {
		return nil
	}
	return g.program.Set("gpus-per-node", gpus)
}

func (g *Flags) setTRESPerTask(values ...string) error {
	gpus, others := splitResources(values[0])
	for _, name := range others {
		// CPUs choose srun's rules, and the line's dialect is settled before its values are read.
		if strings.HasPrefix(name, "cpu=") || strings.HasPrefix(name, "cpu:") {
			return errors.New("give the count of CPUs as --cpus-per-task")
		}
		g.program.Advise("--tres-per-task %.40s has no effect: gorun hands out only GPUs", name)
	}
	if gpus == "" && others != nil {
		return nil
	}
	return g.program.Set("gpus-per-task", gpus)
}

// Settle completes the GPU flags from the Slurm job, and works out the counts of ranks and CPUs that they imply.
func (g *Flags) Settle() error {
	p := g.program
	if err := g.checkGPUFlags(); err != nil {
		return err
	}
	if g.hidden {
		g.request = request{}
		hide := func(variable string) error { return p.Export(&p.OwnEnv, variable, "") }
		return errors.Join(hide("CUDA_VISIBLE_DEVICES"), hide("ROCR_VISIBLE_DEVICES"))
	}
	if err := g.inheritGPUs(); err != nil {
		return err
	}
	g.jobCountsCPUs = p.SlurmJob().CPUsPerTask > 0
	g.countRanksByGPUs()
	return g.countCPUsByGPUs()
}

func (g *Flags) checkGPUFlags() error {
	if g.perTask > 0 && g.tasksPerGPU > 0 {
		return errors.New("--gpus-per-task and --ntasks-per-gpu exclude each other")
	}
	if p := g.program; p.Mode.External() {
		for _, name := range strings.Fields("gres tres-bind gpus gpus-per-node gpus-per-socket ntasks-per-gpu " +
			"gpu-bind cpus-per-gpu") {
			if p.Used[name] {
				return fmt.Errorf("%s means nothing to `%s`: give it to the launcher in front, or use --gpus-per-task",
					opt.Flag(name), p.Mode)
			}
		}
	}
	return nil
}

// jobGPUVariable returns one of the Slurm job's requests, unless the line's launcher would ignore it.
func (g *Flags) jobGPUVariable(name string) string {
	p := g.program
	if !p.InSlurmJob() || !p.TakesSlurmVariables() || g.decision.Habits.IgnoresGPURequests {
		return ""
	}
	return p.GetenvIn(p.Segment.Component)(name)
}

// BoundBySlurmJob reports whether the Slurm job says which GPUs each task gets.
func BoundBySlurmJob(around *opt.Surroundings) bool {
	asks := func(getenv func(string) string) bool {
		gpus, _ := splitResources(getenv("SLURM_TRES_PER_TASK"))
		return gpus+getenv("SLURM_GPUS_PER_TASK")+getenv("SLURM_NTASKS_PER_GPU")+getenv("SLURM_GPU_BIND") != ""
	}
	for component := range scheduler.ComponentNodes(around.Getenv) {
		if asks(scheduler.ComponentGetenv(around.Getenv, component)) {
			return around.InSlurmJob()
		}
	}
	return around.InSlurmJob() && asks(around.Getenv)
}

// inheritGPUs fills in what the job says of each task's GPUs.
func (g *Flags) inheritGPUs() error {
	ownCount, ownBind := g.program.Used["gpus-per-task"] || g.perTask+g.tasksPerGPU > 0, g.bind.Chosen()
	whole := func(value string) string { return value }
	gpuPart := func(value string) string { gpus, _ := splitResources(value); return gpus }
	var job Flags
	table := opt.Table{}
	job.AddOptions(table)
	index := table.Index()
	for _, variable := range []struct {
		name, option string
		part         func(string) string
	}{
		{"SLURM_TRES_PER_TASK", "gpus-per-task", gpuPart}, {"SLURM_GPUS_PER_TASK", "gpus-per-task", whole},
		{"SLURM_NTASKS_PER_GPU", "ntasks-per-gpu", whole},
		{"SLURM_TRES_BIND", "gpu-bind", gpuPartOfBind}, {"SLURM_GPU_BIND", "gpu-bind", whole},
	} {
		if value := variable.part(g.jobGPUVariable(variable.name)); value != "" {
			if err := index[variable.option].Set(value); err != nil {
				return fmt.Errorf("%s=%.80s: %w", variable.name, g.jobGPUVariable(variable.name), err)
			}
		}
	}
	if !ownCount {
		g.perTask, g.tasksPerGPU = job.perTask, job.tasksPerGPU
	}
	// A count on the line implies a binding, which beats the one that the job's own count implied.
	bind := job.bind
	overridden := ownCount && (bind.PerTask+bind.Single > 0 || g.perTask+g.tasksPerGPU == 0)
	if !ownBind && !overridden {
		bind.Verbose = bind.Verbose || g.bind.Verbose
		g.bind = bind
	}
	return nil
}

// gpuCounts returns the GPUs in all or those of each node, as the flags or else the job give them.
func (g *Flags) gpuCounts() (total, perNode int) {
	if g.total+g.perNode+g.perSocket > 0 {
		return g.total, g.perNode
	}
	total, _ = parseCount(g.jobGPUVariable("SLURM_GPUS"), placement.MaxRanks) // 0 if it is not set
	ofNode := cmp.Or(g.jobGPUVariable("SLURM_GPUS_PER_NODE"), g.jobGPUVariable("SLURM_GPUS_ON_NODE"))
	perNode, _ = parseCount(ofNode, maxGPUs)
	return total, perNode
}

// countRanksByGPUs counts the ranks of a line that gives no number, in a job that gives none.
func (g *Flags) countRanksByGPUs() {
	p, job := g.program, g.program.SlurmJob()
	if p.Ranks+p.PerNode+job.Tasks+job.TasksPerNode > 0 || g.decision.Habits.IgnoresGPURequests {
		return
	}
	total, perNode := g.gpuCounts()
	ranksFor := func(gpus int) int { return max(gpus*max(g.tasksPerGPU, 1)/max(g.perTask, 1), 1) }
	switch counted := g.perTask+g.tasksPerGPU > 0; {
	case counted && total > 0:
		p.Ranks = min(ranksFor(total), placement.MaxRanks)
	case counted && perNode > 0:
		p.PerNode = min(ranksFor(perNode), placement.MaxRanksPerNode)
	case !counted && g.bind.PerTask == 0 && g.total+g.perNode+g.perSocket > 0 && p.Allocation == nil:
		p.PerNode = 1 // as under srun
	}
}

// countCPUsByGPUs turns --cpus-per-gpu into the CPUs of a rank.
func (g *Flags) countCPUsByGPUs() error {
	p, job := g.program, g.program.SlurmJob()
	cpus := g.cpusPerGPU
	if cpus == 0 && g.decision.Habits.CountsCPUsPerTask && !p.Used["cpus-per-task"] {
		cpus, _ = strconv.Atoi(g.jobGPUVariable("SLURM_CPUS_PER_GPU"))
	}
	if cpus <= 0 {
		return nil
	}
	if p.Used["cpus-per-task"] && p.CPUsPerTask != job.CPUsPerTask {
		return errors.New("--cpus-per-gpu and --cpus-per-task exclude each other")
	}
	nodes := cmp.Or(p.MostNodes, len(p.Sum(p.Listed, 0).Hosts), len(p.Sum(p.Hostfile, 0).Hosts))
	if nodes == 0 && p.Allocation != nil {
		nodes = len(p.Sum(p.Allocation.Hosts, 0).Hosts)
	}
	nodes = max(nodes, 1)
	total, perNode := g.gpuCounts()
	ranks := cmp.Or(p.Ranks, p.PerNode*nodes, job.Tasks, job.TasksPerNode*nodes, nodes)
	gpus := cmp.Or(total, perNode*min(nodes, ranks))
	if each := cmp.Or(g.perTask, g.bind.PerTask); each+g.tasksPerGPU > 0 {
		gpus, ranks = max(each, 1), max(g.tasksPerGPU, 1)
	}
	if gpus == 0 && g.cpusPerGPU > 0 {
		return errors.New("--cpus-per-gpu needs a count of GPUs, such as --gpus-per-task or --gpus-per-node")
	} else if gpus == 0 {
		return nil
	}
	g.threads = min(max(min(cpus, opt.MaxCPUs)*gpus/ranks, 1), opt.MaxCPUs)
	if g.decision.Habits.CountsCPUsPerTask {
		p.CPUsPerTask = g.threads
	} else if rules := g.decision.Placement.Dialect; rules != opt.Neutral {
		return fmt.Errorf("--cpus-per-gpu is srun's, and the line's other flags are %s's", rules)
	}
	return nil
}

// Policy returns the GPUs of each rank, and whatever else there is to say of them.
func (g *Flags) Policy() (each int, _ *placement.GPUUse) {
	bind := g.bind
	use := placement.GPUUse{
		Total: g.total, PerNode: g.perNode, PerPackage: g.perSocket, RanksPerGPU: g.tasksPerGPU,
		Sets: bind.Sets, Tiles: bind.Tiles,
	}
	each = cmp.Or(bind.PerTask, g.perTask)
	counted := g.total+g.perNode+g.perSocket+g.tasksPerGPU > 0
	switch {
	case bind.Sets != nil:
	case bind.None:
		use.All, use.Sharers = true, g.tasksPerGPU
		counted = counted || each > 0
	case bind.Single > 0 || each == 0 && g.tasksPerGPU > 0:
		use.Sharers, counted = cmp.Or(bind.Single, g.tasksPerGPU), true
	case each > 0: // a rank's own GPUs are its closest already
		counted = counted || g.jobCountsCPUs || g.threads > 0
	case bind.Closest:
		use.Closest, counted = true, true
	default:
		use.All = true
	}
	if !counted && bind.Sets == nil {
		return each, nil
	}
	return each, &use
}
