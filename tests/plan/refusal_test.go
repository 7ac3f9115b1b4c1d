package plan

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/kballard/go-shellquote"
)

var offerLine = regexp.MustCompile(`(?m)^gorun: (?:this would work|so would this): gorun plan (.*)$`)

// offersIn returns the arguments of each plan that a refusal offers.
func offersIn(t *testing.T, refusal string) (offers [][]string) {
	t.Helper()
	for _, match := range offerLine.FindAllStringSubmatch(refusal, -1) {
		args, err := shellquote.Split(match[1])
		if err != nil {
			t.Fatal(err)
		}
		offers = append(offers, args)
	}
	return offers
}

func TestRefusalsOfferTheNearestCommandsThatPlan(t *testing.T) {
	inDirectoryWith(t, map[string]string{"pins": "rank 0=a slot=0:9\n", "fine": "rank 0=a slot=0\n",
		"job": "np = 2\nmap-by = 'Sockt'\n"})
	for _, c := range []struct {
		flags, cause string
		offers       []string
	}{
		{"-np 13", "room for 12 ranks in the slots", []string{"-np 12", "-np 13 --use-hwthread-cpus"}},
		{"-np 4 -H a,b", "room for 2 ranks in the slots", []string{"-np 2 -H a,b", "-np 4 -H a,b --oversubscribe"}},
		{"-np 4 --cpu-set 2,3", "limited by the CPU set",
			[]string{"-np 2 --cpu-set 2,3", "-np 4 --cpu-set 2,3 --oversubscribe"}},
		{"-np 2 --map-by node:pe=20", "there are CPUs for 0", []string{"-np 2 --map-by node:pe=6"}},
		{"-np 30 --bind-to core --oversubscribe", "there are CPUs for 12",
			[]string{"-np 12 --bind-to core --oversubscribe",
				"-np 30 --bind-to core:overload-allowed --oversubscribe"}},
		{"-np 2 --map-by ppr:1:sockt:pe=2", `"sockt" is not core,`, []string{"-np 2 --map-by ppr:1:socket:pe=2"}},
		{"-np 3 --map-by slot:PE=6", "there are CPUs for 2",
			[]string{"-np 2 --map-by slot:PE=6", "-np 3 --map-by slot:PE=4"}},
		{"-n 4 --cpus-per-task 8", "there are CPUs for 3",
			[]string{"-np 3 --cpus-per-task 8", "-n 4 --cpus-per-task 6"}},
		{"-n 2 -m cyclc", `"cyclc" is not block,`, []string{"-n 2 -m cyclic"}},
		{"-n 2 -m block:ciclic", `"ciclic" is not block,`, []string{"-n 2 -m block:cyclic"}},
		{"-np 2 --map-by banana", `"banana" is not core,`, nil},
		{"-c 4", "-c counts ranks to mpirun", []string{"--cpus-per-task 4", "-np 4"}},
		{"-n 4 -c 8", "there are CPUs for 3", []string{"-np 3 -c 8", "-n 4 -c 6"}},
		{"-n 4 -c 2 --map-by slot", "--map-by is mpirun's and -c is srun's",
			[]string{"-n 4 --cpus-per-proc 2 --map-by slot"}},
		{"-N 3 -n 4 -c 2 -w a,b", "the job has 2 hosts", nil},
		{"-n 2 -m cyclic --bind-to core", "--bind-to is mpirun's and -m is srun's",
			[]string{"-n 2 -m cyclic --cpu-bind cores"}},
		{"-n 2 --gpus-per-task 1", "has no GPU", nil},
		{"-n 2 --map-by core --cpu-bind cores", "--map-by is mpirun's and --cpu-bind is srun's",
			[]string{"-n 2 --map-by core --bind-to core"}},
		{"-n 2 --core-spec 12", "cannot keep 12 cores back", nil},
		{"-np 1 -rf pins", "pinned to core 9 of a package with 6", nil},
		{"-rf fine --map-by numa --bind-to none", "takes no other mapping", nil},
		{"--config job", `job:2: map-by Sockt: "sockt" is not`, []string{"-np 2 --map-by socket"}},
	} {
		t.Run(c.flags, func(t *testing.T) {
			refusal := wantRefusal(t, nil, append([]string{"--topology", server}, strings.Fields(c.flags)...), c.cause)
			var got []string
			for _, args := range offersIn(t, refusal) {
				planOf(t, nil, args...)
				args = slices.DeleteFunc(args, func(arg string) bool { return arg == "--topology" || arg == server })
				got = append(got, strings.Join(args, " "))
			}
			if !slices.Equal(got, c.offers) {
				t.Errorf("%swant offers of %q", refusal, c.offers)
			}
		})
	}
}

func TestTooManyTasksForAnAllocationAreOfferedFewerCPUsEach(t *testing.T) {
	job := strings.Fields("SLURM_JOB_ID=1 SLURM_JOB_NODELIST=n[1-2] SLURM_JOB_CPUS_PER_NODE=24(x2) " +
		"SLURM_TASKS_PER_NODE=3(x2) SLURM_NTASKS=6 SLURM_CPUS_PER_TASK=8")
	for flags, want := range map[string]string{
		"-n 10":                  "-n 10 --cpus-per-task 4",
		"-n 8 --cpu-bind cores":  "-n 8 --cpu-bind cores --cpus-per-task 6",
		"-n 8 --cpus-per-task 7": "-n 8 --cpus-per-task 6",
	} {
		refusal := wantRefusal(t, job, append([]string{"--topology", server}, strings.Fields(flags)...), "cannot place")
		offers := offersIn(t, refusal)
		if len(offers) != 2 || strings.Join(offers[1][2:], " ") != want {
			t.Errorf("%s: want an offer of %s in\n%s", flags, want, refusal)
		}
	}
}

func TestFilesThatArePipesStillGetOffers(t *testing.T) {
	for flag, text := range map[string]string{"--config": "cpu-set = '0-3'", "--hostfile": "a slots=4"} {
		pipe, writer, err := os.Pipe()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := writer.WriteString(text); err != nil {
			t.Fatal(err)
		}
		writer.Close()
		_, refusal, _ := call(nil, "plan", "--topology", server, "-np", "5", flag, fmt.Sprint("/dev/fd/", pipe.Fd()))
		pipe.Close()
		if !strings.Contains(refusal, "this would work: gorun plan -np 4 ") {
			t.Errorf("%s: %s", flag, refusal)
		}
	}
}
