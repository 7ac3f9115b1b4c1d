// Package lease lets one user's jobs on a node tell each other which CPUs and GPUs they hold or wait for.
//
// A lease is a read lock on a range of bytes of a private directory itself. So nothing is written
// there, and the kernel ends a lease with its holder. The bytes are divided into sections, in each of
// which a holder has a set of numbers. A byte's offset in its section names the holder and the number:
//
//	depth (3 bits) | process id (22 bits) | number, such as a CPU (16 bits)
//
// A job's depth is how many leases there are around it, as it may run inside another's rank.
package lease

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"maps"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/lists"
	"gorun/internal/sys/process"
	"gorun/placement"
	"gorun/placement/cpuset"
)

const (
	numberBits, pidBits, depthBits, ownerBits = 16, 22, 3, 21

	sectionBytes = 1 << (depthBits + pidBits + numberBits)
)

// A section is a range of the directory's bytes that holds one kind of fact.
type section int64

const (
	heldCPUs section = iota
	heldGPUs
	awaitedCPUs
	waitingTimes
	lines // the queues of [Place], which divides this section in its own way
)

// start returns the offset at which a section begins for an owner, which stands for a user on a host. Jobs of different
// releases of gorun may share a node, so the offsets must not change.
func (s section) start(owner int64) int64 {
	const sectionBits = 3
	if s == heldCPUs {
		return owner * sectionBytes
	}
	return (1<<ownerBits + int64(s)<<(ownerBits-sectionBits) + owner>>sectionBits) * sectionBytes
}

// A number is an item of a section: a CPU, or another fact that is encoded in the same range of values.
type (
	number  = cpuset.CPU
	numbers = cpuset.CPUs
)

type holder struct{ depth, pid int }

// A Table is this process's view of the leases. The zero value is ready to use. If no directory can be locked, it sees
// no leases and grants every claim, since a job must be able to run without leases; see [Table.Err].
type Table struct {
	dir     *directory // nil while nothing is held
	claimed bool
	depth   int
	owner   int64
	err     error
	// seen holds the bounds of the other jobs' locks, as they were at the last claim that awaited something.
	seen []int64
}

// Err returns the first error that may have kept this job and the user's other jobs from seeing each other's leases.
func (l *Table) Err() error { return l.err }

// enter opens and locks the directory, and reports whether there is one. If so, the caller must call leave.
func (l *Table) enter() bool {
	for {
		if l.dir == nil {
			dir, err := openDirectory()
			if err != nil {
				l.err = cmp.Or(l.err, err)
				return false
			}
			l.dir = dir
		}
		l.err = cmp.Or(l.err, l.dir.lock())
		if !l.dir.made || !l.dir.Removed() {
			return true
		}
		l.dir.Close()
		l.dir = nil
	}
}

// leave unlocks the directory, and closes it unless this process holds something there. So a job that is killed while
// it waits leaves no directory behind.
func (l *Table) leave(holds bool) {
	l.dir.unlock()
	if !holds {
		l.dir.close()
		l.dir = nil
	}
}

func owner() int64 {
	host, _ := os.Hostname() // the name only tells apart hosts that share a directory, so it may be missing
	return hash(ownerBits, os.Geteuid(), host)
}

func hash(bits int, parts ...any) int64 {
	sum := fnv.New32a()
	fmt.Fprint(sum, parts...)
	return int64(sum.Sum32() % (1 << bits))
}

// A Claim is what a job asks of a node.
type Claim struct {
	CPUs cpuset.CPUs
	GPUs cpuset.GPUs
	// Devices says which GPU each id stands for, both in the claim and in the leases that are returned for it.
	Devices []placement.GPU
	// Force grants the claim whatever other jobs hold.
	Force bool
	// Arrival, if set, is when the job began to wait. The claim then gives way to the jobs that have waited for longer.
	Arrival time.Time
	// Awaited is the CPUs that later jobs are to leave to this one, whether or not the claim is granted.
	Awaited cpuset.CPUs
}

// Claim gives up what this table holds, and leases what is claimed unless another job has some of it. It also returns
// the other jobs' leases. A job that runs inside another job's rank has a right to that parent's CPUs and GPUs. On
// those, it ignores the parent's lease and the leases of the jobs beside the parent, which may be waiting for it.
func (l *Table) Claim(claim Claim) (granted bool, others []placement.Lease) {
	l.claimed, l.owner = true, owner()
	if !l.enter() {
		return true, nil
	}
	defer func() { l.leave(granted && !claim.empty() || !claim.Awaited.Empty()) }()
	l.lock(unix.F_UNLCK, 0, 0)

	if !claim.Awaited.Empty() {
		l.seen = l.locks()
	}
	devices := numberDevices(claim.Devices)
	others, l.depth = l.others(devices)
	if l.depth == 0 && !claim.Arrival.IsZero() {
		others = append(others, l.waitingBefore(claim.Arrival)...)
		l.await(claim.Awaited, claim.Arrival)
	}
	if !claim.Force && claim.overlaps(others) {
		return false, others
	}
	l.hold(heldCPUs, claim.CPUs)
	l.hold(heldGPUs, devices.numbersOf(claim.GPUs))
	if claim.Force || claim.empty() {
		return true, others
	}
	// Two processes can claim at once if either went without the directory's lock. The later to get here sees the
	// other.
	if now, _ := l.others(devices); claim.overlaps(now) {
		l.lock(unix.F_UNLCK, heldCPUs.start(l.owner), sectionBytes)
		l.lock(unix.F_UNLCK, heldGPUs.start(l.owner), sectionBytes)
		return false, now
	}
	return true, others
}

func (c Claim) empty() bool { return c.CPUs.Empty() && c.GPUs.Empty() }

func (c Claim) overlaps(others []placement.Lease) bool {
	return slices.ContainsFunc(others, func(other placement.Lease) bool {
		return other.CPUs.Overlaps(c.CPUs) || other.GPUs.Overlaps(c.GPUs)
	})
}

// others returns the leases that this process must respect, and this process's depth.
func (l *Table) others(devices deviceNumbers) (others []placement.Lease, depth int) {
	cpus, gpus := l.read(heldCPUs), l.read(heldGPUs)
	holders := lists.Unique(slices.AppendSeq(slices.Collect(maps.Keys(cpus)), maps.Keys(gpus)))
	if len(holders) == 0 {
		return nil, 0
	}
	slices.SortFunc(holders, func(a, b holder) int { return cmp.Compare(a.pid, b.pid) })
	ancestors := slices.Collect(process.Ancestors())
	isAncestor := func(h holder) bool { return slices.Contains(ancestors, h.pid) }
	var inheritedCPUs, inheritedGPUs numbers
	for _, h := range lists.Filter(holders, isAncestor) {
		inheritedCPUs, inheritedGPUs = inheritedCPUs.Union(cpus[h]), inheritedGPUs.Union(gpus[h])
		depth = min(max(depth, h.depth+1), 1<<depthBits-1)
	}
	for _, h := range slices.DeleteFunc(holders, isAncestor) {
		if h.depth < depth {
			cpus[h], gpus[h] = cpus[h].Minus(inheritedCPUs), gpus[h].Minus(inheritedGPUs)
		}
		other := placement.Lease{CPUs: cpus[h], GPUs: devices.idsOf(gpus[h]), PID: h.pid}
		if !other.CPUs.Empty() || !other.GPUs.Empty() {
			others = append(others, other)
		}
	}
	return others, depth
}

func (l *Table) hold(s section, set numbers) {
	own, run := s.start(l.owner)+(int64(l.depth)<<pidBits+int64(os.Getpid()))<<numberBits, int64(0)
	for n := range set.All() {
		run++
		if !set.Has(n + 1) {
			l.lock(unix.F_RDLCK, own+int64(n)+1-run, run)
			run = 0
		}
	}
}

// Extend adds CPUs to this table's lease, whatever other jobs hold. It does nothing if no claim was made.
func (l *Table) Extend(cpus cpuset.CPUs) {
	if l.claimed && !cpus.Empty() && l.enter() {
		l.hold(heldCPUs, cpus)
		l.leave(true)
	}
}

// Close ends the lease.
func (l *Table) Close() {
	if l.dir != nil {
		l.dir.close()
	}
	*l = Table{}
}

func (l *Table) lock(kind int16, start, length int64) {
	err := unix.FcntlFlock(l.dir.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Start: start, Len: length})
	if err != nil && l.err == nil {
		l.err = fmt.Errorf("cannot lock %s: %w", l.dir.Name(), err)
	}
}

// read returns the numbers that other processes hold in a section.
func (l *Table) read(s section) map[holder]numbers {
	held, start := map[holder]numbers{}, s.start(l.owner)
	l.dir.scan(start, start+sectionBytes, func(first, past int64) bool {
		if name := first >> numberBits; name == (past-1)>>numberBits { // a lock that spans holders is another program's
			h := holder{depth: int((name >> pidBits) % (1 << depthBits)), pid: int(name % (1 << pidBits))}
			var run []number
			for offset := first; offset < past; offset++ {
				run = append(run, number(offset%(1<<numberBits)))
			}
			held[h] = held[h].Union(cpuset.Of(run...))
		}
		return true
	})
	return held
}
