package pmi

import (
	"gorun/internal/protocol"
	"gorun/placement"
)

// faultTolerance makes the MPI libraries return an error for a dead rank, where they would abort.
var faultTolerance = []string{"OMPI_MCA_mpi_ft_enable=1", "MPIR_CVAR_ENABLE_FT=1"}

// Died tells the local ranks of another's death.
func (s *Server) Died(death protocol.Died) error {
	s.dead.Store(death.Rank, true)
	n, proc := s.procOf(death.Rank)
	n.pmi.Died(placement.RankID(proc.Rank))
	return s.pmix.NotifyDeath(proc)
}

func (s *Server) isDead(rank placement.RankID) bool {
	_, dead := s.dead.Load(rank)
	return dead
}
