package plan

import (
	"encoding/json"
	"strings"
	"testing"
)

func TestMemoryLists(t *testing.T) {
	const topology = "package:2 numa:1 core:4 pu:1"
	const job = "SLURM_JOB_ID=7 SLURM_JOB_NODELIST=n[1-2] SLURM_TASKS_PER_NODE=2(x2) SLURM_JOB_CPUS_PER_NODE=8(x2) "
	for _, c := range []struct{ env, flags, want string }{
		{"", "-n 3 -d 2 --mem-bind list:1:0,1", "local:1 local:0-1 local:1"},
		{"", "-n 3 --mem-bind v,map_mem:1*2,0", "local:1 local:1 local:0"},
		{"", "-n 2 --mem-bind mask_mem:0x2,0x1,prefer", "preferred:1 preferred:0"},
		{"", "-n 2 --mem-bind map_mem:1 --mem-bind local", "local:0 local:1"},
		{"", "-n 1 --mem-bind map_mem:1,0 p : -n 1", "local:1 local:0"},
		{job, "-n 4 -m cyclic --mem-bind map_mem:1,0", "local:1 local:1 local:0 local:0"},
		{job + "SLURM_MEM_BIND=quiet,local", "", "local:0 local:1 local:0 local:1"},
		{job + "SLURM_MEM_BIND=local", "-n 1 --mem-bind none", ":"},
		{job + "SLURM_MEM_BIND=local", "-n 1 --map-by core", ":"},
	} {
		args := append([]string{"plan", "--json", "--topology", topology}, strings.Fields(c.flags+" p")...)
		stdout, stderr, _ := call(strings.Fields(c.env), args...)
		var plan struct {
			Ranks []struct {
				Policy string `json:"mem_bind"`
				Nodes  string `json:"mem_nodes"`
			}
		}
		if err := json.Unmarshal([]byte(stdout), &plan); err != nil {
			t.Errorf("%s: %v: %s", c.flags, err, stderr)
		}
		var got []string
		for _, rank := range plan.Ranks {
			got = append(got, rank.Policy+":"+rank.Nodes)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s %s: got %v, want %s", c.env, c.flags, got, c.want)
		}
	}
	for list, cause := range map[string]string{
		"list:0:2": "this job may use 0-1", "list:0::1": "empty", "bind:0": "map_mem",
	} {
		wantRefusal(t, nil, []string{"--topology", topology, "-n", "2", "--mem-bind", list, "p"}, cause)
	}
}
