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
	Meanings: map[string]string{ // package srunline has spelled the flags out
		"output": "stdout-file", "profile": "acctg-freq", "threads": "msg-timeout",
		"ntasks-per-tres": "ntasks-per-gpu", "test-only": "do-not-launch", "usage": "help",
	},
	// Of the flags that are not handed on, some are only for a new allocation. The others, such as --mem and
	// --constraint, could keep a step from having all that the job has on the plan's nodes.
	Unused: []dialect.Unused{
		dialect.Accept("mpi=", dialect.AllPMIsOffered).And(opt.PassedOn),
		dialect.Accept("slurmd-debug=", dialect.TracesLauncher).And(opt.PassedOn),
		dialect.Accept("msg-timeout= treewidth= compress=? resv-ports=?", dialect.TunesDaemons).And(opt.PassedOn),
		dialect.Accept("whole E preserve-env X disable-status quit-on-interrupt", dialect.IsDefault),
		dialect.Accept("J= job-name=", keepsNoRecord).And(opt.PassedOn),
		dialect.Accept("comment=", keepsNoRecord),
		dialect.AdviseOf("wait= W=", "the job ends as soon as a rank fails, or when all have exited").And(opt.PassedOn),
		dialect.AdviseOf("propagate=?", dialect.LimitsInherited).And(opt.PassedOn),
		dialect.AdviseOf("acctg-freq=", forAllocation).And(opt.PassedOn),
		dialect.AdviseOf("mem= mem-per-cpu= mem-per-gpu= p= partition= A= account= qos= C= constraint= reservation= "+
			"sockets-per-node= cores-per-socket= B= extra-node-info= mincpus= tmp= L= licenses= M= clusters= "+
			"switches= contiguous spread-job use-min-nodes time-min= begin= deadline= dependency= prefer= wckey= "+
			"mail-type= mail-user= signal= gres-flags= mcs-label= nice=? immediate=? hold priority= "+
			"cluster= cluster-constraint= reboot delay-boot= bb= bbf= extra= segment= x11=?", forAllocation),
		dialect.WarnOf("accel-bind=", useSrun+", or --gpu-bind closest").And(opt.NeedsSrun),
		dialect.WarnOf("cpu-freq= gpu-freq= network=", useSrun).And(opt.NeedsSrun),
		dialect.Refuse("no-allocate", dialect.NameHosts),
		dialect.Refuse("bcast=? bcast-exclude= send-libs=?", useSrun+", or copy the files first").And(opt.NeedsSrun),
		dialect.Refuse("container= container-id= container-image= container-mounts= container-name= "+
			"container-workdir= container-env=",
			useSrun+", or put the runtime before the program, as in --wrap 'apptainer exec IMAGE'").And(opt.NeedsSrun),
		dialect.Refuse("task-prolog= task-epilog= prolog= epilog=",
			useSrun+", or put a script before the program with --wrap").And(opt.NeedsSrun),
	},
}

const (
	forAllocation = "gorun asks the scheduler for nothing; give it to sbatch or salloc"
	keepsNoRecord = "gorun keeps no record of jobs"
	useSrun       = "only Slurm can serve it; use `gorun srun` on a cluster"
)

// Traits returns srun's.
func (Dialect) Traits() *dialect.Traits { return &traits }

func joins(letter byte, text string) bool {
	if letter == 'o' || letter == 'e' { // any word would do for a file, so a misspelt flag would send the output astray
		return strings.ContainsAny(text, "./%")
	}
	return strings.IndexByte("ACDFGJLMNmptwx", letter) >= 0
}

// NewFlags returns blank flags.
func (Dialect) NewFlags(p *opt.ProgramDraft, d dialect.Decision) dialect.Flags {
	return &flags{ProgramDraft: p, decision: d}
}
