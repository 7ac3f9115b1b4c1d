package tuning

import (
	"io/fs"
	"slices"
	"testing"
	"testing/fstest"

	"gorun/internal/rank/program"
)

func TestSurveyFindsEachDriver(t *testing.T) {
	for path, has := range map[string]Absent{
		"dev/null": 0, "dev/dri/card0": 0, "sys/class/drm/card0/dev": 0, "proc/driver/rtc": 0, "sys/class/net/eth0": 0,

		"sys/class/infiniband/mlx5_0/node_type": Fabric, "sys/class/infiniband/rdmap0s6": Fabric,
		"dev/infiniband/uverbs0": Fabric, "dev/hfi1_0": Fabric, "dev/ipath": Fabric, "dev/cxi0": Fabric,
		"sys/class/cxi/cxi0": Fabric, "dev/kgni0": Fabric,

		"dev/nvidiactl": GPU, "proc/driver/nvidia/version": GPU, "dev/kfd": GPU, "sys/class/kfd/kfd": GPU,
		"dev/dri/renderD128": GPU, "sys/class/drm/renderD129": GPU, "dev/dxg": GPU, "dev/accel/accel0": GPU,

		"dev/xpmem": CopyDriver, "dev/knem": CopyDriver,
	} {
		if got, want := Survey(fstest.MapFS{path: {}}), Everything&^has; got != want {
			t.Errorf("a node with %s lacks %03b, want %03b", path, got, want)
		}
	}
}

func TestADriverWithoutACardIsNoFabric(t *testing.T) {
	if got := Survey(fstest.MapFS{"sys/class/infiniband": {Mode: fs.ModeDir}}); got != Everything {
		t.Errorf("the node lacks %03b", got)
	}
}

type forbidden struct{}

func (forbidden) Open(string) (fs.File, error) { return nil, fs.ErrPermission }

func TestWhatCannotBeReadIsNotAbsent(t *testing.T) {
	if got := Survey(forbidden{}); got != 0 {
		t.Errorf("the node lacks %03b", got)
	}
}

func TestSettingsNeedTheirHardwareAbsentAndTheUsersSilence(t *testing.T) {
	const btl, mtl = "GORUN_OMPI_MCA_btl=^ofi,usnic", "GORUN_OMPI_MCA_mtl=^ofi,psm,psm2"
	const ucx = "GORUN_UCX_MEM_EVENTS=no"
	with := func(env ...string) program.Program { return program.Program{Env: env} }
	for _, c := range []struct {
		absent  Absent
		program program.Program
		want    []string
	}{
		{Everything, with("UCX_TLS=self,sm", "OMPI_MCA_btl_tcp_if_include=lo"), []string{btl, mtl, ucx}},
		{0, with(), nil},
		{GPU | CopyDriver, with(), nil},
		{Fabric | CopyDriver, with(), []string{btl, mtl}},
		{Fabric | GPU, with(), []string{btl, mtl}},
		{Everything, program.Program{NoMPITuning: true}, nil},
		{Everything, program.Program{NoPreload: true}, nil},
		{Everything, with("OMPI_MCA_btl=^tcp"), []string{mtl, ucx}},
		{Everything, with("OMPI_MCA_mtl="), []string{btl, ucx}},
		{Everything, with("UCX_MEM_EVENTS=yes"), []string{btl, mtl}},
	} {
		if got := c.absent.Variables(c.program); !slices.Equal(got, c.want) {
			t.Errorf("%+v without %03b gets %q, want %q", c.program, c.absent, got, c.want)
		}
	}
}
