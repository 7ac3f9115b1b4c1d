package srunline

import (
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// readPart reads flags up to the command.
func readPart(s Srun, args []string) (part Part) {
	for len(args) > 0 && IsFlag(args[0]) && args[0] != "--" {
		var flags []Flag
		flags, args = s.Read(args)
		part.Flags = append(part.Flags, flags...)
	}
	if part.Command = args; len(args) > 0 && args[0] == "--" {
		part.Command = args[1:]
	}
	return part
}

func meanings(part Part) (pairs []string) {
	for _, flag := range part.Flags {
		pairs = append(pairs, flag.Name+"="+flag.Value)
	}
	return pairs
}

// drawFlag returns one of the ways in which getopt takes a flag. value is "" if the words give none.
func drawFlag(random *rand.Rand, name, letter string) (words []string, value string) {
	values := []string{"4", "a b", "-n", "--", ":", "x=y", "é"}
	arity, word, joint := ArityOf(name), "--"+name, "="
	if short := name[:1+random.IntN(len(name))]; InFull(short) == name {
		word = "--" + short
	}
	if letter != "" && random.IntN(2) == 0 {
		word, joint = "-"+letter, ""
	}
	value = values[random.IntN(len(values))]
	switch apart := random.IntN(2) == 0; {
	case arity == Switch || arity == Optional && apart:
		return []string{word}, ""
	case apart:
		return []string{word, value}, value
	}
	return []string{word + joint + value}, value
}

func TestALineComesOutAsItWentIn(t *testing.T) {
	letters := map[string]string{}
	for letter, name := range known().letters {
		letters[name] = letter
	}
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var apart, clustered, want []string
		open := false // the last word is a cluster of switches
		for range random.IntN(6) {
			names := [][]string{BuiltIn(), slices.Sorted(maps.Keys(letters))}[random.IntN(2)]
			name := names[random.IntN(len(names))]
			words, value := drawFlag(random, name, letters[name])
			apart, want = append(apart, words...), append(want, name+"="+value)
			isLetter := words[0][1] != '-'
			if open && isLetter {
				clustered[len(clustered)-1] += words[0][1:]
				words = words[1:]
			}
			clustered, open = append(clustered, words...), isLetter && ArityOf(name) == Switch
		}
		command := [][]string{nil, {"app"}, {"-", "-n", "4"}, {"--", "-app", "--"}}[random.IntN(4)]
		part := readPart(Srun{}, slices.Concat(clustered, command))
		if got := (Line{part}).Words(); !slices.Equal(got, slices.Concat(apart, command)) {
			t.Fatalf("seed %d: %q %q comes out as %q", seed, clustered, command, got)
		}
		if got := meanings(part); !slices.Equal(got, want) {
			t.Fatalf("seed %d: %q is read as %q, want %q", seed, clustered, got, want)
		}
	}
}

func TestOnlySrunKnowsItsPluginsFlags(t *testing.T) {
	srun := Srun{Path: filepath.Join(t.TempDir(), "srun")}
	const script = `#!/bin/sh
		case $1 in
		--image | --unbuf) echo "srun: option '$1' requires an argument" ;;
		--writable) echo "srun: fatal: No command given to execute." ;;
		*) echo "srun: unrecognized option '$1'" ;;
		esac >&2; exit 1`
	if err := os.WriteFile(srun.Path, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	for line, want := range map[string]struct {
		command string
		unknown bool
	}{
		"--image a b": {"b", false}, "--image=a b": {"b", false}, "--writable a b": {"a b", false},
		"--unbuf a b": {"b", false}, "--absent a b": {"a b", true}, "-lY a": {"a", true}, "--image": {"", false},
	} {
		part := readPart(srun, strings.Fields(line))
		words := strings.Join(Line{part}.Words(), " ")
		if strings.Join(part.Command, " ") != want.command || part.Flags[0].Unknown != want.unknown || words != line {
			t.Errorf("%s is read as %+v", line, part)
		}
	}
}
