package hwloc

// #include <stdlib.h>
// #include <hwloc.h>
import "C"

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unsafe"

	"gorun/placement"
	"gorun/placement/cpuset"
)

const (
	// maxSyntheticThreads is the most CPUs that Linux supports.
	maxSyntheticThreads = 8192
	// maxSyntheticObjects has room for eight levels of maxSyntheticThreads objects each.
	maxSyntheticObjects = 8 * maxSyntheticThreads
	maxSyntheticLength  = 64 << 10
	// syntheticThreadsPerSecond is far less than libhwloc builds of any real machine's description.
	syntheticThreadsPerSecond = 2048
)

// FromSynthetic returns the topology of a description such as "package:2 core:6 pu:2".
func FromSynthetic(description string) (*placement.Topology, error) {
	threads, err := checkSize(description)
	if err != nil {
		return nil, err
	}
	return buildInChild(description, 1+threads/syntheticThreadsPerSecond)
}

func buildInChild(description string, cpuSeconds int) (*placement.Topology, error) {
	input, _, err := copyToMemory(strings.NewReader(description))
	if err != nil {
		return nil, err
	}
	defer input.Close()
	topology, _, err := readInChild(syntheticFormat, input, cpuSeconds)
	// libhwloc's time for a level grows with the cube of the level's width, and reaches a second at some thousands.
	const wide = 1024
	if widest := slices.Max(append(findCounts(description), 1)); errors.Is(err, errCPUTime) && widest >= wide {
		err = fmt.Errorf("%w: libhwloc is slow on a level of %d objects; "+
			"divide them among packages or groups", err, widest)
	}
	return topology, err
}

// findCounts returns, for each level of a description from the outermost on, how many objects it has in each object
// of the level above. What the types and attributes mean, and whether they are well formed, is for libhwloc to say.
func findCounts(description string) (counts []int) {
	// A part is attributes, attached memory, or a level. As in libhwloc, a level's type runs to the next colon, and
	// needs no space before it.
	part := regexp.MustCompile(`\([^)]*\)?|\[[^]]*]?|(?:[^\s\d][^:]*:\s*\+?)?(-?0[xX][[:xdigit:]]+|-?0[0-7]*|-?\d+)`)
	for _, match := range part.FindAllStringSubmatch(description, -1) {
		if number := match[1]; number != "" {
			n, _ := strconv.ParseInt(number, 0, 32) // a number out of range gives the largest value
			if n < 0 {
				n = maxSyntheticThreads + 1 // libhwloc wraps a negative count round to a huge one
			}
			counts = append(counts, max(int(n), 1))
		}
	}
	return counts
}

// checkSize returns how many hardware threads a description has, or refuses a description that is too large.
func checkSize(description string) (threads int, err error) {
	if len(description) > maxSyntheticLength {
		return 0, errTooLarge("a length", maxSyntheticLength)
	}
	threads, objects := 1, 0
	for _, count := range findCounts(description) {
		threads *= count
		objects += threads
		if threads > maxSyntheticThreads {
			return 0, errTooLarge("a number of hardware threads", maxSyntheticThreads)
		}
		if objects > maxSyntheticObjects {
			return 0, errTooLarge("a number of objects", maxSyntheticObjects)
		}
	}
	for _, indexes := range regexp.MustCompile(`indexes=[^\s)]*`).FindAllString(description, -1) {
		for _, number := range strings.FieldsFunc(indexes, func(r rune) bool { return r < '0' || r > '9' }) {
			if id, _ := strconv.ParseUint(number, 10, 32); id > cpuset.MaxID {
				return 0, errTooLarge("an id", cpuset.MaxID)
			}
		}
	}
	return threads, nil
}

// loadSynthetic builds the description that a file holds. It runs in the child process.
func loadSynthetic(path string) (*placement.Topology, error) {
	description, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	text := C.CString(string(description))
	defer C.free(unsafe.Pointer(text))
	topology, _, err := load(0, func(t C.hwloc_topology_t) error {
		if C.hwloc_topology_set_synthetic(t, text) != 0 {
			return errors.New(`it is not a description such as "package:2 core:6 pu:2"`)
		}
		return nil
	}, flatten)
	return topology, err
}
