package delivery

import (
	"context"
	"errors"
	"slices"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/target"
)

// writer is the goroutine that writes the jobs' output in order, and saves checkpoints.
type writer struct {
	opts *Options
	jobs *jobs
	// pending are the checkpoints whose output some target has not made durable yet.
	pending []pendingCheckpoint
	// newest is the last checkpoint that has reached the writer, saved or not.
	newest *checkpoint.Checkpoint
	// written has the position of the last output that each target was given, or had already.
	written  positions
	gaps     []change.Gap
	gapCount uint64
	journal  gapJournal
	// finished says that all jobs have been delivered, and their checkpoints saved if the targets allow.
	finished bool
}

// pendingCheckpoint is a checkpoint with the positions that must be durable before it is saved. During a
// replay they lie beyond the checkpoint's own positions, since the target has later output from an earlier run.
type pendingCheckpoint struct {
	*checkpoint.Checkpoint
	written positions
}

func newWriter(opts *Options, jobs *jobs) *writer {
	w := &writer{opts: opts, jobs: jobs, written: opts.afterPositions()}
	w.gaps = slices.Clone(opts.From.Gaps)
	w.gapCount = opts.From.GapCount
	if paused := opts.Paused; paused != nil {
		w.pending, w.written = paused.pending, slices.Clone(paused.written)
	}
	return w
}

// run writes the jobs in order. Whenever none is waiting, it flushes the targets and saves what has become durable.
func (w *writer) run(ctx context.Context) (err error) {
	if w.journal, err = loadGapJournal(w.opts); err != nil {
		return err
	}
	tick := time.NewTicker(100 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case j, more := <-w.jobs.write:
			if !more {
				return w.finish(ctx)
			}
			if err := w.writeJob(ctx, j); err != nil {
				return err
			}
			w.jobs.done <- j
			if len(w.jobs.write) > 0 {
				continue
			}
		case <-tick.C:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
}

// finish waits for the targets to make the last checkpoint's messages durable, and saves it.
func (w *writer) finish(ctx context.Context) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	if len(w.pending) > 0 && !w.opts.ClientConfirms {
		if err := w.eachTarget(ctx, target.Target.Drain); err != nil {
			return err
		}
		if err := w.saveDurable(); err != nil {
			return err
		}
	}
	if err := ctx.Err(); err != nil {
		return err // the serial stage may have been cut short before its last checkpoint
	}
	w.finished = true
	if w.opts.Delivered != nil {
		w.opts.Delivered()
	}
	return nil
}

// eachTarget calls a method of every target, until one fails.
func (w *writer) eachTarget(ctx context.Context, method func(target.Target, context.Context) error) error {
	for i := range w.opts.Targets {
		if err := method(w.opts.Targets[i].Target, ctx); err != nil {
			return w.opts.Blame(i, err)
		}
	}
	return nil
}

func (w *writer) flush(ctx context.Context) error {
	if err := w.eachTarget(ctx, target.Target.Flush); err != nil {
		return err
	}
	return w.saveDurable()
}

// writeJob writes a job's batches, and takes its checkpoint. The output before a job's failure is still written.
func (w *writer) writeJob(ctx context.Context, j *job) error {
	if err := w.writeBatches(ctx, j); err != nil {
		return err
	}
	w.count(j)
	w.reportGaps(j.gaps)
	if len(j.stale) > 0 {
		w.opts.Copier.NoteStale(j.stale)
	}
	if j.err != nil {
		return errors.Join(j.err, w.flush(ctx))
	}
	if j.checkpoint != nil {
		if err := w.queueCheckpoint(ctx, j.checkpoint); err != nil {
			return err
		}
	}
	if j.endOfLogs {
		if err := w.eachTarget(ctx, target.Target.Drain); err != nil {
			return err
		}
	}
	return w.saveDurable()
}

// writeBatches writes each batch that the job's worker hands over early, and all of them once it is done.
func (w *writer) writeBatches(ctx context.Context, j *job) error {
	for {
		var index int
		select {
		case index = <-j.ready:
		case <-ctx.Done():
			return ctx.Err()
		}
		if err := w.journal.note(j.gaps); err != nil { // the worker is waiting or done, so its gaps can be read
			return err
		}
		if index == jobDone {
			break
		}
		if err := w.write(ctx, j, index); err != nil {
			return err
		}
		j.resume <- struct{}{}
	}
	for i := range j.outputs {
		if err := w.write(ctx, j, i); err != nil {
			return err
		}
		w.jobs.numbered.raise(i, j.outputs[i].batch.End())
	}
	return nil
}

func (w *writer) write(ctx context.Context, j *job, i int) error {
	last, err := w.opts.Targets[i].Write(ctx, j.outputs[i].batch)
	w.written.raise(i, last)
	return w.opts.Blame(i, err)
}

// queueCheckpoint completes a checkpoint with the gaps and with each target's position and Mark, and adds it to
// the pending ones. A file target syncs in Mark, so its checkpoint can be saved at once.
func (w *writer) queueCheckpoint(ctx context.Context, c *checkpoint.Checkpoint) error {
	const maxPending = 64
	w.reportGaps(w.journal.takeOwed(c.HighSCN))
	w.opts.Copier.Complete(c, w.gaps)
	c.Gaps, c.GapCount = slices.Clone(w.gaps), w.gapCount
	for i := range w.opts.Targets {
		mark, err := w.opts.Targets[i].Mark(ctx)
		if err != nil {
			return w.opts.Blame(i, err)
		}
		c.Targets[i].Position = w.jobs.numbered[i]
		c.Targets[i].Mark = mark
		c.Targets[i].Numbering = w.opts.Targets[i].numberingAt(w.jobs.numbered[i], c.HighSCN)
	}
	// A client that confirms nothing must not make the pending checkpoints pile up, so the new checkpoint can replace the last.
	n := len(w.pending)
	if n == maxPending || n > 0 && haveSamePositions(w.pending[n-1].Checkpoint, c) {
		replaced := w.pending[n-1].Checkpoint
		clientMayReturn := w.opts.Paused != nil && w.opts.Paused.At == replaced
		if !clientMayReturn {
			w.opts.State.Drop(replaced, c)
		}
		w.pending = w.pending[:n-1]
	}
	w.pending = append(w.pending, pendingCheckpoint{c, slices.Clone(w.written)})
	w.newest = c
	return nil
}

func haveSamePositions(a, b *checkpoint.Checkpoint) bool {
	return slices.EqualFunc(a.Targets, b.Targets, func(x, y checkpoint.Target) bool { return x.Position == y.Position })
}

// saveDurable saves the newest pending checkpoint whose output every target has made durable, and forgets the older ones.
func (w *writer) saveDurable() error {
	ready := len(w.pending)
	for i := 0; i < len(w.opts.Targets) && ready > 0; i++ {
		durable := w.opts.Targets[i].Durable()
		for ready > 0 && w.pending[ready-1].written[i].Compare(durable) > 0 {
			ready--
		}
	}
	if ready == 0 {
		return nil
	}
	c := w.pending[ready-1].Checkpoint
	w.pending = slices.Delete(w.pending, 0, ready)
	w.opts.Metrics.Checkpoints.Add(1)
	if err := w.opts.State.Save(c); err != nil {
		return err
	}
	return w.opts.Copier.Saved()
}
