// Go's runtime would read the cgroup's CPU limit and name its mappings on every launch; gorun gains from neither.
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Gorun launches hybrid MPI+OpenMP jobs with every thread on hardware that its rank owns.
package main

import "C" // for the C files beside this one

import (
	"os"
	"runtime"

	"gorun/internal/cli"
)

// main stays on the first thread, because an exec from any other would lose the parent-death signal (PR_SET_PDEATHSIG)
// that ends a rank with its launcher.
func init() { runtime.LockOSThread() }

func main() {
	os.Exit(cli.Main(os.Args, cli.System{Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}))
}
