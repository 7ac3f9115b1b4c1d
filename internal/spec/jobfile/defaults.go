package jobfile

import (
	"errors"

	opt "gorun/internal/spec/options"
)

// ParseDefaults reads a site's defaults: a job file that names no program, and may be empty.
func ParseDefaults(path, text string, options opt.Index) ([]opt.Setting, error) {
	entries, err := parseTOML(path, text)
	if err != nil {
		return nil, err
	}
	for _, key := range entries {
		if key.name == "command" || key.name == "app" || key.name == "profile" {
			return nil, key.wrap(errors.New("a site's defaults hold no programs or profiles; put those in a job file"))
		}
	}
	f := &File{path: path, kind: opt.SiteFile, options: options}
	top, err := f.readLayer(topTable, entries)
	return top.Settings, err
}
