package hwloc

// #include <hwloc.h>
import "C"

import (
	"errors"

	"gorun/placement"
)

// ErrGPUs is the error of Export on a machine with GPUs. Only libhwloc's plugins find the devices that the GPUs'
// drivers show, and gorun loads no plugins, so the XML would lack devices that an MPI library finds by itself.
var ErrGPUs = errors.New("the node has GPUs")

// Export returns, as XML, the topology that a process in this cgroup would discover, with all I/O devices. It is never
// cached, because devices come and go, and network interfaces differ from one container to the next.
func Export() (xml string, err error) {
	err = withTree(C.HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING, keepDevices, func(t C.hwloc_topology_t) (err error) {
		xml, err = toXML(t)
		return err
	})
	return xml, err
}

func toXML(t C.hwloc_topology_t) (string, error) {
	if _, cards := computeCards(t, new(placement.Topology)); cards != nil {
		return "", ErrGPUs
	}
	var xml *C.char
	var length C.int
	if C.hwloc_topology_export_xmlbuffer(t, &xml, &length, 0) != 0 {
		return "", errors.New("libhwloc could not write the topology")
	}
	defer C.hwloc_free_xmlbuffer(t, xml)
	return C.GoString(xml), nil
}
