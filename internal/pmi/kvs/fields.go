package kvs

import "strconv"

// Fields holds a request's fields by name. PMI-1 and PMI-2 both send a list as fields with numbered names.
type Fields map[string]string

// Count returns a field as a number, or 0 if the field is missing or is not a number.
func (f Fields) Count(name string) int {
	count, err := strconv.Atoi(f[name])
	if err != nil {
		return 0
	}
	return count
}

// List returns the values of the fields named prefix and a number, from first up to the first number that is missing.
func (f Fields) List(prefix string, first int) (values []string) {
	for {
		value, found := f[prefix+strconv.Itoa(first+len(values))]
		if !found {
			return values
		}
		values = append(values, value)
	}
}

// Pairs joins a list of keys and a list of values, both numbered from 0.
func (f Fields) Pairs(keyPrefix, valuePrefix string) map[string]string {
	pairs := map[string]string{}
	for i, key := range f.List(keyPrefix, 0) {
		pairs[key] = f[valuePrefix+strconv.Itoa(i)]
	}
	return pairs
}
