// Package cpuset provides immutable sets of CPUs, NUMA nodes and GPUs.
//
// Most programs need only [CPUs], a set of the kernel's CPU ids such as an affinity mask. [Of] makes a set from ids,
// [Parse] reads Linux's list format, such as "0-3,8", and [Set.String] writes it. Sets are values: every operation
// returns a new set, and == compares two.
//
// The kernel's id of a CPU and its position in hardware order are both small integers, and mixing them up misplaces
// ranks. Here they are the different types [CPU] and [Index], so the compiler refuses the mix.
package cpuset

import (
	"bytes"
	"fmt"
	"iter"
	"math/bits"
	"slices"
)

// MaxID is the largest id that a set can hold. It allows for eight times the most CPUs that Linux supports.
const MaxID = 1<<16 - 1

type (
	// A CPU is the kernel's id of a hardware thread.
	CPU int
	// A NUMANode is the kernel's id of a NUMA node.
	NUMANode int
	// An Index is a position among a node's allowed cores or hardware threads, counted from 0 in hardware order.
	Index int
	// A GPU is the number that the vendor's runtime gives a device.
	GPU int
)

// ID is any kind of id that a set can hold.
type ID interface{ CPU | NUMANode | Index | GPU }

// A Set is an immutable set of ids. The zero value is the empty set. Sets can be compared with == and used as map keys.
type Set[T ID] struct {
	// bits is a bitmap, lowest id first. It has no zero byte at either end, so that equal sets are ==, and a few CPUs
	// of a large node cost as little as a few of a small node.
	bits string
	// start is the number of zero bytes that are left out before bits.
	start int
}

type (
	// CPUs is a set of hardware threads, such as an affinity mask.
	CPUs = Set[CPU]
	// NUMANodes is a set of NUMA nodes.
	NUMANodes = Set[NUMANode]
	// GPUs is a set of devices.
	GPUs = Set[GPU]
)

// Of returns the set of the given ids. It panics on an id outside 0 to MaxID.
func Of[T ID](ids ...T) Set[T] {
	if len(ids) == 0 {
		return Set[T]{}
	}
	least, most := slices.Min(ids), slices.Max(ids)
	for _, id := range []T{least, most} {
		if id < 0 || id > MaxID {
			panic(fmt.Sprintf("cpuset: id %d is outside 0-%d", id, MaxID))
		}
	}
	bitmap := make([]byte, most/8-least/8+1)
	for _, id := range ids {
		bitmap[id/8-least/8] |= 1 << (id % 8)
	}
	return Set[T]{string(bitmap), int(least / 8)}
}

// Empty reports whether the set holds no id.
func (s Set[T]) Empty() bool { return s.bits == "" }

// Len returns the number of ids in the set.
func (s Set[T]) Len() int {
	n := 0
	for i := range len(s.bits) {
		n += bits.OnesCount8(s.bits[i])
	}
	return n
}

// Has reports whether the set holds id.
func (s Set[T]) Has(id T) bool {
	i := int(id/8) - s.start
	return id >= 0 && i >= 0 && i < len(s.bits) && s.bits[i]&(1<<(id%8)) != 0
}

// All yields the ids in ascending order, which need not be hardware order.
func (s Set[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for i := range len(s.bits) {
			for b := s.bits[i]; b != 0; b &= b - 1 {
				if !yield(T((s.start+i)*8 + bits.TrailingZeros8(b))) {
					return
				}
			}
		}
	}
}

// Union returns the ids that are in either set.
func (s Set[T]) Union(other Set[T]) Set[T] { return Join(s, other) }

// Intersect returns the ids that are in both sets.
func (s Set[T]) Intersect(other Set[T]) Set[T] {
	if s.Within(other) {
		return s
	}
	ours, theirs, start := s.alignedWith(other)
	bitmap := []byte(ours)
	for i := range bitmap {
		bitmap[i] &= theirs[i]
	}
	return trimmed[T](bitmap, start)
}

// Minus returns the ids that are in s and not in other.
func (s Set[T]) Minus(other Set[T]) Set[T] {
	_, theirs, start := s.alignedWith(other)
	bitmap := []byte(s.bits)
	for i := range len(theirs) {
		bitmap[start-s.start+i] &^= theirs[i]
	}
	return trimmed[T](bitmap, s.start)
}

// Within reports whether every id of s is in other.
func (s Set[T]) Within(other Set[T]) bool {
	ours, theirs, _ := s.alignedWith(other)
	if len(ours) < len(s.bits) {
		return false
	}
	for i := range len(ours) {
		if ours[i]&^theirs[i] != 0 {
			return false
		}
	}
	return true
}

// Overlaps reports whether the sets have an id in common.
func (s Set[T]) Overlaps(other Set[T]) bool {
	ours, theirs, _ := s.alignedWith(other)
	for i := range len(ours) {
		if ours[i]&theirs[i] != 0 {
			return true
		}
	}
	return false
}

// Join returns the union of all the sets.
func Join[T ID](sets ...Set[T]) (all Set[T]) {
	start, end, parts := MaxID, 0, 0
	for _, s := range sets {
		if !s.Empty() {
			start, end = min(start, s.start), max(end, s.end())
			all = s
			parts++
		}
	}
	if parts < 2 {
		return all
	}
	bitmap := make([]byte, end-start)
	for _, s := range sets {
		for i := range len(s.bits) {
			bitmap[s.start-start+i] |= s.bits[i]
		}
	}
	return Set[T]{string(bitmap), start}
}

func (s Set[T]) end() int { return s.start + len(s.bits) }

// alignedWith returns each set's bytes in the range that both bitmaps cover, and the offset at which that range starts.
func (s Set[T]) alignedWith(other Set[T]) (ours, theirs string, start int) {
	start, end := max(s.start, other.start), min(s.end(), other.end())
	if start >= end {
		return "", "", 0
	}
	return s.bits[start-s.start : end-s.start], other.bits[start-other.start : end-other.start], start
}

// trimmed returns the set of a bitmap whose first start bytes, all zero, have been left out.
func trimmed[T ID](bitmap []byte, start int) Set[T] {
	rest := bytes.TrimLeft(bitmap, "\x00")
	if len(rest) == 0 {
		return Set[T]{}
	}
	return Set[T]{string(bytes.TrimRight(rest, "\x00")), start + len(bitmap) - len(rest)}
}
