package kvs

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gorun/placement"
)

type quietHost struct{ Host }

func (quietHost) Stored(string) {}

func localWorld(t *testing.T, size int) *World {
	t.Helper()
	config := Config{Nodes: make([]placement.NodeID, size)}
	for rank := range placement.RankID(size) {
		config.Local = append(config.Local, rank)
	}
	return NewWorld(config, quietHost{}, t.Context().Done())
}

func TestPutHasLimits(t *testing.T) {
	world := localWorld(t, 2)
	client := world.Client(0)
	for key, value := range map[string]string{
		"": "v", strings.Repeat("k", MaxKey+1): "v", "k": strings.Repeat("v", MaxValue+1), "nul": "\x00",
	} {
		if err := client.Put(key, value); !errors.Is(err, errBadEntry) {
			t.Errorf("%q: got %v", key, err)
		}
	}
	for i := range maxKeysPerRank + 1 {
		if err := client.Put(strconv.Itoa(i), "v"); errors.Is(err, errTooManyKeys) != (i == maxKeysPerRank) {
			t.Fatalf("key %d: got %v", i, err)
		}
	}
	if err := errors.Join(client.Put("0", "again"), world.Client(1).Put("other", "v")); err != nil {
		t.Error(err)
	}
}

func TestDeathsEndABarrierAndAreListed(t *testing.T) {
	world := localWorld(t, 6)
	client, released := world.Client(0), make(chan struct{})
	if err := client.Barrier(func() { close(released) }); err != nil {
		t.Fatal(err)
	}
	for _, rank := range []placement.RankID{5, 1, 3, 4} {
		world.Died(rank)
	}
	if list, _ := world.Get("PMI_dead_processes"); list != "1,3-5" {
		t.Errorf("the dead are %q", list)
	}
	if err := client.Barrier(nil); !errors.Is(err, errInBarrier) {
		t.Errorf("entering twice gave %v", err)
	}
	world.Died(2)
	<-released
}

func TestProcessMapping(t *testing.T) {
	for want, nodes := range map[string][]placement.NodeID{
		"(vector,(0,1,4))":                 {0, 0, 0, 0},
		"(vector,(0,2,2))":                 {0, 0, 1, 1},
		"(vector,(0,2,1),(0,2,1))":         {0, 1, 0, 1},
		"(vector,(0,1,2),(1,1,1),(3,1,1))": {0, 0, 1, 3},
	} {
		if got := processMapping(nodes); got != want {
			t.Errorf("%v: got %s, want %s", nodes, got, want)
		}
	}
}

// The mapping for 125 rounds takes 1008 bytes. That is a legal value, but its reply is too long a line for MPICH 4.0.
func TestProcessMappingIsLeftOutIfItsReplyIsTooLong(t *testing.T) {
	for rounds, want := range map[int]bool{122: true, 125: false} {
		config := Config{Nodes: slices.Repeat([]placement.NodeID{0, 1}, rounds)}
		if _, found := NewWorld(config, quietHost{}, nil).Get("PMI_process_mapping"); found != want {
			t.Errorf("%d rounds: found is %t", rounds, found)
		}
	}
}
