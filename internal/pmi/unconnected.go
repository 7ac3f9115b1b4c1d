package pmi

import (
	"bytes"
	"slices"

	"gorun/internal/protocol"
)

// This file notices a program that cannot reach the server or its peers. Behind a wrapper or in a container, the only
// trace of that is what the program's MPI library prints.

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
	// libgorun.so prevents these two where it sees the rank enter its namespace.
	forbiddenPeer = complaint{
		texts: []string{"process_vm_readv failed (errno 1)", "process_vm_readv(pid=", "open(file_name=/proc/"},
		why: "may not read the memory of its node's other ranks, as in a rootless container; add " +
			"-x MPIR_CVAR_CH4_CMA_ENABLE=0 -x UCX_MODULES=^cma -x UCX_POSIX_USE_PROC_LINK=n " +
			"-x UCX_TCP_PUT_ENABLE=n",
	}
	forbiddenVaderPeer = complaint{
		texts: []string{"not available due to different user namespaces"},
		why: "may not read the memory of its node's other ranks, and Open MPI 4 can hang on that; " +
			"add -x OMPI_MCA_btl_vader_single_copy_mechanism=emulated",
	}
	lateUCXCache = complaint{
		texts: []string{"could not create UCP registration cache: Unsupported"},
		why:   "asks for UCX's registration cache after UCX was loaded without it; add --no-mpi-tuning",
	}
	privateSegments = complaint{
		texts: []string{
			"whether or not " + segmentDirPrefix, "input file `" + segmentDirPrefix, "MPIDU_Init_shm_init(",
		},
		why: "does not see the /dev/shm of its node's other ranks; " +
			"give its container the host's, as with Apptainer's --bind /dev",
	}
)

// Examine tells the user what to do if a piece of a rank's output shows that a program has failed to connect. It may be
// called from any goroutine.
func (s *Server) Examine(piece protocol.Output) {
	l := s.links.of(piece.Rank)
	if l == nil || l.examined.Load() >= maxExamined {
		return
	}
	l.examined.Add(int64(len(piece.Data)))
	possible := []complaint{forbiddenPeer, forbiddenVaderPeer, privateSegments, lateUCXCache}
	switch {
	case l.inMPI.Load(): // the rank has reached the server, so a failure to do so is its child's
	case l.byPort:
		possible = append(possible, unreachablePort)
	default:
		possible = append(possible, lostDescriptor)
	}
	for _, c := range possible {
		if slices.ContainsFunc(c.texts, func(text string) bool { return bytes.Contains(piece.Data, []byte(text)) }) {
			l.examined.Store(maxExamined)
			l.report(protocol.Unconnected{Rank: l.rank, Why: c.why})
			return
		}
	}
}
