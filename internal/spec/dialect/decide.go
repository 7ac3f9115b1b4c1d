package dialect

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	opt "gorun/internal/spec/options"
	"gorun/internal/spec/standin"
)

// A Claim is evidence that a line was written for a launcher. The zero value says that the line is gorun's own.
type Claim struct {
	Dialect  opt.DialectName
	Weight   Weight
	Evidence opt.Setting
}

// A Weight is a kind of evidence. The heavier claim wins, and of two equal ones that of the earlier dialect in a List.
type Weight uint8

// The weights, lightest first.
const (
	NoEvidence Weight = iota
	// SitePlacement is a placement flag among the site's defaults. It says nothing about the line's wording.
	SitePlacement
	// CommonFlag is a placement flag of the launcher's that another launcher may have too, such as --bind-to.
	CommonFlag
	// Spelling is a flag that only this launcher spells so, but that asks for no placement, such as --ntasks.
	// It tells how the line is worded, and chooses no placement rules.
	Spelling
	// Circumstance is evidence that depends on where the line runs, such as -c inside a Slurm job.
	Circumstance
	// SiteDialect is the key "dialect" of the site's defaults.
	SiteDialect
	// OwnFlag is a placement flag, value or variable that only this launcher takes.
	OwnFlag
	// LaunchersName is the word before the line, or the name of the link by which gorun was started.
	LaunchersName
	// Named is --dialect.
	Named
)

// ClaimBy returns a claim on the evidence of the first of some settings, or no claim if there are none.
func ClaimBy(name opt.DialectName, weight Weight, settings []opt.Setting) []Claim {
	if len(settings) == 0 {
		return nil
	}
	return []Claim{{name, weight, settings[0]}}
}

// IsNamed reports whether the user or the site gave the launcher's name, so that nothing had to be inferred.
func (c Claim) IsNamed() bool { return c.Weight >= LaunchersName || c.Weight == SiteDialect }

// A Decision says which launcher a line was written for, and why. It is made once for a job, by List.Decide.
//
// It answers several questions, because some evidence answers only one. `-hosts a,b -ppn 2` is worded for hydra but
// asks for no placement, so its ranks get gorun's balanced policy.
type Decision struct {
	// Wording is the launcher whose vocabulary the line uses. It decides the meaning of -c, -N, -l and -x.
	Wording Claim
	// Placement is the launcher whose rules bind the ranks.
	Placement Claim
	// Counting is the launcher whose rules count the ranks and choose their hosts, and Habits are that launcher's.
	Counting opt.DialectName
	Habits   Habits
	// Launcher is the program that would have run the line, if its name has decided. Otherwise it is blank.
	Launcher standin.Launcher
}

// ByName reports whether a launcher's name has chosen the given dialect. The launcher then decides the wording and the
// counts, but the placement only if the line asks for one.
func (d Decision) ByName(name opt.DialectName) bool {
	return d.Wording.Weight == LaunchersName && d.Wording.Dialect == name
}

// NamesOther reports whether the user has named another launcher than the given one, in the line or by --dialect.
func (d Decision) NamesOther(name opt.DialectName) bool {
	return d.Wording.Weight >= LaunchersName && d.Wording.Dialect != name
}

// A List holds dialects, the one with the most distinctive flags first.
type List []Dialect

// Decide finds the launcher that a line was written for, and returns the line with unambiguous options in the place of
// -c, -N and their like. It refuses a line that mixes the placement flags of two launchers.
// site is the claim of the site's defaults, if the line leaves room for it.
func (l List) Decide(
	job *opt.JobDraft, line opt.Segments, launcher standin.Launcher, site Claim,
) (d Decision, _ opt.Segments, err error) {
	claims, err := l.namedBy(line)
	if err != nil {
		return d, nil, err
	}
	if i := l.Index(launcher.Dialect); i >= 0 && claims == nil {
		d = decideByName(launcher, append(l[i].Claims(job, line), site))
	} else {
		for _, dialect := range l {
			claims = append(claims, dialect.Claims(job, line)...)
		}
		d = decideByEvidence(claims, site)
	}

	for _, dialect := range l {
		if line, err = dialect.ReadLetters(job, line, d); err != nil {
			return d, nil, err
		}
	}
	// An ambiguous letter is no evidence until it has been read. If it is the only placement flag, it decides.
	if letters := line.Find(l.ForeignTo(opt.Neutral)); letters != nil && d.Placement.Weight <= SitePlacement {
		d.Placement = Claim{letters[0].Dialect, CommonFlag, letters[0]}
	}
	if d.Wording.Weight == LaunchersName && d.Placement.Weight > SitePlacement {
		d.Placement = d.Wording
	}
	d.Counting = cmp.Or(d.Launcher.Dialect, d.Placement.Dialect)
	d.Habits = l.Habits(d.Counting)
	return d, line, l.refuseMixture(line, d.Placement)
}

// decideByName heeds only those claims on the placement that are for the named launcher.
func decideByName(launcher standin.Launcher, claims []Claim) Decision {
	name := Claim{launcher.Dialect, LaunchersName, opt.Setting{Option: new(opt.Option), Spelling: launcher.Name}}
	claims = slices.DeleteFunc(claims, func(c Claim) bool { return c.Dialect != launcher.Dialect })
	return Decision{Wording: name, Placement: heaviest(claims, Spelling), Launcher: launcher}
}

func decideByEvidence(claims []Claim, site Claim) Decision {
	claims = append(claims, site)
	d := Decision{Wording: heaviest(claims, SitePlacement), Placement: heaviest(claims, Spelling)}
	if site.Weight == SiteDialect && site.Dialect == d.Placement.Dialect {
		d.Wording, d.Placement = site, site // flags that agree with the site leave its dialect a named one
	}
	return d
}

// heaviest returns the first of the heaviest claims, passing over those of a weight that does not answer the question.
func heaviest(claims []Claim, except Weight) (best Claim) {
	for _, claim := range claims {
		if claim.Weight > best.Weight && claim.Weight != except {
			best = claim
		}
	}
	return best
}

// namedBy returns the claim of the line's last --dialect, if it has one.
func (l List) namedBy(line opt.Segments) (claims []Claim, err error) {
	names := map[string]opt.DialectName{}
	for _, dialect := range l {
		names[string(dialect.Traits().Name)] = dialect.Traits().Name
	}
	for _, s := range line.Find(opt.Named("dialect")) {
		name, err := opt.Keyword(s.Values[0], names)
		if err != nil {
			return nil, fmt.Errorf("%s %.80s: %w", s.Spelling, s.Values[0], err)
		}
		claims = []Claim{{name, Named, s}}
	}
	return claims, nil
}

func (l List) refuseMixture(line opt.Segments, chosen Claim) error {
	foreign := line.Find(l.ForeignTo(chosen.Dialect))
	if foreign == nil {
		return nil
	}
	evidence := fmt.Sprintf("%s is %s's", chosen.Evidence.Spelling, chosen.Dialect)
	if chosen.Weight == LaunchersName {
		evidence = fmt.Sprintf("the line is for %s, whose dialect is %s", chosen.Evidence.Spelling, chosen.Dialect)
	} else if chosen.IsNamed() {
		evidence = "--dialect " + string(chosen.Dialect)
	}
	return fmt.Errorf("%s is %s's and %s; they place ranks by different rules, so use the flags of one",
		foreign[0].Spelling, foreign[0].Dialect, evidence)
}

// ForeignTo returns a test for the placement flags that have no meaning under a launcher's rules.
func (l List) ForeignTo(name opt.DialectName) func(opt.Setting) bool {
	var readings map[string]opt.Setter
	if i := l.Index(name); i >= 0 {
		blank := &opt.ProgramDraft{JobDraft: &opt.JobDraft{Launch: new(opt.Launch)}}
		readings = l[i].NewFlags(blank, Decision{}).Readings()
	}
	return func(s opt.Setting) bool {
		return s.Dialect != opt.Neutral && s.Dialect != name && readings[s.Name] == nil
	}
}

// Index returns a launcher's place in the list, or -1 for opt.Neutral.
func (l List) Index(name opt.DialectName) int {
	return slices.IndexFunc(l, func(d Dialect) bool { return d.Traits().Name == name })
}

// Habits returns a launcher's habits, or gorun's own for opt.Neutral.
func (l List) Habits(name opt.DialectName) Habits {
	if i := l.Index(name); i >= 0 {
		return l[i].Traits().Habits
	}
	return Habits{}
}

// PlacesOtherwise returns a test for the placement flags of all launchers but one. It passes over -N, which is
// ambiguous until the dialect is decided.
func PlacesOtherwise(name opt.DialectName) func(opt.Setting) bool {
	return func(s opt.Setting) bool { return s.Dialect != opt.Neutral && s.Dialect != name && s.Name != "N" }
}

// IsZeroCount recognises -np 0, which Open MPI and hydra take for no count at all.
func IsZeroCount(s opt.Setting) bool { return s.Name == "np" && s.Values[0] == "0" }

// IsRangeOfNodes recognises an -N such as 2-4.
func IsRangeOfNodes(s opt.Setting) bool { return s.Name == "N" && strings.Index(s.Values[0], "-") > 0 }

// NCountsNodes reports whether -N cannot be a number of ranks per node, whoever the line was written for: it is a
// range, or stands beside such a number.
func NCountsNodes(line opt.Segments) bool {
	return line.Has("npernode") || line.Find(IsRangeOfNodes) != nil
}
