package protocol

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/rank/program"
	"gorun/internal/rank/setup"
	"gorun/internal/rank/tuning"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A Command is what the coordinator asks of an agent.
type Command interface{ command() }

// Discover asks for Hello. If it names the programs that the job will run, the PMIx server starts meanwhile.
type Discover struct{ Programs []program.Program }

// FindGPUs asks for another Hello, whose topology has the GPUs that these variables leave visible.
type FindGPUs struct{ Environ []string }

// FindDevices asks for another Hello, whose topology has the node's I/O devices.
type FindDevices struct{}

// Claim asks for a lease in place of the last. With Force it is granted whatever others hold.
type Claim struct {
	CPUs  []cpuset.CPUs // by node; nil for none
	GPUs  []cpuset.GPUs // likewise
	Force bool
	// Arrival, if set, makes the job give way to those that have waited since before then.
	Arrival time.Time
	// Awaited, by node, is what later jobs are to leave to this one while it waits.
	Awaited []cpuset.CPUs
}

// Prepare gives the agents a job to check. No rank starts yet. All nodes get the same message, since srun
// would copy a message for one node to every other anyway.
type Prepare struct {
	World    World
	Programs []program.Program // by AppID
	// Names are the plan's names for the nodes.
	Names []string
	// Layouts holds each distinct way in which a node is used, and LayoutOf an index for each node.
	Layouts  []NodeLayout
	LayoutOf []int

	// Observers names those that the job has asked for.
	Observers []string
	Terminal  *Terminal        // nil unless the standard output is one
	Prompts   [2]Prompts       // by Stream
	StdinRank placement.RankID // the rank that Input is for, or -1
	PTY       *PTY             // nil unless that rank gets a terminal of its own

	// HoldSIGTERM has ranks wait for the agent when a scheduler signals them too, so that their stacks can be read.
	HoldSIGTERM bool
	// PassDescriptors gives the ranks on the coordinator's node the descriptors that the coordinator inherited.
	PassDescriptors bool
	// Absent is the hardware that all nodes lack. A spawn leaves it as it was.
	Absent tuning.Absent
}

// Prompts says whose unfinished lines are shown although other ranks' lines could get into them.
type Prompts uint8

// The choices.
const (
	NoPrompts Prompts = iota
	PromptsOfInputRank
	PromptsOfAll
)

// A NodeLayout is a node's part of a job, without the ranks' numbers.
type NodeLayout struct {
	Oversubscribed bool
	// Allowed is all that the launcher may use, and Spare the CPUs of the job that no rank owns.
	Allowed, Spare cpuset.CPUs
	Ranks          []setup.RankBinding // by local rank
}

// A Terminal is the size of one.
type Terminal struct{ Rows, Columns uint16 }

// A PTY describes the terminal of the rank that reads the input.
type PTY struct {
	Size Terminal
	// Typed says that the input comes from the user's terminal, and not from a pipe or a file.
	Typed bool
	// Modes are those of the user's terminal, or nil if they are unknown.
	Modes *unix.Termios
}

// Start starts the prepared ranks.
type Start struct{}

// Signal signals the running ranks.
type Signal struct {
	Number syscall.Signal
	Ends   bool // whether it asks them to exit
}

// Suspend stops the ranks until they get SIGCONT.
type Suspend struct{}

// Ask puts a question to the node's part of an observer. The question is one of the observer's own messages.
type Ask struct {
	Observer string
	Question any
}

// Finish says that every rank of the job has exited. Until then, other nodes may need this one.
type Finish struct{}

// Kill ends the ranks, and whatever they left behind, at once.
type Kill struct{}

// Input is a piece of the standard input. InputTaken asks for more.
type Input struct {
	Data []byte
	Last bool
	// Size, if set, makes this no piece of input but the new size of the rank's PTY. It is not answered.
	Size *Terminal
}

func (Discover) command()    {}
func (FindGPUs) command()    {}
func (FindDevices) command() {}
func (Claim) command()       {}
func (Prepare) command()     {}
func (Start) command()       {}
func (Signal) command()      {}
func (Finish) command()      {}
func (Suspend) command()     {}
func (Kill) command()        {}
func (Input) command()       {}
func (Ask) command()         {}
