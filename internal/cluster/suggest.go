package cluster

import (
	"fmt"
	"slices"
	"strings"

	"gorun/internal/hostlist"
	"gorun/internal/lists"
	"gorun/internal/planner"
	"gorun/internal/spec"
	"gorun/internal/spec/suggest"
	"gorun/placement"
)

// nodeSource returns the nodes that a job would have.
type nodeSource func(*spec.Spec) ([]placement.Node, error)

// Build returns the job that the command line asks for, or a refusal with suggestions.
func (p *Planner) Build() (*spec.Spec, error) {
	job, err := spec.Build(p.line, p.environ)
	if err != nil && p.line.Srun == nil {
		err = p.withSuggestions(err, nil, p.describeLocalNodes)
	}
	return job, err
}

// planOrSuggest is plan, with suggestions on the same nodes for a refusal.
func (p *Planner) planOrSuggest(job *spec.Spec, nodes []placement.Node) (*planner.Layout, error) {
	layout, err := plan(job, nodes)
	if err == nil {
		layout.Advice = append(p.aliasAdvice(), layout.Advice...)
		return layout, nil
	}
	for _, advice := range p.aliasAdvice() {
		err = fmt.Errorf("%w\n%s", err, advice)
	}
	return nil, p.withSuggestions(err, job, func(suggested *spec.Spec) ([]placement.Node, error) {
		if slices.Equal(suggested.Hosts, job.Hosts) {
			return nodes, nil
		}
		// An allocation's slots change with the CPUs that a task takes.
		if slices.EqualFunc(suggested.Hosts, job.Hosts, func(a, b hostlist.Entry) bool { return a.Name == b.Name }) {
			return withUsersLimits(suggested, slices.Clone(nodes)), nil
		}
		return p.describeLocalNodes(suggested)
	})
}

// withSuggestions adds to a refusal the nearest commands that can be planned. job is nil if it was not built.
func (p *Planner) withSuggestions(refusal error, job *spec.Spec, nodesFor nodeSource) error {
	works := func(line spec.CommandLine) bool { return p.canPlan(line, nodesFor) }
	offered := lists.Map(suggest.For(p.line, job, refusal, works), spec.CommandLine.String)
	if len(offered) == 0 {
		return refusal
	}
	return fmt.Errorf("%w\nthis would work: %s", refusal, strings.Join(offered, "\nso would this: "))
}

func (p *Planner) canPlan(line spec.CommandLine, nodesFor nodeSource) bool {
	job, err := spec.Build(line, p.environ)
	if err != nil {
		return false
	}
	p.mergeKnownAliases(job)
	nodes, err := nodesFor(job)
	if err == nil {
		_, err = planner.Place(inputOf(job, nodes))
	}
	return err == nil
}
