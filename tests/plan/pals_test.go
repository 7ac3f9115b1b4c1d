package plan

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// TestUnderPALSsName uses a script that gives the version of Cray's mpiexec. The expected plans are model-labelled.
func TestUnderPALSsName(t *testing.T) {
	dir := t.TempDir()
	for name, text := range map[string]string{
		"mpiexec": "#!/bin/sh\necho mpiexec version 1.2.12\n", "nodes": "a\nb\n", "others": "b\n",
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o700); err != nil {
			t.Fatal(err)
		}
	}
	inJob := "PBS_JOBID=7 PBS_NODEFILE=" + dir + "/nodes "
	for _, c := range []struct{ variables, flags, want string }{
		{"", "", "localhost:0-3"},
		{inJob, "", "a:0-3 b:0-3"},
		{inJob, "-n 4 -l --no-abort-on-failure --exclusive --env A=1", "a:0-1 a:2-3 b:0-1 b:2-3"},
		{inJob, "-n 3 -ppn 2", "a:0-1 a:2-3 b:0-3"},
		{inJob, "-n 2 --cpu-bind core", "a:0 b:0"},
		{inJob, "-n 2 -ppn 2 -d 2", "a:0-1 a:2-3"},
		{inJob + "PALS_HOSTFILE=" + dir + "/others", "-n 2", "b:0-1 b:2-3"},
	} {
		environ := append(strings.Fields(c.variables), "PATH="+dir)
		args := append([]string{"--topology", "package:1 core:4 pu:1"}, strings.Fields("mpiexec "+c.flags+" ./app")...)
		plan := planOf(t, environ, args...)
		var got []string
		for _, rank := range plan.Ranks {
			got = append(got, rank.Host+":"+rank.CPUs.String())
		}
		if strings.Join(got, " ") != c.want || len(plan.Warnings) > 0 {
			t.Errorf("%s %s: got %s and warnings %q, want %s", c.variables, c.flags, got, plan.Warnings, c.want)
		}
	}
}
