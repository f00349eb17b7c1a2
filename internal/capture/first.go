package capture

import (
	"context"
	"errors"
	"fmt"

	"redoflow/internal/checkpoint"
	"redoflow/internal/dict"
	"redoflow/internal/pipeline"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
)

// prepareFirstRun fills in the options for a run that has no checkpoint. It saves the start as one,
// before anything is sent.
func (r *run) prepareFirstRun(ctx context.Context, opts *pipeline.Options, at *start) (err error) {
	first, chosen := r.first, r.first != nil
	r.first, r.targetChoseFirst = nil, false
	if first == nil {
		if first, err = r.finder().FindConfigured(ctx); err != nil {
			return err
		}
	}
	from := first.Checkpoint
	opts.From, opts.Source = from, first.Source

	files := first.Dictionaries
	if len(files) == 0 {
		files = []*dict.File{nil}
	}
	for _, file := range files {
		container, err := wiring.NewContainer(r.cfg, file, r.Log)
		if err != nil {
			return err
		}
		opts.Containers = append(opts.Containers, container)
	}
	for i := range r.targets {
		if err := r.refuseUnsuitableTables(ctx, i, opts.Containers); err != nil {
			return err
		}
	}
	from.Copies.Initial = r.cfg.CopiesAtFirstStart(chosen)
	if err := r.prepareTargets(ctx, from, opts.Containers); err != nil {
		return err
	}

	for i := range from.Containers {
		if from.Containers[i].Dictionary, err = r.state.SaveDictionary(opts.Containers[i].Dictionary); err != nil {
			return err
		}
	}
	for i, t := range r.targets {
		part, err := r.firstPartOf(ctx, t, at.wanted[i].Checkpoint != 0)
		if err != nil {
			return err
		}
		from.Targets = append(from.Targets, part)
	}
	from.ID, from.Filter = r.state.NewID(), opts.Filter
	opts.Targets = r.pipelineTargets(from, at.wanted)
	return r.state.Save(from)
}

// firstPartOf returns a target's part of the first checkpoint. If that replaces a provisional one, the
// target keeps its Mark, unless it chooses checkpoints and must know this one by a Mark of today.
func (r *run) firstPartOf(ctx context.Context, t *runTarget, choosesCheckpoints bool) (part checkpoint.Target, err error) {
	part.Name = t.name
	if provisional := r.lastSaved(); provisional != nil && !choosesCheckpoints {
		if earlier := r.partOf(provisional, t); earlier != nil {
			part.Mark = earlier.Mark
		}
	}
	if part.Mark == nil {
		part.Mark, err = t.Mark(ctx)
	}
	return part, r.blame(t, err)
}

// refuseUnsuitableTables keeps a target from starting, and so a first run from saving a dictionary that
// the cure outdates. Later starts are not refused: they have yet to read the cure in redo.
func (r *run) refuseUnsuitableTables(ctx context.Context, index int, containers []*view.Container) error {
	const mostShown = 20
	tables := view.TablesOf(containers, index)
	if len(tables) == 0 {
		return nil
	}
	findings, err := r.setupOf(index).Review(ctx, tables)
	if err != nil {
		r.Log.Warn("the target cannot be checked before its changes come", "target", r.targets[index].name, "cause", err)
	}
	var faults []error
	warnings := 0
	for _, f := range findings {
		switch {
		case f.Fatal && len(faults) < mostShown:
			faults = append(faults, fmt.Errorf("%s\n%s", f.Message, f.Remedy))
		case !f.Fatal && warnings < mostShown:
			warnings++
			r.Log.Warn(f.Message, "remedy", f.Remedy)
		}
	}
	return r.blame(r.targets[index], errors.Join(faults...))
}
