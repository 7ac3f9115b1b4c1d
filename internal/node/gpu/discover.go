package gpu

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"gorun/internal/lists"
	"gorun/internal/sys/procfs"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Discover returns a copy of this machine's topology with the GPUs that environ leaves visible. It
// asks the kernel's drivers, since a vendor's library may take seconds to load and wake the devices.
func Discover(topology *placement.Topology, environ []string) (*placement.Topology, error) {
	return fileSystem("/").discover(topology, environ)
}

// A fileSystem is the root of a file system with /proc, /sys and /dev.
type fileSystem string

func (t fileSystem) discover(topology *placement.Topology, environ []string) (*placement.Topology, error) {
	all := t.withGPUs(*topology)
	visible, err := Restrict(all, environ)
	if err != nil {
		return nil, err
	}
	return visible, t.checkCUDAOrder(all, visible, environ)
}

func (t fileSystem) withGPUs(topology placement.Topology) *placement.Topology {
	finders := map[placement.GPUVendor]func() []placement.GPU{
		placement.NVIDIA: t.nvidia, placement.AMD: t.amd, placement.Intel: t.intel,
	}
	for _, vendor := range Vendors {
		topology.GPUs = finders[vendor]()
		if topology.GPUs != nil {
			topology.GPUVendor = vendor
			break
		}
	}
	// Ids are given out here, since the vendors' runtimes number only the devices that they may open.
	for i := range topology.GPUs {
		gpu := &topology.GPUs[i]
		local, _ := cpuset.Parse[cpuset.CPU](t.read("sys/bus/pci/devices", gpu.Bus, "local_cpulist"))
		gpu.ID, gpu.CPUs = cpuset.GPU(i), cmp.Or(local, topology.All())
	}
	return &topology
}

const nvidiaDir = "proc/driver/nvidia/gpus"

func (t fileSystem) nvidiaFacts(bus string) map[string]string {
	return fields(t.read(nvidiaDir, bus, "information"), ":")
}

func (t fileSystem) nvidia() (gpus []placement.GPU) {
	for _, bus := range t.list(nvidiaDir) {
		facts := t.nvidiaFacts(bus)
		// The driver lists the GPUs that it was told to leave alone, and CUDA does not count them.
		excluded := facts["GPU Excluded"] == "Yes" || facts["Blacklisted"] == "Yes"
		if !excluded && t.canOpen("dev/nvidia"+facts["Device Minor"]) {
			gpus = append(gpus, placement.GPU{Bus: bus, UUID: facts["GPU UUID"]})
		}
	}
	return gpus
}

// amd lists the GPUs in the order of the compute driver's nodes, which is not the order of their PCI addresses.
func (t fileSystem) amd() (gpus []placement.GPU) {
	const dir = "sys/class/kfd/kfd/topology/nodes"
	for node := range len(t.list(dir)) {
		facts := fields(t.read(dir, strconv.Itoa(node), "properties"), " ")
		number := func(name string) uint64 { n, _ := strconv.ParseUint(facts[name], 10, 64); return n }
		if number("simd_count") > 0 && t.canOpen("dev/dri/renderD"+facts["drm_render_minor"]) {
			at := number("location_id")
			device := fmt.Sprintf("%04x:%02x:%02x.", number("domain"), at>>8&0xff, at>>3&0x1f)
			bus := device + strconv.FormatUint(at&7, 10)
			// A partition of an MI300 has its number where the PCI function would be.
			if t.read("sys/bus/pci/devices", bus, "local_cpulist") == "" {
				bus = device + "0"
			}
			gpus = append(gpus, placement.GPU{Bus: bus, UUID: fmt.Sprintf("GPU-%016x", number("unique_id"))})
		}
	}
	return gpus
}

func (t fileSystem) intel() (gpus []placement.GPU) {
	const dir = "sys/class/drm"
	for _, name := range t.list(dir) {
		isIntel := strings.HasPrefix(name, "renderD") && t.read(dir, name, "device/vendor") == "0x8086"
		if isIntel && t.canOpen("dev/dri/"+name) {
			gpus = append(gpus, placement.GPU{Bus: fields(t.read(dir, name, "device/uevent"), "=")["PCI_SLOT_NAME"]})
		}
	}
	slices.SortFunc(gpus, func(a, b placement.GPU) int { return strings.Compare(a.Bus, b.Bus) })
	return gpus
}

// read returns a file's text, or "" where a driver is absent. Likewise, list returns no names there.
func (t fileSystem) read(path ...string) string {
	return strings.TrimSpace(procfs.Text(filepath.Join(string(t), filepath.Join(path...))))
}

func (t fileSystem) list(dir string) []string {
	entries, _ := os.ReadDir(filepath.Join(string(t), dir))
	return lists.Map(entries, os.DirEntry.Name)
}

// canOpen reports whether this process may open a device. The check includes the device cgroup, by which schedulers
// hide other jobs' devices.
func (t fileSystem) canOpen(device string) bool {
	return unix.Access(filepath.Join(string(t), device), unix.R_OK|unix.W_OK) == nil
}

func fields(text, separator string) map[string]string {
	values := map[string]string{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(line, separator)
		values[name] = strings.TrimSpace(value)
	}
	return values
}
