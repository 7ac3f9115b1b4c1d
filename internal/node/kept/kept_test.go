package kept

import (
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"gorun/internal/testutil/testenv"
	"gorun/internal/testutil/testmachine"
	"gorun/placement"
)

func TestMain(m *testing.M) { testmachine.Main(m) }

const (
	mountsFile = "proc/self/mountinfo"
	sysfs      = "1 1 0:1 / /sys rw - sysfs sysfs rw\n"
)

// A machine is a store over made-up kernel files, which counts its discoveries.
type machine struct {
	store
	t           *testing.T
	hardware    *placement.Topology
	discoveries atomic.Int64
}

func newMachine(t *testing.T) *machine {
	root := testenv.Tree(t, map[string]string{
		mountsFile: sysfs, bootFile: "first\n", onlineFile: "0-7\n", "gorun": "", "libhwloc": "",
	})
	s := store{
		path: filepath.Join(t.TempDir(), "topology"), root: root,
		programs: []string{filepath.Join(root, "gorun"), filepath.Join(root, "libhwloc")},
	}
	return &machine{store: s, t: t, hardware: testmachine.Server(2, 2, 2).Topology}
}

func (m *machine) must(err error) {
	m.t.Helper()
	if err != nil {
		m.t.Fatal(err)
	}
}

func (m *machine) write(name, text string) {
	m.t.Helper()
	path := filepath.Join(m.root, name)
	m.must(os.MkdirAll(filepath.Dir(path), 0o700))
	m.must(os.WriteFile(path, []byte(text), 0o600))
}

func (m *machine) launch() {
	m.t.Helper()
	got, err := m.topology(func() (*placement.Topology, error) {
		m.discoveries.Add(1)
		return m.hardware, nil
	})
	if err != nil || !reflect.DeepEqual(got, m.hardware) {
		m.t.Errorf("got %v and %v, want %v", got, err, m.hardware)
	}
}

// wantDiscoveries launches twice.
func (m *machine) wantDiscoveries(want int64) {
	m.t.Helper()
	m.discoveries.Store(0)
	m.launch()
	m.launch()
	if got := m.discoveries.Load(); got != want {
		m.t.Errorf("two launches discovered %d times, want %d", got, want)
	}
}

func (m *machine) wantFiles(want int) {
	m.t.Helper()
	if files, err := os.ReadDir(filepath.Dir(m.path)); err != nil || len(files) != want {
		m.t.Errorf("want %d files, got %v and %v", want, files, err)
	}
}

func TestEveryChangeRenewsTheOneFile(t *testing.T) {
	m := newMachine(t)
	m.wantDiscoveries(1)
	for _, name := range []string{
		bootFile, "sys/devices/system/node/online", "sys/devices/system/node/has_memory",
		"sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq", "gorun", "libhwloc",
	} {
		t.Log(name)
		m.write(name, "1\n")
		m.wantDiscoveries(1)
	}
	m.write(onlineFile, "0-3\n")
	m.hardware = testmachine.Server(2, 2, 1).Topology
	m.wantDiscoveries(1)
	m.wantFiles(1)
}

func TestADamagedOrForeignFileIsReplaced(t *testing.T) {
	// moved puts something else in the place of the good file, which it gets by another path.
	moved := func(create func(good, path string) error) func(string) error {
		return func(path string) error {
			good := filepath.Join(t.TempDir(), "good")
			return errors.Join(os.Rename(path, good), create(good, path))
		}
	}
	damages := map[string]func(path string) error{
		"empty":           func(path string) error { return os.Truncate(path, 0) },
		"truncated":       func(path string) error { return os.Truncate(path, 100) },
		"huge":            func(path string) error { return os.Truncate(path, 1<<40) },
		"open to others":  func(path string) error { return os.Chmod(path, 0o622) },
		"a symbolic link": moved(os.Symlink),
		"a FIFO":          moved(func(_, path string) error { return syscall.Mkfifo(path, 0o600) }),
		"a directory":     moved(func(_, path string) error { return os.Mkdir(path, 0o700) }),
	}
	if os.Geteuid() == 0 {
		damages["another user's"] = func(path string) error { return os.Chown(path, 1, 1) }
	}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.launch()
			m.must(damage(m.path))
			m.wantDiscoveries(1)
			m.wantFiles(1)
		})
	}
}

func TestAFlippedBitIsNoticedAnywhere(t *testing.T) {
	m := newMachine(t)
	m.launch()
	contents, err := os.ReadFile(m.path)
	m.must(err)
	for i := range contents {
		contents[i] ^= 1
		m.must(os.WriteFile(m.path, contents, 0o600))
		m.wantDiscoveries(1)
		contents[i] ^= 1
	}
}

func TestAnUnusablePlaceCostsOnlyTheDiscovery(t *testing.T) {
	m := newMachine(t)
	m.must(os.MkdirAll(filepath.Join(m.path, "taken"), 0o700))
	m.wantDiscoveries(2)
	m.path = filepath.Join(m.root, "missing/topology")
	m.wantDiscoveries(2)
}

func TestAnotherViewOfSysNeitherReadsNorWritesTheFile(t *testing.T) {
	m := newMachine(t)
	m.launch()
	host := m.hardware
	m.hardware = testmachine.Server(1, 8, 1).Topology
	for _, mounts := range []string{
		"",
		sysfs + "2 1 0:2 / /sys rw - tmpfs tmpfs rw\n",
		sysfs + "2 1 0:2 / /sys/devices/system/node rw - tmpfs tmpfs rw\n",
		sysfs + "2 1 0:2 /sys/devices/system/cpu /sys/devices/system/cpu rw - fuse.lxcfs lxcfs rw\n",
	} {
		m.write(mountsFile, mounts)
		m.wantDiscoveries(2)
	}
	m.hardware = host
	m.write(mountsFile, sysfs+"2 1 0:2 / /sys/devices/system/cpu/cpu0/thermal_throttle ro - tmpfs tmpfs ro\n")
	m.wantDiscoveries(0)
}

func TestWhatWasDiscoveredInPartIsNotKept(t *testing.T) {
	for name, meanwhile := range map[string]func(*machine){
		"memory comes":       func(m *machine) { m.write("sys/devices/system/node/has_memory", "0-1\n") },
		"CPUs go and return": func(m *machine) { m.hardware = testmachine.Server(2, 2, 1).Topology },
		"a CPU has no caches": func(m *machine) {
			m.write(cacheDir+"/level", "1\n")
			m.hardware.L1Caches = m.hardware.Cores[1:]
		},
		"caches are denied":     func(m *machine) { m.write(cacheDir+"/level", "1\n") },
		"packages are denied":   func(m *machine) { m.hardware.Packages = nil },
		"a NUMA node is denied": func(m *machine) { m.write(nodesWithCPUsFile, "0-2\n") },
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			_, err := m.topology(func() (*placement.Topology, error) {
				meanwhile(m)
				return m.hardware, nil
			})
			m.must(err)
			m.wantFiles(0)
		})
	}
}

func TestLaunchesAtOnceLeaveOneGoodFile(t *testing.T) {
	m := newMachine(t)
	var launches sync.WaitGroup
	for range 16 {
		launches.Go(func() {
			for range 20 {
				_ = os.Remove(m.path) // another may have
				m.launch()
			}
		})
	}
	launches.Wait()
	m.wantFiles(1)
	m.wantDiscoveries(0)
}

func TestTheTextHoldsAllOfTheHardware(t *testing.T) {
	const encoded, foundOnDemand = 9, 4
	if reflect.TypeFor[placement.Topology]().NumField() != encoded+foundOnDemand {
		t.Fatal("Topology has other fields than encode knows")
	}
	rapid.Check(t, func(t *rapid.T) {
		want := testmachine.Irregular(t).Topology
		want.L1Caches, want.Dies = want.Cores, want.Packages
		want.Efficiency = rapid.SampledFrom(want.Cores).Draw(t, "efficiency core")
		want.NUMANodes[0].Denied = rapid.Bool().Draw(t, "no memory")
		if got, err := decode(string(encode(want))); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v and %v, want %v", got, err, want)
		}
	})
}
