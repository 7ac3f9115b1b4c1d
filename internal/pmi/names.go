package pmi

import (
	"slices"

	"gorun/internal/protocol"
	"gorun/pmixbind"
)

// maxPublished bounds the bytes of all of a job's records. A port's name has a few hundred.
const maxPublished = 64 << 20

// nameService is a job's name service, by which MPI processes find each other's ports.
type nameService struct {
	reply   func(protocol.Reply)
	records map[string]pmixbind.Record
	size    int
	waiting []protocol.Lookup
}

// newNameService returns an empty name service, which answers each request through reply.
func newNameService(reply func(protocol.Reply)) *nameService {
	return &nameService{reply: reply, records: map[string]pmixbind.Record{}}
}

// publish adds all the records or none.
func (n *nameService) publish(request protocol.Publish) {
	size := n.size
	for _, record := range request.Records {
		size += len(record.Data)
		if n.has(record.Key) || size > maxPublished {
			n.reply(protocol.Reply{ID: request.ID, Failed: true})
			return
		}
	}
	n.size = size
	for _, record := range request.Records {
		n.records[record.Key] = record
	}
	n.reply(protocol.Reply{ID: request.ID})
	n.answerLookups()
}

// unpublish removes records.
func (n *nameService) unpublish(request protocol.Unpublish) {
	n.reply(protocol.Reply{ID: request.ID, Failed: !slices.ContainsFunc(request.Keys, n.has)})
	for _, key := range request.Keys {
		n.remove(key)
	}
}

// lookup answers once every key is published or, if the request may wait, expire is called for it.
func (n *nameService) lookup(request protocol.Lookup) {
	n.waiting = append(n.waiting, request)
	n.answerLookups()
}

// expire ends the wait of a lookup, if it is still waiting.
func (n *nameService) expire(id protocol.RequestID) {
	for i := range n.waiting {
		if n.waiting[i].ID == id {
			n.waiting[i].Wait = 0
		}
	}
	n.answerLookups()
}

func (n *nameService) has(key string) bool {
	_, found := n.records[key]
	return found
}

func (n *nameService) remove(key string) {
	n.size -= len(n.records[key].Data)
	delete(n.records, key)
}

func (n *nameService) answerLookups() {
	n.waiting = slices.DeleteFunc(n.waiting, func(lookup protocol.Lookup) (answered bool) {
		if lookup.Wait > 0 && slices.ContainsFunc(lookup.Keys, func(key string) bool { return !n.has(key) }) {
			return false
		}
		var data []byte
		for _, key := range lookup.Keys {
			data = append(data, n.records[key].Data...)
			if n.records[key].Once {
				n.remove(key)
			}
		}
		n.reply(protocol.Reply{ID: lookup.ID, Data: data, Failed: data == nil})
		return true
	})
}
