package spec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/phrase"
	"gorun/internal/spec/dialect/hydra"
	"gorun/internal/spec/dialect/pals"
	"gorun/internal/spec/dialect/srun"
	opt "gorun/internal/spec/options"
)

// readings returns what the job's dialect makes of the options that it shares with others.
func (p *programDraft) readings() opt.Readings {
	switch p.Dialect {
	case opt.Pals:
		return p.pals.Readings()
	case opt.Hydra:
		return p.hydra.Readings()
	case opt.Neutral, opt.Mpirun, opt.Srun:
	}
	return nil
}

// chooseDialect finds the launcher that the line was written for. It returns the line with
// unambiguous options in the place of -c, -N, -l and -x.
func (d *draft) chooseDialect(line opt.Segments) (_ opt.Segments, err error) {
	named := opt.Neutral
	for _, s := range line.Find(opt.Named("dialect")) {
		if named, err = opt.Keyword(s.Values[0], opt.Dialects); err != nil {
			return nil, fmt.Errorf("%s %.80s: %w", s.Spelling, s.Values[0], err)
		}
	}
	if line, err = d.resolveShortFlags(line, named); err != nil {
		return nil, err
	}
	line = d.withHydraVariables(line, named)
	d.Dialect = named
	var evidence string
	if named != opt.Neutral {
		evidence = "--dialect " + string(named)
	} else if s, dialect := d.detectDialect(line); dialect != opt.Neutral {
		d.Dialect, evidence = dialect, fmt.Sprintf("%s is %s's", s.Spelling, dialect)
	}
	if foreign := line.Find(d.isForeign); foreign != nil {
		return nil, fmt.Errorf("%s is %s's and %s; they place ranks by different rules, so use the flags of one",
			foreign[0].Spelling, foreign[0].Dialect, evidence)
	}
	return line, nil
}

// isForeign reports whether a setting has no meaning in the job's dialect.
func (d *draft) isForeign(s opt.Setting) bool {
	if s.Dialect == opt.Neutral || s.Dialect == d.Dialect {
		return false
	}
	return d.newProgram().readings()[s.Name] == nil
}

// detectDialect returns the dialect of the first setting that only one launcher would take.
func (d *draft) detectDialect(line opt.Segments) (opt.Setting, opt.Dialect) {
	of := func(dialect opt.Dialect) func(opt.Setting) bool {
		return func(s opt.Setting) bool { return s.Dialect == dialect }
	}
	likelyPals := d.suggestsPals(line)
	onlyMpirun := slices.ContainsFunc(line.Find(of(opt.Mpirun)), func(s opt.Setting) bool { return !hydra.Has(s) })
	for _, test := range []struct {
		dialect opt.Dialect
		shows   func(opt.Setting) bool
	}{
		{opt.Pals, func(s opt.Setting) bool { return pals.OnlyTakes(s) || likelyPals && pals.Has(s) }},
		{opt.Srun, of(opt.Srun)},
		{opt.Hydra, func(s opt.Setting) bool { return hydra.OnlyTakes(s) && !onlyMpirun }},
		{opt.Mpirun, of(opt.Mpirun)},
	} {
		if found := line.Find(test.shows); found != nil {
			return found[0], test.dialect
		}
	}
	return opt.Setting{}, opt.Neutral
}

// suggestsSrun reports whether a flag, as it was typed, comes from a line for srun.
func suggestsSrun(s opt.Setting) bool { return onlySrunTakes(s) || opt.Named("nodes", "label")(s) }

func onlySrunTakes(s opt.Setting) bool { return srun.OnlyTakes(s) && !namesShell(s) }

// namesShell recognises Intel MPI's -r ssh, which is not srun's -r.
func namesShell(s opt.Setting) bool { return opt.Spelled("r")(s) && !isNumber(s.Values[0]) }

var errAmbiguousC = errors.New("-c counts ranks to mpirun but CPUs per rank to srun, " +
	"so write -np or --cpus-per-task, or give --dialect")

// resolveShortFlags reads the letters that mean one thing to mpirun and another to srun.
func (d *draft) resolveShortFlags(line opt.Segments, named opt.Dialect) (opt.Segments, error) {
	line = renamed(line, namesShell, "launcher")
	rangeOfNodes := func(s opt.Setting) bool { return s.Name == "N" && strings.Index(s.Values[0], "-") > 0 }
	showsSrun := func(s opt.Setting) bool { return onlySrunTakes(s) || rangeOfNodes(s) }
	forSrun := named == opt.Srun || named == opt.Neutral && line.Find(showsSrun) != nil
	counted := line.Find(opt.Named("np", "npernode")) != nil
	if named == opt.Neutral && line.Has("c") {
		if !forSrun && !counted && !d.inSlurmJob() && !d.Mode.External() {
			return nil, errAmbiguousC
		}
		forSrun = true
	}
	if !forSrun {
		line = renamed(line, opt.Named("c"), "np")
	} else {
		line = renamed(renamed(line, opt.Named("c"), "cpus-per-task"), opt.Spelled("l"), "label")
	}
	if named == opt.Srun {
		line = renamed(line, opt.Spelled("x"), "exclude")
	}
	if forSrun || named == opt.Neutral && d.meansNodes(line) {
		line = renamed(line, opt.Named("N"), "nodes")
	}
	return line, nil
}

// meansNodes reports whether -N is srun's on a line that shows no other sign of srun.
func (d *draft) meansNodes(line opt.Segments) bool {
	if !line.Has("N") || line.Has("npernode") {
		return true
	}
	n, ranks := lastCount(line, "N"), lastCount(line, "np")
	ownsN := func(s opt.Setting) bool { return s.Dialect == opt.Mpirun && s.Name != "N" || s.Section == opt.Hosts }
	if !d.inSlurmJob() || n == 0 || len(line) > 1 || line.Find(ownsN) != nil {
		return false
	}
	nodes := len(d.allocation.Hosts)
	if ranks == 0 {
		job := d.allocation.Slurm
		if n == nodes && n*nodes != cmp.Or(job.Tasks, n*job.TasksPerNode, n) {
			d.Warn("-N %d is read as mpirun's, ranks per node, so the job has %s; for srun's, write --nodes %[1]d",
				n, phrase.Count(n*nodes, "rank"))
		}
		return false
	}
	underMpirun, underSrun := (ranks+n-1)/n, min(n, ranks)
	if n <= nodes && underMpirun < underSrun {
		d.Warn("-N %d is read as mpirun's, ranks per node, so the job uses only %s; for srun's, write --nodes %[1]d",
			n, phrase.Count(underMpirun, "node"))
	}
	return n <= nodes && underMpirun > nodes // no mpirun would run it
}

// lastCount returns the value of an option, or 0 if that is missing or no number.
func lastCount(line opt.Segments, name string) (count int) {
	for _, s := range line.Find(opt.Named(name)) {
		count, _ = strconv.Atoi(s.Values[0]) // the option itself will say what is wrong
	}
	return max(count, 0)
}

// renamed returns a copy in which some settings are of another option. They keep their spelling.
func renamed(line opt.Segments, which func(opt.Setting) bool, name string) opt.Segments {
	line = line.Without(opt.Named())
	for _, segment := range line {
		for i, s := range segment.Settings {
			if which(s) {
				segment.Settings[i].Option = Options[name]
			}
		}
	}
	return line
}
