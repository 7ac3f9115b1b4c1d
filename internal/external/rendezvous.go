package external

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"slices"
	"syscall"
	"time"

	"gorun/internal/sys/environ"
)

// A rendezvous is how a node's ranks learn of each other. The first rank to arrive is the leader. Each of the others
// connects to it, sends its rankInfo and gets the nodeInfo; then it reports how its planning went, and gets the
// decision. The leader stops listening before it answers anyone. So a rank that runs gorun a second time finds the next
// rendezvous and not this one, and no state outlives the leader.
type rendezvous struct {
	// leader is nil in the leader itself, which has followers instead.
	leader    *peer
	followers []*peer
}

// An outcome is the warnings and the refusal, if any, that came of one or more ranks' planning.
type outcome struct {
	Warnings []string
	Refusal  string
}

const (
	// stepTimeout bounds each step in which the other side should answer at once, since it waits for no other rank.
	stepTimeout = 10 * time.Second
	// maxPeerBytes is the most bytes read from one peer.
	maxPeerBytes = 64 << 20
)

type peer struct {
	*net.UnixConn
	decoder *json.Decoder
}

func newPeer(conn *net.UnixConn) *peer {
	return &peer{conn, json.NewDecoder(io.LimitReader(conn, maxPeerBytes))}
}

func (p *peer) receive(message any, deadline time.Time) error {
	return errors.Join(p.SetReadDeadline(deadline), p.decoder.Decode(message))
}

// send sends the same message to every peer. It ignores errors, since a peer that has gone is noticed when it is next
// read from.
func send(message any, peers ...*peer) {
	if len(peers) == 0 {
		return
	}
	text, _ := json.Marshal(message) // plain data cannot fail
	deadline := time.Now().Add(stepTimeout)
	for _, p := range peers {
		_ = p.SetWriteDeadline(deadline)
		_, _ = p.Write(text)
	}
}

// exchange fills in r, which the caller passes with only its own rankInfo. A follower gets the topology from the
// leader. In the leader, exchange calls prepare to add the topology, once it is listening.
func (m *rendezvous) exchange(task Task, r *nodeInfo, wait time.Duration, prepare func()) error {
	name := environ.Digest(fmt.Sprint(task.Launch, " ", task.LocalSize))
	deadline := time.Now().Add(wait)
	for {
		conn, listener, err := arrive(name, deadline)
		switch {
		case listener != nil:
			prepare()
			m.collect(listener.UnixListener, r, deadline)
			listener.remove()
			send(r, m.followers...)
			return nil
		case conn != nil:
			err = m.follow(newPeer(conn), task, r, deadline)
			if err == nil {
				return nil
			}
		case !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EAGAIN):
			return err
		}
		// The leader or the directory has just gone away, or the leader's queue of connections is full, so try again.
		if time.Now().After(deadline.Add(stepTimeout)) {
			return err
		}
	}
}

// collect takes a rankInfo from every rank, until the deadline.
func (m *rendezvous) collect(listener *net.UnixListener, r *nodeInfo, deadline time.Time) {
	_ = listener.SetDeadline(deadline)
	for missing := len(r.Ranks) - 1; missing > 0; {
		conn, err := listener.AcceptUnix()
		if err != nil {
			return
		}
		follower := newPeer(conn)
		var c rankInfo
		if follower.receive(&c, deadline) != nil || c.LocalRank < 0 || c.LocalRank >= len(r.Ranks) {
			conn.Close() // it is no rank: another rendezvous may be searching for dead sockets
			continue
		}
		m.followers = append(m.followers, follower)
		if r.Ranks[c.LocalRank].Mask.Empty() {
			r.Ranks[c.LocalRank] = c
			missing--
		}
	}
}

func (m *rendezvous) follow(leader *peer, task Task, r *nodeInfo, deadline time.Time) error {
	send(r.Ranks[task.LocalRank], leader)
	var answer nodeInfo
	if err := leader.receive(&answer, deadline.Add(stepTimeout)); err != nil {
		leader.Close()
		return err
	}
	m.leader, *r = leader, answer
	return nil
}

// conclude ends the rendezvous. The leader announces the outcome of all the ranks before any of them goes on; a
// follower that has lost its leader announces its own. It reports whether every rank could be placed.
func (m *rendezvous) conclude(own outcome, announce func(outcome)) (agreed bool) {
	deadline := time.Now().Add(stepTimeout)
	if m.leader != nil {
		defer m.leader.Close()
		send(own, m.leader)
		var decision outcome
		if m.leader.receive(&decision, deadline.Add(stepTimeout)) != nil {
			announce(own)
			decision = own
		}
		return decision.Refusal == ""
	}
	for _, follower := range m.followers {
		defer follower.Close()
		var theirs outcome
		if follower.receive(&theirs, deadline) == nil {
			own.add(theirs)
		}
	}
	announce(own)
	send(outcome{Refusal: own.Refusal}, m.followers...)
	return own.Refusal == ""
}

func (o *outcome) add(other outcome) {
	for _, warning := range other.Warnings {
		if !slices.Contains(o.Warnings, warning) {
			o.Warnings = append(o.Warnings, warning)
		}
	}
	if o.Refusal == "" {
		o.Refusal = other.Refusal
	}
}
