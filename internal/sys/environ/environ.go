// Package environ reads and edits lists of environment variables, each written NAME=VALUE.
// An edit returns a copy.
package environ

import (
	"slices"
	"strings"
)

// Name returns a variable's name.
func Name(variable string) string {
	name, _, _ := strings.Cut(variable, "=")
	return name
}

func named(variable, name string) bool {
	return len(variable) > len(name) && variable[len(name)] == '=' && variable[:len(name)] == name
}

// Lookup returns a variable's last value.
func Lookup(env []string, name string) (value string, set bool) {
	for _, variable := range slices.Backward(env) {
		if named(variable, name) {
			return variable[len(name)+1:], true
		}
	}
	return "", false
}

// Get returns a variable's last value, or "" if it is not set.
func Get(env []string, name string) string {
	value, _ := Lookup(env, name)
	return value
}

// Has reports whether a variable is set.
func Has(env []string, name string) bool {
	_, set := Lookup(env, name)
	return set
}

// StartsWith reports whether a variable has one of the prefixes. A prefix that ends in "=" matches a whole name.
func StartsWith(variable string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		// Each rank's whole environment passes here several times, and the first letter spares most comparisons.
		if prefix == "" || variable != "" && variable[0] == prefix[0] && strings.HasPrefix(variable, prefix) {
			return true
		}
	}
	return false
}

// Without removes the unwanted variables.
func Without(env []string, unwanted func(variable string) bool) []string {
	return slices.DeleteFunc(slices.Clone(env), unwanted)
}

// WithoutPrefixes removes the variables that have one of the prefixes.
func WithoutPrefixes(env []string, prefixes ...string) []string {
	return Without(env, func(variable string) bool { return StartsWith(variable, prefixes...) })
}

// Unset removes variables by name.
func Unset(env []string, names ...string) []string {
	return Without(env, func(variable string) bool {
		return slices.ContainsFunc(names, func(name string) bool { return named(variable, name) })
	})
}

// Set adds variables and removes any older values of them, since programs disagree on which of two values counts.
func Set(env []string, variables ...string) []string {
	names := make([]string, len(variables))
	for i, variable := range variables {
		names[i] = Name(variable)
	}
	return append(Unset(env, names...), variables...)
}

// Default adds each of the variables unless it is already set.
func Default(env []string, variables ...string) []string {
	return slices.Concat(env, Without(variables, func(variable string) bool { return Has(env, Name(variable)) }))
}
