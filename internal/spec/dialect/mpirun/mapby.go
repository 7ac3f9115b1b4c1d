package mpirun

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// mapping is what --map-by said.
type mapping struct {
	// object is blank if only modifiers were given.
	object    placement.Level
	perObject int // the N of ppr:N:OBJECT
	pe        int
	unit      placement.Level
	// byNode tells node from slot, whose object is the same.
	byNode, span, sequential bool
	// nearCard is Open MPI 4's dist, whose object is the NUMA node.
	nearCard bool
	// onlyModifiers says that --map-by was given, but named nothing to map by.
	onlyModifiers bool
}

// choosesCPUs reports whether the mapping says where ranks go inside a node.
func (m *mapping) choosesCPUs() bool {
	return m.pe > 0 || m.object != "" && m.object != placement.Machine
}

// spreadsRanks reports whether the mapping shares ranks among hosts in another way than by filling their slots.
func (m *mapping) spreadsRanks() bool { return m.byNode || m.span || m.sequential || m.perObject > 0 }

// objects are mpirun's names for the levels.
var objects = map[string]placement.Level{
	"hwthread": placement.HWThread,
	"core":     placement.Core,
	"l1cache":  placement.L1Cache,
	"l2cache":  placement.L2Cache,
	"l3cache":  placement.L3Cache,
	"numa":     placement.NUMA,
	"package":  placement.Package,
	"socket":   placement.Package,
	"node":     placement.Machine,
	"slot":     placement.Machine,
}

func (f *flags) setMapBy(values ...string) error {
	if first, rest, _ := strings.Cut(values[0], ":"); inFull(strings.ToLower(first), mapByWords) == "rankfile" {
		return f.mapByRankfile(rest)
	}
	words := policyWords(values[0])
	if len(words) == 0 {
		return opt.ErrEmpty
	}
	f.mapping = mapping{}
	modifiers, err := f.mapping.readObject(words)
	if err != nil {
		return err
	}
	for _, modifier := range modifiers {
		if err := f.modifyMapping(modifier); err != nil {
			return err
		}
	}
	return nil
}

// mapByRankfile reads file=PATH and the modifiers around it. The path may hold colons.
func (f *flags) mapByRankfile(qualifiers string) error {
	var path []string
	for word := range strings.SplitSeq(qualifiers, ":") {
		name, value, hasValue := strings.Cut(word, "=")
		name = strings.ToLower(name)
		switch {
		case path == nil && hasValue && inFull(name, []string{"file"}) == "file":
			path = []string{value}
		case path != nil && !slices.Contains(mapModifiers, inFull(name, mapModifiers)):
			path = append(path, word)
		case word != "":
			if err := f.modifyMapping(strings.ToLower(word)); err != nil {
				return err
			}
		}
	}
	if path == nil {
		return errors.New("the form is rankfile:file=PATH")
	}
	return f.Set("rankfile", strings.Join(path, ":"))
}

// policyWords splits a policy at its colons and, as Open MPI 4 spells
// modifiers, at its commas, but keeps a CPU list whole.
func policyWords(policy string) []string {
	policy = strings.ToLower(strings.TrimSpace(policy))
	var words []string
	start := 0
	for i, r := range policy {
		word, rest := policy[start:i], policy[i+1:]
		inList := strings.HasPrefix(word, "pe-") && rest != "" && '0' <= rest[0] && rest[0] <= '9'
		if r == ':' && word != "pe-list=os" || r == ',' && !inList {
			words, start = append(words, word), i+1
		}
	}
	if start < len(policy) {
		words = append(words, policy[start:])
	}
	return words
}

// readObject reads what is mapped by, and returns the modifiers after it.
func (m *mapping) readObject(words []string) (modifiers []string, err error) {
	words[0] = inFull(words[0], mapByWords)
	switch {
	case words[0] == "":
		m.onlyModifiers = true
		return words[1:], nil
	case words[0] == "dist":
		m.object, m.nearCard = placement.NUMA, true
		return words[1:], nil
	case strings.Contains(words[0], "="):
		return words, nil
	case words[0] == "seq":
		m.sequential = true
		return words[1:], nil
	case words[0] == "ppr":
		if len(words) < 3 {
			return nil, errors.New("the form is ppr:N:OBJECT, such as ppr:2:package")
		}
		if m.perObject, err = opt.ParseNumber(words[1], 1, placement.MaxRanksPerNode); err != nil {
			return nil, err
		}
		words = words[2:]
		words[0] = inFull(words[0], objectWords)
	}
	m.object, err = opt.Keyword(words[0], objects)
	m.byNode = words[0] == "node"
	return words[1:], err
}

func (f *flags) modifyMapping(modifier string) (err error) {
	m := &f.mapping
	modifier = modifierInFull(modifier)
	switch name, value, _ := strings.Cut(modifier, "="); {
	case name == "pe":
		if m.pe, err = opt.ParseNumber(value, 1, opt.MaxCPUs); err != nil {
			return fmt.Errorf("pe: %w", err)
		}
	case name == "pe-list":
		err = f.Set("cpu-set", value)
	case modifier == "ordered":
		f.OrderedCPUs = true
	case modifier == "span":
		m.span = true
	case modifier == "hwtcpus":
		m.unit = placement.HWThread
	case modifier == "corecpus":
		m.unit = placement.Core
	case modifier == "oversubscribe" || modifier == "nooversubscribe" || modifier == "nolocal":
		err = f.Set(modifier)
	case modifier == "display":
		err = f.Set("display-map")
	case modifier == "noinherit": // a spawned job never takes its parent's mapping
	default:
		return fmt.Errorf("%.40q is not pe=N, pe-list=LIST, ordered, span, hwtcpus, corecpus, nolocal, "+
			"oversubscribe or nooversubscribe", modifier)
	}
	return err
}

// mapByTopics returns what a value of --map-by counts.
func mapByTopics(policy string) (topics opt.Topic) {
	if strings.Contains(strings.ToLower(policy), "pe=") {
		topics |= opt.CPUCount
	}
	if slices.Contains(policyWords(policy), "ppr") {
		topics |= opt.RanksPerObject
	}
	return topics
}

// mapByOverrides reports whether the modifiers of a --map-by override another option.
func mapByOverrides(values []string, weaker *opt.Option) bool {
	return mapByTopics(values[0])&opt.CPUCount != 0 && cpuCountOverrides(values, weaker) ||
		weaker.Name == "oversubscribe" && hasModifier(values[0], "nooversubscribe")
}

// cpuCountOverrides reports whether a count of CPUs overrides another option. Such a count is a binding too.
func cpuCountOverrides(_ []string, weaker *opt.Option) bool {
	return weaker.Name == "cpus-per-proc" || strings.HasPrefix(weaker.Name, "bind-to")
}
