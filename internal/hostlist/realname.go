package hostlist

import (
	"cmp"
	"os"
)

// RealName returns the name for a host in messages. "localhost" says nothing in the log of a batch job.
func RealName(name string) string {
	if name != "localhost" {
		return name
	}
	self, _ := os.Hostname() // if the machine has no name, "localhost" must do
	return cmp.Or(self, name)
}
