package cli

import (
	"fmt"
	"io"
	"strings"

	"gorun/internal/node/hwloc"
	"gorun/internal/phrase"
	"gorun/internal/spec"
	"gorun/internal/version"
	"gorun/pmixbind"
)

const usage = `gorun starts hybrid MPI+OpenMP jobs with every thread on a place of its own.

Usage:
  gorun [FLAGS] PROGRAM [ARG...]     run a job
  gorun [FLAGS] LAUNCHER LINE...     run a line of mpirun, mpiexec or srun
  gorun plan [FLAGS]                 show where ranks and threads would go
  gorun autotune [FLAGS] PROGRAM...  find the fastest layout by trying
  gorun exec [FLAGS] PROGRAM...      place one rank of srun, mpirun or Flux
  gorun env [--format sh|slurm]      print the OpenMP settings for this mask
  gorun inspect [--json] PID         show where a process tree's threads are
  gorun inspect --stacks PID         also show its ranks' stacks, merged

Example:
  gorun -np 2 --map-by ppr:2:node:pe=2 --cpu-set 2,3,8,9 ./hello
`

const exitStatuses = `
Exit status: that of the first rank to fail, or 128 + its signal; 123 if
--verify found a misplaced thread; 124 if --timeout passed; 125 if gorun refused
or failed; 126 or 127 if the program is not executable or not found.
`

// writeHelp starts as writeVersion does, since scripts also tell the MPI library from the help.
func writeHelp(w io.Writer, launchers string) error {
	const indent, width = 28, 80
	var help strings.Builder
	help.WriteString(launchers + usage)
	for _, section := range spec.Sections() {
		fmt.Fprintf(&help, "\n%s:\n", section.Title)
		for _, option := range section.Options {
			flags := spec.Flag(option.Name)
			for _, alias := range option.Aliases {
				flags += ", " + spec.Flag(alias)
			}
			heading := phrase.Wrap(strings.TrimSpace(flags+" "+option.Value), width-2)
			margin := "  " + strings.Join(heading, "\n  ")
			if len(margin) > indent-2 {
				help.WriteString(margin + "\n")
				margin = ""
			}
			for _, line := range phrase.Wrap(option.Help, width-indent) {
				fmt.Fprintf(&help, "%-*s%s\n", indent, margin, line)
				margin = ""
			}
		}
	}
	_, err := io.WriteString(w, help.String()+exitStatuses)
	return err
}

// writeVersion puts first what the launcher that gorun stands in for has said, since scripts read the first line.
func writeVersion(w io.Writer, launchers string) error {
	pmix, err := pmixbind.Version()
	if err != nil {
		pmix = "missing: " + err.Error()
	}
	_, err = fmt.Fprintf(w, "%sgorun %s\nlibhwloc %s\nlibpmix %s\n", launchers, version.String(), hwloc.Version(), pmix)
	return err
}
