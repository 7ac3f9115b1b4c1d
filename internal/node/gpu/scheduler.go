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

// slurmMarks are set whenever Slurm sets a vendor's list.
var slurmMarks = []string{"SLURM_JOB_GPUS=", "SLURM_STEP_GPUS=", "SLURM_GPUS_ON_NODE="}

// usersMark is added to an environment whose list of GPUs is the user's own.
const usersMark = "GORUN_USERS_GPUS="

func hasAny(env, marks []string) bool {
	return slices.ContainsFunc(env, func(variable string) bool { return environ.StartsWith(variable, marks...) })
}

// ListIsForOneHost reports whether an environment is a batch job's, where the scheduler lists each host's own GPUs.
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

// namesParts reports whether a list has MIG instances or tiles.
func namesParts(list string) bool {
	return strings.Contains(list, "MIG-") || strings.Contains(list, ".")
}

// slurmsDevices returns the devices of a list that Slurm set, if the drivers' files cannot confirm it: it names
// parts of cards, which are numbered by their places in it, or no driver was found. Their locality is unknown.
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

// narrowSlurmsLists cuts the lists that Slurm sets beside the vendor's, which is given, as that one is to be cut.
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

// itemsOf returns the items of one list at the places where a vendor's list, which is as long, has these devices.
func itemsOf(twin, list string, devices cpuset.GPUs) string {
	var kept []string
	items, parts := strings.Split(twin, ","), namesParts(list)
	for place, item := range strings.Split(list, ",") {
		number, err := strconv.Atoi(item)
		if parts { // as in slurmsDevices
			number, err = place, nil
		}
		if err == nil && number >= 0 && devices.Has(cpuset.GPU(number)) {
			kept = append(kept, items[place])
		}
	}
	return strings.Join(kept, ",")
}
