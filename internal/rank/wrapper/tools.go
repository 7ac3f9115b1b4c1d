package wrapper

import (
	"path/filepath"
	"slices"
	"strings"
)

// A tool is a wrapper whose options are known, so that the program behind it can be found before any rank starts.
// Its lists are words separated by blanks.
type tool struct {
	// likwid marks likwid's commands, which cut the program's arguments at blanks. Their short options cannot be
	// combined, as -f and -o are in "-fo FILE".
	likwid bool
	// switches and valued are the options without and with a value in the next word.
	switches, valued string
	// operands counts the words between the options and the program.
	operands int
	// assigns says that NAME=VALUE words before the program set its variables.
	assigns bool
}

const likwidPerfctr, likwidPin = "likwid-perfctr", "likwid-pin"

var tools = map[string]*tool{
	likwidPerfctr: {
		likwid:   true,
		switches: "-a -e -f -h -H -i -m -O -P -v -Z --execpid --force --help --info --marker --stats --version",
		valued: "-c -C -E -g -G -I -M -o -R -s -S -t -T -V -W " +
			"--cudagroup --gpugroup --group --outprefix --output --perfflags --perfpid --rocmgroup --skip --verbose",
	},
	likwidPin: {
		likwid:   true,
		switches: "-h -i -m -p -q -S -v --help --quiet --sweep --version",
		valued:   "-c -C -d -s -t -V --skip --verbose",
	},
	"env":  {assigns: true, switches: "-i -v --ignore-environment", valued: "-u --unset"},
	"nice": {valued: "-n --adjustment"},
	"numactl": {
		switches: "-a -l --localalloc",
		valued:   "-C -i -m -N -p --cpunodebind --interleave --membind --physcpubind --preferred",
	},
	"stdbuf":  {valued: "-e -i -o"},
	"taskset": {operands: 1, switches: "-a -c --cpu-list"},
	"time":    {switches: "-a -p -q -v --verbose", valued: "-f -o --format --output"},
	"timeout": {operands: 1, switches: "-v --foreground --preserve-status", valued: "-k -s --kill-after --signal"},
}

// tracers leave the mask alone. No guard goes behind one, since it would measure or debug the guard in place of the
// program.
var tracers = []string{
	"eztrace", "gdb", "gprofng", "heaptrack", "ltrace", "memray", "perf", "py-spy", "strace", "uftrace", "valgrind",
}

// helpers are the executables that run a tool's script, or that a tool starts for itself.
var helpers = []string{"likwid-accessD", "likwid-appDaemon", "likwid-lua", "likwid-setFreq", "vgdb"}

func toolNamed(path string) *tool { return tools[filepath.Base(path)] }

func isTracer(path string) bool { return slices.Contains(tracers, filepath.Base(path)) }

// measuresNext reports whether a word of a wrapper names a tracer, or preloads what may be one.
func measuresNext(word string) bool { return isTracer(word) || strings.HasPrefix(word, "LD_PRELOAD=") }

// WatchesChildren reports whether a command of that name measures or debugs the processes that descend from it.
func WatchesChildren(name string) bool {
	return isTracer(name) || listed("time nsys ncu nvprof vtune amplxe-cl advisor AMDuProfCLI", name)
}

// IsTool reports whether a process is a known wrapper, a wrapper's daemon or the guard. It goes by the executable and
// the command line, either of which may be empty. valgrind does not count, since the program runs in valgrind's own
// process.
func IsTool(exe string, args []string) bool {
	names := []string{exe}
	if len(args) > 0 {
		names = append(names, args[0])
	}
	if len(args) > 1 {
		if args[1] == string(guard) {
			return true
		}
		if strings.HasPrefix(filepath.Base(args[0]), "lua") { // likwid's commands are scripts
			names = append(names, args[1])
		}
	}
	return slices.ContainsFunc(names, func(path string) bool {
		name := filepath.Base(path)
		return tools[name] != nil || isTracer(name) && name != "valgrind" || slices.Contains(helpers, name) ||
			servesContainer(path)
	})
}

func listed(list, word string) bool { return slices.Contains(strings.Fields(list), word) }

// width returns how many words an option takes up, or 0 if the tool is not known to have it.
func (t *tool) width(option string) int {
	long := strings.HasPrefix(option, "--")
	switch {
	case listed(t.valued, option):
		return 2
	case listed(t.switches, option), (long || t.likwid) && strings.Contains(option, "="):
		return 1
	case long || t.likwid || len(option) < 3:
		return 0
	case listed(t.valued, option[:2]):
		return 1
	case listed(t.switches, option[:2]) && option[2] != '-':
		return t.width("-" + option[2:])
	}
	return 0
}
