// Package settings holds what a job's flags say to its coordinator. A flag's row writes a field here and the
// coordinator reads that same field, so nothing is copied on the way.
package settings

import (
	"time"

	"gorun/internal/observe"
	"gorun/placement"
)

// Supervision says how a job is watched and how it ends. The zero value has the defaults.
type Supervision struct {
	// UniverseSize is MPI_UNIVERSE_SIZE. The default is the nodes' slots, or the ranks if they are more.
	UniverseSize int
	// NoUniverse leaves that attribute unset in the libraries that allow it, which are those that use PMI.
	NoUniverse bool
	// PMIPort has the ranks reach PMI-1 and PMI-2 through a TCP port on their node, in place of a descriptor.
	PMIPort bool
	// PassDescriptors gives the ranks on gorun's own node the descriptors that gorun inherited, such as that of <(...).
	PassDescriptors bool
	// StdinRank is the rank that gets the standard input. The others read end of file.
	StdinRank placement.RankID
	// PTY gives that rank a terminal of its own, which gets all that the user types, Ctrl-C included.
	PTY bool

	// Timeout, if set, ends the job after so long, with status 124.
	Timeout time.Duration
	// Grace is how long ranks have to exit once they are told to. It is nil for the default, which depends on why
	// they are told.
	Grace *time.Duration
	// NoKill lets the job go on when a rank dies or a node is lost, and has the survivors told.
	NoKill bool
	// BadExits says what follows when a rank exits with a status other than 0, before MPI_Init or after MPI_Finalize.
	BadExits ExitRule

	// ListStatuses prints the exit status of every rank when the job has ended.
	ListStatuses bool
	// StackTraces prints the ranks' stacks when SIGTERM ends the job, as a timeout does anyway.
	StackTraces bool
	// ReportState prints each rank's process and state when the job times out.
	ReportState bool
	// Observers are those that were asked for, such as --verify.
	Observers observe.Requests
}

// DefaultGrace is the Grace of a job that has not failed.
const DefaultGrace = 5 * time.Second

// An ExitRule is a launcher's treatment of a rank that fails without leaving its peers waiting in MPI.
type ExitRule uint8

// The rules.
const (
	EndJob      ExitRule = iota // the job ends, with that rank's status
	CombineBits                 // hydra's: the job goes on in silence, and its status is the bitwise OR of the ranks'
)
