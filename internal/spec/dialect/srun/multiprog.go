package srun

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/rank/program"
	opt "gorun/internal/spec/options"
	"gorun/internal/sys/userfile"
	"gorun/placement"
)

// takeRoles treats the command of a line with --multi-prog as a file of commands, and arguments to add to each.
func (f *flags) takeRoles() error {
	args := f.Command.Args
	switch {
	case len(f.Programs) > 1 && !f.OneCommand:
		return errors.New("--multi-prog names all of a job's programs, so no other can follow a colon")
	case len(args) == 0:
		return errors.New("--multi-prog needs a file in the place of the program")
	}
	roles, err := opt.ReadOnce(f.Files, args[0], readRoles)
	if err != nil {
		return fmt.Errorf("--multi-prog: %w", err)
	}
	named := 0
	for _, role := range roles {
		role.Words = slices.Concat(role.Words, lists.Map(args[1:], literal))
		f.Command.Roles = append(f.Command.Roles, role)
		for _, ranks := range role.Ranks {
			named = max(named, ranks.Last+1)
		}
	}
	f.Command.Args = program.ForRank(f.Command, 0).Args
	job := f.SlurmJob()
	counted := f.Ranks+f.PerNode+job.Tasks+job.TasksPerNode > 0 || f.Segment.Component.Part != nil
	if !counted && roles[len(roles)-1].Ranks != nil {
		f.Ranks = named
	}
	return nil
}

// readRoles reads the file of --multi-prog, whose lines are RANKS PROGRAM [ARG...].
func readRoles(path string) ([]program.Role, error) {
	return userfile.Parse(path, opt.MaxFileBytes, ParseRoles)
}

// ParseRoles reads the text of such a file.
func ParseRoles(path, text string) (roles []program.Role, err error) {
	lines := strings.Split(text, "\n")
	for i := 0; i < len(lines); i++ {
		line, number := strings.TrimLeft(lines[i], blanks), i+1
		if line == "" || line[0] == '#' {
			continue
		}
		parts := []string{line}
		for ; isContinued(lines[i]) && i+1 < len(lines); i++ {
			parts[len(parts)-1] = strings.TrimSuffix(parts[len(parts)-1], `\`)
			parts = append(parts, lines[i+1])
		}
		role, err := parseRole(strings.Join(parts, " "))
		switch {
		case len(roles) == opt.MaxPrograms:
			err = opt.ErrTooManyPrograms
		case len(roles) > 0 && roles[len(roles)-1].Ranks == nil:
			err = errors.New("the line for * must be the last")
		}
		if err != nil {
			return nil, fmt.Errorf("%s:%d: %w", path, number, err)
		}
		roles = append(roles, role)
	}
	if roles == nil {
		return nil, fmt.Errorf("%s names no program; a line is such as: 0-3 ./solver", path)
	}
	return roles, nil
}

const blanks = " \t\v\f"

// isContinued reports whether a line ends in a backslash that no other protects.
func isContinued(line string) bool { return (len(line)-len(strings.TrimRight(line, `\`)))%2 == 1 }

func parseRole(line string) (role program.Role, err error) {
	words, err := splitWords(line)
	if err != nil {
		return role, err
	}
	if len(words) < 2 || words[1] == "" {
		return role, errors.New("a program must follow the ranks")
	}
	if role.Words = words[1:]; words[0] == "*" {
		return role, nil
	}
	for item := range strings.SplitSeq(string(words[0]), ",") {
		from, to, isRange := strings.Cut(item, "-")
		if !isRange {
			to = from
		}
		first, err := opt.ParseNumber(from, 0, placement.MaxRanks-1)
		if err != nil {
			return role, fmt.Errorf("a line starts with ranks, such as 0,2-5 or *: %w", err)
		}
		last, err := opt.ParseNumber(to, first, placement.MaxRanks-1)
		if err != nil {
			return role, fmt.Errorf("the end of a range: %w", err)
		}
		role.Ranks = append(role.Ranks, program.Range{First: first, Last: last})
	}
	return role, nil
}

// splitWords cuts a line at blanks. As under srun, only single quotes and backslashes protect a character.
func splitWords(line string) (words []program.Word, err error) {
	for line = strings.TrimLeft(line, blanks); line != ""; line = strings.TrimLeft(line, blanks) {
		var word strings.Builder
		for line != "" && !strings.Contains(blanks, line[:1]) {
			var part program.Word
			switch {
			case line[0] == '\'':
				quoted, rest, closed := strings.Cut(line[1:], "'")
				if !closed {
					return nil, errors.New("a quote is not closed")
				}
				part, line = literal(quoted), rest
			case line[0] == '\\':
				end := min(2, len(line))
				part, line = literal(line[1:end]), line[end:]
			case strings.HasPrefix(line, "%t") || strings.HasPrefix(line, "%o"):
				part, line = program.Word(line[:2]), line[2:]
			default:
				part, line = literal(line[:1]), line[1:]
			}
			word.WriteString(string(part))
		}
		words = append(words, program.Word(word.String()))
	}
	return words, nil
}

// literal returns the word that is this text for every rank.
func literal(text string) program.Word { return program.Word(strings.ReplaceAll(text, "%", "%%")) }
