// Package output carries what ranks print to where the user wants it.
//
// On a node, a [Reader] takes each rank's pipe in pieces that end at line ends, so that the output of many processes
// can be merged without tearing. In the coordinator, a [Merger] labels the pieces and writes them to gorun's own
// streams or to files. gorun's own messages go through a [Printer], since their reader may have stalled too.
package output

import (
	"fmt"
	"time"

	"gorun/placement"
)

// Options are what the flags say about a job's output.
type Options struct {
	Tag Tag
	// TagPattern is the text of a PatternTag.
	TagPattern Pattern
	Timestamp  bool
	// MergeStderr sends the ranks' standard error to gorun's standard output.
	MergeStderr bool
	// OutputDir, if set, gets a copy of each rank's output, in files that are named as Open MPI 4 names them.
	OutputDir string
	// OutputFiles, if set, get the output in place of gorun's own streams.
	OutputFiles Redirection
}

// A Tag is a way to mark a line of output with its rank.
type Tag uint8

// The tags.
const (
	NoTag      Tag = iota
	OpenMPITag     // "[1,0]<stdout>:"
	HydraTag       // "[0] "
	SlurmTag       // "0: "
	PatternTag
)

// A LabelFunc returns the prefix for the lines that a rank has just written.
type LabelFunc func(rank placement.RankID, stderr bool) string

// label returns nil if lines are to stay as they are.
func (o Options) label(expand func(Pattern, placement.RankID) string) LabelFunc {
	if o.Tag == NoTag && !o.Timestamp {
		return nil
	}
	return func(rank placement.RankID, stderr bool) (label string) {
		if o.Timestamp {
			label = time.Now().Format("[2006-01-02T15:04:05.000] ")
		}
		switch {
		case o.Tag == OpenMPITag && stderr:
			label += fmt.Sprintf("[1,%d]<stderr>:", rank)
		case o.Tag == OpenMPITag:
			label += fmt.Sprintf("[1,%d]<stdout>:", rank)
		case o.Tag == HydraTag:
			label += fmt.Sprintf("[%d] ", rank)
		case o.Tag == SlurmTag:
			label += fmt.Sprintf("%d: ", rank)
		case o.Tag == PatternTag:
			label += expand(o.TagPattern, rank)
		}
		return label
	}
}
