package autotune

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"gorun/internal/autotune/search"
	"gorun/internal/cluster"
	"gorun/internal/lists"
	"gorun/internal/spec"
	"gorun/placement"
)

// experimentOn lists the candidates of some flags on two-socket nodes that it never contacts.
func experimentOn(t *testing.T, flags string) *Experiment {
	t.Helper()
	args := append([]string{"--do-not-launch", "--topology", "package:2 core:4 pu:2"}, strings.Fields(flags)...)
	line, err := spec.Scan(spec.Autotune, append(args, "./app"))
	if err != nil {
		t.Fatal(err)
	}
	planner := cluster.NewPlanner(line, nil)
	job, err := planner.Build()
	if err != nil {
		t.Fatal(err)
	}
	layout, err := planner.Preview(job)
	if err != nil {
		t.Fatal(err)
	}
	e, err := New(line, nil, job, lists.Map(layout.Plan.Nodes, func(n placement.PlannedNode) placement.Node {
		return n.Node
	}))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestSavedFilesMeanWhatTheCommandDoes(t *testing.T) {
	for _, flags := range []string{
		"", "-H a,b -x A=1 --map-by numa", "-H a:4,b:4 -N 2", "-H a,b -npernode 2 --bind-to core",
		"-hosts a,b -ppn 2 -n 4", "-hosts a,b -n 4", "-env A 1 -env B 2 -genv A 3 -n 2", "-H a,b -bind-to core -ppn 2",
		"-hosts a,b -l -n 2", "-H a,b -ppn 2 -r ssh", "-H a,b --ppn 2 -d 2",
		"-w a:4,b:4 -N 2 --ntasks 4", "-w a,b --ntasks-per-node 2", "-l --exclusive", "-n 2 -c 4",
		"-w a,b,c --dialect srun -x c", "--cpu-bind cores --export ALL,A=1", "-w a:4,b:4 -N 2 -n 6",
		"-x A=1 -env A 2 -env B 3 -x B=4", "-hosts a,b -ppn 2 --cpu-bind core",
	} {
		t.Run(flags, func(t *testing.T) {
			e := experimentOn(t, flags)
			for _, c := range slices.AppendSeq(e.candidates, maps.Values(e.lending)) {
				text, err := e.jobFileFor(c)
				path := filepath.Join(t.TempDir(), "job.toml")
				if err != nil || os.WriteFile(path, text, 0o600) != nil {
					t.Fatal(c, err)
				}
				line, _ := spec.Scan(spec.Run, []string{"--config", path})
				saved, err := spec.Build(line, nil)
				if err != nil {
					t.Fatalf("%s: %v\n%s", c.line, err, text)
				}
				tuned, _ := spec.Build(c.line, nil)
				meaning := func(s *spec.Spec) []any {
					return []any{s.Request, s.Hosts, s.Tag, s.Programs[0].Env, s.Programs[0].Lend}
				}
				if !reflect.DeepEqual(meaning(saved), meaning(tuned)) {
					t.Fatalf("%s differs from\n%s", c.line, text)
				}
			}
		})
	}
}

func TestSaveOwnsUpToAFileThatPlacesOtherwise(t *testing.T) {
	e := experimentOn(t, "-hosts a,b -ppn 2 -n 8") // only the spelling -ppn goes round the hosts again
	e.job.Tuning.Save = filepath.Join(t.TempDir(), "job.toml")
	e.runs = []search.Run{{Figure: 1}}
	if err := e.Report().Save(); err == nil || !strings.Contains(err.Error(), "use the command") {
		t.Error(err)
	}
}
