package slurmenv

import (
	"slices"
	"strings"
	"testing"

	"gorun/internal/rank/program"
	"gorun/internal/rank/setup"
	"gorun/placement"
	"gorun/placement/cpuset"
)

func TestARankIsDescribedInPlaceOfTheBatchScript(t *testing.T) {
	step := NewStep(nil, []placement.NodeID{0, 2, 3, 0, 2}, []string{"n1", "n2", "n3", "n4"}, 2, 0)
	mask, err := cpuset.Parse[cpuset.CPU]("0-1")
	if err != nil {
		t.Fatal(err)
	}
	rank := setup.Rank{
		Position:    setup.Position{Rank: 4, Size: 5, LocalRank: 1, LocalSize: 2},
		RankBinding: setup.RankBinding{Mask: mask, Bound: true},
	}
	slurms := func(list string) []string { return strings.Fields(strings.ReplaceAll(" "+list, " ", " SLURM_")) }
	env := step.Environ(program.Program{
		Env: slurms("PROCID=0 NPROCS=77 TASK_PID=9 STEP_ID=3 CPU_BIND_LIST=0x1 CPUS_PER_TASK=8 CPUS_ON_NODE=16 " +
			"TRES_PER_TASK=cpu=8,gres/gpu=1"),
		Keep: slurms("NPROCS"),
	}, rank)
	want := slurms("PROCID=4 LOCALID=1 NODEID=1 GTIDS=1,4 NTASKS=5 NPROCS=77 STEP_NUM_TASKS=5 NNODES=3 " +
		"STEP_NUM_NODES=3 STEP_NODELIST=n[1,3-4] TASKS_PER_NODE=2(x2),1 STEP_TASKS_PER_NODE=2(x2),1 " +
		"CPUS_PER_TASK=2 CPUS_ON_NODE=4 TRES_PER_TASK=cpu=2,gres/gpu=1")
	slices.Sort(env)
	slices.Sort(want)
	if !slices.Equal(env, want) {
		t.Errorf("got  %v\nwant %v", env, want)
	}
}
