package hostlist

import (
	"errors"
	"fmt"

	"gorun/internal/sys/userfile"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// ReadAffinityFile reads an LSB_AFFINITY_HOSTFILE, which has a line "HOST CPUS [NUMA_NODES POLICY]" for each task,
// with kernel ids. It returns nothing for a job that asked for no affinity.
func ReadAffinityFile(path string) ([]Pin, error) {
	return userfile.Parse(path, maxFileBytes, func(path, text string) (pins []Pin, err error) {
		names, known := nameSet{}, map[string][]placement.Location{}
		err = eachLine(path, text, func(_ int, words []string) (err error) {
			if len(words) < 2 {
				return nil
			}
			if len(pins) == placement.MaxRanks {
				return fmt.Errorf("the tasks are past the limit of %d", placement.MaxRanks)
			}
			if known[words[1]] == nil {
				cpus, err := cpuset.Parse[cpuset.CPU](words[1])
				if err != nil || cpus.Empty() || len(known) > cpuset.MaxID {
					return errors.New("a line is HOST CPUS, such as node1 0,1,2,3")
				}
				known[words[1]] = []placement.Location{{KernelCPUs: cpus}}
			}
			host, err := names.add(words[0])
			pins = append(pins, Pin{Host: host, Locations: known[words[1]]})
			return err
		})
		return pins, err
	})
}
