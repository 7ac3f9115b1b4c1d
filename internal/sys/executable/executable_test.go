package executable

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"gorun/internal/sys/process"
)

func TestAnswersHoldUntilTheyAreForgotten(t *testing.T) {
	dir, other := t.TempDir(), t.TempDir()
	env, path := []string{"PATH=" + dir}, filepath.Join(dir, "app")
	write := func(path, text string) {
		t.Helper()
		if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	var finder Finder
	expect := func(wantErr error, interpreter ...string) {
		t.Helper()
		if _, err := finder.Find("app", env, "/"); !errors.Is(err, wantErr) {
			t.Errorf("got %v, want %v", err, wantErr)
		}
		if got := finder.Read(path).Interpreter; !slices.Equal(got, interpreter) {
			t.Errorf("the interpreter is %q, want %q", got, interpreter)
		}
	}
	expect(process.ErrNotFound)
	write(path, "#!/bin/sh -e\n")
	expect(process.ErrNotFound)
	finder.Forget()
	expect(nil, "/bin/sh", "-e")

	write(other+"/app", "")
	if got, _ := finder.Find("app", []string{"PATH=" + other}, "/"); got != other+"/app" {
		t.Errorf("another PATH leads to %q", got)
	}
	if got, _ := finder.Find("app", []string{"PATH=/nowhere"}, other); got != other+"/app" {
		t.Errorf("another directory leads to %q", got)
	}
}
