package mpi

import (
	"path/filepath"
	"testing"

	"gorun/tests/internal/harness"
)

func pmi2Client(t *testing.T) string {
	t.Helper()
	return harness.Compile(t, "gcc", "tests/testdata/pmi/client.c", "-lpmi2")
}

func TestPMI2ExchangesValuesNamesAndAttributes(t *testing.T) {
	const mapping = " (vector,(0,1,2),(1,1,1))"
	result := harness.NewTwoHosts(t).MPI("-np", "3", pmi2Client(t), "exchange").Run()
	result.WantStatus(0).
		WantLines("0/3 [a; b=1;] port;0 2<>1 leader=0"+mapping,
			"1/3 [a; b=2;] port;0 0<>2 leader=0"+mapping,
			"2/3 [a; b=0;] port;0 1<>0 leader=2"+mapping)

	alone := harness.Gorun(t, "-np", "1", pmi2Client(t), "exchange").Run()
	alone.WantStatus(0).WantLines("0/1 [a; b=0;] port;0 0<>0 leader=0 (vector,(0,1,1))")
}

func TestPMI2Spawns(t *testing.T) {
	onOneHostAndTwo(t, []string{pmi2Client(t), "spawn"}, func(_ *testing.T, result harness.Result) {
		result.WantStatus(0).WantLines("0 app=0 a;b given", "1 app=1 c d given")
	})
}

func TestPMI2AbortEndsTheJob(t *testing.T) {
	harness.Gorun(t, "-np", "2", pmi2Client(t), "abort").Run().WantStatus(1).WantStderr("rank 1 on")
}

// On two hosts, rank 1 shares its host with a survivor, and rank 2 is alone on its host. Each dies in turn.
func TestPMIBarrierDoesNotWaitForTheDead(t *testing.T) {
	for dead, survivor := range map[string]string{"1": "2", "2": "1"} {
		args := []string{"--no-kill", pmi2Client(t), "survive", dead}
		onOneHostAndTwo(t, args, func(_ *testing.T, result harness.Result) {
			result.WantStatus(0).WantLines("0 app=0 dead "+dead, survivor+" app=0 dead "+dead)
		})
	}
}

func TestPMIRequestThatIsNotServedFailsAndIsNamed(t *testing.T) {
	harness.Gorun(t, "-np", "1", pmi2Client(t), "connect").Run().
		WantStatus(0).WantStderr("rank 0 on", `the PMI-2 request "job-connect"`)

	result := harness.ShellRanks(t, 1, `echo cmd=get_ranks2hosts >&3; head -n 1 <&3`).Run()
	result.WantStatus(0).WantStderr("rank 0 on", `the PMI-1 request "get_ranks2hosts"`)
	result.WantLines("cmd=error rc=-1 msg=unknown_request")
}

func TestMPICH5Features(t *testing.T) {
	features := harness.MPICH5.Compile(t, "features")
	for _, feature := range []string{"session", "spawn"} {
		onOneHostAndTwo(t, []string{features, feature}, func(_ *testing.T, result harness.Result) {
			result.WantStatus(0).WantLines("ok " + feature)
		})
	}
}

func TestMPICH5SpawnsSeveralProgramsWithTheirKeys(t *testing.T) {
	program := harness.MPICH5.CompileFile(t, "tests/testdata/pmi/multiple.c")
	hosts := harness.NewTwoHosts(t)
	result := hosts.MPI("-np", "1", program, "/absent:"+filepath.Dir(program), "/usr", harness.HostB).Run()
	result.WantStatus(0).WantLines("0 a b", `1 c=\`, "d in /usr on "+filepath.Join(hosts.Dir, harness.HostB))
}

func TestMPICH5LearnsOfADeath(t *testing.T) {
	program := harness.MPICH5.CompileFile(t, "tests/testdata/pmi/failed.c")
	onOneHostAndTwo(t, []string{"-disable-auto-cleanup", program}, func(_ *testing.T, result harness.Result) {
		// The other ranks end without MPI_Finalize, so none counts as a survivor, and the job has the status of the
		// first failure.
		result.WantStatus(137).WantLines("rank 1 has failed", "rank 1 has failed")
	})
}
