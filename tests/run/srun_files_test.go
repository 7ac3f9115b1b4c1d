package run

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

// filesIn returns the sorted lines of each file, joined by commas.
func filesIn(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := filepath.WalkDir(dir, func(path string, entry os.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(path)
		files[strings.TrimPrefix(path, dir+"/")] = sortedWords(string(text))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return files
}

func sortedWords(text string) string {
	return strings.Join(slices.Sorted(strings.FieldsSeq(text)), ",")
}

func TestOutputGoesToTheFilesThatAPatternNames(t *testing.T) {
	type files = map[string]string
	for _, c := range []struct {
		flags, shown string
		afterTwoRuns files
	}{
		{"--output=log", "", files{"log": "e0,e1,o0,o1"}},
		{"-oa/%j.%2t -e none", "", files{"a/7.00": "o0", "a/7.01": "o1"}},
		{"-e err --open-mode append", "o0,o1", files{"err": "e0,e0,e1,e1"}},
		{"-o %J -e all", "e0,e1", files{"7.0": "o0,o1", "7.1": "o0,o1"}},
		{"-o 1", "e1,o1", files{}},
		{"--label -o log -e none", "", files{"log": "0:,1:,o0,o1"}},
		{"-outfile-pattern %r.%p%t", "e0,e1", files{"0.0%t": "o0", "1.0%t": "o1"}},
		{"--output merge", "e0,e1,o0,o1", files{}},
	} {
		dir := t.TempDir()
		for range 2 {
			result := harness.ShellRanks(t, 2, "echo o$GORUN_RANK; echo e$GORUN_RANK >&2").
				Flags(strings.Fields(c.flags)...).Flags("-q").Env("SLURM_JOB_ID=7").Dir(dir).Run().WantStatus(0)
			if sortedWords(result.Stdout+result.Stderr) != c.shown {
				t.Errorf("want %q shown\n%s", c.shown, result)
			}
		}
		if got := filesIn(t, dir); !maps.Equal(got, c.afterTwoRuns) {
			t.Errorf("%s: got %v, want %v", c.flags, got, c.afterTwoRuns)
		}
	}
}

func TestEachOfManyRanksHasItsOutputFile(t *testing.T) {
	const ranks = 70 // more files than stay open
	dir := t.TempDir()
	harness.ShellRanks(t, ranks, "echo $GORUN_RANK").Flags("-o", "%t", "--wdir", dir).Run().WantStatus(0)
	want := map[string]string{}
	for rank := range ranks {
		want[fmt.Sprint(rank)] = fmt.Sprint(rank)
	}
	if got := filesIn(t, dir); !maps.Equal(got, want) {
		t.Errorf("got %v", got)
	}
}

func TestFilesForStreamsThatWillNotDo(t *testing.T) {
	for flags, want := range map[string]string{
		"-o /dev/null/x": "cannot make a file", "-o /dev/full": "no space left", "-i absent": "--input",
		"-i in.%t": "one rank only", "-overall-output": "unknown flag", "--output tag,timstamp": "timstamp",
	} {
		harness.ShellRanks(t, 1, "echo a").Flags(strings.Fields(flags)...).Dir(t.TempDir()).Run().WantStatus(125).
			WantStderr(want)
	}
}

func TestInputComesFromAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "in")
	if err := os.WriteFile(path, []byte("text\n"), 0o644); err != nil {
		t.Fatal(err)
	}
	result := harness.ShellRanks(t, 2, "cat").Flags("-i", path).Stdin("other\n").Run().WantStatus(0).
		WantStderr("only rank 0")
	if result.Stdout != "text\n" {
		t.Errorf("want the file's text\n%s", result)
	}
}

func TestMultiProgChoosesACommandForEachRank(t *testing.T) {
	run := func(roles string, flags ...string) harness.Result {
		return harness.Gorun(t, "--oversubscribe", "--multi-prog", "/dev/stdin", "%t").
			Flags(flags...).Stdin(roles).Run()
	}
	result := run("# roles\n2,0 echo a%t.%o'%t'\\\n  b\n1 sh -c 'echo $GORUN_SIZE$0'\n").WantStatus(0)
	if want := "%t,%t,3%t,a0.1%t,a2.0%t,b,b"; sortedWords(result.Stdout) != want {
		t.Errorf("want the words %s\n%s", want, result)
	}
	for roles, want := range map[string]string{
		"0 true": "no command for rank 1", "0-2 true": "names rank 2", "0 true\n0-1 true": "rank 0 twice",
		"* true\n0 true": ":2: the line for *", "1-0 true": "range", "true": "a program must follow",
		"* echo 'a": "quote", "": "names no program", "a true": "starts with ranks",
	} {
		run(roles, "-n", "2").WantStatus(125).WantStderr(want)
	}
	if result := run("0 echo ran\n1 ./absent").WantStatus(127).WantStderr("rank 1", "./absent"); result.Stdout != "" {
		t.Errorf("want no rank to start\n%s", result)
	}
}
