package cli

import (
	"fmt"
	"io"
	"os"

	"gorun/internal/rank/outfile"
	"gorun/internal/spec"
	"gorun/launcher"
)

// openStreams gives a job the files that its flags name, and returns what closes them.
func (s System) openStreams(job *spec.Spec, launch *launcher.Job) (release func() error, err error) {
	closeInput, err := s.openInput(job, launch)
	if err != nil {
		return nil, err
	}
	closeOutput, err := s.openOutput(job, launch)
	if err != nil {
		closeInput()
		return nil, err
	}
	return func() error { closeInput(); return closeOutput() }, nil
}

// openInput gives a job the file that --input names, and returns what closes it.
func (s System) openInput(job *spec.Spec, launch *launcher.Job) (release func(), err error) {
	if job.Input.Text == "" || job.NoStdin {
		return func() {}, nil
	}
	if len(launch.Plan.Ranks) > 1 {
		launch.Warning(fmt.Sprintf("only rank %d gets the input, which srun would give to every rank", job.StdinRank))
	}
	if job.Input.Is("all") {
		return func() {}, nil
	}
	file, err := os.Open(job.Input.Name(s.Environ, job.Programs[0].Args[0]))
	if err != nil {
		return nil, fmt.Errorf("--input: %w", err)
	}
	launch.Stdin = file
	return func() { file.Close() }, nil
}

// openOutput sends a job's output to the files that its flags name, and returns what closes them.
func (s System) openOutput(job *spec.Spec, launch *launcher.Job) (release func() error, err error) {
	request, first := job.OutputFiles, job.Programs[0]
	if request.Stdout.Text == "" && request.Stderr.Text == "" {
		return func() error { return nil }, nil
	}
	files, err := request.Open(outfile.Job{Plan: launch.Plan, Env: s.Environ, Program: first.Args[0], Dir: first.Dir})
	if err != nil {
		return nil, err
	}
	launch.Divert = files.Writer
	// Ranks that write to a file must not be told that gorun's output is a terminal.
	if request.Stdout.Text != "" && !request.Stdout.Is("all") {
		launch.Stdout = struct{ io.Writer }{launch.Stdout}
	}
	return files.Close, nil
}
