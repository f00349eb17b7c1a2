package postgres

import (
	"cmp"
	"context"
	"slices"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/target/postgres/pgstate"
	"redoflow/internal/target/reconcile"
)

const (
	// maxGroupAge bounds how long a transaction in PostgreSQL gathers changes while more keep coming.
	maxGroupAge = time.Second
	// idleInterval is the least time between two commits that only move Position.Complete on.
	idleInterval = 250 * time.Millisecond
	// pingInterval is how soon an idle session notices that its server has gone.
	pingInterval = 2 * time.Second
)

// session is one connection, and all that is known through it. It is of no use after an error.
type session struct {
	*catalog
	writer *pgstate.Writer

	// position is that of the last whole source transaction, and stored what the server has.
	position, stored pgstate.Position
	sourceTime       int64
	// written and committed are the same two in the engine's terms.
	written, committed message.Position

	// inGroup says that a transaction is open in PostgreSQL, and inSource that it ends in the middle of
	// a source transaction.
	inGroup, inSource bool
	// groupSCN is that of the group's first source transaction, or 0.
	groupSCN oracle.SCN
	// groupIsDue asks for a commit at the end of the source transaction.
	groupIsDue bool
	// since is when the group began, or when the last one ended. pinged is when the server last answered.
	since, pinged time.Time
	// sourceTx numbers the source transactions.
	sourceTx uint64
	// sourceSCN is that of the one at hand.
	sourceSCN oracle.SCN

	outcome reconcile.Outcome
	// unmatched are the keys of the mapping that have named nothing so far.
	unmatched reconcile.Unmatched
	// leaving are the tables that have left the filter, until that is recorded.
	leaving []*table
	// replay is set while some tables are ahead of the stream's definitions.
	replay *reconcile.Replay

	// busy are the tables that have changes to apply, or parked rows.
	busy []*table
	// contested are those in which the source transaction has left a key with several holders.
	contested []*netChanges
	memory    arena
	// hasPieces says that the temporary table for large values exists.
	hasPieces bool
	// copyData is the buffer for COPY.
	copyData []byte
}

func openSession(ctx context.Context, opts *Options, writer *pgstate.Writer) (*session, error) {
	c, err := openCatalog(ctx, opts)
	if err != nil {
		return nil, err
	}
	return &session{catalog: c, writer: writer}, nil
}

func (s *session) claim(ctx context.Context) (err error) {
	if s.position, err = s.writer.Claim(ctx, s.conn); err != nil {
		return err
	}
	s.stored = s.position
	return s.readTables(ctx)
}

// write takes the ops of a batch.
func (s *session) write(ctx context.Context, b *batch) error {
	if len(b.ops) > 0 || b.reached > 0 {
		if err := s.noteLeavers(ctx); err != nil {
			return err
		}
	}
	lastCommit := len(b.ops) - 1
	for lastCommit >= 0 && b.ops[lastCommit].kind != opCommit {
		lastCommit--
	}
	for i := range b.ops {
		var err error
		switch o := &b.ops[i]; o.kind {
		case opBegin:
			err = s.beginSource(ctx, &b.transactions[o.index], i > lastCommit)
		case opCommit:
			err = s.endSource(ctx, &b.transactions[o.index])
		case opInsert, opUpdate, opDelete:
			err = s.addRow(ctx, b, o)
		case opPiece:
			err = s.addPiece(ctx, o.index, b.bytes(o.row))
		case opTruncate:
			err = s.truncate(ctx, o.table, o.copied)
		case opStatement:
			err = s.apply(ctx, s.byID[o.source.ID()], true)
		case opRedefine, opPastRedefine:
			err = s.followDDL(ctx, &b.transactions[o.index], o.kind == opPastRedefine)
		}
		if err != nil {
			return err
		}
	}
	if err := s.endReplay(ctx, b.reached); err != nil {
		return err
	}
	if b.reached > s.position.Complete+1 {
		s.position.Complete = b.reached - 1
		s.sourceTime = max(s.sourceTime, b.heartbeatTime)
	}
	if s.inSource && s.memory.size >= s.opts.GroupBytes {
		return s.applyAll(ctx, false)
	}
	return nil
}

// beginSource starts a source transaction. One that isLarge, and so goes on in other batches, gets a group
// of its own: those before it need not wait for it.
func (s *session) beginSource(ctx context.Context, tx *transaction, isLarge bool) error {
	if err := s.endReplay(ctx, tx.position.SCN); err != nil {
		return err
	}
	if isLarge && s.inGroup {
		if err := s.commit(ctx); err != nil {
			return err
		}
	}
	for !s.inGroup {
		held, err := s.begin(ctx)
		if err != nil {
			return err
		}
		s.groupIsDue = held
		if held && tx.position.SCN > s.position.SCN {
			if err := s.yieldToHolder(ctx, tx); err != nil {
				return err
			}
		}
	}
	s.groupSCN = cmp.Or(s.groupSCN, tx.position.SCN)
	s.inSource = true
	s.sourceTx++
	s.sourceSCN = tx.position.SCN
	return nil
}

// yieldToHolder makes the position exact, now that a later SCN has come, and waits for pgstate.Release.
func (s *session) yieldToHolder(ctx context.Context, next *transaction) error {
	s.position.Complete = next.position.SCN - 1
	if err := s.commit(ctx); err != nil {
		return err
	}
	return s.writer.AwaitRelease(ctx, s.conn)
}

func (s *session) endSource(ctx context.Context, tx *transaction) error {
	for _, changes := range s.contested {
		changes.endTransaction()
	}
	s.contested = s.contested[:0]
	if tx.position.SCN != s.position.SCN {
		s.position.Transactions = nil
	}
	s.position.SCN, s.position.Complete = tx.position.SCN, tx.position.SCN-1
	s.position.Transactions = append(s.position.Transactions, tx.name())
	if tx.xid.Segment == change.CopySegment {
		s.position.LastChunk = tx.xid.Sequence
	}
	s.written, s.sourceTime = tx.position, tx.time
	s.inSource = false
	if s.groupIsDue || s.memory.size >= s.opts.GroupBytes || time.Since(s.since) > maxGroupAge {
		return s.commit(ctx)
	}
	return nil
}

func (s *session) addRow(ctx context.Context, b *batch, o *op) error {
	t := s.byID[o.source.ID()]
	if t != nil && t.State == pgstate.AwaitsCopy && !t.Dropped {
		return nil // the change may not fit the stale rows, and the copy has its effect
	}
	if t == nil || t.definition == nil || t.definition.Source != o.source {
		var err error
		if t, err = s.bind(ctx, o.table); err != nil {
			return err
		}
	}
	if o.copied && t.HadRows && len(o.table.Key) == 0 {
		if err := s.checkEmpty(ctx, t); err != nil {
			return err
		}
	}
	if t.changes == nil {
		t.changes = newNetChanges(t.definition)
		if !t.isBusy {
			t.isBusy = true
			s.busy = append(s.busy, t)
		}
	}
	t.changes.add(b, o, s.sourceTx, &s.memory)
	if len(t.changes.later) > 0 && o.lenient && !slices.Contains(s.contested, t.changes) {
		s.contested = append(s.contested, t.changes)
	}
	// A copied row may lack the ROWID by which later changes would find it among the net changes.
	s.groupIsDue = s.groupIsDue || o.copied
	return nil
}

// flush commits the group, unless a source transaction is under way. Without a group it does what is due while idle.
func (s *session) flush(ctx context.Context) error {
	switch {
	case s.inGroup, time.Since(s.since) >= idleInterval && s.position.Complete > s.stored.Complete:
		return s.drain(ctx)
	case time.Since(s.pinged) >= pingInterval:
		s.pinged = time.Now()
		return s.conn.Ping(ctx)
	}
	return nil
}

// drain stores all that is whole.
func (s *session) drain(ctx context.Context) error {
	if s.inSource || !s.inGroup && s.position.Complete <= s.stored.Complete {
		return nil
	}
	if _, err := s.begin(ctx); err != nil {
		return err
	}
	return s.commit(ctx)
}

// begin starts a group, unless one is open. held is as for pgstate.Writer.Begin.
func (s *session) begin(ctx context.Context) (held bool, err error) {
	if s.inGroup {
		return false, nil
	}
	s.inGroup, s.since = true, time.Now()
	return s.writer.Begin(ctx, s.conn)
}

// commit applies the group, and commits it with its position.
func (s *session) commit(ctx context.Context) error {
	if err := s.applyAll(ctx, true); err != nil {
		return err
	}
	if err := s.writer.Commit(ctx, s.conn, s.position, s.sourceTime); err != nil {
		return err
	}
	s.stored, s.committed = s.position, s.written
	s.inGroup, s.groupIsDue, s.groupSCN = false, false, 0
	s.since, s.pinged = time.Now(), time.Now()
	return nil
}

// abandon rolls the group back. It then stores that nothing is missing below the group's first transaction,
// so that a replica at which a run has stopped can be compared at an exact SCN.
func (s *session) abandon(ctx context.Context) error {
	if s.groupSCN <= s.stored.SCN {
		return nil
	}
	if err := s.exec(ctx, "ROLLBACK"); err != nil {
		return err
	}
	if _, err := s.writer.Begin(ctx, s.conn); err != nil {
		return err
	}
	s.stored.Complete = s.groupSCN - 1
	return s.writer.Commit(ctx, s.conn, s.stored, 0)
}

// exec runs statements that have no parameters.
func (s *session) exec(ctx context.Context, sql string) error {
	_, err := s.conn.PgConn().Exec(ctx, sql).ReadAll()
	return err
}
