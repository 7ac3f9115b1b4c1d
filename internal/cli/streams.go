package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"gorun/internal/output"
	"gorun/placement"
)

// streams are the ends of a job's standard streams: gorun's own, or the files that its flags name.
type streams struct {
	input     io.Reader // nil for none
	inputFile *os.File  // set if gorun has opened the input
	output    *output.Merger
}

func (s *streams) open(l *launch, plan *placement.Plan) (err error) {
	if l.job.PTY && l.job.NoStdin {
		return errors.New("--pty is for the rank that reads the input, and with --stdin none no rank does")
	}
	if err := s.openInput(l, len(plan.Ranks)); err != nil {
		return fmt.Errorf("--input: %w", err)
	}
	first := l.job.Programs[0]
	s.output, err = output.Open(plan, output.Config{
		Options: l.job.Options, Stdout: l.Stdout, Stderr: l.Stderr,
		Naming: output.Naming{Env: l.Environ, Program: first.Args[0], Dir: first.Dir},
	})
	if err != nil {
		s.closeInput()
	}
	return err
}

func (s *streams) openInput(l *launch, ranks int) (err error) {
	job := l.job
	if job.NoStdin {
		return nil
	}
	if job.Input.Text != "" && job.Input.Text != os.DevNull && ranks > 1 {
		const warning = "only rank %d gets the input, which srun would give to every rank"
		l.warnUnlessQuiet(fmt.Sprintf(warning, job.StdinRank))
	}
	if job.Input.KeepsOwnStream() {
		s.input = l.Stdin
		return nil
	}
	s.inputFile, err = os.Open(job.Input.Name(l.Environ, job.Programs[0].Args[0]))
	s.input = s.inputFile
	return err
}

func (s *streams) closeInput() {
	if s.inputFile != nil {
		s.inputFile.Close()
	}
}
