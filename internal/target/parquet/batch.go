package parquet

import (
	"errors"
	"fmt"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/change/lob"
	"redoflow/internal/format/column"
	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/target/parquet/catalog"
	"redoflow/internal/target/parquet/columnar"
	"redoflow/internal/target/reconcile"
	"redoflow/internal/value"
)

// batch turns events into packed rows. Only whole transactions become durable, so a transaction has one position.
type batch struct {
	opts     *Options
	layouts  column.Cache[layout]
	values   valueWriter
	handOver func() error

	data    []byte
	records []record
	// flaws counts the values in data that are marked as not valid.
	flaws []column.FlawCount

	// position is that of the last commit.
	position, skip message.Position
	saved          savepoint

	// cells has the event's cell for each of its table's columns, or nil.
	cells   []*change.Cell
	content lob.Value
	// xidText spells xid.
	xid     oracle.XID
	xidText []byte
}

// record is what the writer must know of a packed row, or of a commit, which has none.
type record struct {
	layout *layout
	// end is the offset in data after the row.
	end    int
	effect effect
	// beginsCopy is change.Event.BeginsCopy.
	beginsCopy bool
	// redefined is set in the commit of a transaction that changes definitions.
	redefined *[]change.Redefinition
	// The rest is of the transaction.
	position  message.Position
	began     oracle.SCN
	committed int64 // Unix seconds
	xid       oracle.XID
}

// effect is what a record does besides adding a row to a file.
type effect uint8

const (
	changesRow effect = iota
	definesTable
	givesUpName
	dropsTable
	truncatesTable
	commits
	// committedBefore is the commit of DDL that the store has already, or that is before the start point.
	committedBefore
)

type savepoint struct {
	data, records, flaws int
	position             message.Position
}

func (b *batch) Start(previous, skip message.Position) { b.position, b.skip = previous, skip }

var errNoTable = errors.New("the dictionary lacks the row's table, and Parquet needs its columns")

func (b *batch) Add(event *change.Event) (added bool, err error) {
	if event.Op == change.Heartbeat {
		return false, nil
	}
	position := b.position.Next(event.Place.SCN)
	if event.Op == change.Commit {
		b.position = position
	}
	if position.Compare(b.skip) <= 0 {
		if event.Op == change.Commit {
			b.AddEarlyDDL(position.SCN, event.Place.Redefined)
		}
		return false, nil
	}
	// The writer would refuse this too, but could then not publish the transactions before it.
	if err := reconcile.RefuseUndecodedAfterDDL(event.Place.Redefined); err != nil {
		return false, err
	}
	r := record{position: position, began: event.Tx.BeginSCN, committed: event.Tx.CommitTime, xid: event.Tx.XID}
	if event.Op == change.Commit {
		r.effect, r.end = commits, len(b.data)
		if len(event.Place.Redefined) > 0 {
			r.redefined = new(event.Place.Redefined)
		}
		b.records = append(b.records, r)
		return true, nil
	}
	if len(b.data) >= message.DrainSize {
		if err := b.handOver(); err != nil {
			return false, err
		}
	}
	switch {
	case event.Op == change.Schema && (event.Table == nil || !event.Table.Captured):
		return false, nil
	case event.Table == nil:
		return false, errNoTable
	}
	r.layout = b.layouts.Get(event.Table)
	b.values.reader.Rules = r.layout.rules
	if event.Op == change.Schema {
		b.addStatement(r, event)
		return true, nil
	}
	return true, b.addRow(r, event)
}

// AddEarlyDDL implements target.EarlyDDLTaker.
func (b *batch) AddEarlyDDL(scn oracle.SCN, redefined []change.Redefinition) {
	if len(redefined) > 0 {
		r := record{effect: committedBefore, end: len(b.data), position: message.Position{SCN: scn}, redefined: new(redefined)}
		b.records = append(b.records, r)
	}
}

func (b *batch) addStatement(r record, event *change.Event) {
	const commandDropTable = 12
	op := catalog.OpDDL
	switch {
	case event.Command == change.CommandTruncate:
		op, r.effect = catalog.OpTruncate, truncatesTable
		r.beginsCopy = event.BeginsCopy
	case event.GivesUpName && event.Command == commandDropTable:
		r.effect = dropsTable
	case event.GivesUpName:
		r.effect = givesUpName
	default:
		r.effect = definesTable
	}
	dst, start, _ := b.beginRecord(&r, op, event)
	for range len(r.layout.columns) - len(ownColumns) {
		dst = columnar.AppendNull(dst)
	}
	b.endRecord(r, dst, start)
}

func (b *batch) addRow(r record, event *change.Event) error {
	if err := b.values.reader.Prepare(event); err != nil {
		return err
	}
	b.cells = slices.Grow(b.cells[:0], len(event.Table.Columns))[:len(event.Table.Columns)]
	clear(b.cells)
	for i := range event.Cells {
		b.cells[event.Cells[i].Column] = &event.Cells[i]
	}
	switch {
	case event.Copied:
		return b.addImage(r, catalog.OpRead, event, change.After)
	case event.Op == change.Insert:
		return b.addImage(r, catalog.OpInsert, event, change.After)
	case event.Op == change.Delete:
		return b.addImage(r, catalog.OpDelete, event, change.Before)
	}
	if b.changesIdentity(event.Table) {
		if err := b.addImage(r, catalog.OpBefore, event, change.Before); err != nil {
			return err
		}
	}
	return b.addImage(r, catalog.OpUpdate, event, change.After)
}

// changesIdentity reports whether the update at hand may change the values by which its row is known.
func (b *batch) changesIdentity(table *change.Table) bool {
	for _, i := range table.Key {
		if cell := b.cells[i]; cell != nil && !cell.Unchanged() {
			return true
		}
	}
	return len(table.Key) == 0
}

// stateOf returns what the event at hand says of a field.
func (b *batch) stateOf(f *field, event *change.Event, side change.Side) (change.State, []byte) {
	switch cell := b.cells[f.index]; {
	case cell != nil:
		return side.Of(cell)
	case event.Op != change.Update || event.IsTrailingNull(f.index):
		return change.Null, nil
	}
	return change.NotLogged, nil
}

func (b *batch) addImage(r record, op string, event *change.Event, side change.Side) (err error) {
	dst, start, letters := b.beginRecord(&r, op, event)
	for i := range r.layout.fields {
		f := &r.layout.fields[i]
		letter := byte(catalog.Logged)
		switch state, raw := b.stateOf(f, event, side); state {
		case change.Stored:
			b.content = lob.Value{Size: int64(len(raw)), Inline: raw}
			dst, err = b.values.append(dst, f, &b.content)
		case change.Large:
			b.content = side.Content(event, b.cells[f.index])
			dst, err = b.values.append(dst, f, &b.content)
		case change.Masked:
			dst = columnar.AppendText(dst, event.Table.Mask)
		case change.Null:
			dst = columnar.AppendNull(dst)
		case change.NotLogged:
			dst, letter = columnar.AppendNull(dst), catalog.NotLogged
		case change.Unavailable:
			dst, letter = columnar.AppendNull(dst), catalog.Unavailable
			copyFollows := event.WhileCopying && !event.Copied
			if side == change.After && !copyFollows {
				if err := b.passUnavailable(event, f.Column.Name, string(raw)); err != nil {
					return err
				}
			}
		}
		if err == nil && len(dst)-start > b.values.maxBytes {
			err = errValueTooLarge
		}
		if err != nil {
			return b.values.explain(f, err)
		}
		dst[letters+i] = letter
	}
	for _, i := range r.layout.zoned {
		state, raw := b.stateOf(&r.layout.fields[i], event, side)
		dst = appendZone(dst, state, raw)
	}
	b.endRecord(r, dst, start)
	return nil
}

// passUnavailable returns an error unless the user has accepted that the view shows NULL for a value.
func (b *batch) passUnavailable(event *change.Event, column, reason string) error {
	gap := change.Gap{Kind: change.GapValue, SCN: event.Tx.CommitSCN, XID: event.Tx.XID, Table: event.Table.FullName()}
	if b.opts.ReportGaps || gap.IsAcceptedBy(b.opts.AcceptedGaps) {
		return nil
	}
	gap.Reason = fmt.Sprintf("redo does not hold the value of column %s, so the view would show NULL: %s\n"+
		"Where a table has a key and the source a connection, snapshot.heal reads the row instead. Or list the column under drop.",
		column, reason)
	return &change.GapError{Gap: gap}
}

// appendZone appends the zone of a TIMESTAMP WITH TIME ZONE, which Parquet's instant has no place for.
func appendZone(dst []byte, state change.State, raw []byte) []byte {
	_, zone, err := value.DecodeTimestampTZ(raw)
	if state != change.Stored || err != nil {
		return columnar.AppendNull(dst)
	}
	dst, start := columnar.BeginBytes(dst)
	return columnar.End(zone.Append(dst), start)
}

// beginRecord appends the values of ownColumns. letters is the offset of those in _logged, which are all NotLogged.
func (b *batch) beginRecord(r *record, op string, event *change.Event) (dst []byte, start, letters int) {
	dst, start = columnar.BeginRow(b.data)
	dst = columnar.AppendInt64(dst, 0) // the writer sets _index
	dst = columnar.AppendInt64(dst, int64(r.position.SCN))
	dst = columnar.AppendText(dst, op)
	dst = columnar.AppendInt64(dst, r.committed*1e6)

	if r.xid != b.xid || b.xidText == nil {
		b.xid, b.xidText = r.xid, r.xid.Append(b.xidText[:0])
	}
	dst, at := columnar.BeginBytes(dst)
	dst = columnar.End(append(dst, b.xidText...), at)

	if event.Keyed || event.RowID == (oracle.RowID{}) {
		dst = columnar.AppendNull(dst)
	} else {
		dst, at = columnar.BeginBytes(dst)
		dst = columnar.End(event.RowID.Append(dst), at)
	}
	if event.Op != change.Schema || len(event.Text) == 0 {
		dst = columnar.AppendNull(dst)
	} else {
		dst, at = columnar.BeginBytes(dst)
		dst = columnar.End(append(dst, b.values.reader.DatabaseText(event.Text)...), at)
	}
	dst, letters = columnar.BeginBytes(dst)
	for range r.layout.fields {
		dst = append(dst, catalog.NotLogged)
	}
	return columnar.End(dst, letters), start, letters
}

func (b *batch) endRecord(r record, dst []byte, start int) {
	b.data = columnar.End(dst, start)
	r.end = len(b.data)
	b.records = append(b.records, r)
}

func (b *batch) End() message.Position { return b.position }

func (b *batch) Savepoint() {
	b.collectFlaws()
	b.saved = savepoint{len(b.data), len(b.records), len(b.flaws), b.position}
}

func (b *batch) Rollback() {
	b.collectFlaws()
	b.data = b.data[:b.saved.data]
	b.records = b.records[:b.saved.records]
	b.flaws = b.flaws[:b.saved.flaws]
	b.position = b.saved.position
}

func (b *batch) Size() int { return len(b.data) }

func (b *batch) Discard() {
	const maxKeptBytes = 4 << 20
	if cap(b.data) > maxKeptBytes { // one huge row has grown it
		b.data = nil
	}
	b.collectFlaws()
	b.data = b.data[:0]
	b.records = b.records[:0]
	b.flaws = b.flaws[:0]
}

func (b *batch) collectFlaws() { b.flaws = b.values.reader.TakeFlaws(b.flaws) }
