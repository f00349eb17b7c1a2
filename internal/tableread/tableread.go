// Package tableread reads the rows of users' tables as of an SCN, with each value in the form that redo has it.
//
// A scalar that the driver would convert is selected as RAWTOHEX(column), which is the bytes that Oracle stores.
// So the same decoders serve for a copy and for the stream. No lock is taken, and nothing is written.
package tableread

import (
	"context"
	"database/sql"
	"errors"
	"fmt"

	"redoflow/internal/catalog"
	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/tabledef"
)

// Reader reads the tables of one database or container. It is safe for concurrent use: each call takes
// one session. Its errors of the database are an *Error.
type Reader struct {
	catalog *catalog.Catalog
}

// New returns a Reader that uses the sessions of c.
func New(c *catalog.Catalog) *Reader { return &Reader{c} }

// Selection says which rows to read. At most one member is set; with none, it is the whole table.
type Selection struct {
	// Range is of blocks if it names a segment, and else of the table's Key.
	Range  *Range         `json:"range,omitempty"`
	RowIDs []oracle.RowID `json:"rowids,omitempty"`
	// Keys has, for each row, the stored bytes of the columns of the table's Key.
	Keys [][][]byte `json:"-"`
}

// Query is one reading of a table.
type Query struct {
	// Table says which columns are read. Of a Masked one, only whether it is NULL leaves the database.
	// One that is Omitted and no part of a key is not read, and so looks NULL.
	Table *change.Table
	SCN   oracle.SCN
	Selection
	// Spool takes the LOBs that are too large to come with their row. If it is nil, they are held in memory.
	Spool Spool
}

// CurrentSCN returns the newest SCN as of which rows can be read.
func (r *Reader) CurrentSCN(ctx context.Context) (oracle.SCN, error) {
	return r.catalog.CurrentSCN(ctx)
}

// Read calls row for each selected row, in no order, with an Insert that is marked as Copied and is valid
// during the call. It tries once: see Error.Kind for what to do after a failure.
func (r *Reader) Read(ctx context.Context, q Query, row func(*change.Event) error) error {
	conditions, err := q.conditions()
	if err != nil {
		return err
	}
	return r.inSession(ctx, q.Table, q.byKey(), func(s session) error {
		scan := newScan(s, q)
		for _, where := range conditions {
			if err := scan.run(ctx, where, row); err != nil {
				return err
			}
		}
		return nil
	})
}

// Check finds what would keep a table from being read whole and true: a missing grant, or a policy.
func (r *Reader) Check(ctx context.Context, table *change.Table) error {
	err := r.inSession(ctx, table, false, func(s session) error {
		probe := "SELECT 1 FROM " + sqlName(table) + " AS OF TIMESTAMP SYSTIMESTAMP WHERE 1 = 0"
		return s.each(ctx, probe, nil, []any{new(any)}, func() error { return nil })
	})
	// Oracle refuses a table whose definition is only seconds old, and has checked the grants by then.
	if failure, ok := errors.AsType[*Error](err); ok && failure.Kind == Changed && !failure.Cause.Denied() {
		err = nil
	}
	if err != nil {
		return err
	}
	return r.classify(ctx, table, r.catalog.CheckUnfiltered(ctx, table.Owner, table.Name), false)
}

// sqlName returns a table's name for a statement.
func sqlName(table *change.Table) string {
	return tabledef.QuoteName(table.Owner) + "." + tabledef.QuoteName(table.Name)
}

// session is a borrowed connection. Its methods explain the errors of the database, and pass on those of callbacks.
type session struct {
	catalog *catalog.Catalog
	conn    *sql.Conn
}

// sqlBinaryOrder makes keys compare as their stored bytes do, whatever a logon trigger has set.
const sqlBinaryOrder = `ALTER SESSION SET NLS_SORT = BINARY NLS_COMP = BINARY NLS_CALENDAR = 'GREGORIAN'`

func (r *Reader) inSession(ctx context.Context, table *change.Table, comparesKeys bool, use func(session) error) error {
	conn, err := r.catalog.Borrow(ctx)
	if err != nil {
		return r.classify(ctx, table, err, false)
	}
	s := session{r.catalog, conn}
	if comparesKeys {
		err = s.exec(ctx, sqlBinaryOrder)
	}
	if err == nil {
		err = use(s)
	}
	_ = conn.Close() // it only goes back to the pool
	return r.classify(ctx, table, err, true)
}

func (s session) exec(ctx context.Context, statement string, args ...any) error {
	_, err := s.conn.ExecContext(ctx, statement, args...)
	return s.catalog.Explain(ctx, err)
}

// each scans each row of a query into targets, and calls row.
func (s session) each(ctx context.Context, query string, args, targets []any, row func() error) error {
	rows, err := s.conn.QueryContext(ctx, query, args...)
	if err != nil {
		return s.catalog.Explain(ctx, err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return s.catalog.Explain(ctx, err)
		}
		if err := row(); err != nil {
			return err
		}
	}
	return s.catalog.Explain(ctx, rows.Err())
}

// Kind says what can be done about an Error.
type Kind uint8

// The kinds of Error.
const (
	// Final needs a person.
	Final Kind = iota
	// Unreachable is a lost session, or a database that is not open. Try again after a pause.
	Unreachable
	// TooOld says that the undo for the SCN is gone. Read less, as of a newer SCN.
	TooOld
	// NotYet is an SCN that the database has not reached, as a standby may not have.
	NotYet
	// Changed says that DDL has altered or dropped the table since the SCN, or since it was described.
	Changed
)

// Error is a failure of the database to give a table's rows.
type Error struct {
	Kind  Kind
	Table string
	Cause *catalog.Error
}

func (e *Error) Error() string { return fmt.Sprintf("table %s cannot be read: %v", e.Table, e.Cause) }

func (e *Error) Unwrap() error { return e.Cause }

// kinds has Oracle's errors that a later reading may not meet.
var kinds = map[int]Kind{
	1555: TooOld, 8180: TooOld, 22924: TooOld, 30052: TooOld,
	8181: NotYet,
	904:  Changed, 932: Changed, 1410: Changed, 1466: Changed, 8103: Changed, 8176: Changed, 10632: Changed,
}

// classify gives an error of the database its Kind and remedy. ofRows says that its statement named the table.
func (r *Reader) classify(ctx context.Context, table *change.Table, err error, ofRows bool) error {
	cause, ok := errors.AsType[*catalog.Error](err)
	if !ok {
		return err
	}
	failure := &Error{Kind: kinds[cause.Code], Table: table.FullName(), Cause: cause}
	switch {
	case cause.Transient():
		failure.Kind = Unreachable
	case failure.Kind == TooOld:
		cause.Remedy = "Raise UNDO_RETENTION and the size of the undo tablespace, and for LOBs their RETENTION."
	case failure.Kind != Final:
		cause.Remedy = ""
	case cause.Denied() && ofRows:
		cause.Remedy = fmt.Sprintf("GRANT SELECT, FLASHBACK ON %s TO %s;", sqlName(table), r.catalog.Grantee())
		facts, err := r.catalog.TableFacts(ctx, table.Owner, table.Name)
		if err != nil {
			return r.classify(ctx, table, err, false)
		}
		if facts.SegmentName == "" {
			failure.Kind = Changed
			cause.Remedy = "The table has been dropped or renamed."
		}
	}
	return failure
}
