package omp_test

import (
	"slices"
	"strings"
	"testing"

	"gorun/internal/testutil/testmachine"
	"gorun/omp"
	"gorun/placement"
)

// seenBy returns the environment of a rank on 2 packages of 4 cores of 2 threads, and the warnings and notes.
func seenBy(t *testing.T, rank placement.Rank, environ string) (string, []string) {
	t.Helper()
	preferences, err := omp.Parse(strings.Fields(environ))
	if err != nil {
		t.Fatal(err)
	}
	node := testmachine.Server(2, 4, 2)
	plan := &placement.Plan{Nodes: []placement.PlannedNode{{Node: node, Usable: node.Topology.All()}},
		Ranks: []placement.Rank{rank, rank}}
	settings, warnings := omp.Assign(plan, []*omp.Preferences{preferences})
	for _, advice := range omp.Advice(plan, []*omp.Preferences{preferences}, settings) {
		warnings = append(warnings, "note: "+advice)
	}
	seen := slices.DeleteFunc(settings[0].Apply(strings.Fields(environ)),
		func(v string) bool { return v == "KMP_INIT_AT_FORK=FALSE" })
	slices.Sort(seen)
	return strings.ReplaceAll(strings.Join(seen, " "), "OMP_", ""), warnings
}

func TestBoundRanks(t *testing.T) {
	for _, c := range []struct{ name, owned, environ, want, warning string }{
		{"a place per core", "2-3,10-11", "", "NUM_THREADS=2 PLACES={2,10},{3,11} PROC_BIND=close", ""},
		{"partly allowed cores", "2,3,11", "", "NUM_THREADS=2 PLACES={2},{3,11} PROC_BIND=close", ""},
		{"one thread has it all", "2-3,10-11", "OMP_NUM_THREADS=1", "NUM_THREADS=1 PLACES={2,3,10,11} PROC_BIND=close",
			""},
		{"nested counts", "0-3", "OMP_NUM_THREADS=2,2", "NUM_THREADS=2,2 PLACES={0},{1},{2},{3} PROC_BIND=spread", ""},
		{"an inner team", "2-3", "OMP_NUM_THREADS=1,2", "NUM_THREADS=1,2 PLACES={2},{3} PROC_BIND=spread", ""},
		{"too many nested threads", "2-3", "OMP_NUM_THREADS=2,2 OMP_PROC_BIND=spread,close",
			"NUM_THREADS=2,2 PLACES={2},{2},{3},{3} PROC_BIND=spread,close", "ranks that own"},
		{"a level that is turned off", "2-3", "OMP_NUM_THREADS=2,4 OMP_MAX_ACTIVE_LEVELS=1",
			"MAX_ACTIVE_LEVELS=1 NUM_THREADS=2,4 PLACES={2},{3} PROC_BIND=spread", ""},
		{"a thread per hwthread", "2-3,10-11", "OMP_NUM_THREADS=4",
			"NUM_THREADS=4 PLACES={2},{10},{3},{11} PROC_BIND=close", ""},
		{"every core before any sibling", "0-2,8-10", "OMP_NUM_THREADS=4",
			"NUM_THREADS=4 PLACES={0},{8},{1},{9},{2},{10} PROC_BIND=spread", ""},
		{"unequal cores", "0-3,10-11", "OMP_NUM_THREADS=5", "NUM_THREADS=5 PLACES={0},{1},{2},{10},{3} PROC_BIND=close",
			""},
		{"past the hwthreads", "2-3,10-11", "OMP_NUM_THREADS=6",
			"NUM_THREADS=6 PLACES={2},{2},{10},{3},{3},{11} PROC_BIND=close", "ranks that own"},
		{"threads", "2-3,10-11", "OMP_PLACES=Threads", "NUM_THREADS=4 PLACES={2},{10},{3},{11} PROC_BIND=close", ""},
		{"few threads on hwthreads", "2-3,10-11", "OMP_PLACES=threads OMP_NUM_THREADS=2",
			"NUM_THREADS=2 PLACES={2},{10},{3},{11} PROC_BIND=spread", ""},
		{"cores", "2-3,10-11", "OMP_PLACES=cores OMP_NUM_THREADS=4",
			"NUM_THREADS=4 PLACES={2,10},{3,11} PROC_BIND=close", ""},
		{"sockets", "2-5", "OMP_PLACES=sockets", "NUM_THREADS=2 PLACES={2,3},{4,5} PROC_BIND=close", ""},
		{"numa_domains", "3-5", "OMP_PLACES=numa_domains", "NUM_THREADS=2 PLACES={3},{4,5} PROC_BIND=close", ""},
		{"ll_caches", "2-4", "OMP_PLACES=ll_caches", "NUM_THREADS=2 PLACES={2,3},{4} PROC_BIND=close", ""},
		{"an explicit list", "2-3", "OMP_PLACES={0},{1}", "NUM_THREADS=2 PLACES={2},{3} PROC_BIND=close",
			"replaced OMP_PLACES"},
		{"vendor variables", "2", "KMP_AFFINITY=compact GOMP_CPU_AFFINITY=0 KMP_HW_SUBSET=1c",
			"NUM_THREADS=1 PLACES={2} PROC_BIND=close", "removed KMP_AFFINITY, GOMP_CPU_AFFINITY and KMP_HW_SUBSET"},
		{"a harmless one", "2", "KMP_AFFINITY=verbose", "KMP_AFFINITY=verbose NUM_THREADS=1 PLACES={2} PROC_BIND=close",
			""},
		{"the user's fork handler", "2", "KMP_INIT_AT_FORK=TRUE",
			"KMP_INIT_AT_FORK=TRUE NUM_THREADS=1 PLACES={2} PROC_BIND=close", ""},
		{"no binding", "2-3,10-11", "OMP_PROC_BIND=FALSE OMP_PLACES=cores", "NUM_THREADS=2 PROC_BIND=FALSE", ""},
		{"all on the first place", "2-3", "OMP_PROC_BIND=master", "NUM_THREADS=2 PLACES={2},{3} PROC_BIND=master",
			"note: OMP_PROC_BIND=master puts all"},
		{"an order for threads", "2", "KMP_AFFINITY=granularity=fine,compact,1,0",
			"NUM_THREADS=1 PLACES={2} PROC_BIND=close", "note: removed KMP_AFFINITY"},
		{"more threads than the node has", "2", "OMP_NUM_THREADS=9",
			"NUM_THREADS=9 PLACES={2},{2},{2},{2},{2},{2},{2},{2},{2} PROC_BIND=close", "note: ranks that own"},
	} {
		t.Run(c.name, func(t *testing.T) {
			got, warnings := seenBy(t, placement.Rank{Owned: testmachine.CPUs(c.owned), Unit: placement.Core},
				c.environ)
			if got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
			if len(warnings) != min(len(c.warning), 1) || !strings.HasPrefix(strings.Join(warnings, ""), c.warning) {
				t.Errorf("warnings are %q, want one with %q", warnings, c.warning)
			}
		})
	}
}

func TestUnboundRanks(t *testing.T) {
	for _, c := range []struct {
		binding       placement.Binding
		environ, want string
	}{
		{placement.UnboundByShortage, "", "NUM_THREADS=1"},
		{placement.UnboundByShortage, "OMP_NUM_THREADS=3 OMP_PLACES=cores OMP_PROC_BIND=true",
			"NUM_THREADS=3 PROC_BIND=false"},
		{placement.UnboundByRequest, "OMP_PLACES={0} KMP_AFFINITY=compact", "KMP_AFFINITY=compact PLACES={0}"},
	} {
		if got, _ := seenBy(t, placement.Rank{Binding: c.binding, Unit: placement.Core}, c.environ); got != c.want {
			t.Errorf("with %q: got %s, want %s", c.environ, got, c.want)
		}
	}
}

func TestParseRefusesWhatRuntimesWouldIgnore(t *testing.T) {
	for _, variable := range []string{"OMP_NUM_THREADS=0", "OMP_NUM_THREADS=four", "OMP_NUM_THREADS=2,",
		"OMP_NUM_THREADS=999,999",
		"OMP_NUM_THREADS=99999999", "OMP_PROC_BIND=near"} {
		name, _, _ := strings.Cut(variable, "=")
		if _, err := omp.Parse([]string{variable}); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%s: got %v", variable, err)
		}
	}
}

func TestMissingPreferencesAreTheDefaultAndNilOnesChangeNothing(t *testing.T) {
	nodes := []placement.Node{testmachine.Server(1, 4, 1)}
	plan, err := placement.Map(placement.Request{Nodes: nodes, Apps: []placement.App{{Ranks: 1}, {Ranks: 1}}})
	if err != nil {
		t.Fatal(err)
	}
	for want, preferences := range map[string][]*omp.Preferences{"2,2": nil, ",2": {nil}, "2,": {{}, nil}} {
		settings, _ := omp.Assign(plan, preferences)
		if got := settings[0].NumThreads + "," + settings[1].NumThreads; got != want {
			t.Errorf("with %v the thread counts are %q, want %q", preferences, got, want)
		}
	}
}

func TestZeroValues(t *testing.T) {
	if settings, warnings := omp.Assign(nil, nil); settings != nil || warnings != nil {
		t.Errorf("no plan gives %v and %q", settings, warnings)
	}
	if threads := (*omp.Preferences)(nil).Threads(); threads != 0 {
		t.Errorf("no preferences ask for %d threads", threads)
	}
	if settings, warnings := omp.Assign(&placement.Plan{Ranks: make([]placement.Rank, 1)}, nil); len(warnings) != 1 {
		t.Errorf("a rank on no node gives %v and %q", settings, warnings)
	}
	if got, warnings := seenBy(t, placement.Rank{}, "OMP_NUM_THREADS=2"); got != "NUM_THREADS=2" || len(warnings) != 1 {
		t.Errorf("a rank with no CPUs sees %s, with the warnings %q", got, warnings)
	}
}
