package cli

import (
	"fmt"
	"io"
	"strings"

	"gorun/internal/spec"
	"gorun/internal/sys/environ"
)

// maxPrologLine keeps below the 4096 bytes at which Slurm cuts a line of a TaskProlog's output.
const maxPrologLine = 4000

// env prints what turns this process's environment into the rank's: all of it, or nothing.
func (s System) env(r externalRank) error {
	r.Key = "" // the mask stays as it is, so `gorun exec` must not take the rank for placed
	wanted := r.Environ(r.job.Programs[0].Env)
	// The main OpenMP settings are printed even if the environment has them already, so that the output stands alone.
	present := s.Environ
	for _, name := range []string{environ.Places, environ.NumThreads, environ.ProcBind} {
		if r.OpenMP.NumThreads != "" && environ.Has(wanted, name) {
			present = environ.Unset(present, name)
		}
	}
	var script strings.Builder
	for _, change := range environ.Changes(present, wanted) {
		line, err := statement(r.job.Format, change)
		if err != nil {
			return err
		}
		script.WriteString(line + "\n")
	}
	_, err := io.WriteString(s.Stdout, script.String())
	return err
}

func statement(format spec.Format, change environ.Change) (string, error) {
	const nameCharacters = "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
	switch {
	case change.Name == "" || strings.Trim(strings.ToUpper(change.Name), nameCharacters) != "":
		return "", fmt.Errorf("%.40q is no name for a variable", change.Name)
	case change.To == nil:
		return "unset " + change.Name, nil
	case format == spec.Shell:
		return "export " + change.Name + "='" + strings.ReplaceAll(*change.To, "'", `'\''`) + "'", nil
	}
	// Slurm takes the rest of the line as it is, and has no way to quote.
	line := "export " + change.Name + "=" + *change.To
	if len(line) > maxPrologLine || strings.Contains(line, "\n") {
		return "", fmt.Errorf("a TaskProlog cannot set %s, which is not one line of up to %d bytes; "+
			"`gorun exec` can", change.Name, maxPrologLine)
	}
	return line, nil
}
