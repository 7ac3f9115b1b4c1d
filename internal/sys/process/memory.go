package process

import (
	"errors"
	"fmt"
	"unsafe"

	"golang.org/x/sys/unix"

	"gorun/placement"
)

// The kernel's names for memory policies.
const mpolPreferred, mpolBind, mpolInterleave, mpolLocal, mpolPreferredMany = 1, 2, 3, 4, 5

// BindMemory sets the memory policy of the calling thread, which must be locked. The thread's children, and any program
// that it execs, inherit the policy.
func BindMemory(memory placement.Memory) error {
	var nodes unix.CPUSet
	for node := range memory.Nodes.All() {
		nodes.Set(int(node))
	}
	var err error
	switch {
	case memory.Policy == placement.InheritMemory:
	case memory.Policy == placement.LocalMemory:
		err = unix.SetMemPolicy(mpolBind, &nodes)
	case memory.Policy == placement.InterleavedMemory:
		err = unix.SetMemPolicy(mpolInterleave, &nodes)
	case memory.Nodes.Len() == 1:
		err = unix.SetMemPolicy(mpolPreferred, &nodes)
	default:
		// Before Linux 5.15 only one NUMA node can be preferred. Preferring the node that each thread runs on is then
		// as good.
		err = unix.SetMemPolicy(mpolPreferredMany, &nodes)
		if errors.Is(err, unix.EINVAL) {
			err = unix.SetMemPolicy(mpolLocal, &unix.CPUSet{})
		}
	}
	if err != nil {
		return fmt.Errorf("the kernel refused the memory policy %s on NUMA node %s: %w; "+
			"run without --mem-bind, or give the container CAP_SYS_NICE", memory.Policy, memory.Nodes, err)
	}
	return nil
}

// MemoryPolicy returns the calling thread's memory policy and its NUMA nodes, as the kernel numbers them.
func MemoryPolicy() (policy int32, nodes []int, err error) {
	var set unix.CPUSet
	const bits = 8 * unsafe.Sizeof(set)
	_, _, errno := unix.Syscall6(unix.SYS_GET_MEMPOLICY,
		uintptr(unsafe.Pointer(&policy)), uintptr(unsafe.Pointer(&set)), bits, 0, 0, 0)
	if errno != 0 {
		return 0, nil, fmt.Errorf("cannot read the memory policy: %w", errno)
	}
	for node := range int(bits) {
		if set.IsSet(node) {
			nodes = append(nodes, node)
		}
	}
	return policy, nodes, nil
}
