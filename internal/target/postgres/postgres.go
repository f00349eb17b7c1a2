// Package postgres keeps a replica of Oracle's tables in PostgreSQL.
//
// Workers convert rows to PostgreSQL's binary formats (batch.go). The target gathers a group of source
// transactions, reduces it to the net change of each row (netchange.go), and applies that table by table
// (apply.go), in one PostgreSQL transaction with the position. After any failure it forgets all that it
// knew of the server, connects again, and goes on from the position that the server has.
package postgres

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/message"
	"redoflow/internal/metrics"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
	"redoflow/internal/target/postgres/pgschema"
	"redoflow/internal/target/postgres/pgstate"
	"redoflow/internal/target/postgres/pgvalue"
	"redoflow/internal/target/reconcile"
	"redoflow/internal/view"
)

// Options are the settings of a replica.
type Options struct {
	// URL is a connection string as libpq takes it. It is a secret.
	URL string
	// Capture is the name under which the position is stored.
	Capture string
	Mapping pgschema.Mapping
	Values  pgvalue.Policy
	// NullUnavailable stores NULL for a value that redo does not hold, where the run would stop.
	NullUnavailable bool
	// StopAtConflict stops at each row that is not as a change expects, even if the change could mend it.
	StopAtConflict bool
	// CopiesAtFirstStart says that a new state folder expects to copy every table.
	// CanReadSource says that the run has a connection to Oracle at all.
	CopiesAtFirstStart, CanReadSource bool
	// GroupBytes is how much is gathered before it is applied. About three times that is in memory then.
	GroupBytes int
	Log        *slog.Logger
	// Metrics may be nil.
	Metrics *metrics.Run
}

func (o *Options) countConflicts(rows int) {
	if o.Metrics != nil {
		o.Metrics.ReplicaConflicts.Add(uint64(rows))
	}
}

// Events are those that a replica's view must pass on.
var Events = view.Events{
	DDL: true, Reshape: true, Truncate: true, Heartbeats: true, NoPartitionEvent: true, FillsDefaults: true, HoldsRows: true,
}

// Target implements target.Target.
type Target struct {
	opts   Options
	writer pgstate.Writer
	// session is nil before Open, and after a failure, which failure then holds.
	session *session
	failure error
	// opened says that an Open has succeeded, so that the URL is known to be right.
	opened  bool
	durable message.Position
	start   reconcile.Start
	outcome reconcile.Outcome
	// lastChunk is that of the position which the last Prepare has found.
	lastChunk uint32

	// applied is the position that Open found. Workers read it.
	applied atomic.Pointer[appliedSet]
	// largeValues numbers the values that are sent in pieces.
	largeValues atomic.Int64
}

// appliedSet is the transactions that a replica has of its last SCN.
type appliedSet struct {
	scn          oracle.SCN
	transactions map[string]bool
}

// New returns a Target that has not connected yet.
func New(opts Options) *Target {
	t := &Target{opts: opts, writer: pgstate.Writer{Capture: opts.Capture, ID: rand.Text()}}
	t.failure = errors.New("the replica has not been opened")
	t.applied.Store(new(appliedSet))
	return t
}

// Open implements target.Target. Once it has succeeded, it waits for as long as the server is away.
func (t *Target) Open(ctx context.Context, saved target.Saved) (target.Start, error) {
	t.disconnect()
	var warned time.Time
	for pause := 50 * time.Millisecond; ; pause = min(2*pause, 2*time.Second) {
		after, err := t.open(ctx, saved)
		if err == nil {
			t.opened, t.failure, t.durable = true, nil, after
			return target.Start{After: after}, nil
		}
		t.disconnect()
		if ctx.Err() != nil {
			return target.Start{}, ctx.Err()
		}
		if !isStarting(err) && (!t.opened || !isTransient(err)) {
			return target.Start{}, Explain(err)
		}
		if time.Since(warned) > 30*time.Second {
			warned = time.Now()
			t.opts.Log.Warn("waiting for PostgreSQL", "cause", err)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
		}
	}
}

func (t *Target) open(ctx context.Context, saved target.Saved) (after message.Position, err error) {
	if t.session, err = openSession(ctx, &t.opts, &t.writer); err != nil {
		return after, err
	}
	s := t.session
	// A process whose state does not fit the replica must not put an end to one whose state does.
	stored, found, err := pgstate.Read(ctx, s.conn, t.opts.Capture)
	if err != nil {
		return after, err
	}
	if err := t.CheckPosition(saved, stored, found); err != nil {
		return after, err
	}
	if err := s.claim(ctx); err != nil {
		return after, err
	}
	if after, err = t.resumeAfter(saved, s.position); err != nil {
		return after, err
	}
	if reached := lastComplete(s.position); reached != 0 && !saved.Started && saved.Begin != nil {
		if _, err := saved.Begin(ctx, target.StartPoint{SCN: reached}); err != nil {
			return after, fmt.Errorf("the state folder is new, and the replica needs the changes after SCN %v: %w\n%s",
				reached, err, t.startAfresh())
		}
	}
	applied := &appliedSet{scn: s.position.SCN, transactions: map[string]bool{}}
	for _, name := range s.position.Transactions {
		applied.transactions[name] = true
	}
	t.applied.Store(applied)
	s.written, s.committed = after, after
	t.opts.Log.Info("connected to PostgreSQL", "database", s.conn.Config().Database, "scn", s.position.SCN)
	return after, nil
}

// lastComplete returns the highest SCN of which the replica is known to have all commits, or 0 if it is new.
func lastComplete(p pgstate.Position) oracle.SCN { return max(p.Complete, max(p.SCN, 1)-1) }

// mark is what a checkpoint keeps of the replica's position.
type mark struct {
	SCN          oracle.SCN `json:"postgres-scn"`
	Transactions int        `json:"transactions"`
}

// resumeAfter returns the position after which the replica needs the stream. That is the start of its last
// SCN, or a checkpoint within that SCN. Batches pass over the transactions that the replica has of it.
func (t *Target) resumeAfter(saved target.Saved, stored pgstate.Position) (message.Position, error) {
	after := message.Position{SCN: stored.SCN}
	for _, c := range saved.Checkpoints {
		var m mark
		isOurs := json.Unmarshal(c.Mark, &m) == nil
		if isOurs && c.Position.SCN == stored.SCN && m.SCN == stored.SCN && m.Transactions <= len(stored.Transactions) {
			after = c.Position
		}
	}
	reached := lastComplete(stored)
	switch {
	case reached != 0 && !saved.Started && t.opts.CopiesAtFirstStart:
		return after, fmt.Errorf("the state folder is new, and the replica has the changes up to SCN %v. "+
			"Only the old state knew whether all tables had been copied.\n"+
			"Restore the state folder. Or, if they had, set source.start-scn to %[1]v, and snapshot to auto or never. %s.\n"+
			"If this is a second capture, give its target a name of its own instead",
			reached, t.startAfresh())
	case saved.Oldest.Compare(after) > 0:
		return after, fmt.Errorf("the replica has the changes up to SCN %v, and the oldest checkpoint is at SCN %v. "+
			"It is another database, or was restored from an old backup.\nCheck the URL. %s",
			reached, saved.Oldest.SCN, t.startAfresh())
	case reached != 0 && saved.Started && saved.FirstSCN > reached:
		return after, fmt.Errorf("the replica has the changes up to SCN %v, and this run begins after SCN %v, "+
			"which would leave some out.\n"+
			"Restore the state folder, or start a new one at SCN %v. %s", reached, saved.FirstSCN, reached, t.startAfresh())
	}
	return after, nil
}

// CheckPosition returns the error with which Open would refuse a replica at a position, or one in which none was found.
func (t *Target) CheckPosition(saved target.Saved, stored pgstate.Position, found bool) error {
	// The tables may have outlived the position, and would get every change again from an old checkpoint.
	var last mark
	if !found && json.Unmarshal(saved.Mark, &last) == nil && last.SCN != 0 {
		return fmt.Errorf("PostgreSQL has no position of the capture %q in redoflow.position, "+
			"and the state says that it was given the changes up to SCN %v\n"+
			"Check the URL, or restore the database with its schema redoflow. %s", t.opts.Capture, last.SCN, t.startAfresh())
	}
	_, err := t.resumeAfter(saved, stored)
	return err
}

func (t *Target) startAfresh() string {
	return fmt.Sprintf("To build the replica anew, drop its tables, delete the rows of the capture %q from redoflow.position "+
		"and redoflow.tables, and use a new state folder", t.opts.Capture)
}

// SetStart implements reconcile.Target.
func (t *Target) SetStart(start reconcile.Start) { t.start = start }

// Prepare implements target.Target. It creates the tables that are new to the replica, and brings the others in line.
func (t *Target) Prepare(ctx context.Context, _ []*change.Database, tables []*change.Table) error {
	return t.use(ctx, func(s *session) error {
		err := s.prepare(ctx, t.start, tables)
		t.outcome = s.outcome
		t.lastChunk = s.position.LastChunk
		return err
	})
}

// Outcome implements reconcile.Target.
func (t *Target) Outcome() reconcile.Outcome { return t.outcome }

// Close implements target.Target. It tries to store how far redo has been read, which no checkpoint depends on.
func (t *Target) Close() error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	switch s := t.session; {
	case s == nil:
	case s.inGroup:
		_ = s.abandon(ctx)
	default:
		_ = s.drain(ctx)
	}
	t.disconnect()
	return nil
}

func (t *Target) disconnect() {
	if t.session != nil {
		t.session.close()
		t.session = nil
	}
}

// use runs a step on the session. A failure ends the session, and becomes a Rewind if it may pass.
func (t *Target) use(ctx context.Context, step func(*session) error) error {
	if t.session == nil {
		return t.failure
	}
	err := step(t.session)
	t.durable = t.session.committed
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		t.failure = ctx.Err()
	case errors.As(err, new(*target.Rewind)):
		t.failure = err
	case isTransient(err) || t.session.conn.IsClosed():
		t.opts.Log.Warn("lost the connection or a transaction in PostgreSQL, and will go on from its position", "cause", err)
		t.failure = &target.Rewind{Reason: "PostgreSQL: " + err.Error()}
	default:
		t.failure = Explain(err)
		_ = t.session.abandon(ctx) // the first failure is the one to report
	}
	t.disconnect()
	return t.failure
}

// Needs implements target.Target.
func (t *Target) Needs() target.Needs { return target.Needs{} }

// Write implements target.Target.
func (t *Target) Write(ctx context.Context, filled target.Batch) (last message.Position, err error) {
	b := filled.(*batch)
	defer b.Discard()
	if err := t.use(ctx, func(s *session) error { return s.write(ctx, b) }); err != nil {
		return last, err
	}
	for i := range slices.Backward(b.ops) {
		if b.ops[i].kind == opCommit {
			return b.transactions[b.ops[i].index].position, nil
		}
	}
	return last, nil
}

// Flush implements target.Target.
func (t *Target) Flush(ctx context.Context) error {
	return t.use(ctx, func(s *session) error { return s.flush(ctx) })
}

// Mark implements target.Target.
func (t *Target) Mark(ctx context.Context) (json.RawMessage, error) {
	if err := t.Drain(ctx); err != nil {
		return nil, err
	}
	if err := t.use(ctx, func(s *session) error { return s.noteLeavers(ctx) }); err != nil {
		return nil, err
	}
	return json.Marshal(mark{t.session.position.SCN, len(t.session.position.Transactions)})
}

// Durable implements target.Target.
func (t *Target) Durable() message.Position { return t.durable }

// Drain implements target.Target.
func (t *Target) Drain(ctx context.Context) error {
	return t.use(ctx, func(s *session) error { return s.drain(ctx) })
}

// LastChunk implements target.ChunkKeeper.
func (t *Target) LastChunk() uint32 { return t.lastChunk }
