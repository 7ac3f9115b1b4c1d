package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"gorun/internal/lists"
	"gorun/internal/scheduler"
	"gorun/internal/spec/dialect"
	"gorun/internal/spec/dialect/known"
	"gorun/internal/spec/gpus"
	"gorun/internal/spec/jobfile"
	opt "gorun/internal/spec/options"
	"gorun/internal/spec/standin"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/userfile"
)

// DefaultsVariable names a file to read in place of the installation's etc/gorun.toml.
const DefaultsVariable = "GORUN_DEFAULTS"

// siteDefaults are the settings of a site's file that mean something in the job's mode.
type siteDefaults struct {
	settings []opt.Setting
	// placement says which launcher's rules the file's own placement follows.
	placement dialect.Claim
}

// readDefaults reads the named file, which must exist, or else the installation's, which need not.
func readDefaults(named string) ([]opt.Setting, error) {
	path := named
	if named == "" {
		self, err := os.Executable()
		if err != nil {
			return nil, fmt.Errorf("cannot find the site's defaults: %w", err)
		}
		path = filepath.Join(self, "../../etc/gorun.toml")
	}
	settings, err := userfile.Parse(path, opt.MaxFileBytes, func(path, text string) ([]opt.Setting, error) {
		return jobfile.ParseDefaults(path, text, Options)
	})
	switch {
	case err == nil:
		return settings, nil
	case named != "":
		return nil, fmt.Errorf("%s: %w", DefaultsVariable, err)
	case errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR):
		return nil, nil
	}
	return nil, fmt.Errorf("the site's defaults: %w", err)
}

// readSite reads the site's file as a line of its own, apart from the user's flags, variables and batch job.
func (b *builder) readSite() (siteDefaults, error) {
	if b.Mode.External() && b.Getenv("GORUN_RANK") != "" {
		return siteDefaults{}, nil // the gorun that placed this rank has applied them
	}
	settings, err := opt.ReadOnce(b.Files, b.Getenv(DefaultsVariable), readDefaults)
	if err != nil || settings == nil {
		return siteDefaults{}, err
	}
	alone := newBuilder(b.Mode, nil, b.Files)
	alone.Index = Options
	inFile := func(p dialect.Parameter) bool { return p.Strength == dialect.ByFlag }
	parameters := lists.Filter(alone.strongestParameters(opt.Segments{{Settings: settings}})[0], inFile)
	file := opt.Segments{{Settings: slices.Concat(alone.settingsOf(parameters, settings), settings)}}
	file = file.Without(func(s opt.Setting) bool { return whyNotIn(b.Mode, s.Option) != "" })
	decision, file, err := known.Dialects.Decide(&alone.JobDraft, file, standin.Launcher{}, dialect.Claim{})
	if err != nil {
		return siteDefaults{}, fmt.Errorf("the site's defaults: %w", err)
	}
	return siteDefaults{file.Without(opt.Named("dialect"))[0].Settings, decision.Placement}, nil
}

// siteClaim returns the site's claim to choose the line's dialect. It has none if the flags, the variables or the
// allocation ask for a placement that the site's dialect cannot give.
func (b *builder) siteClaim(line opt.Segments, site siteDefaults) dialect.Claim {
	claim := site.placement
	switch {
	case claim.Dialect == opt.Neutral || line.Has("dialect"),
		b.insideRank(), // the site's placement is for a whole node
		b.allocationCountsCPUs() && !known.Dialects.Habits(claim.Dialect).CountsCPUsPerTask,
		b.withParameters(line).Without(opt.Named("N")).Find(known.Dialects.ForeignTo(claim.Dialect)) != nil:
		return dialect.Claim{}
	case claim.IsNamed():
		claim.Weight = dialect.SiteDialect
	default:
		claim.Weight = dialect.SitePlacement
	}
	return claim
}

// insideRank reports whether gorun is to start a job within the CPUs of some launcher's rank.
func (b *builder) insideRank() bool { return b.InRank && !b.Mode.External() }

func (b *builder) allocationCountsCPUs() bool {
	counts := func(a *scheduler.Allocation) bool { return a.Slurm.CPUsPerTask > 0 }
	return b.InSlurmJob() && (counts(b.Allocation) || slices.ContainsFunc(b.Allocation.Slurm.Components, counts))
}

// withDefaults puts before each program's settings those of the site that nothing else has answered. It leaves out the
// site's placement if another launcher's rules place the job.
func (b *builder) withDefaults(line opt.Segments, site siteDefaults) opt.Segments {
	defaults := lists.Filter(site.settings, func(s opt.Setting) bool {
		placesOtherwise := s.Dialect != opt.Neutral && site.placement.Dialect != b.decision.Placement.Dialect
		return !placesOtherwise && !b.surroundingsAnswer(s)
	})
	if len(defaults) == 0 {
		return line
	}
	forJob := line.Find(opt.Setting.ForWholeJob)
	line = slices.Clone(line)
	for i, segment := range line {
		stronger := slices.Concat(forJob, segment.Settings)
		kept := slices.DeleteFunc(slices.Clone(defaults), func(s opt.Setting) bool {
			return i > 0 && s.ForWholeJob() || slices.Contains(segment.Replaced, s.Option) ||
				slices.ContainsFunc(stronger, func(other opt.Setting) bool { return beats(other, s) })
		})
		line[i].Settings = slices.Concat(kept, segment.Settings)
	}
	return line
}

// surroundingsAnswer reports whether the environment, a batch job or a rank around gorun settles what a default would.
func (b *builder) surroundingsAnswer(s opt.Setting) bool {
	switch {
	case s.About(opt.RankCount | opt.HostList):
		return b.Allocation != nil || b.insideRank()
	case s.Name == directLaunch:
		return b.Allocation == nil
	case opt.Named("ssh", "ssh-args", "launcher")(s):
		return b.InSlurmJob()
	case s.About(opt.RankGPUs) && gpus.BoundBySlurmJob(&b.Surroundings):
		return true
	case s.About(opt.CPUChoice | opt.Hardware):
		return b.insideRank()
	case s.Sets(environ.NumThreads) && b.allocationCountsCPUs():
		return true
	}
	return slices.ContainsFunc(s.Exported(), func(name string) bool { return environ.Has(b.Environ, name) })
}

// beats reports whether a setting answers the same question as a default.
func beats(s, byDefault opt.Setting) bool {
	if byDefault.Sets(environ.NumThreads) && s.About(opt.CPUCount) {
		return true
	}
	if names := byDefault.Exported(); names != nil {
		return slices.ContainsFunc(names, s.Sets)
	}
	switch {
	case byDefault.List == opt.Repeated:
		return false
	case byDefault.About(opt.RankCount) && s.About(opt.RankCount|opt.RanksPerObject),
		byDefault.About(opt.HostList) && s.About(opt.HostList):
		return true
	}
	return s.Overrides(byDefault.Option)
}
