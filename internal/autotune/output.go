package autotune

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"gorun/internal/lazy"
)

// blockBytes is how much of a run's output is in memory at a time, and so bounds a match.
const blockBytes = 4 << 20

// ownLine matches what gorun itself says among a job's output.
var ownLine = lazy.Regexp(`gorun: (.*)\n`)

// eachBlock reads a file in blocks of whole lines, until visit returns false.
func eachBlock(path string, visit func(block []byte) bool) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	blocks := bufio.NewScanner(file)
	blocks.Buffer(make([]byte, blockBytes), blockBytes)
	blocks.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := len(data)
		if end == 0 || end < blockBytes && !atEOF {
			return 0, nil, nil
		}
		if last := bytes.LastIndexByte(data, '\n'); last >= 0 && !atEOF {
			end = last + 1
		}
		return end, data[:end], nil
	})
	for blocks.Scan() {
		if !visit(blocks.Bytes()) {
			break
		}
	}
	return blocks.Err()
}

// lastMatch returns the first group of the last match in a run's output, or nil. It searches the blocks from the last,
// because matching takes a hundred times as long as reading.
func lastMatch(path string, metric *regexp.Regexp) (last []byte, err error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	edges := []int64{0}
	err = eachBlock(path, func(block []byte) bool {
		edges = append(edges, edges[len(edges)-1]+int64(len(block)))
		return true
	})
	for i := len(edges) - 1; i > 0 && last == nil && err == nil; i-- {
		block := make([]byte, edges[i]-edges[i-1])
		_, err = file.ReadAt(block, edges[i-1])
		block = bytes.ReplaceAll(ownLine().ReplaceAll(block, nil), []byte("\r\n"), []byte("\n"))
		for _, match := range metric.FindAllSubmatch(block, -1) {
			if match[1] != nil {
				last = match[1]
			}
		}
	}
	return last, err
}

// figureIn returns the number that a metric matches last in a run's output.
func figureIn(path string, metric *regexp.Regexp) (float64, error) {
	last, err := lastMatch(path, metric)
	if err != nil {
		return 0, err
	}
	if last == nil {
		return 0, errors.New("printed nothing that matches --metric")
	}
	// Fortran writes 1.5D+03, and [0-9.]+ takes in the full stop of a sentence.
	number := strings.NewReplacer("D", "e", "d", "e").Replace(strings.TrimSuffix(strings.TrimSpace(string(last)), "."))
	figure, err := strconv.ParseFloat(number, 64)
	switch {
	case math.Abs(figure) > maxFigure:
		return 0, fmt.Errorf("--metric matched %.40q, which is past the limit of %g", last, maxFigure)
	case err != nil || math.IsNaN(figure):
		return 0, fmt.Errorf("--metric matched %.40q, which is not a number", last)
	}
	return figure, nil
}

// maxFigure keeps the squares of figures finite.
const maxFigure = 1e100

// crowdedIn reports whether gorun warned, at the start of a run's output, that it shares CPUs or GPUs with another job.
func crowdedIn(path string) (crowded bool) {
	_ = eachBlock(path, func(block []byte) bool { // a run without its output can still be timed
		crowded = bytes.Contains(block, []byte("another job")) && crowding().Match(block) // the first is far quicker
		return false
	})
	return crowded
}

var crowding = lazy.Regexp(`(?m)^gorun: (warning|note): .*another job .* holds `)

// complaintIn returns ": " and the first thing that gorun said in a run's output, other than a warning, if any.
func complaintIn(path string) (complaint string) {
	_ = eachBlock(path, func(block []byte) bool { // the status must do if the file cannot be read
		for _, match := range ownLine().FindAllSubmatch(block, -1) {
			if !remark().Match(match[1]) {
				complaint = fmt.Sprintf(": %.200s", bytes.Map(printable, match[1]))
				return false
			}
		}
		return true
	})
	return complaint
}

// remark matches those of gorun's lines that are not about a failure.
var remark = lazy.Regexp(`^(warning:|note:|waiting for|summary:|\[|time=|rank \d+ on \S+ (bound|unbound) )`)

// printable drops what a terminal would obey, since a program can write a line that looks like gorun's.
func printable(r rune) rune {
	if !unicode.IsPrint(r) {
		return -1
	}
	return r
}
