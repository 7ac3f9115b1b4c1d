//go:build system

package system

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"gorun/placement/cpuset"
	"gorun/tests/internal/harness"
)

// The program touches its pages from the second socket, so only a policy can put them elsewhere.
func TestPagesLandWhereThePolicySays(t *testing.T) {
	pages := harness.Compile(t, "gcc", "tests/testdata/pages.c")
	server.run(t, func(t *testing.T) {
		want := func(cmd *harness.Cmd, nodes string) harness.Result {
			t.Helper()
			result := cmd.Run().WantStatus(0)
			if got := slices.Sorted(strings.FieldsSeq(result.Stdout)); strings.Join(got, " ") != nodes {
				t.Errorf("want pages at %s\n%s", nodes, result)
			}
			return result
		}
		for flags, nodes := range map[string]string{
			"-np 2": "0:1 1:1", "-np 2 --mem-bind local": "0:0 1:1", "-np 2 --mem-bind preferred": "0:0 1:1",
			"-np 1 --mem-bind interleave": "0:01", "exec --cpu-set 0 --mem-bind local": "0:0",
		} {
			want(gorun(t, flags, pages), nodes)
		}
		want(inCgroup(t, gorun(t, "-np 1 --mem-bind interleave", pages), "cpuset.mems", "0"), "0:0").
			WantStderr("remote")
		inCgroup(t, gorun(t, "-np 2 --mem-bind local", pages), "cpuset.mems", "0").Run().WantStatus(125).
			WantStderr("rank 1 local memory")
	})
}

func TestAQuotaUnpinsABalancedJob(t *testing.T) {
	probe := harness.Libgomp.Probe(t)
	splitSocket.run(t, func(t *testing.T) {
		const all, threeCPUs = "0,1,2,3,4,5,6,7", "300000 100000"
		inCgroup(t, gorun(t, "-np 2", probe), "cpu.max", threeCPUs).Run().WantStatus(0).
			WantMasks(harness.Masks{{all, all}, {all}})
		inCgroup(t, gorun(t, "exec", probe), "cpu.max", threeCPUs).Run().WantStatus(0).
			WantMasks(harness.Masks{{all, all, all}})
		inCgroup(t, gorun(t, "-np 2 --map-by numa:pe=2 --notes", probe), "cpu.max", threeCPUs).Run().
			WantStatus(0).WantStderr("exceed").WantMasks(harness.Masks{{"0,1", "2,3"}, {"4,5", "6,7"}})
	})
}

func TestSixJobsAtOnceFillTheNode(t *testing.T) {
	server.run(t, func(t *testing.T) {
		runtimeDir := t.TempDir()
		var jobs []*harness.Process
		for range 6 {
			jobs = append(jobs, harness.Gorun(t, "-np", "1", "sh", "-c", `taskset -pc $$; exec sleep 1000`).
				Env("OMP_NUM_THREADS=2", "XDG_RUNTIME_DIR="+runtimeDir).Start())
		}
		var taken cpuset.CPUs
		for _, job := range jobs {
			job.AwaitStdout("\n", 1)
			_, list, _ := strings.Cut(strings.TrimSpace(job.Stdout()), ": ")
			mask, err := cpuset.Parse[cpuset.CPU](list)
			if err != nil || mask.Len() != 4 || mask.Overlaps(taken) {
				t.Errorf("a job has %s, after %s\n%s", list, taken, job.Stderr())
			}
			taken = taken.Union(mask)
		}
		gorun(t, "-np 1 --summary", "true").Env("OMP_NUM_THREADS=2", "XDG_RUNTIME_DIR="+runtimeDir).Run().
			WantStatus(0).WantStderr("another job", "unbound")
	})
}

// The machine has no GPU, so it is given the files by which NVIDIA's driver describes two.
func TestRanksGetTheGPUsOfTheirSocket(t *testing.T) {
	const script = `mount -t tmpfs gpus /proc/driver; mount -t tmpfs gpus /sys/bus/pci/devices
		for gpu in 0:6-11,18-23 1:0-5,12-17; do
			n=${gpu%:*}; bus=0000:a$n:00.0
			mkdir -p /proc/driver/nvidia/gpus/$bus /sys/bus/pci/devices/$bus; touch /dev/nvidia$n
			echo "Device Minor: $n" >/proc/driver/nvidia/gpus/$bus/information
			echo ${gpu#*:} >/sys/bus/pci/devices/$bus/local_cpulist
		done; exec "$@"`
	show := []string{"--gpus-per-task", "1", "sh", "-c", `echo $CUDA_VISIBLE_DEVICES@$(taskset -pc $$ | cut -d' ' -f6)`}
	server.run(t, func(t *testing.T) {
		for _, cmd := range []*harness.Cmd{
			harness.Gorun(t, show...),
			harness.Gorun(t, show...).Flags("exec").Under("mpiexec.hydra", "-np", "2"),
			harness.Gorun(t, show...).Flags("exec").Under("mpiexec.hydra", "-np", "2", "-bind-to", "socket"),
		} {
			result := cmd.Under("unshare", "-m", "sh", "-ec", script, "sh").Run().WantStatus(0)
			if got := fmt.Sprint(slices.Sorted(strings.FieldsSeq(result.Stdout))); got != "[0@6-11,18-23 1@0-5,12-17]" {
				t.Errorf("the ranks have %s\n%s", got, result)
			}
		}
	})
}
