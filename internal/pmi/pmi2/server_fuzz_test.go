package pmi2

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"gorun/internal/pmi/kvs"
	"gorun/placement"
)

// willingHost grants whatever a rank asks.
type willingHost struct{ kvs.Host }

func (willingHost) Initialized(placement.RankID)                     {}
func (willingHost) Finalized(placement.RankID)                       {}
func (willingHost) Unserved(placement.RankID, string)                {}
func (willingHost) Aborted(placement.RankID, int, string)            {}
func (willingHost) Stored(string)                                    {}
func (willingHost) Publish(string, string) bool                      { return true }
func (willingHost) Unpublish(string) bool                            { return true }
func (willingHost) Lookup(name string) (string, bool)                { return name, true }
func (willingHost) Spawn(placement.RankID, kvs.Spawn) (string, bool) { return "child", true }

// FuzzServe sends each line as a message, and then the text as it is. Every reply must be a whole message.
func FuzzServe(f *testing.F) {
	for _, seed := range []string{
		"cmd=fullinit;\ncmd=job-getid;\ncmd=kvs-put;key=k;value=a;;b;\ncmd=kvs-get;key=k;\ncmd=finalize;",
		"cmd=kvs-fence;\ncmd=kvs-fence;\ncmd=ring;ring-left=a;\ncmd=abort;exitcode=3;msg=m;",
		"cmd=info-putnodeattr;key=k;value=v;\ncmd=info-getnodeattr;key=j;wait=TRUE;\ncmd=info-getjobattr;key=k;",
		"cmd=name-publish;name=n;port=p;\ncmd=name-lookup;name=n;\ncmd=name-unpublish;name=n;",
		"cmd=spawn;ppkey0=k;ppval0=v;subcmd=a;maxprocs=2;argv0=x;infokey0=wdir;infoval0=/;",
		"14    cmd=job-getid;-1    ",
	} {
		f.Add(seed)
	}
	ended := make(chan struct{})
	close(ended) // so that no request waits for the other rank
	f.Fuzz(func(t *testing.T, text string) {
		var framed strings.Builder
		for body := range strings.SplitSeq(text, "\n") {
			fmt.Fprintf(&framed, "%-*d%s", headerLength, len(body), body)
		}
		job := kvs.Config{
			Name: "job", Nodes: []placement.NodeID{0, 0}, Apps: []placement.AppID{0, 1},
			Local: []placement.RankID{0, 1},
		}
		var replies strings.Builder
		for _, requests := range []string{framed.String(), text} {
			Serve(kvs.NewWorld(job, willingHost{}, ended).Client(1), strings.NewReader(requests), &replies)
		}
		for in := strings.NewReader(replies.String()); ; {
			reply, err := read(in)
			if errors.Is(err, io.EOF) {
				return
			}
			if err != nil || reply.fields["cmd"] == "" {
				t.Fatalf("a reply in %.200q is no message: %v", replies.String(), err)
			}
		}
	})
}
