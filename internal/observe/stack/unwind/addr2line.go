package unwind

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"gorun/internal/lazy"
	"gorun/internal/observe/stack"
)

// sourceText matches "0x1181: read at /a.c:7:37", and then " (inlined by) main at /a.c:16:20".
var sourceText = lazy.Regexp(`(?m)^(?:0x(\w+):| \(inlined by\)) (.*?) at (.*?):(\d+)(?::\d+)?$`)

// CallsAt returns the calls at addresses of a process, innermost first, given the text of its /proc/PID/maps.
// The process need not exist any more. After an error there may still be some calls.
func CallsAt(ctx context.Context, maps string, addresses []uint64) (map[uint64][]stack.Frame, error) {
	return addr2line(ctx, "--linux-process-map=/dev/stdin", maps, nil, addresses)
}

func addr2line(
	ctx context.Context, target, input string, env []string, addresses []uint64,
) (map[uint64][]stack.Frame, error) {
	args := []string{"--pretty-print", "-a", "-f", "-i", "-C", target}
	for _, address := range addresses {
		args = append(args, fmt.Sprintf("%#x", address))
	}
	text, err := despiteSIGTERM(func() ([]byte, error) {
		cmd := elfutils(ctx, "eu-addr2line", args...)
		cmd.Stdin, cmd.Env = strings.NewReader(input), append(cmd.Env, env...)
		return cmd.Output()
	})

	calls := map[uint64][]stack.Frame{}
	var address uint64
	for _, match := range sourceText().FindAllStringSubmatch(string(text), -1) {
		if match[1] != "" {
			address, _ = strconv.ParseUint(match[1], 16, 64)
		}
		call := stack.Frame{Function: strings.TrimPrefix(match[2], "??")}
		if call.Line, _ = strconv.Atoi(match[4]); call.Line > 0 {
			call.File = match[3]
		}
		calls[address] = append(calls[address], call)
	}
	return calls, err
}
