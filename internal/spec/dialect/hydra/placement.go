package hydra

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	opt "gorun/internal/spec/options"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// choice is a value of -bind-to or -map-by.
type choice struct {
	// kind is none, rr, user, or the name of an object or a device. It is empty if the flag is not used.
	kind    string
	level   placement.Level
	devices deviceChoice
	count   int
	masks   []cpuset.CPUs
	// invalid says what is wrong with a value of -map-by, which hydra reads only if -bind-to names objects.
	invalid error
}

func (c choice) namesObjects() bool { return c.count > 0 }

var objects = map[string]placement.Level{
	"hwthread": placement.HWThread, "core": placement.Core,
	"l1cache": placement.L1Cache, "l1dcache": placement.L1Cache, "l1ucache": placement.L1Cache,
	"l2cache": placement.L2Cache, "l2dcache": placement.L2Cache, "l2ucache": placement.L2Cache,
	"l3cache": placement.L3Cache, "l3dcache": placement.L3Cache, "l3ucache": placement.L3Cache,
	"numa": placement.NUMA, "numanode": placement.NUMA, "socket": placement.Package, "package": placement.Package,
	"die": placement.Die, "machine": placement.Machine, "board": placement.Machine,
}

func split(value string) (kind, detail string) {
	kind, detail, _ = strings.Cut(strings.TrimSpace(value), ":")
	if deviceFamily(kind) != "" { // case matters in a name such as enP5p1s0
		return kind, detail
	}
	return strings.ToLower(kind), strings.ToLower(detail)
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
	return kind == "user" || deviceFamily(kind) != "" || objects[kind] != "" && strings.Trim(detail, "0123456789") == ""
}

// onlyHydraTakes reports whether a setting is a -bind-to or -map-by whose value mpirun lacks.
func onlyHydraTakes(s opt.Setting) bool {
	if !takes(s) {
		return false
	}
	kind, detail := split(s.Values[0])
	return kind == "rr" || kind == "user" || kind == "die" || deviceFamily(kind) != "" || detail != ""
}

// Readings returns hydra's meanings for the options that it shares with mpirun.
func (f *flags) Readings() map[string]opt.Setter {
	checked := func(set opt.Setter) opt.Setter {
		return func(values ...string) error { return cmp.Or(set(values...), f.checkMapping()) }
	}
	return map[string]opt.Setter{
		"bind-to": checked(opt.Store(&f.binding, parseBinding)), "map-by": checked(opt.Store(&f.mapping, parseMapping)),
	}
}

// checkMapping refuses a -map-by that does not go with the -bind-to.
func (f *flags) checkMapping() error {
	switch b, m := f.binding, f.mapping; {
	case !b.namesObjects() || m.kind == "":
		return nil
	case m.invalid != nil:
		return m.invalid
	case b.devices.family != m.devices.family:
		return fmt.Errorf("if -bind-to or -map-by names a device, both must name one kind, not %.80s and %.80s",
			b.kind, m.kind)
	}
	return nil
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
	c, err := parseObjects(split(value))
	if c.kind == "rr" || c.kind == "user" {
		err = errors.New("hydra takes rr and user: only after -bind-to")
	}
	if err != nil {
		// hydra reads the value only beside some bindings, so the error waits. An empty kind would mean no flag.
		return choice{kind: cmp.Or(c.kind, ":"), invalid: fmt.Errorf("for -map-by, %w", err)}, nil
	}
	return c, nil
}

func parseObjects(name, detail string) (c choice, err error) {
	c.kind, c.count = name, 1
	switch {
	case name == "pci":
		c.devices, err = parsePCIAddress(detail)
		return c, err
	case deviceFamily(name) != "":
		c.devices, err = parseDevices(name)
	default:
		c.level, err = opt.Keyword(name, objects)
	}
	if err == nil && detail != "" {
		c.count, err = opt.ParseNumber(detail, 1, opt.MaxCPUs)
	}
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
	if b.kind == "" && m.invalid != nil {
		f.Advise("hydra's -map-by does nothing without -bind-to, so the ranks are unbound")
	} else if b.kind == "" {
		f.Advise("hydra's -map-by binds no rank by itself, so the ranks are unbound; add -bind-to %s:%d",
			m.kind, m.count)
	}
	switch b.kind {
	case "", "none":
		policy.Layout, policy.Bind = placement.RoundRobin{Over: placement.Machine}, placement.BindNever
	case "user":
		policy.Layout, policy.Bind = placement.Masks{List: b.masks, Once: true}, placement.BindAlways
	case "rr":
		policy.Layout = placement.Strided{ByKernelID: true}
		policy.Bind, policy.Unit = placement.BindAlways, placement.HWThread
	default:
		if m.kind == "" {
			m = b
		}
		if b.level == placement.HWThread {
			policy.Unit = placement.HWThread
		}
		if b.devices.family == ethernet {
			f.Advise("hydra takes -bind-to %.80s for all of a node's devices; for one card, use pci:ADDRESS", b.kind)
		}
		policy.Bind = placement.BindAlways
		policy.Layout = placement.Strided{
			Over: m.level, OverDevices: m.devices.DeviceChoice, Stride: m.count,
			Of: b.level, OfDevices: b.devices.DeviceChoice, Width: b.count,
		}
	}
	return true
}
