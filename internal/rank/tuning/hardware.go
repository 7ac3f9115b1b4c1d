package tuning

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
)

// Absent is a set of the kinds of hardware that a node is certain to lack. The zero value claims nothing.
type Absent uint8

// The kinds.
const (
	// Fabric is any network card that MPI drives by other means than sockets.
	Fabric Absent = 1 << iota
	// GPU includes other accelerators, and the graphics unit of a laptop's processor.
	GPU
	// CopyDriver is XPMEM or KNEM, which copy between a node's ranks.
	CopyDriver

	// Everything is what a plain node lacks. What a job lacks is the intersection over its nodes.
	Everything = Fabric | GPU | CopyDriver
)

// A sign is a directory entry whose name starts with a prefix, and the kind of hardware that it shows.
type sign struct {
	prefix string
	of     Absent
}

// signs has, by directory, what the drivers create. A card counts whether or not its link is up or the job may open it.
var signs = map[string][]sign{
	"dev": {
		{"infiniband", Fabric}, {"hfi", Fabric}, {"ipath", Fabric}, {"cxi", Fabric}, {"kgni", Fabric}, {"bxi", Fabric},
		{"tof", Fabric},
		{"nvidia", GPU}, {"nvgpu", GPU}, {"nvhost", GPU}, {"kfd", GPU}, {"dxg", GPU}, {"accel", GPU}, {"neuron", GPU},
		{"xpmem", CopyDriver}, {"knem", CopyDriver},
	},
	"dev/dri":              {{"renderD", GPU}}, // a server's console has only a "card"
	"sys/class/infiniband": {{"", Fabric}},     // also RoCE, iWARP, Omni-Path, EFA and usNIC
	"sys/class/cxi":        {{"", Fabric}},
	"proc/driver":          {{"nvidia", GPU}}, // NVIDIA's files in /dev may appear only when CUDA first runs
	"sys/class/kfd":        {{"", GPU}},
	"sys/class/drm":        {{"renderD", GPU}},
}

// Survey returns what the node with this root directory lacks.
func Survey(root fs.FS) Absent {
	absent := Everything
	for dir, signs := range signs {
		entries, err := fs.ReadDir(root, dir)
		isUnknown := err != nil && !errors.Is(err, fs.ErrNotExist)
		for _, s := range signs {
			shows := func(entry fs.DirEntry) bool { return strings.HasPrefix(entry.Name(), s.prefix) }
			if isUnknown || slices.ContainsFunc(entries, shows) {
				absent &^= s.of
			}
		}
	}
	return absent
}
