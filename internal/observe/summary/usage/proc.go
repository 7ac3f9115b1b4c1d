package usage

import (
	"strconv"
	"strings"
	"time"

	"gorun/internal/sys/procfs"
	"gorun/placement/cpuset"
)

const kib = 1024

// bytesOf reads a line such as "VmRSS:  12 kB".
func bytesOf(text, name string) int64 {
	_, rest, _ := strings.Cut("\n"+text, "\n"+name+":")
	amount, _, _ := strings.Cut(rest, "kB")
	return kib * number(strings.TrimSpace(amount))
}

func number(digits string) int64 {
	n, _ := strconv.ParseInt(digits, 10, 64)
	return n
}

// memory is what a process has resident, and the most that it has had.
type memory struct{ private, shared, files, peak int64 }

func memoryOf(pid int) memory {
	status := procfs.Text(procfs.Path(pid, "status"))
	return memory{
		private: bytesOf(status, "RssAnon"), shared: bytesOf(status, "RssShmem"), files: bytesOf(status, "RssFile"),
		peak: bytesOf(status, "VmHWM"),
	}
}

// times say how long a thread has run on a CPU, and how long it has waited for one.
type times struct{ ran, waited time.Duration }

func timesOf(pid, tid int) (times, bool) {
	fields := strings.Fields(procfs.Text(procfs.Path(pid, "task/"+strconv.Itoa(tid)+"/schedstat")))
	if len(fields) < 2 {
		return times{}, false
	}
	return times{time.Duration(number(fields[0])), time.Duration(number(fields[1]))}, true
}

// addResident counts the private memory in a numa_maps file. Files and shared segments lie where their first user
// put them, and interleaved memory is spread on purpose, so neither counts.
func addResident(resident map[cpuset.NUMANode]int64, numaMaps string) {
	for line := range strings.Lines(numaMaps) {
		if !strings.Contains(line, " anon=") || strings.Contains(line, " mapped=") ||
			strings.Contains(line, " interleave") {
			continue
		}
		_, pageKiB, _ := strings.Cut(strings.TrimSpace(line), " kernelpagesize_kB=")
		for field := range strings.FieldsSeq(line) {
			if name, pages, _ := strings.Cut(field, "="); strings.HasPrefix(name, "N") {
				resident[cpuset.NUMANode(number(name[1:]))] += number(pages) * number(pageKiB) * kib
			}
		}
	}
}
