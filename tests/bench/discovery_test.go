package bench

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// BenchmarkLargeMachines counts what two ranks of true cost in calls that name a file or read one.
// The first launch after a boot discovers the machine, and later ones find its topology kept.
// An emulated machine's times mean nothing, and nor do its calls that wait or yield.
func BenchmarkLargeMachines(b *testing.B) {
	const count = `strace -f -c -U calls,name -e trace=%file,read,getdents64 -o "$TMPDIR/calls" \
		"$@" >/dev/null </dev/null &&
		awk '/total/ { print $1 }' "$TMPDIR/calls"`
	testenv.Need(b, "qemu-system-x86_64")
	testenv.Need(b, "strace")
	launchers := append([]candidate{{"first", gorun(b).args}, {"later", gorun(b).args}, hydra(b)}, mpiruns(b)...)
	jobs := append(all(launchers, twoRanks, "true"), candidate{"exec", gorun(b).args}.with("exec", "true"))
	for _, shape := range []struct{ sockets, cores, numaNodes int }{{2, 6, 2}, {2, 32, 8}} {
		b.Run(fmt.Sprint(shape.sockets*shape.cores*2, "-hwthreads"), func(b *testing.B) {
			// All the jobs run in one boot of the machine. Each job's arguments are preceded by their count.
			script := `count() { ` + count + `; }; export TMPDIR=/tmp
				while (($#)); do count "${@:2:$1}" || exit; shift $(($1 + 1)); done`
			args := strings.Fields(fmt.Sprintf("-s %d -c %d -t 2 -n %d -m 4096 -T 900 --", shape.sockets, shape.cores,
				shape.numaNodes))
			args = append(args, "bash", "-c", script, "bash")
			for _, job := range jobs {
				args = append(append(args, fmt.Sprint(len(job.args))), job.args...)
			}
			for b.Loop() {
				output, err := exec.Command(harness.Path("tests/tools/vm"), args...).Output()
				if err != nil {
					b.Fatalf("%v: %s", err, output)
				}
				counts := bytes.NewReader(output)
				callsOf := map[string]float64{}
				for _, job := range jobs {
					var calls float64
					if _, err := fmt.Fscan(counts, &calls); err != nil {
						b.Fatalf("%v: %s", err, output)
					}
					b.ReportMetric(calls, job.name+"-calls")
					callsOf[job.name] = calls
				}
				b.ReportMetric(callsOf["first"]/callsOf["hydra"], "first-of-hydra")
				b.ReportMetric(callsOf["later"]/callsOf["hydra"], "later-of-hydra")
			}
			b.ReportMetric(0, "ns/op")
		})
	}
}
