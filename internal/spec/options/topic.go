package options

import (
	"slices"
	"strings"
)

// A Topic is a Trait that says what an option is about. Rules that hold for a kind of option ask for its topics, and
// so cover the options of every dialect. Topics combine with |.
type Topic uint16

// The topics.
const (
	RankCount      Topic = 1 << iota // a number of ranks or nodes
	RanksPerObject                   // a number of ranks for each package, core or the like
	CPUCount                         // a number of CPUs for each rank
	HostList                         // the hosts that the job may use
	HostChoice                       // the hosts of one program: naming them, counting them or leaving some out
	Login                            // how gorun logs in to other hosts
	CPUChoice                        // which CPUs of a node the job may use
	Hardware                         // a rank's memory, GPUs or kind of core
	RankGPUs                         // which GPUs each rank gets

	// Each of the remaining topics is a question with one answer, so any option about it overrides the others.

	Mapping
	Binding
	Ranking
	RanksPerNode
	Oversubscription
	LineTags

	// ShapeOfJob holds the topics of counts, hosts and CPUs.
	ShapeOfJob = RankCount | RanksPerObject | RanksPerNode | CPUCount | HostList | HostChoice | CPUChoice

	oneAnswer = Mapping | Binding | Ranking | RanksPerNode | Oversubscription | LineTags
)

// Implies is the Trait of an option whose value can bring up further topics, as pe=2 does in --map-by.
type Implies func(value string) Topic

// Overrides is the Trait of an option that, given these values, overrides weaker options besides those that answer
// the same question.
type Overrides func(values []string, weaker *Option) bool

// Exports is the Trait of an option that sets environment variables. It returns their names.
type Exports func(values []string) []string

// About reports whether the setting has one of the topics.
func (s Setting) About(topics Topic) bool {
	return s.Topics&topics != 0 || s.implies != nil && s.implies(s.Values[0])&topics != 0
}

// About returns a test for the settings that have one of the topics.
func About(topics Topic) func(Setting) bool { return func(s Setting) bool { return s.About(topics) } }

// Overrides reports whether the setting cancels the uses of an option that come from a weaker source.
func (s Setting) Overrides(weaker *Option) bool {
	return s.Option == weaker || s.Topics&weaker.Topics&oneAnswer != 0 ||
		s.overrides != nil && s.overrides(s.Values, weaker)
}

// Exported returns the names of the variables to which the setting gives a value.
func (s Setting) Exported() []string {
	if s.exports == nil {
		return nil
	}
	return s.exports(s.Values)
}

// Sets reports whether the setting gives a value to the variable.
func (s Setting) Sets(variable string) bool { return slices.Contains(s.Exported(), variable) }

// ExportsPair is the Trait that goes with the Setter of JobDraft.ExportPair.
func ExportsPair(prefix string) Exports {
	return func(values []string) []string { return []string{prefix + values[0]} }
}

// Assigned returns the names in those words that have the form NAME=VALUE.
func Assigned(words []string) (names []string) {
	for _, word := range words {
		if name, _, hasValue := strings.Cut(word, "="); hasValue {
			names = append(names, name)
		}
	}
	return names
}
