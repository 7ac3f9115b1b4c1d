// Package setup builds a rank's environment and command line from its part of a plan. Agents,
// `gorun exec`, `gorun env` and the printed plans all use it, so they cannot disagree.
package setup

import (
	"cmp"
	"fmt"

	"gorun/internal/lend"
	"gorun/internal/node/gpu"
	"gorun/internal/rank/preload"
	"gorun/internal/rank/program"
	"gorun/internal/rank/tuning"
	"gorun/internal/rank/wrapper"
	"gorun/internal/sys/environ"
	"gorun/internal/sys/executable"
	"gorun/omp"
	"gorun/placement"
	"gorun/placement/cpuset"
)

// A RankBinding is the hardware of one rank.
type RankBinding struct {
	Mask, Owned cpuset.CPUs
	Bound       bool // if false, Mask is all the CPUs that the job has on the node
	OpenMP      omp.Settings
	Memory      placement.Memory
	GPUs        cpuset.GPUs
	Tile        placement.Tile
	// Borrowable is empty unless the rank has a Seat in a group that lends cores.
	Borrowable cpuset.CPUs
	Seat       int
}

// BindingOf returns the binding of one of a plan's ranks.
func BindingOf(rank placement.Rank, openMP omp.Settings) RankBinding {
	return RankBinding{
		Mask: rank.Mask, Owned: rank.Owned, Bound: rank.Binding == placement.Bound,
		OpenMP: openMP, Memory: rank.Memory, GPUs: rank.GPUs, Tile: rank.Tile,
		Borrowable: rank.Borrowable, Seat: rank.Seat,
	}
}

// Apply returns an environment with the binding's OpenMP and GPU variables.
func (b RankBinding) Apply(env []string, vendor placement.GPUVendor) []string {
	if !b.Borrowable.Empty() {
		env = lend.Waiting(env)
	}
	return b.OpenMP.Apply(gpu.NarrowToTile(gpu.Apply(env, vendor, b.GPUs), b.Tile))
}

// A Position is a rank's number in its MPI world and on its node.
type Position struct {
	Rank, Size, LocalRank, LocalSize int
	// World is what another launcher has said of the whole job. gorun's own plans have no need of it.
	World wrapper.World
}

// AsMpirunTells returns the variables in which mpirun and hydra tell wrapper scripts and profilers the position.
func (p Position) AsMpirunTells() []string {
	return []string{
		fmt.Sprint("MPI_LOCALRANKID=", p.LocalRank),
		fmt.Sprint("MPI_LOCALNRANKS=", p.LocalSize),
		fmt.Sprint("OMPI_COMM_WORLD_RANK=", p.Rank),
		fmt.Sprint("OMPI_COMM_WORLD_SIZE=", p.Size),
		fmt.Sprint("OMPI_COMM_WORLD_LOCAL_RANK=", p.LocalRank),
		fmt.Sprint("OMPI_COMM_WORLD_LOCAL_SIZE=", p.LocalSize),
		fmt.Sprint("OMPI_COMM_WORLD_NODE_RANK=", p.LocalRank),
		"OMPI_MCA_orte_bound_at_launch=1", // or Open MPI 4 may bind the rank anew
	}
}

// Origin says who started a rank.
type Origin uint8

// The origins.
const (
	Agent    Origin = iota // gorun's own agent starts the rank
	External               // another launcher started the rank, and gorun now places it
	Restored               // gorun has placed the rank before, and its variables already describe that placement
)

// A Rank is one rank's identity and hardware, from which its environment and command line are built.
type Rank struct {
	RankBinding
	Position
	ID        placement.RankID // in the job, which numbers spawned ranks after all others
	Host      string
	GPUVendor placement.GPUVendor
	Origin    Origin
	// Key identifies an External rank within its launch. When launchers are nested, it tells this rank's variables from
	// those inherited from a rank of an outer launcher.
	Key string
	Job preload.JobInfo
	// JobDir is a directory that goes with the job. Only a rank that lends needs one.
	JobDir string
	// Finder, if set, is shared with the other ranks that start on the node at the same time.
	Finder *executable.Finder
	// Absent is the hardware that the rank's MPI library need not search for.
	Absent tuning.Absent
	tuning []string
}

// Environ applies the rank's binding to the user's environment. It adds a variable that lists the changes, so that a
// gorun started inside the rank does not take them for the user's settings.
func (r Rank) Environ(users []string) []string {
	if r.Origin == Restored {
		return r.OpenMP.Apply(users)
	}
	env := tuning.Apply(r.Apply(users, r.GPUVendor), r.tuning)
	if !r.Borrowable.Empty() {
		seat := lend.Seat{Number: r.Seat, Group: r.Owned.Union(r.Borrowable), Places: r.OpenMP.Places}
		env = seat.Describe(env, r.JobDir)
	}
	if r.Origin == Agent { // a gorun inside the rank must keep to the rank's GPUs
		users = gpu.Apply(users, r.GPUVendor, r.GPUs)
	}
	return environ.Set(env, environ.Note(users, env, r.Key))
}

// Launch returns what to start for the rank. Its errors are like those of wrapper.Prepare.
func (r Rank) Launch(p program.Program) (_ wrapper.Launch, err error) {
	if p.Wrap, err = r.World.Fill(p.Wrap); err != nil {
		return wrapper.Launch{}, fmt.Errorf("cannot run %q: %w", p.Wrap[0], err)
	}
	r.OpenMP = wrapper.AdaptOpenMP(p)(r.OpenMP)
	rank := wrapper.Target{
		ID: r.ID, LocalRank: r.LocalRank, Host: r.Host, Mask: r.Mask, OpenMP: r.OpenMP, Users: p.Env,
		Finder: cmp.Or(r.Finder, new(executable.Finder)),
	}
	r.tuning = r.Absent.Variables(p)
	p.Env = r.Environ(p.Env)
	if r.Origin == Restored {
		rank.Users = environ.Forget(rank.Users)
	} else {
		p.Env = environ.Set(r.Job.Describe(preload.WithoutModules(p.Env)),
			fmt.Sprint("GORUN_RANK=", r.Rank), fmt.Sprint("GORUN_SIZE=", r.Size),
			fmt.Sprint("GORUN_LOCAL_RANK=", r.LocalRank), fmt.Sprint("GORUN_LOCAL_SIZE=", r.LocalSize),
			"GORUN_CPUS="+r.Mask.String())
		if !r.Borrowable.Empty() {
			p.Env = preload.WithModule(p.Env, lend.Module)
		}
	}
	return wrapper.Prepare(p, rank)
}

// AsTask returns an External rank's environment such that a gorun which a script starts in it sees the whole batch job,
// as it would in a task that gorun had not placed. users is the environment from which Launch made it.
func AsTask(users, placed []string) []string {
	return environ.NoteAlso(users, placed,
		"GORUN_RANK", "GORUN_SIZE", "GORUN_LOCAL_RANK", "GORUN_LOCAL_SIZE", "GORUN_CPUS")
}
