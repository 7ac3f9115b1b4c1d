package unwind

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"gorun/internal/lists"
	"gorun/internal/observe/stack"
)

// sources finds the lines and inlined calls at the program's addresses. That means reading its debugging
// information, so it is done once for an address, and not for each rank.
type sources struct {
	mu    sync.Mutex
	known map[point][]stack.Frame // nil until the answer is there
}

type point struct {
	module string
	offset uint64
}

func newSources() *sources { return &sources{known: map[point][]stack.Frame{}} }

// learn looks up those of a process's frames that will be shown, and that nobody has asked for yet.
func (s *sources) learn(ctx context.Context, pid int, frames []located) {
	asked := s.claim(frames)
	if len(asked) == 0 {
		return
	}
	// An error is ignored, since the frames can be shown without their source lines.
	found, _ := addr2line(ctx, "--pid="+strconv.Itoa(pid), "", viewOf(pid), slices.Collect(maps.Keys(asked)))
	s.mu.Lock()
	defer s.mu.Unlock()
	for address, calls := range found {
		frame := asked[address]
		at := point{frame.Module, frame.Offset}
		for _, call := range calls {
			if call.Line > 0 {
				frame.Function, frame.File, frame.Line = call.Function, call.File, call.Line
				s.known[at] = slices.Insert(s.known[at], 0, frame)
			}
		}
	}
}

func (s *sources) claim(frames []located) map[uint64]stack.Frame {
	s.mu.Lock()
	defer s.mu.Unlock()
	shown := map[point]bool{}
	for _, frame := range stack.Fold(plain(frames)) {
		shown[point{frame.Module, frame.Offset}] = frame.Offset > 0
	}
	asked := map[uint64]stack.Frame{}
	for _, frame := range frames {
		at := point{frame.Module, frame.Offset}
		if _, claimed := s.known[at]; !claimed && shown[point{filepath.Base(at.module), at.offset}] {
			s.known[at], asked[frame.address] = nil, frame.Frame
		}
	}
	return asked
}

// expand puts what has been learnt in the place of the bare frames.
func (s *sources) expand(frames []located) (expanded []stack.Frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, frame := range frames {
		if calls := s.known[point{frame.Module, frame.Offset}]; calls != nil {
			expanded = append(expanded, calls...)
		} else {
			expanded = append(expanded, frame.Frame)
		}
	}
	return expanded
}

func plain(frames []located) []stack.Frame {
	return lists.Map(frames, func(f located) stack.Frame { return f.Frame })
}
