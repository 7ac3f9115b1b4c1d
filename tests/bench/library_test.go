package bench

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"

	"gorun/internal/lists"
	"gorun/tests/internal/debian"
	"gorun/tests/internal/harness"
)

// compareOwnTimes is compare for programs that print how many seconds their work took. The differences are
// smaller than the machine's drift, so it compares within each round, and reports the median of those ratios.
func compareOwnTimes(b *testing.B, candidates ...candidate) {
	b.Helper()
	times := make([][]float64, len(candidates))
	for b.Loop() {
		for i, c := range candidates {
			result := harness.Command(b, c.args[0], c.args[1:]...).Run().WantStatus(0)
			seconds, err := strconv.ParseFloat(strings.TrimSpace(result.Stdout+result.Stderr), 64)
			if err != nil {
				b.Fatalf("%v\n%s", err, result)
			}
			times[i] = append(times[i], seconds)
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(1e6*median(times[0]), "µs")
	for i, c := range candidates[1:] {
		ratios := make([]float64, len(times[0]))
		for round, seconds := range times[i+1] {
			ratios[round] = times[0][round] / seconds
		}
		b.ReportMetric(median(ratios), "of-"+c.name)
	}
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

func costs(b *testing.B, flags ...string) string {
	return harness.Compile(b, "gcc", "tests/bench/testdata/costs.c", append(flags, "-pthread")...)
}

func withAndWithoutLibrary(b *testing.B, command ...string) []candidate {
	without := candidate{"no-preload", gorun(b).with("--no-preload").args}
	return all([]candidate{gorun(b), without}, "-np 1", command...)
}

func BenchmarkLibraryProcess(b *testing.B) {
	compareOwnTimes(b, withAndWithoutLibrary(b, costs(b), "process")...)
}

func BenchmarkLibraryThread(b *testing.B) {
	compareOwnTimes(b, withAndWithoutLibrary(b, costs(b), "thread")...)
}

// Without the library the new thread stays on its creator's core, unless OpenMP pins nothing.
func BenchmarkLibraryThreadBesideOpenMP(b *testing.B) {
	jobs := withAndWithoutLibrary(b, costs(b, "-fopenmp"), "thread")
	unpinned := candidate{"unpinned", []string{"env", "OMP_PROC_BIND=false"}}.with(jobs[1].args...)
	compareOwnTimes(b, append(jobs, unpinned)...)
}

func BenchmarkLibraryPrintf(b *testing.B) {
	program := costs(b)
	jobs := append(withAndWithoutLibrary(b, program, "printf"), mpirun4(b).with("-np", "1", program, "printf"))
	compareOwnTimes(b, lists.Map(jobs, func(job candidate) candidate { return job.into("cat >/dev/null") })...)
}

func BenchmarkLibraryNumpy(b *testing.B) {
	command := debian.Numpy(b, "time")
	compareOwnTimes(b, append(withAndWithoutLibrary(b, command...), candidate{"no-launcher", command})...)
}

// againstTunedMPIRun runs a job on two cores. gorun gets no flags for placing it on them.
func againstTunedMPIRun(b *testing.B, ranks int, command []string) {
	const cores = 2
	flags := fmt.Sprintf("-np %d --map-by slot:pe=%[2]d --bind-to core -x OMP_NUM_THREADS=%[2]d "+
		"-x OMP_PLACES=cores -x OMP_PROC_BIND=close", ranks, cores/ranks)
	ours := gorun(b).with("--cpu-set", "0,1", "-np", strconv.Itoa(ranks))
	compare(b, ours.with(command...), mpirun4(b).with(strings.Fields(flags)...).with(command...))
}

func BenchmarkApplicationGROMACS(b *testing.B) {
	command := append([]string{"gmx_mpi", "mdrun", "-nsteps", "500"}, debian.Water(b)...)
	b.Run("1x2", func(b *testing.B) { againstTunedMPIRun(b, 1, command) })
	b.Run("2x1", func(b *testing.B) { againstTunedMPIRun(b, 2, command) })
}

func BenchmarkApplicationLAMMPS(b *testing.B) { againstTunedMPIRun(b, 2, debian.LAMMPS(b, 100)) }

func BenchmarkApplicationPETSc(b *testing.B) { againstTunedMPIRun(b, 2, debian.PETSc(b, 20000)) }
