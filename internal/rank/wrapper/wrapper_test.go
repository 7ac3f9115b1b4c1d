package wrapper

import (
	"slices"
	"strings"
	"testing"

	"gorun/internal/rank/program"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/executable"
	"gorun/internal/testutil/testmachine"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func TestChains(t *testing.T) {
	// In want, "!" is the guard where there is no library, and "@" precedes the application.
	for _, c := range []struct{ wrap, args, want string }{
		{"", "./app -c 1", "@ ./app -c 1"},
		{"", "likwid-perfctr -f -m -c N:0-3 -g L2 ./app -C 1", "likwid-perfctr -f -m -c N:0-3 -g L2 ! @ ./app -C 1"},
		{"", "/opt/likwid-perfctr --group L2 -- app", "/opt/likwid-perfctr --group L2 -- ! @ app"},
		{"", "likwid-perfctr -C N:0-3 app", "likwid-perfctr -C N:0-3 @ app"},
		{"", "likwid-perfctr --new x app", "@ likwid-perfctr --new x app"},
		{"", "likwid-perfctr -I 0 -R PCI app", "likwid-perfctr -I 0 -R PCI ! @ app"},
		{"", "likwid-perfctr --cudagroup A --rocmgroup B app", "likwid-perfctr --cudagroup A --rocmgroup B ! @ app"},
		{"", "likwid-perfctr -a", "@ likwid-perfctr -a"},
		{"", "likwid-perfctr -g", "@ likwid-perfctr -g"},
		{"", "time -o file -ap -f%e app", "time -o file -ap -f%e @ app"},
		{"", "perf stat likwid-perfctr app", "@ perf stat likwid-perfctr app"},
		{"", "likwid-perfctr valgrind -q app", "likwid-perfctr ! @ valgrind -q app"},
		{"", "env A=1 timeout -k 1 9 likwid-perfctr app", "env A=1 timeout -k 1 9 likwid-perfctr ! @ app"},
		{"", "taskset -c 0 app", "taskset -c 0 @ app"},
		{"taskset -c 0", "app", "taskset -c 0 ! @ app"},
		{"taskset -c 0 gdb --args", "app", "taskset -c 0 ! gdb --args @ app"},
		{"mine -x y", "strace app", "mine -x y ! @ strace app"},
		{"mine", "likwid-pin -c 0 app", "mine ! likwid-pin -c 0 @ app"},
		{"perf stat --new x", "likwid-perfctr app", "perf stat --new x likwid-perfctr ! @ app"},
		{"likwid-perfctr --new x", "app", "likwid-perfctr --new x ! @ app"},
		{"likwid-perfctr --new x -C 0", "app", "likwid-perfctr --new x -C 0 @ app"},
		{"/opt/bin/apptainer exec a.sif", "app", "/opt/bin/apptainer exec a.sif @ app"},
		{"nice podman run image", "likwid-perfctr app", "nice ! podman run image likwid-perfctr @ app"},
		{"", "likwid-perfctr apptainer exec a.sif app", "likwid-perfctr ! @ apptainer exec a.sif app"},
		{"env LD_PRELOAD=libprofiler.so", "app", "env LD_PRELOAD=libprofiler.so @ app"},
		{"xterm -e gdb --args", "app", "xterm -e gdb --args @ app"},
	} {
		chain := parseChain(strings.Fields(c.wrap), strings.Fields(c.args))
		words := slices.Insert(chain.words, chain.application, "@")
		if at, needed := chain.guardPoint(false); needed {
			words = slices.Insert(words, at, "!")
		}
		if got := strings.Join(words, " "); got != c.want {
			t.Errorf("got %s\nwant %s", got, c.want)
		}
	}
}

func TestPlaceholders(t *testing.T) {
	rank := Target{ID: 5, LocalRank: 1, Host: "{rank}", Mask: cpuset.Of[cpuset.CPU](2, 3, 14, 15)}
	const wrap = "{host}.{rank}.{local_rank} {cpus} {likwid_cpus} {} ${rank} %q{X} {{print}} {a,b}"
	got, err := expand(strings.Fields(wrap), rank, nil)
	want := "{rank}.5.1 2-3,14-15 N:0-3 {} ${rank} %q{X} {print} {a,b}"
	if err != nil || strings.Join(got, " ") != want {
		t.Errorf("got %q, %v; want %s", got, err, want)
	}
}

func TestRestore(t *testing.T) {
	mask, one := cpuset.Of[cpuset.CPU](2, 3), cpuset.Of[cpuset.CPU](3)
	placed := omp.Settings{Places: []cpuset.CPUs{mask}, NumThreads: "1"}
	for _, c := range []struct {
		settings      omp.Settings
		changes, want string
		mask          cpuset.CPUs
	}{
		{placed, "OMP_NUM_THREADS=8 KMP_AFFINITY=none OMP_STACKSIZE=1g",
			"KMP_INIT_AT_FORK=FALSE OMP_NUM_THREADS=1 OMP_PLACES={2,3} OMP_STACKSIZE=1g", mask},
		{placed, "LIKWID_PIN=3 KMP_AFFINITY=disabled",
			"KMP_AFFINITY=disabled KMP_INIT_AT_FORK=FALSE LIKWID_PIN=3 OMP_NUM_THREADS=1", one},
		{omp.Settings{}, "OMP_NUM_THREADS=8", "OMP_NUM_THREADS=8", mask},
	} {
		p := program.Program{Args: []string{"true"}, Dir: "/", Env: c.settings.Apply(nil)}
		launch, err := Prepare(p, Target{Mask: mask, OpenMP: c.settings, Finder: new(executable.Finder)})
		if err != nil || !Placed(launch.Env) {
			t.Fatal(launch, err)
		}
		env, got, err := Restore(append(launch.Env, strings.Fields(c.changes)...))
		text := strings.Join(slices.Sorted(slices.Values(environ.WithoutPrefixes(env, "GORUN_"))), " ")
		if err != nil || text != c.want || got != c.mask {
			t.Errorf("after %s: got %s on %s, %v; want %s on %s", c.changes, text, got, err, c.want, c.mask)
		}
	}
	_, _, err := Restore([]string{placementVariable + `={"version":2,"cpus":"0"}`})
	if err == nil || !strings.Contains(err.Error(), "not written by this version") {
		t.Errorf("a later version's placement gives %v", err)
	}
}

func TestIsTool(t *testing.T) {
	for command, want := range map[string]bool{
		"/usr/bin/lua5.2 /usr/bin/likwid-perfctr -g L2": true,
		"/usr/sbin/likwid-accessD":                      true,
		"/usr/libexec/apptainer/bin/starter-suid":       true,
		"/opt/bin/starter":                              false,
		"perf stat ./app":                               true,
		"mpirun " + string(guard):                       true,
		"valgrind ./app":                                false,
		"./app perf":                                    false,
		"lua mine.lua":                                  false,
		"":                                              false,
	} {
		if got := IsTool("", strings.Fields(command)); got != want {
			t.Errorf("%q: got %v", command, got)
		}
	}
}

func TestReview(t *testing.T) {
	for _, c := range []struct{ masks, args, want string }{
		{"0-3 6-9", "likwid-perfctr -c N:0-3 -g MEM app", ""},
		{"0-1 2-3", "likwid-perfctr -g L2CACHE -g A:PMC0,B:FIXC1 app", ""},
		{"0-1 2-3", "likwid-perfctr -g L2CACHE -g MEM_DP app", "ranks 0 and 1 share a socket"},
		{"0-1 2-3", "likwid-perfctr -g A:PMC0,B:MBOX0C0 app", "share a socket"},
		{"0-5 0-5", "likwid-perfctr -g L2 app", "shares the hwthreads 0-5"},
		{"0-1 6-7", "likwid-perfctr -c N:0-3 -g L2 app", "rank 0 has 2"},
		{"0-1", "likwid-pin -c 0 app", "asked to pin"},
	} {
		node := placement.Node{Topology: testmachine.Server(2, 6, 1).Topology}
		plan := &placement.Plan{Nodes: []placement.PlannedNode{{Node: node}}}
		for id, list := range strings.Fields(c.masks) {
			mask, _ := cpuset.Parse[cpuset.CPU](list)
			plan.Ranks = append(plan.Ranks, placement.Rank{ID: placement.RankID(id), Mask: mask})
		}
		programs := []program.Program{{Args: strings.Fields(c.args)}}
		got := append(Review(plan, programs), Advice(programs)...)
		if len(got) != min(len(c.want), 1) || !strings.Contains(strings.Join(got, ""), c.want) {
			t.Errorf("%s on %s: got %q, want %q", c.args, c.masks, got, c.want)
		}
	}
}
