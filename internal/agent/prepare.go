package agent

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"gorun/internal/pmi"
	"gorun/internal/protocol"
	"gorun/internal/sys/process"
	"gorun/internal/sys/userdir"
	"gorun/placement"
)

// prepare does all that can fail ahead of the first fork, so that a job which cannot run in
// full does not run in part.
func (j *job) prepare(first protocol.Prepare) (err error) {
	if j.batch, err = j.newBatch(first); err != nil {
		return err
	}
	if j.group, err = process.NewGroup(len(j.batch.tasks)); err != nil {
		return err
	}
	if err := j.checkMasks(); err != nil {
		return err
	}
	if err := j.startCleanup(); err != nil {
		return err
	}
	j.cleanup.Path(j.dir)
	if err := os.Mkdir(j.dir, 0o700); err != nil {
		return fmt.Errorf("cannot make the job's temporary directory (set TMPDIR to a writable one): %w", err)
	}
	j.madeDir = true
	if err := os.Mkdir(j.mpiDir(), 0o700); err != nil {
		return err
	}
	if j.server, err = j.awaitServer(); err != nil {
		return err
	}
	j.streams.up = examinedUplink{j.streams.up, j.server}
	return j.register()
}

// An examinedUplink shows the ranks' output to the server, which cannot otherwise learn that a rank failed to reach it.
type examinedUplink struct {
	Uplink
	server *pmi.Server
}

func (u examinedUplink) Write(piece protocol.Output) {
	u.server.Examine(piece)
	u.Uplink.Write(piece)
}

// warnings lists the features that a prepared job has to do without on this node.
func (j *job) warnings() []string {
	warnings := j.batch.warnings()
	if err := j.leases.Err(); err != nil {
		warnings = append(warnings, fmt.Sprintf("leases do not work on %s, so your other jobs there may use the "+
			"same cores: %v (set XDG_RUNTIME_DIR to a private directory, or give --lease off)", j.Host, err))
	}
	// A container may well have no /dev/shm, which deserves no warning. But if the names for the user's directory there
	// are taken, somebody has taken them.
	if err := j.cleanup.RecordErr(); errors.Is(err, userdir.ErrTaken) {
		warnings = append(warnings, fmt.Sprintf(
			"if a scheduler kills this job, its files will stay on %s: %v", j.Host, err))
	}
	return warnings
}

func (j *job) prepareSpawned(spawned protocol.Prepare) (err error) {
	if j.batch, err = j.newBatch(spawned); err != nil {
		return err
	}
	if err := j.checkMasks(); err != nil {
		return err
	}
	for _, t := range j.batch.tasks {
		j.leases.Extend(t.Owned)
	}
	j.streams.merged.Store(true)
	return j.register()
}

func (j *job) register() (err error) {
	layout := j.batch.layout
	local := pmi.LocalRanks{
		Topology: j.topology, Oversubscribed: layout.Oversubscribed, Programs: j.batch.Programs,
		Running: slices.Sorted(maps.Keys(j.running)),
	}
	for _, t := range j.batch.tasks {
		local.Masks = append(local.Masks, t.Mask)
		local.Bound = append(local.Bound, t.Bound)
	}
	j.ranksLeft += len(j.batch.World.Members)
	j.batch.namespace, err = j.server.Register(j.batch.World, local)
	return err
}

// checkMasks tries out each binding that the kernel could refuse.
func (j *job) checkMasks() error {
	allowed, _ := process.Mask(j.MaskOf) // if the mask cannot be read, every binding is tried
	for _, rank := range j.batch.tasks {
		if rank.Mask.Within(allowed) && !rank.Mask.Empty() && rank.Memory.Policy == placement.InheritMemory {
			continue
		}
		if err := j.group.Check(rank.Mask, rank.Memory); err != nil {
			return rank.cannotStart(err)
		}
	}
	return nil
}
