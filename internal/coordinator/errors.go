package coordinator

import (
	"errors"
	"fmt"
	"strings"
	"syscall"

	"gorun/internal/phrase"
	"gorun/internal/protocol"
	"gorun/internal/sys/exitcode"
)

func statusError(status int, format string, values ...any) *exitcode.Error {
	return &exitcode.Error{Status: status, Message: fmt.Sprintf(format, values...)}
}

func agentError(failed protocol.Failed) error {
	if failed.Status == exitcode.Refused { // gorun's own failure, not the job's
		return errors.New(failed.Message)
	}
	return &exitcode.Error{Status: failed.Status, Message: failed.Message}
}

// signalError describes a signal after the words in lead.
func signalError(lead string, sig syscall.Signal) *exitcode.Error {
	return statusError(exitcode.SignalBase+int(sig), "%s %s", lead, phrase.Signal(sig))
}

func agentSignalled(host string, event protocol.Signalled) *exitcode.Error {
	return signalError("the job was cancelled on "+host+" by", event.Number)
}

// indented returns lines that continue a message.
func indented(lines ...string) string {
	if len(lines) == 0 {
		return ""
	}
	return "\n\t" + strings.Join(lines, "\n\t")
}
