package external

import (
	"crypto/rand"
	"fmt"

	"gorun/internal/rank/wrapper"
	"gorun/internal/sys/environ"
)

type environment []string

func (e environment) get(name string) string { return environ.Get(e, name) }

// Placed reports whether gorun has already bound this very rank, as opposed to an outer rank in which this rank's
// launcher runs.
func (t Task) Placed(env []string) bool {
	return wrapper.Placed(env) && (t.Launcher == "" || t.Launcher == gorun || environ.NotedRank(env) == t.Key())
}

// JobKey returns a key that is the same for the tasks that were started together on this node, and for no others.
func (t Task) JobKey() string {
	if t.Launch == "" {
		return rand.Text()
	}
	return environ.Digest(t.Launch)
}

// Key returns a key that tells this task apart from the tasks of any outer launchers.
func (t Task) Key() string { return fmt.Sprintf("%s/%d", environ.Digest(t.Launch), t.LocalRank) }
