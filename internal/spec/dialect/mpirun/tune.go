package mpirun

import (
	"fmt"
	"slices"
	"strings"

	opt "gorun/internal/spec/options"
)

// withTuneFiles puts what the files of --tune say before the flags, as --gmca and -x.
func withTuneFiles(job *opt.JobDraft, line opt.Segments) (opt.Segments, error) {
	tunes := line.Find(opt.Named("tune"))
	if tunes == nil || job.Mode.External() {
		return line, nil
	}
	var forJob, variables []opt.Setting
	for _, tune := range tunes {
		for path := range strings.SplitSeq(tune.Values[0], ",") {
			entries, err := opt.ReadOnce(job.Files, path, readParameterFile)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", tune.Spelling, err)
			}
			s := opt.Setting{Source: opt.Source{Kind: opt.ParameterFile, Name: path}, Spelling: path + ":"}
			for _, e := range entries {
				if e.variable {
					s.Option, s.Values = job.Index["x"], []string{e.value}
					variables = append(variables, s)
				} else {
					s.Option, s.Values = job.Index["gmca"], []string{e.name, e.value}
					forJob = append(forJob, s)
				}
			}
			if err := opt.CheckSettings(path, (len(forJob)+len(variables))*len(line)); err != nil {
				return nil, err
			}
		}
	}
	line = line.WithWeaker(variables...)
	line[0].Settings = slices.Concat(forJob, line[0].Settings)
	return line, nil
}
