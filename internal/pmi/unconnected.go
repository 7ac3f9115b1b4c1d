package pmi

import (
	"bytes"

	"gorun/internal/protocol"
)

// This file notices a program that cannot reach the server. Behind a wrapper or in a container, the only trace of that
// is what the program's MPI library prints.

// maxExamined is how many bytes of a rank's output are searched, so that a job with much output pays next to nothing.
const maxExamined = 1 << 20

// A complaint is what the libraries print about one failure, in their several versions, and what the user is told.
type complaint struct {
	texts []string
	why   string
}

var (
	lostDescriptor = complaint{
		// The later ones remain if the descriptor's number has gone to a file that can be written.
		texts: []string{"buf=:cmd=init pmi_version=", "PMI_Init returned -1", "PMI_Get_appnum returned -1"},
		why:   "cannot start MPI, since its descriptor PMI_FD has been closed, as podman and Python do; add -pmi-port",
	}
	unreachablePort = complaint{
		texts: []string{"connect failed with ", "Unable to connect to 127.0.0.1"},
		why: "cannot start MPI, since it does not reach the PMI_PORT on its host's loopback; " +
			"give it the host's network, as with podman's --network=host",
	}
)

// Examine tells the user what to do if a piece of a rank's output shows that a program has failed to connect. A rank
// that is in MPI has connected, so such a failure is its child's. Examine may be called from any goroutine.
func (s *Server) Examine(piece protocol.Output) {
	l := s.links.of(piece.Rank)
	if l == nil || l.inMPI.Load() || l.examined.Load() >= maxExamined {
		return
	}
	l.examined.Add(int64(len(piece.Data)))
	expected := lostDescriptor
	if l.byPort {
		expected = unreachablePort
	}
	for _, text := range expected.texts {
		if bytes.Contains(piece.Data, []byte(text)) {
			l.examined.Store(maxExamined)
			l.report(protocol.Unconnected{Rank: l.rank, Why: expected.why})
			return
		}
	}
}
