package protocol_test

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"testing"

	_ "gorun/internal/observe/builtin" // has the protocol carry the observers' messages
	"gorun/internal/observe/verify"
	. "gorun/internal/protocol" //nolint:revive // the test is outside the package only to avoid a cycle
	"gorun/internal/rank/program"
	"gorun/internal/rank/setup"
	"gorun/internal/sys/environ"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func TestEveryMessageIsRegisteredAndSurvivesGob(t *testing.T) {
	var source []byte
	for _, file := range []string{"commands.go", "events.go", "mpi.go"} {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		source = append(source, text...)
	}
	for kind, registered := range map[string]int{"command": len(Commands), "event": len(Events)} {
		defined := len(regexp.MustCompile(`(?m)^func \(\w+\) `+kind+`\(\)`).FindAll(source, -1))
		if defined != registered {
			t.Errorf("%d %ss are defined, and %d are registered", defined, kind, registered)
		}
	}
	roundTrip(t, Commands)
	roundTrip(t, Events)
	mask := cpuset.Of[cpuset.CPU](2, 1500)
	roundTrip(t, []Command{Prepare{
		World:    World{Members: Members{{0, 0}, {9999, 1}, {3, 1}, {3, 0}}},
		Programs: []program.Program{{Args: []string{"app", "", "\xff\n"}}},
		Layouts: []NodeLayout{{
			Ranks: []setup.RankBinding{{Mask: mask, OpenMP: omp.Settings{Places: []cpuset.CPUs{mask}}}},
		}},
	}})
	roundTrip(t, []Event{
		Hello{Topology: &placement.Topology{Cores: []cpuset.CPUs{mask}}, Allowed: mask},
		Observed{Report: verify.Report{
			{CPUs: mask, Findings: []verify.Finding{{Kind: verify.Floating, CPUs: mask}}},
		}},
	})
}

func TestVersionChangesWithTheMessages(t *testing.T) {
	const version, digest = 3, "0628d0ddc9a36b78"
	var fields strings.Builder
	for _, command := range Commands {
		describe(&fields, reflect.TypeOf(command))
	}
	for _, event := range Events {
		describe(&fields, reflect.TypeOf(event))
	}
	for _, message := range *Carried {
		describe(&fields, reflect.TypeOf(message))
	}
	describe(&fields, reflect.TypeFor[Output]())
	if got := environ.Digest(fields.String()); Version != version || got != digest {
		t.Errorf("the messages have changed: raise Version if it is released, and put it here with the digest %q", got)
	}
}

// describe writes all that gob sees of a type.
func describe(text *strings.Builder, of reflect.Type) {
	fmt.Fprint(text, of.Name(), " ", of.Kind(), " ")
	switch of.Kind() {
	case reflect.Struct:
		for field := range of.Fields() {
			if field.IsExported() {
				fmt.Fprint(text, field.Name, " ")
				describe(text, field.Type)
			}
		}
	case reflect.Array, reflect.Slice, reflect.Pointer, reflect.Map:
		describe(text, of.Elem())
	default:
	}
}

func roundTrip[Message any](t *testing.T, sent []Message) {
	t.Helper()
	Register()
	var stream bytes.Buffer
	if err := gob.NewEncoder(&stream).Encode(sent); err != nil {
		t.Fatal(err)
	}
	var received []Message
	if err := gob.NewDecoder(&stream).Decode(&received); err != nil {
		t.Fatal(err)
	}
	if !reflect.DeepEqual(received, sent) {
		t.Errorf("received %+v, sent %+v", received, sent)
	}
}
