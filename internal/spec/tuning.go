package spec

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	opt "gorun/internal/spec/options"
)

const maxMetricBytes = 4096

// Tuning is what `gorun autotune` was asked for.
type Tuning struct {
	// On is false for any other command.
	On bool
	// Metric finds the figure in a run's output. If it is nil, the figure is wall time.
	Metric   *regexp.Regexp
	Maximize bool
	Budget   time.Duration
	// Save and RunsDir are paths.
	Save, RunsDir string
	Overwrite     bool
}

func (t *Tuning) addOptions(table opt.Table) {
	add := table.In(opt.Tuning, Autotune)
	add("metric REGEX", "compare the number in the first group of the output's last match, not wall time",
		opt.Store(&t.Metric, parseMetric))
	add("maximize", "take a higher metric to be better", opt.Assign(&t.Maximize, true))
	add("budget TIME", "stop after so long, such as 90, 10m or 1:30:00 (default: after 20 runs of a layout)",
		opt.Store(&t.Budget, parseBudget))
	add("save FILE", "write a job file that runs the best layout", opt.Text(&t.Save))
	add("overwrite", "let --save replace a file", opt.Assign(&t.Overwrite, true))
	add("runs-dir DIR", "keep the runs' output in a new directory inside this one (default: the working directory)",
		opt.Text(&t.RunsDir))
}

func parseMetric(pattern string) (*regexp.Regexp, error) {
	if len(pattern) > maxMetricBytes {
		return nil, fmt.Errorf("the pattern is past the limit of %d bytes", maxMetricBytes)
	}
	asTyped, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	if asTyped.NumSubexp() == 0 {
		return nil, errors.New(`put the number's part of the pattern in parentheses, as in 'time: ([0-9.]+)'`)
	}
	return regexp.Compile("(?m)" + pattern) // ^ and $ match at each line, as they do for grep
}

func parseBudget(text string) (budget time.Duration, err error) {
	if strings.Contains(text, ":") {
		budget, err = opt.ParseClock(text, 0)
	} else if budget, err = time.ParseDuration(text); err == nil {
		budget, err = opt.ParseSeconds(fmt.Sprintf("%f", budget.Seconds())) // for its limits
	} else {
		budget, err = opt.ParseSeconds(text)
	}
	if err != nil || budget == 0 {
		return 0, errors.New("the value is a time above 0 and up to ten years, such as 90 (seconds), 10m or 1:30:00")
	}
	return budget, nil
}
