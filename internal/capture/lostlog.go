package capture

import (
	"context"
	"errors"
	"fmt"

	"redoflow/internal/checkpoint"
	"redoflow/internal/source"
	"redoflow/internal/tableread"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
)

// skipLostLog moves the position past a lost log as Skip does, so that the next pipeline copies every table.
// If the tables could not be copied it leaves the position, since a restored log would still lose nothing.
func (r *run) skipLostLog(ctx context.Context, cause error) error {
	last := r.lastSaved()
	if last == nil {
		return cause
	}
	next, err := r.checkpointAfterSkip(ctx, last, SkipOptions{})
	if err == nil {
		err = r.checkTablesCanBeRead(ctx, next)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		return fmt.Errorf("%w, and the run cannot go past it: %w\nThe position has not moved. Restore the log, or mend that. %s",
			cause, err, source.SkipRemedy)
	}
	r.Log.Warn("the run goes past a lost log, and copies every table again", "gap", next.Gaps[len(next.Gaps)-1].Cause())
	next.ID = r.state.NewID()
	return r.state.Save(next)
}

// checkTablesCanBeRead tries each table in a checkpoint's dictionaries. A failure that may pass does not
// count, since a copy waits for that.
func (r *run) checkTablesCanBeRead(ctx context.Context, c *checkpoint.Checkpoint) error {
	containers, err := r.quietContainers(c)
	if err != nil {
		return err
	}
	readers := &wiring.TableReaders{Config: r.cfg, Containers: containers, Log: r.Log}
	defer readers.Close()
	for i, container := range containers {
		reader, err := readers.Open(ctx, i)
		if err != nil {
			return err
		}
		for definition := range container.Dictionary.Tables() {
			if definition.System {
				continue
			}
			err := reader.Check(ctx, &container.Views[0].Of(definition).Table)
			if failure, ok := errors.AsType[*tableread.Error](err); ok && failure.Kind == tableread.Final {
				return err
			}
		}
	}
	return nil
}

func (r *run) quietContainers(c *checkpoint.Checkpoint) (containers []*view.Container, err error) {
	files, err := r.state.LoadDictionaries(c)
	if err != nil {
		return nil, err
	}
	configs, err := wiring.MatchContainers(r.cfg, files)
	if err != nil {
		return nil, err
	}
	for i, file := range files {
		container, err := wiring.NewQuietContainer(configs[i], file)
		if err != nil {
			return nil, err
		}
		containers = append(containers, container)
	}
	return containers, nil
}
