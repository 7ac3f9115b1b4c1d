package launcher

import (
	"io"
	"os"
	"time"

	"gorun/internal/observe"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A Job is a plan, the programs that its ranks run, and their connections to the caller.
type Job struct {
	// Plan must have been made from the cluster's Nodes, in their order.
	Plan *placement.Plan
	// Programs is indexed by placement.AppID.
	Programs []Program
	// OpenMP is indexed by rank. Nil leaves the OpenMP variables alone.
	OpenMP []omp.Settings

	// UniverseSize is MPI_UNIVERSE_SIZE. The default is the nodes' slots, or the ranks if they are more.
	// Ranks that the job spawns are numbered after the plan's, in messages, labels and reports.
	UniverseSize int

	// Stdin goes to StdinRank. The other ranks, and all if it is nil, read end of file.
	// A Read that is blocked when the job ends outlasts Run.
	Stdin     io.Reader
	StdinRank placement.RankID
	// Stdout and Stderr get the ranks' output in whole lines; nil discards it. They may be the
	// same writer. Ranks wait while a Write does, and a failed Write ends the job. A Write that
	// stays blocked after an interrupt or Timeout outlasts Run.
	Stdout, Stderr io.Writer
	// Label, if set, returns a prefix for the lines that a rank has just written.
	// It may be called for both streams at once.
	Label func(rank placement.RankID, stderr bool) string
	// OutputDir, if set, gets a copy of each rank's output, as 1/rank.N/stdout and stderr.
	OutputDir string

	// Signals are passed on to the ranks. SIGTSTP stops them and then the calling process, until SIGCONT.
	// SIGINT, SIGTERM, SIGHUP and SIGQUIT also end the job, and a second one kills it.
	Signals <-chan os.Signal
	// Grace is how long ranks have to exit once told to. Zero means five seconds, or two after a failure, and a
	// negative value means no time. When Slurm itself signals the ranks, zero leaves the killing to Slurm.
	Grace time.Duration
	// Timeout, if set, ends the job after so long, with status 124.
	Timeout time.Duration
	// NoKill lets the job go on when a rank dies or a node is lost, and has the survivors told. The job then
	// has the status of the first survivor that exits with one other than 0, or that of the first dead rank if no rank
	// survives.
	NoKill bool

	// Verify samples the mask of every thread while the job runs, and gives the verdict to Notice.
	// If the ranks succeed but a thread was misplaced, Run returns an *Error with status 123.
	Verify bool
	// VerifyReport, if set, implies Verify and gets the findings as JSON, however the ranks end.
	VerifyReport io.Writer
	// Summary, if set, has the ranks measured, and is called with the result however they end.
	// It is called on the same goroutine as Started.
	Summary func(Summary)

	// Started, if set, is called for each of the plan's ranks in order, with its mask as read from the kernel.
	// It is called on Run's goroutine, or one that Start makes, and perhaps during a Write.
	Started func(rank placement.RankID, mask cpuset.CPUs)
	// Notice, if set, is told what the launcher does on its own account, on another goroutine.
	Notice func(message string)
	// Warning, if set, is told of compromises in the same way. Otherwise Notice is, after "warning: ".
	Warning func(message string)
}

// A Program is what some of a job's ranks run.
type Program struct {
	// Args starts with the program's name, which is looked up in Env's PATH and then in Dir.
	Args []string
	// Env is the whole environment, to which each rank's own variables are added.
	Env []string
	// Keep names variables that other hosts get as they are. Otherwise those that describe this
	// host, such as HOSTNAME and DISPLAY, are replaced by each host's own.
	Keep []string
	// Dir is the working directory. Empty means the current one.
	Dir string
	// Wrap is a command to put before Args, such as a profiler. In its words, {rank}, {local_rank},
	// {host}, {cpus} and {likwid_cpus} stand for each rank's own values, and {size} and {first_host} for the job's.
	Wrap []string
	// NoGuard leaves the program with whatever mask and OpenMP settings a wrapper hands it.
	NoGuard bool
	// NoPreload keeps out libgorun.so, which is otherwise loaded from beside the executable or from ../lib/gorun.
	NoPreload bool
	// NoMPITuning tells the MPI library nothing about which hardware the nodes lack, so that it searches for itself.
	NoMPITuning bool
}

// A Summary says how busy a job's ranks kept their CPUs, how much memory they held, and what they wasted.
type Summary struct{ conclusion observe.Conclusion }

// WriteText writes what --summary prints, in plain ASCII or for a terminal of 256 colours.
func (s Summary) WriteText(w io.Writer, coloured bool) error {
	return s.conclusion.WriteText(w, coloured)
}

// WriteJSON writes what --summary-report saves.
func (s Summary) WriteJSON(w io.Writer) error { return s.conclusion.WriteJSON(w) }
