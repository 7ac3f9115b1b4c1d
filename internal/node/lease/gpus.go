package lease

import (
	"fmt"
	"os"

	"gorun/placement"
	"gorun/placement/cpuset"
)

// deviceNumbers maps each GPU's id to the number under which it is leased. The ids themselves would not do: they count
// only the devices that a process may open, so each of two batch jobs on a node has a GPU 0.
type deviceNumbers map[cpuset.GPU]number

func numberDevices(gpus []placement.GPU) deviceNumbers {
	devices, parts := deviceNumbers{}, map[string]int{}
	for _, gpu := range gpus {
		name := gpu.Bus + gpu.UUID
		if name == "" { // the GPU is known only from Slurm's list
			name = fmt.Sprint(os.Getenv("SLURM_JOB_ID"), "/", gpu.ID)
		}
		devices[gpu.ID] = number(hash(numberBits, name, parts[name]))
		parts[name]++ // the partitions of a card can have one name
	}
	return devices
}

func (d deviceNumbers) numbersOf(ids cpuset.GPUs) (set numbers) {
	for id := range ids.All() {
		set = set.Union(cpuset.Of(d[id]))
	}
	return set
}

func (d deviceNumbers) idsOf(set numbers) (ids cpuset.GPUs) {
	for id, n := range d {
		if set.Has(n) {
			ids = ids.Union(cpuset.Of(id))
		}
	}
	return ids
}
