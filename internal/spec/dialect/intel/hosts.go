package intel

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"sync"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// withJobWidePerHost gives every program a -ppn that is written after the first program.
func withJobWidePerHost(line opt.Segments) opt.Segments {
	isCount := opt.About(opt.RanksPerNode)
	if counts := line.Find(isCount); counts != nil && line[:1].Find(isCount) == nil {
		return line.WithWeaker(counts[0])
	}
	return line
}

// isMachinefile recognises the flag whose file gives each host's count, as that of -f and -hostfile does not.
var isMachinefile = opt.Spelled("machinefile", "machine")

// withPerHost adds the count per host that a variable gives, if it gives any.
func withPerHost(job *opt.JobDraft, line opt.Segments, name, count string) (opt.Segments, error) {
	if count == "" || line.Find(isMachinefile) != nil {
		return line, nil
	}
	if unit := map[string]placement.Level{"all": placement.HWThread, "allcores": placement.Core}[count]; unit != "" {
		cpus, err := localCPUs(job, line, unit)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		count = strconv.Itoa(cpus)
	}
	if _, err := opt.ParseNumber(count, 1, placement.MaxRanksPerNode); err != nil { // a site's module may have set it
		job.Warn("%s is not obeyed: %v", name, err)
		return line, nil
	}
	return line.WithWeaker(job.Index["perhost"].FromVariable(opt.Variable, name, count)), nil
}

// ArrangeHosts gives each mention of a host as many slots as it takes ranks in its turn. hydra's round deals them.
func (Dialect) ArrangeHosts(job *opt.JobDraft, d dialect.Decision) {
	if !isNamed(d) {
		return
	}
	line := make(opt.Segments, len(job.Programs))
	for i, p := range job.Programs {
		line[i] = p.Segment
	}
	cores := sync.OnceValue(func() int {
		count, _ := localCPUs(job, line, placement.Core) // the error comes again when the nodes are described
		return count
	})
	obeys := sync.OnceValue(func() bool { return obeysScheduler(job, line, d) })
	namedHosts := false
	for i, p := range job.Programs {
		switch namedHosts = namedHosts || p.NamesHosts() || p.FallbackHostfile != "" && i == 0; {
		case namedHosts && i > 0 && !p.NamesHosts(): // it goes on in the round of the program before it
			p.PerNode = 0
		case namedHosts:
			setTurns(p, cores)
		case job.Allocation == nil && p.Ranks == 0 && p.PerNode == 0 && len(job.Programs) == 1:
			p.PerNode = cores()
		case job.Allocation != nil && p.PerNode > 0 && obeys():
			job.Advise("as under Intel MPI, the batch job's counts beat a count per host; " +
				"set " + respectVariable + "=0 to overrule them")
			p.PerNode = 0
		}
	}
}

// setTurns gives the hosts that a program names their slots. A machinefile's own counts always hold. Otherwise each
// mention has the count per host, or as many slots as this machine has cores.
func setTurns(p *opt.ProgramDraft, cores func() int) {
	t, mentions := turns{perHost: p.PerNode, fromFile: p.Listed == nil}, &p.Listed
	p.PerNode = 0
	if t.fromFile {
		if slices.ContainsFunc(p.Segment.Settings, isMachinefile) && !p.Used["rr"] {
			return
		}
		mentions = &p.Hostfile
	}
	if t.mentions = lists.IDOf(*mentions); len(p.Programs) == 1 {
		t.ranks = p.Ranks
	}
	*mentions = opt.Once(p.JobDraft, t, func() []hostlist.Entry { return t.of(p.JobDraft, *mentions, cores) })
}

// turns is all that the slots of a program's hosts depend on. ranks is set only if the job has no other program.
type turns struct {
	mentions       opt.ListID
	fromFile       bool
	perHost, ranks int
}

func (t turns) of(job *opt.JobDraft, mentions []hostlist.Entry, cores func() int) []hostlist.Entry {
	if t.fromFile {
		mentions = joinRepeats(mentions)
	}
	lone := len(mentions) == 1
	return lists.Map(mentions, func(host hostlist.Entry) hostlist.Entry {
		slots := t.perHost
		switch {
		case slots > 0:
		case len(job.Programs) > 1 && (host.Slots > 0 || t.fromFile || lone):
			slots = max(host.Slots, 1) // between several programs, Intel MPI heeds the counts after all
		case lone && t.ranks > 0: // a lone host takes every rank, so its cores need not be counted
			slots = t.ranks
		default:
			slots = cores()
		}
		if host.Slots > 0 && host.Slots != slots && !lone {
			job.Advise("as under Intel MPI, the hosts' own counts are ignored; -machinefile would obey them")
		}
		return hostlist.Entry{Name: host.Name, Slots: slots}
	})
}

// joinRepeats returns a file's hosts, with one entry for those lines in a row that name the same host.
func joinRepeats(file []hostlist.Entry) (joined []hostlist.Entry) {
	for _, host := range file {
		if last := len(joined) - 1; last >= 0 && joined[last].Name == host.Name {
			joined[last].Slots = min(joined[last].Slots+host.Slots, placement.MaxRanks)
		} else {
			joined = append(joined, host)
		}
	}
	return joined
}

const respectVariable = "I_MPI_JOB_RESPECT_PROCESS_PLACEMENT"

// obeysScheduler reports whether the batch job's counts beat a count per host. They do if the launcher is told which
// scheduler it runs under, as the script mpirun tells it of PBS and LSF.
func obeysScheduler(job *opt.JobDraft, line opt.Segments, d dialect.Decision) bool {
	v := variablesOf(job, line[0])
	isScript := filepath.Base(d.Launcher.Name) == "mpirun"
	told := v["I_MPI_HYDRA_RMK"] != "" || line.Has("rmk") ||
		isScript && cmp.Or(job.Getenv("PBS_ENVIRONMENT"), job.Getenv("LSB_JOBID")) != ""
	// Under Grid Engine, that script passes the job's hosts as a machinefile.
	return told && !v.isOff(respectVariable) || isScript && job.Getenv("PE_HOSTFILE") != ""
}
