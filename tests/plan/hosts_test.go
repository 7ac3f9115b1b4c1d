package plan

import (
	"fmt"
	"strings"
	"testing"

	"gorun/internal/testutil/testenv"
)

// inDirectoryWith moves the test to an empty directory and saves files there.
func inDirectoryWith(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(testenv.Tree(t, files))
}

func planOnServers(t *testing.T, flags string) jsonPlan {
	t.Helper()
	return planOf(t, []string{"SLURM_HOSTFILE=order"},
		append([]string{"--topology", server}, strings.Fields(flags)...)...)
}

// wantHosts checks the host of each rank, in rank order, where a host's name is one letter.
func wantHosts(t *testing.T, flags, want string) {
	t.Helper()
	var got strings.Builder
	for _, rank := range planOnServers(t, flags).Ranks {
		got.WriteString(rank.Host)
	}
	if got.String() != want {
		t.Errorf("%s puts ranks on %s, want %s", flags, &got, want)
	}
}

func TestHostsShareTheRanks(t *testing.T) {
	inDirectoryWith(t, map[string]string{
		"ompi":  "a slots=4\nb slots=2\n",
		"mpich": "a:4\nb:2\n",
		"saved": "\ufeff# two nodes\r\n\r\na slots=4 # big\r\nb\r\nb",
		"order": "b\na\nb\n",
	})
	for flags, want := range map[string]string{
		"-H a,b,a":                               "aab",
		"-H a:4,b:2 -np 3":                       "aab",
		"-H a:4,b:2 -np 3 --map-by slot":         "aaa",
		"-H a:4,b:2 --map-by node":               "ababaa",
		"-H a,b -np 4 --oversubscribe":           "aabb",
		"-hosts a,b -ppn 2":                      "aabb",
		"-H a,b --map-by ppr:1:package":          "aabb",
		"-w a,b -n 4 --cpus-per-task 2":          "aabb",
		"-w a,b,c --nodes 2 --ntasks-per-node 3": "aaabbb",
		"-H a -np 1 x : -H b:2 -np 2 y":          "abb",
		"-H a -np 1 x : -H a -ppn 2 y":           "aaa",
		"-w a,b --cpu-bind cores":                "ab",
		"--hostfile ompi":                        "aaaabb",
		"-f mpich":                               "aaaabb",
		"--machinefile saved":                    "aaaabb",
		"--hostfile ompi -H b":                   "bb",
		"--hostfile order --map-by seq":          "bab",
		"-m arbitrary":                           "bab",
	} {
		wantHosts(t, flags, want)
	}
}

// The orders are those of Slurm 22.05 on nodes with these CPU counts.
func TestDistributionsAcrossNodesAreSruns(t *testing.T) {
	for hosts, orders := range map[string][]map[string]string{
		"a:8,b:8,c:8": {
			{"block": "aabc", "cyclic": "abca", "plane=2": "aabc"},
			{"block": "aaabbbcc", "cyclic": "abcabcab", "plane=2": "aabbccaa"},
		},
		"a:8,b:3,c:1": {
			{"block": "aaabbbc", "cyclic": "abcabab", "plane=2": "aabbcaa"},
			{"block": "aaaaaaaabbbc", "cyclic": "abcababaaaaa", "plane=2": "aabbcaabaaaa"},
			{"block --overcommit": "aaaaaaaaabbbbcc"},
		},
	} {
		for _, row := range orders {
			for distribution, want := range row {
				wantHosts(t, fmt.Sprintf("-H %s -n %d -m %s", hosts, len(want), distribution), want)
			}
		}
	}
}

func TestRankfilesPinRanks(t *testing.T) {
	inDirectoryWith(t, map[string]string{
		"clean":    "rank 0=b slot=1:0-1\nrank 1=a slot=3\n",
		"saved":    "\ufeffrank 1=a slot=3 # last\r\n\r\nrank 0=b slot=1:0-1",
		"relative": "rank 0=+n1 slot=1:0-1\nrank 1=+n0 slot=3\n",
	})
	for _, flags := range []string{
		"-rf clean", "-rf saved", "--map-by rankfile:file=clean", "-H a,b -rf relative", "-rf clean -np 1 x : -np 1 y",
	} {
		t.Run(flags, func(t *testing.T) {
			planOnServers(t, flags).checkRanks(t,
				[]expectedRank{{Host: "b", CPUs: "6-7,18-19"}, {Host: "a", CPUs: "3,15"}})
		})
	}
}

func TestIdenticalNodesAreDrawnOnce(t *testing.T) {
	for hosts, drawings := range map[string]int{"n[1-64]:2": 1, "a:2,b:2,c:3": 2, "a:1,b:2,c:3": 3} {
		picture, stderr, _ := call(nil, "plan", "--topology", server, "-H", hosts)
		if got := strings.Count(picture, "package 0"); got != drawings {
			t.Errorf("-H %s is drawn %d times, want %d\n%s%s", hosts, got, drawings, picture, stderr)
		}
	}
}

func TestHydrasHostListWrapsAround(t *testing.T) {
	var got []string
	for _, rank := range planOnServers(t, "-hosts a:2,b -n 7").Ranks {
		got = append(got, rank.Host)
	}
	if strings.Join(got, "") != "aabaaba" {
		t.Errorf("the ranks are on %q", got)
	}
}
