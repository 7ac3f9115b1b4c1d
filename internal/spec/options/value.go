package options

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/agnivade/levenshtein"

	"gorun/internal/phrase"
)

// MaxCPUs is the most CPUs that Linux supports.
const MaxCPUs = 8192

// ErrEmpty refuses a value that says nothing.
var ErrEmpty = errors.New("the value is empty")

// Assign returns the Setter of a switch.
func Assign[T any](field *T, value T) Setter {
	return func(...string) error {
		*field = value
		return nil
	}
}

// Store returns the Setter of an option whose one value is parsed into a field.
func Store[T any](field *T, parse func(string) (T, error)) Setter {
	return func(values ...string) (err error) {
		*field, err = parse(values[0])
		return err
	}
}

// Number is Store for a number in a range.
func Number(field *int, least, most int) Setter {
	return Store(field, func(text string) (int, error) { return ParseNumber(text, least, most) })
}

// OneOf is Store for a keyword.
func OneOf[T any](field *T, meanings map[string]T) Setter {
	return Store(field, func(word string) (T, error) { return Keyword(word, meanings) })
}

// Text is Store for any text but the empty one.
func Text(field *string) Setter {
	return Store(field, func(text string) (string, error) {
		if text == "" {
			return "", ErrEmpty
		}
		return text, nil
	})
}

// ParseNumber reads a number from least to most.
func ParseNumber(text string, least, most int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%.40q is not a number from %d to %d", text, least, most)
	}
	return n, nil
}

// IsTrue reads a boolean as Open MPI does.
func IsTrue(value string) bool {
	return !slices.Contains([]string{"", "0", "f", "false", "n", "no", "disabled"}, strings.ToLower(value))
}

// KeywordError is a word that is none of those known in its place.
type KeywordError struct {
	Word  string
	Known []string
}

func (e *KeywordError) Error() string {
	return fmt.Sprintf("%.40q is not %s", e.Word, phrase.Choice(e.Known))
}

// Keyword looks a word up without regard to case.
func Keyword[T any](word string, meanings map[string]T) (T, error) {
	meaning, ok := meanings[strings.ToLower(word)]
	if !ok {
		return meaning, &KeywordError{word, slices.Sorted(maps.Keys(meanings))}
	}
	return meaning, nil
}

// Nearest returns the known word that a misspelt one is closest to, and whether it is likely to be the one meant.
func Nearest(word string, known []string) (best string, likely bool) {
	const longest = 64 // the distance costs the product of the lengths
	start, distance := strings.ToLower(word[:min(len(word), longest)]), longest
	for _, candidate := range slices.Sorted(slices.Values(known)) {
		if d := levenshtein.ComputeDistance(start, candidate); d < distance {
			best, distance = candidate, d
		}
	}
	return best, distance <= len(word)/3
}

// IsNumber reports whether a word consists of decimal digits.
func IsNumber(word string) bool { return word != "" && strings.Trim(word, "0123456789") == "" }
