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

// ReadOnce returns a read that remembers its results, since a pipe such as <(...) gives its text only once.
func ReadOnce[T any](read func(path string) (T, error)) func(path string) (T, error) {
	files := opt.Files{}
	return func(path string) (T, error) { return opt.ReadOnce(files, path, read) }
}
