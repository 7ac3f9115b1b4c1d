package pmi1

import (
	"bufio"
	"fmt"
	"strings"
	"testing"

	"gorun/internal/pmi/kvs"
	"gorun/placement"
)

// A transcript has the replies to a rank, and in brackets what its host has heard.
type transcript struct {
	kvs.Host
	strings.Builder
}

func (t *transcript) Initialized(placement.RankID)             { t.WriteString("[joined]") }
func (t *transcript) Finalized(placement.RankID)               { t.WriteString("[finalized]") }
func (t *transcript) Unserved(_ placement.RankID, what string) { t.WriteString("[" + what + "]") }
func (*transcript) Stored(string)                              {}
func (*transcript) Lookup(string) (string, bool)               { return "", false }
func (*transcript) Unpublish(string) bool                      { return false }

func (t *transcript) Aborted(_ placement.RankID, code int, message string) {
	fmt.Fprintf(t, "[aborted %d %q]", code, message)
}

func (t *transcript) Publish(name, port string) bool {
	fmt.Fprintf(t, "[%q %q]", name, port)
	return true
}

func (t *transcript) Spawn(_ placement.RankID, spawn kvs.Spawn) (string, bool) {
	fmt.Fprint(t, spawn)
	return "child", true
}

// converse serves rank 1 of two. The other never enters a barrier.
func converse(t *testing.T, requests string) string {
	t.Helper()
	heard := &transcript{}
	job := kvs.Config{
		Name: "job", Nodes: []placement.NodeID{0, 0}, Apps: []placement.AppID{0, 1}, Local: []placement.RankID{0, 1},
	}
	Serve(kvs.NewWorld(job, heard, t.Context().Done()).Client(1), bufio.NewReader(strings.NewReader(requests)), heard)
	return heard.String()
}

const twoPrograms = "mcmd=spawn\nnprocs=2\nexecname=a\ntotspawns=2\narg1=x=y\n" +
	"preput_key_0=k\npreput_val_0=v\nendcmd\n" +
	"mcmd=spawn\nnprocs=1\nexecname=b\ntotspawns=2\ninfo_key_0=wdir\ninfo_val_0=/a b\nendcmd"

func TestConversation(t *testing.T) {
	const refusedAsTooLong = "[" + tooLong + "]cmd=error rc=-1 msg=line_too_long"
	for _, c := range []struct{ requests, want string }{
		{"cmd=init pmi_version=1", "[joined]cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1"},
		{"cmd=init pmi_version=2\ncmd=finalize", "cmd=response_to_init rc=0 pmi_version=2 pmi_subversion=0"},
		{"cmd=get_maxes", "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024"},
		{"cmd=get_appnum", "cmd=appnum rc=0 appnum=1"},
		{"cmd=get_my_kvsname", "cmd=my_kvsname rc=0 kvsname=job"},
		{"cmd=get_universe_size", "cmd=universe_size rc=0 size=2"},
		{"cmd=get kvsname=job key=PMI_process_mapping", "cmd=get_result rc=0 value=(vector,(0,1,2))"},
		{"cmd=get kvsname=job key=-a", "cmd=get_result rc=-1 msg=key_not_found"},
		{"cmd=put key=-a value=x=[1]\ncmd=get key=-a", "cmd=put_result rc=0\ncmd=get_result rc=0 value=x=[1]"},
		{"cmd=put value=v", "cmd=put_result rc=-1 msg=bad_key_or_value"},
		{"cmd=barrier_in\ncmd=barrier_in", "cmd=barrier_out rc=-1 msg=already_in_barrier"},
		{"cmd=barrier_in\ncmd=abort exitcode=42 message=out of cmd=memory", `[aborted 42 "out of cmd=memory"]`},
		{"cmd=abort exitcode=many message=abort", `[aborted 1 ""]`},
		{"cmd=abort exitcode=6 message=error stack:\nsend(124): failed\n", `[aborted 6 "error stack:"]`},
		{"cmd=publish_name service=my name port=p", `["my name" "p"]cmd=publish_result rc=0`},
		{"cmd=lookup_name service=s", "cmd=lookup_result rc=-1 msg=service_not_found"},
		{"cmd=finalize", "[finalized]cmd=finalize_ack rc=0"},
		{twoPrograms, "{[{[a x=y] 2 map[]} {[b] 1 map[wdir:/a b]}] map[k:v]}cmd=spawn_result rc=0"},
		{strings.Repeat("x", maxRequest), refusedAsTooLong},
		{"mcmd=spawn\n" + strings.Repeat("arg1="+strings.Repeat("x", 1024)+"\n", 1024), refusedAsTooLong},
	} {
		if got := strings.TrimSuffix(converse(t, c.requests+"\n"), "\n"); got != c.want {
			t.Errorf("%.60q: got %q, want %q", c.requests, got, c.want)
		}
	}
}

func FuzzServe(f *testing.F) {
	f.Add("cmd=put key=k value=v\ncmd=get key=k\ncmd=barrier_in\ncmd=barrier_in\n\x00garbage\n")
	f.Add(twoPrograms + "\n")
	f.Fuzz(func(t *testing.T, requests string) {
		if replies := converse(t, requests); strings.Count(replies, "\n") > strings.Count(requests, "\n")+1 {
			t.Errorf("more replies than requests: %q", replies)
		}
	})
}
