package output

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"

	"gorun/internal/hostlist"
	"gorun/internal/protocol"
	"gorun/placement"
)

// A Redirection sends the ranks' streams to files that are named by srun's or hydra's patterns.
type Redirection struct {
	Stdout, Stderr Pattern
	// Append keeps what the files hold.
	Append bool
}

func (r Redirection) pattern(stream protocol.Stream) Pattern {
	if stream == protocol.Stderr {
		return r.Stderr
	}
	return r.Stdout
}

// Naming is what, besides the plan, the patterns of a Redirection are filled in from.
type Naming struct {
	// Env is gorun's own environment.
	Env []string
	// Program is the name of the job's first program, and Dir its working directory.
	Program, Dir string
}

// paths names the files of one job.
type paths struct {
	Options
	Naming
	plan *placement.Plan
	step int
	// nodeIDs numbers the plan's nodes that have ranks, as Slurm numbers those of a step.
	nodeIDs []int
}

func newPaths(options Options, naming Naming, plan *placement.Plan) (*paths, error) {
	p := &paths{Options: options, Naming: naming, plan: plan}
	hasRanks := make([]bool, len(plan.Nodes))
	for _, rank := range plan.Ranks {
		hasRanks[rank.Node] = true
	}
	next := 0
	for _, used := range hasRanks {
		p.nodeIDs = append(p.nodeIDs, next)
		if used {
			next++
		}
	}
	return p, p.claimStep()
}

// claimStep stands in for Slurm's count of steps with the first number that names no file yet.
func (p *paths) claimStep() error {
	const mostSteps = 1 << 20
	pattern := p.OutputFiles.Stdout
	if !pattern.has(stepField, jobStepField) {
		pattern = p.OutputFiles.Stderr
	}
	if !pattern.has(stepField, jobStepField) {
		return nil
	}
	for ; ; p.step++ {
		claimed, err := openToAppend(p.expand(pattern, 0), os.O_EXCL)
		if err == nil {
			return claimed.Close()
		}
		if !errors.Is(err, fs.ErrExist) || p.step == mostSteps {
			return err
		}
	}
}

// redirected returns the file that gets a rank's stream. Without one, the stream is either discarded or stays with
// gorun's own.
func (p *paths) redirected(rank placement.RankID, stream protocol.Stream) (path string, discarded bool) {
	pattern, size := p.OutputFiles.pattern(stream), len(p.plan.Ranks)
	if pattern.KeepsOwnStream() {
		return "", false
	}
	shown, oneShown := pattern.Rank(size)
	nodeUnknown := int(rank) >= size && pattern.has(nodeField, hostField) // the rank was spawned
	switch {
	case oneShown && shown == int(rank) || nodeUnknown:
		return "", false
	case pattern.Is("none") || oneShown:
		return "", true
	}
	return p.expand(pattern, rank), false
}

func (p *paths) expand(pattern Pattern, rank placement.RankID) string {
	n := names{env: p.Env, program: p.Program, step: p.step, rank: int(rank)}
	if int(rank) < len(p.plan.Ranks) {
		node := p.plan.Ranks[rank].Node
		n.node, n.host = p.nodeIDs[node], hostlist.RealName(p.plan.Nodes[node].Name)
	}
	path := pattern.expand(n)
	// srun itself opens a file that all ranks share. The ranks open their own files, in their working directory.
	if pattern.PerRank() && !pattern.Hydra && !filepath.IsAbs(path) && p.Dir != "" {
		return p.Dir + "/" + path
	}
	return path
}

// copied returns the file that gets a copy of a rank's stream, or "" if there is none.
func (p *paths) copied(rank placement.RankID, stream protocol.Stream) string {
	if p.OutputDir == "" {
		return ""
	}
	digits := len(strconv.Itoa(len(p.plan.Ranks)))
	name := [...]string{protocol.Stdout: "stdout", protocol.Stderr: "stderr"}[stream]
	return filepath.Join(p.OutputDir, "1", fmt.Sprintf("rank.%0*d", digits, rank), name)
}
