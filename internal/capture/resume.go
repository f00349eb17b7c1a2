package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"syscall"

	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/dict"
	"redoflow/internal/pipeline"
	"redoflow/internal/source/fileset"
	"redoflow/internal/startpoint"
	"redoflow/internal/txn"
	"redoflow/internal/view"
	"redoflow/internal/wiring"
)

// damagedError is a checkpoint whose other files cannot be read. An older one may do.
type damagedError struct{ error }

// ifDamaged tells damage from a fault such as a missing permission, for which no checkpoint is given up.
func ifDamaged(err error) error {
	var failed *fs.PathError
	if errors.As(err, &failed) && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, syscall.EIO) {
		return fmt.Errorf("reading the saved state: %w", err)
	}
	return damagedError{err}
}

// prepareResume fills in the options for a run from a saved checkpoint.
func (r *run) prepareResume(ctx context.Context, opts *pipeline.Options, at *start) (err error) {
	r.noteReached(at.from)
	from := new(*at.from) // a copy, since the store keeps the saved one
	from.Containers = slices.Clone(from.Containers)
	from.Retired = r.retiredTargets()
	if opts.Containers, err = r.restoreContainers(ctx, from); err != nil {
		return err
	}
	if from.Transactions != nil {
		opts.Transactions, err = opts.Store.Restore(from.Transactions, r.state.TransactionsPath, opts.Definition)
		if err != nil {
			return ifDamaged(err)
		}
	}
	if !r.cfg.Source.Schemaless {
		withholdUncapturedRows(opts.Transactions)
	}
	db := opts.Containers[0].Dictionary.Database()
	db.Resetlogs = cmp.Or(from.Resetlogs, db.Resetlogs)
	from.Clock.Zone = cmp.Or(from.Clock.Zone, db.HostTimeZone)
	if opts.Source, err = wiring.OpenLogs(ctx, r.cfg, db, r.Log); err != nil {
		return err
	}
	// Another database's logs can all lie before the saved place, so that none would be read.
	if files, ok := opts.Source.(*fileset.Set); ok {
		if err := pipeline.CheckIdentity(files.Logs()[0], from.DBID, from.Resetlogs); err != nil {
			return err
		}
	}
	if err := r.prepareTargets(ctx, from, opts.Containers); err != nil {
		return err
	}
	if opts.From, err = r.saveJoins(ctx, from, opts.Containers); err != nil {
		return err
	}
	opts.Targets = r.pipelineTargets(opts.From, at.wanted)
	return nil
}

// restoreContainers builds a checkpoint's dictionaries under the filter in force. If one has to be read
// from the database again, it is saved, and from is changed to name it.
func (r *run) restoreContainers(ctx context.Context, from *checkpoint.Checkpoint) (containers []*view.Container, err error) {
	if len(from.Containers) == 0 {
		if !r.cfg.Source.Schemaless {
			return nil, fmt.Errorf("%s: the saved state is of a run without a dictionary\n"+
				"Turn source.schemaless on again, or point state.path at a new folder", r.cfg.State.Path)
		}
		container, err := wiring.NewContainer(r.cfg, nil, r.Log)
		return []*view.Container{container}, err
	}
	files, err := r.state.LoadDictionaries(from)
	if err != nil {
		return nil, ifDamaged(err)
	}
	configs, err := wiring.MatchContainers(r.cfg, files)
	if err != nil {
		return nil, err
	}
	for i, saved := range files {
		file, err := startpoint.DictionaryForResume(ctx, configs[i], saved, from, r.Log)
		if err != nil {
			return nil, err
		}
		container, err := r.containerAt(from, i, configs[i], file)
		if err != nil {
			return nil, err
		}
		r.verifyDictionary(ctx, configs[i], container.Dictionary, from)
		if file != saved {
			if from.Containers[i].Dictionary, err = r.state.SaveDictionary(container.Dictionary); err != nil {
				return nil, err
			}
		}
		containers = append(containers, container)
	}
	r.verified = true
	return containers, nil
}

// containerAt builds the container with an index as of a checkpoint. The filter names today's columns,
// which an older checkpoint may know by other names. So the filter is checked against the newest dictionary,
// and the columns that it hides there are hidden in the older one too.
func (r *run) containerAt(from *checkpoint.Checkpoint, index int, cfg *config.Config, file *dict.File) (*view.Container, error) {
	newest := r.furthestCheckpoint()
	if newest == nil || index >= len(newest.Containers) || *newest.Containers[index].Dictionary == *from.Containers[index].Dictionary {
		return wiring.NewContainer(cfg, file, r.Log)
	}
	today, err := r.state.LoadDictionary(newest.Containers[index].Dictionary)
	if err != nil {
		return wiring.NewContainer(cfg, file, r.Log) // that checkpoint is rejected if a receiver ever needs it
	}
	filters, err := wiring.Filters(cfg, file.ConName)
	if err != nil {
		return nil, err
	}
	for _, hiding := range filters {
		file.Anticipate(today, hiding)
	}
	// A dictionary that lacks an owner cannot judge the filter, and file has been fetched with that owner.
	if lacks, _ := wiring.LacksOwners(cfg, today); lacks {
		return wiring.NewContainer(cfg, file, r.Log)
	}
	if _, err := wiring.NewContainer(cfg, today, r.Log); err != nil {
		return nil, err
	}
	return wiring.NewQuietContainer(cfg, file)
}

// furthestCheckpoint returns the one that has read furthest, or nil. After a replay that is not the last saved.
func (r *run) furthestCheckpoint() (furthest *checkpoint.Checkpoint) {
	for _, c := range r.usableCheckpoints() {
		if furthest == nil || c.HighSCN >= furthest.HighSCN {
			furthest = c
		}
	}
	return furthest
}

// withholdUncapturedRows keeps saved transactions from sending rows of a table that the filter does not
// select. The first release let the same filter select more: the tables of Oracle's own.
func withholdUncapturedRows(saved []*txn.Txn) {
	for _, t := range saved {
		for i := range t.Refs {
			if ref := &t.Refs[i]; ref.Table == nil && !ref.Statement {
				ref.Output = false
			}
		}
	}
}
