package wrapper

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lazy"
	"gorun/internal/phrase"
	"gorun/placement/cpuset"
)

// braced matches {name} and its escaped form {{name}}. It also matches ${name} and %q{name}, which belong to a shell
// and to valgrind, so that they can be left alone.
var braced = lazy.Regexp(`\{\{[A-Za-z][\w-]*\}\}|(\$|%q)?\{[A-Za-z][\w-]*\}`)

// CheckWrap refuses a wrap with an unknown placeholder.
func CheckWrap(wrap []string) error {
	_, err := expand(wrap, Target{}, nil)
	return err
}

// ForAllRanks returns a wrap's words, and whether they are the same for every rank.
func ForAllRanks(wrap []string) (words []string, same bool) {
	words, _ = expand(wrap, Target{}, nil) // CheckWrap has seen it
	other, _ := expand(wrap, Target{ID: 1, LocalRank: 1, Host: "other", Mask: cpuset.Of[cpuset.CPU](0)}, nil)
	return words, slices.Equal(words, other)
}

func expand(wrap []string, rank Target, env []string) (words []string, err error) {
	if len(wrap) == 0 {
		return nil, nil
	}
	values := map[string]string{
		"{rank}":        strconv.Itoa(int(rank.ID)),
		"{local_rank}":  strconv.Itoa(rank.LocalRank),
		"{host}":        rank.Host,
		"{cpus}":        rank.Mask.String(),
		likwidCPUsField: likwidCPUs(rank.Mask, slices.Concat(env, wrap)), // the wrap may start with env NAME=VALUE
	}
	replace := func(match string) string {
		value, known := values[match]
		switch {
		case known:
			return value
		case strings.HasPrefix(match, "{{"):
			return match[1 : len(match)-1]
		case match[0] == '{' && err == nil:
			err = fmt.Errorf("%.40s is not %s; to pass it as text, double its braces",
				match, phrase.Choice(slices.Sorted(maps.Keys(values))))
		}
		return match
	}
	for _, word := range wrap {
		words = append(words, braced().ReplaceAllStringFunc(word, replace))
	}
	return words, err
}
