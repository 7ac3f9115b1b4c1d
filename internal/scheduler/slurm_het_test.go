package scheduler

import (
	"fmt"
	"strings"
	"testing"
)

func TestComponentsOfAHeterogeneousJob(t *testing.T) {
	const job = "JOB_ID=1;HET_SIZE=2;NTASKS=9;CPUS_PER_TASK=7;JOB_NODELIST_HET_GROUP_0=n4;" +
		"TASKS_PER_NODE_HET_GROUP_0=2;CPUS_PER_TASK_HET_GROUP_0=4;NTASKS_HET_GROUP_1=3;" +
		"JOB_CPUS_PER_NODE_HET_GROUP_1=2,1;"
	const second = "JOB_NODELIST_PACK_GROUP_1=n[1-2];JOB_ID_HET_GROUP_1=2;"
	const want = "n4:2 n1:2 n2:1 -n0 -c0, n4:2 -n0 -c4, n1:2 n2:1 -n3 -c0"
	ask := func(id string) (request, bool) { return request{tasks: 3}, id == "2" }
	for variables, want := range map[string]string{
		second + "TASKS_PER_NODE_HET_GROUP_1=2,1":                            want,
		second + "TASKS_PER_NODE_HET_GROUP_1=2,1;STEP_ID=0;TASKS_PER_NODE=1": want,
		second:                                  want,
		second + "TASKS_PER_NODE_HET_GROUP_1=2": "refused",
		"JOB_NODELIST_HET_GROUP_1=n[3-4]":       "refused",
		"":                                      "refused",
	} {
		got := "refused"
		if a, err := readHeterogeneous(environment("SLURM_", job+variables), ask); err == nil {
			var parts []string
			for _, part := range append([]*Allocation{a}, a.Slurm.Components...) {
				s := part.Slurm
				parts = append(parts, fmt.Sprint(describe(part, nil), " -n", s.Tasks, " -c", s.CPUsPerTask))
			}
			got = strings.Join(parts, ", ")
		}
		if got != want {
			t.Errorf("%s: got %s", variables, got)
		}
	}
}
