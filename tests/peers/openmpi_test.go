//go:build system

package peers

import (
	"fmt"
	"strings"
)

var (
	openMPI4 = launcher{name: "openmpi4", command: "mpirun.openmpi",
		// Its daemons crash now and then as they map the topology into shared memory.
		env:  append([]string{"OMPI_MCA_rtc_hwloc_vmhole=none"}, openMPIAsRoot...),
		draw: drawOpenMPI, page: "open-mpi.md", differences: openMPIDifferences}
	openMPI5 = launcher{name: "openmpi5", command: "mpirun", library: "openmpi5", env: openMPIAsRoot,
		draw: drawOpenMPI, page: "open-mpi.md", differences: openMPIDifferences}

	openMPIAsRoot = []string{"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"}
)

var openMPIDifferences = []difference{}

func drawOpenMPI(d *draw) {
	slots := machineCores
	if d.setting == cluster {
		slots = drawOpenMPIHosts(d)
	} else {
		drawOpenMPIBinding(d)
	}
	ranks := d.between(1, slots)
	if ranks > 1 && d.chance(20) {
		first := d.between(1, ranks-1)
		d.add("-np", first)
		d.program()
		d.add(":")
		ranks -= first
	}
	d.add(pick(d, "-np", "-n"), ranks)
	d.program()
}

func drawOpenMPIHosts(d *draw) (slots int) {
	if d.chance(30) {
		nodes, each := d.between(1, clusterNodes), d.between(1, clusterCPUs)
		d.allocate("-N", nodes, "--ntasks-per-node", each)
		slots = nodes * each
	} else {
		var list, file []string
		for _, host := range d.someHosts() {
			count := d.between(1, clusterCPUs)
			list = append(list, fmt.Sprint(host, ":", count))
			file = append(file, fmt.Sprint(host, " slots=", count))
			slots += count
		}
		if d.chance(50) {
			d.add(pick(d, "-H", "--host"), strings.Join(list, ","))
		} else {
			d.add(pick(d, "--hostfile", "-machinefile"), d.file("hosts", file...))
		}
	}
	if d.chance(40) {
		d.add("--map-by", pick(d, "node", "slot"))
	}
	return slots
}

func drawOpenMPIBinding(d *draw) {
	d.binds = true
	if d.chance(20) {
		var ranks []string
		for rank, core := range d.Perm(machineCores) {
			ranks = append(ranks, fmt.Sprintf("rank %d=localhost slot=%d", rank, core))
		}
		d.add("--rankfile", d.file("ranks", ranks...))
		return
	}
	object := pick(d, "core", "numa", "socket")
	d.add("--map-by", object, "--bind-to", pick(d, "core", object))
}
