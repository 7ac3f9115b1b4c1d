package protocol

import (
	"syscall"
	"time"

	"gorun/internal/rank/tuning"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// An Event is what an agent tells the coordinator.
type Event interface{ event() }

// Hello describes the agent's node as its own kernel sees it.
type Hello struct {
	Topology        *placement.Topology
	Allowed, Cgroup cpuset.CPUs
	CPUQuota        float64
	// Machine is the same for the agents of one machine, however they were reached. It is empty if unknown.
	Machine string
	Absent  tuning.Absent
}

// Claimed answers Claim.
type Claimed struct {
	Granted bool
	Others  []placement.Lease
}

// LeasesChanged follows, at most once, the answer to a Claim that awaits CPUs.
type LeasesChanged struct{}

// Prepared says that every program was found and every mask granted.
type Prepared struct {
	// Refusal says why not, for spawned ranks. That is no failure of the job.
	Refusal string
	// Warnings are about what the node lacks.
	Warnings []string
}

// Failed says that the agent could not do as it was told.
type Failed struct {
	Status  int // from package exitcode
	Message string
}

// Started gives the mask that a rank began with, as read from the kernel.
type Started struct {
	Rank placement.RankID
	PID  int
	Mask cpuset.CPUs
	// Input is set for the rank that gets the job's standard input.
	Input Pipe
}

// A Pipe lets another process on the node write to a pipe that the agent holds.
type Pipe struct {
	Path string
	// Inode tells the pipe from what may have taken its path since.
	Inode uint64
}

// Exited says how a rank ended.
type Exited struct {
	Rank   placement.RankID
	Code   int
	Signal syscall.Signal // 0 if the rank exited by itself
	// Crashed says that the rank died before it was told to end, and not in a way that a peer's death explains.
	Crashed bool
	// Explanation is what the agent knows besides, in lines. If HasStack, it can be asked for the stack.
	Explanation []string
	HasStack    bool
}

// Observed is a report from the node's part of an observer. The report is one of the observer's own messages.
type Observed struct {
	Observer string
	Report   any
}

// Trace is a record that an agent in another process has given to log/slog.
type Trace struct {
	Time       time.Time
	Message    string
	Attributes [][2]string // keys and values
}

// Signalled says that the agent itself was asked to end, as by scancel.
type Signalled struct {
	Number syscall.Signal
	// InStep says that it is a task of Slurm's, which kills it when its time is up.
	InStep bool
}

// Lost is said in the name of an agent that cannot be reached.
type Lost struct{ Reason string }

// Suspended answers Suspend.
type Suspended struct{}

// InputTaken says that an Input was written to the rank.
type InputTaken struct{}

// Stopped says that no process or file of the job is left on the node. Output may still follow.
type Stopped struct {
	// CutOff says that a process was killed while it still held a rank's output open.
	CutOff bool
}

// Drained says that all output has been delivered. It is the last event.
type Drained struct{}

func (Hello) event()         {}
func (Claimed) event()       {}
func (LeasesChanged) event() {}
func (Prepared) event()      {}
func (Failed) event()        {}
func (Started) event()       {}
func (Exited) event()        {}
func (Observed) event()      {}
func (Signalled) event()     {}
func (Lost) event()          {}
func (Suspended) event()     {}
func (InputTaken) event()    {}
func (Stopped) event()       {}
func (Drained) event()       {}
func (Trace) event()         {}
