package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	"gorun/placement/cpuset"
)

// A DeviceKind is a kind of I/O device. Its value is the word that messages use for it.
type DeviceKind string

// These are the kinds. One card is often several devices: a PCI device, and one for each name that a driver gives it.
const (
	NetworkInterface DeviceKind = "network interface"  // such as eth0 or ib0
	OpenFabrics      DeviceKind = "OpenFabrics device" // such as mlx5_0 or hfi1_0
	GPUDevice        DeviceKind = "GPU"                // named gpuN, where N counts all devices but PCI's
	OtherDevice      DeviceKind = "device"             // such as sda or cuda0
	PCIDevice        DeviceKind = "PCI device"         // named by its address, such as 0000:3b:00.0
)

// A Device is an I/O device that ranks can be placed beside. Unlike a [GPU], it is never given to a rank.
type Device struct {
	Kind DeviceKind
	Name string
	// CPUs are the hardware threads that the device is local to.
	CPUs cpuset.CPUs
}

// A DeviceChoice picks some of a node's devices.
type DeviceChoice struct {
	// Kinds are the kinds of device to pick. If there are none, the choice is not set.
	Kinds []DeviceKind
	// Name is what a device's name must start with or, if Exact, must be.
	Name  string
	Exact bool
}

func (c DeviceChoice) isSet() bool { return len(c.Kinds) > 0 }

// cpusBeside returns the usable CPUs of each chosen device. It passes over a device whose CPUs the job is not allowed,
// but not over one whose CPUs are leased, so that another job cannot move a rank away from its device.
func (h *host) cpusBeside(c DeviceChoice) ([]cpuset.CPUs, error) {
	chosen := lists.Filter(h.Topology.DevicesOf(c.Kinds...), func(d Device) bool {
		return d.Name == c.Name || !c.Exact && strings.HasPrefix(d.Name, c.Name)
	})
	if len(chosen) == 0 {
		return nil, h.lacksDevice(c.Name, c.Kinds...)
	}
	inReach := h.usable.Union(h.Allowed)
	if near := lists.Filter(chosen, func(d Device) bool { return d.CPUs.Overlaps(inReach) }); len(near) > 0 {
		chosen = near
	}
	var local []cpuset.CPUs
	for _, d := range chosen {
		if !d.CPUs.Overlaps(h.usable) {
			return nil, fmt.Errorf("%s is beside the kernel CPUs %s, of which none is usable: %s has %s",
				d.Name, d.CPUs, h.Name, h.describe(HWThread))
		}
		local = append(local, d.CPUs.Intersect(h.usable))
	}
	return local, nil
}

// A deviceLayout is a [Layout] that can place ranks beside a device.
type deviceLayout interface{ usesDevices() bool }

// UsesDevices reports whether the request can be planned only if its topologies have their [Topology.Devices].
func (r *Request) UsesDevices() bool {
	return slices.ContainsFunc(r.Apps, func(app App) bool {
		layout, ok := app.Policy.Layout.(deviceLayout)
		return ok && layout.usesDevices()
	})
}

// DevicesOf returns the devices of some kinds, in hardware order.
func (t *Topology) DevicesOf(kinds ...DeviceKind) []Device {
	return lists.Filter(t.Devices, func(d Device) bool { return slices.Contains(kinds, d.Kind) })
}

// Device returns the device of one of the kinds that has a name.
func (t *Topology) Device(name string, kinds ...DeviceKind) (device Device, found bool) {
	i := slices.IndexFunc(t.Devices, func(d Device) bool { return d.Name == name && slices.Contains(kinds, d.Kind) })
	if i < 0 {
		return Device{}, false
	}
	return t.Devices[i], true
}

// NUMAByDistance returns the NUMA nodes that have CPUs, from the nearest to a device to the farthest. Those at one
// distance are in hardware order. Without [Topology.Distances], all that are not local to the device are equally far.
func (t *Topology) NUMAByDistance(device Device) []NUMANode {
	isLocal := func(node NUMANode) bool { return node.CPUs.Overlaps(device.CPUs) }
	nearest := slices.IndexFunc(t.NUMANodes, isLocal)
	distance := map[cpuset.NUMANode]int{}
	for i, node := range t.NUMANodes {
		if !isLocal(node) {
			distance[node.ID] = 1
			if nearest >= 0 && len(t.Distances) > 0 {
				distance[node.ID] += t.Distances[i*len(t.NUMANodes)+nearest]
			}
		}
	}
	nodes := lists.Filter(t.NUMANodes, func(node NUMANode) bool { return !node.CPUs.Empty() })
	slices.SortStableFunc(nodes, func(a, b NUMANode) int { return cmp.Compare(distance[a.ID], distance[b.ID]) })
	return nodes
}

// lacksDevice returns the error for a device that the host does not have. It lists the host's devices of the kinds.
func (h *host) lacksDevice(wanted string, kinds ...DeviceKind) error {
	const mostListed = 32
	names := lists.Map(h.Topology.DevicesOf(kinds...), func(d Device) string { return d.Name })
	if len(names) == 0 {
		return fmt.Errorf("%s has no %s", h.Name, kinds[0])
	}
	return fmt.Errorf("%s has no device %.80s; it has %s", h.Name, wanted, phrase.Abridged(names, mostListed))
}
