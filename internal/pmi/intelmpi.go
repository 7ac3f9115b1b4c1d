package pmi

// Intel MPI speaks PMI-1 as MPICH does, but has settings of its own.

const (
	// intelMPISegments names the directory of its shared memory. A rank that is killed in MPI_Init
	// leaves a file there, under a random name.
	intelMPISegments = "I_MPI_SHM_FILE_PREFIX_4K"
	// intelMPIYields makes a waiting rank call sched_yield, as it does on a node that Intel's launcher oversubscribes.
	intelMPIYields = "I_MPI_THREAD_YIELD=2"
)

// intelMPILink is the prefix of the variables with which sites connect Intel MPI to srun. gorun removes them, since
// Intel's own launcher overrules them too.
var intelMPILink = []string{"I_MPI_PMI=", "I_MPI_PMI_LIBRARY="}
