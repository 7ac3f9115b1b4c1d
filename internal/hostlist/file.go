package hostlist

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/sys/userfile"
	"gorun/placement"
)

const (
	// maxFileBytes has room for a line for each of a million ranks.
	maxFileBytes = 64 << 20
	maxLineBytes = 1 << 20
	// maxLines also bounds the blank lines, which no other limit counts.
	maxLines = 8 << 20
)

// ErrNoHost is the error for a file that has only comments and blank lines.
var ErrNoHost = errors.New("names no host")

// ReadFile reads a hostfile in Open MPI's form ("a slots=4 max_slots=8") or MPICH's ("a:4").
// It returns an entry for each mention, in order.
func ReadFile(path string) ([]Entry, error) { return userfile.Parse(path, maxFileBytes, parseFile) }

func parseFile(path, text string) ([]Entry, error) {
	return parseLines(path, text, (*mentions).addLine)
}

func parseLines(path, text string, add func(m *mentions, words []string) error) ([]Entry, error) {
	entries, err := gather(func(m *mentions) error {
		return eachLine(path, text, func(_ int, words []string) error { return add(m, words) })
	})
	if err == nil && len(entries) == 0 {
		return nil, fmt.Errorf("%s %w", path, ErrNoHost)
	}
	return entries, err
}

func (m *mentions) addLine(words []string) error {
	if slices.Contains(words[1:], "slots=0") { // so Open MPI's users keep ranks off a host
		return nil
	}
	// Slurm's host files may list several hosts on a line.
	for item := range splitList(words[0]) {
		entry, err := cutSlots(item)
		if err != nil {
			return err
		}
		entry.MPICH = entry.Slots > 0
		for _, word := range words[1:] {
			if err := entry.readAttribute(word); err != nil {
				return err
			}
		}
		if entry.MaxSlots != 0 && entry.MaxSlots < entry.Slots {
			return fmt.Errorf("max_slots=%d is less than the %d slots", entry.MaxSlots, entry.Slots)
		}
		if err := m.add(entry); err != nil {
			return err
		}
	}
	return nil
}

func (e *Entry) readAttribute(word string) error {
	key, value, _ := strings.Cut(word, "=")
	switch strings.ReplaceAll(strings.ToLower(key), "-", "_") {
	case "slots", "cpu", "count":
		return setCount(&e.Slots, key, value)
	case "max_slots":
		return setCount(&e.MaxSlots, key, value)
	case "user", "username":
		if strings.Contains(e.Name, "@") {
			return errors.New("the user is given twice")
		}
		if !plainName().MatchString(value) {
			return fmt.Errorf("%.40q is not a user's name", value)
		}
		e.Name = value + "@" + e.Name
		return nil
	case "binding":
		return errors.New("MPICH's binding= is not supported; use --bind-to, --cpu-set or a rankfile")
	case "ifhn":
		return errors.New("MPICH's ifhn= is not supported; remove it, and choose the network " +
			"with the MPI library's own variables")
	case "port":
		return errors.New("port= is not supported; set the host's Port in ssh's configuration")
	}
	return fmt.Errorf("%.40q is not slots=N, max_slots=N or user=NAME; a line is HOST, HOST:N or HOST slots=N", word)
}

func setCount(count *int, key, value string) (err error) {
	if *count != 0 {
		return fmt.Errorf("%s is given twice", key)
	}
	if *count, err = number(value, 1, placement.MaxRanks); err != nil {
		return fmt.Errorf("%s: %w", key, err)
	}
	return nil
}

// eachLine calls read with the words of each line that has any before its comment.
// "key = value" is one word. The next line reuses the slice.
func eachLine(path, text string, read func(line int, words []string) error) error {
	var words []string
	n := 0
	for line := range strings.Lines(text) {
		n++
		if n > maxLines {
			return fmt.Errorf("%s is past the limit of %d lines", path, maxLines)
		}
		if len(line) > maxLineBytes {
			return fmt.Errorf("%s:%d: the line is past the limit of %d MiB", path, n, maxLineBytes>>20)
		}
		line, _, _ = strings.Cut(line, "#")
		words = appendWords(words[:0], line)
		if len(words) > 0 {
			if err := read(n, words); err != nil {
				return fmt.Errorf("%s:%d: %w", path, n, err)
			}
		}
	}
	return nil
}

func appendWords(words []string, line string) []string {
	if strings.Contains(line, "=") && hasSpacedEquals(line) {
		sides := strings.Split(line, "=")
		for i, side := range sides {
			sides[i] = strings.TrimSpace(side)
		}
		line = strings.Join(sides, "=")
	}
	return slices.AppendSeq(words, strings.FieldsSeq(line))
}

func hasSpacedEquals(line string) bool {
	for side := range strings.SplitSeq(strings.TrimSpace(line), "=") {
		if strings.TrimSpace(side) != side {
			return true
		}
	}
	return false
}
