// Package pipeline runs the stages from logs to targets, and is itself the serial one among them.
//
//	read and frame ──► merge, sequence ──► assemble, view, batch ──► write, checkpoint
//	N for a thread     one goroutine       N workers                 one goroutine
//	package frame      this package        package delivery
//
// The serial stage merges the redo threads by SCN, feeds package sequence, passes each committed
// transaction to package delivery, and decides when a checkpoint is due.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"redoflow/internal/delivery"
	"redoflow/internal/hostclock"
	"redoflow/internal/snapshot"
	"redoflow/internal/source"
	"redoflow/internal/view"
)

// Options are the stages of a run, and how they behave.
type Options struct {
	delivery.Options
	Source source.Source
	// Snapshot says which rows are read from their tables. It needs State.
	Snapshot snapshot.Settings

	Interval Interval
	// Filter is a digest of the table filter, for the checkpoints.
	Filter string
	// Pause, if set, is asked often whether to end the run with a *delivery.Paused. It needs State.
	Pause func() bool
	// StopTimeout is how long a run that was asked to stop may take to finish what is under way.
	// Zero means a second.
	StopTimeout time.Duration
	Stop        Stop
	LostLogs    LostLogPolicy
	// Predecessor is the program whose position is in From.Takeover. It may be nil.
	Predecessor Predecessor

	// MinMemory is how much of the Store's memory is kept while no redo comes.
	MinMemory int64
	// Zone is the database host's time zone, as configured. If it is nil, From and the redo tell.
	Zone          *time.Location
	SkipChecksums bool
	// Inspect, if set, is given the blocks of each frame before they are scanned. It is called in order for each thread.
	Inspect func(source.Blocks) error
}

// Interval says when a checkpoint is due, besides at each log switch. Zero turns a reason off.
type Interval struct {
	// Redo is measured by the times in the redo, and Bytes by its size.
	Redo  time.Duration
	Bytes int64
	// Least is the shortest wall-clock time between two checkpoints, since each waits for the disk.
	Least time.Duration
}

// Stop ends a run after so many of something. Zero never does.
type Stop struct {
	LogSwitches, LWNs, Transactions uint64
}

// ErrStopTimeout is the error of a run that was asked to stop, and has not saved its last checkpoint
// within Options.StopTimeout.
var ErrStopTimeout = errors.New("the run did not stop in time")

// Run captures until the logs end, ctx is cancelled, Options.Pause asks for a pause or something fails.
// What it has delivered by then is a prefix of what an undisturbed run delivers. The targets must be open.
// A failure of one of them is a *delivery.TargetError.
func Run(ctx context.Context, opts Options) (*delivery.Paused, error) {
	// Cancelling ctx only asks the serial stage to stop. The other stages finish its work, up to a deadline.
	untilDeadline, abort := context.WithCancelCause(context.WithoutCancel(ctx))
	defer abort(nil)
	forgetDeadline := context.AfterFunc(ctx, func() {
		time.AfterFunc(cmp.Or(opts.StopTimeout, time.Second), func() { abort(ErrStopTimeout) })
	})
	defer forgetDeadline()
	group, running := errgroup.WithContext(untilDeadline)

	opts.Store.SetLimit(opts.Budget.Transactions)
	needsSession := opts.AnyTarget(func(t *delivery.Target) bool { return t.Needs().Session })
	opts.Policy.Sessions = needsSession || opts.Policy.Inquiry.SessionStarts || opts.AnyView((*view.View).HasConditions)
	opts.Policy.AllDDL = opts.AnyView(func(v *view.View) bool { return v.Events.OtherDDL })

	var err error
	if opts.Copier, err = newCopier(&opts); err != nil {
		return nil, err
	}
	host := hostclock.New(opts.Zone, opts.From.Clock)
	dispatcher := delivery.Start(running, group, &opts.Options, host)
	serial := newSerial(running, &opts, dispatcher, host)
	// A fault in the redo does not cancel the group, so all that came before it is still delivered.
	var redoErr error
	group.Go(func() error {
		redoErr = serial.run(ctx)
		return nil
	})
	err = group.Wait()

	missedDeadline := errors.Is(context.Cause(untilDeadline), ErrStopTimeout) && !dispatcher.Finished()
	if missedDeadline && (err == nil || errors.Is(err, context.Canceled)) {
		if opts.State == nil {
			return nil, nil // there is no checkpoint to miss
		}
		return nil, ErrStopTimeout
	}
	if err := cmp.Or(err, redoErr); err != nil || !serial.paused {
		return nil, healUndecodable(opts.Copier, err)
	}
	return dispatcher.Paused(), nil
}
