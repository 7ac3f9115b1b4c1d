// Package lazy puts off work that most launches never need, since every gorun process, agents and helpers included,
// pays for whatever packages do when they are initialized.
package lazy

import (
	"regexp"
	"sync"
)

// Regexp returns a function that compiles a pattern when it is first called.
func Regexp(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}
