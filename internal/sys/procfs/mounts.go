package procfs

import (
	"strings"

	"github.com/moby/sys/mountinfo"
)

// Mounts returns the mounts in the text of a mountinfo file whose lines contain a word, or none if such a line is
// malformed. A later mount hides an earlier one at the same point.
//
// The other lines are not parsed, since a host of containers has thousands, and the parser gives up at a line of over
// 64 KiB, such as that of an overlay with many layers.
func Mounts(text, word string) []*mountinfo.Info {
	var wanted strings.Builder
	for line := range strings.Lines(text) {
		if strings.Contains(line, word) {
			wanted.WriteString(line)
		}
	}
	mounts, _ := mountinfo.GetMountsFromReader(strings.NewReader(wanted.String()), nil)
	return mounts
}
