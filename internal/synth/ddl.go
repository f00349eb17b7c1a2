package synth

import (
	"fmt"
	"slices"
	"strings"

	"redoflow/internal/oracle"
)

const (
	opDDL opcode = 24<<8 | 1

	ddlPartBytes = 4000
)

// The command codes of 24.1.
const (
	commandCreate   = 1
	commandDrop     = 12
	commandAlter    = 15
	commandTruncate = 85
)

// statement is a DDL statement.
type statement struct {
	command int
	sql     string
	// concurrent says that Oracle does not wait for the table's open transactions.
	concurrent bool
	// edit changes the table's definition, and may log more. It replaces slices; it never changes them.
	edit func(*Session)
}

// FailNextDDL makes the next DDL statement change the dictionary and then roll back.
func (db *DB) FailNextDDL() { db.failDDL = true }

// WordNextDDL gives the text with which the next DDL statement is logged.
func (db *DB) WordNextDDL(sql string) { db.ddlText = sql }

// run carries out a DDL statement in a transaction of its own, and reports whether it committed.
func (t *Table) run(st statement) bool {
	db := t.db
	if db.ddlText != "" {
		st.sql, db.ddlText = db.ddlText, ""
	}
	if t.dropped || t.holders > 0 && !st.concurrent {
		db.failf("%s: the table is dropped, or a transaction is changing it", st.sql)
		return false
	}
	s, was, entries := db.recursiveSession(), t.definition, t.entries
	s.flags = 0x0001
	s.begin()
	t.columns = cloneColumns(t.columns)
	t.version++
	st.edit(s)
	t.arrange()
	s.syncCatalog(t)
	committed := !db.failDDL
	if db.failDDL = false; !committed {
		s.Rollback()
		t.definition, t.entries = was, entries
		return false
	}
	s.logDDL(t, &was, st)
	// No change to the table shares an SCN with its DDL.
	db.committer = nil
	scn := s.Commit()
	db.nextSCN()
	t.carryRows(&was)
	t.restartHistory(scn)
	return true
}

func cloneColumns(columns []*column) []*column {
	clones := make([]*column, len(columns))
	for i, c := range columns {
		clone := *c
		clones[i] = &clone
	}
	return clones
}

// logDDL logs the text of a statement, in parts if it is long.
func (s *Session) logDDL(t *Table, was *definition, st statement) {
	db := s.db
	parts := slices.Collect(slices.Chunk(db.encodeText(st.sql), ddlPartBytes))
	var first, last oracle.SCN
	for i, part := range parts {
		f := db.aux.reset()
		h := f.zeroed(24)
		f.xid(h[4:], s.tx.xid)
		f.u16(h[12:], st.command)
		f.u16(h[18:], i+1)
		f.u16(h[20:], len(parts))
		if i > 0 {
			f.put(part)
		} else {
			f.text(t.spec.Owner)
			f.text(t.spec.Owner)
			for _, size := range []int{12, 4, 2, 4} {
				f.zeroed(size)
			}
			f.put(append(slices.Clone(part), 0))
			f.text(t.spec.Owner)
			f.put(db.encodeText(was.spec.Name))
			f.zeroed(2)
			named := t
			if st.command == commandCreate && t.spec.References != nil {
				named = t.spec.References
			}
			f.u32(f.zeroed(8), named.obj)
		}
		s.add(vector{op: opDDL}, f)
		if last = s.emit(); i == 0 {
			first = last
		}
	}
	// The statement comes before the rows that it loads.
	if db.opt.ShowDDL && !db.opt.NoAnswer && (t.captured || was.captured) {
		s.tx.changes = slices.Insert(s.tx.changes, 0, Change{Op: OpDDL, Owner: t.spec.Owner, Table: was.spec.Name, NewName: t.spec.Name,
			SQL: st.sql, FirstSCN: first, LastSCN: last})
	}
}

// carryRows tells the rows of the segments that a statement replaced what became of them.
func (t *Table) carryRows(was *definition) {
	for _, old := range was.segments {
		i := slices.IndexFunc(t.segments, func(g *segment) bool { return g.obj == old.obj })
		switch {
		case t.dropped || i < 0 || t.segments[i].truncated && t.segments[i] != old:
			old.emptied = true
		case t.segments[i] != old:
			old.successor, old.columns = t.segments[i], was.stored
		}
	}
}

// catchUp follows a row through the DDL that has happened since it was last touched.
func (r *Row) catchUp() {
	for t := r.table; !r.gone; {
		g := r.segment
		if r.gone = g.emptied; g.successor == nil {
			return
		}
		now := t.stored
		if r.segment = g.successor; r.segment.successor != nil {
			now = r.segment.columns
		}
		values := make([]*Value, len(now))
		for i, c := range now {
			if at := slices.IndexFunc(g.columns, func(old *column) bool { return old.id == c.id }); at >= 0 {
				values[i] = valueAt(r.values, at)
			}
		}
		head := r.pieces[0].address
		r.values, r.pieces = values, t.layOut(r.segment, values, address{})
		if r.segment.dataObj == g.dataObj {
			r.pieces[0].address = head
		}
	}
}

// renewSegments replaces each segment by a copy, which change alters.
func (t *Table) renewSegments(change func(*segment)) {
	t.segments = slices.Clone(t.segments)
	for i, old := range t.segments {
		g := *old
		g.truncated = false
		change(&g)
		t.segments[i] = &g
	}
}

// CreateTable creates a table: before Start in the dictionary's snapshot, afterwards by logged DDL.
func (db *DB) CreateTable(spec TableSpec) *Table {
	return db.createTable(spec, "", func(*Session, *Table) {})
}

func (db *DB) createTable(spec TableSpec, suffix string, fill func(*Session, *Table)) *Table {
	t := db.defineTable(spec)
	db.catalog.tables = append(db.catalog.tables, t)
	if _, known := db.catalog.users[t.spec.Owner]; !known {
		s := db.recursiveSession()
		s.user(t.spec.Owner)
		s.Commit()
	}
	columns := make([]string, len(spec.Columns))
	for i, c := range spec.Columns {
		columns[i] = c.sql()
	}
	sql := fmt.Sprintf("CREATE TABLE %s (%s)%s", spec.Name, strings.Join(columns, ", "), suffix)
	if !t.run(statement{command: commandCreate, sql: sql, edit: func(s *Session) { fill(s, t) }}) {
		t.dropped = true
	}
	return t
}

func (c Column) sql() string {
	sql := c.Name + " " + c.Type.String()
	if c.Precision > 0 {
		sql += fmt.Sprintf("(%d,%d)", c.Precision, c.Scale)
	} else if c.Length > 0 {
		sql += fmt.Sprintf("(%d)", c.Length)
	}
	if c.Invisible {
		sql += " INVISIBLE"
	}
	if c.Default != nil {
		sql += fmt.Sprintf(" DEFAULT '%v'", c.Default)
	}
	if c.NotNull || c.Key {
		sql += " NOT NULL"
	}
	return sql
}

// Drop moves the table to the recycle bin, or with purge removes it.
func (t *Table) Drop(purge bool) {
	sql := "DROP TABLE " + t.spec.Name
	if purge {
		sql += " PURGE"
	}
	t.run(statement{command: commandDrop, sql: sql, edit: func(*Session) {
		if t.dropped, t.purged = true, purge; !purge {
			t.spec.Name = fmt.Sprintf("BIN$%022d==$0", t.obj)
		}
	}})
}

// Truncate empties the table, which gets new data object ids.
func (t *Table) Truncate() {
	t.run(statement{command: commandTruncate, sql: "TRUNCATE TABLE " + t.spec.Name, edit: func(*Session) {
		t.renewSegments(func(g *segment) { g.dataObj, g.free, g.truncated = t.db.newObject(), 0, true })
	}})
}

// TruncateCascade is Truncate, and also empties a table that refers to this one. The statement does not name that child.
func (t *Table) TruncateCascade(child *Table) {
	was := child.definition
	t.run(statement{command: commandTruncate, sql: "TRUNCATE TABLE " + t.spec.Name + " CASCADE", edit: func(s *Session) {
		for _, each := range []*Table{t, child} {
			each.renewSegments(func(g *segment) { g.dataObj, g.free, g.truncated = t.db.newObject(), 0, true })
		}
		child.version++
		s.syncCatalog(child)
	}})
	child.carryRows(&was)
	child.restartHistory(t.db.scn)
}

func (t *Table) alter(clause string, edit func(*Session)) {
	t.run(statement{command: commandAlter, sql: "ALTER TABLE " + t.spec.Name + " " + clause, edit: edit})
}

// Rename gives the table another name, which may take it into or out of the capture.
func (t *Table) Rename(name string) {
	t.alter("RENAME TO "+name, func(*Session) { t.spec.Name = name })
}

// Move copies the table into new segments, so that its rows get new ROWIDs. It logs the images of
// blocks that hold the given rows, from which a reader must deliver nothing.
func (t *Table) Move(logged ...*Row) {
	var values [][]*Value
	for _, r := range logged {
		if r.catchUp(); !r.gone && len(t.cutRow(r.values)) == 1 {
			values = append(values, r.values)
		}
	}
	t.alter("MOVE", func(s *Session) {
		t.renewSegments(func(g *segment) { g.dataObj, g.free = t.db.newObject(), 0 })
		s.logBlocks(t, t.segments[0], values, newSegmentXID, func(*Row) {})
	})
}

// ExchangeWithStranger swaps the table's segments with those of a table whose owner the dictionary lacks,
// so that in the dictionary it looks like a move. The model keeps no rows of that table.
func (t *Table) ExchangeWithStranger() {
	t.alter("EXCHANGE PARTITION P1 WITH TABLE STRANGER.STAGE", func(*Session) {
		t.renewSegments(func(g *segment) { g.dataObj, g.free, g.truncated = t.db.newObject(), 0, true })
	})
}

// AddPartition adds a partition to a partitioned table.
func (t *Table) AddPartition() {
	t.alter(fmt.Sprint("ADD PARTITION P", t.db.lastObject+1), func(*Session) {
		t.segments, t.parents = slices.Clone(t.segments), slices.Clone(t.parents)
		t.addPartition()
	})
}

// DropPartition drops the oldest partition, which must not be the only one.
func (t *Table) DropPartition() {
	n := max(1, t.spec.Subpartitions)
	if len(t.segments) <= n {
		t.db.failf("table %s has no partition to spare", t.spec.Name)
		return
	}
	t.alter(fmt.Sprint("DROP PARTITION P", t.segments[0].obj), func(*Session) {
		t.segments, t.parents = t.segments[n:], t.parents[min(1, len(t.parents)):]
	})
}

// SetKey replaces the primary key by one on the given columns, or with none drops it.
func (t *Table) SetKey(names ...string) {
	clause := "DROP PRIMARY KEY"
	if len(names) > 0 {
		clause = "ADD PRIMARY KEY (" + strings.Join(names, ", ") + ")"
	}
	t.alter(clause, func(*Session) {
		for _, c := range t.columns {
			c.Key = slices.Contains(names, c.Name)
		}
		if t.index = nil; len(t.keyColumns()) > 0 {
			t.index = t.db.newSegment()
		}
	})
}

// SetLogging changes the table's supplemental logging.
func (t *Table) SetLogging(mode Logging) {
	clause := map[Logging]string{
		LogNone: "DROP SUPPLEMENTAL LOG DATA (ALL, PRIMARY KEY) COLUMNS", LogKey: "ADD SUPPLEMENTAL LOG DATA (PRIMARY KEY) COLUMNS",
		LogAll: "ADD SUPPLEMENTAL LOG DATA (ALL) COLUMNS", LogConditional: "ADD SUPPLEMENTAL LOG GROUP G",
	}
	t.alter(clause[mode], func(*Session) { t.spec.Logging = mode })
}

// createSegment gives a table with deferred creation its segment, in a transaction of Oracle's own.
func (t *Table) createSegment() {
	t.spec.Deferred = false
	s := t.db.recursiveSession()
	s.syncCatalog(t)
	s.Commit()
}
