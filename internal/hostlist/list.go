// Package hostlist reads host lists, hostfiles and rankfiles. Every name that it
// returns is safe to hand to ssh or srun as an argument.
package hostlist

import (
	"errors"
	"fmt"
	"iter"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"gorun/internal/lazy"
	"gorun/placement"
)

// maxNameBytes is the longest name that DNS has room for.
const maxNameBytes = 255

// Entry is one mention of a host. A count that was not given is 0.
type Entry struct {
	Name     string
	Slots    int
	MaxSlots int
	// MPICH is set for a line of a hostfile in MPICH's form, NAME:N.
	MPICH bool
}

// ParseList reads a list such as "a:4,b,a" or "n[01-03,7]". It returns an entry for each mention, in order.
func ParseList(text string) ([]Entry, error) {
	return gather(func(m *mentions) error { return m.addList(text) })
}

// A ListReader lets programs that give the same lists share the work of reading them, and the entries. It holds the
// latest Lists that began with each text.
type ListReader map[string]*Lists

// Lists gathers the lists of a repeated flag. The limits hold for their sum.
type Lists struct {
	reader ListReader
	texts  []string
	// checked is nil as long as the texts repeat those of earlier Lists.
	checked *mentions
	entries []Entry
}

// New returns empty Lists.
func (r ListReader) New() *Lists { return &Lists{reader: r} }

// Add checks one more list.
func (l *Lists) Add(text string) error {
	l.texts = append(l.texts, text)
	if l.checked != nil {
		return l.checked.addList(text)
	}
	last := len(l.texts) - 1
	if earlier := l.reader[l.texts[0]]; earlier != nil && last < len(earlier.texts) && earlier.texts[last] == text {
		return nil
	}
	l.checked = newMentions()
	return l.read(l.checked)
}

func (l *Lists) read(m *mentions) error {
	for _, text := range l.texts {
		if err := m.addList(text); err != nil {
			return err
		}
	}
	return nil
}

// Entries returns what ParseList would for all the lists, or nil if there are none. The caller must not change them.
func (l *Lists) Entries() (_ []Entry, err error) {
	if l.texts == nil {
		return nil, nil
	}
	switch earlier := l.reader[l.texts[0]]; {
	case l.checked != nil:
		l.entries, err = l.checked.keep(l.read)
	case len(earlier.texts) == len(l.texts):
		return earlier.entries, nil
	default:
		l.entries, err = gather(l.read)
	}
	l.checked, l.reader[l.texts[0]] = nil, l
	return l.entries, err
}

func (m *mentions) addList(text string) error {
	for item := range splitList(text) {
		entry, err := cutSlots(strings.TrimSpace(item))
		if err == nil {
			err = m.add(entry)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// splitList splits at the commas outside brackets. It ignores a final comma, which scripts leave when they join names.
func splitList(text string) iter.Seq[string] {
	text = strings.TrimSuffix(text, ",")
	return func(yield func(string) bool) {
		start, inBrackets := 0, false
		for i, r := range text {
			switch {
			case r == '[' || r == ']':
				inBrackets = r == '['
			case r == ',' && !inBrackets:
				if !yield(text[start:i]) {
					return
				}
				start = i + 1
			}
		}
		yield(text[start:])
	}
}

// cutSlots splits "host:4" into an entry whose Name is still a pattern. An IPv6 address needs brackets to take a count.
func cutSlots(item string) (Entry, error) {
	colon := strings.LastIndexByte(item, ':')
	if _, isAddress := address(item); colon < 0 || strings.HasSuffix(item, "]") || isAddress {
		return Entry{Name: item}, nil
	}
	slots, err := number(item[colon+1:], 1, placement.MaxRanks)
	if err != nil {
		return Entry{}, fmt.Errorf("the slots of %.60q: %w", item[:colon], err)
	}
	return Entry{Name: item[:colon], Slots: slots}, nil
}

func number(text string, least, most int) (int, error) {
	n, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%.40q is not a number from %d to %d", text, least, most)
	}
	return n, nil
}

var (
	plainName = lazy.Regexp(`^(\w[\w.-]*@)?\w[\w.-]*$`)
	ipv6Name  = lazy.Regexp(`^(\w[\w.-]*@)?\[?([[:xdigit:]]*:[[:xdigit:]:.]*(?:%[\w.-]+)?)\]?$`)
)

// address returns an IPv6 literal, with any user but without brackets.
func address(text string) (name string, ok bool) {
	if strings.Count(text, ":") < 2 {
		return "", false
	}
	match := ipv6Name().FindStringSubmatch(text)
	if match == nil {
		return "", false
	}
	_, err := netip.ParseAddr(match[2])
	return match[1] + match[2], err == nil
}

// hostName accepts only what neither a shell nor an option parser gives a meaning.
func hostName(text string) (string, error) {
	switch {
	case text == "":
		return "", errors.New("a host's name is empty")
	case len(text) > maxNameBytes:
		return "", fmt.Errorf("the host name %.40q... is past the limit of %d characters", text, maxNameBytes)
	case plainName().MatchString(text):
		return text, nil
	}
	if name, ok := address(text); ok {
		return name, nil
	}
	return "", fmt.Errorf("%.60q is not a host name: use letters and digits, with '.', '_' or '-' after the first",
		text)
}

// mentions gathers entries within the limits.
type mentions struct {
	count int
	// entries is nil while the text is only checked.
	entries []Entry
	names   nameSet
	// checked holds patterns whose names are all in names.
	checked map[string]bool
	buffer  []byte
}

func newMentions() *mentions {
	return &mentions{names: nameSet{}, checked: map[string]bool{}, buffer: make([]byte, 0, maxNameBytes)}
}

// gather calls read twice: to check the text, which takes little memory, and then to keep its entries.
func gather(read func(*mentions) error) ([]Entry, error) {
	m := newMentions()
	if err := read(m); err != nil {
		return nil, err
	}
	return m.keep(read)
}

// keep reads again what has been checked, and returns its entries.
func (m *mentions) keep(read func(*mentions) error) ([]Entry, error) {
	m.entries, m.count = make([]Entry, 0, m.count), 0
	err := read(m)
	return m.entries, err
}

// add takes a copy of entry for each name that its pattern stands for.
func (m *mentions) add(entry Entry) (err error) {
	text, names := entry.Name, 1
	var p pattern
	if isPattern(text) {
		if p, names, err = parsePattern(text); err != nil {
			return err
		}
	}
	m.count += names
	switch {
	case m.count > placement.MaxRanks:
		return fmt.Errorf("hosts are mentioned past the limit of %d times", placement.MaxRanks)
	case p == nil:
		return m.addName(entry, append(m.buffer, text...))
	case m.entries == nil && m.checked[text]:
		return nil
	case len(m.checked) < placement.MaxNodes:
		m.checked[text] = true
	}
	return p.expand(m.buffer, func(name []byte) error { return m.addName(entry, name) })
}

func (m *mentions) addName(entry Entry, text []byte) (err error) {
	entry.Name = m.names[string(text)] // this copies nothing
	if entry.Name == "" {
		entry.Name, err = m.names.add(string(text))
	}
	if m.entries != nil {
		m.entries = append(m.entries, entry)
	}
	return err
}

// nameSet maps hosts as written to their checked names, so that each is checked once.
type nameSet map[string]string

func (s nameSet) add(text string) (string, error) {
	if name, known := s[text]; known {
		return name, nil
	}
	if len(s) == placement.MaxNodes {
		return "", errTooManyHosts
	}
	name, err := hostName(text)
	if err != nil {
		return "", err
	}
	s[text] = name
	return name, nil
}

var errTooManyHosts = fmt.Errorf("the hosts are past the limit of %d", placement.MaxNodes)

// CheckName refuses a name that ssh or srun could take for anything but one host.
func CheckName(name string) error {
	_, err := hostName(name)
	return err
}

// IsLocal reports whether a host is the machine that calls itself self. No name is looked up.
func IsLocal(host, self string) bool {
	host, self = strings.ToLower(host), strings.ToLower(self)
	return slices.Contains([]string{"localhost", "127.0.0.1", "::1", self}, host) ||
		strings.HasPrefix(host, self+".") || strings.HasPrefix(self, host+".")
}

// DefaultSSH returns the ssh command to use if the user names none. It must not ask questions, since many logins run at
// once, and must not allocate a terminal, which would alter the bytes that pass through.
func DefaultSSH() []string { return []string{"ssh", "-T", "-x", "-o", "BatchMode=yes"} }
