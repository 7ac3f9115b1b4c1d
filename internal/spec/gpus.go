package spec

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"gorun/internal/scheduler"
	"gorun/internal/spec/dialect/srun"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// gpuDraft is what the flags, and then the Slurm job, have said about a program's GPUs.
type gpuDraft struct {
	perTask, total, perNode, perSocket int
	tasksPerGPU, cpusPerGPU            int
	bind                               srun.GPUBind
	// hidden is set by a count of 0 for the node or the job.
	hidden bool
	// threads is what cpusPerGPU comes to for each rank.
	threads int
	// jobCountsCPUs says that the Slurm job has a count of CPUs for each task, which locality must not reduce.
	jobCountsCPUs bool
}

// addGPUOptions adds the options for GPUs. They are srun's, but choose no dialect, so that cores can follow the GPUs.
func (p *programDraft) addGPUOptions(t opt.Table) {
	g := &p.gpus
	count := func(field *int, most int, parse func(string, int) (int, error)) opt.Setter {
		return func(values ...string) (err error) {
			*field, err = parse(values[0], most)
			g.hidden = *field == 0
			return err
		}
	}
	add := t.In(opt.Hardware, opt.Inherited)
	add("gpus-per-task [TYPE:]N", "give each rank N GPUs, and cores that are local to them",
		opt.Store(&g.perTask, func(text string) (int, error) { return srun.ParseGPUs(text, srun.MaxGPUs) }))
	add("ntasks-per-gpu N", "start N ranks for each GPU, and give each rank one",
		opt.Number(&g.tasksPerGPU, 1, placement.MaxRanksPerNode))
	add("gpus,G [TYPE:]N", "use N GPUs in all", count(&g.total, placement.MaxRanks, srun.ParseGPUs))
	add("gpus-per-node [TYPE:]N", "use N GPUs of each node", count(&g.perNode, srun.MaxGPUs, srun.ParseGPUs))
	add("gpus-per-socket [TYPE:]N", "use N GPUs of each package", count(&g.perSocket, srun.MaxGPUs, srun.ParseGPUs))
	add("gres LIST", "gpu[:TYPE]:N is --gpus-per-node N; none hides the GPUs", p.setGRES)
	add("tres-per-task LIST", "gres/gpu[:TYPE]=N is --gpus-per-task N", p.setTRESPerTask)
	add("gpu-bind TYPE", "which GPUs a rank sees: closest, single:N, per_task:N, map_gpu:IDS, mask_gpu:MASKS, "+
		"or none for all", opt.Store(&g.bind, srun.ParseGPUBind), opt.CommaList)
	add("tres-bind TYPE", "gres/gpu:TYPE is --gpu-bind TYPE", func(values ...string) error {
		if bind := srun.GPUPartOfBind(values[0]); bind != "" {
			return p.Set("gpu-bind", bind)
		}
		p.Warn("--tres-bind %.40s has no effect: gorun hands out only GPUs", values[0])
		return nil
	})
	add("cpus-per-gpu N", "give the ranks N CPUs for each of their GPUs", opt.Number(&g.cpusPerGPU, 1, opt.MaxCPUs))
}

func (p *programDraft) setGRES(values ...string) error {
	gpus, others := srun.SplitResources(values[0])
	if strings.EqualFold(values[0], "none") {
		gpus, others = "0", nil
	}
	for _, name := range others {
		p.Warn("--gres %.40s has no effect: gorun hands out only GPUs", name)
	}
	if gpus == "" && others != nil {
		return nil
	}
	return p.Set("gpus-per-node", gpus)
}

func (p *programDraft) setTRESPerTask(values ...string) error {
	gpus, others := srun.SplitResources(values[0])
	for _, name := range others {
		// CPUs choose srun's rules, and the line's dialect is settled before its values are read.
		if strings.HasPrefix(name, "cpu=") || strings.HasPrefix(name, "cpu:") {
			return errors.New("give the count of CPUs as --cpus-per-task")
		}
		p.Warn("--tres-per-task %.40s has no effect: gorun hands out only GPUs", name)
	}
	if gpus == "" && others != nil {
		return nil
	}
	return p.Set("gpus-per-task", gpus)
}

// settleGPUs completes the GPU flags from the Slurm job, and works out the counts of ranks and CPUs that they imply.
func (p *programDraft) settleGPUs() error {
	g := &p.gpus
	if err := p.checkGPUFlags(); err != nil {
		return err
	}
	if g.hidden {
		*g = gpuDraft{}
		hide := func(variable string) error { return p.Export(&p.OwnEnv, variable, "") }
		return errors.Join(hide("CUDA_VISIBLE_DEVICES"), hide("ROCR_VISIBLE_DEVICES"))
	}
	if err := p.inheritGPUs(); err != nil {
		return err
	}
	g.jobCountsCPUs = p.slurmJob().CPUsPerTask > 0
	if g.bind.Verbose {
		p.job.spec.ReportBindings = true
	}
	p.countRanksByGPUs()
	return p.countCPUsByGPUs()
}

func (p *programDraft) checkGPUFlags() error {
	if p.gpus.perTask > 0 && p.gpus.tasksPerGPU > 0 {
		return errors.New("--gpus-per-task and --ntasks-per-gpu exclude each other")
	}
	if p.Mode.External() {
		for _, name := range strings.Fields("gres tres-bind gpus gpus-per-node gpus-per-socket ntasks-per-gpu " +
			"gpu-bind cpus-per-gpu") {
			if p.used[name] {
				return fmt.Errorf("%s means nothing to `%s`: give it to the launcher in front, or use --gpus-per-task",
					Flag(name), p.Mode)
			}
		}
	}
	return nil
}

// jobGPUVariable returns one of the Slurm job's requests, if the line is one that srun would complete with it.
func (p *programDraft) jobGPUVariable(name string) string {
	if !p.job.inSlurmJob() || !p.job.readsSrunVariables() || p.Dialect != opt.Neutral && p.Dialect != opt.Srun {
		return ""
	}
	return p.job.getenvIn(p.component)(name)
}

// jobBindsGPUs reports whether the Slurm job says which GPUs each task gets.
func (d *draft) jobBindsGPUs() bool {
	asks := func(getenv func(string) string) bool {
		gpus, _ := srun.SplitResources(getenv("SLURM_TRES_PER_TASK"))
		return gpus+getenv("SLURM_GPUS_PER_TASK")+getenv("SLURM_NTASKS_PER_GPU")+getenv("SLURM_GPU_BIND") != ""
	}
	for component := range scheduler.ComponentNodes(d.Getenv) {
		if asks(scheduler.ComponentGetenv(d.Getenv, component)) {
			return d.inSlurmJob()
		}
	}
	return d.inSlurmJob() && asks(d.Getenv)
}

// inheritGPUs fills in what the job says of each task's GPUs.
func (p *programDraft) inheritGPUs() error {
	ownCount, ownBind := p.used["gpus-per-task"] || p.gpus.perTask+p.gpus.tasksPerGPU > 0, p.gpus.bind.Chosen()
	whole := func(value string) string { return value }
	gpuPart := func(value string) string { gpus, _ := srun.SplitResources(value); return gpus }
	var job programDraft
	table := opt.Table{}
	job.addGPUOptions(table)
	index := indexOf([]Section{{Options: table[opt.Hardware]}})
	for _, variable := range []struct {
		name, option string
		part         func(string) string
	}{
		{"SLURM_TRES_PER_TASK", "gpus-per-task", gpuPart}, {"SLURM_GPUS_PER_TASK", "gpus-per-task", whole},
		{"SLURM_NTASKS_PER_GPU", "ntasks-per-gpu", whole},
		{"SLURM_TRES_BIND", "gpu-bind", srun.GPUPartOfBind}, {"SLURM_GPU_BIND", "gpu-bind", whole},
	} {
		if value := variable.part(p.jobGPUVariable(variable.name)); value != "" {
			if err := index[variable.option].Set(value); err != nil {
				return fmt.Errorf("%s=%.80s: %w", variable.name, p.jobGPUVariable(variable.name), err)
			}
		}
	}
	if !ownCount {
		p.gpus.perTask, p.gpus.tasksPerGPU = job.gpus.perTask, job.gpus.tasksPerGPU
	}
	// A count on the line implies a binding, which beats the one that the job's own count implied.
	bind := job.gpus.bind
	overridden := ownCount && (bind.PerTask+bind.Single > 0 || p.gpus.perTask+p.gpus.tasksPerGPU == 0)
	if !ownBind && !overridden {
		bind.Verbose = bind.Verbose || p.gpus.bind.Verbose
		p.gpus.bind = bind
	}
	return nil
}

// gpuCounts returns the GPUs in all or those of each node, as the flags or else the job give them.
func (p *programDraft) gpuCounts() (total, perNode int) {
	if p.gpus.total+p.gpus.perNode+p.gpus.perSocket > 0 {
		return p.gpus.total, p.gpus.perNode
	}
	total, _ = srun.ParseGPUs(p.jobGPUVariable("SLURM_GPUS"), placement.MaxRanks) // 0 if it is not set
	ofNode := cmp.Or(p.jobGPUVariable("SLURM_GPUS_PER_NODE"), p.jobGPUVariable("SLURM_GPUS_ON_NODE"))
	perNode, _ = srun.ParseGPUs(ofNode, srun.MaxGPUs)
	return total, perNode
}

func (p *programDraft) slurmJob() scheduler.Slurm {
	if !p.job.inSlurmJob() {
		return scheduler.Slurm{}
	}
	return *p.job.granted(p.component).Slurm
}

// countRanksByGPUs counts the ranks of a line that gives no number, in a job that gives none.
func (p *programDraft) countRanksByGPUs() {
	g, job := &p.gpus, p.slurmJob()
	if p.Ranks+p.PerNode+job.Tasks+job.TasksPerNode > 0 || p.Dialect != opt.Neutral && p.Dialect != opt.Srun {
		return
	}
	total, perNode := p.gpuCounts()
	ranksFor := func(gpus int) int { return max(gpus*max(g.tasksPerGPU, 1)/max(g.perTask, 1), 1) }
	switch counted := g.perTask+g.tasksPerGPU > 0; {
	case counted && total > 0:
		p.Ranks = min(ranksFor(total), placement.MaxRanks)
	case counted && perNode > 0:
		p.PerNode = min(ranksFor(perNode), placement.MaxRanksPerNode)
	case !counted && g.bind.PerTask == 0 && g.total+g.perNode+g.perSocket > 0 && p.job.allocation == nil:
		p.PerNode = 1 // as under srun
	}
}

// countCPUsByGPUs turns --cpus-per-gpu into the CPUs of a rank.
func (p *programDraft) countCPUsByGPUs() error {
	g, job := &p.gpus, p.slurmJob()
	cpus := g.cpusPerGPU
	if cpus == 0 && p.job.usesSrun() && !p.used["cpus-per-task"] {
		cpus, _ = strconv.Atoi(p.jobGPUVariable("SLURM_CPUS_PER_GPU"))
	}
	if cpus <= 0 {
		return nil
	}
	if p.used["cpus-per-task"] && p.srun.Layout.HWThreads != job.CPUsPerTask {
		return errors.New("--cpus-per-gpu and --cpus-per-task exclude each other")
	}
	nodes := cmp.Or(p.nodes.most, len(sumSlots(p.listed, 0).hosts), len(sumSlots(p.hostfile, 0).hosts))
	if nodes == 0 && p.job.allocation != nil {
		nodes = len(sumSlots(p.job.allocation.Hosts, 0).hosts)
	}
	nodes = max(nodes, 1)
	total, perNode := p.gpuCounts()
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
	switch p.Dialect {
	case opt.Srun:
		p.srun.Layout.HWThreads = g.threads
	case opt.Mpirun, opt.Hydra, opt.Pals:
		return fmt.Errorf("--cpus-per-gpu is srun's, and the line's other flags are %s's", p.Dialect)
	case opt.Neutral:
	}
	return nil
}

// policy returns the GPUs of each rank, and whatever else there is to say of them.
func (g *gpuDraft) policy() (each int, _ *placement.GPUUse) {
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
