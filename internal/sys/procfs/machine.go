package procfs

import (
	"os"
	"strings"
)

// Machine returns a string that identifies this machine, made of its boot id and host name, or "" if either is unknown.
// Neither is enough alone: containers share a boot id, and machines can share a name.
func Machine() string {
	boot := Text("/proc/sys/kernel/random/boot_id")
	host, err := os.Hostname()
	if err != nil || boot == "" {
		return ""
	}
	return strings.TrimSpace(boot) + " " + host
}
