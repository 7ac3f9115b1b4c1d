package usage

import (
	"slices"

	"gorun/internal/observe/sample"
	"gorun/internal/sys/procfs"
	"gorun/placement/cpuset"
)

// worthLocating is the least private memory whose NUMA nodes are looked up.
const worthLocating = 32 << 20

// locateNext finds the NUMA nodes of one rank's memory. The kernel walks every page for that, so the meter is not
// locked meanwhile, and the work is kept off the sampler's goroutine.
func (m *meter) locateNext() {
	a, processes := m.nextToLocate()
	if a == nil {
		return
	}
	resident := map[cpuset.NUMANode]int64{}
	for _, p := range processes {
		if numaMaps := procfs.Text(procfs.Path(p.PID, "numa_maps")); p.Exists() {
			addResident(resident, numaMaps)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// The kernel may move pages, so a later look is better, unless the rank has freed much since.
	if total(resident) >= total(a.Resident)*9/10 {
		a.Resident = resident
	}
}

func (m *meter) nextToLocate() (*account, []sample.Process) {
	m.mu.Lock()
	defer m.mu.Unlock()
	// The sizes are read again, since the last sample may be old.
	large := func(p sample.Process) bool { return memoryOf(p.PID).private >= worthLocating }
	for range m.accounts {
		m.turn = (m.turn + 1) % len(m.accounts)
		if a := m.accounts[m.turn]; slices.ContainsFunc(a.processes, large) {
			return a, a.processes
		}
	}
	return nil, nil
}

func total(resident map[cpuset.NUMANode]int64) (sum int64) {
	for _, bytes := range resident {
		sum += bytes
	}
	return sum
}
