package pmi2

import (
	"fmt"
	"strings"
	"testing"

	"gorun/internal/pmi/kvs"
	"gorun/placement"
)

type notingHost struct {
	willingHost
	unserved string
}

func (h *notingHost) Unserved(_ placement.RankID, request string) { h.unserved = request }

func TestNoReplyOutgrowsItsLength(t *testing.T) {
	filled := func(start string) string { return start + strings.Repeat("x", maxBody-len(start)-1) + ";" }
	longestThread := threadField + "=" + strings.Repeat(";;", kvs.MaxValue-1) + "x;"
	for what, test := range map[string]struct{ body, rc, unserved string }{
		"a long thread":      {filled("cmd=job-getid;" + threadField + "="), "", errLongName.Error()},
		"a long command":     {filled("cmd="), "", errLongName.Error()},
		"a long port":        {filled("cmd=name-lookup;" + longestThread + "name="), "-1", ""},
		"the longest thread": {"cmd=job-getid;" + longestThread, "0", ""},
	} {
		host := &notingHost{}
		job := kvs.Config{Name: "job", Nodes: []placement.NodeID{0}, Local: []placement.RankID{0}}
		var replies strings.Builder
		message := fmt.Sprintf("%-*d%s", headerLength, len(test.body), test.body)
		Serve(kvs.NewWorld(job, host, nil).Client(0), strings.NewReader(message), &replies)

		in := strings.NewReader(replies.String())
		reply, _ := read(in)
		if reply.fields["rc"] != test.rc || in.Len() > 0 || host.unserved != test.unserved {
			t.Errorf("%s: got the reply %.80q, and the report %.80q", what, replies.String(), host.unserved)
		}
	}
}
