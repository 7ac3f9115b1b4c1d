package cli

import (
	"log/slog"
	"os"
	"time"

	"gorun/internal/output"
	"gorun/internal/spec"
	"gorun/internal/version"
)

// trace prints the debug log, if the job asks for that, until flush is called.
func (s System) trace(job *spec.Spec) (flush func()) {
	if !job.Verbose {
		return func() {}
	}
	printer := output.NewPrinter(s.say) // tracing to a stalled stderr must not hold up a job's end
	options := &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: shorten}
	slog.SetDefault(slog.New(slog.NewTextHandler(printer, options)))
	slog.Debug("gorun started", "version", version.String(), "pid", os.Getpid())
	for _, verdict := range job.Verdicts {
		attributes := []any{"of", verdict.Of, "is", verdict.Dialect}
		if verdict.Evidence != "" {
			attributes = append(attributes, "because", verdict.Evidence, "from", verdict.From)
		}
		slog.Debug("dialect", attributes...)
	}
	for _, origin := range job.Origins {
		attributes := []any{"is", origin.Setting, "from", origin.From}
		if origin.Program > 0 {
			attributes = append(attributes, "program", origin.Program)
		}
		slog.Debug("setting", attributes...)
	}
	return func() {
		select {
		case <-printer.Close():
		case <-time.After(time.Second):
		}
	}
}

// shorten leaves out the level and the date.
func shorten(_ []string, attribute slog.Attr) slog.Attr {
	switch attribute.Key {
	case slog.LevelKey:
		return slog.Attr{}
	case slog.TimeKey:
		return slog.String(slog.TimeKey, attribute.Value.Time().Format("15:04:05.000"))
	}
	return attribute
}
