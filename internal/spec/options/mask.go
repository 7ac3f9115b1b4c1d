package options

import (
	"errors"
	"fmt"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"gorun/placement"
	"gorun/placement/cpuset"
)

// ParseHexMask reads a set of ids from a mask in hexadecimal, with or without 0x.
func ParseHexMask[ID cpuset.ID](text string) (cpuset.Set[ID], error) {
	digits := strings.TrimPrefix(text, "0x")
	if 4*len(digits) > cpuset.MaxID+1 {
		return cpuset.Set[ID]{}, fmt.Errorf("a mask is past the limit of %d bits", cpuset.MaxID+1)
	}
	bits, ok := new(big.Int).SetString(digits, 16)
	if !ok || bits.Sign() < 0 {
		return cpuset.Set[ID]{}, fmt.Errorf("%.40q is not a mask in hexadecimal", text)
	}
	var ids []ID
	for id := range bits.BitLen() {
		if bits.Bit(id) == 1 {
			ids = append(ids, ID(id))
		}
	}
	if ids == nil {
		return cpuset.Set[ID]{}, errors.New("a mask of 0 names nothing")
	}
	return cpuset.Of(ids...), nil
}

// ParseIDs reads a set of ids such as 0,2-3, which may not be empty.
func ParseIDs[ID cpuset.ID](list string) (cpuset.Set[ID], error) {
	ids, err := cpuset.Parse[ID](list)
	if err == nil && ids.Empty() {
		err = ErrEmpty
	}
	return ids, err
}

// ParseKernelID reads one id, in decimal or after 0x in hexadecimal, as a set.
func ParseKernelID[ID cpuset.ID](text string) (cpuset.Set[ID], error) {
	digits, base := text, 10
	if hex, isHex := strings.CutPrefix(text, "0x"); isHex {
		digits, base = hex, 16
	}
	id, err := strconv.ParseUint(digits, base, 32)
	if err != nil || id > cpuset.MaxID {
		return cpuset.Set[ID]{}, fmt.Errorf("%.40q is not a kernel id from 0 to %d", text, cpuset.MaxID)
	}
	return cpuset.Of(ID(id)), nil
}

// ListSyntax is how a launcher writes a list that has a mask for each rank of a node.
type ListSyntax struct {
	// Separator stands between the entries. Repeat, if the launcher has one, stands between an entry and the number
	// of ranks that get it, as * does in 0x3*2.
	Separator, Repeat string
}

// StarredList is the syntax of lists such as 0*4,1*4.
var StarredList = ListSyntax{Separator: ",", Repeat: "*"}

// ParseMaskList reads a list that has a mask for each rank of a node. parse reads one mask.
func ParseMaskList[Mask any](list string, syntax ListSyntax, parse func(string) (Mask, error)) ([]Mask, error) {
	var masks []Mask
	for entry := range strings.SplitSeq(list, syntax.Separator) {
		count, repeated := "", false
		if syntax.Repeat != "" {
			entry, count, repeated = strings.Cut(entry, syntax.Repeat)
		}
		mask, err := parse(entry)
		times := 1
		if err == nil && repeated {
			times, err = ParseNumber(count, 1, placement.MaxRanksPerNode)
		}
		if err != nil {
			return nil, err
		}
		if len(masks)+times > placement.MaxRanksPerNode {
			return nil, fmt.Errorf("the list is past the limit of %d entries", placement.MaxRanksPerNode)
		}
		masks = append(masks, slices.Repeat([]Mask{mask}, times)...)
	}
	return masks, nil
}
