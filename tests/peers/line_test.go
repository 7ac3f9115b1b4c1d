//go:build system

package peers

import (
	"fmt"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// A line is a launch line with all that surrounds it.
type line struct {
	// launcher is the launcher's name in this suite, such as "openmpi4".
	launcher string
	setting  setting
	// allocation holds the flags of sbatch, if the line is in a batch script.
	allocation []string
	variables  []string
	// words begins with the launcher's command.
	words []string
	files map[string]string
	// binds is true if the line asks for a binding. Only then are masks compared.
	binds bool
}

// String returns the line as it can be typed in a directory that holds the probe.
func (l line) String() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(l.files)) {
		escaped := strings.NewReplacer(`\`, `\\`, "%", "%%", "\n", `\n`).Replace(l.files[name])
		fmt.Fprintf(&text, "printf %s >%s; ", quote(escaped), name)
	}
	command := l.command()
	if l.allocation != nil {
		command = "sbatch " + quote(l.allocation...) + " --wrap " + quote(command)
	}
	return text.String() + command
}

// command returns the line for a shell, with some words in front of the launcher.
func (l line) command(front ...string) string {
	var assignments string
	for _, variable := range l.variables {
		name, value, _ := strings.Cut(variable, "=")
		assignments += name + "=" + quote(value) + " "
	}
	return assignments + quote(slices.Concat(front, l.words)...)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func quote(words ...string) string {
	quoted := slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(quoted, " ")
}

// A draw is a line in the making.
type draw struct {
	line
	*rand.Rand
	programs int
}

// drawLine gives each line a generator of its own, so that one line can be drawn again without the others.
func drawLine(l launcher, s setting, seed uint64, number int) line {
	stream := crc32.ChecksumIEEE(fmt.Append(nil, l.name, s, number))
	d := draw{
		line: line{launcher: l.name, setting: s, words: []string{l.command}, files: map[string]string{}},
		Rand: rand.New(rand.NewPCG(seed, uint64(stream))),
	}
	l.draw(&d)
	return d.line
}

// add appends words to the line.
func (d *draw) add(words ...any) { d.words = append(d.words, texts(words)...) }

// allocate appends flags to those of sbatch, and so puts the line in a Slurm job.
func (d *draw) allocate(flags ...any) { d.allocation = append(d.allocation, texts(flags)...) }

// set gives the launcher a variable.
func (d *draw) set(name string, value any) {
	d.variables = append(d.variables, fmt.Sprint(name, "=", value))
}

// file puts a file in the working directory, and returns its name.
func (d *draw) file(name string, lines ...string) string {
	d.files[name] = strings.Join(lines, "\n") + "\n"
	return name
}

// program appends the line's next program.
func (d *draw) program() {
	d.add("./probe", d.programs)
	d.programs++
}

func (d *draw) chance(percent int) bool { return d.IntN(100) < percent }

// between includes both ends.
func (d *draw) between(low, high int) int { return low + d.IntN(high-low+1) }

// someHosts returns some of the cluster's nodes, in any order.
func (d *draw) someHosts() (hosts []string) {
	for _, i := range d.Perm(clusterNodes)[:d.between(1, clusterNodes)] {
		hosts = append(hosts, fmt.Sprint("n", i+1))
	}
	return hosts
}

func pick[T any](d *draw, choices ...T) T { return choices[d.IntN(len(choices))] }

func texts(values []any) (words []string) {
	for _, value := range values {
		words = append(words, fmt.Sprint(value))
	}
	return words
}
