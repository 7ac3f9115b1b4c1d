// Package pmi2 is the server side of PMI-2, which programs that are built for Slurm's libpmi2 speak.
package pmi2

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"strconv"
	"strings"

	"gorun/internal/lists"
	"gorun/internal/pmi/kvs"
	"gorun/placement"
)

// A call is a request that is to be answered.
type call struct {
	*kvs.Client
	request
	out io.Writer
}

// Serve answers a rank that has asked for PMI-2 until it finalizes, hangs up, or sends a malformed message. Replies are
// written to out from several goroutines, so out must keep each Write whole.
func Serve(client *kvs.Client, in io.Reader, out io.Writer) (finalized bool) {
	for {
		req, err := readRequest(in)
		if errors.Is(err, errBadLength) || errors.Is(err, errLongName) {
			client.Host.Unserved(client.Rank, err.Error())
		}
		if err != nil {
			return false
		}
		slog.Debug("PMI-2 call", "call", req.fields["cmd"], "world_rank", client.Rank)
		call{client, req, out}.handle()
		if req.fields["cmd"] == "finalize" {
			return true
		}
	}
}

func (c call) handle() {
	key, value := c.fields["key"], c.fields["value"]
	switch command := c.fields["cmd"]; command {
	case "fullinit":
		c.initialize()
	case "finalize":
		c.Host.Finalized(c.Rank)
		c.answer(nil)
	case "abort":
		c.Host.Aborted(c.Rank, cmp.Or(c.fields.Count("exitcode"), 1), cmp.Or(c.fields["msg"], c.fields["message"]))
	case "job-getid":
		c.answer(kvs.Fields{"jobid": c.Name})
	case "kvs-put":
		c.conclude(c.Put(key, value))
	case "kvs-get":
		c.get(key)
	case "kvs-fence":
		if err := c.Barrier(func() { c.answer(nil) }); err != nil {
			c.refuse(err.Error())
		}
	case "ring":
		c.ring()
	case "info-getjobattr":
		c.answerFound(c.jobAttribute(key))
	case "info-putnodeattr":
		c.conclude(c.PutOnNode(key, value))
	case "info-getnodeattr":
		c.answerFound(c.nodeAttribute(key))
	case "name-publish":
		c.concludeIf(c.Host.Publish(c.fields["name"], c.fields["port"]), "not published")
	case "name-unpublish":
		c.concludeIf(c.Host.Unpublish(c.fields["name"]), "no such name")
	case "name-lookup":
		c.lookup()
	case "spawn":
		c.spawn()
	default:
		c.unserved(fmt.Sprintf("the PMI-2 request %.64q", command))
	}
}

func (c call) initialize() {
	c.Host.Initialized(c.Rank)
	fields := kvs.Fields{
		"pmi-version": "2", "pmi-subversion": "0", "debugged": "FALSE", "pmiverbose": "FALSE",
		"rank": fmt.Sprint(c.Rank), "size": strconv.Itoa(len(c.Nodes)), "appnum": fmt.Sprint(c.Apps[c.Rank]),
	}
	if c.Parent != "" {
		fields["spawner-jobid"] = c.Parent
	}
	c.answer(fields)
}

func (c call) get(key string) {
	// In a spawned world, MPICH gives the parent's job id to read the values that the parent passed with the spawn.
	if job := c.fields["jobid"]; job != "" && job != c.Name && job != c.Parent {
		c.unserved("a PMI-2 request for another job's values")
		return
	}
	c.answerFound(c.Get(key))
}

func (c call) ring() {
	err := c.Ring(c.fields["ring-left"], func(left, right string) {
		c.answer(kvs.Fields{"ring-count": fmt.Sprint(c.Rank), "ring-left": left, "ring-right": right})
	})
	if err != nil {
		c.refuse(err.Error())
	}
}

func (c call) jobAttribute(key string) (value string, found bool) {
	if key == "universeSize" {
		return strconv.Itoa(c.Universe), true
	}
	return c.Get(key)
}

func (c call) nodeAttribute(key string) (value string, found bool) {
	switch key {
	case "localRanksCount":
		return strconv.Itoa(len(c.Local)), true
	case "localRanks":
		ranks := lists.Map(c.Local, func(rank placement.RankID) string { return fmt.Sprint(rank) })
		return strings.Join(ranks, ","), true
	default:
		return c.GetOnNode(key, strings.EqualFold(c.fields["wait"], "TRUE"))
	}
}

func (c call) lookup() {
	if port, found := c.Host.Lookup(c.fields["name"]); found {
		c.answer(kvs.Fields{"found": "TRUE", "value": port, "port": port}) // Slurm reads one, and MPICH the other
	} else {
		c.refuse("no such name")
	}
}

func (c call) spawn() {
	spawn := kvs.Spawn{Values: c.fields.Pairs("ppkey", "ppval")}
	for _, program := range c.programs {
		spawn.Programs = append(spawn.Programs, kvs.Program{
			Args:  append([]string{program["subcmd"]}, program.List("argv", 0)...),
			Count: program.Count("maxprocs"),
			Info:  program.Pairs("infokey", "infoval"),
		})
	}
	if len(spawn.Programs) == 0 {
		c.refuse("no program")
	} else if world, ok := c.Host.Spawn(c.Rank, spawn); ok {
		c.answer(kvs.Fields{"jobid": world})
	} else {
		c.refuse("cannot spawn")
	}
}

func (c call) unserved(request string) {
	c.Host.Unserved(c.Rank, request)
	c.refuse("not supported")
}

func (c call) conclude(err error) { c.concludeIf(err == nil, fmt.Sprint(err)) }

func (c call) concludeIf(ok bool, otherwise string) {
	if ok {
		c.answer(nil)
	} else {
		c.refuse(otherwise)
	}
}

func (c call) answerFound(value string, found bool) {
	if found {
		c.answer(kvs.Fields{"found": "TRUE", "value": value})
	} else {
		c.answer(kvs.Fields{"found": "FALSE"})
	}
}

func (c call) answer(results kvs.Fields) {
	fields := kvs.Fields{"rc": "0"}
	maps.Copy(fields, results)
	c.send(fields)
}

func (c call) refuse(reason string) { c.send(refusal(reason)) }

func (c call) send(fields kvs.Fields) {
	_, _ = io.WriteString(c.out, c.response(fields)) // fails only if the rank has gone, which its parent notices
}
