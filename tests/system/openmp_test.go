//go:build system

package system

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// runWithEachRuntime runs body on the server with the probe of each OpenMP runtime.
func runWithEachRuntime(t *testing.T, body func(t *testing.T, probe string)) {
	t.Helper()
	for _, runtime := range harness.Runtimes {
		runtime.Probe(t) // builds it on the host
	}
	server.run(t, func(t *testing.T) {
		for _, runtime := range harness.Runtimes {
			t.Run(runtime.Name, func(t *testing.T) { body(t, runtime.Probe(t)) })
		}
	})
}

func TestPlacesOfThreadsGiveEachThreadOneHwthread(t *testing.T) {
	runWithEachRuntime(t, func(t *testing.T, probe string) {
		gorun(t, "-x OMP_PLACES=threads -x OMP_PROC_BIND=spread --map-by core -np 2", probe).Run().
			WantStatus(0).WantMessages(0).WantMasks(harness.Masks{{"0", "12"}, {"1", "13"}})
	})
}

func TestPlacesOfSocketsKeepToTheRanksOwnCores(t *testing.T) {
	runWithEachRuntime(t, func(t *testing.T, probe string) {
		gorun(t, "-x OMP_PLACES=sockets -np 1 --map-by ppr:1:node:pe=4 --cpu-set 4-7", probe).Run().
			WantStatus(0).WantMasks(harness.Masks{{"4,5,16,17", "6,7,18,19"}})
	})
}

func TestPlacesFollowTheMaskThatAScriptSets(t *testing.T) {
	testenv.Need(t, "numactl")
	runWithEachRuntime(t, func(t *testing.T, probe string) {
		const socket = "0,1,2,3,4,5,12,13,14,15,16,17"
		for _, c := range []struct {
			flags, bind string
			want        harness.Masks
		}{
			{"-np 2", "taskset -c $((8 - 8 * GORUN_RANK))-$((9 - 8 * GORUN_RANK)),$((20 - 8 * GORUN_RANK))",
				harness.Masks{{"8,20", "9"}, {"0,12", "1"}}},
			{"-np 2 --map-by core", "numactl -C $((6 * GORUN_RANK))-$((6 * GORUN_RANK + 1))",
				harness.Masks{{"0", "1"}, {"6", "7"}}},
			{"-np 1 --map-by node:pe=2 --use-hwthread-cpus", "taskset -c 3,15", harness.Masks{{"3", "15"}}},
			// Ranks that share a mask divide its cores, and float.
			{"-np 6", "numactl -N 0", slices.Repeat(harness.Masks{{socket, socket}}, 6)},
		} {
			gorun(t, c.flags, "sh").Then("-c", c.bind+` "$0"`, probe).Run().
				WantStatus(0).WantMessages(0).WantMasks(c.want)
		}
	})
}

// Rank 0 keeps its planned mask, and rank 1 joins it there.
func TestOfTwoRanksThatAScriptPutsOnOneSocketOnlyOnePins(t *testing.T) {
	testenv.Need(t, "numactl")
	steps := harness.Libgomp.Compile(t, "tests/testdata/steps.c", "-pthread")
	server.run(t, func(t *testing.T) {
		const script = `set -- numactl -N 0 "$0" team
			if [ $GORUN_RANK = 0 ]; then mkfifo fifo; "$@" await_reader >fifo; exit; fi
			until [ -p fifo ]; do sleep 0.1; done; exec 3<fifo; head -1 <&3; "$@"`
		result := gorun(t, "-np 2", "sh").Then("-c", script, steps).Dir(t.TempDir()).Run().WantStatus(0)
		if result.Stdout != "team 2+2=4\nteam 12+12=12\n" {
			t.Errorf("want one team pinned and one floating\n%s", result)
		}
	})
}

func TestNestedTeamsGetACoreForEachThread(t *testing.T) {
	var programs []string
	for _, runtime := range harness.Runtimes {
		programs = append(programs, runtime.Compile(t, "tests/testdata/nested.c"))
	}
	server.run(t, func(t *testing.T) {
		for _, program := range programs {
			for _, front := range []string{
				"-x OMP_NUM_THREADS=2,3", "-x OMP_NUM_THREADS=1,6", "env OMP_NUM_THREADS=3,2",
			} {
				result := gorun(t, "-np 1 --cpu-set 0-5 "+front, program).Run().WantStatus(0).WantMessages(0)
				got := slices.Sorted(slices.Values(strings.Fields(result.Stdout)))
				if strings.Join(got, " ") != "0,12 1,13 2,14 3,15 4,16 5,17" {
					t.Errorf("want each thread on a core of its own\n%s", result)
				}
			}
		}
	})
}

func TestNoCoreGetsASecondThreadWhileAnotherHasNone(t *testing.T) {
	cores := []int{4, 5, 6, 7}
	const hwthreads = 8
	cases := []struct {
		places  string
		threads int
	}{{"", 3}, {"", 5}, {"", 10}, {"threads", 4}}
	runWithEachRuntime(t, func(t *testing.T, probe string) {
		for _, c := range cases {
			cmd := gorun(t, "-np 1 --map-by ppr:1:node:pe=4 --cpu-set 4-7", probe).
				Env(fmt.Sprint("OMP_NUM_THREADS=", c.threads))
			if c.places != "" {
				cmd.Env("OMP_PLACES=" + c.places)
			}
			result := cmd.Run().WantStatus(0).WantMessages(0)

			masks := result.Masks()[0]
			places := slices.Compact(slices.Sorted(slices.Values(masks)))
			if len(masks) != c.threads || len(places) != min(c.threads, hwthreads) {
				t.Errorf("%+v: %d threads are on %d places\n%s", c, len(masks), len(places), result)
			}
			load := threadsPerCore(t, masks, cores)
			if slices.Max(load)-slices.Min(load) > 1 {
				t.Errorf("%+v: cores %v have %v threads\n%s", c, cores, load, result)
			}
		}
	})
}

// threadsPerCore counts the threads on each of the server's given cores. Every mask must lie within one of them.
func threadsPerCore(t *testing.T, masks []string, cores []int) []int {
	t.Helper()
	load := make([]int, len(cores))
	for _, mask := range masks {
		touched := map[int]bool{}
		for id := range strings.SplitSeq(mask, ",") {
			hwthread, err := strconv.Atoi(id)
			if err != nil {
				t.Fatal(err)
			}
			touched[slices.Index(cores, hwthread%12)] = true
		}
		indexes := slices.Collect(maps.Keys(touched))
		if len(indexes) != 1 || indexes[0] < 0 {
			t.Fatalf("the mask %s is not within one of the cores %v", mask, cores)
		}
		load[indexes[0]]++
	}
	return load
}
