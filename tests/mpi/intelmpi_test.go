//go:build conda

package mpi

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"gorun/internal/sys/procfs"
	"gorun/tests/internal/harness"
)

// Sites set I_MPI_PMI and I_MPI_PMI_LIBRARY for srun. Intel's own launcher overrules them, so gorun must too.
func TestIntelMPIIgnoresAnotherLaunchersPMILibrary(t *testing.T) {
	result := harness.Gorun(t, "-np", "2", harness.IntelMPI.Compile(t, "world")).
		Env("I_MPI_PMI=pmi2", "I_MPI_PMI_LIBRARY=/absent/libpmi2.so").Run()
	wantOneWorld(t, result, 2)
	if strings.Contains(result.Stdout+result.Stderr, "libpmi2") {
		t.Errorf("the ranks looked for srun's library\n%s", result)
	}
}

func TestIntelMPIYieldsOnlyWhenOversubscribed(t *testing.T) {
	for flags, want := range map[string]string{
		"--map-by hwthread":                                   "yields=0",
		"--cpu-set 0 --oversubscribe":                         "yields=1",
		"--cpu-set 0 --oversubscribe -x I_MPI_THREAD_YIELD=0": "yields=0",
	} {
		result := harness.Gorun(t, "-np", "2", harness.IntelMPI.Compile(t, "wait")).Flags(strings.Fields(flags)...).
			Run()
		result.WantStatus(0).WantLines(want)
	}
}

// The first rank makes a segment of shared memory, and keeps its file until the second rank has arrived, which never
// happens.
func TestIntelMPIKilledInMPIInitLeavesNoSharedMemory(t *testing.T) {
	const script = `[ $GORUN_RANK = 0 ] || exec sleep 1000; echo $$; exec "$0"`
	job := harness.Gorun(t, "-np", "2", "sh", "-c", script, harness.IntelMPI.Compile(t, "world")).Start()
	job.AwaitStdout("\n", 1)
	pid, err := strconv.Atoi(strings.TrimSpace(job.Stdout()))
	if err != nil {
		t.Fatal(err)
	}
	var segment []byte
	harness.Await(t, "the rank to map a segment", func() bool {
		maps, _ := os.ReadFile(procfs.Path(pid, "maps"))
		segment = regexp.MustCompile(`(?m)/dev/shm/\S*Intel_MPI_\w+$`).Find(maps)
		return segment != nil
	})
	job.Signal(syscall.SIGTERM)
	job.Wait().WantStatus(143)
	if _, err := os.Stat(string(segment)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is left behind", segment)
	}
}
