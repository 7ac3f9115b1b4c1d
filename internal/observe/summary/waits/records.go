package waits

import (
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"time"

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
		Barriers     int64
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
)

// A record is what one process has written.
type record struct {
	header
	threads []account
}

// Records is the memory in which one rank's processes add up their threads' time. It takes room only as it is used.
type Records struct{ file *os.File }

// NewRecords returns empty records, which the caller must close.
func NewRecords() (*Records, error) {
	fd, err := unix.MemfdCreate("gorun-waits", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, err
	}
	r := &Records{file: os.NewFile(uintptr(fd), "gorun-waits")}
	if err := r.file.Truncate(processes * recordSize); err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// Close frees the memory, once the rank's processes have let go of it too.
func (r *Records) Close() { r.file.Close() }

// Environ returns an environment whose processes write to the records. They reach them through /proc, since a script
// may close the descriptors that it inherits.
func (r *Records) Environ(env []string) []string {
	path := fmt.Sprintf("GORUN_WAITS_FILE=/proc/%d/fd/%d", os.Getpid(), r.file.Fd())
	return environ.Set(preload.WithModule(env, "summary"), path)
}

func now() instant {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_MONOTONIC, &t) // every Linux has this clock
	return time.Duration(t.Nano())
}

func (r *Records) read() (records []record) {
	for i := range int64(processes) {
		from := io.NewSectionReader(r.file, i*recordSize, recordSize)
		var p record
		if binary.Read(from, binary.NativeEndian, &p.header) != nil || p.Begun == 0 {
			break
		}
		for a := (account{}); binary.Read(from, binary.NativeEndian, &a) == nil && a.Role != unused; {
			p.threads = append(p.threads, a)
		}
		records = append(records, p)
	}
	return records
}
