package hwloc

/*
#include <hwloc.h>

static struct hwloc_pcidev_attr_s *pci_of(hwloc_obj_t device) { return &device->attr->pcidev; }
*/
import "C"

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/node/gpu"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A card is one GPU, however many drivers show it.
type card struct {
	placement.GPU
	// numbers holds each driver's numbers for the card. A partitioned AMD card has a number for each partition.
	numbers map[string][]int
	// hasGPUName says that one of its OS devices has the type GPU, and not that of a coprocessor.
	hasGPUName bool
	// lastDevice is the last of its OS devices, if it has any.
	lastDevice C.hwloc_obj_t
}

// drivers are the drivers whose device names hold the vendor's number for a GPU, with the most reliable first.
var drivers = []string{"nvml", "rsmi", "ze", "cuda", "opencl"}

// addGPUs adds the GPUs in hwloc's tree to a topology. The tree has them if it was loaded with I/O devices.
func addGPUs(t C.hwloc_topology_t, topology *placement.Topology) {
	vendor, cards := computeCards(t, topology)
	topology.GPUVendor, topology.GPUs = vendor, numbered(cards)
}

// computeCards returns, in hardware order, the cards of the first of gpu.Vendors that has any in the tree.
func computeCards(t C.hwloc_topology_t, topology *placement.Topology) (placement.GPUVendor, []card) {
	vendors := map[uint]placement.GPUVendor{0x10de: placement.NVIDIA, 0x1002: placement.AMD, 0x8086: placement.Intel}
	cards := map[placement.GPUVendor][]card{}
	for device := range objects(t, C.HWLOC_OBJ_PCI_DEVICE) {
		pci := C.pci_of(device)
		const display, accelerator = 0x03, 0x12
		c := readCard(device)
		class, vendor := pci.class_id>>8, vendors[uint(pci.vendor_id)]
		// Intel makes accelerators that are not GPUs.
		if class == display || class == accelerator && (vendor != placement.Intel || len(c.numbers) > 0) {
			c.Bus, c.CPUs = busOf(device), localCPUs(t, device, topology)
			cards[vendor] = append(cards[vendor], c)
		}
	}
	for _, vendor := range gpu.Vendors {
		if cards[vendor] != nil {
			return vendor, cards[vendor]
		}
	}
	return "", nil
}

func busOf(device C.hwloc_obj_t) string {
	pci := C.pci_of(device)
	return fmt.Sprintf("%04x:%02x:%02x.%x", pci.domain, pci.bus, pci.dev, pci._func)
}

func readCard(device C.hwloc_obj_t) card {
	c := card{numbers: map[string][]int{}}
	for child := device.io_first_child; child != nil; child = child.next_sibling {
		name := C.GoString(child.name)
		c.lastDevice, c.hasGPUName = child, c.hasGPUName || osType(child) == C.HWLOC_OBJ_OSDEV_GPU
		for _, driver := range drivers {
			// OpenCL's names also number the platform, as in opencl0d3.
			rest, ok := strings.CutPrefix(name, driver)
			if number, err := strconv.ParseUint(rest[strings.IndexByte(rest, 'd')+1:], 10, 16); ok && err == nil {
				if driver == "opencl" { // each platform shows the same card
					c.numbers[driver] = nil
				}
				c.numbers[driver] = append(c.numbers[driver], int(number))
			}
		}
		facts := infos(child.infos, child.infos_count)
		c.UUID = cmp.Or(c.UUID, facts["NVIDIAUUID"])
		if facts["AMDUUID"] != "" {
			c.UUID = "GPU-" + facts["AMDUUID"]
		}
	}
	return c
}

// numbered gives the cards the ids of the most reliable driver that knows any of them, or else numbers them in the
// order of their PCI addresses.
func numbered(cards []card) (gpus []placement.GPU) {
	for _, driver := range drivers {
		for _, c := range cards {
			for _, number := range c.numbers[driver] {
				c.ID = cpuset.GPU(number)
				gpus = append(gpus, c.GPU)
			}
		}
		if gpus != nil {
			slices.SortStableFunc(gpus, func(a, b placement.GPU) int { return cmp.Compare(a.ID, b.ID) })
			return slices.CompactFunc(gpus, func(a, b placement.GPU) bool { return a.ID == b.ID })
		}
	}
	slices.SortFunc(cards, func(a, b card) int { return strings.Compare(a.Bus, b.Bus) })
	for i, c := range cards {
		c.ID = cpuset.GPU(i)
		gpus = append(gpus, c.GPU)
	}
	return gpus
}
