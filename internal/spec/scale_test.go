package spec

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/planner"
	"gorun/internal/testutil/testmachine"
	"gorun/placement"
)

// TestProgramsDoNotEachPayForEveryHost counts bytes in place of time, which a busy machine would make unreliable.
func TestProgramsDoNotEachPayForEveryHost(t *testing.T) {
	const (
		slurm = "SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n[1-HOSTS] SLURM_TASKS_PER_NODE=2(xHOSTS)"
		pbs   = "PBS_JOBID=1 PBS_NODEFILE=names"
	)
	for _, job := range []manyPrograms{
		{line: "--hostfile hosts"},
		{line: "--hostfile uneven --exclude n[1-3]"},
		{line: "-H n[1-HOSTS]:2 --map-by node"},
		{line: "--hostfile hosts", each: "-H nINDEX"},
		{line: "--hostfile hosts --map-by seq --oversubscribe"},
		{line: "mpiexec --hostfile hosts --bind-to core", version: "mpirun (Open MPI) 4.1.4"},
		{line: "mpiexec", version: "mpirun (Open MPI) 5.0.3", each: "-H nINDEX", environ: slurm},
		{line: "mpiexec -f hosts", version: "HYDRA build details"},
		{line: "mpiexec -ppn 1", version: "HYDRA build details", environ: pbs},
		{line: "mpiexec -hostfile names -ppn 2", version: "Intel(R) MPI Library"},
		{line: "mpiexec --ppn 2", version: "mpiexec version 1.2", environ: pbs},
		{line: "--dialect srun", environ: slurm},
		{environ: slurm + " OMP_NUM_THREADS=1", leased: true},
		{line: "--hostfile names", environ: pbs},
	} {
		forMoreHosts := func(programs int) uint64 { return job.bytes(t, programs, 1000) - job.bytes(t, programs, 100) }
		if few, many := forMoreHosts(4), forMoreHosts(40); many > few*3/2 {
			t.Errorf("%+v: 900 more hosts take %d bytes with 4 programs, and %d with 40", job, few, many)
		}
	}
}

// A manyPrograms is a job with a file of programs, whose flags are each. In its texts, HOSTS stands for the number of
// hosts, and INDEX for that of a program.
type manyPrograms struct {
	line, each, environ string
	// version is what mpiexec says of itself, and leased has another job hold the first host.
	version string
	leased  bool
}

// bytes returns how much memory is allocated to plan the job.
func (j manyPrograms) bytes(t *testing.T, programs, hosts int) uint64 {
	t.Helper()
	files := map[string]*strings.Builder{"hosts": {}, "uneven": {}, "names": {}, "app": {}}
	for i := 1; i <= hosts; i++ {
		fmt.Fprintf(files["hosts"], "n%d:2\n", i)
		fmt.Fprintf(files["uneven"], "n%d slots=%d\n", i, i)
		fmt.Fprintf(files["names"], "n%d\n", i)
	}
	for i := 1; i <= programs; i++ {
		fmt.Fprintln(files["app"], "-n 1", strings.ReplaceAll(j.each, "INDEX", fmt.Sprint(i)), "program")
	}
	texts := map[string]string{"mpiexec": "#!/bin/sh\necho '" + j.version + "'"}
	for name, text := range files {
		texts[name] = text.String()
	}
	build, counted := atSite(t, texts), strings.NewReplacer("HOSTS", fmt.Sprint(hosts))
	node := testmachine.Server(1, 2, 1)

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	job, err := build(Plan, counted.Replace(j.environ), counted.Replace(j.line)+" --app app")
	if err != nil {
		t.Fatalf("%+v: %v", j, err)
	}
	job.Request.Nodes = lists.Map(job.Hosts, func(host hostlist.Entry) placement.Node {
		node.Name, node.Slots = host.Name, host.Slots
		return node
	})
	if j.leased {
		job.Request.Nodes[0].Leases = []placement.Lease{{CPUs: node.Allowed}}
	}
	layout, err := planner.Plan(planner.Input{Request: job.Request, Programs: job.Programs, OpenMP: job.OpenMP})
	if err != nil || layout.Plan.Contended != "" {
		t.Fatalf("%+v is refused, or meets the other job: %v", j, err)
	}
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}
