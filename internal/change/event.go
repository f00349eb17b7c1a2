// Package change is what a target is given: one typed event for each committed change, whose values are
// views of the bytes that Oracle stored.
package change

import (
	"redoflow/internal/change/lob"
	"redoflow/internal/oracle"
)

// Op is the kind of an event.
type Op uint8

// The kinds of event. A transaction is its rows and statements, and then its Commit.
const (
	Insert Op = iota + 1
	Update
	Delete
	// Schema is a DDL statement, or a change of a table's shape that came without a statement.
	Schema
	Commit
	// Heartbeat says that redo has been read through a log write, or through a whole log.
	Heartbeat
)

func (o Op) String() string {
	return [...]string{"", "insert", "update", "delete", "schema", "commit", "heartbeat"}[o]
}

// The command codes of ALTER TABLE and TRUNCATE TABLE.
const (
	CommandAlterTable = 15
	CommandTruncate   = 85
)

// Event is one step of a target's stream. The Event and its bytes are reused, so they are valid only
// during the call that passes them. A Table never changes, and may be kept.
type Event struct {
	Op Op
	Origin
	// Tx is nil in a Heartbeat.
	Tx *Transaction
	// Place is where the event stands in the target's stream.
	Place *Place

	// Table is the target's view of the table. It is nil if the dictionary lacks the object, and for a
	// statement about a table that the target does not take. In a Schema event it is the table as the
	// statement left it, or as it was before a drop or rename.
	Table *Table
	// Obj is the object id: that of the partition, if the table has partitions.
	Obj uint32

	RowID oracle.RowID
	// Keyed marks a row of an index-organized table, which has no ROWID.
	Keyed bool
	// Copied marks an Insert that was read from the table, and not from redo. It has the whole row, and
	// replaces any row that the target holds under its key.
	Copied bool
	// WhileCopying marks a change to a table with a key whose copy is not complete. The target may lack the
	// row, or hold one under an inserted key; what it cannot apply is made good by a Copied row that follows.
	WhileCopying bool
	// Cells are the columns of a row, in rising order.
	//
	// An insert has only after values and a delete only before values, and a column without a Cell is NULL.
	// In an update a column without a Cell was not logged, and a Cell has both values, which are equal if the
	// column kept its value. A LOB differs: its old value is NotLogged unless it is NULL or lay in the row,
	// and its new value is NotLogged if the statement left the LOB alone.
	Cells []Cell
	// LOBs holds the content of the Cells whose state is Large.
	LOBs []lob.Value
	// FirstUnstored numbers, from 1, the first column that an updated row did not store. It is 0 if redo
	// does not say.
	FirstUnstored int

	// Command is Oracle's code for a statement, such as 1 for CREATE TABLE. It is 0 without a statement.
	Command uint16
	// Text is the statement, in the database character set.
	Text []byte
	// Old is the table before a Schema event, if the transaction changed its definition and the target
	// took it before.
	Old *Table
	// GivesUpName marks the drop or rename of Table, if no other table takes its name in the same transaction.
	GivesUpName bool
	// BeginsCopy marks the TRUNCATE before a table's copy, unless it is replayed. Every row is then sure to follow, while
	// a target may pass over what follows a replayed one, since it had that under other settings.
	BeginsCopy bool

	// Thread is that of a Heartbeat, whose Origin.Offset is the end of what was read.
	Thread   uint16
	EndOfLog bool
}

// CopySegment is the undo segment in the XID of a transaction that holds copied rows. Oracle's numbers are lower.
// The XID's Sequence rises from each such chunk of rows to the next.
const CopySegment = 0xffff

// Transaction describes a committed transaction. Times are Unix seconds.
type Transaction struct {
	// Database is the one that the transaction changed.
	Database              *Database
	XID                   oracle.XID
	Thread                uint16
	BeginSCN, CommitSCN   oracle.SCN
	BeginTime, CommitTime int64
	Sequence              uint32 // the log that holds the commit
	Session               oracle.Session
	// SessionLost says that the transaction had session attributes, which were not kept.
	SessionLost bool

	// The rest is set only in a read that keeps no state, and on request.
	// RolledBack says that these are changes which the transaction took back. Its end stands in for the commit.
	RolledBack bool
	// Redo has the bytes of redo that it logged for each table, by Table.Obj. It may be kept.
	Redo map[uint32]int64
}

// Origin is where in redo a change was logged.
type Origin struct {
	SCN      oracle.SCN
	Time     int64 // Unix seconds
	Sequence uint32
	Offset   int64 // in the log file, of the change's first vector
}

// IsTrailingNull reports whether a column that has no Cell in an update is known to be NULL all the same.
// Oracle stores no trailing NULLs, and supplemental logging lists only the first of them.
func (e *Event) IsTrailingNull(column int) bool {
	return e.FirstUnstored > 0 && column+1 >= e.FirstUnstored && e.Table.Columns[column].Added == nil
}
