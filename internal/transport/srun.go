package transport

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"

	"gorun/internal/hostlist"
	"gorun/internal/protocol"
	"gorun/internal/rank/slurmenv"
	"gorun/internal/scheduler"
	"gorun/placement"
)

// Srun returns the routes to nodes of the current allocation: one step for them all, or one for each component of a
// heterogeneous job, since srun gives its input to only one component of a step. The path may not start with a dash.
// noKill keeps the steps running when Slurm takes a node out of the job. idle says that the agents will start no rank.
func Srun(nodes []string, agentPath string, noKill, idle bool) (routes []Route) {
	env := os.Environ()
	if idle {
		env = slurmenv.OnTheHost(env)
	}
	route := func(agents map[string]placement.NodeID, job func(string) string, flags ...string) Route {
		if noKill {
			flags = append(flags, "--no-kill")
		}
		// A site may keep a login node's limits from its steps, but a batch script's are the job's own.
		if os.Getenv("SLURMD_NODENAME") != "" {
			flags = append(flags, "--propagate=ALL")
		}
		return stepRoute(agents, agentPath, slurmenv.ForAgents(env, job, noKill), flags)
	}
	left := map[string]placement.NodeID{}
	for id, name := range nodes {
		left[name] = placement.NodeID(id)
	}
	for component, list := range scheduler.ComponentNodes(os.Getenv) {
		hosts, _ := hostlist.ParseList(list) // srun will refuse the nodes that are left
		agents := map[string]placement.NodeID{}
		for _, host := range hosts {
			if id, wanted := left[host.Name]; wanted {
				agents[host.Name] = id
				delete(left, host.Name)
			}
		}
		if job := scheduler.ComponentGetenv(os.Getenv, component); len(agents) > 0 {
			routes = append(routes, route(agents, job, fmt.Sprint("--het-group=", component)))
		}
	}
	if len(left) > 0 {
		routes = append(routes, route(left, os.Getenv))
	}
	return routes
}

func stepRoute(agents map[string]placement.NodeID, agentPath string, env, flags []string) Route {
	// Linux limits an argument to 128 KiB, so the names have to fold.
	nodes := slices.SortedFunc(maps.Keys(agents), hostlist.Compare)
	_, onlyHere := agents[os.Getenv("SLURMD_NODENAME")]
	nearby := onlyHere && len(nodes) == 1 && scheduler.BesideBatchScript()
	route := Route{Agents: agents, agentPath: agentPath, stepEnviron: env}
	route.Open = func(died func(name, how string)) (Conn, error) {
		start := func(task ...string) (Conn, error) {
			return startStep(nodes, flags, env, task, func(line string) {
				for _, host := range endedTasks(line) {
					died(host.Name, line)
				}
			})
		}
		if nearby {
			return startNearby(agentPath, start)
		}
		return start(agentPath, string(slurmAgent))
	}
	if !nearby {
		route.openInput = func(node string, pipe protocol.Pipe) (Conn, error) {
			writer := []string{agentPath, string(inputWriter), pipe.Path, fmt.Sprint(pipe.Inode)}
			return startStep([]string{node}, append([]string{"--immediate=5"}, flags...), env, writer, func(string) {})
		}
	}
	return route
}

// startStep runs one task on each node.
func startStep(nodes, flags, env, task []string, onStderr func(string)) (Conn, error) {
	srun := scheduler.Srun()
	if srun == "" {
		return nil, errors.New("srun, which starts the agents in a Slurm job, is not in PATH")
	}
	count := strconv.Itoa(len(nodes))
	step := []string{
		"--job-name=gorun", "--nodes=" + count, "--ntasks=" + count, "--ntasks-per-node=1",
		"--nodelist=" + hostlist.Fold(nodes), "--distribution=block", "--mpi=none", "--export=ALL", "--chdir=/",
		"--whole", "--overlap", "--cpu-bind=none", // all of the job's CPUs, even inside another step
		"--kill-on-bad-exit=0", "--wait=0", // when one agent dies, the others end their ranks in good order
	}
	cmd := exec.Command(srun, slices.Concat(step, flags, task)...)
	cmd.Args[0], cmd.Env = "srun", env
	// srun gets no signal when gorun dies, since it would kill the agents outright. They exit when its input ends.
	conn, err := startCommand(cmd, 0, task[0], onStderr)
	if srun, started := conn.(*command); started {
		conn = withoutDelays(srun)
	}
	return conn, err
}

// endedTasks returns the hosts whose task a line of srun's errors reports as ended. srun has no other
// way to tell, and this only saves time: an agent that is missed here falls silent, and times out.
func endedTasks(line string) []hostlist.Entry {
	const pattern = `^srun: error: (\S+): tasks? [\d,-]+: (Killed|Terminated|Segm|Abort|Bus|Out Of|Exited with)`
	match := regexp.MustCompile(pattern).FindStringSubmatch(line)
	if match == nil {
		return nil
	}
	hosts, _ := hostlist.ParseList(match[1])
	return hosts
}
