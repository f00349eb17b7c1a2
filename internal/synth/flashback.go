package synth

import (
	"bytes"
	"cmp"
	"io"
	"slices"

	"redoflow/internal/oracle"
)

// This file keeps, with Options.Flashback, the committed rows of each table, so that they can be read as of an SCN.

// history is a table's rows since its last DDL.
type history struct {
	// since is the SCN of that DDL.
	since  oracle.SCN
	rows   []*rowHistory
	sorted bool // by ROWID
}

// rowHistory is the committed versions of a row, oldest first.
type rowHistory struct {
	row      *Row
	id       oracle.RowID
	versions []committedVersion
}

type committedVersion struct {
	scn    oracle.SCN
	values []*Value
	gone   bool
}

// touch notes that the session's transaction may change a row.
func (s *Session) touch(r *Row) {
	if s.db.opt.Flashback && s.container == s.db.home && r.table.spec.Owner != "SYS" {
		s.tx.touched = append(s.tx.touched, r)
	}
}

// keepVersions adds a version of each row that a transaction commits.
func (tx *transaction) keepVersions(scn oracle.SCN) {
	for _, r := range tx.touched {
		if r.owner != tx {
			continue // a rollback to a savepoint gave it up, or it is listed twice
		}
		r.owner = nil
		h := &r.table.history
		if r.history == nil {
			r.history = &rowHistory{row: r, id: r.address()}
			h.rows, h.sorted = append(h.rows, r.history), false
		}
		r.history.versions = append(r.history.versions, committedVersion{scn, r.values, r.gone})
	}
}

// address is RowID, with the place of its index entry for a row of an index-organized table.
func (r *Row) address() oracle.RowID {
	return oracle.RowID{DataObj: r.segment.dataObj, DBA: r.pieces[0].dba, Slot: uint16(r.pieces[0].slot)}
}

// restartHistory follows DDL, after which Oracle shows no earlier version of the table.
func (t *Table) restartHistory(scn oracle.SCN) {
	h := &t.history
	h.since, h.sorted = scn, false
	h.rows = slices.DeleteFunc(h.rows, func(kept *rowHistory) bool {
		r, last := kept.row, kept.versions[len(kept.versions)-1]
		if r.owner == nil || !r.owner.open {
			r.catchUp()
			last.values, last.gone = r.values, r.gone
			kept.id = r.address()
		}
		kept.versions = []committedVersion{last}
		return last.gone
	})
}

// FindTable returns the table that has a name now, or nil.
func (db *DB) FindTable(owner, name string) *Table {
	for _, t := range db.catalog.tables[len(sysTables):] {
		if !t.dropped && t.spec.Owner == owner && t.spec.Name == name {
			return t
		}
	}
	return nil
}

// DefinedAt returns the SCN of the table's last DDL. Its rows cannot be read as of an earlier one.
func (t *Table) DefinedAt() oracle.SCN { return t.history.since }

// Columns returns the stored columns that a query can name, in the order of TableRow.Values.
func (t *Table) Columns() (columns []Column) {
	for _, c := range t.stored {
		if !c.hidden {
			columns = append(columns, c.Column)
		}
	}
	return columns
}

// TableRow is a row as a query sees it.
type TableRow struct {
	// ID is its ROWID. For an index-organized table it is made up, and stays the same.
	ID     oracle.RowID
	Values []*Value
}

func compareRowIDs(a, b oracle.RowID) int {
	return cmp.Or(cmp.Compare(a.DataObj, b.DataObj), cmp.Compare(a.DBA, b.DBA), cmp.Compare(a.Slot, b.Slot))
}

func (h *history) sort() {
	if !h.sorted {
		slices.SortFunc(h.rows, func(a, b *rowHistory) int { return compareRowIDs(a.id, b.id) })
		h.sorted = true
	}
}

// Rows returns the table's committed rows. It needs Options.Flashback.
func (t *Table) Rows() []TableRow {
	return t.RowsAsOf(t.db.scn, oracle.RowID{}, oracle.RowID{DataObj: ^uint32(0)})
}

// RowsAsOf returns the rows that were committed at an SCN, from one ROWID to another, in that order.
func (t *Table) RowsAsOf(scn oracle.SCN, first, last oracle.RowID) (rows []TableRow) {
	h := &t.history
	h.sort()
	start, _ := slices.BinarySearchFunc(h.rows, first, func(r *rowHistory, id oracle.RowID) int { return compareRowIDs(r.id, id) })
	plain := !t.prepared && len(t.Columns()) == len(t.stored)
	for _, r := range h.rows[start:] {
		if compareRowIDs(r.id, last) > 0 {
			break
		}
		i := len(r.versions) - 1
		for i >= 0 && r.versions[i].scn > scn {
			i--
		}
		if i < 0 || r.versions[i].gone {
			continue
		}
		values := r.versions[i].values
		if !plain || len(values) != len(t.stored) {
			values = t.queriedValues(values)
		}
		rows = append(rows, TableRow{r.id, values})
	}
	return rows
}

func (t *Table) queriedValues(stored []*Value) (values []*Value) {
	for _, c := range t.stored {
		if !c.hidden {
			values = append(values, t.visible(stored, c))
		}
	}
	return values
}

// Extent is a run of blocks that hold rows of a table.
type Extent struct {
	DataObj uint32
	First   oracle.DBA
	Blocks  int
}

// Extents returns the blocks in which the table's rows have their heads. The model hands out single
// blocks to all segments in turn, where Oracle gives each at least eight at a time, so an extent spans short gaps.
func (t *Table) Extents() (extents []Extent) {
	const shortestExtent = 8
	t.history.sort()
	for _, r := range t.history.rows {
		if n := len(extents) - 1; n >= 0 && extents[n].DataObj == r.id.DataObj &&
			r.id.DBA < extents[n].First+oracle.DBA(extents[n].Blocks+shortestExtent) {
			extents[n].Blocks = int(r.id.DBA-extents[n].First) + 1
		} else {
			extents = append(extents, Extent{r.id.DataObj, r.id.DBA, 1})
		}
	}
	return extents
}

// Content returns the bytes that a query gives for a value: decrypted, and for a LOB its content. The text
// of a CLOB is in the database's character set.
func (db *DB) Content(v *Value) []byte {
	switch {
	case v == nil:
		return nil
	case v.plain != nil:
		return v.plain
	case v.lob == nil:
		return v.raw
	}
	var content bytes.Buffer
	if v.typ == CLOB && db.charset.wide && v.lob.pattern == 0 {
		return db.encodeText(decodeUTF16(v.lob.content))
	}
	l := *v.lob
	if v.typ == CLOB && l.wide {
		l.wide, l.size = false, l.size/2
	}
	_, _ = io.Copy(&content, l.open()) // Neither side can fail.
	return content.Bytes()
}

// InsertUnloggedRows is InsertUnlogged, with rows that a query finds once the session has committed.
func (s *Session) InsertUnloggedRows(t *Table, rows ...[]any) []*Row {
	s.begin()
	s.hold(t)
	g := t.nextSegment()
	first := s.db.lastBlock + 1
	placed := s.placeUnlogged(t, g, rows)
	s.logUnlogged(g, first, int(s.db.lastBlock-first)+1)
	return placed
}

// placeUnlogged puts rows without LOBs into fresh blocks, and logs nothing.
func (s *Session) placeUnlogged(t *Table, g *segment, rows [][]any) (placed []*Row) {
	g.free = 0
	for _, values := range t.convertRows(rows) {
		s.prepareRow(t, values)
		r := &Row{table: t, rowState: rowState{segment: g, values: values, pieces: t.layOut(g, values, address{})}}
		s.adopt(r)
		placed = append(placed, r)
	}
	return placed
}

// CreateTableUnreadable is a CREATE TABLE AS SELECT whose rows redo does not give: they are compressed,
// or else not logged.
func (db *DB) CreateTableUnreadable(spec TableSpec, compressed bool, rows ...[]any) (t *Table, placed []*Row) {
	t = db.createTable(spec, " AS SELECT * FROM STAGED", func(s *Session, t *Table) {
		if !compressed {
			placed = s.InsertUnloggedRows(t, rows...)
			return
		}
		s.Inject(CompressedRows)
		placed = s.loadBlocks(t, t.convertRows(rows), newSegmentXID)
	})
	return t, placed
}

// AddIdentity adds an identity column, which numbers the rows from 1 without logging them. It needs Options.Flashback.
func (t *Table) AddIdentity(name string) {
	t.db.WordNextDDL("ALTER TABLE " + t.spec.Name + " ADD " + name + " NUMBER GENERATED ALWAYS AS IDENTITY")
	t.AddColumn(Column{Name: name, Type: Number})
	c := t.find(name)
	for i, kept := range t.history.rows {
		values := make([]*Value, len(t.stored))
		copy(values, kept.row.values)
		values[c.segCol-1] = t.db.convert(c, i+1)
		kept.row.values, kept.versions[0].values = values, values
		kept.row.pieces[0].count = len(values)
	}
}

// ExchangeFor swaps the table's first partition with a table of an unknown owner, which holds some rows.
func (t *Table) ExchangeFor(rows ...[]any) (placed []*Row) {
	t.alter("EXCHANGE PARTITION P1 WITH TABLE STRANGER.STAGE", func(s *Session) {
		g := *t.segments[0]
		g.dataObj, g.truncated = t.db.newObject(), true
		t.segments = slices.Concat([]*segment{&g}, t.segments[1:])
		placed = s.placeUnlogged(t, &g, rows)
	})
	return placed
}
