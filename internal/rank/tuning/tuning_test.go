package tuning

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"

	"gorun/internal/rank/program"
	"gorun/internal/sys/executable"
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
	const btl, mtl, ucx = "GORUN_OMPI_MCA_btl=^ofi,usnic", "GORUN_OMPI_MCA_mtl=^ofi,psm,psm2", "UCX_MEM_EVENTS=no"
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
		{Everything, program.Program{NoPreload: true}, []string{ucx}},
		{Everything, with("OMPI_MCA_btl=^tcp"), []string{mtl, ucx}},
		{Everything, with("OMPI_MCA_mtl="), []string{btl, ucx}},
		{Everything, with("UCX_MEM_EVENTS=yes"), []string{btl, mtl}},
		{Everything, with("UCX_MEM_MMAP_HOOK_MODE=reloc"), []string{btl, mtl}},
		{Everything, with("UCX_RCACHE_ENABLE=y"), []string{btl, mtl}},
	} {
		if got := New(c.absent, new(executable.Finder)).Variables(c.program); !slices.Equal(got, c.want) {
			t.Errorf("%+v without %03b gets %q, want %q", c.program, c.absent, got, c.want)
		}
	}
}

func TestUCXsFilesWin(t *testing.T) {
	const steering = "[All]\r\n  UCX_MEM_EVENTS = yes\r\n"
	for _, c := range []struct {
		dir, text string
		isTuned   bool
	}{
		{"home", steering, false},
		{"own", steering, false},
		{"work", steering, false},
		{"site/etc/ucx", "UCX_RCACHE_ENABLE=y", false},
		{"home", "\ufeffUCX_MEM_EVENTS=yes", false},
		{"home", strings.Repeat("#\n", mostConfigBytes), false},
		{"home", "# UCX_MEM_EVENTS=yes\nUCX_RCACHE_OVERHEAD=360ns\n", true},
		{"elsewhere", steering, true},
	} {
		root := t.TempDir()
		if err := os.MkdirAll(filepath.Join(root, c.dir), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, c.dir, "ucx.conf"), []byte(c.text), 0o600); err != nil {
			t.Fatal(err)
		}
		p := program.Program{Dir: root + "/work", Env: []string{
			"HOME=" + root + "/home", "UCX_CONFIG_DIR=../own", "LD_LIBRARY_PATH=/nowhere:" + root + "/site/lib",
		}}
		if got := isTuned(p); got != c.isTuned {
			t.Errorf("with %.40q in %s, UCX is tuned: %t", c.text, c.dir, got)
		}
	}
}

func TestAFIFOIsNoConfiguration(t *testing.T) {
	dir := t.TempDir()
	if err := syscall.Mkfifo(filepath.Join(dir, "ucx.conf"), 0o600); err != nil {
		t.Fatal(err)
	}
	if !isTuned(program.Program{Dir: dir}) {
		t.Error("UCX is not tuned")
	}
}

func isTuned(p program.Program) bool {
	return slices.Contains(New(Everything, new(executable.Finder)).Variables(p), ucxWithoutHooks)
}
