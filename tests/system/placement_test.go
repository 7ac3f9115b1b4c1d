//go:build system

package system

import (
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// gorun prepares a run of a program, with the flags written as on a command line.
func gorun(t *testing.T, flags, program string) *harness.Cmd {
	t.Helper()
	return harness.Gorun(t, append(strings.Fields(flags), program)...)
}

func TestHybridJobOnChosenCores(t *testing.T) {
	programs := map[string]string{
		"openmpi": harness.Hello(t, "mpicc.openmpi"),
		"mpich":   harness.Hello(t, "mpicc.mpich"),
		"libomp":  harness.Libomp.Probe(t),
	}
	server.run(t, func(t *testing.T) {
		for name, program := range programs {
			t.Run(name, func(t *testing.T) {
				gorun(t, "-np 2 --map-by ppr:2:node:pe=2 --cpu-set 2,3,8,9", program).Run().
					WantStatus(0).WantMessages(0).WantMasks(harness.Masks{{"2,14", "3,15"}, {"8,20", "9,21"}})
			})
		}
	})
}

func TestPoliciesGiveTheirMasks(t *testing.T) {
	probe := harness.Libgomp.Probe(t)
	cases := []struct {
		flags string
		want  harness.Masks
	}{
		{"--map-by ppr:1:socket:pe=2", harness.Masks{{"0,12", "1,13"}, {"6,18", "7,19"}}},
		{"-np 3 --map-by hwthread", harness.Masks{{"0"}, {"12"}, {"1"}}},
		{"-np 2 --map-by core --cpu-set os:5,19,7", harness.Masks{{"5"}, {"7,19"}}},
	}
	server.run(t, func(t *testing.T) {
		for _, c := range cases {
			gorun(t, c.flags, probe).Run().WantStatus(0).WantMasks(c.want)
		}
	})
}

func TestRanksFollowNUMANodesInsideASocket(t *testing.T) {
	probe := harness.Libgomp.Probe(t)
	splitSocket.run(t, func(t *testing.T) {
		gorun(t, "--map-by ppr:1:numa:pe=1", probe).Run().WantStatus(0).WantMasks(harness.Masks{{"0,1"}, {"4,5"}})
	})
}

func TestRanksStayInTheAllowedSet(t *testing.T) {
	probe := harness.Libgomp.Probe(t)
	confinements := map[string]confinement{"taskset": underTaskset, "cpuset": inCpuset}
	cases := []struct {
		name, allowed, flags string
		want                 harness.Masks
	}{
		{
			"whole cores", "4-7,16-19", "-np 2 --map-by ppr:2:node:pe=2",
			harness.Masks{{"4,16", "5,17"}, {"6,18", "7,19"}},
		},
		{
			"partly allowed cores", "4,5,8,17,19,20", "-np 2 --map-by ppr:2:node:pe=2",
			harness.Masks{{"4", "5,17"}, {"19", "8,20"}},
		},
		{
			"cpu-set counts allowed cores", "6-9,18-21", "-np 2 --map-by core --cpu-set 1,3",
			harness.Masks{{"7,19"}, {"9,21"}},
		},
	}
	server.run(t, func(t *testing.T) {
		for how, confine := range confinements {
			for _, c := range cases {
				t.Run(how+"/"+c.name, func(t *testing.T) {
					confine(t, gorun(t, c.flags, probe), c.allowed).Run().WantStatus(0).WantMasks(c.want)
				})
			}
			t.Run(how+"/a CPU outside is refused", func(t *testing.T) {
				wantRefusal(t, confine(t, gorun(t, "-np 1 --map-by core --cpu-set os:11", probe), "6-9"),
					"kernel CPU 11, which is not allowed")
			})
		}
	})
}

func TestOfflineCPUsAreLeftOut(t *testing.T) {
	probe := harness.Libgomp.Probe(t)
	server.run(t, func(t *testing.T) {
		takeOffline(t, 1, 13, 14)
		gorun(t, "-np 2 --map-by ppr:2:node:pe=2", probe).Run().
			WantStatus(0).WantMasks(harness.Masks{{"0,12", "2"}, {"3,15", "4,16"}})
		wantRefusal(t, gorun(t, "-np 1 --map-by core --cpu-set os:13", probe), "kernel CPU 13, which is not allowed")
	})
}

func wantRefusal(t *testing.T, cmd *harness.Cmd, cause string) {
	t.Helper()
	result := cmd.Run().WantStatus(125).WantStderr(cause)
	if result.Stdout != "" {
		t.Errorf("a rank started\n%s", result)
	}
}
