package bench

import (
	"testing"

	"gorun/tests/internal/harness"
)

// onTwoCores is gorun with two ranks on two cores.
func onTwoCores(b *testing.B, name string, flags ...string) candidate {
	return candidate{name, gorun(b).with("-np", "2", "--cpu-set", "0,1").with(flags...).args}
}

// BenchmarkLend compares a job on fixed cores with the same job under --lend, so its ratios are gains.
func BenchmarkLend(b *testing.B) {
	launchers := []candidate{onTwoCores(b, "fixed"), onTwoCores(b, "lend", "--lend")}
	for _, library := range []harness.MPILibrary{harness.OpenMPI4, harness.OpenMPI5, harness.MPICH5} {
		programs := [][2]string{{"libgomp", library.Uneven(b)}, {"libomp", library.UnevenWithLibomp(b)}}
		for _, program := range programs {
			for _, ratio := range []string{"1", "3", "9"} {
				b.Run(library.Name+"/"+program[0]+"/"+ratio+":1", func(b *testing.B) {
					compare(b, all(launchers, "", program[1], ratio, "100")...)
				})
			}
		}
	}
	for _, size := range [][3]string{{"short", "1000", "150000"}, {"tiny", "10000", "15000"}} {
		for _, ratio := range []string{"1", "9"} {
			b.Run(size[0]+"Loops/"+ratio+":1", func(b *testing.B) {
				compare(b, all(launchers, "", harness.OpenMPI4.Uneven(b), ratio, size[1], "block", size[2])...)
			})
		}
	}
}

// BenchmarkTimedCalls is what --summary costs a job, whose loops are ever shorter until it only calls and waits.
func BenchmarkTimedCalls(b *testing.B) {
	launchers := []candidate{onTwoCores(b, "summary", "--summary"), onTwoCores(b, "plain")}
	for _, size := range [][3]string{
		{"long", "100", "3000000"}, {"tiny", "20000", "15000"}, {"1us", "200000", "1000"}, {"empty", "500000", "0"},
	} {
		b.Run(size[0]+"Loops", func(b *testing.B) {
			compare(b, all(launchers, "", harness.OpenMPI4.Uneven(b), "1", size[1], "block", size[2])...)
		})
	}
}
