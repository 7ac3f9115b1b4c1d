package spec

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"gorun/internal/spec/dialect/mpirun"
	opt "gorun/internal/spec/options"
)

// withTuneFiles puts what the files of --tune say before the flags, as --gmca and -x.
func (d *draft) withTuneFiles(line opt.Segments) (opt.Segments, error) {
	tunes := line.Find(opt.Named("tune"))
	if tunes == nil || d.Mode.External() {
		return line, nil
	}
	var parameters, variables []opt.Setting
	for _, tune := range tunes {
		for path := range strings.SplitSeq(tune.Values[0], ",") {
			entries, err := d.read.parameters(path)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", tune.Spelling, err)
			}
			for _, e := range entries {
				s := opt.Setting{Option: Options["gmca"], Spelling: path + ":", Values: []string{e.Name, e.Value}}
				if e.Variable {
					s.Option, s.Values = Options["x"], []string{e.Value}
					variables = append(variables, s)
				} else {
					parameters = append(parameters, s)
				}
			}
			if err := opt.CheckSettings(path, (len(parameters)+len(variables))*len(line)); err != nil {
				return nil, err
			}
		}
	}
	line = withWeaker(line, variables...)
	line[0].Settings = slices.Concat(parameters, line[0].Settings)
	return line, nil
}

// fileSources returns the parameters in the files of the user and of Open MPI's installation.
func (d *draft) fileSources(line opt.Segments) map[string]source {
	const listing = "mca_base_param_files"
	sources := map[string]source{}
	if d.Mode.External() {
		return sources
	}
	listed, prefix := d.Getenv(mpirun.OMPIPrefix+listing), ""
	for _, s := range line.Find(opt.Named("mca", "gmca", "prefix")) {
		if s.Name == "prefix" {
			prefix = s.Values[0]
		} else if s.Values[0] == listing {
			listed = s.Values[1]
		}
	}
	paths := mpirun.ParameterFiles(listed, prefix, d.Getenv)
	for i, path := range paths {
		entries, err := d.read.parameters(path)
		absent := errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ENOTDIR)
		if err != nil && !absent {
			d.Warn("some of Open MPI's parameters are passed over: %v", err)
		}
		for _, e := range entries {
			if !e.Variable && actedOn(e.Name) {
				sources[e.Name] = source{path + ": " + e.Name, e.Value, byVariable - strength(len(paths)-i)}
			}
		}
	}
	return sources
}
