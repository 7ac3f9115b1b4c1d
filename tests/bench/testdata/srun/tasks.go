package main

import (
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"gorun/internal/sys/procfs"
)

const tasks = 128

// measureTasks notes what a node's tasks cost, beyond what they would if they were the program itself. The program
// prints a line and waits for the end of its input.
func measureTasks(command []string, program string) {
	must(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)) // the server is an orphan
	plain, before := runTasks([]string{program}), bytesOfParent()
	placed := runTasks(command)
	note("bytes-of-callback", bytesOfParent()-before)
	note("cpu-ns", placed.cpu-plain.cpu)
	note("server-ns", placed.serversCPU)
	note("wall-ns", int(placed.untilAllRun-plain.untilAllRun))
	note("KiB", placed.kiB)
}

// A cost is that of all the processes that a node's tasks lead to.
type cost struct {
	untilAllRun     time.Duration
	cpu, serversCPU int
	// kiB is the server's peak, and the larger of the stubs' shares while they wait for the last task and while the
	// programs run. Reading the shares spoils the times, so it takes the variable MEMORY.
	kiB int
}

// bytesOfParent counts what gorun has read and written, on sockets too.
func bytesOfParent() int {
	counts := procfs.Text(procfs.Path(os.Getppid(), "io"))
	return field(counts, "rchar:") + field(counts, "wchar:")
}

func runTasks(command []string) (c cost) {
	input, toTasks, err := os.Pipe()
	must(err)
	fromTasks, output, err := os.Pipe()
	must(err)
	var environs [][]string
	for rank := range tasks {
		environs = append(environs, environOf(rank))
	}
	started, begun := map[int]bool{}, time.Now()
	for rank, env := range environs {
		if rank == tasks-1 {
			c.kiB = stubsKiB(started)
		}
		pid, err := syscall.ForkExec(command[0], command,
			&syscall.ProcAttr{Env: env, Files: []uintptr{input.Fd(), output.Fd(), 2}})
		must(err)
		started[pid] = true
	}
	must(output.Close())
	_, err = io.ReadFull(fromTasks, make([]byte, tasks))
	must(err)
	c.untilAllRun = time.Since(begun)
	c.kiB = max(c.kiB, stubsKiB(started))
	must(toTasks.Close())
	for {
		var status syscall.WaitStatus
		var used syscall.Rusage
		pid, err := syscall.Wait4(-1, &status, 0, &used)
		switch {
		case err != nil:
			return c
		case status != 0:
			must(fmt.Errorf("a process ended with the status %#x", status))
		case !started[pid]:
			c.kiB, c.serversCPU = c.kiB+int(used.Maxrss), c.serversCPU+cpuOf(&used)
		}
		c.cpu += cpuOf(&used)
	}
}

// stubsKiB waits until the tasks sleep. It sums the proportional sizes of the stubs and of their witnesses.
func stubsKiB(started map[int]bool) (kiB int) {
	if os.Getenv("MEMORY") == "" {
		return 0
	}
	for pid := range started {
		for strings.Contains(procfs.Text(procfs.Path(pid, "status")), "State:\tR") {
			time.Sleep(time.Millisecond)
		}
	}
	for _, pid := range procfs.Processes() {
		if stat, _ := procfs.ProcessStat(pid); stat.Name == "gorun" && (started[pid] || started[stat.Parent]) {
			kiB += field(procfs.Text(procfs.Path(pid, "smaps_rollup")), "Pss:")
		}
	}
	return kiB
}

func field(text, name string) (value int) {
	_, after, _ := strings.Cut(text, name)
	_, _ = fmt.Sscan(after, &value) // a process that has ended has no figures
	return value
}

// environOf returns the variables that gorun reads, and enough others to make the 100 that a task on a cluster has.
func environOf(rank int) []string {
	ids := make([]string, tasks)
	for i := range ids {
		ids[i] = strconv.Itoa(i)
	}
	env := append(os.Environ(), "SLURM_STEP_ID=1", "SLURMD_NODENAME=nid000001", "SLURM_LAUNCH_NODE_IPADDR=127.0.0.1",
		"SLURM_STEP_NUM_TASKS="+flag("--ntasks"), "SLURM_GTIDS="+strings.Join(ids, ","),
		"SLURM_PROCID="+ids[rank], "SLURM_LOCALID="+ids[rank])
	for len(env) < 100 {
		env = append(env, fmt.Sprint("SLURM_OTHER_", len(env), "=a value of a usual length"))
	}
	return env
}
