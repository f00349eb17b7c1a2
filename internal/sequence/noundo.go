package sequence

import (
	"fmt"

	"redoflow/internal/change/lob"
	"redoflow/internal/oracle"
	"redoflow/internal/redo"
	"redoflow/internal/redo/op"
	"redoflow/internal/tabledef"
	"redoflow/internal/txn"
)

// orphanKey keys blocks that name no transaction.
type orphanKey struct {
	container uint16
	txn.OrphanBlocks
}

// withoutUndo takes a vector that has no undo.
func (s *Sequencer) withoutUndo(it *op.Item) error {
	switch v := s.input.vector(it.Redo); v.Opcode() {
	case op.DDLText:
		return s.statement(it, v)
	case op.BlocksInvalid:
		return s.block(it, op.Block{DataObj: it.DataObj})
	case op.BlockImage:
		if op.IsLOBPage(v) {
			s.page(it, v)
		} else if block, ok := op.ParseBlock(v); ok {
			return s.block(it, block)
		}
	case op.LOBDirect:
		if block, ok := lob.ParseSecure(v); ok {
			segment, obj := s.dict.DataObject(block.DataObj)
			return s.toLOBOwner(it, block.XID, segment.Table, s.dict.LOBColumn(obj))
		}
	case op.RowLOBMarker:
		if marker, ok := lob.ParseMarker(v); ok {
			table := s.dict.Object(marker.Obj).Table
			if table == nil {
				return s.toLOBOwner(it, marker.XID, nil, nil)
			}
			return s.toLOBOwner(it, marker.XID, table, table.MarkedColumn(marker.Column))
		}
	}
	return nil
}

// owner returns the transaction of a vector that has no undo. Its begin may be yet to come.
func (s *Sequencer) owner(it *op.Item, xid oracle.XID) (*txn.Txn, error) {
	if t := s.known(it, xid); t != nil {
		return t, nil
	}
	return s.findOrOpen(it, xid)
}

func (s *Sequencer) known(it *op.Item, xid oracle.XID) *txn.Txn {
	for _, container := range [...]uint16{it.Container, s.container, root} {
		if t := s.open.get(slotOf(container, xid)); t != nil && t.XID == xid {
			return t
		}
	}
	return nil
}

func (s *Sequencer) statement(it *op.Item, v redo.Vector) error {
	ddl, err := op.ParseDDL(v)
	if err != nil {
		// It may be a TRUNCATE, of which nothing else tells.
		return s.fail(it.SCN, &Undecodable{AnyTable: true, Err: fmt.Errorf("%s: a DDL statement cannot be read: %w", s.input.Where(it.Offset), err)})
	}
	if ddl.Internal && ddl.Part <= 1 {
		return nil
	}
	t, err := s.owner(it, ddl.XID)
	if err != nil {
		return err
	}
	e := s.newEntry(it, txn.KindDDL)
	if ddl.Part <= 1 {
		t.Flags |= txn.HasDDL
		t.Refs = append(t.Refs, txn.Ref{Table: s.dict.Object(ddl.Obj).Table, Obj: ddl.Obj, Statement: true, Command: ddl.Command})
	}
	for e.Ref = len(t.Refs) - 1; e.Ref >= 0; e.Ref-- {
		if t.Refs[e.Ref].Statement {
			s.append(t, e)
			break
		}
	}
	return nil
}

// toLOBOwner keeps a vector about a LOB of a captured table, or of one that its transaction may be creating.
func (s *Sequencer) toLOBOwner(it *op.Item, xid oracle.XID, table *tabledef.Table, column *tabledef.Column) error {
	if !mayBeSent(column) {
		return nil
	}
	if table == nil || !table.Captured {
		if t := s.known(it, xid); table != nil || t == nil || !t.Is(txn.ChangesDictionary) {
			return nil
		}
	}
	t, err := s.owner(it, xid)
	if err != nil {
		return err
	}
	return s.lobChange(t, s.newEntry(it, txn.KindLOB), tableOfPages(table, column))
}

// mayBeSent reports whether the pages of a LOB column, which is nil if it is not known, are worth keeping.
func mayBeSent(column *tabledef.Column) bool { return column == nil || column.MayBeSent() }

// tableOfPages returns the table under which the pages of a LOB column are kept. It is nil if the receiver is
// not owed the column, so that a write to it is no gap.
func tableOfPages(table *tabledef.Table, column *tabledef.Column) *tabledef.Table {
	if column != nil && !column.Promised() {
		return nil
	}
	return table
}

// useLOB returns the Ref under which t keeps the LOB entries of a table, which may be nil.
func (s *Sequencer) useLOB(t *txn.Txn, table *tabledef.Table) int {
	if table == nil {
		return t.Use(txn.Ref{})
	}
	return s.addRef(t, table.Obj, table)
}

// lobChange adds a LOB's entry to t. One that names a BasicFile claims that LOB's pages.
func (s *Sequencer) lobChange(t *txn.Txn, e *txn.Entry, table *tabledef.Table) error {
	if len(e.Redo) == 0 {
		return nil
	}
	var id txn.LOBID
	if v := t.Vector(e.Redo); v.Opcode() == op.RowLOBMarker {
		marker, _ := lob.ParseMarker(v)
		id = marker.ID
	} else if v.Opcode().Layer() == op.LayerIndex {
		entry, ok := lob.ParseIndexEntry(t.Vector(e.Undo), v)
		if id = entry.ID; v.Opcode() == op.IndexNewLeaf {
			// A leaf split is a transaction of its own, whose rollbacks say nothing of the owner's.
			if t = s.claims[s.lobKey(t.Container, id)]; t == nil || !ok {
				return nil
			}
			e.Undo = nil
		}
	}
	if e.Ref = s.useLOB(t, table); id != (txn.LOBID{}) {
		if err := s.claim(t, id, e.Ref); err != nil {
			return err
		}
	}
	s.append(t, e)
	return nil
}

// lobKey is that under which the pages of a BasicFile are held and claimed.
func (s *Sequencer) lobKey(container uint16, id txn.LOBID) orphanKey {
	if s.container != 0 {
		container = 0 // only one container gets here, though its transactions may be the root's
	}
	return orphanKey{container, txn.OrphanBlocks{LOB: id}}
}

// page takes a BasicFile page, which normally comes before anything that says whose it is.
func (s *Sequencer) page(it *op.Item, v redo.Vector) {
	page, ok := lob.ParsePage(v)
	segment, obj := s.dict.DataObject(page.DataObj)
	column := s.dict.LOBColumn(obj)
	if !ok || segment.Table == nil || !segment.Table.Captured || !mayBeSent(column) {
		return
	}
	key, e := s.lobKey(it.Container, page.ID), s.newEntry(it, txn.KindLOB)
	if t := s.claims[key]; t != nil {
		e.Ref = s.useLOB(t, tableOfPages(segment.Table, column))
		s.append(t, e)
	} else {
		s.hold(key, e)
	}
}

func (s *Sequencer) hold(key orphanKey, e *txn.Entry) {
	t := s.orphans[key]
	if t == nil {
		t = s.newTxn(key.container, oracle.XID{}, e.SCN)
		t.EnsureExtras().Orphans, s.orphans[key] = &txn.OrphanBlocks{LOB: key.LOB, DataObj: key.DataObj}, t
	}
	t.SCN = e.SCN // Sequence stays that of the first block, as it does for a transaction
	s.store.Append(t, e)
}

func (s *Sequencer) claim(t *txn.Txn, id txn.LOBID, ref int) error {
	key := s.lobKey(t.Container, id)
	if s.claims[key] != t {
		s.claims[key] = t
		t.EnsureExtras().Claims = append(t.EnsureExtras().Claims, id)
	}
	return s.takeHeld(t, key, ref)
}

func (s *Sequencer) claimLocators(t *txn.Txn, e *txn.Entry) error {
	for id := range lob.IDs(e.Redo) {
		if s.orphans[s.lobKey(t.Container, id)] != nil {
			if err := s.claim(t, id, e.Ref); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *Sequencer) takeHeld(t *txn.Txn, key orphanKey, ref int) error {
	held := s.orphans[key]
	if held == nil {
		return nil
	}
	delete(s.orphans, key)
	return s.store.Move(t, held, ref)
}

// dropUnclaimed drops the held blocks that can no longer be claimed: they are from before this log, and
// every transaction that was open then has ended. A parallel statement can commit in another thread.
func (s *Sequencer) dropUnclaimed(thread uint16, firstSCN oracle.SCN) {
	if len(s.orphans) == 0 {
		return
	}
	horizon := firstSCN
	for _, t := range s.open.all {
		horizon = min(horizon, t.SCN)
	}
	for key, t := range s.orphans {
		if t.Thread == thread && t.SCN < horizon && !key.Unreadable { // the transaction of such a change may not be known yet
			delete(s.orphans, key)
			s.store.Release(t)
		}
	}
}
