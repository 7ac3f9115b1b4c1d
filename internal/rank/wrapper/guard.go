package wrapper

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"gorun/internal/rank/preload"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/process"
	"gorun/internal/sys/reexec"
)

var guard = reexec.Define("guard", runGuard)

// selfVariable carries the guard's own path, if that has blanks.
const selfVariable = "GORUN_GUARD"

// guardArgs are encoded in the guard's first argument, which the command follows. They do not travel in a variable,
// because a wrapper may clear the environment.
type guardArgs struct {
	// Variables are those that say where the rank belongs, and Library is what to preload.
	Variables []string
	Library   string
	// Carried lists the indexes of the command's words that travel in variables, where no wrapper cuts them at blanks.
	Carried []int
}

func wordVariable(index int) string { return "GORUN_WORD_" + strconv.Itoa(index) }

func couldBeSplit(word string) bool { return word == "" || strings.ContainsFunc(word, unicode.IsSpace) }

func (l *Launch) insertGuard(at int, library string, maySplit bool) error {
	others := func(variable string) bool {
		return !environ.StartsWith(variable, placementVariable, environ.OwnPrefix, environ.InitAtFork+"=")
	}
	g, command := guardArgs{Variables: environ.Without(l.Env, others), Library: library}, l.Args[at:]
	for i, word := range command {
		if maySplit && couldBeSplit(word) {
			g.Carried = append(g.Carried, i)
			l.Env = environ.Set(l.Env, wordVariable(i)+"="+word)
			command[i] = wordVariable(i)
		}
	}
	text, _ := json.Marshal(g) // plain data
	self, err := os.Executable()
	if err != nil {
		return err
	}
	inserted := []string{self, string(guard), base64.RawURLEncoding.EncodeToString(text)}
	if maySplit && couldBeSplit(inserted[0]) {
		// env -S makes one word of a variable, whatever it holds.
		l.Env = environ.Set(l.Env, selfVariable+"="+inserted[0])
		inserted = slices.Replace(inserted, 0, 1, "/usr/bin/env", "-S${"+selfVariable+"}")
	}
	l.Args = slices.Concat(l.Args[:at], inserted, command)
	return nil
}

// runGuard restores the rank's mask and variables, and execs the command. It returns only if it fails.
func runGuard(args []string) error {
	var g guardArgs
	if len(args) < 2 || !g.decode(args[0]) {
		return errors.New("a wrapper changed the guard's arguments; --no-guard runs without it")
	}
	command, env := args[1:], environ.Unset(os.Environ(), selfVariable)
	for _, i := range g.Carried {
		word, set := environ.Lookup(env, wordVariable(i))
		if !set || i >= len(command) {
			return fmt.Errorf("a wrapper removed %s, which holds an argument; --no-guard runs without the guard",
				wordVariable(i))
		}
		command[i] = word
		env = environ.Unset(env, wordVariable(i))
	}
	env, mask, err := Restore(preload.Load(environ.Set(env, g.Variables...), g.Library))
	if err != nil {
		return err
	}
	dir, err := os.Getwd()
	if err != nil {
		return cannotRun(command[0], err)
	}
	path, err := process.Find(command[0], env, dir)
	if err == nil {
		err = process.Exec(path, command, env, mask)
	}
	return cannotRun(command[0], err)
}

func (g *guardArgs) decode(word string) bool {
	text, err := base64.RawURLEncoding.DecodeString(word)
	return err == nil && json.Unmarshal(text, g) == nil
}
