package observe

import (
	"os"
	"reflect"
	"testing"
	"time"

	"gorun/internal/observe/sample"
	"gorun/internal/protocol"
)

// observers has one that watches every job and answers questions, and one that reports its first sample's first pid.
var observers = []Observer{
	{Name: "echo", Always: true, Messages: []any{""}, Watch: func(node Node) Hooks {
		return Hooks{Asked: node.Report}
	}},
	{Name: "pid", Messages: []any{0}, Watch: func(node Node) Hooks {
		pause := time.Duration(0)
		return Hooks{
			Pause: func(time.Duration) time.Duration { return pause },
			Sampled: func(s sample.Sample) {
				node.Report(s.Ranks[0][0].PID)
				pause = time.Hour
			},
		}
	}},
}

func startWatch(t *testing.T, named ...string) (*Watch, chan protocol.Event) {
	t.Helper()
	events := make(chan protocol.Event, 1)
	w := NewWatch(observers, named, Node{}, func(event protocol.Event) { events <- event })
	t.Cleanup(w.Stop)
	w.Started(Task{PID: os.Getpid()}, time.Now(), nil)
	return w, events
}

func TestAJobThatAsksForNoObserverIsNotSampled(t *testing.T) {
	w, events := startWatch(t)
	if w.stopSampling != nil {
		t.Fatal("sampling has started")
	}
	w.Ask(protocol.Ask{Observer: "pid", Question: "for an observer that is off"})
	w.Ask(protocol.Ask{Observer: "echo", Question: "hello"})
	if got, want := <-events, (protocol.Observed{Observer: "echo", Report: "hello"}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAnObserverThatIsAskedForGetsSamples(t *testing.T) {
	_, events := startWatch(t, "pid")
	if got, want := <-events, (protocol.Observed{Observer: "pid", Report: os.Getpid()}); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
