// Embed runs an MPI+OpenMP program on this machine through gorun's Go packages, and says where each rank ran.
//
//	go run ./examples/embed -np 2 ./app arg...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"

	"gorun/launcher"
	"gorun/omp"
	"gorun/placement"
)

func main() {
	ranks := flag.Int("np", 1, "the number of ranks")
	flag.Parse()
	if err := run(context.Background(), *ranks, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "embed:", err)
		if failure, ok := errors.AsType[*launcher.Error](err); ok {
			os.Exit(failure.Status)
		}
		os.Exit(1)
	}
}

func run(ctx context.Context, ranks int, command []string) error {
	cluster, err := launcher.Connect(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()

	// With no policy, the ranks divide the CPUs that this process may use evenly among themselves.
	plan, err := placement.Map(placement.Request{Nodes: cluster.Nodes(), Apps: []placement.App{{Ranks: ranks}}})
	if err != nil {
		return err
	}
	// With no preferences, each rank gets an OpenMP thread for each of its cores.
	openMP, _ := omp.Assign(plan, nil)

	signals, stop := launcher.Signals() // so that Ctrl-C reaches the ranks
	defer stop()
	execution, err := cluster.Start(ctx, launcher.Job{
		Plan: plan, OpenMP: openMP, Programs: []launcher.Program{{Args: command, Env: os.Environ()}},
		Stdin: os.Stdin, Stdout: os.Stdout, Stderr: os.Stderr, Signals: signals,
	})
	if err != nil {
		return err
	}
	results, err := execution.Wait()
	for _, result := range results {
		fmt.Fprintf(os.Stderr, "rank %d ran on CPUs %v and exited with %d\n", result.Rank, result.Mask, result.ExitCode)
	}
	return err
}
