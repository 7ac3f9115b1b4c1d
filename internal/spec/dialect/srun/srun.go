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
	Meanings: map[string]string{
		"b": "begin", "d": "dependency", "H": "hold", "I": "immediate", "q": "qos", "s": "oversubscribe",
		"T": "msg-timeout", "threads": "msg-timeout", "x": "exclude", "Z": "no-allocate",
		"vv": "verbose", "vvv": "verbose", "vvvv": "verbose", "dist": "distribution", "output": "stdout-file",
		"profile": "acctg-freq", "ntasks-per-tres": "ntasks-per-gpu", "test-only": "do-not-launch", "usage": "help",
	},
	Unused: []dialect.Unused{
		dialect.Accept("mpi=", dialect.AllPMIsOffered),
		dialect.Accept("slurmd-debug=", dialect.TracesLauncher),
		dialect.Accept("msg-timeout= treewidth= compress=? resv-ports=?", dialect.TunesDaemons),
		dialect.Accept("whole E preserve-env X disable-status quit-on-interrupt", dialect.IsDefault),
		dialect.Accept("J= job-name= comment=", "gorun keeps no record of jobs"),
		dialect.AdviseOf("wait= W=", "the job ends as soon as a rank fails, or when all have exited"),
		dialect.AdviseOf("propagate=?", dialect.LimitsInherited),
		dialect.WarnOf("accel-bind=", "use --gpu-bind closest"),
		dialect.AdviseOf("mem= mem-per-cpu= mem-per-gpu= p= partition= A= account= qos= C= constraint= reservation= "+
			"sockets-per-node= cores-per-socket= B= extra-node-info= mincpus= tmp= L= licenses= M= clusters= "+
			"switches= contiguous spread-job use-min-nodes time-min= begin= deadline= dependency= prefer= wckey= "+
			"mail-type= mail-user= signal= gres-flags= acctg-freq= mcs-label= nice=? immediate=? hold priority= "+
			"cluster= cluster-constraint= reboot delay-boot= bb= bbf= extra= segment= x11=?", forAllocation),
		dialect.WarnOf("cpu-freq= gpu-freq= network=", "gorun's steps do not ask for it; give it to sbatch"),
		dialect.Refuse("no-allocate", dialect.NameHosts),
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
	return strings.IndexByte("ACDFGJLMNdmpqtwx", letter) >= 0
}

// NewFlags returns blank flags.
func (Dialect) NewFlags(p *opt.ProgramDraft, d dialect.Decision) dialect.Flags {
	return &flags{ProgramDraft: p, decision: d}
}
