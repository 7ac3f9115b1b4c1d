// Package lists has the operations on slices that package slices lacks. Only Intern changes its argument.
package lists

import (
	"reflect"
	"slices"
)

// Map returns f of each item.
func Map[T, U any](items []T, f func(T) U) []U {
	results := slices.Grow([]U(nil), len(items)) // nil for no items
	for _, item := range items {
		results = append(results, f(item))
	}
	return results
}

// Filter returns the items for which keep is true.
func Filter[T any](items []T, keep func(T) bool) (kept []T) {
	for _, item := range items {
		if keep(item) {
			kept = append(kept, item)
		}
	}
	return kept
}

// Sum adds up f of each item.
func Sum[T any](items []T, f func(T) int) (sum int) {
	for _, item := range items {
		sum += f(item)
	}
	return sum
}

// AllSame reports whether all items have the same key.
func AllSame[T any, K comparable](items []T, key func(T) K) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return key(item) != key(items[0]) })
}

// GroupBy groups the items that have the same key. Groups and their items are in order of appearance.
func GroupBy[T any, K comparable](items []T, key func(T) K) (groups [][]T) {
	index := make(map[K]int, len(items))
	for _, item := range items {
		k := key(item)
		if _, seen := index[k]; !seen {
			index[k], groups = len(groups), append(groups, nil)
		}
		groups[index[k]] = append(groups[index[k]], item)
	}
	return groups
}

// Unique returns the items without repeats, in order of appearance.
func Unique[T comparable](items []T) []T {
	return Map(GroupBy(items, func(item T) T { return item }), func(group []T) T { return group[0] })
}

// Interleave returns the first item of each group, then the second of each, and so on.
func Interleave[T any](groups [][]T) (items []T) {
	for i := 0; len(groups) > 0; i++ {
		groups = Filter(groups, func(group []T) bool { return i < len(group) })
		items = append(items, Map(groups, func(group []T) T { return group[i] })...)
	}
	return items
}

// Intern returns the index of a value that equals this one. If none of the latest does, it adds this one.
func Intern[T any](distinct *[]T, value T) int {
	const latest = 16 // enough for the kinds of node in a cluster
	for i := max(len(*distinct)-latest, 0); i < len(*distinct); i++ {
		if reflect.DeepEqual((*distinct)[i], value) {
			return i
		}
	}
	*distinct = append(*distinct, value)
	return len(*distinct) - 1
}

// An ID is equal for two slices that are the same stretch of one array. It lets work on a long list that many share,
// and that nobody changes, be done once.
type ID[T any] struct {
	first  *T
	length int
}

// IDOf returns the ID of a slice. All empty slices have the same.
func IDOf[T any](items []T) ID[T] {
	if len(items) == 0 {
		return ID[T]{}
	}
	return ID[T]{&items[0], len(items)}
}

// A Memo holds the results of some work by all that the work depends on.
type Memo[K comparable, V any] map[K]V

// Get returns what work gave for the key, and calls it only if the key is new.
func (m Memo[K, V]) Get(key K, work func() V) V {
	value, known := m[key]
	if !known {
		value = work()
		m[key] = value
	}
	return value
}
