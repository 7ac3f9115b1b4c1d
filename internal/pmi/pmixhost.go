package pmi

import (
	"fmt"
	"math"
	"path/filepath"
	"time"

	"gorun/internal/protocol"
	"gorun/placement"
	"gorun/pmixbind"
)

// pmixHost passes what PMIx's clients do on to the coordinator.
type pmixHost struct{ *Server }

// rankOf returns -1 for a process that is no rank, such as libpmix's server itself.
func (h pmixHost) rankOf(proc pmixbind.Proc) placement.RankID {
	n := h.namespace(proc.Namespace)
	if n == nil || int(proc.Rank) >= len(n.world.Members) {
		return -1
	}
	return n.world.First + placement.RankID(proc.Rank)
}

func (h pmixHost) Connected(proc pmixbind.Proc) { h.initialized(h.rankOf(proc)) }

func (h pmixHost) Finalized(proc pmixbind.Proc) { h.finalized(h.rankOf(proc)) }

func (h pmixHost) Aborted(proc pmixbind.Proc, code int, message string) {
	if message == "N/A" { // Open MPI 4's way of saying nothing
		message = ""
	}
	abort := protocol.Aborted{Rank: h.rankOf(proc), Code: code, Message: message}
	if n := h.namespace(proc.Namespace); n == nil || len(n.world.Hosts) == 1 || h.hasAborted.Swap(true) {
		h.config.Report(abort)
		return
	}
	// The rank exits once it has its answer. Its peers on other nodes then abort too, and must not be heard first.
	heard := make(chan struct{})
	abort.ID = h.newRequest(func([]byte, bool) { close(heard) })
	h.config.Report(abort)
	select {
	case <-heard:
	case <-time.After(abortPatience):
	}
}

// abortPatience is how long an aborting rank waits for a coordinator that may have been lost.
const abortPatience = 2 * time.Second

func (h pmixHost) Fence(procs []pmixbind.Proc, data []byte, reply pmixbind.Reply) {
	if !h.fenceAmong(procs, "", data, func(fence protocol.FenceDone) { reply(fence.Data, true) }) {
		reply(nil, false)
	}
}

func (h pmixHost) Group(id string, members []pmixbind.Proc, data []byte, reply func([]byte, uint64, bool)) {
	h.checkVersion.Do(func() {
		if file := otherLibpmix(members[0].Namespace); file != "" {
			h.config.Report(protocol.Unserved{
				Rank: -1, Request: "a request for a PMIx group through another version of libpmix than gorun's",
				Advice: fmt.Sprintf("put %s in LD_LIBRARY_PATH", filepath.Dir(file)),
			})
		}
	})
	// Open MPI keeps the low context ids for itself.
	done := func(fence protocol.FenceDone) { reply(fence.Data, math.MaxUint32+fence.Serial, true) }
	if !h.fenceAmong(members, id, data, done) {
		reply(nil, 0, false)
	}
}

func (h pmixHost) Log(proc pmixbind.Proc, entry pmixbind.LogEntry) {
	output := protocol.Output{Rank: h.rankOf(proc), Data: []byte(entry.Text)}
	if entry.Stderr {
		output.Stream = protocol.Stderr
	}
	h.config.Report(protocol.Log{Output: output, Topic: entry.Topic})
	h.Examine(output)
}

func (h pmixHost) Unserved(proc pmixbind.Proc, request string) {
	h.config.Report(protocol.Unserved{Rank: h.rankOf(proc), Request: "the request " + request})
}

func (h pmixHost) Fetch(proc pmixbind.Proc, reply pmixbind.Reply) {
	if nodes := h.nodesOf(proc); nodes != nil {
		h.config.Report(protocol.ModexRequest{ID: h.newRequest(reply), To: nodes[0], Proc: proc})
	} else {
		reply(nil, false)
	}
}

func (h pmixHost) Spawn(parent pmixbind.Proc, apps []pmixbind.App, reply pmixbind.Reply) {
	h.config.Report(protocol.Spawn{ID: h.newRequest(reply), Parent: h.rankOf(parent), Apps: apps})
}

func (h pmixHost) Publish(records []pmixbind.Record, reply pmixbind.Reply) {
	h.config.Report(protocol.Publish{ID: h.newRequest(reply), Records: records})
}

func (h pmixHost) Lookup(keys []string, wait time.Duration, reply pmixbind.Reply) {
	h.config.Report(protocol.Lookup{ID: h.newRequest(reply), Keys: keys, Wait: wait})
}

func (h pmixHost) Unpublish(keys []string, reply pmixbind.Reply) {
	h.config.Report(protocol.Unpublish{ID: h.newRequest(reply), Keys: keys})
}
