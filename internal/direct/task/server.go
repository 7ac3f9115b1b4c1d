package task

import (
	"cmp"
	"fmt"
	"io/fs"
	"net"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"gorun/internal/agent/cleanup"
	"gorun/internal/external"
	"gorun/internal/external/stub"
	"gorun/internal/lists"
	"gorun/internal/observe/crash"
	"gorun/internal/rank/preload"
	"gorun/internal/rank/program"
	"gorun/internal/rank/setup"
	"gorun/internal/rank/tuning"
	"gorun/internal/rank/wrapper"
	"gorun/internal/sys/descriptor"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/executable"
	"gorun/internal/sys/exitcode"
	"gorun/internal/sys/process"
	"gorun/internal/sys/procfs"
	"gorun/internal/sys/reexec"
	"gorun/placement"
	"gorun/placement/cpuset"
)

var role = reexec.Define(stub.Role, serve)

// Command returns what the launcher is to start for the tasks of a program, given the path of gorun on the nodes.
// command is that of a Program without Args.
func Command(gorun string, index int, command ...string) []string {
	return append([]string{gorun, string(role), strconv.Itoa(index)}, command...)
}

// siblingWait is how long the server waits for a task after the one before. A launcher starts a node's tasks together,
// but each may first run a prolog.
const siblingWait = 10 * time.Second

// A task is a stub that has called.
type task struct {
	conn *net.UnixConn
	pid  int
	external.Task
	// env, command, dir and mask are what the launcher gave it.
	env, command []string
	dir          string
	mask         cpuset.CPUs

	// The rest is set when the task is placed.
	program  program.Program
	rank     setup.Rank
	spare    cpuset.CPUs
	launch   wrapper.Launch
	answer   stub.Answer
	answered time.Time
}

// A server places the tasks of one node, or of one component of the step there.
type server struct {
	*Order
	host string
	// part is the index of the program, for a Division.
	part  int
	tasks []*task
	// topology is discovered only if it is needed.
	topology *placement.Topology
	// plan is that of a Division.
	plan   *placement.Plan
	finder executable.Finder
	// dir is the job's directory, if it needs one. cleanup removes it if the server is killed.
	dir     string
	cleanup *cleanup.Process
}

func serve(args []string) error {
	runtime.GOMAXPROCS(2) // on a large node, a thread of the collector for every few CPUs costs more than it saves
	listener, err := stub.Listener()
	if err != nil {
		return err
	}
	s := &server{host: os.Getenv("SLURMD_NODENAME")}
	if s.host == "" {
		s.host, _ = os.Hostname() // it only labels messages
	}
	defer s.removeDir()
	s.part, _ = strconv.Atoi(args[0]) // Command wrote it
	s.Order, err = readOrder(os.Environ())
	discovery := s.discover()
	err = cmp.Or(s.gather(listener), err)
	listener.Close()
	if err == nil {
		if <-discovery != nil {
			return nil // the stubs go on without a server, where they can
		}
		err = s.place()
	}
	if err != nil {
		refuse(err, s.tasks...)
		return nil
	}
	if s.Watch != nil && len(s.tasks) > 0 {
		s.watch()
		return nil // the last task exits when this process does
	}
	for _, t := range s.tasks {
		t.send(t.launch.Env, (*stub.Answer).Placed)
	}
	return nil
}

// gather hears the node's tasks. It waits for all, since they divide the node among them.
func (s *server) gather(listener *net.UnixListener) (failure error) {
	for expected := 1; len(s.tasks) < expected; {
		_ = listener.SetDeadline(time.Now().Add(siblingWait))
		conn, err := listener.AcceptUnix()
		if err != nil {
			break
		}
		pid, own := descriptor.Peer(conn)
		if !own {
			conn.Close()
			continue
		}
		t := &task{conn: conn, pid: pid}
		failure = cmp.Or(failure, s.read(t))
		s.tasks, expected = append(s.tasks, t), max(expected, t.LocalSize)
	}
	slices.SortFunc(s.tasks, func(a, b *task) int { return a.LocalRank - b.LocalRank })
	return failure
}

func (s *server) read(t *task) error {
	words := strings.Split(procfs.Text(procfs.Path(t.pid, "cmdline")), "\x00")
	if len(words) > 3 {
		t.command = words[3 : len(words)-1]
	}
	t.env = slices.DeleteFunc(procfs.Environ(t.pid), func(variable string) bool { return variable == "" })
	var failures [3]error
	t.dir, failures[0] = os.Readlink(procfs.Path(t.pid, "cwd"))
	t.mask, failures[1] = process.Mask(t.pid)
	t.Task, failures[2] = s.identify(t.env)
	return cmp.Or(failures[:]...)
}

// identify says which rank a task is. PALS may leave out both sizes, which the plan then gives.
func (s *server) identify(env []string) (external.Task, error) {
	if s.Order == nil || s.Plan == nil || !s.Plan.ByPALS {
		return external.UnderSrun(env)
	}
	size := lists.Sum(s.Plan.Runs, func(run Run) int { return run.Ranks })
	localSize := func(rank int) int { return len(s.Plan.Layouts[s.Plan.runOf(rank).Layout].Ranks) }
	return external.UnderPALS(env, size, localSize)
}

// place works out every task's answer, all but its environment and verdict.
func (s *server) place() error {
	bind := s.followPlan
	if s.Division != nil {
		bind = s.divide
	}
	if err := bind(); err != nil {
		return err
	}
	if err := s.makeDir(); err != nil {
		return err
	}
	var warnings []string
	var ready []*task
	// No message passes between the nodes, so each rules out what cannot work on itself.
	absent := tuning.Survey(os.DirFS("/"))
	for _, t := range s.tasks {
		if !t.program.NoPreload && preload.EndsWithProcess() {
			t.program.NoPreload = true
			warnings = append(warnings,
				"a direct launch cannot preload a library whose path has a blank, a colon or a $")
		}
		t.rank.Absent = absent
		if err := s.prepare(t); err != nil {
			if err = fmt.Errorf("rank %d on %s %w", t.Rank, s.host, err); s.Plan != nil {
				return err
			}
			refuse(err, t) // under srun, the other tasks go on
			continue
		}
		ready = append(ready, t)
		if t.launch.Warning != "" {
			warnings = append(warnings, t.launch.Warning)
		}
	}
	if s.Verbose && len(ready) > 0 {
		ready[0].answer.Say(fmt.Sprintf("MPI tuning on %s: %v", s.host, absent.Variables(ready[0].program)))
	}
	s.tell("warning: ", lists.Unique(warnings))
	s.tasks = ready
	return nil
}

// adopt gives a task its program.
func (s *server) adopt(t *task, p Program) {
	t.program = program.ForRank(p.Program, t.Rank)
	t.program.Env = p.in(environ.Forget(showPreloads(t.env))) // a TaskProlog may have run `gorun env`
	// These variables tell of gorun's own flag, which an srun in the task would take up.
	if s.Plan != nil || p.OneMask {
		t.program.Env = environ.WithoutPrefixes(t.program.Env, "SLURM_CPU_BIND")
	}
	if s.JobName != "" {
		t.program.Env = environ.Set(t.program.Env, JobName+"="+s.JobName)
	}
	if t.program.Args == nil {
		t.program.Args = t.command
	}
	if p.Dir == "" {
		t.program.Dir = t.dir
	} else {
		t.program.Env = environ.Set(t.program.Env, "PWD="+p.Dir)
	}
}

func (s *server) prepare(t *task) (err error) {
	r := &t.rank
	r.ID, r.Position, r.Host, r.Origin, r.Key = placement.RankID(t.Rank), t.Position, s.host, setup.External, t.Key()
	r.Job.Key, r.JobDir, r.Finder = t.JobKey(), s.dir, &s.finder
	if t.launch, err = r.Launch(t.program); err != nil {
		return err
	}
	stdout := func() (fs.FileInfo, error) { return os.Stat(procfs.Path(t.pid, "fd/1")) }
	env := preload.WithStdoutOf(t.launch.Env, stdout)
	t.launch.Env = crash.Unattended(env, fmt.Sprintf("rank %d on %s", t.Rank, s.host), r.Job.Key)
	if s.Division != nil {
		t.launch.Env = setup.AsTask(t.program.Env, t.launch.Env)
	}
	dir := t.program.Dir
	if dir == t.dir {
		dir = ""
	}
	t.answer.Run(t.launch.Path, t.launch.Args, dir)
	return t.answer.Bind(r.Mask, r.Memory)
}

// tell prints remarks from the job's first node only, since most hold for every node.
func (s *server) tell(kind string, remarks []string) {
	for _, remark := range remarks {
		if first := s.tasks[0]; first.Rank == 0 && !s.Quiet {
			first.answer.Say(kind + remark)
		}
	}
}

func (t *task) send(env []string, verdict func(*stub.Answer)) {
	t.answer.Change(environ.Changes(t.env, env))
	verdict(&t.answer)
	t.answered = time.Now()
	_, _ = t.conn.Write(t.answer) // a task that has gone is the launcher's to report
}

// refuse ends some tasks, of which the first says why.
func refuse(cause error, tasks ...*task) {
	for i, t := range tasks {
		if t.answer = nil; i == 0 {
			t.answer.Say(cause.Error())
		}
		t.send(t.env, func(a *stub.Answer) { a.Refused(exitcode.OfStart(cause)) })
	}
}
