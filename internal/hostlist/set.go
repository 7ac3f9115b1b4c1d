package hostlist

import (
	"cmp"
	"slices"
	"strings"

	"gorun/placement"
)

// A Set is a list of distinct hosts, in the order of their first mention. The zero value is empty.
type Set struct {
	Hosts []Entry
	ids   map[string]placement.NodeID
}

// Sum adds up the slots in the mentions of each host. A mention without a count is one slot, except that a host
// whose only mention has no count gets loneSlots. There, 0 stands for a slot per CPU.
func Sum(mentions []Entry, loneSlots int) *Set {
	s := new(Set)
	for _, mention := range mentions {
		repeated := s.Has(mention.Name)
		id := s.Add(mention.Name)
		host := &s.Hosts[id]
		if repeated {
			host.Slots = min(max(host.Slots, 1)+cmp.Or(mention.Slots, mention.MaxSlots, 1), placement.MaxRanks)
		} else {
			host.Slots = cmp.Or(mention.Slots, mention.MaxSlots, loneSlots)
		}
		if mention.MaxSlots > 0 {
			host.MaxSlots = max(mention.MaxSlots, host.Slots)
		}
	}
	return s
}

// Distinct returns each host once, with the slots of all its mentions.
func Distinct(mentions []Entry) []Entry { return Sum(mentions, 0).Hosts }

// Find returns the host of that name.
func (s *Set) Find(name string) (host Entry, found bool) {
	id, found := s.ids[name]
	if found {
		host = s.Hosts[id]
	}
	return host, found
}

// Has reports whether the set has a host of that name.
func (s *Set) Has(name string) bool {
	_, found := s.ids[name]
	return found
}

// Add returns a host's place in the set. A new host is added with no slots.
func (s *Set) Add(name string) placement.NodeID {
	if s.ids == nil {
		s.ids = map[string]placement.NodeID{}
	}
	id, known := s.ids[name]
	if !known {
		id = placement.NodeID(len(s.Hosts))
		s.ids[name], s.Hosts = id, append(s.Hosts, Entry{Name: name})
	}
	return id
}

// TotalSlots adds up the hosts' slots.
func TotalSlots(hosts []Entry) (slots int) {
	for _, host := range hosts {
		slots += host.Slots
	}
	return slots
}

// Places maps each host's name to the index of its first mention. It also maps the name without its domain, as
// machinefiles often have it, unless that is another host's full name.
func Places(hosts []Entry) map[string]int {
	places := map[string]int{}
	for place, host := range slices.Backward(hosts) {
		places[ShortName(host.Name)] = place
	}
	for place, host := range slices.Backward(hosts) {
		places[host.Name] = place
	}
	return places
}

// ShortName returns a host's name without its domain.
func ShortName(name string) string {
	short, _, _ := strings.Cut(name, ".")
	return short
}
