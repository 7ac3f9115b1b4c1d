package autotune

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"reflect"

	"golang.org/x/sys/unix"

	"gorun/internal/spec"
	"gorun/internal/spec/jobfile"
)

// checkDestinations refuses, before the runs, a file that could not be written after them.
func checkDestinations(job *spec.Spec) error {
	save := job.Tuning.Save
	if _, err := os.Lstat(save); err == nil && !job.Tuning.Overwrite {
		return fmt.Errorf("--save: %s exists; add --overwrite to replace it", save)
	}
	if save != "" && filepath.Clean(save) == filepath.Clean(job.SVG) {
		return errors.New("--save and --svg name the same file")
	}
	return errors.Join(checkWritable("--save", save), checkWritable("--svg", job.SVG))
}

func checkWritable(flag, path string) error {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case errors.Is(err, os.ErrNotExist):
		err = unix.Access(filepath.Dir(path), unix.W_OK)
	case err == nil && info.IsDir():
		err = unix.EISDIR
	default:
		err = unix.Access(path, unix.W_OK)
	}
	if err != nil {
		return fmt.Errorf("%s: cannot write %s: %w", flag, path, err)
	}
	return nil
}

func (e *Experiment) jobFileFor(c candidate) ([]byte, error) {
	program, err := c.line.ForJobFile(e.environ)
	if err != nil {
		return nil, err
	}
	keys, err := jobfile.Format(program)
	if err != nil {
		return nil, fmt.Errorf("--save: %w", err)
	}
	return fmt.Appendf(nil, "# From gorun autotune: %s\n%s", c, keys), nil
}

// Save writes the job file that --save asks for, if there is a best layout.
func (r *Report) Save() error {
	tuning := r.job.Tuning
	if tuning.Save == "" || r.best == nil {
		return nil
	}
	text, err := r.jobFileFor(r.best.candidate)
	if err != nil {
		return err
	}
	existing := os.O_EXCL // a file may have appeared during the runs
	if tuning.Overwrite {
		existing = os.O_TRUNC
	}
	file, err := os.OpenFile(tuning.Save, os.O_WRONLY|os.O_CREATE|existing, 0o666)
	if err != nil {
		return fmt.Errorf("--save: %w", err)
	}
	_, err = file.Write(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return fmt.Errorf("--save: %w", err)
	}
	return r.checkSaved()
}

// checkSaved catches the few flags, such as hydra's -ppn, whose meaning lies in a spelling that a key cannot keep.
func (r *Report) checkSaved() error {
	path := r.job.Tuning.Save
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return err
	}
	tuned, err := spec.Build(r.best.line, r.environ)
	if err != nil {
		return err
	}
	line, err := spec.Scan(spec.Run, []string{"--config", path})
	if err != nil {
		return err
	}
	saved, err := spec.Build(line, r.environ)
	if err != nil || !reflect.DeepEqual(saved.Request, tuned.Request) || !reflect.DeepEqual(saved.Hosts, tuned.Hosts) {
		differs := fmt.Errorf("--save: %s does not place the job as the command does; use the command", path)
		return errors.Join(differs, err)
	}
	return nil
}
