// The runtime would read the cgroup and name its mappings on every launch, and gorun gains from neither.
//go:debug containermaxprocs=0
//go:debug updatemaxprocs=0
//go:debug decoratemappings=0

// Gorun launches hybrid MPI+OpenMP jobs with every thread on hardware that its rank owns.
package main

import "C" // for malloc.c and address_space.c

import (
	"os"
	"runtime"

	"gorun/internal/cli"
)

// An exec from any thread but the first would lose the signal that ends a rank with its launcher.
func init() { runtime.LockOSThread() }

func main() {
	os.Exit(cli.Main(os.Args, cli.System{Environ: os.Environ(), Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr}))
}
