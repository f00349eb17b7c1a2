package postgres

import (
	"errors"
	"fmt"
	"unsafe"

	"redoflow/internal/change"
	"redoflow/internal/change/lob"
	"redoflow/internal/format/column"
	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
	"redoflow/internal/target/postgres/pgschema"
	"redoflow/internal/target/postgres/pgvalue"
)

type opKind uint8

const (
	opBegin opKind = iota
	opCommit
	opInsert
	opUpdate
	opDelete
	// opPiece is a part of a large value, which a later row refers to.
	opPiece
	opTruncate
	// opStatement is any other DDL about a table. It may have given the rows other ROWIDs.
	opStatement
	// opRedefine has all that a transaction does to definitions. It comes before the transaction's rows.
	opRedefine
	// opPastRedefine is the same of a transaction that the replica has already, or that is before the start point.
	opPastRedefine
)

// op is one step of a batch.
type op struct {
	kind opKind
	// lenient says that the table is being copied, so that the replica may lack the row or have an old one.
	lenient bool
	// copied marks a copied row, or the truncation that begins a copy.
	copied bool
	// rowID tells apart the rows that share a key for a while. Zero stands for any row.
	rowID oracle.RowID
	// index is into the batch's transactions, or else is the number of a large value.
	index int64
	// source is set for all that is about one table, and table for all of that but opStatement.
	source *change.Table
	table  *pgschema.Table

	// oldKey and newKey hold the table's Identity, and row all its Columns, as fields. changed has a bit
	// for each column that an update sets. A piece is in row.
	oldKey, newKey, row, changed span
}

// span is a part of a batch's data.
type span struct{ start, end int }

// transaction is what a batch knows of a source transaction.
type transaction struct {
	position  message.Position
	container uint16
	xid       oracle.XID
	time      int64
	redefined []change.Redefinition
}

func describe(event *change.Event, position message.Position) transaction {
	tx := transaction{position: position, xid: event.Tx.XID, time: event.Tx.CommitTime}
	if event.Tx.Database != nil {
		tx.container = event.Tx.Database.Container
	}
	return tx
}

// name returns the transaction's name in the stored position.
func (tx *transaction) name() string { return fmt.Sprintf("%d/%v", tx.container, tx.xid) }

// mapped is the result of mapping a definition.
type mapped struct {
	table *pgschema.Table
	err   error
}

// batch implements target.Batch. The position of a transaction is its SCN, and its number among the
// target's transactions of that SCN.
type batch struct {
	target   *Target
	handOver func() error
	tables   column.Cache[mapped]
	encoder  pgvalue.Encoder

	ops          []op
	data         []byte
	transactions []transaction
	// reached is the Place.SCN of the last event, even one that was rolled back: all commits below it
	// have come. heartbeatTime is that of the last heartbeat.
	reached       oracle.SCN
	heartbeatTime int64

	position, skip message.Position
	applied        *appliedSet
	saved          savepoint

	// cells and large serve one row. cells has its Cells by source column, and large the numbers of its
	// large values by column.
	cells []*change.Cell
	large map[int]int64
	// content is the value at hand. As a local variable it would be allocated each time.
	content lob.Value
}

type savepoint struct {
	ops, data, transactions int
	position                message.Position
}

// NewBatch implements target.Target.
func (t *Target) NewBatch(handOver func() error) target.Batch {
	b := &batch{target: t, handOver: handOver, large: map[int]int64{}}
	b.tables.Make = func(source *change.Table) *mapped {
		table, err := t.opts.Mapping.Table(source)
		return &mapped{table, err}
	}
	return b
}

func (b *batch) Start(previous, skip message.Position) {
	const maxKeptBytes = 4 << 20
	if cap(b.data) > maxKeptBytes { // one huge document has grown it
		b.data = nil
	}
	b.position, b.skip = previous, skip
	b.applied = b.target.applied.Load()
}

func (b *batch) Add(event *change.Event) (added bool, err error) {
	b.reached = event.Place.SCN
	if event.Op == change.Heartbeat {
		b.heartbeatTime = event.Time
		return false, nil
	}
	tx := describe(event, b.position.Next(event.Place.SCN))
	isPast := tx.position.Compare(b.skip) <= 0 || tx.position.SCN == b.applied.scn && b.applied.transactions[tx.name()]
	if event.Op == change.Commit {
		b.position = tx.position
		if !isPast {
			b.addTransactionOp(opCommit, tx)
		}
		return !isPast, nil
	}
	if err := b.yield(); err != nil {
		return false, err
	}
	if event.Place.Events == 0 {
		b.begin(tx, event.Place.Redefined, isPast)
	}
	switch {
	case isPast:
		return false, nil
	case event.Op == change.Schema:
		return true, b.addStatement(event)
	case event.Table == nil:
		return false, errors.New("the dictionary lacks its table, and a replica needs the names and types of the columns")
	}
	return true, b.addRow(event)
}

func (b *batch) begin(tx transaction, redefined []change.Redefinition, isPast bool) {
	tx.redefined = redefined
	if !isPast {
		b.addTransactionOp(opBegin, tx)
	}
	switch {
	case len(redefined) == 0:
	case isPast:
		b.addTransactionOp(opPastRedefine, tx)
	default:
		b.addTransactionOp(opRedefine, tx)
	}
}

// AddEarlyDDL implements target.EarlyDDLTaker.
func (b *batch) AddEarlyDDL(scn oracle.SCN, redefined []change.Redefinition) {
	b.begin(transaction{position: message.Position{SCN: scn}}, redefined, true)
}

func (b *batch) addTransactionOp(kind opKind, tx transaction) {
	b.ops = append(b.ops, op{kind: kind, index: int64(len(b.transactions))})
	b.transactions = append(b.transactions, tx)
}

func (b *batch) addStatement(event *change.Event) error {
	if event.Table == nil {
		return nil
	}
	if event.Command != change.CommandTruncate {
		b.ops = append(b.ops, op{kind: opStatement, source: event.Table})
		return nil
	}
	m := b.tables.Get(event.Table)
	b.ops = append(b.ops, op{kind: opTruncate, copied: event.BeginsCopy, source: event.Table, table: m.table})
	return m.err
}

// yield offers the batch for writing, if it has grown large.
func (b *batch) yield() error {
	if b.Size() < message.DrainSize {
		return nil
	}
	return b.handOver()
}

func (b *batch) bytes(s span) []byte { return b.data[s.start:s.end:s.end] }

func (b *batch) End() message.Position { return b.position }

func (b *batch) Savepoint() {
	b.saved = savepoint{len(b.ops), len(b.data), len(b.transactions), b.position}
}

func (b *batch) Rollback() {
	b.ops = b.ops[:b.saved.ops]
	b.data = b.data[:b.saved.data]
	b.transactions = b.transactions[:b.saved.transactions]
	b.position = b.saved.position
}

func (b *batch) Size() int { return len(b.data) + len(b.ops)*int(unsafe.Sizeof(op{})) }

func (b *batch) Discard() {
	b.ops, b.data, b.transactions = b.ops[:0], b.data[:0], b.transactions[:0]
	b.reached, b.heartbeatTime = 0, 0
}
