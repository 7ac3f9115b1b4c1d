package cgroup

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"
)

// A MemoryGroup is a cgroup that limits memory.
type MemoryGroup struct {
	// Limit is in bytes, or 0 if there is none.
	Limit   int64
	useFile string
}

// TightestMemory returns the cgroup with the lowest memory limit, among this process's own and those above it.
func TightestMemory() MemoryGroup { return tightestMemoryIn("/") }

func tightestMemoryIn(root string) MemoryGroup {
	dirs, isV1 := levels(root, "memory")
	return tightestMemory(dirs, isV1, "memory.max", "memory.high")
}

// tightestMemory returns the group with the lowest limit among dirs. limitFiles are the files to read under cgroup
// version 2; version 1 has only one such file.
func tightestMemory(dirs []string, isV1 bool, limitFiles ...string) (tightest MemoryGroup) {
	const unlimited = 1 << 62 // version 1 writes a huge number where version 2 writes "max"
	useFile := "memory.current"
	if isV1 {
		limitFiles, useFile = []string{"memory.limit_in_bytes"}, "memory.usage_in_bytes"
	}
	for _, dir := range dirs {
		for _, file := range limitFiles {
			if limit := bytesIn(dir, file); limit > 0 && limit < cmp.Or(tightest.Limit, unlimited) {
				tightest = MemoryGroup{limit, filepath.Join(dir, useFile)}
			}
		}
	}
	return tightest
}

// Use returns the bytes that the group holds now, cached files included.
func (g MemoryGroup) Use() int64 { return bytesIn(g.useFile) }

func bytesIn(path ...string) int64 {
	bytes, _ := strconv.ParseInt(strings.TrimSpace(read(path...)), 10, 64) // "max" gives 0, for no limit
	return bytes
}
