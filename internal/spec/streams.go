package spec

import (
	"errors"
	"slices"
	"strings"

	"gorun/internal/output"
	opt "gorun/internal/spec/options"
)

// addStreamOptions adds srun's and hydra's options for the files of the ranks' streams.
func (p *programDraft) addStreamOptions(t opt.Table) {
	spec := &p.job.spec
	files := &spec.OutputFiles
	add := t.In(opt.Running)
	add("stdout-file,o FILE", "write the ranks' output to this file, in which %t is the rank and %j the job; or none",
		opt.Store(&files.Stdout, output.ParseSlurm))
	add("stderr-file,error,e FILE", "the same for their standard error, which otherwise follows -o",
		opt.Store(&files.Stderr, output.ParseSlurm))
	add("outfile-pattern,outfile FILE", "write their standard output to this file, in which %r is the rank",
		opt.Store(&files.Stdout, output.ParseHydra))
	add("errfile-pattern,errfile FILE", "the same for their standard error",
		opt.Store(&files.Stderr, output.ParseHydra))
	add("open-mode append|truncate", "keep what those files hold, or empty them (the default)",
		opt.OneOf(&files.Append, map[string]bool{"append": true, "a": true, "truncate": false, "t": false}))
	add("input,i FILE|RANK|none", "read the standard input from this file; otherwise as --stdin", spec.setInput)
}

func (s *Spec) setInput(values ...string) (err error) {
	s.Input = output.Pattern{}
	if isNumber(values[0]) || strings.EqualFold(values[0], "none") {
		return s.setStdin(values...)
	}
	s.NoStdin = false
	if s.Input, err = output.ParseSlurm(values[0]); s.Input.PerRank() {
		return errors.New("gorun gives input to one rank only; have each rank open its own file")
	}
	return err
}

// completeStreams fills in what the options for files leave out.
func (d *draft) completeStreams() {
	files := &d.spec.OutputFiles
	if files.Stderr.Text == "" && (!files.Stdout.Hydra || d.spec.MergeStderr) {
		files.Stderr = files.Stdout
	}
	named := slices.ContainsFunc(d.programs, func(p *programDraft) bool { return p.used["open-mode"] })
	if !named && !files.Stdout.Hydra && !files.Stderr.Hydra { // sbatch --open-mode sets the variable for srun
		files.Append = strings.HasPrefix(strings.ToLower(d.Getenv("SLURM_OPEN_MODE")), "a")
	}
}
