package spec

import (
	"sync"

	"gorun/internal/hostlist"
	"gorun/internal/rank/program"
	"gorun/internal/scheduler"
	"gorun/internal/spec/dialect/mpirun"
	"gorun/internal/spec/dialect/srun"
	"gorun/internal/spec/jobfile"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/userfile"
)

// files reads, once each, the files that a command line names and the batch job around it.
// The line shares it with the suggestions that are made from it.
type files struct {
	jobFile    func(path string) (*jobfile.File, error)
	hostfile   func(path string) ([]hostlist.Entry, error)
	rankfile   func(path string) ([]hostlist.Pin, error)
	defaults   func(named string) (siteDefaults, error)
	roles      func(path string) ([]program.Role, error)
	parameters func(path string) ([]mpirun.FileEntry, error)
	allocation func(getenv func(string) string) (*scheduler.Allocation, error)
}

func newFiles() files {
	var granted func() (*scheduler.Allocation, error)
	return files{
		ReadOnce(readJobFile), ReadOnce(hostlist.ReadFile), ReadOnce(hostlist.ReadRankfile),
		ReadOnce(readDefaults), ReadOnce(srun.ReadRoles), ReadOnce(mpirun.ReadParameterFile),
		func(getenv func(string) string) (*scheduler.Allocation, error) {
			if granted == nil {
				granted = sync.OnceValues(func() (*scheduler.Allocation, error) { return scheduler.Read(getenv) })
			}
			return granted()
		},
	}
}

func readJobFile(path string) (*jobfile.File, error) {
	return userfile.Parse(path, opt.MaxFileBytes, func(path, text string) (*jobfile.File, error) {
		return jobfile.Parse(path, text, Options)
	})
}

// ReadOnce returns a read that remembers its results, since a pipe such as <(...) gives its text only once.
func ReadOnce[T any](read func(path string) (T, error)) func(path string) (T, error) {
	results := map[string]func() (T, error){}
	return func(path string) (T, error) {
		if results[path] == nil {
			results[path] = sync.OnceValues(func() (T, error) { return read(path) })
		}
		return results[path]()
	}
}
