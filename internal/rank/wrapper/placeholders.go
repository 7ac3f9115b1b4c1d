package wrapper

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/lazy"
	"gorun/internal/phrase"
	"gorun/internal/rank/program"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// braced matches {name} and its escaped form {{name}}. It also matches ${name} and %q{name}, which belong to a shell
// and to valgrind, so that they can be left alone.
var braced = lazy.Regexp(`\{\{[A-Za-z][\w-]*\}\}|(\$|%q)?\{[A-Za-z][\w-]*\}`)

// These placeholders are the same for all of a job's ranks, so they are replaced apart from the others.
const sizeField, firstHostField = "{size}", "{first_host}"

// A World is what is known of a job as a whole.
type World struct {
	// Size is the number of ranks, or 0 if that is not known.
	Size int
	// FirstHost returns a name by which every rank reaches the host of rank 0. It is nil if that is not known.
	FirstHost func() (string, error)
}

// ForPlan returns the programs with the plan's values for {size} and {first_host} in their wraps.
func ForPlan(plan *placement.Plan, programs []program.Program) []program.Program {
	world := World{len(plan.Ranks), func() (string, error) {
		name := plan.Nodes[plan.Ranks[0].Node].Name
		if len(plan.Nodes) > 1 && hostlist.IsLocal(name, "localhost") {
			return os.Hostname()
		}
		return name, nil
	}}
	programs = slices.Clone(programs)
	for i, p := range programs {
		programs[i].Wrap, _ = world.Fill(p.Wrap) // what is left unfilled is refused when the ranks are prepared
	}
	return programs
}

// Fill replaces {size} and {first_host} in a wrap, and leaves the rest of it as it is.
func (w World) Fill(wrap []string) ([]string, error) {
	return replace(wrap, func(match string) (string, error) {
		switch {
		case match == sizeField && w.Size > 0:
			return strconv.Itoa(w.Size), nil
		case match == firstHostField && w.FirstHost != nil:
			return w.FirstHost()
		case match == sizeField || match == firstHostField:
			return "", fmt.Errorf("the launcher does not tell its ranks what %s stands for; "+
				"write the value in its place, or let gorun plan and start the job", match)
		}
		return match, nil
	})
}

// CheckWrap refuses a wrap with an unknown placeholder.
func CheckWrap(wrap []string) error {
	_, err := expand(wrap, Target{}, nil)
	return err
}

// ForAllRanks returns a wrap's words, and whether they are known without running anything in the ranks.
func ForAllRanks(wrap []string) (words []string, known bool) {
	words, _ = expand(wrap, Target{}, nil) // CheckWrap has seen it
	other, _ := expand(wrap, Target{ID: 1, LocalRank: 1, Host: "other", Mask: cpuset.Of[cpuset.CPU](0)}, nil)
	_, unfilled := World{}.Fill(wrap)
	return words, unfilled == nil && slices.Equal(words, other)
}

// expand replaces a rank's own placeholders, and the escapes. It must follow Fill.
func expand(wrap []string, rank Target, env []string) ([]string, error) {
	if len(wrap) == 0 {
		return nil, nil
	}
	values := map[string]string{
		"{rank}":        strconv.Itoa(int(rank.ID)),
		"{local_rank}":  strconv.Itoa(rank.LocalRank),
		"{host}":        rank.Host,
		"{cpus}":        rank.Mask.String(),
		likwidCPUsField: likwidCPUs(rank.Mask, slices.Concat(env, wrap)), // the wrap may start with env NAME=VALUE
		sizeField:       sizeField,
		firstHostField:  firstHostField,
	}
	return replace(wrap, func(match string) (string, error) {
		value, known := values[match]
		switch {
		case known:
			return value, nil
		case strings.HasPrefix(match, "{{"):
			return match[1 : len(match)-1], nil
		case match[0] == '{':
			return "", fmt.Errorf("%.40s is not %s; to pass it as text, double its braces",
				match, phrase.Choice(slices.Sorted(maps.Keys(values))))
		}
		return match, nil
	})
}

// replace returns the words with a value for each match of braced. A match that has none stays, and the error is that
// of the first such match.
func replace(wrap []string, valueOf func(match string) (string, error)) (words []string, failure error) {
	for _, word := range wrap {
		words = append(words, braced().ReplaceAllStringFunc(word, func(match string) string {
			value, err := valueOf(match)
			if err != nil {
				failure = cmp.Or(failure, err)
				return match
			}
			return value
		}))
	}
	return words, failure
}
