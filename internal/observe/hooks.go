package observe

import (
	"syscall"
	"time"

	"gorun/internal/observe/sample"
	"gorun/internal/protocol"
	"gorun/internal/rank/setup"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// Hooks are an observer's part on one node. It sets those that it needs.
//
// The agent calls them one at a time, and serves the job only between calls, so slow work belongs in the background.
// Sampled and Pause are an exception: they run on the sampler's goroutine, so what they share with the other hooks
// needs a lock, except with Stopped. EnteredMPI runs on the goroutines of MPI's servers, at any time.
type Hooks struct {
	// Environ returns the environment that a rank is to start with, and must not change the slice that it is given.
	Environ func(task Task, env []string) []string
	// Started is called once a rank runs.
	Started func(Task)
	// EnteredMPI is called when a rank has reached the node's server from MPI_Init. The rank waits until it returns.
	EnteredMPI func(placement.RankID)
	// Sampled is given the ranks' processes again and again. Unless an observer sets it, nothing is sampled.
	// The first sample comes after one Pause, so a very short job has none.
	Sampled func(sample.Sample)
	// Pause sets the pace of Sampled, as [sample.Reader] describes. By default it is [sample.UsualPause].
	Pause func(cost time.Duration) time.Duration
	// Ending is called before each signal that asks the ranks to end.
	Ending func()
	// Killed is called after the ranks have been sent SIGKILL.
	Killed func()
	// Exited is called when a rank has exited, before the coordinator is told.
	Exited func(*Exit)
	// Asked is given a question from the coordinator, which is one of the observer's messages.
	Asked func(question any)
	// Stopped is the last call, once all ranks have exited and the sampling has ended. Node.Dir still exists.
	Stopped func()
}

// LongestAnswer is the longest that the coordinator waits for the answer to a question before it signals the ranks.
const LongestAnswer = 10 * time.Second

// A Node is what an observer is told of the node that it watches, and what it can do there.
type Node struct {
	Topology *placement.Topology
	// Dir is the job's temporary directory, which exists from before the first rank starts.
	Dir string
	// Remote says that the coordinator runs elsewhere, and so can outlive this node's agent.
	Remote bool
	// HoldSIGTERM says that ranks are to wait for the agent when a scheduler sends them SIGTERM.
	HoldSIGTERM bool
	// ServesMPI says that EnteredMPI is called for every rank that starts MPI. Under a direct launch it never is.
	ServesMPI bool

	// Report sends one of the observer's messages to the coordinator. It and Sample may be called on any goroutine.
	Report func(message any)
	// Sample finds the ranks' processes now.
	Sample func() sample.Sample
	// Go runs work in the background that may outlast the job's processes and files, and yet must send its report.
	Go func(work func())
}

// A Task is a rank as its node runs it.
type Task struct {
	setup.Rank
	// Spare are the job's CPUs on this node that no rank owns.
	Spare cpuset.CPUs
	// Command is the path of what is started, and Application is the path of the program behind any wrappers.
	Command, Application string
	// Dir is the working directory.
	Dir string
	// PID is that of the process that was started, at the time Begun. Both are unset until the rank has started.
	PID   int
	Begun time.Time
}

// An Exit is the end of the process that was started for a rank.
type Exit struct {
	Task
	At     time.Time
	Status syscall.WaitStatus
	// Totals is what the process has used, together with the children that it waited for.
	Totals syscall.Rusage
	// Event is what the coordinator will be told. An observer may add an explanation to it.
	Event protocol.Exited
}

// ExitOf describes the end, just now, of a task's process.
func ExitOf(task Task, status syscall.WaitStatus, totals syscall.Rusage) Exit {
	event := protocol.Exited{Rank: task.ID, Code: status.ExitStatus()}
	if status.Signaled() {
		event.Code, event.Signal = 0, status.Signal()
	}
	return Exit{Task: task, At: time.Now(), Status: status, Totals: totals, Event: event}
}
