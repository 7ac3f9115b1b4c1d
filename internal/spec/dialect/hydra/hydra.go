// Package hydra is the dialect of MPICH's mpiexec.
package hydra

import (
	"slices"
	"strings"

	"gorun/internal/spec/dialect"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// Name is the dialect's value of --dialect.
const Name opt.DialectName = "hydra"

// Dialect implements dialect.Dialect.
type Dialect struct{ dialect.Base }

var traits = dialect.Traits{
	Name:         Name,
	Habits:       dialect.Habits{LikeHydra: true, Sharing: placement.FillNodes, IgnoresGPURequests: true},
	RankVariable: "MPI_LOCALRANKID",
	Parameters: []dialect.ParameterNames{
		{Option: "map-by", Names: mappingVariable},
		{Option: "bind-to", Names: bindingVariable},
		{Option: "membind", Names: "HYDRA_MEMBIND"},
		{Option: "default-hostfile", Names: hostFileVariable + " I_MPI_HYDRA_HOST_FILE"},
		{Option: "ssh", Names: "HYDRA_BOOTSTRAP_EXEC HYDRA_LAUNCHER_EXEC"},
		{Option: "timeout", Names: "MPIEXEC_TIMEOUT"},
	},
	Meanings: map[string]string{
		"N": "np", "L": "prepend-rank", // hydra ignores the case of its flags
		"machine": "hosts", "machines": "hosts", "machinelist": "hosts",
		"binding": "bind-to", "g": "gpus-per-proc", "debug": "verbose", "info": "version",
		"skip-launch-node": "nolocal",
	},
	Unused: []dialect.Unused{
		dialect.Accept("demux= topolib= rmk= localhost= disable-hostname-propagation enable-hostname-propagation",
			dialect.TunesDaemons),
		dialect.Accept("disable-x enable-auto-cleanup", dialect.IsDefault),
		dialect.WarnOf("iface=", "tell the MPI library, as in -x UCX_NET_DEVICES=NAME or -x FI_TCP_IFACE=NAME"),
		dialect.WarnOf("enable-x", "use --ssh 'ssh -X'"),
		dialect.Refuse("gpu-subdevs-per-proc", "give each rank whole GPUs with --gpus-per-task"),
		dialect.Refuse("output-from", "send each rank's output to a file with -outfile-pattern"),
		dialect.Refuse("skip-launch-node", "use --nolocal"),
		dialect.Refuse("order-nodes", dialect.NameHosts),
		dialect.Refuse("rankmap", dialect.UseRankfile),
		dialect.Refuse("genvexcl envexcl", "use --unset-env NAME"),
		dialect.Refuse("gpath", dialect.SetVariable),
		dialect.Refuse("hybrid-hosts", dialect.CopiesNoFiles),
		dialect.Refuse("gdb", dialect.WrapDebugger),
		dialect.Refuse("nameserver", dialect.NoServer),
		dialect.Refuse("soft arch file", dialect.NoHints),
		dialect.Refuse("info", "use --version"),
	},
}

// Traits returns hydra's.
func (Dialect) Traits() *dialect.Traits { return &traits }

// countsInFull reports whether hydra, or a launcher that derives from it, was named. Its rules then also give the
// counts that the line leaves out, and let ranks outnumber the slots.
func countsInFull(d dialect.Decision) bool { return d.Habits.LikeHydra && d.Wording.IsNamed() }

// standsIn reports whether such a launcher's name stands before the line, so that a script may rely on all its habits.
func standsIn(d dialect.Decision) bool { return d.Habits.LikeHydra && d.ByName(d.Counting) }

// spells reports whether a setting was typed as hydra takes it, and as neither mpirun nor srun does.
var spells = opt.Spelled("f", "hosts", "ppn", "configfile", "env", "envlist", "genv", "genvlist", "genvall")

// Claims a line's wording by hydra's spellings. It claims the placement by hydra's variables, or by a value of
// -bind-to or -map-by that mpirun lacks, but only if hydra would take all the line's placement flags.
func (Dialect) Claims(job *opt.JobDraft, line opt.Segments) []dialect.Claim {
	claims := dialect.ClaimBy(Name, dialect.Spelling, line.Find(spells))
	countsNodes := dialect.NCountsNodes(line)
	refused := func(s opt.Setting) bool {
		if s.Name == "N" {
			return !countsNodes
		}
		return s.Name == "c" || s.Dialect != opt.Neutral && !takes(s)
	}
	if line.Find(refused) != nil {
		return claims
	}
	if variables := variablesFor(job, line); takesAll(variables) {
		claims = append(claims, dialect.ClaimBy(Name, dialect.Circumstance, variables)...)
	}
	return append(claims, dialect.ClaimBy(Name, dialect.OwnFlag, line.Find(onlyHydraTakes))...)
}

// ReadLetters gives a line under hydra's name its meaning.
func (Dialect) ReadLetters(job *opt.JobDraft, line opt.Segments, d dialect.Decision) (opt.Segments, error) {
	if d.ByName(Name) {
		return readAsHydra(job, line)
	}
	return line, nil
}

const hostFileVariable = "HYDRA_HOST_FILE"

// The variables that stand for -bind-to and -map-by.
const (
	bindingVariable = "HYDRA_BINDING"
	mappingVariable = "HYDRA_MAPPING"
)

// variablesFor returns the settings that those two variables add to a line.
func variablesFor(job *opt.JobDraft, line opt.Segments) (settings []opt.Setting) {
	for _, v := range []struct{ name, option string }{{bindingVariable, "bind-to"}, {mappingVariable, "map-by"}} {
		if value := job.Getenv(v.name); value != "" && !line[:1].Has(v.option) && job.TakesVariables() {
			settings = append(settings, job.Index[v.option].FromVariable(opt.Variable, v.name, value))
		}
	}
	return settings
}

func takesAll(settings []opt.Setting) bool {
	return !slices.ContainsFunc(settings, func(s opt.Setting) bool { return !takes(s) })
}

// Complete adds HYDRA_BINDING and HYDRA_MAPPING to a line that hydra's rules place. On other lines they are parameters.
func (Dialect) Complete(job *opt.JobDraft, line opt.Segments, d dialect.Decision) (opt.Segments, error) {
	if standsIn(d) {
		line = withoutIdleLimits(job, line)
	}
	variables := variablesFor(job, line)
	if d.Placement.Dialect != Name || !d.Placement.IsNamed() && !takesAll(variables) {
		return line, nil
	}
	return line.WithWeaker(variables...), nil
}

// Parameters reads hydra's variables, except in an external rank, whose launcher has acted on them already.
func (Dialect) Parameters(job *opt.JobDraft, line opt.Segments) [][]dialect.Parameter {
	var set []dialect.Parameter
	for _, parameter := range traits.Parameters {
		p := dialect.Parameter{Option: job.Index[parameter.Option], Strength: dialect.ByVariable}
		for name := range strings.FieldsSeq(parameter.Names) {
			value := job.Getenv(name)
			if never := p.Option.Name == "timeout" && strings.HasPrefix(value, "-"); value != "" && !never {
				p.Settings = []opt.Setting{p.Option.FromVariable(opt.Variable, name, value)}
			}
		}
		if p.Settings != nil && !job.Mode.External() {
			set = append(set, p)
		}
	}
	return slices.Repeat([][]dialect.Parameter{set}, len(line))
}

// NewFlags returns blank flags.
func (Dialect) NewFlags(p *opt.ProgramDraft, d dialect.Decision) dialect.Flags {
	return &flags{ProgramDraft: p, decision: d}
}
