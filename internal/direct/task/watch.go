package task

import (
	"cmp"
	"encoding/gob"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"gorun/internal/external/stub"
	"gorun/internal/observe"
	"gorun/internal/observe/builtin"
	"gorun/internal/observe/crash"
	"gorun/internal/protocol"
	"gorun/internal/queue"
	"gorun/internal/sys/procfs"
	"gorun/internal/sys/signals"
	"gorun/internal/transport/callback"
	"gorun/placement"
)

// A Report is what a server that watches sends to gorun. Exactly one field is set. Placed comes first.
type Report struct {
	Placed *Placed
	Event  protocol.Event
}

// Placed describes a server's tasks.
type Placed struct {
	Host string
	// Size counts the ranks of the whole job.
	Size int
	// Node is nil if gorun has planned the job, and then the Ranks have only their ids.
	Node  *placement.PlannedNode
	Ranks []placement.Rank
	// Programs has the name of each rank's.
	Programs []string
}

// A Request is what gorun sends to such a server: a protocol.Ask or a protocol.Signal.
type Request struct{ Command protocol.Command }

// A watcher runs the observers for a node's tasks. One goroutine owns it.
type watcher struct {
	*server
	observers *observe.Watch
	reports   *queue.Queue[Report]
	// running has the ranks whose programs have started, and have not ended.
	running map[*task]observe.Task
}

// news is from a task's stub. It is lost if the stub has been killed.
type news struct {
	stub.News
	from        *task
	ended, lost bool
}

// watch starts the tasks, and serves gorun until they have all ended.
func (s *server) watch() {
	signals.Subscribe(signals.All()) // Slurm may signal every process of the step
	w := &watcher{server: s, reports: queue.New[Report](), running: map[*task]observe.Task{}}
	w.reports.Put(Report{Placed: s.placed()})
	requests, delivered := make(chan Request), make(chan error, 1)
	go func() {
		begun := time.Now()
		err := w.callBack(requests)
		if delivered <- err; err == nil || s.Watch.Timeout == 0 {
			return
		}
		time.Sleep(s.Watch.Timeout - time.Since(begun))
		requests <- Request{protocol.Signal{Number: syscall.SIGTERM}}
		time.Sleep(s.Watch.Grace)
		requests <- Request{protocol.Signal{Number: syscall.SIGKILL}}
	}()

	// A rank reports its own crash, as it does in a job that is not watched.
	observers := slices.DeleteFunc(slices.Clone(builtin.Observers), func(o observe.Observer) bool {
		return o.Name == crash.Name
	})
	node := observe.Node{Topology: s.topology, Remote: true}
	w.observers = observe.NewWatch(observers, s.Watch.Observers, node, w.report)
	heard := make(chan news)
	for _, t := range s.tasks {
		t.send(w.observers.Environ(t.watched(), t.launch.Env), (*stub.Answer).Watched)
		go t.listen(heard)
	}
	var last *task
	for left := len(s.tasks); left > 0; {
		select {
		case n := <-heard:
			if w.onNews(n); n.ended {
				if left--; left > 0 {
					n.from.conn.Close()
				}
				last = n.from
			}
		case request := <-requests:
			w.execute(request.Command)
		}
	}
	w.observers.Stop()
	w.observers.Wait()
	w.reports.Close()
	if err := <-delivered; err != nil { // only a task's own standard error leads to the user
		if stderr, failed := os.OpenFile(procfs.Path(last.pid, "fd/2"), os.O_WRONLY|os.O_APPEND, 0); failed == nil {
			fmt.Fprintf(stderr, "gorun: warning: what was seen on %s is lost: %v\n", s.host, err)
		}
	}
}

func (s *server) placed() *Placed {
	placed := &Placed{Host: s.host, Size: s.tasks[0].Size}
	if s.plan != nil {
		placed.Node = &s.plan.Nodes[0]
	}
	for _, t := range s.tasks {
		var rank placement.Rank
		if s.plan != nil {
			rank, placed.Programs = s.plan.Ranks[t.LocalRank], append(placed.Programs, filepath.Base(t.program.Args[0]))
		}
		rank.ID = t.rank.ID
		placed.Ranks = append(placed.Ranks, rank)
	}
	return placed
}

func (w *watcher) report(event protocol.Event) { w.reports.Put(Report{Event: event}) }

// callBack delivers the reports, and returns once gorun has read the last.
func (w *watcher) callBack(requests chan<- Request) error {
	defer w.reports.Discard()
	host := cmp.Or(os.Getenv("SLURM_LAUNCH_NODE_IPADDR"), w.Watch.Host)
	conn, err := callback.Dial(host, w.Watch.Port, w.Watch.Key, w.Watch.Secret)
	if err != nil {
		return err
	}
	protocol.Register()
	hungUp := make(chan struct{})
	go func() {
		defer close(hungUp)
		for decoder := gob.NewDecoder(conn); ; {
			var request Request
			if decoder.Decode(&request) != nil {
				return
			}
			go func() { requests <- request }()
		}
	}()
	encoder := gob.NewEncoder(conn)
	for report := range w.reports.Out() {
		_ = conn.SetWriteDeadline(time.Now().Add(patience))
		if err := encoder.Encode(report); err != nil {
			return err
		}
	}
	_ = conn.SetDeadline(time.Now().Add(patience))
	err = conn.CloseWrite()
	<-hungUp
	return err
}

// patience is how long a task's end may wait for a gorun that does not read.
const patience = 20 * time.Second

func (t *task) watched() observe.Task {
	return observe.Task{
		Rank: t.rank, Spare: t.spare, Command: t.launch.Path, Application: t.launch.Application, Dir: t.program.Dir,
	}
}

func (t *task) listen(heard chan<- news) {
	started, err := stub.ReadNews(t.conn)
	if err == nil {
		heard <- news{News: started, from: t}
	}
	ended, err := stub.ReadNews(t.conn)
	heard <- news{ended, t, true, err != nil}
}

func (w *watcher) onNews(n news) {
	watched, known := w.running[n.from]
	switch {
	case !n.ended:
		watched = n.from.watched()
		watched.PID, watched.Begun = n.PID, n.from.answered // a brief program may have ended before this news came
		w.running[n.from] = watched
		w.observers.Started(watched, time.Now(), nil)
	case known:
		if delete(w.running, n.from); n.lost { // the program dies with its parent
			n.Status = syscall.WaitStatus(syscall.SIGKILL)
		}
		w.report(w.observers.Exited(observe.ExitOf(watched, n.Status, n.Totals)))
	}
}

func (w *watcher) execute(command protocol.Command) {
	switch command := command.(type) {
	case protocol.Ask:
		w.observers.Ask(command)
	case protocol.Signal:
		w.observers.Ending()
		for _, processes := range w.observers.Sample().Ranks {
			for _, p := range processes {
				p.Signal(command.Number)
			}
		}
	}
}
