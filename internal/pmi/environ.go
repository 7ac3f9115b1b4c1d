package pmi

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"strings"

	"gorun/internal/rank/setup"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// launcherPrefixes start the variables by which a launcher describes its job to Open MPI or MPICH.
// Inherited ones belong to another job. pmixbind removes the inherited variables of PMIx itself.
var launcherPrefixes = append([]string{
	"PMI_FD=", "PMI_PORT=", "PMI_ID=", "PMI_RANK=", "PMI_SIZE=", "PMI_JOBID=", "PMI_SPAWNED=",
	"MPI_LOCALRANKID=", "MPI_LOCALNRANKS=",
	"OMPI_COMM_WORLD_", "OMPI_UNIVERSE_SIZE=", "OMPI_PARENT_PORT=", "OMPI_NUM_APP_CTX=",
	"OMPI_APP_CTX_NUM_PROCS=", "OMPI_FIRST_RANKS=", "OMPI_COMMAND=", "OMPI_ARGV=", "OMPI_FILE_LOCATION=",
	"OMPI_MCA_orte_launch=", "OMPI_MCA_orte_hnp_uri=", "OMPI_MCA_orte_local_daemon_uri=", "OMPI_MCA_orte_app_num=",
	"OMPI_MCA_orte_num_nodes=", "OMPI_MCA_orte_top_session_dir=", "OMPI_MCA_orte_jobfam_session_dir=",
}, environ.OpenMPILink...)

func isStale(variable string) bool {
	return namesSegmentDir(variable) || environ.StartsWith(variable, launcherPrefixes...) ||
		environ.StartsWith(variable, intelMPILink...)
}

// environ returns a rank's environment, apart from what PMIx adds.
func (n *Namespace) environ(rank placement.RankID, inherited []string) []string {
	env := environ.Without(inherited, func(variable string) bool {
		return isStale(variable) && (n.world.First == 0 || !strings.HasPrefix(variable, "OMPI_PARENT_PORT="))
	})
	return append(environ.Default(env, n.defaults...), n.identity(rank)...)
}

// defaults are the settings that the user's own value overrides.
func (s *Server) defaults(oversubscribed bool) []string {
	// MPICH 5 refuses to choose when it finds both protocols.
	settings := append(s.segments.variables(), "MPIR_CVAR_PMI_VERSION=1")
	// The PSM libraries want a key that is the same throughout a job.
	key := fnv.New128a()
	key.Write([]byte(s.firstWorld))
	sum := key.Sum(nil)
	settings = append(settings, fmt.Sprintf("OMPI_MCA_orte_precondition_transports=%x-%x", sum[:8], sum[8:]))
	if oversubscribed {
		// Open MPI 5 learns this through PMIx. MPICH before 4.3 has no such setting.
		settings = append(settings, "OMPI_MCA_mpi_oversubscribe=1", "MPIR_CVAR_CH4_PROGRESS_THROTTLE=1", intelMPIYields)
	}
	return settings
}

// identity tells the libraries, wrapper scripts and profilers which rank this is.
func (n *Namespace) identity(rank placement.RankID) []string {
	size := len(n.world.Members)
	position := setup.Position{Rank: int(rank), Size: size, LocalRank: n.localRanks[rank], LocalSize: len(n.localRanks)}
	variables := append(position.AsMpirunTells(),
		fmt.Sprint("PMI_RANK=", rank),
		fmt.Sprint("PMI_SIZE=", size),
		fmt.Sprint("OMPI_UNIVERSE_SIZE=", cmp.Or(n.world.Universe, size)),
		"OMPI_MCA_schizo=ompi", // or Open MPI 4 ignores PMIx, and each rank is a world of its own
	)
	if n.world.First > 0 {
		variables = append(variables, "PMI_SPAWNED=1")
	}
	return variables
}
