package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"gorun/internal/scheduler"
	"gorun/internal/spec/dialect/mpirun"
	"gorun/internal/spec/jobfile"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/userfile"
)

// DefaultsVariable names a file to read in place of the installation's etc/gorun.toml.
const DefaultsVariable = "GORUN_DEFAULTS"

// siteDefaults are the settings of a site's file that mean something in the job's mode.
type siteDefaults struct {
	path     string
	settings []opt.Setting
	// dialect is that of their placement.
	dialect opt.Dialect
}

// readDefaults reads the named file, which must exist, or else the installation's, which need not.
func readDefaults(named string) (site siteDefaults, err error) {
	site.path = named
	if named == "" {
		self, err := os.Executable()
		if err != nil {
			return site, fmt.Errorf("cannot find the site's defaults: %w", err)
		}
		site.path = filepath.Join(self, "../../etc/gorun.toml")
	}
	site.settings, err = userfile.Parse(site.path, opt.MaxFileBytes, func(path, text string) ([]opt.Setting, error) {
		return jobfile.ParseDefaults(path, text, Options)
	})
	switch {
	case err == nil:
		return site, nil
	case named != "":
		return site, fmt.Errorf("%s: %w", DefaultsVariable, err)
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return site, nil
	}
	return site, fmt.Errorf("the site's defaults: %w", err)
}

func (d *draft) readSite() (site siteDefaults, err error) {
	if d.Mode.External() && d.Getenv("GORUN_RANK") != "" {
		return site, nil // the gorun that placed this rank has applied them
	}
	site, err = d.read.defaults(d.Getenv(DefaultsVariable))
	if err != nil || site.settings == nil {
		return site, err
	}
	alone := &draft{Job: opt.Job{Mode: d.Mode}}
	ofParameters := alone.parameterSettings(site.settings, map[string]source{})
	file := opt.Segments{{Settings: slices.Concat(ofParameters, site.settings)}}
	file, err = alone.chooseDialect(file.Without(func(s opt.Setting) bool { return whyNotIn(d.Mode, s.Option) != "" }))
	if err != nil {
		return site, fmt.Errorf("the site's defaults: %w", err)
	}
	return siteDefaults{site.path, file[0].Settings, alone.Dialect}, nil
}

// withSiteDialect has the line read in the dialect that the site names, unless it shows another.
func (d *draft) withSiteDialect(line opt.Segments, site siteDefaults) opt.Segments {
	named := slices.IndexFunc(site.settings, opt.Named("dialect"))
	countsTwice := line.Has("c") && line.Find(opt.Named("np", "npernode")) != nil // as only srun's lines do
	if named < 0 || line.Has("dialect") || countsTwice && site.dialect != opt.Srun || !d.takesDialect(line, site) {
		return line
	}
	_, shown := d.detectDialect(line.Without(opt.Named("N")))
	if shown != opt.Neutral && (shown != opt.Mpirun || site.dialect != opt.Hydra) { // hydra's flags look like mpirun's
		return line
	}
	return withWeaker(line, site.settings[named])
}

// takesDialect reports whether the flags, variables and allocation leave the placement to the site's dialect.
func (d *draft) takesDialect(line opt.Segments, site siteDefaults) bool {
	if !d.Mode.External() && d.nested() {
		return false // the site's placement is for a whole node
	}
	if site.dialect != opt.Srun && d.allocationCountsCPUs() {
		return false // only srun's rules would give a rank those CPUs
	}
	asSite := &draft{Job: opt.Job{Dialect: site.dialect}}
	return d.withParameters(line).Without(opt.Named("N")).Find(asSite.isForeign) == nil
}

func (d *draft) allocationCountsCPUs() bool {
	counts := func(a *scheduler.Allocation) bool { return a.Slurm.CPUsPerTask > 0 }
	return d.inSlurmJob() && (counts(d.allocation) || slices.ContainsFunc(d.allocation.Slurm.Components, counts))
}

// adoptSiteDialect gives the site's dialect to a job that has none, and drops the site's placement from one that
// has another.
func (d *draft) adoptSiteDialect(line opt.Segments, site siteDefaults) siteDefaults {
	if site.dialect == opt.Neutral {
		return site
	}
	if d.Dialect == opt.Neutral && d.takesDialect(line, site) {
		d.Dialect = site.dialect
	}
	site.settings = slices.DeleteFunc(site.settings, func(s opt.Setting) bool {
		return s.Name == "dialect" || s.Dialect != opt.Neutral && d.Dialect != site.dialect
	})
	return site
}

// withDefaults puts before each program's settings those of the site that nothing else has answered.
func (d *draft) withDefaults(line opt.Segments, site siteDefaults) opt.Segments {
	if len(site.settings) == 0 {
		return line
	}
	forJob := line.Find(opt.Setting.ForWholeJob)
	line = slices.Clone(line)
	for i, segment := range line {
		stronger := slices.Concat(forJob, segment.Settings)
		kept := slices.DeleteFunc(slices.Clone(site.settings), func(s opt.Setting) bool {
			return i > 0 && s.ForWholeJob() || slices.Contains(segment.Replaced, s.Option) || d.surroundingsAnswer(s) ||
				slices.ContainsFunc(stronger, func(other opt.Setting) bool { return beats(other, s) })
		})
		line[i].Settings = slices.Concat(kept, segment.Settings)
	}
	return line
}

var (
	countsRanks = opt.Named("np", "npernode", "N", "pernode", "nodes")
	namesHosts  = opt.Named("host", "hosts", "hostfile", "default-hostfile", "rankfile")
)

func countsThreads(s opt.Setting) bool { return slices.Contains(exported(s), environ.NumThreads) }

func countsCPUs(s opt.Setting) bool {
	return opt.Named("cpus-per-task", "cpus-per-proc", "depth")(s) ||
		s.Name == "map-by" && strings.Contains(strings.ToLower(s.Values[0]), "pe=")
}

// surroundingsAnswer reports whether the environment, a batch job or a rank around gorun settles what a default would.
func (d *draft) surroundingsAnswer(s opt.Setting) bool {
	inRank := !d.Mode.External() && d.nested()
	switch {
	case countsRanks(s) || namesHosts(s):
		return d.allocation != nil || inRank
	case opt.Named("ssh", "ssh-args", "launcher")(s):
		return d.inSlurmJob()
	case opt.Named("gpus-per-task", "ntasks-per-gpu", "gpu-bind")(s) && d.jobBindsGPUs():
		return true
	case s.Section == opt.CPUs || s.Section == opt.Hardware && s.Name != "lease":
		return inRank
	case countsThreads(s) && d.allocationCountsCPUs():
		return true
	}
	return slices.ContainsFunc(exported(s), func(name string) bool { return environ.Has(d.Environ, name) })
}

// beats reports whether a setting answers the same question as a default.
func beats(s, byDefault opt.Setting) bool {
	if countsThreads(byDefault) && countsCPUs(s) {
		return true
	}
	if names := exported(byDefault); names != nil {
		return slices.ContainsFunc(exported(s), func(name string) bool { return slices.Contains(names, name) })
	}
	perObject := opt.Named("ppr", "npersocket")(s) ||
		s.Name == "map-by" && slices.Contains(mpirun.PolicyWords(s.Values[0]), "ppr")
	switch {
	case byDefault.List == opt.Repeated:
		return false
	case countsRanks(byDefault) && (countsRanks(s) || perObject), namesHosts(byDefault) && namesHosts(s),
		byDefault.Name == "threads-per-core" && s.Name == "hint":
		return true
	}
	return overrides(s, byDefault.Option)
}

// exported returns the names of the variables to which a setting gives a value.
func exported(s opt.Setting) (names []string) {
	prefixes := map[string]string{
		"env": "", "genv": "", "mca": mpirun.OMPIPrefix, "gmca": mpirun.OMPIPrefix, "prtemca": mpirun.PRTEPrefix,
		"pmixmca": "PMIX_MCA_",
	}
	var assignments []string
	switch prefix, isPair := prefixes[s.Name]; {
	case isPair:
		return []string{prefix + s.Values[0]}
	case s.Name == "x":
		assignments = s.Values
	case s.Name == "export":
		assignments = strings.Split(s.Values[0], ",")
	}
	for _, assignment := range assignments {
		if name, _, hasValue := strings.Cut(assignment, "="); hasValue {
			names = append(names, name)
		}
	}
	return names
}
