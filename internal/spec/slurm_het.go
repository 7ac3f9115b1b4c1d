package spec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/phrase"
	opt "gorun/internal/spec/options"
)

// hetGroup names the option that chooses components. withComponents leaves each program one use of it, with the
// number of that program's component, for the trace to show.
const hetGroup = "het-group"

// withComponents returns the line of a heterogeneous job with a program for each component that runs, in the
// components' order, which is the order in which Slurm numbers the ranks.
func (b *builder) withComponents(line opt.Segments) (opt.Segments, error) {
	if !b.InSlurmJob() || b.Allocation.Slurm.Components == nil {
		if line.Has(hetGroup) {
			return nil, errors.New("--het-group needs a heterogeneous Slurm job, as from salloc A : B")
		}
		return line, nil
	}
	if b.ignoresComponents(line) {
		return line, nil
	}
	byComponent := make(opt.Segments, len(b.Allocation.Slurm.Components))
	b.OneCommand = len(line) == 1
	for i, segment := range line {
		numbers, err := b.componentsFor(line, i)
		if err != nil {
			return nil, err
		}
		settings := slices.DeleteFunc(b.ownSettings(line, i), opt.Named(hetGroup))
		for _, n := range numbers {
			if byComponent[n].Settings != nil {
				return nil, fmt.Errorf("two programs ask for component %d of the heterogeneous job; "+
					"give each its own with --het-group, or name their hosts with -H", n)
			}
			choice := opt.Setting{Option: Options[hetGroup], Spelling: Flag(hetGroup)}
			choice.Values = []string{strconv.Itoa(n)}
			segment.Settings = append(slices.Clone(settings), choice)
			segment.Component = opt.Component{Part: b.Allocation.Slurm.Components[n], Number: n}
			byComponent[n] = segment
		}
	}
	return slices.DeleteFunc(byComponent, func(s opt.Segment) bool { return s.Settings == nil }), nil
}

// givesCount reports whether a line gives a number of ranks or nodes for a whole program.
func givesCount(line opt.Segments) bool { return line.Find(opt.Named("np", "nodes")) != nil }

// ignoresComponents reports whether a line was written for a plain list of hosts, and not for components.
func (b *builder) ignoresComponents(line opt.Segments) bool {
	if line.Has(hetGroup) || b.decision.Habits.ProgramPerComponent {
		return false
	}
	choosesHosts := func(s opt.Setting) bool {
		return s.About(opt.HostChoice) && s.Name != "nodes" || s.Name == "rankfile"
	}
	return line.Find(choosesHosts) != nil || len(line) > len(b.Allocation.Slurm.Components) ||
		givesCount(line) && (len(line) == 1 || b.decision.Counting != opt.Neutral)
}

// componentsFor returns the components of one of a line's programs.
func (b *builder) componentsFor(line opt.Segments, program int) ([]int, error) {
	size := len(b.Allocation.Slurm.Components)
	switch named := line[program : program+1].Find(opt.Named(hetGroup)); {
	case named != nil:
		s := named[len(named)-1]
		numbers, err := parseComponents(s.Values[0], size)
		if err != nil {
			return nil, fmt.Errorf("%s %.80s: %w", s.Spelling, s.Values[0], err)
		}
		return numbers, nil
	case program >= size:
		return nil, fmt.Errorf("there are %d programs, but the heterogeneous job has %s",
			len(line), phrase.Count(size, "component"))
	case len(line) == 1 && !b.decision.Habits.ProgramPerComponent:
		return parseComponents(fmt.Sprint("0-", size-1), size)
	case len(line) == 1 && !givesCount(line):
		b.Advise("with %s's flags, as under %[1]s, only component 0 of the heterogeneous job runs; "+
			"--het-group 0-%d runs all", b.decision.Counting, size-1)
	}
	return []int{program}, nil
}

// parseComponents reads a list such as 0,2-3.
func parseComponents(list string, size int) (numbers []int, err error) {
	for item := range strings.SplitSeq(strings.Trim(list, "[]"), ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, errFirst := opt.ParseNumber(from, 0, size-1)
		last, errLast := opt.ParseNumber(to, first, size-1)
		if errFirst != nil || errLast != nil {
			return nil, fmt.Errorf("the job's components are 0 to %d", size-1)
		}
		for n := first; n <= last; n++ {
			if !slices.Contains(numbers, n) {
				numbers = append(numbers, n)
			}
		}
	}
	return numbers, nil
}

// ownSettings returns a program's settings without the placement flags that it only inherits from the first program,
// if the launcher gives each component CPUs per task and a layout of its own. A job file says itself what is shared.
func (b *builder) ownSettings(line opt.Segments, program int) []opt.Setting {
	settings := slices.Clone(line[program].Settings)
	if program == 0 || line.Has("config") || !b.decision.Habits.ProgramPerComponent {
		return settings
	}
	for _, first := range line[0].Settings {
		same := func(s opt.Setting) bool { return s.Name == first.Name && s.Spelling == first.Spelling }
		if i := slices.IndexFunc(settings, same); i >= 0 && first.Typed() && first.Dialect != opt.Neutral &&
			first.Scope == opt.Inherited {
			settings = slices.Delete(settings, i, i+1)
		}
	}
	return settings
}
