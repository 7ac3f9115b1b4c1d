package spec

import (
	"gorun/internal/spec/jobfile"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/userfile"
)

func readJobFile(path string) (*jobfile.File, error) {
	return userfile.Parse(path, opt.MaxFileBytes, func(path, text string) (*jobfile.File, error) {
		return jobfile.Parse(path, text, Options)
	})
}
