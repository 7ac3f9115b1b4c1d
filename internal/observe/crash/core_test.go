package crash

import (
	"strings"
	"testing"
	"time"

	"gorun/internal/testutil/testenv"
)

func TestCorePatterns(t *testing.T) {
	dir := testenv.Tree(t, map[string]string{"core.7": "", "core.8": "", "all/app-7-100%": ""})
	for _, c := range []struct {
		core core
		want string
	}{
		{core{pattern: "core", addsPID: true, limit: 1}, "written to " + dir + "/core.7"},
		{core{pattern: dir + "/all/%e-%p-100%%", addsPID: true, limit: 1}, "written to " + dir + "/all/app-7-100%"},
		{core{pattern: "core.%p", limit: 1, since: time.Now().Add(time.Hour)}, "no core was written"},
		{core{pattern: "core.%p", limit: 1, notWritten: true}, "no core was written"},
		{core{pattern: "core.%p", limit: 1, pending: true}, `a core should follow: the kernel's core_pattern is "core`},
		{core{pattern: "/absent/core", written: true}, "a core was written: the kernel's core_pattern is"},
		{core{pattern: "|/lib/systemd/systemd-coredump %P", limit: 1}, "coredumpctl info 7"},
		{core{pattern: "|/usr/share/apport/apport -p%p"}, "hands cores to /usr/share/apport/apport, which may"},
	} {
		c.core.pid, c.core.directory = 7, dir
		if got := c.core.describe(); !strings.Contains(got, c.want) {
			t.Errorf("%+v: got %q, want %q", c.core, got, c.want)
		}
	}
}
