package cpuset

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// ParseList reads a list in Linux's format, such as "8,0-3", and returns the ids in the order in which they are
// written. An id that is written more than once is returned only the first time.
func ParseList[T ID](list string) ([]T, error) {
	if strings.TrimSpace(list) == "" {
		return nil, nil
	}
	var ids []T
	if !strings.Contains(list, ",") { // a single range cannot repeat an id
		first, last, err := parseRange(list)
		for id := first; err == nil && id <= last; id++ {
			ids = append(ids, T(id))
		}
		return ids, err
	}
	// For an id that has been seen, skip holds a later id before which all have been seen too. So a long list of wide
	// ranges that repeat each other takes time in proportion to its text.
	skip := map[int]int{}
	for item := range strings.SplitSeq(list, ",") {
		first, last, err := parseRange(item)
		if err != nil {
			return nil, err
		}
		for id := first; id <= last; {
			next, seen := skip[id]
			if !seen {
				ids, next = append(ids, T(id)), id+1
			}
			skip[id] = max(next, last+1)
			id = next
		}
	}
	return ids, nil
}

// Parse reads a set in Linux's list format, such as "0-3,8".
func Parse[T ID](list string) (Set[T], error) {
	ids, err := ParseList[T](list)
	return Of(ids...), err
}

func parseRange(item string) (first, last int, err error) {
	item = strings.TrimSpace(item)
	from, to, isRange := strings.Cut(item, "-")
	if !isRange {
		to = from
	}
	low, lowErr := strconv.ParseUint(from, 10, 32)
	high, highErr := strconv.ParseUint(to, 10, 32)
	switch {
	case errors.Is(lowErr, strconv.ErrSyntax) || errors.Is(highErr, strconv.ErrSyntax):
		return 0, 0, fmt.Errorf("%.40q is not a number or a range such as 0-3", item)
	case max(low, high) > MaxID: // ParseUint returns its largest value for a number out of range
		return 0, 0, fmt.Errorf("%.40s is past the largest id, %d", item, MaxID)
	case low > high:
		return 0, 0, fmt.Errorf("the range %s is reversed; write %d-%d", item, high, low)
	}
	return int(low), int(high), nil
}

// String returns the set in Linux's list format, such as "0-3,8".
func (s Set[T]) String() string {
	var text []byte
	first, last := T(-1), T(-2)
	endRange := func() {
		if last > first {
			text = strconv.AppendInt(append(text, '-'), int64(last), 10)
		}
	}
	for id := range s.All() {
		if id != last+1 {
			endRange()
			if len(text) > 0 {
				text = append(text, ',')
			}
			first, text = id, strconv.AppendInt(text, int64(id), 10)
		}
		last = id
	}
	endRange()
	return string(text)
}

// MarshalText returns the set in Linux's list format.
func (s Set[T]) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads Linux's list format.
func (s *Set[T]) UnmarshalText(text []byte) (err error) {
	*s, err = Parse[T](string(text))
	return err
}

// MarshalBinary returns the set as a bitmap, lowest id first.
func (s Set[T]) MarshalBinary() ([]byte, error) {
	return append(make([]byte, s.start, s.end()), s.bits...), nil
}

// UnmarshalBinary reads what MarshalBinary wrote.
func (s *Set[T]) UnmarshalBinary(bitmap []byte) error {
	if len(bitmap) > MaxID/8+1 {
		return fmt.Errorf("a bitmap of %d bytes goes past the largest id, %d", len(bitmap), MaxID)
	}
	*s = trimmed[T](bitmap, 0)
	return nil
}
