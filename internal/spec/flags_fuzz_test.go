package spec

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// FuzzFlags reads a command line, with a word on each line of the text, in every mode.
// It must give a job that has programs, or else a refusal.
func FuzzFlags(f *testing.F) {
	for _, name := range slices.Sorted(maps.Keys(Options)) {
		f.Add(Flag(name) + strings.Repeat("\n2", Options[name].Arity()) + "\nprogram")
	}
	for _, seed := range []string{
		"-np 2 -H a:2,b[1-2] --map-by ppr:1:core -x A=b one : -n4 -env B=c two",
		"-N 1-2 -c2 --cpu-bind=cores -m block:cyclic --timeout 1:30 -- -program",
		"-hosts a,b -ppn 2 -genv A b --mca btl self --wrap=env program", "--", ":", "-", "--=",
		"srun -lun2 --dist cyclic --= : -c2 program",
	} {
		f.Add(strings.ReplaceAll(seed, " ", "\n"))
	}
	empty := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "/") {
			t.Skip("a value could name a file outside the empty directory")
		}
		t.Chdir(empty)
		for _, mode := range []Mode{Run, Plan, Exec, Env} {
			line, err := ScanTyped(mode, "", strings.Split(text, "\n"), nil)
			var job *Spec
			if err == nil {
				job, err = Build(line, nil)
			}
			if err == nil && len(job.Request.Apps) == 0 || err != nil && err.Error() == "" {
				t.Errorf("%s %q gives %+v and %v", mode, text, job, err)
			}
		}
	})
}
