//go:build system

package peers

import (
	"strings"
)

var intel = launcher{name: "intel", command: "mpiexec", library: "intelmpi",
	draw: drawIntel, page: "intel-mpi.md", differences: intelDifferences}

var intelDifferences = []difference{}

func drawIntel(d *draw) {
	if d.setting == cluster {
		drawIntelHosts(d)
	} else {
		drawIntelPinning(d)
	}
	d.add(pick(d, "-n", "-np"), d.between(1, 6))
	d.program()
}

func drawIntelHosts(d *draw) {
	hosts := d.someHosts()
	switch d.IntN(3) {
	case 0:
		d.allocate("-N", len(hosts), "--ntasks-per-node", d.between(1, clusterCPUs))
	case 1:
		d.add("-hosts", strings.Join(hosts, ","))
	default:
		d.add("-f", d.file("hosts", hosts...))
	}
	switch d.IntN(3) {
	case 0:
		d.add("-ppn", d.between(1, 3))
	case 1:
		d.set("I_MPI_PERHOST", d.between(1, 3))
	}
}

func drawIntelPinning(d *draw) {
	d.binds = true
	if d.chance(30) {
		d.set("I_MPI_PIN_PROCESSOR_LIST", pick(d, "0-5", "1,3,5,7,9,11", "allcores"))
		return
	}
	d.set("I_MPI_PIN_DOMAIN", pick(d, "core", "socket", "numa", "auto", "2"))
	if d.chance(40) {
		d.set("I_MPI_PIN_ORDER", pick(d, "compact", "scatter"))
	}
}
