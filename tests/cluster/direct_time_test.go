//go:build system

package cluster

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"gorun/tests/internal/harness"
)

// BenchmarkDirectStart times two ranks in a batch script under each of gorun's starts, beside plain srun.
func BenchmarkDirectStart(b *testing.B) {
	c := harness.NewCluster(b, "CPUS=2")
	for _, program := range []struct {
		name, mpi, path string
		mostNodes       int
	}{
		{"true", "none", "true", 2},
		{"MPICH", "pmi2", harness.Hello(b, "mpicc.mpich"), 1}, // over TCP, Debian's can hang in MPI_Finalize
		{"OpenMPI", "pmix", harness.Hello(b, "mpicc.openmpi"), 2},
	} {
		launchers := []struct{ name, words string }{
			{"srun", "srun -n 2 --mpi=" + program.mpi},
			{"gorun-srun", "$gorun srun -n 2"},
			{"always", "$gorun -np 2 --direct-launch always"},
			{"never", "$gorun -np 2 --direct-launch never"},
		}
		// The cluster's nodes share their CPUs, so ranks on two of them may have to take turns.
		script := "export OMPI_MCA_mpi_yield_when_idle=1; TIMEFORMAT=%Rs\n"
		for _, launcher := range launchers {
			script += fmt.Sprintf("time %s %s >/dev/null || echo failed\n", launcher.words, program.path)
		}
		for nodes := 1; nodes <= program.mostNodes; nodes++ {
			b.Run(fmt.Sprint(program.name, "/", nodes, "-nodes"), func(b *testing.B) {
				times := make([]harness.Timings, len(launchers))
				for b.Loop() {
					output := submit(b, c, fmt.Sprint("-n2 -N", nodes), script).output(b)
					for i, text := range strings.Fields(output) {
						took, err := time.ParseDuration(text)
						if err != nil {
							b.Fatal(output)
						}
						times[i] = append(times[i], took)
					}
				}
				srun := times[0].Median().Seconds()
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(1000*srun, "srun-ms")
				for i, launcher := range launchers[1:] {
					b.ReportMetric(times[i+1].Median().Seconds()/srun, launcher.name+"-of-srun")
				}
			})
		}
	}
}
