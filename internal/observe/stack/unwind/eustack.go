package unwind

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"gorun/internal/lazy"
	"gorun/internal/observe/sample"
	"gorun/internal/observe/stack"
)

const unwinder, mostFrames = "eu-stack", "1024"

// A located frame knows its address in the process.
type located struct {
	stack.Frame
	address uint64
}

// frameText matches "#3  0x55ef1a59b182 main - /a.out", and below it "[BUILD-ID]@0x55ef1a59a000+0x1181".
var frameText = lazy.Regexp(`(?m)^#\d+ +0x\w+(?: (.*?))??(?: - (.*))?$(?:\n +\[\w*\]@0x(\w+)\+0x(\w+))?`)

// readStack stops a process's main thread for a few milliseconds. It leaves out the source lines, which take far
// longer to find.
func readStack(ctx context.Context, process sample.Identity) ([]located, error) {
	before, exists := process.Stat()
	if !exists {
		return nil, nil
	}
	pid := process.PID
	var complaint bytes.Buffer
	text, err := despiteSIGTERM(func() ([]byte, error) {
		cmd := elfutils(ctx, unwinder, "-1", "--module", "--build-id", "-n", mostFrames, "--pid", strconv.Itoa(pid))
		cmd.Env = append(cmd.Env, viewOf(pid)...)
		complaint.Reset()
		cmd.Stderr = &complaint
		text, err := cmd.Output()
		if cmd.ProcessState != nil && !cmd.ProcessState.Exited() && before.State != 'T' {
			process.Signal(syscall.SIGCONT) // the unwinder died, perhaps with its SIGSTOP on the way
		}
		return text, err
	})
	frames := withoutOwnHandler(parseFrames(string(text)))
	switch {
	case len(frames) > 0, !process.Exists(), ctx.Err() != nil: // the unwinder also fails if the stack merely ends early
		return frames, nil //nolint:nilerr // Take reports the lack of time, once
	case strings.Contains(complaint.String(), "Operation not permitted"),
		strings.Contains(complaint.String(), "Permission denied"):
		return nil, errors.New("ptrace is not permitted: a debugger is attached, the process is another user's, " +
			"or kernel.yama.ptrace_scope or a container forbids it")
	case complaint.Len() > 0:
		first, _, _ := strings.Cut(complaint.String(), "\n")
		return nil, fmt.Errorf("%q", strings.ReplaceAll(first, strconv.Itoa(pid), "PID")) // alike for all ranks
	}
	return nil, err
}

func parseFrames(text string) (frames []located) {
	for _, match := range frameText().FindAllStringSubmatch(text, -1) {
		base, _ := strconv.ParseUint(match[3], 16, 64)
		offset, _ := strconv.ParseUint(match[4], 16, 64)
		frame := located{stack.Frame{Function: match[1], Module: match[2], Offset: offset}, base + offset}
		if base < 1<<32 { // only an executable that is linked for a fixed address lies so low
			frame.Offset = frame.address
		}
		frames = append(frames, frame)
	}
	slices.Reverse(frames)
	return frames
}

// withoutOwnHandler drops the handler in which libgorun.so holds SIGTERM back, and the kernel's frame before it.
func withoutOwnHandler(frames []located) []located {
	handler := slices.IndexFunc(frames, func(f located) bool {
		return f.Function == "hold_sigterm" && strings.HasPrefix(filepath.Base(f.Module), "libgorun")
	})
	if handler < 1 {
		return frames
	}
	return frames[:handler-1]
}
