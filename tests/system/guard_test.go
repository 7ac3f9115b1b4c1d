//go:build system

package system

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

const (
	// widening makes today's likwid hand on the whole node, as versions before 5.2.1 always did.
	widening     = "LIKWID_IGNORE_CPUSET=1"
	typedLikwid  = "likwid-perfctr -f -c N:0-3 -g L2CACHE"
	accessDaemon = "/usr/sbin/likwid-accessD"
)

// profiledApp prints what it started with. It lives for a second, because likwid can stall for
// half a minute on a program that ends at once.
const profiledApp = `#!/bin/sh
mask=$(taskset -pc $$ | sed 's/.* //')
echo "app: $GORUN_RANK $mask $OMP_NUM_THREADS ${OMP_PLACES:-unplaced} $(id -u) $(printf '<%s>' "$@")"
sleep 1
`

// inSockets is what profiledApp prints for two ranks that have kept their sockets.
func inSockets(args string) []string {
	return []string{
		"0 0-5,12-17 6 {0,12},{1,13},{2,14},{3,15},{4,16},{5,17} 65534 " + args,
		"1 6-11,18-23 6 {6,18},{7,19},{8,20},{9,21},{10,22},{11,23} 65534 " + args,
	}
}

// A likwidUser runs commands without privileges, in a directory that holds ./app and gorun.
type likwidUser struct {
	t   *testing.T
	dir string
}

func newLikwidUser(t *testing.T) likwidUser {
	t.Helper()
	u := likwidUser{t, t.TempDir()}
	for path, mode := range map[string]os.FileMode{
		accessDaemon:        0o755 | os.ModeSetuid, // as a site installs it; the machine's files are thrown away
		u.dir:               0o777,
		filepath.Dir(u.dir): 0o755,
	} {
		if err := os.Chmod(path, mode); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Symlink(harness.Binary(t), filepath.Join(u.dir, "gorun")); err != nil {
		t.Fatal(err)
	}
	u.write("app", profiledApp)
	return u
}

func (u likwidUser) write(name, script string) {
	u.t.Helper()
	if err := os.WriteFile(filepath.Join(u.dir, name), []byte(script), 0o755); err != nil {
		u.t.Fatal(err)
	}
}

func (u likwidUser) run(command string, variables ...string) harness.Result {
	u.t.Helper()
	return u.command(command, variables...).Run().WantStatus(0)
}

func (u likwidUser) command(command string, variables ...string) *harness.Cmd {
	u.t.Helper()
	words, err := shellquote.Split(command)
	if err != nil {
		u.t.Fatal(err)
	}
	asNobody := []string{
		"--reuid=65534", "--regid=65534", "--clear-groups", "env",
		"HOME=" + u.dir, "TMPDIR=" + u.dir, "XDG_RUNTIME_DIR=" + u.dir, "PATH=" + u.dir + ":/usr/bin:/usr/sbin:/bin",
	}
	return harness.Command(u.t, "setpriv", slices.Concat(asNobody, variables, words)...).Dir(u.dir)
}

func (u likwidUser) wantApps(result harness.Result, want []string) {
	u.t.Helper()
	var got []string
	for line := range strings.Lines(result.Stdout) {
		if _, report, ok := strings.Cut(line, "app: "); ok {
			got = append(got, strings.TrimSpace(report))
		}
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		u.t.Errorf("the ranks started with\n%q, want\n%q\n%s", got, want, result)
	}
}

// wantMeasured checks which hwthreads head the columns of each rank's file.
func (u likwidUser) wantMeasured(prefix string, want ...string) {
	u.t.Helper()
	for rank, cpus := range want {
		text, err := os.ReadFile(filepath.Join(u.dir, fmt.Sprintf("%s-%d.csv", prefix, rank)))
		if err != nil {
			u.t.Fatal(err)
		}
		header := regexp.MustCompile(`(?m)^Event,Counter,.*`).Find(text)
		got, want := regexp.MustCompile(`\d+`).FindAllString(string(header), -1), strings.Fields(cpus)
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
			u.t.Errorf("rank %d measured the hwthreads %v, want %v", rank, got, want)
		}
	}
}

func TestLikwidCommandsOfTheManualKeepRanksInTheirSockets(t *testing.T) {
	testenv.Need(t, "likwid-perfctr")
	page, err := os.ReadFile(harness.Path("docs/profiling.md"))
	if err != nil {
		t.Fatal(err)
	}
	server.run(t, func(t *testing.T) {
		u, ran := newLikwidUser(t), 0
		for _, block := range regexp.MustCompile("(?ms)^```sh\n(.*?)^```$").FindAllStringSubmatch(string(page), -1) {
			if strings.HasPrefix(block[1], "#!") {
				u.write("profile.sh", block[1])
				continue
			}
			ran++
			u.wantApps(u.run(block[1], widening).WantMessages(0), inSockets("<>"))
		}
		if ran < 4 {
			t.Errorf("the page has %d commands, want one typed, --likwid, --wrap and a script", ran)
		}
		for _, prefix := range []string{"likwid", "l2"} {
			u.wantMeasured(prefix, "0 1 2 3 4 5 12 13 14 15 16 17", "6 7 8 9 10 11 18 19 20 21 22 23")
		}
	})
}

func TestLikwid(t *testing.T) {
	testenv.Need(t, "likwid-perfctr")
	marked := harness.Compile(t, "gcc", "tests/testdata/marked.c", "-fopenmp", "-llikwid")
	server.run(t, func(t *testing.T) {
		t.Run("widens masks without the guard", func(t *testing.T) {
			u := newLikwidUser(t)
			want := inSockets("<>")
			for i, line := range want {
				want[i] = strings.Replace(line, strings.Fields(line)[1], "0-23", 1)
			}
			u.wantApps(u.run("gorun -np 2 --no-guard "+typedLikwid+" ./app", widening), want)
		})
		t.Run("keeps masks from within a script", func(t *testing.T) {
			u := newLikwidUser(t)
			u.write("profile.sh", "#!/bin/sh\n"+typedLikwid+` "$@"`)
			for _, launcher := range []string{"gorun -np 2", "mpiexec.hydra -np 2 gorun exec"} {
				u.wantApps(u.run(launcher+" ./profile.sh ./app", widening).WantMessages(0), inSockets("<>"))
			}
			u.write("pin.sh", "#!/bin/sh\nlikwid-perfctr -f -C N:0 -g L2CACHE ./app")
			u.wantApps(u.run("gorun -np 2 ./pin.sh"), []string{"0 0 1 unplaced 65534 <>", "1 6 1 unplaced 65534 <>"})
		})
		t.Run("keeps blanks in arguments and paths", func(t *testing.T) {
			u := newLikwidUser(t)
			u.write("my app", profiledApp)
			u.run(shellquote.Join("cp", harness.Binary(t), "my gorun"))
			u.wantApps(u.run("'./my gorun' -np 2 env A=1 "+typedLikwid+" './my app' 'a  b' '' c", widening),
				inSockets("<a  b><><c>"))
		})
		t.Run("measures just the rank where it counts within the mask", func(t *testing.T) {
			u := newLikwidUser(t)
			u.run("gorun -np 2 --map-by ppr:2:node:pe=2 --cpu-set 2,3,8,9 --likwid L2CACHE ./app").WantMessages(0)
			u.wantMeasured("likwid", "2 3 14 15", "8 9 20 21")
		})
		t.Run("sees marked regions", func(t *testing.T) {
			result := newLikwidUser(t).run("gorun -np 2 --map-by ppr:1:package:pe=2 --use-hwthread-cpus "+
				"--wrap 'likwid-perfctr -m -c {likwid_cpus} -g L2CACHE' "+marked, widening)
			for _, want := range []string{
				"rank 0, thread 0: 1 CPU, number 0\n", "rank 0, thread 1: 1 CPU, number 12\n",
				"rank 1, thread 0: 1 CPU, number 6\n", "rank 1, thread 1: 1 CPU, number 18\n",
			} {
				if !strings.Contains(result.Stdout, want) {
					t.Errorf("missing %q\n%s", want, result)
				}
			}
			if got := strings.Count(result.Stdout, "Region work"); got != 2 {
				t.Errorf("likwid reported the region %d times, want once per rank\n%s", got, result)
			}
		})
		t.Run("is left to pin", func(t *testing.T) {
			u := newLikwidUser(t)
			result := u.run("gorun -np 2 likwid-perfctr -f -C N:0 -g L2CACHE ./app").WantMessages(0)
			u.wantApps(result, []string{"0 0 1 unplaced 65534 <>", "1 6 1 unplaced 65534 <>"})
		})
	})
}
