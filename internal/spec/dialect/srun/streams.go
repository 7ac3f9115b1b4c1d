package srun

import (
	"errors"
	"strings"

	"gorun/internal/output"
	opt "gorun/internal/spec/options"
)

// addStreamOptions adds the options for the ranks' input and output.
func (f *flags) addStreamOptions(t opt.Table) {
	files := &f.OutputFiles
	add := t.In(opt.Running, opt.LauncherRunsJob)
	add("label", "start each line with RANK:", opt.Assign(&f.Tag, output.SlurmTag), opt.LineTags)
	add("input,i FILE|RANK|none", "read the standard input from this file; otherwise as --stdin", f.setInput)
	add("stdout-file,o FILE", "write the ranks' output to this file, in which %t is the rank and %j the job; or none",
		opt.Store(&files.Stdout, output.ParseSlurm))
	add("stderr-file,error,e FILE", "the same for their standard error, which otherwise follows -o",
		opt.Store(&files.Stderr, output.ParseSlurm))
	add("open-mode append|truncate", "keep what the output's files hold, or empty them (the default)",
		opt.OneOf(&files.Append, map[string]bool{"append": true, "a": true, "truncate": false, "t": false}))
}

func (f *flags) setInput(values ...string) (err error) {
	f.Input = output.Pattern{}
	if opt.IsNumber(values[0]) || strings.EqualFold(values[0], "none") {
		return f.Set("stdin", values...)
	}
	f.NoStdin = false
	if f.Input, err = output.ParseSlurm(values[0]); f.Input.PerRank() {
		return errors.New("gorun gives input to one rank only; have each rank open its own file")
	}
	return err
}

// settleStreams fills in what the options for files leave out. Neither default holds for files named in hydra's way.
func (f *flags) settleStreams() {
	files := &f.OutputFiles
	if files.Stderr.Text == "" && (!files.Stdout.Hydra || f.MergeStderr) {
		files.Stderr = files.Stdout
	}
	if !f.Uses("open-mode") && !files.Stdout.Hydra && !files.Stderr.Hydra { // sbatch --open-mode sets the variable
		files.Append = strings.HasPrefix(strings.ToLower(f.Getenv("SLURM_OPEN_MODE")), "a")
	}
}
