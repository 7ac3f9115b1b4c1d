package options

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	day         = 24 * time.Hour
	maxDuration = 10 * 365 * day
)

// ParseSeconds reads a decimal number of seconds.
func ParseSeconds(value string) (time.Duration, error) {
	seconds, err := time.ParseDuration(value + "s")
	if err != nil || strings.Trim(value, "0123456789.") != "" || seconds > maxDuration {
		return 0, fmt.Errorf("%.40q is not a number of seconds from 0 to %.0f", value, maxDuration.Seconds())
	}
	return seconds, nil
}

// ParseWait is ParseSeconds for a wait that cannot be skipped.
func ParseWait(value string) (time.Duration, error) {
	wait, err := ParseSeconds(value)
	if err == nil && wait == 0 {
		err = fmt.Errorf("%.40q is not a number of seconds above 0", value)
	}
	return wait, err
}

// ParseClock reads D:H:M:S, whose leading fields may be missing. omitted is the number of trailing fields that the
// form lacks: 0 for M:S, 1 for H:M.
func ParseClock(value string, omitted int) (total time.Duration, err error) {
	units := []time.Duration{time.Second, time.Minute, time.Hour, day}[omitted:]
	fields := strings.Split(value, ":")
	slices.Reverse(fields)
	for i, field := range fields {
		n, err := strconv.ParseUint(field, 10, 32)
		if err != nil || i >= len(units) || time.Duration(n) > (maxDuration-total)/units[i] {
			return 0, fmt.Errorf("%.40q is not a time such as 1:30:00, of at most %d days", value, maxDuration/day)
		}
		total += units[i] * time.Duration(int64(n))
	}
	return total, nil
}
