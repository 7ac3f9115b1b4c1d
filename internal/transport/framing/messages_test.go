package framing

import (
	"fmt"
	"reflect"
	"testing"

	"gorun/internal/protocol"
	"gorun/placement"
)

func TestAMillionRanksInARegularOrderTakeLittleRoom(t *testing.T) {
	const nodes, perNode = 8000, 128
	for mapping, nodeOf := range map[string]func(rank int) int{
		"block":  func(rank int) int { return rank / perNode },
		"cyclic": func(rank int) int { return rank % nodes },
		"plane":  func(rank int) int { return rank / 4 % nodes },
	} {
		members := make(protocol.Members, nodes*perNode)
		for rank := range members {
			members[rank].Node = placement.NodeID(nodeOf(rank))
		}
		sent := ToAgent{Command: protocol.Prepare{World: protocol.World{Members: members}}}
		encoded, err := sent.Encode()
		if err != nil || len(encoded) > 32<<10 {
			t.Errorf("%s: got %d bytes, %v", mapping, len(encoded), err)
		}
		if received, err := decodeToAgent(encoded); err != nil || !reflect.DeepEqual(received, sent) {
			t.Errorf("%s: the ranks arrive changed, %v", mapping, err)
		}
	}
}

func TestEachOfManyAgentsFindsItselfInASmallWelcome(t *testing.T) {
	agents, hosts := map[string]placement.NodeID{Only: 3}, make([]string, 10000)
	for id := range hosts {
		if hosts[id] = fmt.Sprintf("nid%06d", id); id > 5 && id != 700 {
			agents[hosts[id]] = placement.NodeID(id)
		}
	}
	encoded, _ := ToAgent{Welcome: &Welcome{Nodes: NewRoster(agents, hosts)}}.Encode()
	received, err := decodeToAgent(encoded)
	if err != nil || len(encoded) > 32<<10 {
		t.Fatalf("got %d bytes, %v", len(encoded), err)
	}
	for name, id := range agents {
		if got := received.Welcome.Nodes.find(name); got != (Node{id, hosts[id]}) {
			t.Fatalf("%s: got %v, want the node %d", name, got, id)
		}
	}
}

func TestACreditIsAFewBytes(t *testing.T) {
	sent := ToAgent{Credit: &Credit{Stream: protocol.Stderr, Bytes: 1 << 20}}
	encoded, _ := sent.Encode()
	if received, err := decodeToAgent(encoded); err != nil || len(encoded) > 8 || !reflect.DeepEqual(received, sent) {
		t.Errorf("%q arrives as %+v, %v", encoded, received.Credit, err)
	}
}
