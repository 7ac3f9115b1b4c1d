// Package autotune finds a job's fastest layout by running it. Package layouts lists the candidates, and package
// search chooses among them; this one runs each as a gorun of its own, and reports.
package autotune

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/autotune/layouts"
	"gorun/internal/autotune/search"
	"gorun/internal/lists"
	"gorun/internal/spec"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// An Experiment is a job's candidates, and the runs so far.
type Experiment struct {
	job        *spec.Spec
	environ    []string
	candidates []candidate
	// lending has the lending variant of each candidate that has one, until some of them have joined the candidates.
	lending map[int]candidate
	search  search.Search
	runs    []search.Run
	// dir holds the output of the runs, and started counts them.
	dir     string
	started int
	// crowded counts the runs that shared their CPUs or GPUs with another job.
	crowded int
	// ending is why the search was cut short, if it was.
	ending string
}

type candidate struct {
	layouts.Candidate
	// line is the plain gorun command that runs the candidate.
	line spec.CommandLine
	// failure is why the candidate's last run gave no figure, and log is the file with that run's output.
	failure, log string
	status       int
}

func (c candidate) String() string { return fmt.Sprintf("%dx%d %s", c.Ranks, c.Threads, c.Description) }

// Check refuses flags that cannot work together.
func Check(job *spec.Spec) error {
	tuning, files := job.Tuning, job.OutputFiles
	switch {
	case job.DoNotLaunch:
		return nil
	case job.Topology != "" || !job.Allowed.Empty():
		return errors.New("nothing can run on the machine that --topology or --allowed describes; " +
			"add --do-not-launch to list its layouts")
	case len(job.Programs[0].Args) == 0:
		return fmt.Errorf("no program to run: the usage is %s [FLAGS] PROGRAM [ARG...]", spec.Autotune)
	case tuning.Maximize && tuning.Metric == nil:
		return errors.New("--maximize needs a --metric; without one it would find the slowest layout")
	case tuning.Metric != nil && files.Stdout.Text != "" && files.Stderr.Text != "" && !files.Stdout.Is("all"):
		return errors.New("--metric reads the job's output, which -o and its like send elsewhere; " +
			"leave them out, since each run's output is kept anyway")
	}
	return checkDestinations(job)
}

// New lists the candidates of a job, which was built from the line, on its nodes.
func New(line spec.CommandLine, environ []string, job *spec.Spec, nodes []placement.Node) (*Experiment, error) {
	if err := checkRereadable(line); err != nil && !job.DoNotLaunch {
		return nil, err
	}
	listed, err := layouts.List(line, environ, nodes)
	if err != nil {
		return nil, err
	}
	e := &Experiment{job: job, environ: environ, lending: map[int]candidate{}, search: search.Search{
		Complexity: lists.Map(listed, func(c layouts.Candidate) int { return c.Complexity }),
		Metric:     job.Tuning.Metric != nil, Maximize: job.Tuning.Maximize, Budget: job.Tuning.Budget,
		Bases: map[int]int{},
	}}
	for id, c := range listed {
		own, err := commandFor(line, job.Programs[0].Args, c)
		e.candidates = append(e.candidates, candidate{Candidate: c, line: own})
		if err == nil && c.Lending != nil {
			own, err = commandFor(line, job.Programs[0].Args, *c.Lending)
			e.lending[id] = candidate{Candidate: *c.Lending, line: own}
		}
		if err != nil {
			return nil, err
		}
	}
	if job.Tuning.Save != "" && !job.DoNotLaunch {
		_, err = e.jobFileFor(e.candidates[0]) // if --save cannot work, say so before the first run
	}
	return e, err
}

// checkRereadable refuses a pipe, such as the shell's <(...), in place of a file that each run reads again.
func checkRereadable(line spec.CommandLine) error {
	for _, s := range line.Find(opt.Named("config", "hostfile", "default-hostfile", "rankfile", "tune", "input")) {
		if info, err := os.Stat(s.Values[0]); err == nil && info.Mode()&os.ModeNamedPipe != 0 {
			return fmt.Errorf("%s %s is a pipe, and each run has to read it; use a file", s.Spelling, s.Values[0])
		}
	}
	return nil
}

// commandFor returns the user's line without autotune's own flags, and with a candidate's flags and counts.
func commandFor(line spec.CommandLine, args []string, c layouts.Candidate) (spec.CommandLine, error) {
	line.Mode = spec.Run
	line.Segments = line.Without(func(s opt.Setting) bool { return !s.Only.Allow(spec.Run) })
	counts := strings.NewReplacer("{ranks}", strconv.Itoa(c.Ranks), "{threads}", strconv.Itoa(c.Threads))
	if own := lists.Map(args, counts.Replace); !slices.Equal(own, args) {
		if slices.Contains(own, ":") {
			return line, errors.New(`a command that holds {ranks} or {threads} cannot have ":" as an argument`)
		}
		line.Segments[0].Args = own
	}
	return layouts.With(line, c.Flags)
}
