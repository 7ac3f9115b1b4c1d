package environ

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"slices"
	"strings"
)

// historyVariable holds the note that says which variables gorun changed, and for which rank.
const historyVariable = "GORUN_CHANGES"

const historyVersion = 1

// A Change is a variable's value before and after. Nil stands for unset.
type Change struct {
	Name     string
	From, To *string
}

// Changes lists what turns one environment into another, in the order of the names.
func Changes(before, after []string) []Change {
	same := 0 // an edit leaves most variables where they were
	for same < min(len(before), len(after)) && before[same] == after[same] {
		same++
	}
	var changes []Change
	for _, variable := range slices.Concat(minus(after[same:], before[same:]), minus(before[same:], after[same:])) {
		name := Name(variable)
		changes = append(changes, Change{name, valueOf(before, name), valueOf(after, name)})
	}
	slices.SortFunc(changes, func(a, b Change) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(changes, func(a, b Change) bool { return a.Name == b.Name })
}

func minus(env, other []string) []string {
	known := make(map[string]bool, len(other))
	for _, variable := range other {
		known[variable] = true
	}
	return Without(env, func(variable string) bool { return known[variable] })
}

func valueOf(env []string, name string) *string {
	if value, set := Lookup(env, name); set {
		return &value
	}
	return nil
}

type history struct {
	Version int    `json:"version"`
	Rank    string `json:"seat,omitempty"` // the key is part of the stored format, and must not change
	Undo    []undo `json:"undo"`
}

type undo struct {
	Name string  `json:"name"`
	Was  *string `json:"was,omitempty"`
	// Became is a digest of the new value and not the value itself, since Slurm limits the length of what a prolog
	// exports.
	Became string `json:"became,omitempty"`
}

// Digest returns a short stand-in for a text.
func Digest(text string) string {
	hash := fnv.New64a()
	hash.Write([]byte(text))
	return fmt.Sprintf("%x", hash.Sum(nil))
}

func digestOf(value *string) string {
	if value == nil {
		return ""
	}
	return Digest(*value)
}

func readHistory(env []string) history {
	var h history
	text := Get(env, historyVariable)
	if text == "" || json.Unmarshal([]byte(text), &h) != nil || h.Version != historyVersion {
		return history{}
	}
	return h
}

// Note returns a variable that records how after differs from before, so that a later gorun can tell gorun's settings
// from the user's. rank, if it is not empty, names the rank that the settings are for.
func Note(before, after []string, rank string) (variable string) {
	return history{Version: historyVersion, Rank: rank}.with(Changes(before, after))
}

// NoteAlso returns after with its note extended to the named variables, which were set since the note was made.
func NoteAlso(before, after []string, names ...string) []string {
	others := func(change Change) bool { return !slices.Contains(names, change.Name) }
	return Set(after, readHistory(after).with(slices.DeleteFunc(Changes(before, after), others)))
}

func (h history) with(changes []Change) (variable string) {
	for _, change := range changes {
		h.Undo = append(h.Undo, undo{change.Name, change.From, digestOf(change.To)})
	}
	note, _ := json.Marshal(h) // strings and numbers cannot fail
	return historyVariable + "=" + string(note)
}

// NotedRank returns the rank that an environment's note names.
func NotedRank(env []string) string { return readHistory(env).Rank }

// Forget undoes the changes that an environment's note records, and removes the note. A variable that the user has
// changed since then keeps its new value.
func Forget(env []string) []string {
	for _, u := range readHistory(env).Undo {
		switch {
		case digestOf(valueOf(env, u.Name)) != u.Became && !Followed(env, u.Name):
		case u.Was == nil:
			env = Unset(env, u.Name)
		default:
			env = Set(env, u.Name+"="+*u.Was)
		}
	}
	return forgetLibrarysSettings(Unset(env, historyVariable))
}

// forgetLibrarysSettings removes the variables that libgorun.so has set in a rank, each of which it records in a twin.
func forgetLibrarysSettings(env []string) []string {
	for _, twin := range slices.Clone(env) {
		if variable, isTwin := strings.CutPrefix(twin, "GORUN_SET_"); isTwin {
			env = Without(env, func(other string) bool { return other == twin || other == variable })
		}
	}
	return env
}
