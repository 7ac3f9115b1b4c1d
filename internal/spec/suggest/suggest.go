// Package suggest finds command lines that are close to one that was refused. Each keeps all that the user asked for,
// in other words or with a smaller count: one that merely dropped a flag would run, but not as the job that was meant.
package suggest

import (
	"errors"
	"sort"

	"gorun/internal/spec"
	"gorun/internal/spec/dialect/mpirun"
	"gorun/internal/spec/dialect/srun"
	opt "gorun/internal/spec/options"
	"gorun/placement"
)

// maxOffers is enough for a real choice, such as between fewer ranks and more room.
const maxOffers = 2

// A search tries edits of one line.
type search struct {
	line  spec.CommandLine
	works func(spec.CommandLine) bool
	// allocated is the CPUs that a batch job has for each task, or 0.
	allocated int
}

// For returns what works in place of a line that was refused, the closest first. job is nil if it could not be built.
func For(line spec.CommandLine, job *spec.Spec, refusal error, works func(spec.CommandLine) bool) []spec.CommandLine {
	s := search{line: line, works: works}
	if job != nil && job.Slurm != nil {
		s.allocated = job.Slurm.CPUsPerTask
	}
	if offers := s.offers(refusal); offers != nil || !line.Has("config") {
		return offers
	}
	// The fault may be in a job file, which is then written out as flags.
	expanded, err := line.Expand()
	if err != nil {
		return nil
	}
	s.line.Segments = expanded.Without(opt.Named("config", "profile"))
	return s.offers(refusal)
}

func (s search) offers(refusal error) (offers []spec.CommandLine) {
	for _, e := range s.edits(refusal) {
		edited, works := s.try(e)
		if works {
			offers = append(offers, edited)
		}
		if len(offers) == maxOffers {
			break
		}
	}
	return offers
}

func (s search) try(e edit) (edited spec.CommandLine, works bool) {
	edited = s.line
	edited.Segments = s.line.Clone()
	return edited, e(edited.Segments) && s.works(edited)
}

func (s search) edits(refusal error) []edit {
	if unknown, ok := errors.AsType[*opt.KeywordError](refusal); ok {
		return []edit{respell(unknown)}
	}
	if shortage, ok := errors.AsType[*placement.ShortageError](refusal); ok {
		return []edit{fewerRanks(shortage), s.fewerCPUs, add("use-hwthread-cpus"), add("oversubscribe"), allowOverload}
	}
	// What is left to mend is a line that reads in two ways, or mixes two launchers' flags.
	edits := []edit{together(rename("c", "cpus-per-task"), rename("N", "nodes"), inSrunsWords)}
	counted, forSrun := s.line.Find(opt.Named("np", "npernode")) != nil, s.line.Find(srun.Spells) != nil
	mixed := s.line.Find(mpirun.Places) != nil
	switch {
	case !counted && !forSrun:
		edits = append(edits, rename("c", "np"))
	case mixed && !s.line.Has("N"):
		edits = append(edits,
			together(rename("c", "cpus-per-proc"), rename("cpus-per-task", "cpus-per-proc"), inMpirunsWords))
	}
	return edits
}

// fewerCPUs is the edit that gives each rank the most CPUs with which all ranks fit.
func (s search) fewerCPUs(line opt.Segments) bool {
	asked := 0
	for _, counts := range line.Find(func(s opt.Setting) bool { return widthOf(s) > 0 }) {
		asked = max(asked, widthOf(counts))
	}
	if asked == 0 {
		asked = s.allocated
	}
	widest := sort.Search(max(asked-1, 0), func(i int) bool {
		_, works := s.try(narrow(i + 1))
		return !works
	})
	return widest > 0 && narrow(widest)(line)
}
