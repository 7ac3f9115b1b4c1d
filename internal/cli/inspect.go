package cli

import (
	"fmt"
	"strconv"
	"strings"

	"gorun/internal/node/hwloc"
	"gorun/internal/observe/inspect"
)

// inspect shows where the threads of a running tree of processes are.
func (s System) inspect(args []string) error {
	const usage = "write `gorun inspect [--stacks] [--json] PID`"
	var asJSON, withStacks bool
	var operands []string
	for _, arg := range args {
		switch arg {
		case "--json", "-json":
			asJSON = true
		case "--stacks", "-stacks":
			withStacks = true
		case "--help", "-help", "-h":
			return writeHelp(s.Stdout, "")
		case "--":
		default:
			operands = append(operands, arg)
		}
	}
	var pids []int
	for _, operand := range operands {
		pid, err := strconv.ParseUint(operand, 10, 31)
		if err != nil || pid == 0 {
			return fmt.Errorf("%.40q is not a process id: %s", operand, usage)
		}
		pids = append(pids, int(pid))
	}
	if len(pids) != 1 {
		return fmt.Errorf("inspect takes one process id, and got %d: %s", len(pids), usage)
	}

	var answer inspect.Answer
	if withStacks {
		answer = inspect.AskForStacks(pids[0])
	}
	topology, _, err := hwloc.Discover()
	if err != nil {
		return err
	}
	result, err := inspect.Tree(pids[0], topology, withStacks)
	if err != nil {
		return err
	}
	if withStacks {
		result.AddStacks(pids[0], answer)
	}
	s.warn(result.Warnings...)
	if asJSON {
		return result.WriteJSON(s.Stdout)
	}
	var gap string
	if len(result.Report) > 0 {
		if err := s.showPage(result.Draw()); err != nil || !withStacks {
			return err
		}
		gap = "\n"
	}
	_, err = fmt.Fprintln(s.Stdout, gap+strings.Join(result.Stacks.Lines(), "\n"))
	return err
}
