package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	opt "gorun/internal/spec/options"
	"gorun/internal/spec/srunline"
	"gorun/internal/spec/standin"
)

// This file reads --direct-launch, and the flags that are for the real srun on a line without its name.

// DirectLaunch says whether the site's launcher starts the ranks and serves MPI.
type DirectLaunch uint8

// The values of --direct-launch.
const (
	DirectAuto DirectLaunch = iota
	DirectAlways
	DirectNever
)

const directLaunch = "direct-launch"

var directLaunches = map[string]DirectLaunch{"auto": DirectAuto, "always": DirectAlways, "never": DirectNever}

// Direct is what bears on a direct launch.
type Direct struct {
	When DirectLaunch
	// BySite says that When is the site's default, and no demand of the user's.
	BySite bool
	// Launcher is the one that the line names, if any.
	Launcher standin.Launcher
	// Line is set for a line that srun is to run as it stands. The Spec then has no hosts and no counts, and a program
	// for each of the line's parts.
	Line srunline.Line
	// Forecast says that srun would run the line so, and that the Spec is what gorun expects to come of that.
	Forecast bool
	// Flags are those of any other line that only srun can serve.
	Flags []SrunFlag
	// MPI is the value of --mpi on such a line.
	MPI string
	// Chosen is set once a direct launch has been decided on. The agents then run nothing.
	Chosen bool
}

// An SrunFlag is a flag that gorun's own start cannot serve.
type SrunFlag struct {
	srunline.Flag
	// Loss, if set, is the warning with which the job can run without the flag.
	Loss string
}

// startDirect records what a line says of a direct launch, as far as that bears on the reading of its other flags.
func (b *builder) startDirect(c CommandLine, line opt.Segments) {
	direct := &b.spec.Direct
	direct.Launcher, direct.Forecast = c.Launcher, c.forecast
	when, source := askedLaunch(line)
	direct.BySite = source.Kind == opt.SiteFile
	if c.srun != nil {
		b.handsOver = []opt.Handover{opt.NeedsSrun}
		if when == DirectAlways && !direct.BySite { // a line must not change its meaning with its size or its site
			b.handsOver = append(b.handsOver, opt.PassedOn)
		}
	}
	b.adviseOfUnread(c.unread)
}

// askedLaunch returns the strongest --direct-launch of a line. A bad value is refused when the line is read.
func askedLaunch(line opt.Segments) (when DirectLaunch, source opt.Source) {
	for _, s := range line.Find(opt.Named(directLaunch)) {
		when, source = directLaunches[strings.ToLower(s.Values[0])], s.Source
	}
	return when, source
}

// ofPlugin returns an option for a long flag that one of the site's plugins adds to srun, or nil.
func (sc scanner) ofPlugin(name string) *opt.Option {
	if sc.srun == nil || name == "" || srunline.InFull(name) != "" {
		return nil
	}
	switch sc.srun().Ask(name) {
	case srunline.Required:
		return &opt.Option{Name: name, Value: "VALUE", Handover: opt.NeedsSrun}
	case srunline.Switch, srunline.Optional:
		return &opt.Option{Name: name, OptionalValue: true, Handover: opt.NeedsSrun}
	case srunline.Unrecognized:
	}
	return nil
}

// handsToSrun keeps a setting for a direct launch if it is for srun, and reports whether it is.
func (b *builder) handsToSrun(s opt.Setting) bool {
	if s.Name == "mpi" { // without it, any direct launch could split the job into worlds of one
		b.spec.Direct.MPI = s.Values[0]
		return true
	}
	if !slices.Contains(b.handsOver, s.Handover) {
		return false
	}
	flag := SrunFlag{Flag: srunline.Set(cmp.Or(srunline.OfLetter(s.Name), s.Name))}
	if s.Values != nil {
		flag.Flag = srunline.With(flag.Name, s.Values[0])
	}
	if s.NoEffect != "" || s.Handover == opt.PassedOn {
		flag.Loss = fmt.Sprintf("%s has no effect: %s", s.Spelling, cmp.Or(s.NoEffect, "the launch is not direct"))
	}
	b.spec.Direct.Flags = append(b.spec.Direct.Flags, flag)
	return true
}
