package srun

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"gorun/internal/phrase"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
)

// hasOwnSpelling recognises the flags for counts, hosts and GPUs that choose no placement, and that only srun has.
var hasOwnSpelling = opt.Spelled(strings.Fields("ntasks ntasks-per-node tasks-per-node nodelist w multi-prog exclude " +
	"relative gres gpus G gpus-per-node gpus-per-task ntasks-per-gpu gpu-bind tres-bind tres-per-task " +
	"gpus-per-socket cpus-per-gpu")...)

// srun's remaining flags, for the Slurm job and for input and output, have no bearing on a plan. People leave them on
// lines for other launchers, so they tell a line's wording only if it would otherwise pass for srun's.
var (
	isForJob = opt.Spelled(strings.Fields("mpi J job-name export time kill-on-bad-exit K overlap mem mem-per-cpu " +
		"jobid wait W p partition A account qos C constraint")...)
	isForStreams = opt.Spelled("o", "e", "error", "i", "input", "open-mode", "label")
)

// passesForSruns reports whether a line has no flag that srun lacks, and runs in a Slurm job or gives a count.
func passesForSruns(job *opt.JobDraft, line opt.Segments) bool {
	return line.Find(srunLacks) == nil && (job.InSlurmJob() || line.Has("np") || line.Has("c"))
}

// srunLacks recognises the other launchers' flags for counts and hosts.
func srunLacks(s opt.Setting) bool {
	return opt.Spelled("np")(s) || opt.About(opt.HostChoice)(s) && !Spells(s)
}

// Spells reports whether a setting is written as only srun takes it. With a word, -r is Intel MPI's.
func Spells(s opt.Setting) bool {
	return s.Dialect == Name || hasOwnSpelling(s) || isForJob(s) || opt.Spelled("r")(s) && opt.IsNumber(s.Values[0])
}

func countsRanks(line opt.Segments) bool { return line.Find(opt.Named("np", "npernode")) != nil }

// Claims a line's placement by srun's placement flags, by SLURM_CPU_BIND, or by a -c that cannot be mpirun's. It
// claims the wording by srun's spellings, unless the line has another launcher's placement flags.
func (Dialect) Claims(job *opt.JobDraft, line opt.Segments) []dialect.Claim {
	counted := countsRanks(line)
	places := func(s opt.Setting) bool { return s.Dialect == Name || s.Name == "c" && counted }
	claims := dialect.ClaimBy(Name, dialect.OwnFlag, line.WithWeaker(cpuBindVariable(job, line)...).Find(places))
	if mayCountCPUs(job, line) {
		claims = append(claims, dialect.ClaimBy(Name, dialect.Circumstance, line.Find(opt.Named("c")))...)
	}
	if line.Find(dialect.PlacesOtherwise(Name)) != nil {
		return claims
	}
	hasN := line.Has("N") // beside --nodes, -N can only be mpirun's
	passes := passesForSruns(job, line)
	worded := func(s opt.Setting) bool {
		if isForJob(s) || isForStreams(s) {
			return passes
		}
		return Spells(s) || dialect.IsRangeOfNodes(s) || opt.Spelled("nodes")(s) && !hasN
	}
	return append(claims, dialect.ClaimBy(Name, dialect.Spelling, line.Find(worded))...)
}

// mayCountCPUs reports whether anything suggests that a -c on the line is not mpirun's number of ranks.
func mayCountCPUs(job *opt.JobDraft, line opt.Segments) bool {
	return countsRanks(line) || job.InSlurmJob() || job.Mode.External() || line.Find(Spells) != nil ||
		line.Find(dialect.IsRangeOfNodes) != nil
}

var errAmbiguousC = errors.New("-c counts ranks to mpirun but CPUs per rank to srun, " +
	"so write -np or --cpus-per-task, or give --dialect")

// ReadLetters reads -c, -l, -x and -N where they are srun's.
func (Dialect) ReadLetters(job *opt.JobDraft, line opt.Segments, d dialect.Decision) (opt.Segments, error) {
	own, named := d.Wording.Dialect == Name, d.Wording.IsNamed()
	if named && !own {
		return line, nil
	}
	if line.Has("c") && !own && !mayCountCPUs(job, line) {
		return nil, errAmbiguousC
	}
	line = line.ReadAs(job.Index["cpus-per-task"], opt.Named("c"))
	if own || line.Find(isForStreams) != nil {
		line = line.ReadAs(job.Index["label"], opt.Spelled("l"))
	}
	if named {
		line = line.ReadAs(job.Index["exclude"], opt.Spelled("x"))
		line = line.ReadAs(job.Index["hostfile"], namesFileOfNodes)
	}
	if own || line.Has("N") && meansNodes(job, line) {
		line = line.ReadAs(job.Index["nodes"], opt.Named("N"))
	}
	return line, nil
}

func namesFileOfNodes(s opt.Setting) bool {
	return opt.Spelled("w", "nodelist")(s) && strings.Contains(s.Values[0], "/")
}

// meansNodes reports whether -N counts nodes on a line that is not worded for srun. It does where it cannot be mpirun's
// count of ranks per node and, in a Slurm job that has so many nodes, beside -n. If nothing tells the two readings
// apart and they give different jobs, it tells the user.
func meansNodes(job *opt.JobDraft, line opt.Segments) bool {
	if dialect.NCountsNodes(line) {
		return true
	}
	n, ranks := lastCount(line, "N"), lastCount(line, "np")
	if !job.InSlurmJob() || n == 0 || len(line) > 1 || line.Find(dialect.PlacesOtherwise(Name)) != nil ||
		line.Find(opt.About(opt.HostChoice)) != nil {
		return false
	}
	nodes := len(job.Allocation.Hosts)
	if ranks == 0 {
		slurm := job.Allocation.Slurm
		if n == nodes && n*nodes != cmp.Or(slurm.Tasks, n*slurm.TasksPerNode, n) {
			job.Warn("-N %d is read as mpirun's, ranks per node, so the job has %s; for srun's, write --nodes %[1]d",
				n, phrase.Count(n*nodes, "rank"))
		}
		return false
	}
	if line.Find(opt.Spelled("n")) != nil {
		return n <= nodes
	}
	underMpirun, underSrun := (ranks+n-1)/n, min(n, ranks)
	if n <= nodes && underMpirun < underSrun {
		job.Advise("-N %d is read as mpirun's, ranks per node, so the job uses only %s; "+
			"for srun's, write --nodes %[1]d", n, phrase.Count(underMpirun, "node"))
	}
	return n <= nodes && underMpirun > nodes // mpirun would need more nodes than the job has
}

// lastCount returns the value of an option, or 0 if that is missing or no number.
func lastCount(line opt.Segments, name string) (count int) {
	for _, s := range line.Find(opt.Named(name)) {
		count, _ = strconv.Atoi(s.Values[0]) // the option itself will say what is wrong
	}
	return max(count, 0)
}
