package pipeline

import (
	"errors"
	"fmt"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/delivery"
	"redoflow/internal/oracle"
	"redoflow/internal/redo/op"
	"redoflow/internal/sequence"
	"redoflow/internal/snapshot"
	"redoflow/internal/source/follow"
	"redoflow/internal/target"
	"redoflow/internal/txn"
)

// This file is the serial stage's side of package snapshot.

func newCopier(opts *Options) (*snapshot.Copier, error) {
	own := snapshot.Options{Containers: opts.Containers, From: opts.From, State: opts.State, Metrics: opts.Metrics, Log: opts.Log}
	if opts.State != nil {
		own.Settings = opts.Snapshot
	}
	for i := range opts.Targets {
		own.Targets = append(own.Targets, opts.Targets[i].From.Name)
	}
	copier, err := snapshot.New(own)
	if err == nil && own.Heal {
		opts.Policy.Heal = copier
	}
	return copier, err
}

// copyStream implements snapshot.Stream.
type copyStream struct {
	*delivery.Dispatcher
	serial *serial
}

func (c copyStream) OldestOpen(container int) oracle.SCN {
	return c.serial.sequencers.OldestOpen(container)
}

func (c copyStream) Reading() (thread uint16, sequence uint32) {
	at := c.serial.current
	if at == nil && len(c.serial.cursors) > 0 {
		at = c.serial.cursors[0]
	}
	if at == nil {
		return 0, 0
	}
	return at.Thread.Thread, at.Sequence
}

// processCommit has a commit sequenced, after the chunks that must precede it.
func (s *serial) processCommit(c *cursor, it *op.Item) error {
	copier := s.opts.Copier
	if copier.Busy() {
		if err := copier.BeforeCommit(s.untilStop, it.SCN, s.sequencers.Ending(it)); err != nil {
			return err
		}
	}
	copier.Committing(it.SCN)
	if err := s.sequencers.Process(&c.input, it); err != nil {
		return err
	}
	copier.Committed(it.SCN)
	if !copier.Busy() {
		return nil
	}
	return copier.Poll(false)
}

// noteCommit tells the Copier of a transaction that is about to be added to the stream.
func (s *serial) noteCommit(c *sequence.Commit) error {
	copier := s.opts.Copier
	if len(c.Tables) > 0 || c.Txn.Is(txn.HasDDL) {
		if err := copier.NoteJoined(c.Txn.ContainerIndex, c.SCN, c.Tables); err != nil {
			return err
		}
		isAccepted := func(table string) bool {
			return s.opts.Policy.Accepts(change.Gap{Kind: change.GapRows, SCN: c.SCN, Table: table})
		}
		if err := copier.HealDDL(c.Txn, c.Tables, isAccepted); err != nil {
			return err
		}
	}
	copier.NoteRows(c.Txn)
	return nil
}

func (s *serial) pollCopiesWhileWaiting() error {
	if !s.opts.Copier.Busy() {
		return nil
	}
	if err := s.pollCopies(s.isCaughtUp()); err != nil {
		return err
	}
	return s.checkpointIfDue()
}

// isCaughtUp reports, while the merge waits, whether it waits for the database to write or archive more.
func (s *serial) isCaughtUp() bool {
	follower, follows := s.opts.Source.(*follow.Follower)
	if !follows || s.hole != nil {
		return false
	}
	waits := follower.Waits() // before the look at the frames, so that none is read in between
	return !slices.ContainsFunc(s.cursors, func(c *cursor) bool {
		atEnd := slices.ContainsFunc(waits, func(w follow.Wait) bool { return w.At.Thread == c.Thread.Thread && !w.Stalled })
		return !c.hasHead() && !s.isIdle(c) && (!atEnd || !c.reader.IsDrained())
	})
}

// pollCopies gives the Copier its turn, at a place that a checkpoint can name.
func (s *serial) pollCopies(caughtUp bool) error {
	copier := s.opts.Copier
	if !copier.Busy() {
		return nil
	}
	if err := copier.Poll(caughtUp); err != nil {
		return err
	}
	if err := copier.Failure(); err != nil {
		return sourceError{err}
	}
	s.saver.due = s.saver.due || copier.WantsCheckpoint()
	return nil
}

// healUndecodable turns the failure at a transaction that cannot be decoded into a new start from the
// checkpoint, which then leaves out the transaction's rows and copies its tables.
func healUndecodable(copier *snapshot.Copier, failure error) error {
	undecodable, ok := errors.AsType[*sequence.Undecodable](failure)
	if !ok || undecodable.SCN == 0 {
		return failure
	}
	again, err := copier.NoteUndecodable(undecodable.XID, undecodable.SCN, undecodable.Err.Error())
	if !again || err != nil {
		return errors.Join(failure, err)
	}
	return restartToHeal{undecodable.XID}
}

// restartToHeal is a *target.Rewind to the run loop.
type restartToHeal struct{ xid oracle.XID }

func (r restartToHeal) Error() string {
	return fmt.Sprintf("transaction %v cannot be decoded, so its tables are to be read again", r.xid)
}

func (r restartToHeal) Unwrap() error { return &target.Rewind{Reason: r.Error()} }
