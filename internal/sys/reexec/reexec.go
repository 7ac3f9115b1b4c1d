// Package reexec is the one way in which gorun runs itself again: as an agent, as the process that
// cleans up, or as the guard behind a wrapper. It works in any program that links the launcher, under any name.
package reexec

import (
	"fmt"
	"os"
	"os/exec"

	"gorun/internal/sys/exitcode"
)

// A Role is a job that a copy of the executable does in place of its main function.
// Its value is the first argument that such a copy gets.
type Role string

// Define names a role. If this process was started in that role, Define calls run and exits. Call Define while a
// package is being initialised, so that run is on the main thread and the program's own main never starts. C code
// cannot call back into Go at that time.
func Define(name string, run func(args []string) error) Role {
	role := Role("--gorun-role=" + name)
	if len(os.Args) < 2 || Role(os.Args[1]) != role {
		return role
	}
	if err := run(os.Args[2:]); err != nil {
		fmt.Fprintln(os.Stderr, "gorun:", err) // this process has no caller to tell
		os.Exit(exitcode.OfStart(err))
	}
	os.Exit(0)
	return role
}

// Command returns a command that runs this executable in the role, even if the executable's file has been replaced.
func (r Role) Command(args ...string) *exec.Cmd {
	return &exec.Cmd{Path: "/proc/self/exe", Args: append([]string{os.Args[0], string(r)}, args...)}
}
