//go:build system

// Package profilers runs real profilers under gorun. Each must report on the program and on nothing of gorun's, and
// must leave every thread where it would be without the tool.
package profilers

import (
	"cmp"
	"regexp"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A tool is a profiler, and the way to read its report. In its texts, OUT is the name of one rank's report.
type tool struct {
	name string
	// mpi is the library that the tool is tried with. Both are, by one tool or another.
	mpi     harness.MPILibrary
	command string
	// read is a shell command that prints the report on the program "$0". shows is a pattern that it must match.
	read, shows string
	// needs is a program that shows the tool to be installed, if the command's first word does not.
	needs string
	// flags are for the compiler.
	flags []string
}

// Full paths show which frames are the library's.
const valgrind = "valgrind --fullpath-after= --log-file=OUT.%p.log "

var openMPI, mpich = harness.OpenMPI4, harness.MPICH4

var tools = []tool{
	{name: "perf-stat", mpi: openMPI, command: "perf stat -e task-clock:u -o OUT",
		read: "cat OUT", shows: `stats for '[^ ]*profiled[^ ]*'`},
	{name: "perf-record", mpi: mpich, command: "perf record -q -N -e cpu-clock:u -o OUT",
		read: "perf report -i OUT --stdio --sort comm,symbol", shows: `solve_step`},
	{name: "heaptrack", mpi: mpich, command: "heaptrack -o OUT",
		read: "heaptrack_print OUT.*", shows: `7\.65M peak memory consumed over 1 calls from\nkeep_block`},
	{name: "gperftools-cpu", mpi: openMPI, command: "env LD_PRELOAD=libprofiler.so.0 CPUPROFILE=OUT",
		read: `google-pprof --text "$0" OUT`, shows: `solve_step`, needs: "google-pprof"},
	{name: "gperftools-heap", mpi: mpich, command: "env LD_PRELOAD=libtcmalloc.so.4 HEAPPROFILE=OUT",
		read: "cat OUT.*.heap", shows: ` 1: +7654321 \[`, needs: "google-pprof"},
	{name: "memcheck", mpi: mpich,
		command: valgrind + "--trace-children=yes --track-fds=yes --leak-check=full --show-leak-kinds=all",
		read:    "cat OUT.*", shows: `7,654,321 bytes in 1 blocks.*\n.*\n.*keep_block`},
	{name: "callgrind", mpi: mpich, command: valgrind + "--tool=callgrind --callgrind-out-file=OUT",
		read: "cat OUT", shows: `solve_step`},
	{name: "cachegrind", mpi: mpich, command: valgrind + "--tool=cachegrind --cache-sim=no --cachegrind-out-file=OUT",
		read: "cat OUT", shows: `solve_step`},
	{name: "massif", mpi: mpich, command: valgrind + "--tool=massif --massif-out-file=OUT",
		read: "cat OUT", shows: `7654321 .*keep_block`},
	{name: "dhat", mpi: mpich, command: valgrind + "--tool=dhat --dhat-out-file=OUT",
		read: "cat OUT", shows: `keep_block`},
	{name: "helgrind", mpi: mpich, command: valgrind + "--tool=helgrind",
		read: "cat OUT.*", shows: `Command: .*profiled(?s:.*)ERROR SUMMARY`},
	{name: "drd", mpi: mpich, command: valgrind + "--tool=drd",
		read: "cat OUT.*", shows: `Command: .*profiled(?s:.*)ERROR SUMMARY`},
	// All ranks write one trace, in which each must have its barrier.
	{name: "eztrace-openmpi", mpi: openMPI, command: "eztrace -t openmpi",
		read: "otf2-print *_trace/*.otf2", shows: `(?s)(ENTER [^\n]*MPI_Barrier.*){3}`},
	{name: "eztrace-mpich", mpi: mpich, command: "eztrace -t mpich",
		read: "otf2-print *_trace/*.otf2", shows: `(?s)(ENTER [^\n]*MPI_Barrier.*){3}`},
	{name: "strace", mpi: openMPI, command: "strace -f --seccomp-bpf -e execve -o OUT",
		read: "cat OUT", shows: `\A\d+ +execve\("[^"]*profiled`},
	{name: "ltrace", mpi: mpich, command: "ltrace -e MPI_Barrier@MAIN -o OUT",
		read: "cat OUT", shows: `->MPI_Barrier\(`},
	{name: "uftrace", mpi: openMPI, command: "uftrace record --no-event -d OUT", flags: []string{"-pg"},
		read: "uftrace report -d OUT", shows: ` 1 +solve_step`},
	{name: "gprof", mpi: mpich, command: "env GMON_OUT_PREFIX=OUT", flags: []string{"-pg"},
		read: `gprof -b -p "$0" OUT.*`, shows: `solve_step`, needs: "gprof"},
	{name: "gprofng", mpi: openMPI, command: "gprofng collect app -p hi -o OUT.er",
		read: "gprofng display text -header OUT.er", shows: `Target command.*profiled`},
}

// forEachTool runs a subtest for each tool that is installed.
func forEachTool(t *testing.T, test func(*testing.T, tool)) {
	for _, tool := range tools {
		t.Run(tool.name, func(t *testing.T) {
			t.Parallel()
			testenv.Need(t, cmp.Or(tool.needs, strings.Fields(tool.command)[0]))
			test(t, tool)
		})
	}
}

// into returns the tool's command for a report of that name.
func (tool tool) into(report string) string { return named(tool.command, report) }

func named(text, report string) string { return outWord.ReplaceAllLiteralString(text, report) }

var outWord = regexp.MustCompile(`\bOUT\b`)
