package file

import (
	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
)

// This file records where a run has ended, so that the next one can go on there whatever its settings are.

// ending is the place in a cursor's file after the last message of a run.
type ending struct {
	place
	Tail uint32 `json:"tail-crc"`
	// Delivered is nil if the run has ended inside a transaction, or did not know all those of its last SCN.
	Delivered *delivered `json:"delivered,omitempty"`
}

// delivered names all the transactions of one SCN that the output has up to a c_idx.
type delivered struct {
	message.Delivered
	Index uint64 `json:"idx"`
}

// endsAt reports whether the transactions are all that the output has of a position's SCN. d may be nil.
func (d *delivered) endsAt(at message.Position) bool {
	return d != nil && at == message.Position{SCN: d.SCN, Index: d.Index}
}

// commitTracker follows the transactions that a run writes.
type commitTracker struct {
	last message.Delivered
	// unknownSCN is that at which the run began after transactions which it cannot name, or 0.
	unknownSCN    oracle.SCN
	inTransaction bool
}

func newCommitTracker(from *cursor) (t commitTracker) {
	if from.Delivered != nil {
		t.last = from.Delivered.Clone()
	}
	if from.After.Index > 0 && !from.Delivered.endsAt(from.After) {
		t.unknownSCN = from.After.SCN
	}
	return t
}

func (t *commitTracker) add(batch *message.Batch) {
	n := len(batch.Messages)
	if n > 0 {
		t.inTransaction = batch.Messages[n-1].Flags&message.Boundary == 0
	}
	for _, commit := range batch.Commits {
		t.last.Add(commit)
		t.inTransaction = t.inTransaction && commit.Messages < n
	}
	t.inTransaction = t.inTransaction || len(batch.Tail()) > 0
}

// deliveredAt returns the transactions at the SCN of the last message written, or nil if they are not all whole and known.
func (t *commitTracker) deliveredAt(end message.Position) *delivered {
	switch {
	case t.inTransaction || end.SCN == t.unknownSCN:
		return nil
	case t.last.SCN < end.SCN: // that SCN has only a heartbeat
		return &delivered{message.Delivered{SCN: end.SCN}, end.Index}
	case t.last.SCN > end.SCN || t.last.Overflowed:
		return nil
	}
	return &delivered{t.last.Clone(), end.Index}
}

// recordEnd stores where the output ends, so that the next run can do without the file.
func (s *Sink) recordEnd() error {
	if !s.isAtEndOfFile() {
		return nil
	}
	if s.at.Pass > 0 && s.at.After != s.stored.After { // End cannot say what is left to pass
		return nil
	}
	return s.guard(func() error {
		if err := s.sync(); err != nil {
			return err
		}
		s.stored.End = new(s.at.After)
		if s.at.Pass == 0 {
			s.stored.Ending = &ending{s.at.place, s.at.Tail, s.commits.deliveredAt(s.at.After)}
		}
		return s.saveStored()
	})
}

// skipsToEnd reports whether a start does without comparing what the last run wrote past the cursor. Where only a c_idx
// says how far that run got, the cursor stays unless it must move: lines can be compared under another numbering too.
func (c *cursor) skipsToEnd(saved target.Saved) bool {
	return c.Ending != nil && !saved.Provisional && (c.Ending.Delivered != nil || c.changeTo(saved.Numbering) == otherSpelling)
}

// moveToEnd puts a cursor that has an Ending after the last message of its run.
func (c *cursor) moveToEnd() {
	c.After, c.Pass, c.Earlier = *c.End, 0, nil
	c.place, c.Tail = c.Ending.place, c.Ending.Tail
	if c.Ending.Delivered != nil {
		c.Delivered = c.Ending.Delivered
	}
}

// dropIndex leaves it to the names of the transactions to say how far the output has got at the cursor's SCN, since
// those hold under every numbering. It reports whether it could.
func (c *cursor) dropIndex() bool {
	if c.Pass > 0 || !c.Delivered.endsAt(c.After) {
		return false
	}
	c.After.Index = 0
	c.Delivered = &delivered{Delivered: c.Delivered.Delivered}
	return true
}
