// Package pals is the dialect of HPE Cray's mpiexec, the Parallel Application Launch Service.
package pals

import (
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/spec/dialect"
	"gorun/internal/spec/dialect/srun"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// Name is the dialect's value of --dialect.
const Name opt.DialectName = "pals"

// Dialect implements dialect.Dialect.
type Dialect struct{ dialect.Base }

var traits = dialect.Traits{
	Name:    Name,
	Heading: "Placement, as Cray's mpiexec does it",
	Habits: dialect.Habits{
		Sharing:      placement.CycleNodes,
		IgnoresSlots: true, DealsRanks: true, IgnoresGPURequests: true, NamedInJobFiles: true,
		IgnoresParameters: opt.RankCount | opt.Oversubscription | opt.CPUChoice,
	},
	Numbered: map[string]string{"d": "depth"}, // without a number, -d is mpirun's switch
	Meanings: map[string]string{
		"d": "depth", "l": "label", "no-label": "shared", "exclusive": "shared", "no-abort-on-failure": "no-kill",
		"env": "genv", "envlist": "genvlist", "envall": "genvall", "envnone": "genvnone",
	},
	Unused: []dialect.Unused{
		forMpiexec, limits, dialect.Refuse("transfer", dialect.CopiesNoFiles),
	},
}

// These flags reach Cray's mpiexec if that starts the ranks.
var (
	forMpiexec = dialect.Accept("no-vni single-node-vni no-transfer pmi= line-buffer no-line-buffer abort-on-failure "+
		"shared sstartup no-sstartup", "they ask of Cray's mpiexec what gorun does anyway, or has no need of")
	limits = dialect.AdviseOf("rlimits=", dialect.LimitsInherited)
)

// IsAboutOwnStart recognises the advice that is untrue of ranks that Cray's mpiexec starts.
func IsAboutOwnStart(advice string) bool { return strings.HasSuffix(advice, limits.Reason) }

// Traits returns PALS's.
func (Dialect) Traits() *dialect.Traits { return &traits }

// Claims a line by a depth or by a --cpu-bind that srun would refuse. A --cpu-bind that both take is PALS's beside
// -ppn or a variable of PALS's, and in the job of a scheduler other than Slurm.
func (Dialect) Claims(job *opt.JobDraft, line opt.Segments) []dialect.Claim {
	variables := variablesFor(job, line, layoutVariables)
	inOtherJob := job.Allocation != nil && !job.InSlurmJob()
	likely := line.Find(opt.Spelled("ppn")) != nil || variables != nil || inOtherJob && line.Find(isOthers) == nil
	evidence := line.WithWeaker(variables...).Find(func(s opt.Setting) bool {
		if s.Name != "cpu-bind" {
			return s.Dialect == Name
		}
		return s.Source.Kind == opt.Variable || isOwnBinding(s.Values[0]) || likely && isObjectBinding(s.Values[0])
	})
	return dialect.ClaimBy(Name, dialect.OwnFlag, evidence)
}

// isOthers reports whether a setting shows that the line was written for another launcher.
func isOthers(s opt.Setting) bool {
	switch s.Name {
	case "cpu-bind":
		return !takesBinding(s.Values[0])
	case "gpu-bind":
		return false
	}
	return s.Dialect != opt.Neutral && s.Dialect != Name || s.Name == "c" || opt.Spelled("c", "N")(s) || srun.Spells(s)
}

// ppnVariable stands for -ppn.
const ppnVariable = "PALS_PPN"

// A variable is one that Cray's mpiexec reads in place of a flag.
type variable struct{ name, option string }

// The variables for a job's layout hold on any line that may be PALS's, and those for its hosts only under its name.
var (
	layoutVariables = []variable{
		{"PALS_NRANKS", "np"}, {ppnVariable, "npernode"}, {"PALS_DEPTH", "depth"}, {"PALS_CPU_BIND", "cpu-bind"},
		{"PALS_MEM_BIND", "mem-bind"},
	}
	hostVariables = []variable{{"PALS_HOSTLIST", "host"}, {"PALS_HOSTFILE", "hostfile"}}
)

// variablesFor returns what the user's PALS variables add to a line that has no other launcher's flags.
// In a rank that PALS started, the variables describe that launch, and ask for nothing.
func variablesFor(job *opt.JobDraft, line opt.Segments, variables []variable) (settings []opt.Setting) {
	for _, v := range variables {
		if value := job.Getenv(v.name); value != "" && value != "0" && !line.Has(v.option) {
			settings = append(settings, job.Index[v.option].FromVariable(opt.Variable, v.name, value))
		}
	}
	if settings == nil || !job.TakesVariables() || job.Getenv("PALS_RANKID") != "" || line.Find(isOthers) != nil {
		return nil
	}
	return settings
}

// Complete adds the user's PALS variables.
func (Dialect) Complete(job *opt.JobDraft, line opt.Segments, d dialect.Decision) (opt.Segments, error) {
	if d.NamesOther(Name) {
		return line, nil
	}
	if d.ByName(Name) && line.Find(opt.About(opt.HostList)) == nil {
		line = line.WithWeaker(variablesFor(job, line, hostVariables)...)
	}
	return line.WithWeaker(variablesFor(job, line, layoutVariables)...), nil
}

// NewFlags returns blank flags.
func (Dialect) NewFlags(p *opt.ProgramDraft, _ dialect.Decision) dialect.Flags {
	return &flags{ProgramDraft: p}
}

// CountRanks starts a rank for each line of the node file, if nothing gives a count. Without such a file, a line
// that has the launcher's name gets one rank on each host. On such a line, -ppn counts the ranks of all programs.
func (Dialect) CountRanks(job *opt.JobDraft, hosts []hostlist.Entry, d dialect.Decision) {
	app := &job.Request.Apps[0]
	perNode := func(app placement.App) int { return app.Policy.PerNode }
	if d.ByName(Name) && len(job.Request.Apps) > 1 && perNode(*app) > 0 && lists.AllSame(job.Request.Apps, perNode) {
		for i := range hosts {
			hosts[i].MaxSlots = perNode(*app)
		}
	}
	if d.Counting != Name || !job.LacksCount(app) {
		return
	}
	if job.Allocation == nil || job.Programs[0].NamesHosts() {
		if d.ByName(Name) {
			app.Ranks = max(len(app.Nodes), 1)
		}
		return
	}
	granted := hostlist.Sum(job.Allocation.Hosts, 0)
	for _, node := range app.Nodes {
		host, _ := granted.Find(hosts[node.Node].Name)
		app.Ranks += max(host.Slots, 1)
	}
}
