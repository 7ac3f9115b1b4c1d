package harness

import (
	"os"
	"path/filepath"
	"testing"
)

// WriteFile writes a file that can also be run as a script, and returns its path.
func WriteFile(t testing.TB, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o755); err != nil {
		t.Fatal(err)
	}
	return path
}

// Symlink makes a link of this name in a directory of its own, and returns its path.
func Symlink(t *testing.T, target, name string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.Symlink(target, path); err != nil {
		t.Fatal(err)
	}
	return path
}

// OddAgent returns a link to gorun whose name a shell would take apart, and would run a command from.
func OddAgent(t *testing.T) string { return Symlink(t, Binary(t), "a $(touch hit) 'b' !") }

// SaveJobFile writes a job file or a site's defaults, and returns the path.
func SaveJobFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "job.toml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// CopyFile makes an executable copy, with any directories that it needs, and returns the copy's path.
func CopyFile(t *testing.T, from, to string) string {
	t.Helper()
	Command(t, "install", "-D", from, to).Run().WantStatus(0)
	return to
}
