//go:build system

package peers

import (
	"fmt"
	"strings"
)

var (
	hydra4 = launcher{name: "hydra4", command: "mpiexec.mpich",
		draw: drawHydra, page: "hydra.md", differences: hydraDifferences}
	hydra5 = launcher{name: "hydra5", command: "mpiexec", library: "mpich5",
		draw: drawHydra, page: "hydra.md", differences: hydraDifferences}
)

var hydraDifferences = []difference{}

func drawHydra(d *draw) {
	if d.setting == cluster {
		drawHydraHosts(d)
	} else {
		d.binds = true
		d.add("-bind-to", pick(d, "core", "hwthread", "socket", "numa", "core:2"))
	}
	drawHydraPrograms(d)
}

func drawHydraHosts(d *draw) {
	hosts := d.someHosts()
	switch d.IntN(3) {
	case 0:
		d.allocate("-N", len(hosts), "--ntasks-per-node", d.between(1, clusterCPUs))
	case 1:
		d.add("-hosts", strings.Join(hosts, ","))
	default:
		for i := range hosts {
			if d.chance(50) {
				hosts[i] += fmt.Sprint(":", d.between(1, 3))
			}
		}
		d.add(pick(d, "-f", "-machinefile"), d.file("hosts", hosts...))
	}
	if d.chance(30) {
		d.add("-ppn", d.between(1, 3))
	}
}

func drawHydraPrograms(d *draw) {
	if d.chance(20) {
		d.add("-n", d.between(1, 2))
		d.program()
		d.add(":")
	}
	d.add(pick(d, "-n", "-np"), d.between(1, 6))
	d.program()
}
