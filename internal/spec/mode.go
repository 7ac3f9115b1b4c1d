package spec

import (
	"fmt"

	"gorun/internal/lists"
	"gorun/internal/phrase"
	opt "gorun/internal/spec/options"
)

// Mode is what gorun has been asked to do with a job.
type Mode = opt.Mode

// The modes.
const (
	Run  = opt.Run
	Plan = opt.Plan
	Exec = opt.Exec
	Env  = opt.Env

	Autotune = opt.Autotune
)

// whyNotIn says why a mode refuses an option, or is empty if the mode takes it.
func whyNotIn(m Mode, o *opt.Option) string {
	switch {
	case !o.Only.Allow(m):
		return "is only for " + phrase.List(lists.Map(o.Only, func(m Mode) string { return "`" + string(m) + "`" }))
	case o.Unfit != nil:
		return o.Unfit(m)
	}
	return ""
}

// onlyExternal is the trait of an option for `gorun exec` and `gorun env` that other modes refuse even in a job file.
var onlyExternal = opt.Unfit(func(m Mode) string {
	if m.External() {
		return ""
	}
	return fmt.Sprintf("is only for `%s` and `%s`", Exec, Env)
})

// checkArgs refuses a program that is missing, or has no use.
func checkArgs(m Mode, args []string, programs int) error {
	switch {
	case m.External() && programs > 1:
		return fmt.Errorf("`%s` is for one rank, and so for one program", m)
	case m == Autotune && programs > 1:
		return fmt.Errorf("`%s` tunes one program, and this job has %d", m, programs)
	case m == Env && len(args) > 0:
		return fmt.Errorf("`%s` runs no program, but was given %.60q; `%s` does", m, args[0], Exec)
	case len(args) == 0 && (m == Run || m == Exec || programs > 1):
		return fmt.Errorf("no program to run: the usage is %s [FLAGS] PROGRAM [ARG...]", m)
	}
	return nil
}
