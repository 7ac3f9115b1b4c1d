package spec

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/spec/dialect"
	"gorun/internal/spec/dialect/known"
	opt "gorun/internal/spec/options"
)

// ForeignFlags returns the flags of other launchers that are not among the Sections, in a group for each reason.
func ForeignFlags() (groups []dialect.Unused) {
	var all []dialect.Unused
	treatments := []dialect.Treatment{dialect.Accepted, dialect.Advised, dialect.Warned, dialect.Refused}
	for _, treatment := range treatments {
		for _, d := range slices.Backward(known.Dialects) {
			treatedSo := func(group dialect.Unused) bool { return group.Treatment == treatment }
			all = append(all, lists.Filter(d.Traits().Unused, treatedSo)...)
		}
	}
	reason := func(group dialect.Unused) string { return fmt.Sprint(group.Treatment, group.Handover, group.Reason) }
	for _, alike := range lists.GroupBy(all, reason) {
		joined := alike[0]
		joined.Flags = strings.Join(lists.Map(alike, func(group dialect.Unused) string { return group.Flags }), " ")
		groups = append(groups, joined)
	}
	return groups
}

// option returns the option of that name, an option that stands for a flag that gorun ignores, or nil.
// A refusal comes at once, since a refused flag may well be used without a program.
func (sc scanner) option(name, spelling string) (*opt.Option, error) {
	name = cmp.Or(sc.meanings[name], name)
	if option := Options[name]; option != nil {
		return option, nil
	}
	for _, d := range slices.Concat(sc.speakers, known.Dialects) {
		for _, group := range d.Traits().Unused {
			switch option := group.Option(name); {
			case option == nil:
			case group.Treatment == dialect.Refused && (group.Handover != opt.NeedsSrun || sc.srun == nil):
				return nil, fmt.Errorf("%s is not supported: %s", spelling, group.Reason)
			default:
				return option, nil
			}
		}
	}
	return nil, nil
}
