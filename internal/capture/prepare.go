package capture

import (
	"context"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/snapshot"
	"redoflow/internal/target"
	"redoflow/internal/target/reconcile"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
)

// prepareTargets gives each target the tables as they are at a checkpoint. It adds to the checkpoint the gaps
// of the stale tables that the user has accepted.
func (r *run) prepareTargets(ctx context.Context, from *checkpoint.Checkpoint, containers []*view.Container) error {
	for i, t := range r.targets {
		holder, holdsRows := t.unwrapped.(reconcile.Target)
		if holdsRows {
			holder.SetStart(wiring.StartOf(r.cfg, r.FS, from, containers, i))
		}
		if err := t.Prepare(ctx, view.Databases(containers), view.TablesOf(containers, i)); err != nil {
			return r.blame(t, err)
		}
		if holdsRows {
			addGaps(from, holder.Outcome().Gaps)
		}
	}
	return nil
}

func addGaps(to *checkpoint.Checkpoint, gaps []change.Gap) {
	for _, gap := range gaps {
		if !slices.ContainsFunc(to.Gaps, gap.Equal) {
			kept := to.Gaps[max(0, len(to.Gaps)+1-checkpoint.MaxGapsListed):]
			to.Gaps = append(slices.Clone(kept), gap)
			to.GapCount++
		}
	}
}

// recopies returns the tables that the prepared targets want copied again.
func (r *run) recopies() (recopies []snapshot.Recopy) {
	for _, t := range r.targets {
		if holder, holdsRows := t.unwrapped.(reconcile.Target); holdsRows {
			for _, id := range holder.Outcome().Copies {
				recopies = append(recopies, snapshot.Recopy{Table: id, Target: t.name})
			}
		}
	}
	return recopies
}

// lastChunks returns the last chunk of copied rows that each prepared target has, if it can tell.
func (r *run) lastChunks() map[string]uint32 {
	last := map[string]uint32{}
	for _, t := range r.targets {
		if keeper, ok := t.unwrapped.(target.ChunkKeeper); ok {
			last[t.name] = keeper.LastChunk()
		}
	}
	return last
}
