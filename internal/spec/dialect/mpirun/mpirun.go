// Package mpirun is the dialect of Open MPI's mpirun: its flags, its MCA parameters and its placement rules.
package mpirun

import (
	"path/filepath"

	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// Name is the dialect's value of --dialect.
const Name opt.DialectName = "mpirun"

// Dialect implements dialect.Dialect.
type Dialect struct{ dialect.Base }

var traits = dialect.Traits{
	Name:    Name,
	Heading: "Placement, as mpirun does it",
	Habits: dialect.Habits{
		Sharing: placement.FillNodes, SlurmSlots: dialect.TasksOnly, IgnoresGPURequests: true,
	},
	Meanings:       map[string]string{"v": "debug-devel", "p": "parseable"},
	Unused:         unused,
	Parameters:     parameters,
	RankVariable:   "OMPI_COMM_WORLD_RANK",
	PublicPrefixes: []string{ompiPrefix, prtePrefix},
}

// Traits returns mpirun's.
func (Dialect) Traits() *dialect.Traits { return &traits }

// Claims a line by any of mpirun's placement flags. The claim is a light one, since hydra has the main two as well.
func (Dialect) Claims(_ *opt.JobDraft, line opt.Segments) []dialect.Claim {
	return dialect.ClaimBy(Name, dialect.CommonFlag, line.Find(Places))
}

// Places reports whether a setting is one of mpirun's placement flags, other than the ambiguous -N.
func Places(s opt.Setting) bool { return s.Dialect == Name && s.Name != "N" }

// ReadLetters takes -c for the number of ranks, if no other dialect has read it.
func (Dialect) ReadLetters(job *opt.JobDraft, line opt.Segments, _ dialect.Decision) (opt.Segments, error) {
	return line.ReadAs(job.Index["np"], opt.Named("c")), nil
}

// Complete adds what the files of --tune say. Under mpirun's name, it also makes the placement flags the whole job's,
// and takes a count of 0 for none.
func (Dialect) Complete(job *opt.JobDraft, line opt.Segments, d dialect.Decision) (opt.Segments, error) {
	if d.ByName(Name) {
		line = withImpliedPrefix(job, placeWholeJob(job, line.Without(dialect.IsZeroCount)), d.Launcher.Name)
	}
	return withTuneFiles(job, line)
}

// withImpliedPrefix adds the --prefix that Open MPI 4 takes from the absolute path by which it is called. It leaves out
// /usr, whose libraries are found anyway, and whose programs would hide the user's.
func withImpliedPrefix(job *opt.JobDraft, line opt.Segments, name string) opt.Segments {
	bin := filepath.Dir(name)
	prefix := filepath.Dir(bin)
	isInstalledThere := filepath.IsAbs(name) && filepath.Base(bin) == "bin" && filepath.Dir(job.LauncherPath) == bin
	if job.Release != orte || !isInstalledThere || prefix == "/usr" || prefix == "/" || line.Has("prefix") {
		return line
	}
	return line.WithWeaker(opt.Setting{Option: job.Index["prefix"], Spelling: name, Values: []string{prefix}})
}

// NewFlags returns blank flags.
func (Dialect) NewFlags(p *opt.ProgramDraft, _ dialect.Decision) dialect.Flags {
	return &flags{ProgramDraft: p}
}
