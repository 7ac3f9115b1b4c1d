package output

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/sys/environ"
)

// A Pattern names a file for each rank. The zero value names none.
type Pattern struct {
	// Text is the pattern as it was written.
	Text  string
	parts []part
	// Hydra says that the pattern is hydra's, in which no word has a meaning of its own.
	Hydra bool
}

// A part is some text, or else a field.
type part struct {
	text  string
	field field
	width int
}

// A field is named by srun's letter for it.
type field byte

const (
	rankField, nodeField, hostField field = 't', 'n', 'N'
	stepField, jobStepField         field = 's', 'J'
	worldField                      field = 'g' // hydra's only
)

// Slurm pads a number to at most 10 digits.
const mostDigits, mostBytes = 10, 4096

// ParseSlurm reads a pattern of srun's. A backslash anywhere turns all fields off.
func ParseSlurm(text string) (Pattern, error) {
	if strings.Contains(text, `\`) {
		plain := strings.NewReplacer(`\\`, `\`, `\`, "").Replace(text)
		return Pattern{Text: text, parts: []part{{text: plain}}}, checkLength(plain)
	}
	return parse(text, "AabJjNnstux", "AabJjNnstux")
}

// ParseHydra reads a pattern of hydra's.
func ParseHydra(text string) (Pattern, error) {
	p, err := parse(text, "rphg", "tnNg")
	p.Hydra = true
	return p, err
}

// parse reads %L, for each L of letters, as the field at the same index of fields. Any other %L is plain text.
func parse(text, letters, fields string) (Pattern, error) {
	p := Pattern{Text: text}
	if err := checkLength(text); err != nil {
		return p, err
	}
	for text != "" {
		before, rest, found := strings.Cut(text, "%")
		p.parts = append(p.parts, part{text: before})
		letter := strings.TrimLeft(rest, "0123456789")
		switch {
		case !found:
			text = ""
		case letter != "" && strings.Contains(letters, letter[:1]):
			width, _ := strconv.Atoi(rest[:len(rest)-len(letter)]) // none is 0, and too large is the largest
			name := field(fields[strings.Index(letters, letter[:1])])
			p.parts, text = append(p.parts, part{field: name, width: min(width, mostDigits)}), letter[1:]
		default:
			p.parts, text = append(p.parts, part{text: "%"}), strings.TrimPrefix(rest, "%")
		}
	}
	return p, nil
}

func checkLength(text string) error {
	switch {
	case text == "":
		return errors.New("the value is empty")
	case len(text) > mostBytes:
		return fmt.Errorf("the name is past the limit of %d bytes", mostBytes)
	}
	return nil
}

func (p Pattern) has(fields ...field) bool {
	return slices.ContainsFunc(p.parts, func(part part) bool { return slices.Contains(fields, part.field) })
}

// PerRank reports whether ranks can have different files.
func (p Pattern) PerRank() bool { return p.has(rankField, nodeField, hostField) }

// Is reports whether the pattern is one of srun's words, such as none.
func (p Pattern) Is(word string) bool { return !p.Hydra && strings.EqualFold(p.Text, word) }

// KeepsOwnStream reports whether the pattern leaves every rank's stream with gorun's own.
func (p Pattern) KeepsOwnStream() bool { return p.Text == "" || p.Is("all") }

// Rank returns the rank that a pattern of srun's names by its number.
func (p Pattern) Rank(size int) (rank int, named bool) {
	n, err := strconv.ParseUint(p.Text, 10, 31)
	return int(n), err == nil && !p.Hydra && int(n) < size
}

// Name returns the file of a pattern that is the same for all ranks.
func (p Pattern) Name(env []string, program string) string {
	return p.expand(names{env: env, program: program})
}

// names are what the fields stand for.
type names struct {
	env              []string
	program, host    string
	step, rank, node int
}

func (p Pattern) expand(n names) string {
	var name strings.Builder
	for _, part := range p.parts {
		name.WriteString(part.expand(n))
	}
	return name.String()
}

func (p part) expand(n names) string {
	const noArray = "4294967294" // Slurm's number for none
	padded := func(number string) string { return strings.Repeat("0", max(p.width-len(number), 0)) + number }
	job := func() string { return cmp.Or(environ.Get(n.env, "SLURM_JOB_ID"), strconv.Itoa(os.Getpid())) }
	index := func() string { return cmp.Or(environ.Get(n.env, "SLURM_ARRAY_TASK_ID"), noArray) }
	switch p.field {
	case rankField:
		return padded(strconv.Itoa(n.rank))
	case nodeField:
		return padded(strconv.Itoa(n.node))
	case hostField:
		return n.host
	case stepField:
		return padded(strconv.Itoa(n.step))
	case jobStepField:
		return padded(job()) + "." + strconv.Itoa(n.step)
	case worldField:
		return padded("0")
	case 'j':
		return padded(job())
	case 'A':
		return padded(cmp.Or(environ.Get(n.env, "SLURM_ARRAY_JOB_ID"), job()))
	case 'a':
		return padded(index())
	case 'b':
		return padded(index()[len(index())-1:])
	case 'u':
		return userName(n.env)
	case 'x':
		return cmp.Or(environ.Get(n.env, "SLURM_JOB_NAME"), filepath.Base(n.program))
	}
	return p.text
}

func userName(env []string) string {
	if name := cmp.Or(environ.Get(env, "SLURM_JOB_USER"), environ.Get(env, "USER")); name != "" {
		return name
	}
	if account, err := user.Current(); err == nil {
		return account.Username
	}
	return strconv.Itoa(os.Getuid())
}
