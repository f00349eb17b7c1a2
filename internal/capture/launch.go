package capture

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"time"

	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/delivery"
	"redoflow/internal/metrics"
	"redoflow/internal/pipeline"
	"redoflow/internal/sequence"
	"redoflow/internal/target"
	"redoflow/internal/txn"
	"redoflow/internal/wiring"
)

// runPipeline chooses the checkpoint of a start, restores a pipeline from it, and runs that to its end.
func (r *run) runPipeline(ctx context.Context, at *start) (_ *delivery.Paused, err error) {
	if err := r.chooseStart(ctx, at); err != nil {
		return nil, err
	}
	ctx, explainDeadline := r.withReloadDeadline(ctx)
	defer func() { err = explainDeadline(err) }()

	opts := r.pipelineOptions()
	opts.Store = r.newStore()
	defer opts.Store.Shutdown()
	defer func() {
		if opts.Source != nil {
			_ = opts.Source.Close() // it was only read
		}
	}()
	if at.from == nil {
		err = r.prepareFirstRun(ctx, &opts, at)
	} else {
		err = r.prepareResume(ctx, &opts, at)
	}
	if err != nil {
		return nil, err
	}
	if err := r.recordOwner(); err != nil {
		return nil, err
	}
	// A client that chose the start point is answered now that it is saved.
	if err := r.eachTarget(ctx, target.Target.Flush); err != nil {
		return nil, err
	}
	if err := r.completeReload(at); err != nil {
		return nil, err
	}
	opts.Paused = at.paused
	opts.Policy.RefuseEarly = opts.From.RefuseEarly
	readers := &wiring.TableReaders{Config: r.cfg, Containers: opts.Containers, Log: r.Log}
	defer readers.Close()
	opts.Snapshot = wiring.SnapshotSettings(readers, r.keys)
	opts.Snapshot.Recopies, opts.Snapshot.LastChunks = r.recopies(), r.lastChunks()
	return r.launch(ctx, opts)
}

// launch runs a pipeline, and meanwhile keeps Unsaved and the metrics' state up to date.
func (r *run) launch(ctx context.Context, opts pipeline.Options) (*delivery.Paused, error) {
	r.Log.Info("capturing", "source", r.cfg.Name, "first-scn", opts.From.FirstSCN,
		"after", opts.Targets[0].After, "workers", opts.Budget.Workers)
	opts.Delivered = func() { r.Unsaved.Store(false) }
	r.Unsaved.Store(true)
	if opts.ClientConfirms {
		defer opts.Delivered() // no checkpoint is due to a client that has left
	}
	r.Metrics.Follow(wiring.WaitsOf(opts.Source))
	defer r.Metrics.Follow(nil)
	r.Metrics.Enter(metrics.Replicating)
	if r.Starting != nil {
		r.Starting(&opts)
	}
	return pipeline.Run(ctx, opts)
}

// pipelineOptions returns the options that follow from the configuration alone.
func (r *run) pipelineOptions() pipeline.Options {
	cfg, debug := r.cfg, &r.cfg.Debug
	opts := pipeline.Options{
		Options: delivery.Options{
			Keys: r.keys, State: r.state.Store, ClientConfirms: cfg.Targets[0].ServesClient(),
			Policy: policyOf(cfg), Budget: *r.Budget, Metrics: r.Metrics, Log: r.Log,
		},
		Interval:    pipeline.Interval{Redo: cfg.State.Interval, Bytes: cfg.State.IntervalSize.Bytes(), Least: time.Second},
		Filter:      filterDigest(cfg),
		StopTimeout: cfg.State.StopTimeout,
		Stop:        pipeline.Stop{LogSwitches: debug.StopLogSwitches, LWNs: debug.StopLogWrites, Transactions: debug.StopTransactions},
		LostLogs:    wiring.LostLogPolicy(cfg),
		Predecessor: cfg.Predecessor,
		MinMemory:   cfg.Memory.Min.Bytes(),
		Zone:        cfg.Source.HostTimezone, SkipChecksums: !cfg.Source.Checks.Checksums,
		Inspect: wiring.NewDump(cfg),
	}
	if r.NewFilter != nil {
		opts.Pause = r.filterDiffers
	}
	return opts
}

func policyOf(cfg *config.Config) sequence.Policy {
	return sequence.Policy{
		Schemaless: cfg.Source.Schemaless, Incomplete: cfg.SendIncomplete, ReportGaps: cfg.OnGap == config.OnGapReport,
		MaxSize: cfg.MaxTransaction.Bytes(), SkipXIDs: cfg.SkipXIDs, DumpXIDs: cfg.Debug.DumpXIDs,
		AcceptedGaps: wiring.AcceptedGaps(cfg),
	}
}

func (r *run) newStore() *txn.Store {
	// Processes that share a swap folder have different state folders, so that is part of the name.
	stateDir, err := filepath.Abs(r.cfg.State.Path)
	if err != nil {
		stateDir = r.cfg.State.Path
	}
	opts := txn.Options{
		Limit: r.Budget.Transactions, FS: r.FS,
		SwapName: fmt.Sprintf("%s%.4x-", checkpoint.Prefix(r.cfg.Name), sha256.Sum256([]byte(stateDir))),
	}
	if r.cfg.Memory.Swap > 0 {
		opts.SwapDir = r.cfg.Memory.SwapPath
	}
	store := txn.NewStore(opts)
	store.RemoveSwapFiles()
	return store
}
