package waits

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"gorun/internal/rank/preload"
	"gorun/internal/sys/environ"
)

// The types and limits of preload/summary/summary.h.
type (
	role     int32
	activity int16
	// An instant is a time of CLOCK_MONOTONIC, or 0 for none.
	instant = time.Duration

	account struct {
		Role         role
		Activity     activity
		InRegion     int16
		Since        instant
		Spent        [2][activities]time.Duration
		BarrierParts int64
		BetweenPolls time.Duration
		_            [32]byte
	}
	header struct {
		Begun, Ended instant
		PrimaryRan   time.Duration
		IsIncomplete int64
		_            [96]byte
	}
)

const (
	unused role = iota
	primary
	worker
	other
)

const (
	atWork activity = iota
	inOpenMP
	inMPI
	startingMPI
	activities
)

const (
	threads, processes = 1023, 64
	recordSize         = 128 * (1 + threads)
	markSize           = 128
	barrierParts       = 16
)

// A record is what one process has written.
type record struct {
	header
	threads []account
}

// Records is the memory in which one rank's processes add up their threads' time. It takes room only as it is used.
// It is System V's, which needs neither a descriptor, which a script may close, nor a path, which a container may hide.
type Records struct {
	id   int
	mark int64
	// anchor keeps the memory in being. It is one page, since all the ranks' records could exceed `ulimit -v`.
	anchor []byte
}

// NewRecords returns empty records, which the caller must close.
func NewRecords() (*Records, error) {
	id, err := unix.SysvShmGet(unix.IPC_PRIVATE, markSize+processes*recordSize, 0o600)
	if err != nil {
		return nil, err
	}
	// The memory then goes with the last process that has it, however that ends. Linux still lets others attach it.
	defer func() { _, _ = unix.SysvShmCtl(id, unix.IPC_RMID, nil) }()
	memory, err := unix.SysvShmAttach(id, 0, 0)
	if err != nil {
		return nil, err
	}
	page := os.Getpagesize()
	r := &Records{id: id, mark: rand.Int64(), anchor: memory[:page]}
	binary.NativeEndian.PutUint64(r.anchor, uint64(r.mark))
	_ = unix.MunmapPtr(unsafe.Pointer(&memory[page]), uintptr(len(memory)-page)) // or else it stays mapped until Close
	return r, nil
}

// Close frees the memory, once the rank's processes have let go of it too.
func (r *Records) Close() { _ = unix.SysvShmDetach(r.anchor) }

// Environ returns an environment whose processes write to the records.
func (r *Records) Environ(env []string) []string {
	return environ.Set(preload.WithModule(env, "summary"), fmt.Sprintf("GORUN_WAITS=%d:%d", r.id, r.mark))
}

func now() instant {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // every Linux has this clock
	return time.Duration(t.Nano())
}

func (r *Records) read() (records []record, err error) {
	memory, err := unix.SysvShmAttach(r.id, 0, unix.SHM_RDONLY)
	if err != nil {
		return nil, err
	}
	for part := range slices.Chunk(memory[markSize:], recordSize) {
		from := bytes.NewReader(part)
		var p record
		if binary.Read(from, binary.NativeEndian, &p.header) != nil || p.Begun == 0 {
			break
		}
		for a := (account{}); binary.Read(from, binary.NativeEndian, &a) == nil && a.Role != unused; {
			p.threads = append(p.threads, a)
		}
		records = append(records, p)
	}
	return records, unix.SysvShmDetach(memory)
}
