package kvs

import (
	"errors"
	"fmt"
	"strings"

	"gorun/placement"
)

// separator ends each key and value in a fence's data. No C string holds it.
const separator = "\x00"

var errInBarrier = errors.New("already_in_barrier")

type barrier struct {
	awaited  map[placement.RankID]bool // the local ranks that have not entered yet
	released chan struct{}
}

// Barrier enters the rank into a barrier. It returns at once, so that the rank can still abort, and calls done, on
// another goroutine, once every living rank of the world has entered.
func (c *Client) Barrier(done func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.barrier == nil {
		c.barrier = &barrier{awaited: map[placement.RankID]bool{}, released: make(chan struct{})}
		for _, rank := range c.Local {
			if !c.dead[rank] {
				c.barrier.awaited[rank] = true
			}
		}
	} else if !c.barrier.awaited[c.Rank] {
		return errInBarrier
	}
	released := c.barrier.released
	go func() {
		if c.await(released) {
			done()
		}
	}()
	c.stopAwaiting(c.Rank)
	return nil
}

// Died notes that a rank, on any node, has died and that the job goes on without it. Barriers no longer wait for it.
func (w *World) Died(rank placement.RankID) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.dead[rank] = true
	if w.barrier != nil {
		w.stopAwaiting(rank)
	}
}

func (w *World) stopAwaiting(rank placement.RankID) {
	b := w.barrier
	delete(b.awaited, rank)
	if len(b.awaited) > 0 {
		return
	}
	w.barrier = nil
	defer clear(w.unshared)
	if len(w.Local) == len(w.Nodes) {
		close(b.released)
		return
	}
	var puts []byte
	for key := range w.unshared {
		puts = append(puts, key+separator+w.values[key]+separator...)
	}
	w.Host.Fence(puts, func(all []byte) {
		w.merge(string(all))
		close(b.released)
	})
}

func (w *World) merge(puts string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for puts != "" {
		var key string
		key, puts, _ = strings.Cut(puts, separator)
		w.values[key], puts, _ = strings.Cut(puts, separator)
	}
}

// Ring is a Barrier in which each rank passes a value to the rank before it and the one after it.
func (c *Client) Ring(value string, done func(left, right string)) error {
	// Two sets of keys take turns, because a rank may enter the next ring while another still reads this one's values.
	c.rings++
	turn, size := c.rings%2, len(c.Nodes)
	key := func(offset int) string { return fmt.Sprintf("PMI_ring_%d_%d", turn, (int(c.Rank)+size+offset)%size) }
	if err := c.Put(key(0), value); err != nil {
		return err
	}
	return c.Barrier(func() {
		left, _ := c.Get(key(-1))
		right, _ := c.Get(key(1))
		done(left, right)
	})
}
