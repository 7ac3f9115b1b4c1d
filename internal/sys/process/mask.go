package process

import (
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"gorun/placement/cpuset"
)

// UsualCPUs is the most CPUs that a kernel is usually built for.
const UsualCPUs = 8192

// Mask returns the affinity mask of a thread. A process id names its main thread, and 0 the
// calling thread.
func Mask(tid int) (cpuset.CPUs, error) { return new(MaskReader).Read(tid) }

// A MaskReader keeps its buffer, whose allocation would outweigh the system call.
type MaskReader struct{ bits unix.CPUSetDynamic }

// Read returns the affinity mask of a thread, as [Mask] does.
func (r *MaskReader) Read(tid int) (cpuset.CPUs, error) {
	clear(r.bits)
	if r.bits == nil {
		r.bits = unix.NewCPUSet(UsualCPUs)
	}
	err := unix.SchedGetaffinityDynamic(tid, r.bits)
	if errors.Is(err, unix.EINVAL) {
		r.bits = unix.NewCPUSet(cpuset.MaxID + 1)
		err = unix.SchedGetaffinityDynamic(tid, r.bits)
	}
	if err != nil {
		return cpuset.CPUs{}, fmt.Errorf("cannot read the affinity mask: %w", err)
	}
	cpus := make([]cpuset.CPU, 0, 64)
	for id, count := 0, r.bits.Count(); len(cpus) < count; id++ {
		if r.bits.IsSet(id) {
			cpus = append(cpus, cpuset.CPU(id))
		}
	}
	return cpuset.Of(cpus...), nil
}

// bindThread sets the mask of the calling thread, which must be locked, and reads it back,
// because the kernel drops the CPUs that it will not grant without a word.
func bindThread(want cpuset.CPUs) (cpuset.CPUs, error) {
	cpus := slices.Collect(want.All())
	bits := unix.NewCPUSet(int(slices.Max(append(cpus, 0))) + 1)
	for _, cpu := range cpus {
		bits.Set(int(cpu))
	}
	if err := unix.SchedSetaffinityDynamic(0, bits); err != nil {
		return cpuset.CPUs{}, fmt.Errorf("the kernel refused to bind to CPUs %s: %w", want, err)
	}
	got, err := Mask(0)
	if err == nil && got != want {
		err = fmt.Errorf("asked the kernel for CPUs %s and got %s: the rest are offline or outside the cgroup",
			want, got)
	}
	return got, err
}
