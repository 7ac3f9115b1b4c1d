// Package intel is the dialect of Intel MPI's mpiexec and mpirun. They derive from hydra, whose flags and habits the
// dialect borrows, but they pin ranks by variables and have their own rules for hosts.
package intel

import (
	"cmp"
	"slices"
	"strings"

	"gorun/internal/spec/dialect"
	"gorun/internal/spec/dialect/hydra"
	opt "gorun/internal/spec/options"
)

// Name is the dialect's value of --dialect.
const Name opt.DialectName = "intel"

// Dialect implements dialect.Dialect.
type Dialect struct{ dialect.Base }

var traits = dialect.Traits{
	Name:   Name,
	Habits: hydra.Dialect{}.Traits().Habits,
	Meanings: map[string]string{
		"s": "stdin", "machine": "machinefile", "hosts-group": "hosts", "prepend-timestamp": "timestamp-output",
		"info": "version", "bind-to": "binding", "map-by": "binding", "cpu-bind": "binding", "tune": "tuning-bin",
	},
	Unused: []dialect.Unused{
		dialect.Accept("ordered-output silent-abort branch-count= pmi-connect= pmi-aggregate pmi-noaggregate noconf",
			"they tune Intel MPI's launcher; gorun keeps lines whole and has its own agent"),
		dialect.WarnOf("prot", "Intel MPI reports its fabric under I_MPI_DEBUG=2"),
		dialect.Refuse("gtool gtoolfile aps mps trace check_mpi check-mpi ilp64",
			"put Intel's tool before the program with --wrap, or load its library with -x LD_PRELOAD=FILE"),
	},
}

// Traits returns Intel MPI's.
func (Dialect) Traits() *dialect.Traits { return &traits }

// isNamed reports whether the user or the site has said that the line is for Intel MPI.
func isNamed(d dialect.Decision) bool { return d.Counting == Name && d.Wording.IsNamed() }

// Claims the placement of a line whose variables ask for a pinning. Sites' modules set them for every job, so they
// weigh no more than a site's defaults: any launcher's placement flag beats them, and they say nothing of the wording.
func (Dialect) Claims(job *opt.JobDraft, line opt.Segments) []dialect.Claim {
	asked := variablesOf(job, line[0]).forPinning()
	if asked == nil || job.Mode.External() {
		return nil
	}
	evidence := opt.Setting{
		Option: new(opt.Option), Source: opt.Source{Kind: opt.Variable, Name: asked[0]}, Spelling: asked[0],
	}
	return []dialect.Claim{{Dialect: Name, Weight: dialect.SitePlacement, Evidence: evidence}}
}

// ReadLetters recognises -r ssh, since with a number -r is srun's. It drops the flags that ask nothing of Intel MPI.
func (Dialect) ReadLetters(job *opt.JobDraft, line opt.Segments, d dialect.Decision) (opt.Segments, error) {
	namesShell := func(s opt.Setting) bool { return opt.Spelled("r")(s) && !opt.IsNumber(s.Values[0]) }
	namesHosts := line.Find(opt.About(opt.HostList)) != nil
	asksNothing := func(s opt.Setting) bool {
		switch s.Name {
		case "binding":
			value, turnsPinning := strings.CutPrefix(s.Values[0], "pin=")
			return turnsPinning && slices.Contains(defaults[pinVariable], value)
		case "iface": // it is for the launcher's own sockets
			return d.ByName(Name)
		case "launcher": // unlike hydra, Intel MPI still reaches the hosts that are named
			return d.ByName(Name) && namesHosts && s.Values[0] == "fork"
		}
		return false
	}
	return line.ReadAs(job.Index["launcher"], namesShell).Without(asksNothing), nil
}

// Complete adds the variables that stand for flags. On a line that names no launcher, those are only the ones for
// hosts, and I_MPI_PERHOST only if no other launcher's flags place the ranks.
func (Dialect) Complete(job *opt.JobDraft, line opt.Segments, d dialect.Decision) (opt.Segments, error) {
	if d.NamesOther(Name) || !job.TakesVariables() && !d.ByName(Name) {
		return line, nil
	}
	v := variablesOf(job, line[0])
	if isNamed(d) {
		line = withJobWidePerHost(line)
		for _, f := range launcherVariables {
			if name := v.firstSet(f.names...); name != "" && !line.Has(f.option) && v[name][0] != '-' {
				line = line.WithWeaker(job.Index[f.option].FromVariable(opt.Variable, name, v[name]))
			}
		}
	}
	placedOtherwise := d.Counting != Name && d.Placement.Weight > dialect.SitePlacement
	if placedOtherwise || line.Find(opt.About(opt.RanksPerNode|opt.RanksPerObject)) != nil {
		return line, nil
	}
	name := v.firstSet("I_MPI_PERHOST")
	if isNamed(d) {
		name = cmp.Or(name, v.firstSet("HYDRA_PPN"))
	}
	return withPerHost(job, line, name, v.word(name))
}

// launcherVariables stand for options when Intel MPI's launcher is named. The first name that is set counts.
var launcherVariables = []struct {
	option string
	names  []string
}{
	{"timeout", []string{"I_MPI_JOB_TIMEOUT", "I_MPI_MPIEXEC_TIMEOUT", "MPIEXEC_TIMEOUT"}},
	{"ssh", []string{"I_MPI_HYDRA_BOOTSTRAP_EXEC"}},
	{"ssh-args", []string{"I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"}},
}

// NewFlags returns blank flags.
func (Dialect) NewFlags(p *opt.ProgramDraft, d dialect.Decision) dialect.Flags {
	return &flags{ProgramDraft: p, decision: d}
}
