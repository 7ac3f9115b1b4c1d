package hostlist

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"gorun/internal/sys/userfile"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// maxListedCPUs bounds the CPUs in a rankfile's distinct slot lists, which ranges make far larger than their text.
const maxListedCPUs = 1 << 22

// Pin is where a rankfile puts one rank.
type Pin struct {
	Host string
	// Relative is the host's place among the job's hosts, from 0. It is used if Host is blank.
	Relative int
	// Locations may be shared between pins.
	Locations []placement.Location
}

// ReadRankfile reads lines such as "rank 0=a slot=1:0-2", and returns a pin for each rank, by rank.
func ReadRankfile(path string) ([]Pin, error) {
	return userfile.Parse(path, maxFileBytes, parseRankfile)
}

// ByKernelIDs returns the pins with their numbers read as kernel ids. It leaves alone those that have been read so.
func ByKernelIDs(pins []Pin) ([]Pin, error) {
	pins = slices.Clone(pins)
	converted := map[*placement.Location][]placement.Location{} // since pins share their lists
	for rank, pin := range pins {
		first := &pin.Locations[0]
		if !first.KernelCPUs.Empty() {
			continue
		}
		if converted[first] == nil {
			var ids []cpuset.CPU
			for _, at := range pin.Locations {
				if at.In != placement.Machine || at.CPUs == nil {
					return nil, fmt.Errorf("rank %d of the rankfile has a package or a *, "+
						"but a rankfile of kernel ids lists only CPUs", rank)
				}
				for _, number := range at.CPUs {
					ids = append(ids, cpuset.CPU(number))
				}
			}
			converted[first] = []placement.Location{{KernelCPUs: cpuset.Of(ids...)}}
		}
		pins[rank].Locations = converted[first]
	}
	return pins, nil
}

// rankfile is what has been read so far.
type rankfile struct {
	// pins is nil while the text is only checked.
	pins []Pin
	// lines has the line of each rank, or 0.
	lines  []int32
	names  nameSet
	slots  map[string][]placement.Location
	listed int
}

// parseRankfile reads the text twice, so that a bad one is refused before it takes much memory.
func parseRankfile(path, text string) ([]Pin, error) {
	r := rankfile{names: nameSet{}, slots: map[string][]placement.Location{}}
	if err := eachLine(path, text, r.addLine); err != nil {
		return nil, err
	}
	if len(r.lines) == 0 {
		return nil, fmt.Errorf("%s names no rank", path)
	}
	if rank := slices.Index(r.lines, 0); rank >= 0 {
		return nil, fmt.Errorf("%s has no line for rank %d; ranks count from 0 without gaps", path, rank)
	}
	r.pins = make([]Pin, len(r.lines))
	clear(r.lines)
	err := eachLine(path, text, r.addLine)
	return r.pins, err
}

var errRankLine = errors.New("the form of a line is rank N=HOST slot=LIST, such as rank 0=node1 slot=1:0-2")

func (r *rankfile) addLine(line int, words []string) error {
	if len(words) < 3 || !strings.EqualFold(words[0], "rank") {
		return errRankLine
	}
	rankText, host, _ := strings.Cut(words[1], "=")
	key, slots, _ := strings.Cut(strings.ToLower(strings.Join(words[2:], " ")), "=")
	if key != "slot" && key != "slots" {
		return errRankLine
	}
	rank, err := number(rankText, 0, placement.MaxRanks-1)
	if err != nil {
		return fmt.Errorf("rank %w", err)
	}
	r.lines = append(r.lines, make([]int32, max(rank+1-len(r.lines), 0))...)
	if earlier := r.lines[rank]; earlier > 0 {
		return fmt.Errorf("rank %d is already placed on line %d", rank, earlier)
	}
	var pin Pin
	if relative, ok := strings.CutPrefix(strings.ToLower(host), "+n"); ok {
		pin.Relative, err = number(relative, 0, placement.MaxNodes-1)
	} else {
		pin.Host, err = r.names.add(host)
	}
	if err != nil {
		return fmt.Errorf("the host of rank %d: %w", rank, err)
	}
	if r.slots[slots] == nil {
		if r.slots[slots], err = r.parseSlots(slots); err != nil {
			return fmt.Errorf("slot=%.40s: %w", slots, err)
		}
	}
	pin.Locations = r.slots[slots]
	r.lines[rank] = int32(line)
	if r.pins != nil {
		r.pins[rank] = pin
	}
	return nil
}

// parseSlots reads "0:0-1,3,1:*". A package's number applies to the cores after it, up to the next package or a
// semicolon.
func (r *rankfile) parseSlots(text string) (locations []placement.Location, err error) {
	for group := range strings.SplitSeq(text, ";") {
		location, start := placement.Location{In: placement.Machine}, len(locations)
		for item := range strings.SplitSeq(group, ",") {
			if before, after, named := strings.Cut(item, ":"); named {
				pkg, err := number(before, 0, cpuset.MaxID)
				if err != nil {
					return nil, fmt.Errorf("package %w", err)
				}
				location.In, location.Object, item = placement.Package, cpuset.Index(pkg), after
			}
			if location.CPUs, err = r.parseCPUs(item); err != nil {
				return nil, err
			}
			last := len(locations) - 1
			continues := last >= start && locations[last].In == location.In && locations[last].Object == location.Object
			if continues && locations[last].CPUs != nil && location.CPUs != nil {
				locations[last].CPUs = append(locations[last].CPUs, location.CPUs...)
			} else {
				locations = append(locations, location)
			}
		}
	}
	return locations, nil
}

func (r *rankfile) parseCPUs(item string) ([]cpuset.Index, error) {
	cpus, err := cpuset.ParseList[cpuset.Index](item)
	r.listed += max(len(cpus), 1)
	switch {
	case r.listed > maxListedCPUs:
		return nil, fmt.Errorf("the file lists CPUs past the limit of %d", maxListedCPUs)
	case strings.TrimSpace(item) == "*":
		return nil, nil
	case err == nil && len(cpus) == 0:
		return nil, errors.New("a CPU number is missing")
	}
	return cpus, err
}
