package plan

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"gorun/tests/internal/harness"
)

func TestGPUsAndTheirCores(t *testing.T) {
	for _, c := range []struct{ environ, flags, want string }{
		{"", "--gpus-per-task 1", "0@4-5 1@6-7 2@0-1 3@2-3"},
		{"", "--gpus-per-task 2", "0,1@4-7 2,3@0-3"},
		{"", "--gpus-per-task 1 -np 2", "0@4-7 2@0-3"},
		{"", "--gpus-per-task 1 -np 2 --allowed 0-3", "2@0-1 3@2-3"},
		{"", "--gpus-per-task 1 -np 2 --map-by package:pe=2", "2@0-1 0@4-5"},
		{"", "--gpus-per-task 1 -np 8 --map-by core --oversubscribe", "2@0 3@1 2@2 3@3 0@4 1@5 0@6 1@7"},
		{"OMP_NUM_THREADS=1", "--gpus-per-task 1", "0@4 1@5 2@0 3@1"},
		{"ROCR_VISIBLE_DEVICES=3,1", "--gpus-per-task 1", "1@4-7 3@0-3"},
		{"ROCR_VISIBLE_DEVICES=3,1 HIP_VISIBLE_DEVICES=0", "--gpus-per-task 1", "3@0-3"},
		{"ROCR_VISIBLE_DEVICES=2,3 CUDA_VISIBLE_DEVICES=2,3", "--gpus-per-task 1", "2@0-1 3@2-3"},
		{"ROCR_VISIBLE_DEVICES=3,1", "-np 1", "3,1@0-7"},
	} {
		var got []string
		args := append(strings.Fields(c.flags), "--topology", harness.Path("examples/four-gpus.xml"))
		for _, rank := range planOf(t, strings.Fields(c.environ), args...).Ranks {
			got = append(got, rank.Env["ROCR_VISIBLE_DEVICES"]+rank.Env["HIP_VISIBLE_DEVICES"]+"@"+rank.CPUs.String())
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s %s: got %q, want %s", c.environ, c.flags, got, c.want)
		}
	}
	harness.Gorun(t, "plan", "--topology", harness.Path("examples/four-gpus.xml"), "--gpus-per-task", "1", "-np", "5").
		Run().WantStatus(125).WantStderr("GPUs 0-3", "--oversubscribe")
}

func TestCoreKinds(t *testing.T) {
	xml, err := os.ReadFile(harness.Path("examples/four-gpus.xml"))
	if err != nil {
		t.Fatal(err)
	}
	machine := func(slowMHz int) string {
		const kinds = `<cpukind cpuset="0x00000003"><info name="FrequencyMaxMHz" value="5000"/></cpukind>
			<cpukind cpuset="0x000000fc"><info name="FrequencyMaxMHz" value="%d"/></cpukind></topology>`
		path := t.TempDir() + "/node.xml"
		text := strings.Replace(string(xml), "</topology>", fmt.Sprintf(kinds, slowMHz), 1)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	for _, c := range []struct {
		slowMHz     int
		flags, want string
		advises     bool
	}{
		{3000, "-np 1 --core-kind performance", "0-1", false},
		{3000, "-np 1 --core-kind efficiency --cpu-set 0-3", "2-3", false},
		{3000, "-np 1", "0-7", true},
		{3000, "-np 8", "0", true},
		{4800, "-np 1 --core-kind performance", "0-7", false},
	} {
		plan := planOf(t, nil, append(strings.Fields(c.flags), "--topology", machine(c.slowMHz))...)
		if plan.Ranks[0].CPUs.String() != c.want ||
			strings.Contains(fmt.Sprint(plan.Advice), "efficiency") != c.advises {
			t.Errorf("%+v: got %s, and %q", c, plan.Ranks[0].CPUs, plan.Advice)
		}
	}
}
