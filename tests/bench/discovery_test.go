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

// countCalls runs jobs as an ordinary user, since for root a discovery also reads all of each PCI device. Each job's
// arguments are preceded by their count. It first lets that user reach the launcher, which changes only the guest.
const countCalls = `export HOME=$(mktemp -d -p /tmp); export TMPDIR=$HOME; chown 65534 "$HOME"; cd
while (($#)); do
	path=$2
	while path=${path%/*}; [[ $path ]]; do chmod o+x "$path"; done
	setpriv --reuid=65534 --regid=65534 --clear-groups \
		strace -f -c -U calls,name -e trace=%file -o calls "${@:2:$1}" >/dev/null </dev/null || exit
	awk '/total/ { print $1 }' calls
	shift $(($1 + 1))
done`

// BenchmarkLargeMachines counts what two ranks of true cost in calls that open or look up a file.
// The first launch after a boot discovers the machine, and later ones find its topology kept.
// An emulated machine's times mean nothing, and nor do its calls that wait or yield.
func BenchmarkLargeMachines(b *testing.B) {
	testenv.Need(b, "qemu-system-x86_64")
	testenv.Need(b, "strace")
	launchers := append([]candidate{{"first", gorun(b).args}, {"later", gorun(b).args}, hydra(b)}, mpiruns(b)...)
	jobs := append(all(launchers, twoRanks, "true"), candidate{"exec", gorun(b).args}.with("exec", "true"))
	for _, shape := range []struct{ sockets, cores, numaNodes int }{{2, 6, 2}, {2, 32, 8}} {
		b.Run(fmt.Sprint(shape.sockets*shape.cores*2, "-hwthreads"), func(b *testing.B) {
			args := strings.Fields(fmt.Sprintf("-s %d -c %d -t 2 -n %d -m 4096 -T 900 --", shape.sockets, shape.cores,
				shape.numaNodes))
			args = append(args, "bash", "-c", countCalls, "bash")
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
