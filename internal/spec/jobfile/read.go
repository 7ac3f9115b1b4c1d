// Package jobfile reads TOML job files, and merges them with a command line.
package jobfile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gorun/internal/phrase"
	opt "gorun/internal/spec/options"
)

// File is a TOML job file. All of it is checked, whichever profile is in use.
type File struct {
	path     string
	kind     opt.SourceKind
	options  opt.Index
	top      layer
	profiles map[string]layer
}

// tableKind is a kind of table that holds options, worded for messages.
type tableKind string

const (
	topTable     tableKind = "the top level"
	profileTable tableKind = "a profile"
	appTable     tableKind = "[[app]]"
)

// flagsOnly are the options that make no sense as keys.
var flagsOnly = []string{"config", "app", "help", "version"}

// Parse reads the text of a job file, whose keys name the options.
func Parse(path, text string, options opt.Index) (*File, error) {
	entries, err := parseTOML(path, text)
	if err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, fmt.Errorf("%s: the job file has no keys", path)
	}
	f := &File{path: path, kind: opt.JobFile, options: options, profiles: map[string]layer{}}
	f.top, err = f.readLayer(topTable, entries)
	return f, err
}

func (f *File) profile(name string) (layer, error) {
	profile, ok := f.profiles[name]
	switch {
	case ok:
		return profile, nil
	case len(f.profiles) == 0:
		return profile, fmt.Errorf("--profile %.60s: %s has no [profile.NAME] table", name, f.path)
	}
	known := phrase.Choice(slices.Sorted(maps.Keys(f.profiles)))
	return profile, fmt.Errorf("--profile %.60q is not in %s; use %.1000s", name, f.path, known)
}

func (f *File) readLayer(kind tableKind, entries table) (l layer, err error) {
	for _, key := range entries {
		switch {
		case key.name == "command":
			l.Args, err = toCommand(key.value)
			err = key.wrap(err)
		case key.name == "env":
			err = f.readEnv(&l, key)
		case key.name == "app" && kind != appTable:
			l.apps, err = f.readApps(key)
		case key.name == "profile" && kind == topTable:
			err = f.readProfiles(key)
		case key.name == "app" || key.name == "profile":
			err = key.wrap(fmt.Errorf("cannot be inside %s", kind))
		default:
			err = key.wrap(f.readOption(&l, kind, key))
		}
		if err != nil {
			break
		}
	}
	return l, err
}

func (f *File) readOption(l *layer, kind tableKind, key entry) error {
	option := f.option(key.name)
	switch {
	case option == nil:
		return fmt.Errorf("unknown key; the nearest is %s", f.nearestKey(key.name))
	case slices.Contains(flagsOnly, option.Name):
		return fmt.Errorf("%s is only for the command line", opt.Flag(option.Name))
	case kind == appTable && option.Scope == opt.WholeJob:
		return errors.New("holds for the whole job; move it above the first [[app]]")
	case slices.Contains(l.replaces, option):
		return fmt.Errorf("%s is already set in this table, in another spelling", option.Name)
	}
	uses, err := usesOf(option, key.value)
	for _, values := range uses {
		l.Settings = append(l.Settings, f.setting(option, key, values))
	}
	l.replace(option)
	return err
}

func (f *File) setting(option *opt.Option, key entry, values []string) opt.Setting {
	source := opt.Source{Kind: f.kind, Name: f.path, Line: key.line}
	return opt.Setting{Option: option, Source: source, Spelling: key.spelling(), Values: values}
}

func (f *File) option(name string) *opt.Option {
	return cmp.Or(f.options[name], f.options[strings.ReplaceAll(name, "_", "-")])
}

func (f *File) nearestKey(name string) string {
	keys := []string{"command", "env", "app"}
	for key, option := range f.options {
		if len(key) > 1 && !slices.Contains(flagsOnly, option.Name) {
			keys = append(keys, key)
		}
	}
	best, _ := opt.Nearest(strings.ReplaceAll(name, "_", "-"), keys)
	return best
}

func (f *File) readEnv(l *layer, env entry) error {
	entries, ok := env.value.(table)
	if !ok {
		return env.wrap(errors.New(`write [env], and below it lines such as NAME = "value"`))
	}
	for _, key := range entries {
		value, err := toWord(key.value)
		likeOption := len(key.name) > 1 && key.name == strings.ToLower(key.name) && f.option(key.name) != nil
		switch {
		case key.name == "" || strings.ContainsAny(key.name, "=\x00"):
			err = errors.New("not a variable's name")
		case key.name == "command" || likeOption:
			// In TOML a table runs to the next header, so a key added at the end of a file lands here.
			err = fmt.Errorf(`is inside [env]; move it above, or for a variable of that name write x = ["%s=VALUE"]`,
				key.name)
		}
		if err != nil {
			return key.wrap(err)
		}
		env.line = key.line
		values := []string{key.name + "=" + value}
		l.Settings = append(l.Settings, f.setting(f.options["x"], env, values))
	}
	return nil
}

func (f *File) readApps(key entry) (apps []layer, err error) {
	errForm := key.wrap(errors.New("each program is a table headed [[app]], with two brackets"))
	items, ok := key.value.([]any)
	switch {
	case !ok:
		return nil, errForm
	case len(items) > opt.MaxPrograms:
		return nil, key.wrap(opt.ErrTooManyPrograms)
	}
	apps = make([]layer, len(items))
	for i, item := range items {
		entries, ok := item.(table)
		if !ok {
			return nil, errForm
		}
		if apps[i], err = f.readLayer(appTable, entries); err != nil {
			return nil, err
		}
	}
	return apps, nil
}

func (f *File) readProfiles(key entry) (err error) {
	errForm := errors.New("a profile is a table headed [profile.NAME], which --profile NAME chooses")
	profiles, ok := key.value.(table)
	if !ok {
		return key.wrap(errForm)
	}
	for _, profile := range profiles {
		entries, ok := profile.value.(table)
		if !ok {
			return profile.wrap(errForm)
		}
		if f.profiles[profile.name], err = f.readLayer(profileTable, entries); err != nil {
			return err
		}
	}
	return nil
}
