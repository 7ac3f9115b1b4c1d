// Package crash says why a rank has died, from its wait status, from the record that libgorun.so has left,
// and from the kernel's count of the processes that it has killed for memory.
package crash

import (
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// recordVariable tells libgorun.so where to leave its record.
const recordVariable = "GORUN_CRASH_FILE"

// maxRecordBytes is room for the largest memory map that Linux allows by default.
const maxRecordBytes = 16 << 20

// A record is what preload/record.c writes when a process of a rank gets the signal of a crash. If several do, the
// record is that of the last.
type record struct {
	pid, thread        int
	signal             syscall.Signal
	program, directory string
	coreLimit          uint64
	// address is that of the fault, if hasAddress.
	address    uint64
	hasAddress bool
	// fatal is the signal that ends the process, or 0 if the program's own handler may have recovered.
	fatal        syscall.Signal
	stackPointer uint64
	// frames are addresses in the code, innermost first. Zero stands for frames that were left out.
	frames   []uint64
	mappings []mapping
}

// A mapping is a line of /proc/PID/maps.
type mapping struct {
	start, end uint64
	writable   bool
	inode      uint64
	path, line string
}

// readRecord returns nil if the file is missing or holds no record.
func readRecord(path string) *record {
	file, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	defer file.Close()
	return parseRecord(file)
}

func parseRecord(from io.Reader) *record {
	text, _ := io.ReadAll(io.LimitReader(from, maxRecordBytes)) // a part is better than none
	r := &record{}
	for line := range strings.Lines(string(text)) {
		key, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		switch number := hex(value); key {
		case "pid":
			r.pid = int(number)
		case "thread":
			r.thread = int(number)
		case "signal":
			r.signal = syscall.Signal(number)
		case "program":
			r.program = value
		case "directory":
			r.directory = value
		case "core-limit":
			r.coreLimit = number
		case "address":
			r.address, r.hasAddress = number, true
		case "fatal":
			r.fatal = syscall.Signal(number)
		case "stack":
			r.stackPointer = number
		case "frame":
			r.frames = append(r.frames, number)
		default:
			if m, ok := parseMapping(line); ok {
				r.mappings = append(r.mappings, m)
			}
		}
	}
	if r.pid == 0 || r.signal == 0 {
		return nil
	}
	return r
}

// parseMapping reads "START-END PERMISSIONS OFFSET DEVICE INODE PATH".
func parseMapping(line string) (mapping, bool) {
	fields := strings.SplitN(line, " ", 6)
	start, end, isRange := strings.Cut(fields[0], "-")
	if len(fields) < 6 || !isRange {
		return mapping{}, false
	}
	inode, _ := strconv.ParseUint(fields[4], 10, 64)
	return mapping{
		start: hex(start), end: hex(end), writable: strings.Contains(fields[1], "w"), inode: inode,
		path: strings.TrimSpace(fields[5]), line: line,
	}, true
}

// isHere reports whether the path leads gorun to the file that was mapped. For a rank in a container, it may lead to
// another, whose symbols would be wrong. overlayfs can show other devices, and other high bits of the inode's number.
func (m mapping) isHere() bool {
	var file unix.Stat_t
	return strings.HasPrefix(m.path, "/") && unix.Stat(m.path, &file) == nil && uint32(file.Ino) == uint32(m.inode)
}

func hex(digits string) uint64 {
	number, _ := strconv.ParseUint(digits, 16, 64)
	return number
}

// mappingAt returns the zero value where nothing is mapped.
func (r *record) mappingAt(address uint64) mapping {
	for _, m := range r.mappings {
		if m.start <= address && address < m.end {
			return m
		}
	}
	return mapping{}
}

// overflowed reports whether the thread's stack was used up: the stack pointer is past the stack's end, or so near the
// end that a call, or a leaf function's variables, would pass it.
func (r *record) overflowed() bool {
	const margin = 256
	if r.signal != syscall.SIGSEGV || r.stackPointer == 0 {
		return false
	}
	return !r.mappingAt(r.stackPointer - margin).writable
}
