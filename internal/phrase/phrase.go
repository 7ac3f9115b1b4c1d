// Package phrase words the counts and lists in gorun's messages.
package phrase

import (
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lists"
)

// Count returns "1 rank" or "2 ranks".
func Count(n int, noun string) string { return fmt.Sprint(n, " ", Plural(n, noun)) }

// Plural returns "rank" if n is 1, and else "ranks".
func Plural(n int, noun string) string {
	if n == 1 {
		return noun
	}
	return noun + "s"
}

// List returns "a, b and c". A long list ends in "and 7 more".
func List(items []string) string {
	const longest = 4
	if len(items) > longest {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:longest-1], ", "), len(items)-longest+1)
	}
	return join(items, " and ")
}

// Numbers returns "1,2,3", as a variable lists ids.
func Numbers[N ~int](numbers iter.Seq[N]) string {
	return strings.Join(lists.Map(slices.Collect(numbers), func(n N) string { return strconv.Itoa(int(n)) }), ",")
}

// Ranges returns ascending numbers as in "0,2-127".
func Ranges(numbers []int) string { return strings.Join(rangesOf(numbers), ",") }

// FirstRanges is like Ranges, but ends in "..." after the first most ranges.
func FirstRanges(numbers []int, most int) string { return Abridged(rangesOf(numbers), most) }

// Abridged returns "a,b", or "a,b,..." if there are more than most.
func Abridged(items []string, most int) string {
	if len(items) > most {
		items = append(items[:most:most], "...")
	}
	return strings.Join(items, ",")
}

func rangesOf(numbers []int) (ranges []string) {
	for first := 0; first < len(numbers); first++ {
		last := first
		for last+1 < len(numbers) && numbers[last+1] == numbers[last]+1 {
			last++
		}
		if last == first {
			ranges = append(ranges, strconv.Itoa(numbers[first]))
		} else {
			ranges = append(ranges, fmt.Sprintf("%d-%d", numbers[first], numbers[last]))
		}
		first = last
	}
	return ranges
}

// Choice returns "a, b or c".
func Choice(items []string) string { return join(items, " or ") }

func join(items []string, conjunction string) string {
	last := len(items) - 1
	if last < 1 {
		return strings.Join(items, "")
	}
	return strings.Join(items[:last], ", ") + conjunction + items[last]
}

// Wrap breaks text between words into lines of at most width bytes. A longer word has a line to itself.
func Wrap(text string, width int) []string {
	var lines []string
	for _, word := range strings.Fields(text) {
		if last := len(lines) - 1; last >= 0 && len(lines[last])+1+len(word) <= width {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
