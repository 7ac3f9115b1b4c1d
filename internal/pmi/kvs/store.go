package kvs

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// The longest name of a store, key and value, in bytes. Other launchers have the same limits.
const (
	MaxName  = 256
	MaxKey   = 64
	MaxValue = 1024
	// maxKeysPerRank bounds the store. MPICH puts a handful.
	maxKeysPerRank = 1 << 16
)

// The texts of the package's errors have no blanks, so that PMI-1 can carry them.
var (
	errBadEntry    = errors.New("bad_key_or_value")
	errTooManyKeys = errors.New("too_many_keys")
)

// Put stores a value, which other nodes see after the next barrier. A key may be written again, because a rank may run
// several MPI programs in turn, which use the same keys.
func (c *Client) Put(key, value string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.store(c.values, key, value); err != nil {
		return err
	}
	c.unshared[strings.Clone(key)] = true
	return nil
}

func (c *Client) store(values map[string]string, key, value string) error {
	if key == "" || len(key) > MaxKey || len(value) > MaxValue || strings.Contains(key+value, separator) {
		return errBadEntry
	}
	if _, exists := values[key]; !exists {
		if c.keys == maxKeysPerRank {
			return errTooManyKeys
		}
		c.keys++
	}
	values[strings.Clone(key)] = strings.Clone(value) // or they would keep the whole request in memory
	c.Host.Stored(value)
	return nil
}

// Get finds a value that a local rank has put, or that any rank put before the last barrier.
func (w *World) Get(key string) (value string, found bool) {
	if key == "PMI_hwloc_xmlfile" && w.TopologyFile != nil {
		value = w.TopologyFile()
		return value, value != ""
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if key == "PMI_dead_processes" {
		return w.deadRanks(), len(w.dead) > 0
	}
	value, found = w.values[key]
	return value, found
}

// deadRanks returns a list such as "1,4-6".
func (w *World) deadRanks() string {
	var list []byte
	for _, rank := range slices.Sorted(maps.Keys(w.dead)) {
		switch {
		case !w.dead[rank-1]:
			list = fmt.Appendf(list, ",%d", rank)
		case !w.dead[rank+1]:
			list = fmt.Appendf(list, "-%d", rank)
		}
	}
	return strings.TrimPrefix(string(list), ",")
}

// PutOnNode stores a value for the local ranks alone.
func (c *Client) PutOnNode(key, value string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.nodeChanged)
	c.nodeChanged = make(chan struct{})
	return c.store(c.nodeValues, key, value)
}

// GetOnNode finds what PutOnNode has stored. If wait is set, it waits until the key is there or the world closes.
func (w *World) GetOnNode(key string, wait bool) (string, bool) {
	for {
		w.mu.Lock()
		value, found := w.nodeValues[key]
		changed := w.nodeChanged
		w.mu.Unlock()
		if found || !wait || !w.await(changed) {
			return value, found
		}
	}
}
