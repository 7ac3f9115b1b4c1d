// Package program describes what ranks run. The same type is used all the way from the command line to the fork.
package program

// A Program is what some of a job's ranks run.
type Program struct {
	// Args starts with the program's name, which is looked up in Env's PATH and then in Dir.
	Args []string
	// Env is the whole environment, to which each rank's own variables are added.
	Env []string
	// Keep names variables that reach other hosts unchanged. Variables that describe this host, such as HOSTNAME and
	// DISPLAY, are otherwise replaced by each host's own.
	Keep []string
	// Dir is the working directory. Empty means the current one.
	Dir string
	// Wrap is a command to put before Args, such as a profiler. In its words, {rank}, {local_rank},
	// {host}, {cpus} and {likwid_cpus} stand for each rank's own values, and {size} and {first_host} for the job's.
	Wrap []string
	// NoGuard leaves the program with whatever mask and OpenMP settings a wrapper hands it. Otherwise libgorun.so
	// restores the rank's own; where that library is not loaded, the calling executable is run again behind the wrapper
	// to restore them.
	NoGuard bool
	// NoPreload loads nothing of gorun's into the program.
	NoPreload bool
	// NoMPITuning tells the MPI library nothing about which hardware is absent.
	NoMPITuning bool
	// Lend asks the planner for groups of ranks that lend each other their cores. It is the same throughout a job.
	Lend bool
	// Roles, if any, give each rank a command of its own, as srun's --multi-prog does. Args is then rank 0's command.
	Roles []Role
}
