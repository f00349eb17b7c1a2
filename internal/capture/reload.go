package capture

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/delivery"
	"redoflow/internal/filter"
	"redoflow/internal/target"
)

// A change of filter renumbers the messages, so it is made at one exact point of the stream: the
// pipeline pauses there with a checkpoint, and a new one goes on from it. The targets stay open.
//
// The old filter is then gone for good. A receiver that returns to an earlier place is served under
// the new one, so that a new mask holds for it too.

// reloading is what a run knows of changes to its filter.
type reloading struct {
	// lastPause is the checkpoint of the latest pause, until it or a later one has been saved.
	lastPause *checkpoint.Checkpoint
	// fallback is the configuration to go back to, until a pipeline has started with the new filter.
	fallback *config.Config
	// deadline ends the attempt to start that pipeline.
	deadline *time.Timer
}

// reloadPatience bounds the start with a new filter, which may wait for the database for ever.
const reloadPatience = 10 * time.Minute

// filterDiffers reports whether a filter waits that is not the one in force.
func (r *run) filterDiffers() bool {
	if r.NewFilter == nil {
		return false
	}
	wanted := r.NewFilter.Load()
	if wanted != nil && reflect.DeepEqual(wanted, r.cfg.Filter()) {
		r.NewFilter.CompareAndSwap(wanted, nil)
		return false
	}
	return wanted != nil
}

// newFilterHides reports whether a filter waits that masks or drops columns in a way that the one in
// force does not.
func (r *run) newFilterHides() bool {
	return r.filterDiffers() && masksMore(r.cfg.WithFilter(r.NewFilter.Load()), r.cfg)
}

// masksMore reports whether next has a rule that masks or drops columns, and that old has not.
func masksMore(next, old *config.Config) bool {
	for i := range next.Targets {
		inForce := old.Rules(&old.Targets[i])
		for _, wanted := range next.Rules(&next.Targets[i]) {
			isSame := func(rule filter.Rule) bool { return reflect.DeepEqual(rule, wanted) }
			if wanted.Protects() && !slices.ContainsFunc(inForce, isSame) {
				return true
			}
		}
	}
	return false
}

// excludesMore reports whether next has an exclusion that old has not.
func excludesMore(next, old *config.Config) bool {
	for i := range next.Targets {
		inForce := old.Exclusions(&old.Targets[i])
		for _, wanted := range next.Exclusions(&next.Targets[i]) {
			if !slices.Contains(inForce, wanted) {
				return true
			}
		}
	}
	return false
}

// takeNewFilter switches to the waiting filter, and keeps the old configuration in case no pipeline starts with it.
func (r *run) takeNewFilter() {
	if r.reload.fallback == nil {
		r.reload.fallback = r.cfg
	}
	r.cfg = r.cfg.WithFilter(r.NewFilter.Swap(nil))
}

// startWithNewFilter goes on from a pause.
func (r *run) startWithNewFilter(paused *delivery.Paused) *start {
	r.takeNewFilter()
	r.reload.lastPause = paused.At
	at := fixedStart(paused.At, paused.After)
	at.paused = paused
	return at
}

// startWithOldFilter goes on after no pipeline could start with the new filter. It fails if the old filter
// would send what the new one was to hide.
func (r *run) startWithOldFilter(refused *start, cause error) (*start, error) {
	r.Metrics.ReloadFailed.Store(true)
	if masksMore(r.cfg, r.reload.fallback) || excludesMore(r.cfg, r.reload.fallback) {
		return nil, fmt.Errorf("the new filter is refused: %w\n"+
			"The run stops, since the old filter lacks a mask, drop or exclusion of the new one. "+
			"Nothing is lost: correct the file and start again", cause)
	}
	r.Log.Error("the new filter is refused, and the old one stays in force", "cause", cause)
	r.cfg, r.reload.fallback = r.reload.fallback, nil
	if refused.paused != nil {
		return refused, nil
	}
	return new(start), nil
}

// withReloadDeadline returns a context that ends if a new filter keeps its pipeline from starting.
// explain releases the context, and turns the pipeline's result into the reason.
func (r *run) withReloadDeadline(ctx context.Context) (_ context.Context, explain func(error) error) {
	if r.reload.fallback == nil {
		return ctx, func(err error) error { return err }
	}
	attempt, cancel := context.WithCancelCause(ctx)
	r.reload.deadline = time.AfterFunc(reloadPatience, func() {
		cancel(fmt.Errorf("capture could not start with it in %v", reloadPatience))
	})
	return attempt, func(err error) error {
		defer cancel(nil)
		r.reload.deadline.Stop()
		if ctx.Err() == nil && attempt.Err() != nil {
			return context.Cause(attempt)
		}
		return err
	}
}

// completeReload is called when a pipeline is about to start. A new filter is then in force for good.
func (r *run) completeReload(at *start) error {
	if r.reload.fallback == nil {
		return nil
	}
	r.reload.fallback = nil
	r.reload.deadline.Stop()
	for i, t := range r.targets {
		// Without a pause, the target has learnt the new numbering from Open.
		if renumberer, ok := t.unwrapped.(target.Renumberer); ok && at.paused != nil {
			if err := renumberer.Renumber(r.numbering(i), at.paused.At.ID, at.paused.After[i]); err != nil {
				return r.blame(t, err)
			}
		}
	}
	r.Metrics.Reloads.Add(1)
	r.Log.Info("the new filter is in force", "after", at.wanted[0].After)
	return nil
}

// usableCheckpoints returns the saved checkpoints, oldest first, and after them that of a pause which
// the receiver has not confirmed. A receiver that returns to after the pause needs that one.
func (r *run) usableCheckpoints() []*checkpoint.Checkpoint {
	all := slices.Clone(r.state.Saved())
	pause := r.reload.lastPause
	if pause == nil || slices.ContainsFunc(all, func(c *checkpoint.Checkpoint) bool { return c.ID >= pause.ID }) {
		r.reload.lastPause = nil
		return all
	}
	return append(all, pause)
}
