package options

import (
	"gorun/internal/hostlist"
	"gorun/internal/lists"
)

// This file has the work on lists of hosts that a job does once, and not once for each of the thousands of programs
// that may share a list. Nothing may therefore change such a list in place.

// A ListID stands for a list of hosts in a key of Once.
type ListID = lists.ID[hostlist.Entry]

// Once returns what work gave for an equal key earlier in the making of this job, or else calls it. The key must hold
// all that the result depends on, in a type that no other caller uses.
func Once[K comparable, V any](j *JobDraft, key K, work func() V) V {
	if j.done == nil {
		j.done = lists.Memo[any, any]{}
	}
	value, _ := j.done.Get(key, func() any { return work() }).(V) // a nil error has no type
	return value
}

// TryOnce is Once for work that can fail.
func TryOnce[K comparable, V any](j *JobDraft, key K, work func() (V, error)) (V, error) {
	return Once(j, key, func() func() (V, error) {
		value, err := work()
		return func() (V, error) { return value, err }
	})()
}

// Sum is hostlist.Sum. The caller must not change the result.
func (j *JobDraft) Sum(mentions []hostlist.Entry, loneSlots int) *hostlist.Set {
	type key struct {
		mentions  ListID
		loneSlots int
	}
	return Once(j, key{lists.IDOf(mentions), loneSlots}, func() *hostlist.Set {
		return hostlist.Sum(mentions, loneSlots)
	})
}

// Missing returns the first of the wanted hosts that is not among the hosts, or "" if there is none.
func (j *JobDraft) Missing(hosts, wanted []hostlist.Entry) string {
	type key struct{ hosts, wanted ListID }
	return Once(j, key{lists.IDOf(hosts), lists.IDOf(wanted)}, func() string {
		set := j.Sum(hosts, 0)
		for _, host := range wanted {
			if !set.Has(host.Name) {
				return host.Name
			}
		}
		return ""
	})
}
