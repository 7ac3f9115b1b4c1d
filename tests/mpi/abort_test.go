package mpi

import (
	"testing"

	"gorun/internal/testutil/testenv"
	"gorun/tests/internal/harness"
)

// A rank aborts because another has gone, as Open MPI 5 makes it do, while the other's node is slow to be heard.
func TestTheFirstAbortGivesTheStatusOnSeveralHosts(t *testing.T) {
	testenv.Need(t, "perl")
	dir := t.TempDir()
	slowSSH := harness.WriteFile(t, dir, "ssh", `#!/bin/sh
		"$SSH" "$@" | perl -e 'while (sysread STDIN, $data, 4096) {
			select undef, undef, undef, 0.2 if unlink $ARGV[0]; syswrite STDOUT, $data }' "$NOTES/slow.$1"`)
	const script = `case $GORUN_RANK in
		3) touch "$NOTES/slow.$(hostname)"; "$1" 42; touch "$NOTES/gone" ;;
		0) until [ -e "$NOTES/gone" ]; do sleep 0.01; done; "$1" 14 ;;
		esac; exec sleep 1000`
	hosts := harness.NewTwoHosts(t)
	harness.ShellRanks(t, 4, script, pmixRequests(t)).
		Flags("--ssh", slowSSH, "-H", harness.HostA+":2,"+harness.HostB+":2").
		Env("TEST_HOSTS="+hosts.Dir, "NOTES="+dir, "SSH="+harness.Path("tests/testdata/ssh")).Run().WantStatus(42)
}

// The ranks must die together for libpmix to go wrong, so the job runs several times. glibc spoils freed memory, which
// turns a use of it into a crash.
func TestRanksThatDieTogetherInAFenceDoNotCrashGorun(t *testing.T) {
	isOpenMPI := func(l harness.MPILibrary) bool { return l == harness.OpenMPI4 || l == harness.OpenMPI5 }
	harness.ForEachMPIThat(t, isOpenMPI, func(t *testing.T, library harness.MPILibrary) {
		for range 10 {
			harness.Gorun(t, "-np", "2", library.Compile(t, "late_abort")).
				Env("MALLOC_PERTURB_=165", "GLIBC_TUNABLES=glibc.malloc.tcache_count=0").Run().WantStatus(42)
		}
	})
}
