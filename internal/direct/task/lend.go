package task

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"gorun/internal/agent/cleanup"
)

// makeDir makes the directory for the files through which the node's ranks lend their cores, if they do. The server
// of such a job stays until its tasks have ended, and then calls removeDir.
func (s *server) makeDir() (err error) {
	if !s.Programs[0].Lend {
		return nil
	}
	cleanup.RemoveAbandoned()
	if s.cleanup, err = cleanup.Start(); err != nil {
		return err
	}
	dir, err := filepath.Abs(filepath.Join(os.TempDir(), "gorun-"+rand.Text()[:10]))
	if err == nil {
		s.cleanup.Path(dir)
		err = os.Mkdir(dir, 0o700)
	}
	if err != nil {
		return fmt.Errorf("--lend needs a temporary directory on %s (set TMPDIR to a writable one): %w", s.host, err)
	}
	s.dir = dir
	return nil
}

func (s *server) removeDir() {
	if s.cleanup != nil {
		_ = os.RemoveAll(s.dir) // nobody is left to tell
		s.cleanup.Stop()
		s.cleanup.Close()
	}
}
