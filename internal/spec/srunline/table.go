package srunline

import (
	"maps"
	"slices"
	"strings"
	"sync"
)

// An Arity says whether a flag takes a value.
type Arity uint8

// The arities. An Optional value must be in the flag's own word.
const (
	Unrecognized Arity = iota
	Switch
	Optional
	Required
)

// builtIn has the flags of Slurm 22.05 to 26.05, each as NAME or LETTER,NAME. It spares most lines a question to srun,
// and tells Slurm's own flags from those of a site's plugins.
var builtIn = map[Arity]string{
	Switch: "async consolidate-segments contiguous debugger-test X,disable-status exact h,help H,hold interactive " +
		"l,label multi-prog Z,no-allocate O,overcommit s,oversubscribe parsable E,preserve-env Q,quiet " +
		"quit-on-interrupt reboot spread-job spread-segments stepmgr test-only u,unbuffered usage use-min-nodes " +
		"v,verbose V,version wait-for-children whole",
	Optional: "bcast compress exclusive external-launcher I,immediate K,kill-on-bad-exit nice k,no-kill " +
		"oom-kill-step overlap propagate pty resv-ports send-libs x11",
	Required: "accel-bind A,account acctg-freq autocomplete bb bbf bcast-exclude b,begin D,chdir cluster " +
		"cluster-constraint M,clusters comment C,constraint container container-id container-type context " +
		"S,core-spec cores-per-socket cpu-bind cpu_bind cpu-freq cpus-per-gpu c,cpus-per-task deadline delay-boot " +
		"d,dependency m,distribution epilog e,error x,exclude export extra B,extra-node-info gid gpu-bind gpu-freq " +
		"G,gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags het-group hint ignore-signals i,input " +
		"J,job-name jobid L,licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mem-update " +
		"mincpus mpi msg-timeout network F,nodefile w,nodelist N,nodes n,ntasks ntasks-per-core ntasks-per-gpu " +
		"ntasks-per-node ntasks-per-socket ntasks-per-tres open-mode o,output pack-group p,partition power prefer " +
		"priority profile prolog q,qos r,relative reservation resources segment signal slurmd-debug " +
		"sockets-per-node switches task-epilog task-prolog tasks-per-node thread-spec T,threads threads-per-core " +
		"t,time time-min tmp treewidth tres-bind tres-per-task uid W,wait wckey",
}

type table struct {
	arities map[string]Arity
	letters map[string]string
}

var known = sync.OnceValue(func() table {
	t := table{map[string]Arity{}, map[string]string{}}
	for arity, flags := range builtIn {
		for name := range strings.FieldsSeq(flags) {
			if letter, long, hasLetter := strings.Cut(name, ","); hasLetter {
				name, t.letters[letter] = long, long
			}
			t.arities[name] = arity
		}
	}
	return t
})

// BuiltIn returns the long names of Slurm's own flags.
func BuiltIn() []string { return slices.Sorted(maps.Keys(known().arities)) }

// ArityOf returns the arity of Slurm's own flag of exactly that long name.
func ArityOf(name string) Arity { return known().arities[name] }

// IsBuiltIn reports whether there is such a flag.
func IsBuiltIn(name string) bool { return ArityOf(name) != Unrecognized }

// OfLetter returns the long name of a flag of one letter, or "".
func OfLetter(letter string) string { return known().letters[letter] }

// InFull returns the flag of Slurm's that has a name, or the only one that starts with it, or "".
func InFull(abbreviation string) (full string) {
	if IsBuiltIn(abbreviation) {
		return abbreviation
	}
	for name := range known().arities {
		if !strings.HasPrefix(name, abbreviation) {
			continue
		}
		if full != "" {
			return ""
		}
		full = name
	}
	return full
}
