package plan

import (
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/placement/cpuset"
	"gorun/tests/internal/harness"
)

// withDevices has four packages of four CPUs. The second has one GPU and ib0, and the third two GPUs and ib1.
const withDevices = "../../internal/node/hwloc/testdata/devices.xml"

func TestMasksBesideDevicesAreHydrasOwn(t *testing.T) {
	testenv.Need(t, "mpiexec.hydra")
	file, _ := filepath.Abs(withDevices)
	const ranks = 7
	for _, binding := range []string{
		"gpu", "gpu:1", "gpu:2", "gpu:3", "gpu2", "gpu -map-by gpu:2", "gpu:2 -map-by gpu", "gpu -map-by gpu8",
		"ib", "ib1", "ib:2", "ib -map-by ib1", "hfi", "hfi1_0", "en", "eth:3", "eth7 -map-by en",
		"en -map-by en:2", "en -map-by en:3",
		"pci:0000:82:00.0", "pci:c1:00.0 -map-by pci:c1:00.0",
	} {
		flags := strings.Fields("-n " + strconv.Itoa(ranks) + " -bind-to " + binding)
		plan := planOf(t, nil, append([]string{"--topology", file}, flags...)...)
		report := harness.Command(t, "mpiexec.hydra", append(flags, "true")...).
			Env("HWLOC_XMLFILE="+file, "HYDRA_TOPO_DEBUG=1").Run().WantStatus(0).Stdout
		bindings := regexp.MustCompile(`process (\d+) binding: ([01]+)`).FindAllStringSubmatch(report, -1)
		if len(bindings) != ranks || len(plan.Warnings) > 0 {
			t.Errorf("%s: gorun warns %q, and hydra says %s", binding, plan.Warnings, report)
		}
		for _, match := range bindings {
			var want cpuset.CPUs
			for cpu, bit := range match[2] {
				if bit == '1' {
					want = want.Union(cpuset.Of(cpuset.CPU(cpu)))
				}
			}
			if rank, _ := strconv.Atoi(match[1]); plan.Ranks[rank].CPUs != want {
				t.Errorf("%s: rank %d has %s, and under hydra %s", binding, rank, plan.Ranks[rank].CPUs, want)
			}
		}
	}
}
