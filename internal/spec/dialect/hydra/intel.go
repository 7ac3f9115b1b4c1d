package hydra

import (
	"cmp"
	"fmt"
	"strings"

	"gorun/internal/lazy"
	"gorun/internal/rank/program"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// addIntelOptions adds the options that Intel MPI's mpiexec has beyond MPICH's.
func (f *flags) addIntelOptions(t opt.Table) {
	add := t.In(opt.OtherSpellings, opt.Inherited, opt.ForLauncherInFront)
	add("perhost,grr N", "give each host N ranks in turn, going round the hosts again if there are more",
		opt.Number(&f.PerNode, 1, placement.MaxRanksPerNode), opt.RanksPerNode)
	add("rr", "--perhost 1", f.Means("perhost", "1"), opt.RanksPerNode)
	add("gwdir DIR", "--wdir", func(values ...string) error { return f.Set("wdir", values...) })
	add("binding SETTINGS", "has no effect, but a warning gives gorun's flags for the same layout", f.warnOfBinding)
	add("print-rank-map", "--display-map", f.Means("display-map"), opt.WholeJob)
}

// bindingVariables holds the variable that each setting of -binding stands for.
var bindingVariables = map[string]string{
	"pin": "I_MPI_PIN", "cell": "I_MPI_PIN_CELL", "map": "I_MPI_PIN_PROCESSOR_LIST",
	"domain": "I_MPI_PIN_DOMAIN", "order": "I_MPI_PIN_ORDER",
}

func (f *flags) warnOfBinding(values ...string) error {
	for setting := range strings.SplitSeq(values[0], ";") {
		key, value, _ := strings.Cut(strings.TrimSpace(setting), "=")
		if advice := adviceFor(cmp.Or(bindingVariables[key], "I_MPI_PIN_"), value); advice != "" {
			f.Warn("-binding %.80s has no effect, since gorun places the ranks; %s", setting, advice)
		}
	}
	return nil
}

// AdjustCommand says what to write in place of the variables by which Intel MPI's own launcher would place ranks.
// It is silent where another launcher has acted on them, or an outer gorun has warned of them.
func (f *flags) AdjustCommand(command *program.Program) {
	if !f.TakesVariables() {
		return
	}
	for _, variable := range command.Env {
		if !strings.HasPrefix(variable, "I_MPI_P") {
			continue
		}
		name, value, _ := strings.Cut(variable, "=")
		if advice := adviceFor(name, value); value != "" && advice != "" {
			f.Warn("%s=%.80s has no effect, since gorun places the ranks; %s", name, value, advice)
		}
	}
}

// asByDefault stands for the flags of a layout that needs none.
const asByDefault = "-"

// adviceFor returns nothing for a variable that asks for no layout.
func adviceFor(name, value string) string {
	value = strings.ToLower(strings.TrimSpace(value))
	on := value != "off" && value != "disable" && opt.IsTrue(value)
	var flags string
	switch name {
	case "I_MPI_PIN", "I_MPI_PIN_RESPECT_CPUSET":
		if on {
			return ""
		}
		flags = map[string]string{
			"I_MPI_PIN": "--bind-to none", "I_MPI_PIN_RESPECT_CPUSET": "--ignore-inherited-mask",
		}[name]
	case "I_MPI_PERHOST":
		flags = map[string]string{"all": "--use-hwthread-cpus --map-by slot", "allcores": "--map-by slot"}[value]
		if number().MatchString(value) {
			flags = "--perhost " + value
		}
	case "I_MPI_PIN_DOMAIN":
		flags = domainFlags(value)
	case "I_MPI_PIN_PROCESSOR_LIST", "I_MPI_PIN_PROCS":
		flags = processorFlags(value)
	case "I_MPI_PIN_PROCESSOR_EXCLUDE_LIST":
		return "name the other CPUs with --cpu-set os:LIST"
	case "I_MPI_PIN_CELL":
		flags = map[string]string{"core": asByDefault, "unit": "--use-hwthread-cpus"}[value]
	case "I_MPI_PIN_ORDER":
		flags = map[string]string{
			"bunch": asByDefault, "spread": asByDefault, "compact": "--map-by slot:pe=N, with N cores for each rank",
			"scatter": "--map-by package --rank-by slot", "range": "--depth N, with N hwthreads for each rank",
		}[value]
	default:
		if !strings.HasPrefix(name, "I_MPI_PIN_") {
			return ""
		}
	}
	switch flags {
	case "":
		return "choose a layout with --map-by and --bind-to, and see it with `gorun plan`"
	case asByDefault:
		return "with no placement flags, it gives that layout"
	}
	return "for that layout, use " + flags
}

var (
	number   = lazy.Regexp(`^[1-9]\d{0,3}$`)
	idList   = lazy.Regexp(`^\d+(-\d+)?(,\d+(-\d+)?)*$`)
	maskList = lazy.Regexp(`^\[(0x)?[0-9a-f]+(,(0x)?[0-9a-f]+)*]$`)
)

// domainFlags translates SHAPE, SIZE[:LAYOUT] or [MASKS]. A size counts hardware threads.
func domainFlags(value string) string {
	size, layout, _ := strings.Cut(value, ":")
	object := map[string]string{
		"core": "core", "socket": "package", "sock": "package", "numa": "numa",
		"cache1": "l1cache", "cache2": "l2cache", "cache3": "l3cache", "cache": "l3cache",
	}[value]
	switch {
	case object != "":
		return fmt.Sprintf("--map-by %s --bind-to %[1]s", object)
	case value == "node":
		return "--bind-to machine"
	case maskList().MatchString(value):
		return "--cpu-bind mask_cpu:" + strings.Trim(value, "[]")
	case layout == "platform" && number().MatchString(size):
		return "--depth " + size
	case layout != "" && layout != "compact":
		return ""
	case size == "auto":
		return asByDefault
	case size == "omp":
		return "--use-hwthread-cpus beside OMP_NUM_THREADS"
	case number().MatchString(size):
		return "--map-by slot:pe=" + size + " --bind-to hwthread"
	}
	return ""
}

// processorFlags translates a list of kernel ids, or a named set and its order.
func processorFlags(value string) string {
	switch {
	case idList().MatchString(value) && !strings.Contains(value, "-"):
		return "--cpu-bind map_cpu:" + value
	case idList().MatchString(value):
		return "--use-hwthread-cpus --cpu-set os:" + value + " --bind-to cpulist:ordered"
	}
	return map[string]string{
		"all": "--bind-to hwthread", "allcores": "--bind-to core", "allsocks": "--map-by ppr:1:package --bind-to core",
		"map=bunch": "--bind-to core", "allcores:map=bunch": "--bind-to core",
		"map=scatter": "-map-by socket -bind-to core:1", "allcores:map=scatter": "-map-by socket -bind-to core:1",
	}[value]
}
