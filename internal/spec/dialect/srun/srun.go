// Package srun is the dialect of Slurm's srun: its flags, its variables, its counts and its placement rules.
package srun

import (
	"strings"

	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
)

// Name is the dialect's value of --dialect.
const Name opt.DialectName = "srun"

// Dialect implements dialect.Dialect.
type Dialect struct{ dialect.Base }

var traits = dialect.Traits{
	Name:    Name,
	Heading: "Placement, as srun does it",
	Habits: dialect.Habits{
		SlurmSlots: dialect.CPUsOnly, DealsRanks: true, ChoosesNodes: true, ProgramPerComponent: true,
		CountsCPUsPerTask: true, IgnoresGPULists: true,
		IgnoresParameters: opt.RankCount | opt.Oversubscription | opt.CPUChoice,
	},
	Joins: joins,
	Unused: []dialect.Unused{
		dialect.Accept("mpi=", dialect.AllPMIsOffered),
		dialect.Accept("slurmd-debug=", dialect.TracesLauncher),
		dialect.Accept("whole E preserve-env X disable-status quit-on-interrupt", dialect.IsDefault),
		dialect.Accept("J= job-name= comment=", "gorun keeps no record of jobs"),
		dialect.WarnOf("wait= W=", "the job ends when a rank fails, or when all have exited"),
		dialect.WarnOf("propagate=?", dialect.LimitsInherited),
		dialect.WarnOf("accel-bind=", "use --gpu-bind closest"),
		dialect.WarnOf("mem= mem-per-cpu= mem-per-gpu= p= partition= A= account= qos= C= constraint= reservation= "+
			"sockets-per-node= cores-per-socket= B= extra-node-info= mincpus= tmp= L= licenses= M= clusters= "+
			"switches= contiguous spread-job use-min-nodes time-min= begin= deadline= dependency= prefer= wckey= "+
			"mail-type= mail-user= signal= gres-flags= cpu-freq= gpu-freq= acctg-freq= network= "+
			"mcs-label= nice=? immediate=?", "gorun asks the scheduler for nothing; give it to sbatch or salloc"),
		dialect.Refuse("bcast", dialect.CopiesNoFiles),
		dialect.Refuse("container container-image container-mounts container-name container-workdir container-env",
			"gorun starts no container; put the runtime before the program, as in --wrap 'apptainer exec IMAGE'"),
		dialect.Refuse("pty", dialect.WrapDebugger),
		dialect.Refuse("task-prolog task-epilog prolog epilog", "put a script before the program with --wrap"),
	},
}

// Traits returns srun's.
func (Dialect) Traits() *dialect.Traits { return &traits }

func joins(letter byte, text string) bool {
	if letter == 'o' || letter == 'e' { // any word would do for a file, so a misspelt flag would send the output astray
		return strings.ContainsAny(text, "./%")
	}
	return strings.IndexByte("ACDGJNmptw", letter) >= 0
}

// NewFlags returns blank flags.
func (Dialect) NewFlags(p *opt.ProgramDraft, _ dialect.Decision) dialect.Flags {
	return &flags{ProgramDraft: p}
}
