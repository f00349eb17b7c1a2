package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"redoflow/internal/checkpoint"
	"redoflow/internal/delivery"
	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/snapshot"
	"redoflow/internal/startpoint"
	"redoflow/internal/target"
	"redoflow/internal/wiring"
)

// start is where a pipeline is to begin. The zero start leaves it to the targets.
type start struct {
	// wanted has what each target's Open has asked for. It is nil until they have been opened.
	wanted []target.Start
	// from is the checkpoint to go on from. It stays nil for a first run.
	from *checkpoint.Checkpoint
	// fixed says that no other checkpoint will do: from is that of a pause, or of a new incarnation.
	fixed  bool
	paused *delivery.Paused
	// damage is why the newest checkpoint that would have suited was given up, or nil.
	damage error
}

// fixedStart returns a start at one checkpoint, for targets that are open and have all up to after.
func fixedStart(from *checkpoint.Checkpoint, after []message.Position) *start {
	at := &start{from: from, fixed: true}
	for _, position := range after {
		at.wanted = append(at.wanted, target.Start{After: position})
	}
	return at
}

// chooseStart opens the targets and picks the checkpoint to go on from, unless the start has those already.
func (r *run) chooseStart(ctx context.Context, at *start) (err error) {
	if at.wanted == nil {
		if at.wanted, err = r.openTargets(ctx); err != nil {
			return err
		}
		if at.wanted[0].Checkpoint != 0 && r.newFilterHides() {
			// A new mask was loaded while no client was connected. The pipeline pauses only between transactions,
			// so the rest of the one in which the client stopped would go out unmasked.
			r.takeNewFilter()
			if at.wanted, err = r.openTargets(ctx); err != nil {
				return err
			}
		}
		if pause := r.reload.lastPause; pause != nil && at.wanted[0].Checkpoint == pause.ID {
			r.dropFirst()
		}
	}
	isFirstRun := r.first != nil || len(r.state.Saved()) == 0 && at.damage == nil
	if at.from != nil || isFirstRun {
		return nil
	}
	at.from, err = r.newestSuitable(r.usableCheckpoints(), at)
	return err
}

// newestSuitable returns the newest checkpoint that lies at or before what every target wants.
func (r *run) newestSuitable(usable []*checkpoint.Checkpoint, at *start) (*checkpoint.Checkpoint, error) {
	behind := 0
	for _, c := range slices.Backward(usable) {
		behind = r.targetBehind(c, at.wanted)
		if behind < 0 {
			return c, nil
		}
	}
	tooNew := fmt.Errorf("%s: the receiver needs what follows %v, and no usable checkpoint is that old.\n%s",
		r.cfg.State.Path, at.wanted[behind].After, checkpoint.NoneLeftRemedy)
	// The damage is only quoted, or the run loop would take it for that of another checkpoint.
	if at.damage != nil {
		tooNew = errors.Join(errors.New(at.damage.Error()), tooNew)
	}
	return nil, r.blame(r.targets[behind], tooNew)
}

// targetBehind returns the index of a target that cannot go on from a checkpoint, or -1.
func (r *run) targetBehind(c *checkpoint.Checkpoint, wanted []target.Start) int {
	for i, t := range r.targets {
		part := r.partOf(c, t)
		wantsOther := wanted[i].Checkpoint != 0 && wanted[i].Checkpoint != c.ID
		if part == nil || wantsOther || part.Position.Compare(wanted[i].After) > 0 {
			return i
		}
	}
	return -1
}

// startWithoutCheckpoint gives up the damaged checkpoint of a start, so that an older one is chosen.
func (r *run) startWithoutCheckpoint(at *start, damage error) *start {
	r.Log.Warn("a checkpoint is passed over", "cause", damage)
	r.state.Reject(at.from)
	if at.from == r.reload.lastPause {
		r.reload.lastPause = nil
	}
	next := &start{wanted: at.wanted, damage: cmp.Or(at.damage, damage)} // older checkpoints mostly share the file
	if at.wanted[0].Checkpoint != 0 && len(r.state.Saved()) > 0 {
		next.wanted = nil // the target chose that checkpoint, and must choose again
	}
	return next
}

// openTargets tells each target what the state knows of it, and returns where each wants to go on.
func (r *run) openTargets(ctx context.Context) (wanted []target.Start, err error) {
	r.dropFirst()
	// Sweep deletes the files of unsaved checkpoints, and a client may still return to that of a pause.
	pauseIsUnsaved := r.reload.lastPause != nil && r.newestID() < r.reload.lastPause.ID
	if !pauseIsUnsaved {
		r.state.Sweep()
	}
	if err := r.matchTargets(r.state.Saved()); err != nil {
		return nil, err
	}
	if err := r.findFirstIfFixed(ctx); err != nil {
		return nil, err
	}
	wanted = make([]target.Start, len(r.targets))
	// The joining targets go first, so that the refusal of one leaves the others untouched.
	for _, joining := range []bool{true, false} {
		for i, t := range r.targets {
			if t.joining != joining {
				continue
			}
			if wanted[i], err = r.openTarget(ctx, i); err != nil {
				return nil, r.blame(t, err)
			}
		}
	}
	return wanted, nil
}

func (r *run) openTarget(ctx context.Context, index int) (target.Start, error) {
	t := r.targets[index]
	start, err := t.Open(ctx, r.savedFor(index))
	if err != nil {
		return start, r.withFormerName(index, err)
	}
	if t.joining && start.After != (message.Position{}) {
		return start, errHasOutput
	}
	return start, nil
}

// newestID returns the ID of the checkpoint that was saved last, or 0.
func (r *run) newestID() uint64 {
	if last := r.lastSaved(); last != nil {
		return last.ID
	}
	return 0
}

// lastSaved returns the checkpoint that was saved last, or nil.
func (r *run) lastSaved() *checkpoint.Checkpoint {
	all := r.state.Saved()
	if len(all) == 0 {
		return nil
	}
	return all[len(all)-1]
}

// findFirstIfFixed works out the start of a first run if no client may choose it: where another program
// has left a position, and where the only checkpoint is that of a batch reader which has read nothing.
func (r *run) findFirstIfFixed(ctx context.Context) (err error) {
	last := r.lastSaved()
	isFixed := last != nil && last.Provisional
	if last == nil {
		handover, err := wiring.Handover(r.cfg)
		if err != nil {
			return err
		}
		isFixed = handover != nil
	}
	if isFixed {
		r.first, err = r.finder().FindConfigured(ctx)
	}
	return err
}

// savedIn returns what some checkpoints know of a target.
func (r *run) savedIn(checkpoints []*checkpoint.Checkpoint, t *runTarget) (saved target.Saved) {
	if t.joining {
		refuse := func(context.Context, target.StartPoint) (oracle.SCN, error) { return 0, errHasOutput }
		return target.Saved{Joining: true, FirstSCN: t.joinedSCN, Begin: refuse}
	}
	for _, c := range checkpoints {
		part := r.partOf(c, t)
		if part == nil {
			continue
		}
		if !saved.Started || part.Position.Compare(saved.Oldest) < 0 {
			saved.Oldest = part.Position
		}
		saved.Started = true
		saved.FirstSCN = max(c.FirstSCN, part.JoinedSCN)
		saved.Position, saved.Mark = part.Position, part.Mark
		saved.Provisional, saved.SkippedSCN = c.Provisional, c.Skipped
	}
	if !saved.Started {
		saved.Begin = r.beginAt
	}
	return saved
}

// savedFor returns what the state knows of the target with an index.
func (r *run) savedFor(index int) target.Saved {
	t := r.targets[index]
	saved := r.savedIn(r.state.Saved(), t)
	saved.Numbering = r.numbering(index)
	saved.NextChunk = snapshot.NextChunk(r.state.Store)
	if t.joining {
		return saved
	}
	filter := filterDigest(r.cfg)
	for _, c := range r.usableCheckpoints() {
		if part := r.partOf(c, t); part != nil {
			saved.Checkpoints = append(saved.Checkpoints,
				target.Checkpoint{ID: c.ID, Position: part.Position, Mark: part.Mark, OtherFilter: c.Filter != filter})
		}
	}
	if r.first != nil && !r.targetChoseFirst {
		saved.Started = true
		saved.FirstSCN = r.first.Checkpoint.FirstSCN
	}
	return saved
}

// beginAt is target.Saved.Begin. Of the starts that several targets ask for, the earliest serves all.
func (r *run) beginAt(ctx context.Context, at target.StartPoint) (oracle.SCN, error) {
	if r.targetChoseFirst && len(r.targets) > 1 && r.first.Checkpoint.FirstSCN <= at.SCN {
		return r.first.Checkpoint.FirstSCN, nil
	}
	r.dropFirst()
	first, err := r.finder().Find(ctx, startpoint.OfTarget(at, &r.cfg.Source))
	if err != nil {
		return 0, err
	}
	r.first, r.targetChoseFirst = first, true
	return first.Checkpoint.FirstSCN, nil
}

func (r *run) finder() startpoint.Finder {
	return startpoint.Finder{Config: r.cfg, Log: r.Log, Metrics: r.Metrics}
}

// dropFirst forgets a first run's start that no pipeline has taken, and closes its logs.
func (r *run) dropFirst() {
	r.first.Close()
	r.first, r.targetChoseFirst = nil, false
}
