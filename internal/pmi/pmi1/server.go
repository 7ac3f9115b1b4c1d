// Package pmi1 is the server side of PMI-1.1, the line protocol by which programs built with MPICH
// learn their rank, exchange addresses, publish names and spawn. A rank may run one MPI program after another.
package pmi1

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"

	"gorun/internal/pmi/kvs"
)

type session struct {
	*kvs.Client
	in  *bufio.Reader
	out io.Writer
}

// Serve answers a rank until it asks for PMI-2, hangs up, or sends a request that is too long. Replies are written to
// out from several goroutines, so out must keep each Write whole.
func Serve(client *kvs.Client, in *bufio.Reader, out io.Writer) (wantsPMI2 bool) {
	s := session{client, in, out}
	for {
		line, err := readLine(in)
		if err == nil {
			req := parse(line)
			slog.Debug("PMI call", "call", req.name(), "world_rank", s.Rank)
			if s.grantsPMI2(req) {
				return true
			}
			err = s.handle(req)
		}
		if errors.Is(err, errTooLong) {
			s.Host.Unserved(s.Rank, tooLong)
			s.refuse("error", err.Error())
		}
		if err != nil {
			return false
		}
	}
}

// grantsPMI2 answers a request for PMI-2, and reports whether the request is one.
func (s session) grantsPMI2(req request) bool {
	asks := req["cmd"] == "init" && req["pmi_version"] == "2"
	if asks {
		s.answer("response_to_init", "pmi_version=2 pmi_subversion=0")
	}
	return asks
}

func (s session) handle(req request) error {
	switch req.name() {
	case "init":
		s.initialize(req)
	case "get_maxes":
		s.answer("maxes", "kvsname_max=%d keylen_max=%d vallen_max=%d", kvs.MaxName, kvs.MaxKey, kvs.MaxValue)
	case "get_appnum":
		s.answer("appnum", "appnum=%d", s.Apps[s.Rank])
	case "get_my_kvsname":
		s.answer("my_kvsname", "kvsname=%s", s.Name)
	case "get_universe_size":
		s.answer("universe_size", "size=%d", s.Universe)
	case "put":
		s.put(req)
	case "get":
		s.get(req)
	case "barrier_in":
		if err := s.Barrier(func() { s.acknowledge("barrier_out") }); err != nil {
			s.refuse("barrier_out", err.Error())
		}
	case "finalize":
		s.Host.Finalized(s.Rank)
		s.acknowledge("finalize_ack")
	case "abort":
		s.abort(req)
		// MVAPICH's message goes on for several lines, which are no requests. The job is ending.
		_, err := io.Copy(io.Discard, s.in)
		return err
	case "publish_name":
		s.conclude("publish_result", s.Host.Publish(req["service"], req["port"]), "not_published")
	case "unpublish_name":
		s.conclude("unpublish_result", s.Host.Unpublish(req["service"]), "service_not_found")
	case "lookup_name":
		s.lookup(req)
	case "spawn":
		return s.spawn()
	default:
		s.Host.Unserved(s.Rank, fmt.Sprintf("the PMI-1 request %.64q", req.name()))
		s.refuse("error", "unknown_request")
	}
	return nil
}

func (s session) initialize(req request) {
	if version := req["pmi_version"]; version != "1" {
		s.Host.Unserved(s.Rank, fmt.Sprintf("a request for PMI version %.64q", version))
		s.send("cmd=response_to_init rc=-1 pmi_version=1 pmi_subversion=1")
		return
	}
	s.Host.Initialized(s.Rank)
	s.answer("response_to_init", "pmi_version=1 pmi_subversion=1")
}

func (s session) put(req request) {
	if err := s.Put(req["key"], req["value"]); err != nil {
		s.refuse("put_result", err.Error())
		return
	}
	s.acknowledge("put_result")
}

func (s session) get(req request) {
	if value, found := s.Get(req["key"]); found {
		s.answer("get_result", "value=%s", value)
	} else {
		s.refuse("get_result", "key_not_found")
	}
}

func (s session) lookup(req request) {
	if port, found := s.Host.Lookup(req["service"]); found {
		s.answer("lookup_result", "port=%s", port)
	} else {
		s.refuse("lookup_result", "service_not_found")
	}
}

func (s session) abort(req request) {
	code, err := strconv.Atoi(req["exitcode"])
	if err != nil {
		code = 1
	}
	message := req["message"]
	if message == "abort" { // MPICH 5's way of saying nothing
		message = ""
	}
	s.Host.Aborted(s.Rank, code, message)
}

func (s session) conclude(command string, ok bool, otherwise string) {
	if ok {
		s.acknowledge(command)
	} else {
		s.refuse(command, otherwise)
	}
}

func (s session) acknowledge(command string) { s.send("cmd=" + command + " rc=0") }

func (s session) answer(command, format string, args ...any) {
	s.send("cmd=" + command + " rc=0 " + fmt.Sprintf(format, args...))
}

func (s session) refuse(command, reason string) { s.send("cmd=" + command + " rc=-1 msg=" + reason) }

func (s session) send(line string) {
	_, _ = io.WriteString(s.out, line+"\n") // fails only if the rank has gone, which its parent notices
}
