package transport

import (
	"context"
	"io"
	"log/slog"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"gorun/internal/agent"
	"gorun/internal/protocol"
	"gorun/internal/sys/reexec"
	"gorun/internal/sys/signals"
	"gorun/internal/transport/framing"
)

// This file is the main function of an agent that has a process to itself.

var (
	sshAgent = reexec.Define("agent", func([]string) error {
		return serve(framing.Only, agent.Config{Remote: true, MaskOf: os.Getpid()})
	})
	slurmAgent = reexec.Define("slurm-agent", func([]string) error {
		return serve(os.Getenv("SLURMD_NODENAME"), agent.Config{Remote: true, MaskOf: os.Getpid()})
	})
	localAgent = reexec.Define("local-agent", func([]string) error {
		nameProcess("gorun")
		// This process has the mask of the thread that forked it, which may be narrower.
		return serve(framing.Only, agent.Config{MaskOf: os.Getppid()})
	})
)

// nameProcess sets the name that ps shows, which would otherwise be "exe".
func nameProcess(name string) { _ = os.WriteFile("/proc/self/comm", []byte(name), 0) }

// serve runs an agent for a coordinator at the far end of the standard streams.
func serve(name string, config agent.Config) error {
	return serveOver(os.Stdin, os.Stdout, name, config)
}

func serveOver(in io.Reader, out io.Writer, name string, config agent.Config) error {
	received, _ := signals.Subscribe(signals.All())
	channel, err := framing.Open(in, out, name)
	if err != nil {
		return err
	}
	config.Node, config.Host = channel.Node().ID, channel.Node().Host
	config.StepEnviron = channel.StepEnviron()
	// Slurm signals the steps and not the coordinator. Elsewhere, the coordinator passes on what the ranks are to get.
	inStep, forRanks := config.StepEnviron != nil, make(chan syscall.Signal, cap(received))
	if inStep {
		config.StepSignals = forRanks
	}
	var cancelled atomic.Bool
	go func() {
		for got := range received {
			sig, _ := got.(syscall.Signal)
			if signals.Ends(sig) {
				channel.Report(protocol.Signalled{Number: sig, InStep: inStep})
				cancelled.Store(inStep)
			}
			if inStep {
				forRanks <- sig
			}
		}
	}()
	if channel.Traced() {
		slog.SetDefault(slog.New(traceHandler{up: channel}))
	}
	// A role is locked to the main thread, where every event would cost a switch of threads.
	var done sync.WaitGroup
	done.Go(func() { agent.Serve(config, channel.Commands(), channel) })
	done.Wait()
	if cancelled.Load() { // an srun that was killed never hangs up, and the node would stay busy
		time.AfterFunc(time.Second, channel.GiveUp)
	}
	return channel.Close()
}

// A traceHandler sends log records to the coordinator. It flattens groups.
type traceHandler struct {
	up         agent.Uplink
	attributes []slog.Attr
}

func (traceHandler) Enabled(context.Context, slog.Level) bool { return true }
func (h traceHandler) WithGroup(string) slog.Handler          { return h }

func (h traceHandler) WithAttrs(more []slog.Attr) slog.Handler {
	return traceHandler{h.up, slices.Concat(h.attributes, more)}
}

func (h traceHandler) Handle(_ context.Context, record slog.Record) error {
	trace := protocol.Trace{Time: record.Time, Message: record.Message}
	record.AddAttrs(h.attributes...)
	for attribute := range record.Attrs {
		trace.Attributes = append(trace.Attributes, [2]string{attribute.Key, attribute.Value.String()})
	}
	h.up.Report(trace)
	return nil
}
