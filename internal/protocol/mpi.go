package protocol

import (
	"time"

	"gorun/placement"
	"gorun/pmixbind"
)

// This file holds the messages that serve MPI libraries.

// World describes the ranks that were started together. It is the same on every node.
type World struct {
	Name    string   // the PMIx namespace
	Hosts   []string // by node, as each agent was told its own
	Members Members
	// First is the job's number for the world's rank 0. Those of a spawned world follow all earlier ones.
	First placement.RankID
	// Universe is how many processes there would be room for. With NoUniverse, PMI does not tell.
	Universe   int
	NoUniverse bool
	// PMIPort says that the ranks get PMI_PORT in place of PMI_FD.
	PMIPort bool
	// FaultTolerant says that the job goes on when a rank dies.
	FaultTolerant bool
	// Parent is the rank that spawned the world, if First is not 0.
	Parent placement.RankID
	// Values are what the parent of a spawned world has put in its PMI key-value store.
	Values map[string]string
}

// Initialized says that a rank has called MPI_Init. It does so once for each MPI program that it runs.
type Initialized struct{ Rank placement.RankID }

// Finalized says that a rank has called MPI_Finalize.
type Finalized struct{ Rank placement.RankID }

// Aborted says that a rank has called MPI_Abort, with any number as the code and perhaps a message.
type Aborted struct {
	Rank    placement.RankID
	Code    int
	Message string
	// ID, unless it is zero, asks for a Reply as soon as the abort has been heard of.
	ID RequestID
}

// Unserved says that a rank has made a request that gorun refused, because it does not serve its kind.
type Unserved struct {
	Rank    placement.RankID // -1 if unknown
	Request string           // such as "the PMI-1 request get_ranks2hosts"
	Advice  string           // may be empty
}

// Unconnected says that one of a rank's programs has failed to connect to PMI, or to its peers.
type Unconnected struct {
	Rank placement.RankID
	Why  string // follows the rank's name in a sentence, and says what to do
}

// Log is text that a rank's MPI library has given its launcher to print.
type Log struct {
	Output
	// Topic is set for a help text, of which the user needs only one copy.
	Topic string
}

// Died tells every agent that a rank has failed, and that the job goes on without it.
type Died struct{ Rank placement.RankID }

// Fence is a node's part of a fence or barrier that spans so many nodes. Fences with one key complete in order.
type Fence struct {
	Key   string
	Nodes int
	// Among lists those nodes, if the job is fault tolerant and so their number may fall.
	Among []placement.NodeID
	Data  []byte
}

// FenceDone holds what all the nodes of a Fence brought.
type FenceDone struct {
	Key  string
	Data []byte
	// Serial counts the job's fences from 1.
	Serial uint64
}

// A RequestID names a request that a Reply is to answer.
type RequestID struct {
	Node   placement.NodeID // that asked
	Serial uint64
}

// Reply answers a request. The coordinator passes on one from an agent.
type Reply struct {
	ID     RequestID
	Data   []byte
	Failed bool
}

// ModexRequest asks the node of a process for the addresses that it has published. The coordinator passes it on.
type ModexRequest struct {
	ID   RequestID
	To   placement.NodeID
	Proc pmixbind.Proc
}

// Spawn requests more ranks. The reply's data is the name of their World.
type Spawn struct {
	ID     RequestID
	Parent placement.RankID
	Apps   []pmixbind.App
	Values map[string]string // for World.Values
}

// PathHint is the hint of a spawned program that lists directories to search ahead of PATH.
const PathHint = "path"

// Publish adds records to the job's name service.
type Publish struct {
	ID      RequestID
	Records []pmixbind.Record
}

// Lookup requests records from the name service, and may wait so long for them.
type Lookup struct {
	ID   RequestID
	Keys []string
	Wait time.Duration
}

// Unpublish removes records from the name service.
type Unpublish struct {
	ID   RequestID
	Keys []string
}

func (Initialized) event()  {}
func (Finalized) event()    {}
func (Aborted) event()      {}
func (Fence) event()        {}
func (Reply) event()        {}
func (ModexRequest) event() {}
func (Log) event()          {}
func (Unserved) event()     {}
func (Unconnected) event()  {}
func (Spawn) event()        {}
func (Publish) event()      {}
func (Lookup) event()       {}
func (Unpublish) event()    {}

func (Died) command()         {}
func (FenceDone) command()    {}
func (Reply) command()        {}
func (ModexRequest) command() {}
