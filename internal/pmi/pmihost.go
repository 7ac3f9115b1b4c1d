package pmi

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"gorun/internal/pmi/kvs"
	"gorun/internal/protocol"
	"gorun/placement"
	"gorun/pmixbind"
)

// pmiNamePrefix keeps PMI's published names apart from those of PMIx, whose data only libpmix can read.
const pmiNamePrefix = "pmi\x00"

// pmiHost passes what the clients of PMI-1 and PMI-2 do on to the coordinator.
type pmiHost struct{ *Namespace }

func (h pmiHost) Initialized(rank placement.RankID) { h.server.initialized(h.world.First + rank) }

func (h pmiHost) Finalized(rank placement.RankID) { h.server.finalized(h.world.First + rank) }

func (h pmiHost) Aborted(rank placement.RankID, code int, message string) {
	h.server.config.Report(protocol.Aborted{Rank: h.world.First + rank, Code: code, Message: message})
}

func (h pmiHost) Unserved(rank placement.RankID, request string) {
	h.server.config.Report(protocol.Unserved{Rank: h.world.First + rank, Request: request})
}

func (h pmiHost) Stored(value string) {
	h.pmi.mu.Lock()
	defer h.pmi.mu.Unlock()
	if path, ok := publishedSegment(value); ok && !slices.Contains(h.pmi.segments, path) {
		h.pmi.segments = append(h.pmi.segments, path)
		h.server.config.Leftovers(path)
	}
}

func (h pmiHost) Fence(puts []byte, done func(all []byte)) {
	everyone := []pmixbind.Proc{{Namespace: h.world.Name, Rank: pmixbind.AllRanks}}
	h.server.fenceAmong(everyone, "PMI", puts, func(fence protocol.FenceDone) { done(fence.Data) })
}

func (h pmiHost) Spawn(parent placement.RankID, spawn kvs.Spawn) (world string, ok bool) {
	request := protocol.Spawn{Parent: h.world.First + parent, Values: spawn.Values}
	for _, program := range spawn.Programs {
		request.Apps = append(request.Apps, spawnedApp(program))
	}
	return h.ask(func(id protocol.RequestID) protocol.Event {
		request.ID = id
		return request
	})
}

// spawnedApp translates the MPI_Info keys that MPICH's launcher obeys into their names in PMIx.
func spawnedApp(program kvs.Program) pmixbind.App {
	info := program.Info
	hints := map[string]string{"pmix.host": cmp.Or(info["host"], info["hosts"]), protocol.PathHint: info["path"]}
	if file := info["hostfile"]; file != "" {
		hints["pmix.hostfile"] = file
	}
	args := slices.Clone(program.Args)
	// PATH is never searched for a name with a slash, but MPICH's launcher puts the "path" key before any name.
	if dir := info["path"]; len(filepath.SplitList(dir)) == 1 && strings.Index(args[0], "/") > 0 {
		args[0] = dir + "/" + args[0]
	}
	return pmixbind.App{Args: args, Count: program.Count, Dir: info["wdir"], Hints: hints}
}

func (h pmiHost) Publish(name, port string) bool {
	records := []pmixbind.Record{{Key: pmiNamePrefix + name, Data: []byte(port)}}
	_, ok := h.ask(func(id protocol.RequestID) protocol.Event { return protocol.Publish{ID: id, Records: records} })
	return ok
}

func (h pmiHost) Lookup(name string) (port string, ok bool) {
	keys := []string{pmiNamePrefix + name}
	return h.ask(func(id protocol.RequestID) protocol.Event { return protocol.Lookup{ID: id, Keys: keys} })
}

func (h pmiHost) Unpublish(name string) bool {
	keys := []string{pmiNamePrefix + name}
	_, ok := h.ask(func(id protocol.RequestID) protocol.Event { return protocol.Unpublish{ID: id, Keys: keys} })
	return ok
}

// ask waits for the coordinator's reply to a request, or for the job's end.
func (h pmiHost) ask(request func(protocol.RequestID) protocol.Event) (data string, ok bool) {
	replies := make(chan protocol.Reply, 1)
	id := h.server.newRequest(func(data []byte, ok bool) { replies <- protocol.Reply{Data: data, Failed: !ok} })
	h.server.config.Report(request(id))
	select {
	case reply := <-replies:
		return string(reply.Data), !reply.Failed
	case <-h.server.links.open.Done():
		return "", false
	}
}
