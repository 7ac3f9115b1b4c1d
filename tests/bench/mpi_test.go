package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// A library is an MPI with its own launcher.
type library struct {
	harness.MPILibrary
	// launcher is in PATH, or in the library's prefix.
	launcher string
	// byHand has the variables by which a user could give the launcher what gorun sets.
	byHand string
}

const (
	withoutHooks  = "UCX_MEM_EVENTS=no"
	withoutFabric = withoutHooks + " OMPI_MCA_mtl=^ofi,psm,psm2 OMPI_MCA_btl=^ofi,usnic"
)

var libraries = []library{
	{harness.OpenMPI4, "mpirun.openmpi", withoutFabric + ",uct,openib"}, // as in Debian's file
	{harness.OpenMPI5, "mpirun", withoutFabric},
	{harness.MPICH4, "mpiexec.mpich", withoutHooks},
	{harness.MPICH5, "mpiexec", withoutHooks},
	{harness.MVAPICH, "mpiexec", withoutHooks},
	{harness.IntelMPI, "mpiexec.hydra", withoutHooks},
}

func (l library) own(b *testing.B) candidate {
	if l.CondaPackage == "" {
		return candidate{"own", []string{testenv.Need(b, l.launcher)}}
	}
	return candidate{"own", []string{filepath.Join(l.Prefix(b), "bin", l.launcher)}}
}

// hello has no OpenMP threads, which would compete under a launcher that does not bind.
func (l library) hello(b *testing.B) string { return l.CompileFile(b, "tests/testdata/mpi/settings.c") }

func forEachLibrary(b *testing.B, measure func(*testing.B, library)) {
	for _, l := range libraries {
		b.Run(l.Name, func(b *testing.B) { measure(b, l) })
	}
}

// BenchmarkHello gives no launcher any flag but the count.
func BenchmarkHello(b *testing.B) {
	forEachLibrary(b, func(b *testing.B, l library) {
		byHand := candidate{"own-tuned-by-hand", strings.Fields("env " + l.byHand)}.with(l.own(b).args...)
		untuned := candidate{"untuned", gorun(b).args}.with("--no-mpi-tuning")
		hello := l.hello(b)
		compareAsUser(b, all([]candidate{gorun(b), l.own(b), byHand, untuned}, "-np 2", hello)...)
	})
}

// BenchmarkCTest runs a suite of 30 short tests, with a link to gorun in the place of the launcher.
func BenchmarkCTest(b *testing.B) {
	forEachLibrary(b, func(b *testing.B, l library) {
		own := l.own(b).args[0]
		link := filepath.Join(openDir(b), filepath.Base(own))
		if err := os.Symlink(harness.Binary(b), link); err != nil {
			b.Fatal(err)
		}
		suite := func(name, launcher string) candidate {
			var tests strings.Builder
			for i := range 30 {
				fmt.Fprintf(&tests, "add_test(hello%d %q -n %d %q)\n", i, launcher, 1+i%2, l.hello(b))
			}
			dir := openDir(b)
			if err := os.WriteFile(dir+"/CTestTestfile.cmake", []byte(tests.String()), 0o644); err != nil {
				b.Fatal(err)
			}
			path := "PATH=" + filepath.Dir(own) + ":" + os.Getenv("PATH") // tells the link whose place it takes
			return candidate{name, []string{"env", path, testenv.Need(b, "ctest"), "--test-dir", dir}}
		}
		compareAsUser(b, suite("gorun", link), suite("own", own))
	})
}

func BenchmarkMessagesOnOneNode(b *testing.B) {
	forEachLibrary(b, func(b *testing.B, l library) {
		compareMessages(b, l, "-np 2", (*harness.Cmd).AsOrdinaryUser)
	})
}

// BenchmarkMessagesOnTwoNodes needs root, for the cluster.
func BenchmarkMessagesOnTwoNodes(b *testing.B) {
	c := harness.NewCluster(b, "SLURM=no", "NODES=2")
	forEachLibrary(b, func(b *testing.B, l library) {
		flags := "-np 2 -host n1,n2"
		if l.MPILibrary == harness.IntelMPI { // its launcher would fill the first node
			flags += " -ppn 1"
		}
		compareMessages(b, l, flags, func(cmd *harness.Cmd) *harness.Cmd {
			// UCX would notice that the nodes are one machine, and Debian's Open MPI has no puts over TCP.
			return c.On("head", cmd.Env("UCX_TLS=self,tcp", "OMPI_MCA_osc=",
				"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"))
		})
	})
}

// compareMessages reports, for each kind of message, the median over the rounds of gorun's time divided by the own
// launcher's. Taking the ratio first cancels this machine's drift.
func compareMessages(b *testing.B, l library, flags string, prepare func(*harness.Cmd) *harness.Cmd) {
	kinds := []string{"latency", "1MiB", "allreduce", "put"}
	jobs := all([]candidate{gorun(b), l.own(b)}, flags, l.CompileFile(b, "tests/bench/testdata/messages.c"))
	ratios := make([][]float64, len(kinds))
	for b.Loop() {
		var seconds [2][4]float64
		for i, job := range jobs {
			result := prepare(harness.Command(b, job.args[0], job.args[1:]...)).Run().WantStatus(0)
			s := &seconds[i]
			if _, err := fmt.Sscan(result.Stdout, &s[0], &s[1], &s[2], &s[3]); err != nil {
				b.Fatalf("%v\n%s", err, result)
			}
		}
		for kind := range kinds {
			ratios[kind] = append(ratios[kind], seconds[0][kind]/seconds[1][kind])
		}
	}
	b.ReportMetric(0, "ns/op")
	for kind, name := range kinds {
		b.ReportMetric(median(ratios[kind]), name+"-of-own")
	}
}
