// Package task is a node's part in a direct launch: the server that places the tasks which the site's launcher has
// started there, and watches them if the job asks for that. Package stub has the tasks' own side.
package task

import (
	"bytes"
	"compress/flate"
	"crypto/rand"
	"encoding/base64"
	"encoding/gob"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"

	"gorun/internal/external/stub"
	"gorun/internal/lists"
	"gorun/internal/protocol"
	"gorun/internal/rank/program"
	"gorun/internal/spec/standin"
	"gorun/internal/sys/environ"
	"gorun/placement"
)

// JobName is the variable with the name of a Slurm job.
const JobName = "SLURM_JOB_NAME"

// Prefix starts the variables that carry an order.
const Prefix = stub.Prefix

// An Order is all that the nodes are told. Every node gets the same, in its tasks' environment.
type Order struct {
	// Programs are by app, or by part of srun's line. They have no Env.
	Programs []Program
	// Exactly one of Plan and Division is set.
	Plan     *Plan
	Division *Division
	// JobName, if set, is the job's name, which the step has replaced in its tasks' variable.
	JobName string
	// Watch is set if the job has observers or a timeout.
	Watch                                 *Watch
	ReportBindings, Quiet, Notes, Verbose bool
}

// A Program is what some tasks run. If it has no Args, those are the task's own command.
type Program struct {
	program.Program
	// Set and Unset turn the launcher's environment into the program's.
	Set, Unset []string
	// The rest is for a Division. Overlaps says that other steps may have the same CPUs, and OneMask that
	// all the tasks of a node have.
	Binding                   Binding
	OpenMP, Overlaps, OneMask bool
}

// A Plan is gorun's plan for a job, in a form whose size does not grow with the number of nodes that are alike.
type Plan struct {
	Layouts []protocol.NodeLayout
	// Runs cover all the ranks, in order.
	Runs []Run
	// ByPALS says that Cray's mpiexec starts the tasks, and not srun.
	ByPALS bool
}

// runOf returns the run that has a rank. If there is none, it has no Ranks.
func (p *Plan) runOf(rank int) Run {
	for _, run := range p.Runs {
		if rank -= run.Ranks; rank < 0 {
			return run
		}
	}
	return Run{}
}

// A Run is some consecutive ranks that have the same program, on nodes of the same layout.
type Run struct {
	Ranks, Layout int
	App           placement.AppID
	GPUVendor     placement.GPUVendor
}

// A Division has the tasks of each node divide the masks that the launcher gave them.
type Division struct {
	Select   placement.Selection
	CoreKind placement.CoreKind
	Unit     placement.Level
}

// A Binding says how much of a task's mask the line itself has chosen.
type Binding uint8

// The bindings.
const (
	Divided Binding = iota // tasks that share a mask each get a part of it
	Kept                   // the masks stay, and only the threads keep to such parts
	Unbound                // nothing is bound
)

// A Watch says how the servers call gorun back, and what they watch.
type Watch struct {
	// Host is for a launcher that does not say where it was started.
	Host, Port, Key, Secret string
	Observers               []string
	// Timeout and Grace are for a server that cannot reach gorun, and so must end its own ranks.
	Timeout, Grace time.Duration
}

// Linux limits one variable to 128 KiB, and usually all of them together to 2 MiB.
const variableBytes, maxVariables = 100 << 10, 10

// Variables returns the variables that carry the order.
func (o *Order) Variables() ([]string, error) {
	var packed bytes.Buffer
	compressor, _ := flate.NewWriter(&packed, flate.BestSpeed) // only a wrong level fails
	if err := errors.Join(gob.NewEncoder(compressor).Encode(o), compressor.Close()); err != nil {
		return nil, err
	}
	text := base64.RawURLEncoding.AppendEncode(nil, packed.Bytes())
	if len(text) > variableBytes*maxVariables {
		return nil, fmt.Errorf("the job's description is past the limit of %d KiB for a direct launch, "+
			"since its nodes or programs differ too much", variableBytes*maxVariables>>10)
	}
	variables := []string{stub.KeyVariable + "=" + rand.Text(), fmt.Sprint(versionVariable, "=", protocol.Version)}
	if o.isDispensable() {
		variables = append(variables, stub.DispensableVariable+"=1")
	}
	for i, piece := range slices.Collect(slices.Chunk(text, variableBytes)) {
		variables = append(variables, fmt.Sprintf("%s%d=%s", orderPrefix, i, piece))
	}
	return variables, nil
}

// isDispensable reports whether the tasks would lose nothing but their placement without the order.
func (o *Order) isDispensable() bool {
	asksMore := func(p Program) bool { return len(p.Args)+len(p.Wrap)+len(p.Set)+len(p.Unset) > 0 }
	return o.Division != nil && reflect.ValueOf(*o.Division).IsZero() && o.Watch == nil &&
		!slices.ContainsFunc(o.Programs, asksMore)
}

const versionVariable, orderPrefix = stub.Prefix + "PROTOCOL", stub.Prefix + "ORDER_"

func readOrder(env []string) (*Order, error) {
	if environ.Get(env, versionVariable) != fmt.Sprint(protocol.Version) {
		return nil, errors.New("this node's gorun is not the version that started the job; install the same one, " +
			"or name it with --agent-path")
	}
	var text strings.Builder
	for i := range maxVariables {
		text.WriteString(environ.Get(env, fmt.Sprint(orderPrefix, i)))
	}
	var o Order
	packed := base64.NewDecoder(base64.RawURLEncoding, strings.NewReader(text.String()))
	if err := gob.NewDecoder(flate.NewReader(packed)).Decode(&o); err != nil {
		return nil, fmt.Errorf("the job's description did not reach this node whole: %w", err)
	}
	return &o, nil
}

// NewProgram describes a program to tasks whose launcher has the environment base.
func NewProgram(p program.Program, base []string) Program {
	described := Program{Program: p}
	described.Env = nil
	described.Set = lists.Filter(p.Env, func(v string) bool { return slices.Contains(p.Keep, environ.Name(v)) })
	for _, change := range environ.Changes(base, p.Env) {
		if change.To == nil {
			described.Unset = append(described.Unset, change.Name)
		} else if !slices.Contains(p.Keep, change.Name) {
			described.Set = append(described.Set, change.Name+"="+*change.To)
		}
	}
	return described
}

// in returns the program's environment in a task. What the launcher says of the task itself stands, unless the user
// has set that very variable for the program.
func (p Program) in(task []string) []string {
	isLaunchers := func(variable string) bool {
		name := environ.Name(variable)
		return environ.StartsWith(name, launchersPrefixes...) && environ.Has(task, name) &&
			!slices.Contains(p.Keep, name)
	}
	env := environ.WithoutPrefixes(task, stub.Prefix, standin.AskedVariable+"=")
	env = environ.Unset(env, environ.Without(p.Unset, isLaunchers)...)
	return environ.Set(env, environ.Without(p.Set, isLaunchers)...)
}

var launchersPrefixes = []string{"SLURM", "PMI", "PALS_"}
