// Package placement decides which node, CPUs, memory and GPUs each rank of a job gets.
//
// Start with [Map], which turns a [Request] into a [Plan]. A request needs only some nodes, each a [Node] with a
// [Topology], and a program, which is an [App] with a count of ranks. The plan has a [Rank] for each process, whose
// Mask is the CPUs to bind it to. Package gorun/launcher finds out what real nodes have and runs a plan on them, and
// package gorun/omp turns a plan into OpenMP variables.
//
// Map is a pure function: it touches no machine, so it can plan for hardware that the caller has only a description of.
//
// # Choosing where ranks go
//
// By default, each rank gets an equal share of its node. A program's [Policy] changes that, chiefly by its [Layout]:
//
//   - [Balanced], the default, gives ranks equal shares that follow packages, NUMA nodes and caches.
//   - [RoundRobin] goes round the objects of a level, as mpirun's --map-by does.
//   - [SlurmLayout] binds as srun does, and [Strided] as MPICH's mpiexec does.
//   - [Consecutive] deals out hardware threads in the order of their kernel ids.
//   - [Masks] and [Pins] take each rank's CPUs from a list.
//
// [Policy.GPUs] gives each rank GPUs, and [Request.Memory] sets a memory policy. The remaining fields are optional,
// and most exist to express some launcher's flags.
//
// # Words
//
// An object is a piece of hardware, such as a core or a package, and its [Level] says which kind. A node's usable
// CPUs are those that are left for ranks after every restriction. A slot is room for one rank on a node. A rank's
// mask is where it may run, and the CPUs that it owns are the part of its mask that is meant for its own threads.
// A field that applies "if set" is ignored when it has its zero value.
package placement
