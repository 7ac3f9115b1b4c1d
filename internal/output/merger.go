package output

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
	"syscall"

	"gorun/internal/protocol"
	"gorun/internal/sys/exitcode"
	"gorun/placement"
)

// Config says where a job's output goes.
type Config struct {
	Options
	Naming
	// Stdout and Stderr get whole lines, and may be the same writer. Nil discards a stream.
	Stdout, Stderr io.Writer
	// Label, if set, takes the place of the options' tag and time.
	Label LabelFunc
}

// A Merger writes the pieces of all ranks to their destinations. It works on its callers' goroutines, with no queue
// between, so a destination that stalls holds up just the ranks that write to it.
type Merger struct {
	own [2]*sink // by protocol.Stream
	// direct has gorun's own streams, or nil for a standard output that is redirected.
	direct [2]io.Writer
	// screen is the standard output as a rank's own terminal writes to it, with no labels.
	screen *sink
	label  LabelFunc
	paths  *paths
	files  *fileSet

	mu     sync.Mutex
	routes map[rankStream]route
	sinks  map[*file]*sink

	failed chan error // has room for the first error
	writes atomic.Uint64
}

type rankStream struct {
	rank   placement.RankID
	stream protocol.Stream
}

// A route is where one of a rank's streams goes. Either part may be nil.
type route struct {
	sink *sink
	copy *file
}

// A sink is a destination that several ranks may share.
type sink struct {
	name string
	// turn is a lock. It is a channel because a fake clock stands still while anything waits for a mutex.
	turn   chan struct{}
	writer io.Writer // nil to discard
	labels labeler
	widest int // the length of the largest piece so far
}

// Open makes or empties every file, so that a name that will not do is known before a rank starts.
// It waits for the reader of a FIFO. The caller closes the Merger, unless there is an error.
func Open(plan *placement.Plan, config Config) (*Merger, error) {
	if config.MergeStderr {
		config.Stderr = config.Stdout
	}
	m := &Merger{
		direct: [2]io.Writer{protocol.Stdout: config.Stdout, protocol.Stderr: config.Stderr},
		label:  config.Label, files: newFileSet(),
		routes: map[rankStream]route{}, sinks: map[*file]*sink{}, failed: make(chan error, 1),
	}
	if m.label == nil {
		m.label = config.label(func(p Pattern, rank placement.RankID) string { return m.paths.expand(p, rank) })
	}
	if !config.OutputFiles.Stdout.KeepsOwnStream() {
		m.direct[protocol.Stdout] = nil
	}
	m.own[protocol.Stdout] = m.newSink("standard output", config.Stdout)
	m.own[protocol.Stderr] = m.newSink("standard error", config.Stderr)
	// Large writes to one pipe would tear each other's lines, so the streams take turns. But if they lead to different
	// files, a stall of one must not silence the other.
	if !distinctFiles(config.Stdout, config.Stderr) {
		m.own[protocol.Stderr].turn = m.own[protocol.Stdout].turn
	}
	m.screen = &sink{name: "standard output", turn: m.own[protocol.Stdout].turn, writer: config.Stdout}
	var err error
	if m.paths, err = newPaths(config.Options, config.Naming, plan); err == nil {
		err = m.AddRanks(0, len(plan.Ranks))
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot make a file for the ranks' output: %w", err), m.Close())
	}
	return m, nil
}

func (m *Merger) newSink(name string, writer io.Writer) *sink {
	return &sink{name: name, turn: make(chan struct{}, 1), writer: writer, labels: labeler{prefix: m.label}}
}

// Screen returns where the output of a rank's own terminal goes. It may be nil.
func (m *Merger) Screen() io.Writer { return m.screen.writer }

// SetScreen replaces that writer. It must be called before any rank starts.
func (m *Merger) SetScreen(screen io.Writer) { m.screen.writer = screen }

// hasFiles is false for most jobs, which then need no route for each rank.
func (m *Merger) hasFiles() bool {
	files := m.paths.OutputFiles
	return m.paths.OutputDir != "" || !files.Stdout.KeepsOwnStream() || !files.Stderr.KeepsOwnStream()
}

// AddRanks makes the files of so many ranks from the first, so that even a rank that prints nothing has them.
func (m *Merger) AddRanks(first placement.RankID, count int) error {
	if !m.hasFiles() {
		return nil
	}
	for rank := first; rank < first+placement.RankID(count); rank++ {
		m.route(rankStream{rank, protocol.Stdout})
		m.route(rankStream{rank, protocol.Stderr})
	}
	return m.files.createNew()
}

// RanksStarted lets more files stay open, now that the ranks have their pipes.
func (m *Merger) RanksStarted() { m.files.ranksStarted() }

// WritesTo reports whether a file gets any of the ranks' output, other than as one of gorun's own streams.
func (m *Merger) WritesTo(file fs.FileInfo) bool { return m.files.holds(file) }

func (m *Merger) route(from rankStream) route {
	if !m.hasFiles() {
		return route{sink: m.own[from.stream]}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	r, known := m.routes[from]
	if known {
		return r
	}
	if path := m.paths.copied(from.rank, from.stream); path != "" {
		r.copy = m.files.file(path, copying)
	}
	if path, discarded := m.paths.redirected(from.rank, from.stream); path != "" {
		use := replacing
		if m.paths.OutputFiles.Append {
			use = appending
		}
		f := m.files.file(path, use)
		if m.sinks[f] == nil {
			m.sinks[f] = m.newSink("output file", f)
		}
		r.sink = m.sinks[f]
	} else if !discarded {
		r.sink = m.own[from.stream]
	}
	m.routes[from] = r
	return r
}

// Write blocks for as long as the piece's destination does. A failure goes to Failed.
func (m *Merger) Write(piece protocol.Output) {
	r := m.route(rankStream{piece.Rank, piece.Stream})
	if r.copy != nil {
		if _, err := r.copy.Write(piece.Data); err != nil {
			m.fail(fmt.Errorf("cannot keep the output of rank %d: %w", piece.Rank, err))
		}
	}
	if piece.FromPTY { // whatever the flags say, the user must see what they type; a file gets a copy
		m.writeTo(m.screen, piece)
		if r.sink == m.own[piece.Stream] {
			return
		}
	}
	if r.sink != nil {
		m.writeTo(r.sink, piece)
	}
}

func (m *Merger) writeTo(s *sink, piece protocol.Output) {
	s.turn <- struct{}{}
	defer func() { <-s.turn }()
	if s.writer == nil {
		return
	}
	if len(piece.Data) > s.widest {
		s.widest = len(piece.Data)
		widenPipe(s.writer, s.widest)
	}
	_, err := s.writer.Write(s.labels.label(piece))
	m.writes.Add(1)
	if err == nil {
		return
	}
	s.writer = nil // ranks must not block on a dead stream while they end
	if errors.Is(err, syscall.EPIPE) {
		message := "the job was ended because its " + s.name + " was closed"
		m.fail(&exitcode.Error{Status: exitcode.SignalBase + int(syscall.SIGPIPE), Message: message})
	} else {
		m.fail(fmt.Errorf("cannot write the job's %s: %w", s.name, err))
	}
}

// Writes counts the writes that have returned. It stands still while a reader has stalled.
func (m *Merger) Writes() uint64 { return m.writes.Load() }

// Failed delivers the error of a write, after which some output is lost.
func (m *Merger) Failed() <-chan error { return m.failed }

func (m *Merger) fail(err error) {
	select {
	case m.failed <- err:
	default:
	}
}

// Close drops whatever is still written to files. A job that has given up on its output may have some on the way.
func (m *Merger) Close() error { return m.files.close() }

// Flush settles what has been written to files, even while a write is stuck. It returns any failure that Failed has
// yet to deliver.
func (m *Merger) Flush() error {
	if err := m.files.flush(); err != nil {
		m.fail(fmt.Errorf("cannot keep the ranks' output: %w", err))
	}
	select {
	case err := <-m.failed:
		return err
	default:
		return nil
	}
}
