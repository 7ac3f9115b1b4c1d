package hydra

import (
	"cmp"
	"errors"
	"strings"

	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// choice is a value of -bind-to or -map-by.
type choice struct {
	// kind is none, rr, user or an object's name. It is empty if the flag is not used.
	kind  string
	level placement.Level
	count int
	masks []cpuset.CPUs
}

var objects = map[string]placement.Level{
	"hwthread": placement.HWThread, "core": placement.Core,
	"l1cache": placement.L1Cache, "l1dcache": placement.L1Cache, "l1ucache": placement.L1Cache,
	"l2cache": placement.L2Cache, "l2dcache": placement.L2Cache, "l2ucache": placement.L2Cache,
	"l3cache": placement.L3Cache, "l3dcache": placement.L3Cache, "l3ucache": placement.L3Cache,
	"numa": placement.NUMA, "numanode": placement.NUMA, "socket": placement.Package, "package": placement.Package,
	"machine": placement.Machine, "board": placement.Machine,
}

func split(value string) (kind, detail string) {
	kind, detail, _ = strings.Cut(strings.ToLower(strings.TrimSpace(value)), ":")
	return kind, detail
}

// takes reports whether hydra takes a setting of mpirun's for placement.
func takes(s opt.Setting) bool {
	if !opt.Named("bind-to", "map-by")(s) {
		return false
	}
	kind, detail := split(s.Values[0])
	if kind == "none" || kind == "rr" {
		return detail == ""
	}
	return kind == "user" || objects[kind] != "" && strings.Trim(detail, "0123456789") == ""
}

// onlyHydraTakes reports whether a setting is a -bind-to or -map-by whose value mpirun lacks.
func onlyHydraTakes(s opt.Setting) bool {
	if !takes(s) {
		return false
	}
	kind, detail := split(s.Values[0])
	return kind == "rr" || kind == "user" || detail != ""
}

// Readings returns hydra's meanings for the options that it shares with mpirun.
func (f *flags) Readings() map[string]opt.Setter {
	return map[string]opt.Setter{
		"bind-to": opt.Store(&f.binding, parseBinding), "map-by": opt.Store(&f.mapping, parseMapping),
	}
}

func parseBinding(value string) (c choice, err error) {
	switch kind, detail := split(value); {
	case kind == "user":
		c.masks, err = parseUserMasks(detail)
		c.kind = kind
	case detail == "" && (kind == "none" || kind == "rr"):
		c.kind = kind
	default:
		return parseObjects(kind, detail)
	}
	return c, err
}

func parseMapping(value string) (choice, error) {
	kind, detail := split(value)
	if kind == "rr" || kind == "user" {
		return choice{}, errors.New("hydra takes rr and user: only after -bind-to")
	}
	return parseObjects(kind, detail)
}

func parseObjects(name, count string) (c choice, err error) {
	c.kind = name
	if c.level, err = opt.Keyword(name, objects); err != nil {
		return c, err
	}
	c.count, err = opt.ParseNumber(cmp.Or(count, "1"), 1, opt.MaxCPUs)
	return c, err
}

// parseUserMasks reads a mask for each rank of a node, such as 0+2,4-7,8x2, where xN repeats one.
func parseUserMasks(list string) ([]cpuset.CPUs, error) {
	syntax := opt.ListSyntax{Separator: ",", Repeat: "x"}
	return opt.ParseMaskList(strings.TrimSuffix(list, ","), syntax, func(ids string) (cpuset.CPUs, error) {
		mask, err := cpuset.Parse[cpuset.CPU](strings.ReplaceAll(ids, "+", ","))
		if err == nil && mask.Empty() {
			err = errors.New("each rank needs kernel ids, as in user:0+1,2+3")
		}
		return mask, err
	})
}

// choosesCPUs reports whether the flags say anything of CPUs.
func (f *flags) choosesCPUs() bool { return f.binding.kind != "" || f.mapping.kind != "" }

// Place translates -bind-to and -map-by, which these flags hold only in a job that hydra's rules place.
func (f *flags) Place(policy *placement.Policy) bool {
	if !f.choosesCPUs() {
		return false
	}
	*policy = placement.Policy{Sharing: placement.FillNodes, PerNode: f.PerNode, Unit: f.Unit}
	b, m := f.binding, f.mapping
	if b.kind == "" && m.kind != "" {
		f.Warn("hydra's -map-by binds no rank by itself, so the ranks are unbound; add -bind-to %s:%d", m.kind, m.count)
	}
	switch b.kind {
	case "", "none":
		policy.Layout, policy.Bind = placement.RoundRobin{Over: placement.Machine}, placement.BindNever
	case "rr":
		policy.Layout, policy.Unit = placement.Consecutive{}, placement.HWThread
	case "user":
		policy.Layout, policy.Bind = placement.Masks{List: b.masks, Once: true}, placement.BindAlways
	default:
		if m.kind == "" {
			m = b
		}
		if b.level == placement.HWThread {
			policy.Unit = placement.HWThread
		}
		policy.Layout = placement.Strided{Over: m.level, Stride: m.count, Of: b.level, Width: b.count}
		policy.Bind = placement.BindAlways
	}
	return true
}
