//go:build system

package observe

import (
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// wantLending checks by the kernel's masks that the slow rank has had both CPUs, and by the kernel's CPU times that the
// other has left its CPU free. The program itself aborts if its team changes size.
func wantLending(t *testing.T, program, how string) {
	t.Helper()
	checksum := func(result harness.Result) string {
		_, sum, _ := strings.Cut(result.Stdout, "checksum ")
		return strings.Fields(sum + " none")[0]
	}
	cpus, args := harness.NewOpenMPRank(t, harness.Libgomp), []string{program, "9", "20", how, "6000000"}
	fixed := harness.TwoRanks(t, args...).Run().WantStatus(0)
	result, summary := summarized(t, harness.TwoRanks(t, args...).Flags("--lend"))
	if slow := result.UnevenRanks(t)[0]; slow.Team != 2 || slow.CPUs != cpus.Both() {
		t.Errorf("want two threads that have had the CPUs %s\n%s", cpus.Both(), result)
	}
	if summary.Ranks[1].CPUSeconds > summary.Ranks[0].CPUSeconds/2 {
		t.Errorf("the lender has spun\n%s", result)
	}
	if checksum(result) != checksum(fixed) || summary.Found() != "" {
		t.Errorf("want the checksum %s, and no finding\n%s", checksum(fixed), result)
	}
}

func TestAWaitingRankLendsItsCore(t *testing.T) {
	harness.ForEachMPI(t, func(t *testing.T, library harness.MPILibrary) {
		for _, how := range []string{"block", "test", "doze"} {
			wantLending(t, library.Uneven(t), how)
		}
		if library != harness.IntelMPI { // which has no compiler wrapper
			wantLending(t, library.UnevenWithLibomp(t), "block")
		}
	})
}

func TestAThreadThatABorrowerStartsStaysInItsRank(t *testing.T) {
	wantLending(t, harness.OpenMPI4.Uneven(t), "starts")
}

func TestALoanThatIsNotTakenUpIsReported(t *testing.T) {
	harness.TwoRanks(t, "--lend", "--summary", "env", "OMP_NUM_THREADS=1", harness.OpenMPI4.Uneven(t), "9").Run().
		WantStatus(0).WantStderr("imbalance", "--lend has moved little")
}

// The kernel lets no process move the threads of one that has more capabilities.
func TestALoanThatTheKernelRefusesIsReported(t *testing.T) {
	const script = `[ $GORUN_RANK = 0 ] || set -- setpriv --bounding-set=-sys_nice "$@"; exec "$@"`
	harness.TwoRanks(t, "--lend", "--summary", "sh", "-c", script, "sh", harness.OpenMPI4.Uneven(t), "9").
		Under(testenv.Need(t, "unshare"), "--map-root-user").Run().WantStatus(0).WantStderr("--lend has moved little")
}

// Rank 1 polls all the time, but between pieces of work, while rank 0 runs a team.
func TestARankThatPollsAtWorkLendsNothing(t *testing.T) {
	program := harness.OpenMPI4.Uneven(t)
	const script = `[ $GORUN_RANK = 0 ] && exec "$0" 1 1 block 20000000; exec "$0" 1 1 fine 200000000`
	result := harness.TwoRanks(t, "--lend", "sh", "-c", script, program).Run()
	if cpus := result.UnevenRanks(t)[0].CPUs; strings.Contains(cpus, ",") {
		t.Errorf("rank 0 has had the core of a rank that was at work\n%s", result)
	}
}
