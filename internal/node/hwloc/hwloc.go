// Package hwloc reads topologies with libhwloc: this machine's, an XML file's,
// or a synthetic description's.
package hwloc

/*
#cgo pkg-config: hwloc
#include <stdlib.h>
#include <hwloc.h>
*/
import "C"

import (
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"unsafe"

	"gorun/internal/sys/cenv"
	"gorun/placement"
	"gorun/placement/cpuset"
)

const (
	// maxXMLBytes is some twenty times the XML of the largest machines.
	maxXMLBytes = 64 << 20
	// xmlBytesPerSecond is far less than libhwloc reads of an undamaged file in a second.
	xmlBytesPerSecond = 2 << 20
)

// FromFile returns the topology that lstopo exported, with its devices, and the CPUs that its cgroup permitted.
func FromFile(path string) (*placement.Topology, cpuset.CPUs, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, cpuset.CPUs{}, err
	}
	defer file.Close()
	input, size, err := copyToMemory(io.LimitReader(file, maxXMLBytes+1))
	if err != nil {
		return nil, cpuset.CPUs{}, err
	}
	defer input.Close()
	if size > maxXMLBytes {
		return nil, cpuset.CPUs{}, fmt.Errorf("%s is past the limit of %d MiB", path, maxXMLBytes>>20)
	}
	return readInChild(xmlFormat, input, 1+int(size/xmlBytesPerSecond))
}

func loadXML(path string) (*placement.Topology, cpuset.CPUs, error) {
	name := C.CString(path)
	defer C.free(unsafe.Pointer(name))
	topology, cgroup, err := load(0, func(t C.hwloc_topology_t) error {
		if C.hwloc_topology_set_xml(t, name) != 0 {
			return errLoad
		}
		return keepDevices(t)
	}, func(t C.hwloc_topology_t) (*placement.Topology, cpuset.CPUs, error) {
		topology, cgroup, err := flatten(t)
		if err == nil {
			addGPUs(t, topology)
			addDevices(t, topology)
		}
		return topology, cgroup, err
	})
	if errors.Is(err, errLoad) {
		err = errors.New("it is not a topology as `lstopo FILE.xml` writes one")
	}
	return topology, cgroup, err
}

// A flattener turns libhwloc's tree into a topology, and the CPUs that its cgroup permits.
type flattener func(C.hwloc_topology_t) (*placement.Topology, cpuset.CPUs, error)

var errLoad = errors.New("libhwloc could not read the topology")

func load(
	flags C.ulong, chooseSource func(C.hwloc_topology_t) error, toLists flattener,
) (topology *placement.Topology, cgroup cpuset.CPUs, err error) {
	// CPUs outside the cgroup are kept, so that a plan can show and explain them.
	flags |= C.HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED
	err = withTree(flags, chooseSource, func(t C.hwloc_topology_t) (err error) {
		topology, cgroup, err = toLists(t)
		return err
	})
	return topology, cgroup, err
}

// withTree has libhwloc load a tree, and calls use with it. The tree is destroyed when use returns.
func withTree(flags C.ulong, configure, use func(C.hwloc_topology_t) error) error {
	defer cenv.Isolate()()
	var t C.hwloc_topology_t
	if C.hwloc_topology_init(&t) != 0 {
		return errLoad
	}
	defer C.hwloc_topology_destroy(t)

	C.hwloc_topology_set_flags(t, flags)
	if err := configure(t); err != nil {
		return err
	}
	switch status, errno := C.hwloc_topology_load(t); {
	case errors.Is(errno, syscall.ENOMEM): // libhwloc may go on, with parts missing
		return errMemory
	case status != 0:
		return errLoad
	}
	return use(t)
}

func errTooLarge(what string, limit int) error {
	return fmt.Errorf("it has %s past the limit of %d", what, limit)
}
