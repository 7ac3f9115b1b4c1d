package gpu

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// checkCUDAOrder refuses a CUDA_VISIBLE_DEVICES whose numbers may mean other cards to CUDA than to gorun. By default
// CUDA numbers the fastest card first, by a rule that it does not publish, so only cards of one model are sure to be in
// PCI order.
func (t fileSystem) checkCUDAOrder(all, picked *placement.Topology, env []string) error {
	name := runtimes[placement.NVIDIA].visible
	list := environ.Get(env, name)
	items := strings.Split(list, ",")
	isNumber := func(item string) bool { n, err := strconv.Atoi(strings.TrimSpace(item)); return err == nil && n >= 0 }
	// A list that Slurm set is not ambiguous, since Slurm numbers cards in PCI order.
	isSlurms := hasAny(env, slurmMarks) &&
		(!slices.Contains(env, usersMark) || environ.Get(env, "SLURM_GPUS_ON_NODE") == strconv.Itoa(len(items)))
	if all.GPUVendor != placement.NVIDIA || len(picked.GPUs) == len(all.GPUs) || len(picked.GPUs) == 0 || isSlurms ||
		!slices.ContainsFunc(items, isNumber) || environ.Get(env, "CUDA_DEVICE_ORDER") == "PCI_BUS_ID" {
		return nil
	}
	modelOf := func(gpu placement.GPU) string { return t.nvidiaFacts(gpu.Bus)["Model"] }
	models := lists.Unique(lists.Map(all.GPUs, modelOf))
	if len(models) == 1 {
		return nil
	}
	return fmt.Errorf("%s=%.80s is ambiguous, since CUDA has an order of its own for cards of different models (%s); "+
		"list the UUIDs that nvidia-smi -L shows, or set CUDA_DEVICE_ORDER=PCI_BUS_ID and use its numbers",
		name, list, strings.Join(models, ", "))
}

// InAnyOrder returns an environment whose list of GPUs is never refused as ambiguous. It is for callers that only count
// GPUs, to whom it does not matter which cards the list means.
func InAnyOrder(env []string) []string {
	return environ.Set(env, runtimes[placement.NVIDIA].ordering...)
}
