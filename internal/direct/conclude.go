package direct

import (
	"cmp"
	"errors"
	"slices"

	"gorun/internal/observe"
	"gorun/internal/observe/builtin"
	"gorun/internal/planner"
	"gorun/internal/rank/program"
	"gorun/placement"
)

// conclude hears the job's observers, and returns its end. Their objections give the status only of a job that has
// otherwise succeeded.
func (m *monitor) conclude(end error) error {
	if len(m.job.Observers) == 0 {
		return end
	}
	layout := m.layout
	if layout == nil {
		layout = m.assemble()
	}
	if len(layout.Plan.Ranks) == 0 {
		m.Say("no node has reported, so there is nothing to verify or to summarize")
	}
	job := observe.EndedJob{
		Plan: layout.Plan, Programs: layout.Programs, Statuses: m.statuses, Wall: max(0, m.ended.Sub(m.begun)),
	}
	reports := observe.Reports{}
	for _, s := range m.servers {
		for _, report := range s.reports {
			reports.Keep(job.Plan.Ranks[s.Ranks[0].ID].Node, report)
		}
	}
	objections, unreported := builtin.Conclude(m.job.Observers, job, reports, m.Say, m.Concluded)
	end = cmp.Or(end, cmp.Or(objections...))
	for _, objection := range objections {
		if !errors.Is(end, objection) {
			m.Say(objection.Error())
		}
	}
	if unreported != nil {
		return errors.Join(end, unreported)
	}
	return end
}

// assemble makes one plan of those that the servers have made for their nodes. The ranks of a node that has not
// reported are put on a last node, of which nothing is known.
func (m *monitor) assemble() *planner.Layout {
	layout := &planner.Layout{Plan: &placement.Plan{}, Programs: []program.Program{{Args: []string{"unknown"}}}}
	plan, apps := layout.Plan, map[string]placement.AppID{}
	servers := slices.DeleteFunc(slices.Clone(m.servers), func(s *server) bool { return s.Node == nil })
	slices.SortFunc(servers, func(a, b *server) int { return cmp.Compare(a.Ranks[0].ID, b.Ranks[0].ID) })
	for id, s := range servers {
		for rank := placement.RankID(len(plan.Ranks)); int(rank) < s.Size; rank++ {
			plan.Ranks = append(plan.Ranks, placement.Rank{ID: rank, Node: placement.NodeID(len(servers))})
		}
		plan.Nodes = append(plan.Nodes, *s.Node)
		for i, rank := range s.Ranks {
			name := s.Programs[i]
			if _, known := apps[name]; !known {
				apps[name] = placement.AppID(len(layout.Programs))
				layout.Programs = append(layout.Programs, program.Program{Args: []string{name}})
			}
			rank.Node, rank.App = placement.NodeID(id), apps[name]
			plan.Ranks[rank.ID] = rank
		}
	}
	unheard := placement.Node{Name: "unknown", Topology: &placement.Topology{}}
	plan.Nodes = append(plan.Nodes, placement.PlannedNode{Node: unheard})
	return layout
}
