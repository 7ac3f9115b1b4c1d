package lease

import (
	"os"
	"sort"
	"time"

	"golang.org/x/sys/unix"
)

// In the section of the lines, a byte's offset is made of these parts:
//
//	line (17 bits) | ticket (20 bits) | process id (22 bits)
//
// No job gets ticket 0. A job locks its byte under that ticket to say that it has found the nodes full.
const lineBits, ticketBits = 17, 20

// A Place is a job's place in a line, which is a queue of the jobs that were started on this host for the same nodes. A
// job can wait in line without starting any agent. If no directory can be locked, every job is the first of its line.
type Place struct {
	// Arrival is when the job joined the line. It is zero for a job inside another job's rank, which must not give way
	// to the jobs that wait for that outer job.
	Arrival time.Time

	table         Table
	start, ticket int64
}

// Join takes the last place in the line with the given name.
func Join(name string) *Place {
	p := &Place{table: Table{owner: owner()}, Arrival: time.Now()}
	if !p.table.enter() {
		return p
	}
	defer p.table.leave(true)
	_, depth := p.table.others(nil)
	if depth > 0 {
		p.Arrival = time.Time{}
	}
	p.start = lines.start(0) + hash(lineBits, p.table.owner, name, depth)<<(ticketBits+pidBits)
	// Tickets start again from 1 whenever the line is empty. If they run out, process ids decide the order.
	p.ticket = 1 + int64(sort.Search(1<<ticketBits-2, func(taken int) bool {
		return !p.table.dir.anyLocked(p.offset(int64(taken)+1, 0), p.offset(1<<ticketBits, 0))
	}))
	p.table.lock(unix.F_RDLCK, p.offset(p.ticket, os.Getpid()), 1)
	return p
}

func (p *Place) offset(ticket int64, pid int) int64 { return p.start + ticket<<pidBits + int64(pid) }

// Ahead describes the jobs that are before a place in its line. A job that is stopped does not count until it
// continues.
type Ahead struct {
	// Jobs is how many were found, up to a limit. Span is the most jobs that there can be between the foremost of those
	// and this place, to judge by their tickets.
	Jobs, Span int
	// PID is the process of the foremost job that was found.
	PID int
	// Full says that one of the jobs has found no room on the nodes.
	Full bool
}

// Ahead describes the jobs before this place. It looks at no more than most of them, so that a call costs the same in a
// line of any length.
func (p *Place) Ahead(most int) (ahead Ahead) {
	if p.table.dir == nil {
		return ahead
	}
	p.table.dir.scan(p.offset(1, 0), p.offset(p.ticket, os.Getpid()), func(first, _ int64) bool {
		ticket, pid := (first-p.start)>>pidBits, int(first%(1<<pidBits))
		if isStopped(pid) {
			return true
		}
		ahead.Jobs++
		if span := max(int(p.ticket-ticket), 1); span > ahead.Span {
			ahead.Span, ahead.PID = span, pid
		}
		ahead.Full = ahead.Full || p.table.dir.anyLocked(p.offset(0, pid), p.offset(0, pid+1))
		return ahead.Jobs < most
	})
	return ahead
}

// FoundNoRoom tells the jobs behind this one that it is waiting for room on the nodes, and not just for its agents to
// start.
func (p *Place) FoundNoRoom() {
	if p.table.dir != nil {
		p.table.lock(unix.F_RDLCK, p.offset(0, os.Getpid()), 1)
	}
}

// Leave gives up the place.
func (p *Place) Leave() { p.table.Close() }
