package crash

import (
	"gorun/internal/observe"
	"gorun/placement"
)

// Name is that of the observer that explains why ranks have died.
const Name observe.Name = "crashes"

// A Question asks a node for the stack of a rank that has crashed there.
type Question struct{ Rank placement.RankID }

// An Answer has that stack. The node sends it before protocol.Stopped.
type Answer struct {
	Rank  placement.RankID
	Lines []string
}
