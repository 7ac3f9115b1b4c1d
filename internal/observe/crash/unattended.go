package crash

import (
	"os"

	"gorun/internal/sys/environ"
)

// These variables tell libgorun.so that no agent will read a record, and what to run instead.
const (
	reporterVariable = "GORUN_CRASH_REPORTER"
	nameVariable     = "GORUN_CRASH_NAME"
	keyVariable      = "GORUN_CRASH_KEY"
)

// Unattended returns env with the variables that make a rank report its own crash. name is such as "rank 3 on n2"; key
// is the same for the ranks of one launch on a node.
func Unattended(env []string, name, key string) []string {
	self, _ := os.Executable() // without it, the rank reports nothing
	return environ.Set(environ.Unset(env, recordVariable),
		reporterVariable+"="+self, nameVariable+"="+name, keyVariable+"="+environ.Digest(key))
}
