package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
)

// maxComponents is Slurm's own limit.
const maxComponents = 128

// ofComponent returns one component's value of a variable. An srun that makes the job itself sets only the older name.
func ofComponent(getenv func(string) string, name string, component int) string {
	number := strconv.Itoa(component)
	return cmp.Or(getenv(name+"_HET_GROUP_"+number), getenv(name+"_PACK_GROUP_"+number))
}

// ComponentNodes returns the node list of each component of a heterogeneous job, and nil in any other.
func ComponentNodes(getenv func(string) string) (nodeLists []string) {
	size := count(getenv("SLURM_HET_SIZE"))
	// A heterogeneous step of a plain job has a size too.
	if size < 2 || size > maxComponents || ofComponent(getenv, "SLURM_JOB_NODELIST", 0) == "" {
		return nil
	}
	for i := range size {
		nodeLists = append(nodeLists, ofComponent(getenv, "SLURM_JOB_NODELIST", i))
	}
	return nodeLists
}

// ComponentGetenv returns a getenv that reads the variables of a heterogeneous job as if one component were the job.
func ComponentGetenv(getenv func(string) string, component int) func(string) string {
	size := len(ComponentNodes(getenv))
	counts := []string{"SLURM_NTASKS", "SLURM_NTASKS_PER_NODE", "SLURM_TASKS_PER_NODE", "SLURM_CPUS_PER_TASK"}
	return func(name string) string {
		// The plain name then describes the first component, the sum of all, or a step.
		perComponent := slices.Contains(counts, name) || name == "SLURM_GPUS_ON_NODE" && component > 0
		for i := 0; i < size && !perComponent; i++ {
			perComponent = ofComponent(getenv, name, i) != ""
		}
		if perComponent {
			return ofComponent(getenv, name, component)
		}
		return getenv(name)
	}
}

// ComponentCPUs returns the CPUs that a heterogeneous job has on each of its nodes, or nil if they are not known.
func ComponentCPUs(getenv func(string) string) map[string]int {
	if ComponentNodes(getenv) == nil {
		return nil
	}
	job, err := readHeterogeneous(getenv, func(string) (request, bool) { return request{}, false })
	if err != nil || job.Slurm.cpus == nil {
		return nil
	}
	cpus := map[string]int{}
	for i, host := range job.Hosts {
		cpus[host.Name] = job.Slurm.cpus[i]
	}
	return cpus
}

// readHeterogeneous reads each component, and describes the whole job by what holds for all of them.
func readHeterogeneous(getenv func(string) string, ask func(job string) (request, bool)) (*Allocation, error) {
	job := &Allocation{Slurm: &Slurm{Here: getenv("SLURMD_NODENAME"), InStep: InStep(getenv)}}
	whole, componentOf := job.Slurm, map[string]int{}
	for i := range ComponentNodes(getenv) {
		own := ComponentGetenv(getenv, i)
		outsideStep := func(name string) string { // a step leaves the components' counts as they are
			if name == "SLURM_STEP_ID" {
				return ""
			}
			return own(name)
		}
		component, err := readSlurm(outsideStep, ask)
		if err != nil {
			return nil, fmt.Errorf("component %d of the heterogeneous job: %w", i, err)
		}
		for _, host := range component.Hosts {
			if other, shared := componentOf[host.Name]; shared {
				return nil, fmt.Errorf("components %d and %d of the heterogeneous job share %s; "+
					"start it with srun, and put gorun exec before each program", other, i, host.Name)
			}
			componentOf[host.Name] = i
		}
		job.Hosts, whole.Components = append(job.Hosts, component.Hosts...), append(whole.Components, component)
	}
	first := whole.Components[0].Slurm
	whole.CPUsPerTask, whole.TasksPerNode = first.CPUsPerTask, first.TasksPerNode
	counted := true
	for _, component := range whole.Components {
		s := component.Slurm
		whole.Tasks, counted = whole.Tasks+s.Tasks, counted && s.Tasks > 0
		whole.cpus = append(whole.cpus, s.cpus...)
		whole.OneThreadPerCore = whole.OneThreadPerCore || s.OneThreadPerCore
		if s.CPUsPerTask != whole.CPUsPerTask {
			whole.CPUsPerTask = 0
		}
		if s.TasksPerNode != whole.TasksPerNode {
			whole.TasksPerNode = 0
		}
	}
	if !counted {
		whole.Tasks = 0
	}
	whole.cpusOfSlot = whole.CPUsPerTask
	if len(whole.cpus) != len(job.Hosts) {
		whole.cpus = nil
	}
	return job, nil
}
