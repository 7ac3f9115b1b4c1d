//go:build system

package peers

var srun = launcher{name: "srun", command: "srun", draw: drawSrun, page: "srun.md", differences: srunDifferences}

var srunDifferences = []difference{}

func drawSrun(d *draw) {
	if d.setting == cluster {
		drawSrunNodes(d)
	} else {
		drawSrunBinding(d)
	}
	d.program()
}

func drawSrunNodes(d *draw) {
	nodes, each := d.between(1, clusterNodes), d.between(1, clusterCPUs)
	d.allocate("-N", nodes, "-n", nodes*each)
	if d.chance(40) {
		nodes = d.between(1, nodes)
		d.add("-N", nodes, "-n", d.between(nodes, nodes*each))
	}
	if d.chance(30) {
		d.add("-m", pick(d, "block", "cyclic"))
	}
}

func drawSrunBinding(d *draw) {
	d.binds = true
	d.allocate("--exclusive")
	d.add("-n", d.between(1, 4), "-c", pick(d, 2, 4), "--cpu-bind="+pick(d, "cores", "threads", "sockets"))
}
