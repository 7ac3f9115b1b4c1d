package gpu

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/scheduler"
	"gorun/internal/sys/environ"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// slurmMarks are the variables that show that Slurm has set a vendor's list of GPUs.
var slurmMarks = []string{"SLURM_JOB_GPUS=", "SLURM_STEP_GPUS=", "SLURM_GPUS_ON_NODE="}

// usersMark is added to an environment to show that its list of GPUs is the user's own, and not the scheduler's.
const usersMark = "GORUN_USERS_GPUS="

func hasAny(env, marks []string) bool {
	return slices.ContainsFunc(env, func(variable string) bool { return environ.StartsWith(variable, marks...) })
}

// ListIsForOneHost reports whether an environment is a batch job's. There the scheduler sets the list of GPUs, which
// holds only for the host on which it was set.
func ListIsForOneHost(env []string) bool { return hasAny(env, scheduler.JobMarks) }

// ForAllHosts returns an environment whose list of GPUs counts as the user's, and so holds on every host.
func ForAllHosts(env []string) []string { return append(slices.Clip(env), usersMark) }

// UsersVariables names the variables that ForAllHosts has made the user's.
func UsersVariables(env []string) []string {
	if !slices.Contains(env, usersMark) {
		return nil
	}
	return lists.Map(lists.Filter(env, IsVariable), environ.Name)
}

// namesParts reports whether a list of devices names parts of cards: NVIDIA's MIG instances, or Intel's tiles.
func namesParts(list string) bool {
	return strings.Contains(list, "MIG-") || strings.Contains(list, ".")
}

// slurmsDevices returns the devices in a list that Slurm set, for the cases in which the drivers' files cannot confirm
// the list: no driver was found, or the list names parts of cards. Such parts get their positions in the list as ids.
// Which CPUs the devices are local to is unknown, so they count as local to all.
func slurmsDevices(topology *placement.Topology, env []string) (placement.GPUVendor, []placement.GPU) {
	if !hasAny(env, slurmMarks) {
		return "", nil
	}
	for _, vendor := range Vendors {
		list := environ.Get(env, runtimes[vendor].visible)
		parts := namesParts(list)
		if list == "" || topology.GPUVendor != "" && (topology.GPUVendor != vendor || !parts) {
			continue
		}
		var ids []cpuset.GPU
		for place, item := range strings.Split(list, ",") {
			number, err := strconv.Atoi(item)
			if parts {
				number, err = place, nil
			}
			if err != nil || number < 0 || number > cpuset.MaxID {
				break
			}
			ids = append(ids, cpuset.GPU(number))
		}
		var gpus []placement.GPU
		for id := range cpuset.Of(ids...).All() {
			gpus = append(gpus, placement.GPU{ID: id, CPUs: topology.All()})
		}
		return vendor, gpus
	}
	return "", nil
}

// narrowSlurmsLists narrows the other lists of GPUs that Slurm sets, so that they still match the vendor's list once
// that has been narrowed to devices. list is the vendor's list before it is narrowed.
func narrowSlurmsLists(env []string, list string, devices cpuset.GPUs) []string {
	if !hasAny(env, slurmMarks) {
		return env
	}
	for _, variable := range env {
		name, twin, _ := strings.Cut(variable, "=")
		isTwin := IsVariable(name) && twin == list && !namesParts(list) ||
			name == "SLURM_STEP_GPUS" && strings.Count(twin, ",") == strings.Count(list, ",")
		if isTwin {
			env = environ.Set(env, name+"="+cmp.Or(itemsOf(twin, list, devices), twin))
		}
	}
	return env
}

// itemsOf returns the items of twin that are at the positions where list has one of the devices. The two lists must be
// equally long.
func itemsOf(twin, list string, devices cpuset.GPUs) string {
	var kept []string
	items, parts := strings.Split(twin, ","), namesParts(list)
	for place, item := range strings.Split(list, ",") {
		number, err := strconv.Atoi(item)
		if parts { // a part's id is its position, as in slurmsDevices
			number, err = place, nil
		}
		if err == nil && number >= 0 && devices.Has(cpuset.GPU(number)) {
			kept = append(kept, items[place])
		}
	}
	return strings.Join(kept, ",")
}
