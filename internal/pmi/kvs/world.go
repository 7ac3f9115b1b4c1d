// Package kvs holds what PMI-1 and PMI-2 share: a world's key-value store and its barriers, as one
// node sees them. Ranks have their numbers within the world. All methods may be called concurrently.
package kvs

import (
	"cmp"
	"maps"
	"sync"

	"gorun/placement"
)

// NoUniverse is the size for which MPICH leaves MPI_UNIVERSE_SIZE unset.
const NoUniverse = -1

// Config describes a world.
type Config struct {
	Name   string
	Parent string             // the name of the world that spawned it, if any
	Nodes  []placement.NodeID // by rank
	Apps   []placement.AppID  // by rank
	Local  []placement.RankID // the ranks on this node, in order
	// Universe is how many ranks there is room for, or NoUniverse. The default is the world's size.
	Universe int
	// Values are in the store from the start.
	Values map[string]string
	// TopologyFile, if set, returns the path of the node's topology in hwloc's XML, or "". It may take a while.
	TopologyFile func() string
}

// A Spawn is a request for a new world.
type Spawn struct {
	Programs []Program
	Values   map[string]string // become the new world's Config.Values
}

// A Program is one of the commands that a Spawn starts, with its number of ranks and its MPI_Info.
type Program struct {
	Args  []string
	Count int
	Info  map[string]string
}

// A Host is told what the ranks do, and serves the requests that involve more than one node.
type Host interface {
	Initialized(placement.RankID)
	Finalized(placement.RankID)
	Aborted(rank placement.RankID, code int, message string)
	// Unserved is told of a request that gorun does not support, or cannot read.
	Unserved(rank placement.RankID, request string)
	// Stored is told each value that a rank puts, since some name shared-memory files that may need removing.
	Stored(value string)
	// Fence returns at once. Later, it calls done with the puts of all the world's nodes, joined.
	Fence(puts []byte, done func(all []byte))

	// The methods below block until they have their result.
	Spawn(parent placement.RankID, spawn Spawn) (world string, ok bool)
	Publish(name, port string) bool
	Lookup(name string) (port string, ok bool)
	Unpublish(name string) bool
}

// A World is the state that a node's ranks share.
type World struct {
	Config
	Host   Host
	closed <-chan struct{}

	mu       sync.Mutex
	values   map[string]string
	unshared map[string]bool // keys put since the last barrier
	// nodeValues never leave the node. nodeChanged is closed and replaced when one is put.
	nodeValues  map[string]string
	nodeChanged chan struct{}
	dead        map[placement.RankID]bool
	barrier     *barrier // nil until a rank enters one
}

// NewWorld returns a world whose ranks have not started. Once the channel closed is closed, every wait in it ends.
func NewWorld(config Config, host Host, closed <-chan struct{}) *World {
	config.Universe = cmp.Or(config.Universe, len(config.Nodes))
	w := &World{
		Config: config, Host: host, closed: closed,
		values: map[string]string{}, unshared: map[string]bool{}, dead: map[placement.RankID]bool{},
		nodeValues: map[string]string{}, nodeChanged: make(chan struct{}),
	}
	maps.Copy(w.values, config.Values)
	// Without the mapping MPICH compares host names, which is slower but right.
	if mapping := processMapping(config.Nodes); len(mapping) <= maxMapping {
		w.values["PMI_process_mapping"] = mapping
	}
	return w
}

// A Client is one rank's use of a World.
type Client struct {
	*World
	Rank placement.RankID

	keys, rings int // how many keys the rank has added, and how many rings it has entered
}

// Client returns a local rank's client. It must be called only once for each rank.
func (w *World) Client(rank placement.RankID) *Client { return &Client{World: w, Rank: rank} }

// await waits for an event, and reports false if the world closes first.
func (w *World) await(event <-chan struct{}) bool {
	select {
	case <-event:
		return true
	case <-w.closed:
		return false
	}
}
