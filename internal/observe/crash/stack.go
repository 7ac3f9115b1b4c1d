package crash

import (
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"time"

	"gorun/internal/observe/stack"
	"gorun/internal/observe/stack/unwind"
)

const (
	// resolveLimit bounds how long reading a program's debug information can delay the job's end.
	resolveLimit = 5 * time.Second
	// mostLines is the length to which a stack is cut, by leaving out its middle.
	mostLines = 40
	omitted   = "..."
)

// stack returns the crashed thread's stack as lines. It can take seconds.
func (r *record) stack() []string {
	calls, err := r.resolve()
	var frames []stack.Frame
	for _, address := range r.frames {
		frames = append(frames, r.framesAt(address, calls[address])...)
	}
	slices.Reverse(frames)
	frames = stack.Fold(frames)
	slices.Reverse(frames)

	lines := []string{"its stack, innermost call first:"}
	for _, line := range shorten(frames) {
		lines = append(lines, "  "+line)
	}
	if errors.Is(err, exec.ErrNotFound) {
		return append(lines, "install elfutils on that host to see functions, files and lines")
	} else if err != nil {
		return append(lines, "eu-addr2line "+err.Error())
	}
	return lines
}

// inCommunication reports whether the stack passes through an MPI or network library. It needs no symbols, and so takes
// no time.
func (r *record) inCommunication() bool {
	return slices.ContainsFunc(r.frames, func(address uint64) bool {
		return stack.Communicates(r.mappingAt(address).path)
	})
}

// framesAt adds the module to the calls at an address, of which there are several if some were inlined.
func (r *record) framesAt(address uint64, calls []stack.Frame) []stack.Frame {
	if address == 0 {
		return []stack.Frame{{Function: omitted}}
	}
	frames := slices.Clone(calls)
	if len(frames) == 0 {
		frames = []stack.Frame{{}}
	}
	m := r.mappingAt(address)
	for i := range frames {
		frames[i].Module = m.path
		if frames[i].Function == "" {
			frames[i].Offset = address - r.loadBias(m.path)
		}
	}
	return frames
}

// loadBias is what the loader has added to the addresses in a file.
func (r *record) loadBias(path string) uint64 {
	first := slices.IndexFunc(r.mappings, func(m mapping) bool { return m.path == path })
	if path == "" || first < 0 {
		return 0
	}
	if file, err := elf.Open(path); err == nil {
		defer file.Close()
		if file.Type == elf.ET_EXEC {
			return 0
		}
	}
	return r.mappings[first].start
}

// resolve returns the calls at each address, innermost first. After an error it may still return some calls.
func (r *record) resolve() (map[uint64][]stack.Frame, error) {
	var addresses []uint64
	modules := map[string]bool{}
	for _, address := range slices.Compact(slices.Sorted(slices.Values(r.frames))) {
		if m := r.mappingAt(address); m.isHere() {
			addresses = append(addresses, address)
			modules[m.path] = true
		}
	}
	if len(modules) == 0 {
		return nil, nil
	}
	var maps strings.Builder
	for _, m := range r.mappings {
		if modules[m.path] {
			maps.WriteString(m.line)
		}
	}
	ctx, cancel := context.WithTimeout(context.Background(), resolveLimit)
	defer cancel()
	calls, err := unwind.CallsAt(ctx, maps.String(), addresses)
	switch {
	case ctx.Err() != nil:
		return calls, fmt.Errorf("was stopped at the limit of %v", resolveLimit)
	case err != nil && len(calls) == 0: // its status is also 1 if the last address has no line
		return nil, fmt.Errorf("failed: %w", err)
	}
	return calls, nil
}

// shorten gives a recursion one line, and leaves out the middle of a stack that is still long.
func shorten(frames []stack.Frame) (lines []string) {
	for i := 0; i < len(frames); {
		line, count, isCut := frames[i].String(), 0, false
		for ; i < len(frames) && (frames[i].String() == line || frames[i].Function == omitted && count > 1); i++ {
			count++
			isCut = isCut || frames[i].Function == omitted
		}
		if count > 1 && isCut {
			line += "  (many times)"
		} else if count > 1 {
			line += fmt.Sprintf("  (%d times)", count)
		}
		lines = append(lines, line)
	}
	if len(lines) > mostLines {
		lines = slices.Replace(lines, mostLines/2, len(lines)-mostLines/2+1, omitted)
	}
	return lines
}
