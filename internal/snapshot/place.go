package snapshot

import (
	"context"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/oracle"
	"redoflow/internal/tableread"
	"redoflow/internal/txn"
)

// This file puts chunks in the stream: from the journal in a replay, and afterwards as they have been read.

// BeforeCommit is called while the Copier is Busy, before a commit is processed. open are the transactions
// that it ends, or nil if they are not known yet. It places the chunks that must precede the commit, and
// waits a while for those that are still being read.
func (c *Copier) BeforeCommit(ctx context.Context, scn oracle.SCN, open []*txn.Txn) error {
	var changed []change.TableID
	for _, t := range open {
		for _, each := range c.Underway(t) {
			changed = append(changed, each.Table)
		}
	}
	if open == nil {
		for id := range c.copies {
			changed = append(changed, id)
		}
	}
	earlier := c.pool.noteChange(changed, scn)
	if len(earlier) == 0 {
		return nil
	}
	c.stream.Flush()
	c.pool.await(ctx, earlier)
	return c.placeReady(max(scn, c.step.SCN) - 1)
}

// Poll is called while the Copier is Busy: at the start, after each step, and while the merge waits. caughtUp
// says that all redo has been processed that there is.
func (c *Copier) Poll(caughtUp bool) error {
	c.followDictionaries(false)
	if err := c.replay(caughtUp); err != nil {
		return err
	}
	if !c.live {
		c.report()
		return nil
	}
	c.busy.Store(false) // before looking, so that no alert is lost
	err := c.placeReady(c.complete())
	if err == nil {
		err = c.takeInbox()
	}
	if len(c.copies) > 0 || c.changed || c.unsaved.entries > 0 || !c.inbox.isEmpty() {
		c.busy.Store(true)
	}
	c.steerPool(caughtUp)
	c.report()
	return err
}

// NextPoll returns a channel that tells the waiting merge to call Poll again, or nil. Nothing wakes the merge
// when its readers find the end of the redo, which a copy waits for at the start of a run.
func (c *Copier) NextPoll() <-chan time.Time {
	const pause, atMost = 2 * time.Millisecond, time.Second
	if c.live || !c.Busy() || time.Since(c.created) > atMost {
		return nil
	}
	return time.After(pause)
}

// Failure returns why a table that must be copied cannot be read, or nil.
func (c *Copier) Failure() error { return c.pool.failure() }

// complete returns the SCN up to which every commit has been processed. More can follow at that of the last step.
func (c *Copier) complete() oracle.SCN {
	scn := max(c.step.SCN, 1) - 1
	// The commits up to the start point are not delivered, and need not be seen if the dictionary has their DDL.
	if from := c.opts.From; from.NeededSCN() >= from.StartSCN() {
		scn = max(scn, from.StartSCN())
	}
	return scn
}

// steerPool tells the sessions how far the stream is, and which tables they may read.
func (c *Copier) steerPool(caughtUp bool) {
	const idleAfter = 200 * time.Millisecond
	now := time.Now()
	switch {
	case c.idleSince.IsZero(): // the stream has just caught up, and counts as idle until more redo comes
		c.idleStep, c.idleSince = c.step, now.Add(-idleAfter)
	case c.step != c.idleStep:
		c.idleStep, c.idleSince = c.step, now
	}
	idle := caughtUp && now.Sub(c.idleSince) >= idleAfter
	if c.pool.steer(c.complete(), idle) {
		c.pool.release(c.stream.OldestOpen, c.step.LastCommit)
	}
}

// replay applies the journal's entries that were made at this step.
//
// A new entry must lie past all that earlier runs have sent, and a target can hold more than it says: a
// file has lines that are yet to be compared. No earlier run can have got past the end of the redo.
func (c *Copier) replay(caughtUp bool) (err error) {
	for !c.live {
		e := c.journal.entry(c.nextEntry)
		if e == nil {
			if caughtUp {
				c.live, err = c.stream.IsNewAt(c.nextSCN(c.complete()))
			}
			return err
		}
		if c.step.Before(e.After) {
			return nil
		}
		if err := c.journal.verify(e); err != nil {
			return err
		}
		if err := c.apply(e); err != nil {
			return err
		}
	}
	return nil
}

// nextSCN returns the place in the stream for what follows all commits up to an SCN. No commit has to move for it.
func (c *Copier) nextSCN(complete oracle.SCN) oracle.SCN { return max(c.stream.HighSCN(), complete+1) }

// placeReady places the chunks that have been read as of an SCN up to complete.
func (c *Copier) placeReady(complete oracle.SCN) error {
	return c.enter(complete, c.pool.takeReady(complete)...)
}

// enter makes entries durable, and then applies them.
func (c *Copier) enter(complete oracle.SCN, entries ...*entry) error {
	if len(entries) == 0 {
		return nil
	}
	thread, sequence := c.stream.Reading()
	for _, e := range entries {
		e.After, e.At, e.Skipped = c.step, c.nextSCN(complete), c.opts.From.Skipped
		e.Thread, e.Sequence = thread, sequence
	}
	if err := c.journal.append(entries); err != nil {
		return err
	}
	for _, e := range entries {
		if err := c.apply(e); err != nil {
			return err
		}
	}
	c.stream.Flush()
	return nil
}

func (c *Copier) apply(e *entry) error {
	c.nextEntry = e.Number + 1
	c.unsaved.add(e)
	t, captured := c.find(e.Table)
	switch {
	case len(e.Stale) > 0:
		if captured {
			c.beginStale(t, e.Stale)
		}
		return c.stream.AddChunk(&Chunk{Collected: e.Stale})
	case !captured:
	case e.Cancel && c.copies[e.Table] != nil:
		c.cancel(t, e)
	case e.Request != nil:
		c.beginRequested(t, e)
	case e.Chunk != nil && c.copies[e.Table] != nil:
		return c.applyChunk(t, e)
	}
	return nil
}

// cancel gives up a copy, and leaves an open gap for what it has not sent. A healing has its gap already.
func (c *Copier) cancel(t table, e *entry) {
	given := c.copies[e.Table]
	c.opts.Log.Warn("the copy of a table has been cancelled, so the targets may lack some of its rows", "table", t.name())
	if given.Reason != checkpoint.CopyOfGap {
		c.stream.AddGap(change.Gap{
			Kind: change.GapRows, SCN: e.At, Table: t.name(), State: change.GapOpen,
			Reason: "its copy was cancelled, so the targets may lack some of its rows; 'redoflow snapshot' copies it again",
		})
	}
	c.cancelled = append(c.cancelled, given.Name)
	c.end(e.Table)
}

// applyChunk sends a chunk to the targets that it was read for, and takes its rows from what is left for them.
// Under the settings that made the entry, it fits them all.
func (c *Copier) applyChunk(t table, e *entry) error {
	edited := c.edit(t, "")
	chunk := c.newChunk(t, e)
	for target, name := range c.opts.Targets {
		r := recipientOf(edited, name)
		if r == nil || !c.isFor(e, target) {
			continue
		}
		c.noteRepeated(edited, r)
		taken := e.Chunk.Range
		if e.Chunk.WaitsFor != edited.WaitsFor || !fits(e.Chunk, t, target) {
			r.FromEmpty, r.Held = false, nil // the run that made the entry has sent it
			if r.Keyless && t.canEmpty(target) {
				c.add(t, edited, target, scope{Empty: true}) // or it would get those rows twice
			}
			continue
		}
		if taken == nil {
			chunk.Targets[target] = Share{Wanted: !r.Keyless}
			r.Rows = withoutRows(r.Rows, e.Chunk.RowIDs)
			continue
		}
		share := Share{Wanted: len(r.Ranges) > 0, Empty: r.Empty}
		if taken.Segment != 0 {
			share.ranges = rangesIn(r.Ranges, taken.Segment)
			share.Wanted = len(share.ranges) > 0
		}
		if share.Wanted {
			chunk.Targets[target] = share
			if r.Empty {
				r.FromEmpty, r.Held = true, nil
			}
			hold(r, taken.Segment)
			r.Ranges, r.Empty = tableread.Without(r.Ranges, *taken), false
		}
	}
	edited.Rows += e.Chunk.Rows
	edited.Blocks += e.Chunk.Blocks
	c.keep(t, edited, !c.live)
	if c.copies[e.Table] == nil {
		c.opts.Log.Info("a table has been copied", "table", t.name(), "rows", edited.Rows, "reason", edited.Reason)
	}
	return c.stream.AddChunk(chunk)
}

// fits reports whether a chunk serves a target under its present view.
func fits(chunk *chunkFile, t table, target int) bool {
	ofSomeKeys := chunk.Range != nil && chunk.Range.Segment == 0 && len(chunk.Range.From)+len(chunk.Range.To) > 0
	if ofSomeKeys && len(t.seenBy(target).Key) == 0 {
		return false
	}
	needs := needsOf(t, []int{target})
	for i := range min(len(needs), len(chunk.Columns)) {
		if needs[i] > chunk.Columns[i] {
			return false
		}
	}
	return len(needs) == len(chunk.Columns)
}

// WantsCheckpoint reports whether one is due: to show a copy's progress, and to let the journal go.
func (c *Copier) WantsCheckpoint() bool {
	const largestShare = 4
	if c.changed || len(c.copies) == 0 && c.unsaved.entries > 0 {
		return true
	}
	return c.unsaved.bytes >= c.opts.SpoolBytes/largestShare && c.unsaved.bytes > 0 || c.unsaved.entries >= maxEntries/largestShare
}

// Save adds the Copier's state to a checkpoint.
func (c *Copier) Save(to *checkpoint.Checkpoint) {
	to.Step = c.step
	to.Copies = checkpoint.Copies{NextEntry: c.nextEntry, Tables: c.sortedCopies(), Cancelled: c.cancelled}
	if c.opts.NewTables {
		to.Copies.Taken, to.Copies.Left = c.listTaken(), c.taken.left
	}
	c.unsaved, c.changed, c.cancelled = usage{}, false, nil
}

// Saved is called by the goroutine that has saved a checkpoint. It deletes the chunks that no run needs any more.
func (c *Copier) Saved() error {
	freed, err := c.journal.release(c.opts.SpoolBytes)
	if freed {
		c.pool.notify()
	}
	if err != nil {
		return err
	}
	return c.journal.releaseJoined()
}
