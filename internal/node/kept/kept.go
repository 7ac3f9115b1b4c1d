// Package kept caches this machine's topology from one launch to the next, since discovering it takes some fifty calls
// to the file system for each hardware thread.
package kept

import (
	"bytes"
	"errors"
	"fmt"
	"hash/fnv"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"

	"gorun/internal/lists"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A Discoverer returns the topology of the hardware alone. It must leave out whatever depends on the calling process or
// on the GPUs' drivers, since its result is cached.
type Discoverer func() (*placement.Topology, error)

// Topology returns the cached result of discover, or calls discover if anything that the result depends on has changed.
// library is the path of the shared library that does the discovering, or "" if that code is in the executable.
func Topology(discover Discoverer, library string) (*placement.Topology, error) {
	s := store{
		// /dev/shm is the one place that is sure to be the node's own, and a reboot empties it.
		path:     fmt.Sprint("/dev/shm/gorun-topology-", os.Geteuid()),
		root:     "/",
		programs: []string{"/proc/self/exe", library},
	}
	return s.topology(discover)
}

// A store is the cache file, together with the files that its contents depend on.
type store struct {
	path string
	// root is the directory that holds proc and sys.
	root     string
	programs []string
}

func (s store) topology(discover Discoverer) (*placement.Topology, error) {
	before, err := s.state()
	if err != nil {
		slog.Debug("not keeping the topology", "reason", err)
		return discover()
	}
	topology, err := s.load(before)
	if err == nil {
		return topology, nil
	}
	slog.Debug("renewing the kept topology", "reason", err)
	if topology, err = discover(); err != nil {
		return nil, err
	}
	if err := s.save(before, topology); err != nil {
		slog.Debug("not keeping the topology", "reason", err)
	}
	return topology, nil
}

func (s store) load(now state) (*placement.Topology, error) {
	contents, err := readPrivate(s.path)
	if err != nil {
		return nil, err
	}
	sum, text, _ := bytes.Cut(contents, []byte("\n"))
	if string(sum) != checksum(now, text) {
		return nil, fmt.Errorf("%s is out of date or damaged", s.path)
	}
	return decode(string(text))
}

func (s store) save(before state, topology *placement.Topology) error {
	after, err := s.state()
	if err != nil {
		return err
	}
	if after != before || !s.isWhole(topology, after.online) {
		return fmt.Errorf("the machine changed during discovery, or CPUs %s are described in part", after.online)
	}
	text := encode(topology)
	return replace(s.path, fmt.Appendf(nil, "%s\n%s", checksum(after, text), text))
}

// checksum covers the machine's state as well as the text, so that a file from another state is rejected just as a
// damaged file is.
func checksum(s state, text []byte) string {
	hash := fnv.New128a()
	hash.Write([]byte(s.description))
	hash.Write(text)
	return fmt.Sprintf("%x", hash.Sum(nil))
}

// isWhole reports whether discovery found all the hardware. libhwloc does not say when it has missed some, as it may:
// Linux lists a CPU as online for longer than it describes the CPU, and a sandbox may deny some of the files.
func (s store) isWhole(t *placement.Topology, online cpuset.CPUs) bool {
	covers := func(level []cpuset.CPUs) bool { return cpuset.Join(level...) == online }
	if t.All() != online || !covers(t.Packages) {
		return false
	}
	// L3 caches are not checked, since some cores have none. Some kernels describe no caches at all.
	_, err := os.Stat(filepath.Join(s.root, cacheDir))
	if !errors.Is(err, fs.ErrNotExist) && !covers(t.L1Caches) && !covers(t.L2Caches) {
		return false
	}
	found := lists.Map(t.NUMANodes, func(node placement.NUMANode) cpuset.NUMANode { return node.ID })
	withCPUs, _ := cpuset.Parse[cpuset.NUMANode](s.read(nodesWithCPUsFile)) // a kernel without NUMA lacks the file
	return withCPUs.Within(cpuset.Of(found...))
}
