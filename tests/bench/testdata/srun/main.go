// Srun stands in for srun in a direct launch on many nodes. It counts the bytes that gorun would make Slurm carry, and
// runs the real agent and the real tasks of the first node. It adds lines of a name and a number to the file FIGURES.
package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"

	"gorun/internal/direct/task"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/procfs"
	"gorun/tests/internal/harness"
)

func main() {
	args := os.Args[1:]
	command := args[slices.IndexFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--gorun-role") })-1:]
	note("bytes-to-each", len(strings.Join(args, " ")))
	if strings.HasSuffix(command[1], "agent") {
		runAgents(command)
		return
	}
	order := environ.Without(os.Environ(), func(v string) bool { return !strings.HasPrefix(v, task.Prefix) })
	note("bytes-to-each", len(strings.Join(order, " ")))
	if hostOfRank, err := os.ReadFile(flag("--nodelist")); err == nil {
		note("bytes-to-each", len(hostOfRank))
	}
	if program := os.Getenv("PROGRAM"); program != "" {
		measureTasks(command, program)
	}
}

func flag(name string) string { return environ.Get(os.Args, name) }

// A counter counts the bytes that are written to it.
type counter int

func (c *counter) Write(data []byte) (int, error) {
	*c += counter(len(data))
	return len(data), nil
}

// runAgents has the program AGENTS answer for all nodes. A real agent gets the same input, and is not listened to.
func runAgents(command []string) {
	var down, up counter
	standIns, agent := exec.Command(os.Getenv("AGENTS"), os.Args[1:]...), exec.Command(command[0], command[1:]...)
	agent.Env = append(os.Environ(), "SLURMD_NODENAME=nid000001")
	toAgent, err := agent.StdinPipe()
	must(err)
	must(agent.Start())
	standIns.Stdin = io.TeeReader(os.Stdin, io.MultiWriter(toAgent, &down))
	standIns.Stdout, standIns.Stderr = io.MultiWriter(os.Stdout, &up), os.Stderr
	must(standIns.Run())
	// The agent shares the rest of its memory, which is gorun's executable and libraries, with the server.
	note("KiB", field(procfs.Text(procfs.Path(agent.Process.Pid, "status")), "RssAnon:"))
	must(toAgent.Close())
	must(agent.Wait())

	// The whole environment counts, since this step would not exist without gorun.
	note("bytes-to-each", int(down)+len(strings.Join(os.Environ(), " ")))
	note("bytes-from-agents", int(up))
	note("coordinator-ns", int(harness.CPUTime(os.Getppid())))
	note("coordinator-KiB", harness.PeakKiB(os.Getppid()))
	cpu := cpuOf(agent.ProcessState.SysUsage().(*syscall.Rusage))
	note("cpu-ns", cpu)
	note("wall-ns", cpu) // the tasks start only once the agent has done its work
}

func cpuOf(used *syscall.Rusage) int { return int(used.Utime.Nano() + used.Stime.Nano()) }

func note(name string, value int) {
	file, err := os.OpenFile(os.Getenv("FIGURES"), os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(err)
	defer file.Close()
	fmt.Fprintln(file, name, value)
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
