// Package capture is the run loop. It opens the state and the targets, chooses the checkpoint from which
// all targets can go on, and runs one pipeline after another from there. Start reading at run.loop.
package capture

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"redoflow/internal/assemble"
	"redoflow/internal/change"
	"redoflow/internal/config"
	"redoflow/internal/delivery"
	"redoflow/internal/memory"
	"redoflow/internal/metrics"
	"redoflow/internal/oracle"
	"redoflow/internal/pipeline"
	"redoflow/internal/source"
	"redoflow/internal/startpoint"
	"redoflow/internal/target"
	"redoflow/internal/vfs"
	"redoflow/internal/wiring"
)

// Env is what a run takes from its surroundings. Every member may be left out.
type Env struct {
	Log     *slog.Logger
	Metrics *metrics.Run
	// FS holds the state, the swap files and the output.
	FS vfs.FS
	// Budget replaces the one that the configuration gives.
	Budget *memory.Budget
	// BuildTarget replaces TargetSetup.Build.
	BuildTarget func(wiring.TargetSetup, context.Context) (target.Target, error)
	// Starting is called each time that the pipeline is about to start, and may change its options.
	Starting func(*pipeline.Options)
	// NewFilter may be given a filter at any time. The run takes it out, and goes on with it.
	NewFilter *atomic.Pointer[config.Filter]
	// Unsaved is true from the start of a pipeline until its last checkpoint is saved. To exit meanwhile is an unclean stop.
	Unsaved *atomic.Bool
}

func (e *Env) setDefaults() {
	if e.Log == nil {
		e.Log = slog.New(slog.DiscardHandler)
	}
	if e.Metrics == nil {
		e.Metrics = new(metrics.Run)
	}
	if e.FS == nil {
		e.FS = vfs.OS
	}
	if e.BuildTarget == nil {
		e.BuildTarget = wiring.TargetSetup.Build
	}
	if e.Unsaved == nil {
		e.Unsaved = new(atomic.Bool)
	}
}

// run is one process's capture. It outlives the pipeline, which starts anew for each client and filter.
type run struct {
	Env
	cfg     *config.Config
	state   wiring.State
	targets []*runTarget
	keys    assemble.Keys
	// first is the start of a first run, once it has been worked out and until a pipeline takes it.
	first *startpoint.First
	// targetChoseFirst says that a target has chosen that start.
	targetChoseFirst bool
	reload           reloading
	// unsent are the transactions that have stopped earlier runs, and so never had a position.
	unsent []oracle.XID
	// verified says that the dictionaries have been compared with the database's, which is done once.
	verified bool
}

// Run captures as configured, until the logs end, ctx is cancelled or something fails.
func Run(ctx context.Context, cfg *config.Config, env Env) (err error) {
	env.setDefaults()
	if env.Budget == nil {
		env.Budget = new(wiring.Budget(cfg))
	}
	ctx, explainRefusal := wiring.StopOnRefusal(ctx, cfg)
	defer func() {
		if ctx.Err() != nil && errors.Is(err, context.Canceled) && !errors.Is(err, ErrUncleanStop) {
			err = nil
		}
		err = explainRefusal(err)
	}()

	r := &run{Env: env, cfg: cfg}
	if r.keys, err = wiring.OpenKeys(cfg.Source.Wallet); err != nil {
		return err
	}
	if err := r.openState(ctx); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.state.Close()) }()
	if err := refuseSecondConfiguration(cfg, r.state.Files, r.state.Saved()); err != nil {
		return err
	}
	stopReporting := r.reportActivity()
	defer stopReporting()
	if err := r.loadUnsent(); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.closeTargets()) }()
	if err := r.buildTargets(ctx); err != nil {
		return err
	}
	return r.loop(ctx)
}

func (r *run) openState(ctx context.Context) (err error) {
	r.makeStatePrivate()
	r.state, err = wiring.OpenState(ctx, r.cfg, r.FS, r.Log)
	return err
}

// loop runs one pipeline after another. The outcome of each decides where the next begins.
func (r *run) loop(ctx context.Context) error {
	defer r.dropFirst()
	next := new(start)
	for {
		paused, err := r.runPipeline(ctx, next)
		switch r.outcomeOf(ctx, next, paused, err) {
		case finished:
			return nil
		case interrupted:
			return r.interruptedStop(err)
		case stopTimedOut:
			return UncleanStop(StopTimedOut(r.cfg))
		case pausedForFilter:
			next = r.startWithNewFilter(paused)
		case filterRefused:
			next, err = r.startWithOldFilter(next, err)
			if err != nil {
				return err
			}
		case rewound:
			r.Log.Info("starting again from a checkpoint", "reason", err)
			next = new(start)
		case checkpointDamaged:
			next = r.startWithoutCheckpoint(next, err)
		case incarnationEnded:
			next, err = r.startInNewIncarnation(ctx, next, err)
			if err != nil {
				return err
			}
		case logLost:
			if err := r.skipLostLog(ctx, err); err != nil {
				return err
			}
			next = new(start)
		case failed:
			r.noteUnsent(err)
			return err
		}
	}
}

// outcome is how an attempt to run a pipeline has ended.
type outcome int

const (
	// finished is the end of the logs, or a stop that has saved its last checkpoint.
	finished outcome = iota
	// interrupted is a stop that came when no pipeline could finish it.
	interrupted
	stopTimedOut
	// pausedForFilter is a pipeline that has ended at a checkpoint so that the next can have a new filter.
	// filterRefused is a failure to start that next one.
	pausedForFilter
	filterRefused
	// rewound is a target that wants to be opened again, as when its client has gone.
	rewound
	checkpointDamaged
	// incarnationEnded is redo that has been read just up to an OPEN RESETLOGS.
	incarnationEnded
	// logLost is a log that has not been restored in time, and that the run is to go past.
	logLost
	failed
)

func (r *run) outcomeOf(ctx context.Context, at *start, paused *delivery.Paused, err error) outcome {
	isRewind := errors.As(err, new(*target.Rewind))
	resetlogs, isResetlogs := errors.AsType[*source.ResetlogsError](err)
	endsIncarnation := isResetlogs && resetlogs.Clean()
	switch {
	case err == nil && paused == nil:
		return finished
	case ctx.Err() != nil && (paused != nil || isRewind || errors.Is(err, context.Canceled)):
		return interrupted
	case errors.Is(err, pipeline.ErrStopTimeout):
		return stopTimedOut
	case paused != nil:
		return pausedForFilter
	case isRewind:
		return rewound
	case endsIncarnation:
		return incarnationEnded
	case errors.As(err, new(damagedError)) && !at.fixed:
		return checkpointDamaged
	case r.reload.fallback != nil && !errors.As(err, new(*change.GapError)):
		// A stale table stops the run instead: the same file may have a new mask, which must not stay out of force.
		return filterRefused
	case errors.Is(err, pipeline.ErrLogLost):
		return logLost
	}
	return failed
}

// ErrUncleanStop is a stop that could not save its last checkpoint.
var ErrUncleanStop = errors.New("stopped without a last checkpoint")

// UncleanStop returns an ErrUncleanStop with its cause and what follows from it.
func UncleanStop(cause error) error {
	return fmt.Errorf("%w: %w\nNothing is lost: the next run goes on as after a crash. "+
		"Before a change of settings or release, start again and stop cleanly", ErrUncleanStop, cause)
}

// interruptedStop returns nil if all that was delivered has its checkpoint.
func (r *run) interruptedStop(cause error) error {
	if !r.Unsaved.Load() {
		return nil
	}
	if errors.Is(cause, context.Canceled) {
		cause = errors.New("the run was starting again from a checkpoint, as it does after a failed write or to heal a gap")
	}
	if rewind, ok := errors.AsType[*target.Rewind](cause); ok {
		cause = fmt.Errorf("the signal came just as the run had to go back to a checkpoint (%s)", rewind.Reason)
	}
	return UncleanStop(cause)
}

// StopTimedOut words the cause of a stop that has missed its deadline.
func StopTimedOut(cfg *config.Config) error {
	return fmt.Errorf("the receiver or the state folder did not finish within state.stop-timeout (%v)", cfg.State.StopTimeout)
}
