package capture

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"redoflow/internal/catalog"
	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/source"
	"redoflow/internal/tableread"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
)

// skipLostLog moves the position past a lost log as Skip does, so that the next pipeline copies every table.
// If the tables could not be copied it leaves the position, since a restored log would still lose nothing.
// It does so too if the database is out of reach, and the next pipeline then waits for the log again.
func (r *run) skipLostLog(ctx context.Context, cause error) error {
	last := r.lastSaved()
	if last == nil {
		return cause
	}
	next, open, err := r.planHealing(ctx, last)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if failure, ok := errors.AsType[*catalog.Error](err); ok && failure.Transient() {
		r.Log.Warn("the run cannot go past a lost log yet, and waits for it again", "cause", err)
		return pause(ctx)
	}
	if errors.Is(err, errNothingMissing) {
		r.Log.Info("the lost log has been restored at the last moment")
		return pause(ctx)
	}
	if err != nil {
		return fmt.Errorf("%w, and the run cannot go past it: %w\nThe position has not moved. Restore the log, or mend that. %s",
			cause, err, source.SkipRemedy)
	}
	r.Log.Warn("the run goes past a lost log, and copies every table again", "gap", next.Gaps[len(next.Gaps)-1].Cause())
	return r.saveSkip(next, open)
}

// pause keeps attempts that fail at once from following each other without a break.
func pause(ctx context.Context) error {
	select {
	case <-time.After(time.Second):
	case <-ctx.Done():
	}
	return ctx.Err()
}

// planHealing returns the checkpoint after a lost log, and the accepted gaps that copying every table will leave open.
func (r *run) planHealing(ctx context.Context, last *checkpoint.Checkpoint) (*checkpoint.Checkpoint, []change.Gap, error) {
	next, err := r.checkpointAfterSkip(ctx, last, SkipOptions{})
	if err != nil {
		return nil, nil, err
	}
	if err := r.checkTablesCanBeRead(ctx, next); err != nil {
		return nil, nil, err
	}
	open, err := r.gapsOfGoneTables(last, next)
	if err != nil {
		return nil, nil, err
	}
	var unaccepted []string
	policy := policyOf(r.cfg)
	for _, gap := range open {
		if !policy.ReportGaps && !policy.Accepts(gap) {
			unaccepted = append(unaccepted, gap.Table)
		}
	}
	if len(unaccepted) > 0 {
		return nil, nil, fmt.Errorf("no message would tell that these tables have been dropped or renamed meanwhile: %s\n"+
			"Let the consumers apply all that was sent, and drop the tables there. Then run 'redoflow skip', and start again",
			strings.Join(unaccepted, ", "))
	}
	return next, open, nil
}

// checkTablesCanBeRead tries each table in a checkpoint's dictionaries. DDL or old undo does not count, since a
// copy gets over those.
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
			failure, ok := errors.AsType[*tableread.Error](err)
			if ok && (failure.Kind == tableread.Final || failure.Kind == tableread.Unreachable) {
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
