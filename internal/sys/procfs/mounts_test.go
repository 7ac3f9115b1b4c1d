package procfs

import (
	"slices"
	"strings"
	"testing"
)

func TestMountsWithAndWithoutASource(t *testing.T) {
	text := "20 1 0:20 / / rw - overlay overlay rw,lowerdir=" + strings.Repeat("/layer:", 10_000) + `
22 1 0:21 / /sys rw shared:7 - sysfs sysfs rw
31 22 0:27 /job /sys/fs/cgroup/cpu rw - cgroup  rw,cpu,cpuacct
`
	var got []string
	for _, m := range Mounts(text, " /sys") {
		got = append(got, strings.Join([]string{m.Root, m.Mountpoint, m.FSType, m.VFSOptions}, " "))
	}
	if want := []string{"/ /sys sysfs rw", "/job /sys/fs/cgroup/cpu cgroup rw,cpu,cpuacct"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
