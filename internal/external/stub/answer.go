package stub

import (
	"fmt"

	"gorun/internal/sys/environ"
	"gorun/internal/sys/process"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// An Answer tells a task where it belongs, in the records that answer.h explains. Its verdict must come last.
type Answer []byte

func (a *Answer) add(kind byte, text any) { *a = fmt.Appendf(*a, "%c%v\x00", kind, text) }

// Bind gives the task its mask and memory policy. It tries the policy on the calling thread, which must be locked.
func (a *Answer) Bind(mask cpuset.CPUs, memory placement.Memory) error {
	for cpu := range mask.All() {
		a.add('c', int(cpu))
	}
	if memory.Policy == placement.InheritMemory {
		return nil
	}
	if err := process.BindMemory(memory); err != nil {
		return err
	}
	policy, nodes, err := process.MemoryPolicy() // the nearest that this kernel has
	a.add('p', policy)
	for _, node := range nodes {
		a.add('n', node)
	}
	return err
}

// Change edits the task's environment.
func (a *Answer) Change(changes []environ.Change) {
	for _, change := range changes {
		if change.To == nil {
			a.add('u', change.Name)
		} else {
			a.add('s', change.Name+"="+*change.To)
		}
	}
}

// Run names what the task is to run. An empty dir leaves its working directory as it is.
func (a *Answer) Run(path string, args []string, dir string) {
	a.add('f', path)
	for _, arg := range args {
		a.add('a', arg)
	}
	if dir != "" {
		a.add('d', dir)
	}
}

// Say has the task print a message of gorun's.
func (a *Answer) Say(message string) { a.add('m', message) }

// Placed is the verdict that starts the program.
func (a *Answer) Placed() { a.add('P', "") }

// Watched is the same, but has the stub stay as the program's parent and send [News].
func (a *Answer) Watched() { a.add('W', "") }

// Refused is the verdict that ends the task with an exit status.
func (a *Answer) Refused(status int) { a.add('R', status) }
