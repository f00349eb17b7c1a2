package sequence

import (
	"errors"
	"fmt"

	"redoflow/internal/dict"
	"redoflow/internal/redo/op"
	"redoflow/internal/tabledef"
	"redoflow/internal/txn"
	"redoflow/internal/words"
)

// route returns the kind of entry as which a change is kept, or 0 if no target or dictionary needs it.
func (s *Sequencer) route(it *op.Item, segment dict.Segment) txn.Kind {
	switch segment.Role {
	case dict.RoleRows:
		if it.UndoKind == op.UndoOfRow {
			return txn.KindRow
		}
	case dict.RoleIndexRows:
		if it.UndoKind == op.UndoOfIndexEntry && (it.Redo.Empty() || s.isLeafChange(it) || s.hasSupplemental(it)) {
			return txn.KindIndexRow
		}
	case dict.RoleLOB, dict.RoleLOBIndex:
		if it.UndoKind != op.UndoOfRow && segment.Table.Captured && mayBeSent(s.dict.LOBColumn(it.Obj)) {
			return txn.KindLOB
		}
	default:
		switch {
		case !s.policy.Schemaless:
		case it.UndoKind == op.UndoOfRow:
			return txn.KindRow
		case it.UndoKind == op.UndoOfIndexEntry && (it.Split || it.Kind == op.KindUndone || s.hasSupplemental(it)):
			return txn.KindIndexRow
		}
	}
	return 0
}

func (s *Sequencer) isLeafChange(it *op.Item) bool {
	return op.IsLeafChange(s.input.vector(it.Redo).Opcode())
}

func (s *Sequencer) hasSupplemental(it *op.Item) bool {
	if it.Kind != op.KindChange {
		return false
	}
	undo, ok := op.ParseIndexUndo(s.input.vector(it.Undo))
	return ok && undo.Supplemental
}

// mayBeNew reports a change to an object that the dictionary lacks, by a transaction that is changing
// the dictionary. It may be creating that very table.
func (s *Sequencer) mayBeNew(it *op.Item, segment dict.Segment) bool {
	if segment.Role != dict.RoleUnknown || it.UndoKind != op.UndoOfRow || s.sysChanges.open == 0 {
		return false
	}
	t := s.open.get(slotOf(it.Container, it.XID))
	return t != nil && t.Is(txn.ChangesDictionary)
}

// change copies an undo vector and its redo to the end of their transaction, if the object is captured.
func (s *Sequencer) change(it *op.Item) error {
	segment := s.dict.Object(it.Obj)
	kind := s.route(it, segment)
	if kind == 0 {
		if !s.mayBeNew(it, segment) {
			if it.UndoKind == op.UndoOfRow {
				s.group.Counts.Filtered++
			} else if s.policy.Inquiry.Redo {
				s.countIndexRedo(it)
			}
			return nil
		}
		kind = txn.KindRow
	}
	t, err := s.find(it, it.XID)
	if err != nil {
		return err
	}
	e := s.newEntry(it, kind)
	if (it.Split || t.Extras != nil) && !s.joinUndo(t, it, e, segment) {
		return nil
	}
	if kind == txn.KindLOB {
		return s.lobChange(t, e, tableOfPages(segment.Table, s.dict.LOBColumn(it.Obj)))
	}
	if kind == txn.KindRow && len(e.Redo) > 0 && !op.Operation(t.Vector(e.Redo).Opcode().Code()).Known() {
		s.warnOfOperation(it, segment.Table)
	}
	return s.addRows(t, e, it.Obj, segment.Table)
}

// warnOfOperation warns of the first change with each row opcode that is not known.
func (s *Sequencer) warnOfOperation(it *op.Item, table *tabledef.Table) {
	opcode := s.input.vector(it.Redo).Opcode()
	if !s.warnedOf[opcode.Code()] {
		s.warnedOf[opcode.Code()] = true
		s.log.Warn("a row operation is not known; it is passed over unless redo marks it as an insert, update or delete",
			"opcode", opcode, "table", tabledef.ObjectName(table, it.Obj), "at", s.input.Where(it.Offset))
	}
}

// addRows adds an entry with rows to t, after any orphan LOB pages that the rows' locators claim.
func (s *Sequencer) addRows(t *txn.Txn, e *txn.Entry, obj uint32, table *tabledef.Table) error {
	e.Ref = s.addRef(t, obj, table)
	if len(s.orphans) > 0 && table != nil && table.HasLocators {
		if err := s.claimLocators(t, e); err != nil {
			return err
		}
	}
	s.append(t, e)
	return nil
}

func (s *Sequencer) newEntry(it *op.Item, kind txn.Kind) *txn.Entry {
	input := s.input
	e := &s.entry
	e.Kind = kind
	e.Undo, e.Redo = input.bytes(it.Undo), input.bytes(it.Redo)
	e.DataObj = it.DataObj
	e.SCN, e.Time = it.SCN, input.Time
	e.Sequence, e.Offset = input.Sequence, it.Offset
	e.Ref, e.Joined = 0, false
	return e
}

// addRef notes that t changes an object, and returns the index of its Ref.
func (s *Sequencer) addRef(t *txn.Txn, obj uint32, table *tabledef.Table) int {
	output := s.policy.Schemaless
	if table != nil {
		output = output || table.Captured
		if table.System && !t.Is(txn.ChangesDictionary) {
			t.Flags |= txn.ChangesDictionary
			s.sysChanges.open++
		}
		if table.HasLocators && output {
			t.Flags |= txn.HasLOBs
		}
		if table.Watched {
			t.EnsureExtras().Watched = true
		}
	}
	return t.Use(txn.Ref{Table: table, Obj: obj, Output: output})
}

func (s *Sequencer) append(t *txn.Txn, e *txn.Entry) {
	// Changes past max-transaction are discarded only if the transaction will be reported as a gap. If it
	// will stop the run, the user may raise the limit, and a restart does not read these changes again.
	if !s.policy.ReportGaps || !s.tooLarge(t, e.Offset) {
		s.store.Append(t, e)
	}
}

// tooLarge reports whether t is past the user's limit, and then notes that as its fault.
func (s *Sequencer) tooLarge(t *txn.Txn, offset int64) bool {
	limit := s.policy.MaxSize
	if limit == 0 || t.Size <= limit || t.Is(txn.ChangesDictionary) {
		return false
	}
	fault := fmt.Errorf("the transaction is larger than max-transaction, %s; raise that, or set it to 0", words.Size(limit))
	s.markFailed(t, offset, s.capturedTableOf(t), fault)
	return true
}

// joinUndo gathers the parts of a split undo record, and reports whether e is now a whole change.
func (s *Sequencer) joinUndo(t *txn.Txn, it *op.Item, e *txn.Entry, segment dict.Segment) bool {
	extras := t.EnsureExtras()
	pending := extras.Pending
	if !it.Split && pending == nil {
		return true
	}
	extras.Pending = nil
	part := t.Vector(e.Undo)
	header, _ := op.ParseUndoHeader(part.Order, part.Field(2))
	var err error
	switch closing := header.Flags&op.UndoClosing != 0; {
	case closing && pending == nil:
		extras.Pending = append(pending, e.Undo...)
		return false
	case closing || !it.Split || pending == nil:
		err = errors.New("an undo record that was split over blocks lacks a part")
	default:
		e.Undo, err = op.JoinUndo(part, t.Vector(pending), header.Flags&op.UndoCut != 0)
	}
	if err != nil {
		if segment.Table != nil || s.policy.Schemaless && e.Kind == txn.KindRow {
			s.markFailedAt(t, it, segment.Table, err)
		}
		return false
	}
	if header.Flags&op.UndoOpening == 0 {
		extras.Pending = e.Undo
		return false
	}
	e.Joined = true
	if e.Kind == txn.KindIndexRow && segment.Table == nil {
		undo, ok := op.ParseIndexUndo(t.Vector(e.Undo))
		return ok && undo.Supplemental
	}
	return true
}

// undone takes one step of a partial rollback.
func (s *Sequencer) undone(it *op.Item) error {
	segment := s.dict.Object(it.Obj)
	kind := s.route(it, segment)
	key := slotOf(it.Container, it.XID)
	if kind != 0 {
		if err := s.readBack(key); err != nil {
			return err
		}
	}
	t := s.open.get(key)
	// A change that was never kept has nothing to undo, unless that is a fault.
	mustMatch := kind == txn.KindRow && it.RowContainer == it.Container ||
		kind == txn.KindIndexRow && segment.Table != nil && !it.Redo.Empty()
	if t == nil || !mustMatch && kind != txn.KindLOB && t.FindRef(it.Obj) < 0 {
		return nil
	}
	err := s.store.Undo(t, s.input.vector(it.Undo), s.input.vector(it.Redo), kind == txn.KindLOB)
	if !errors.Is(err, txn.ErrUnmatched) {
		s.forgetUndoneLoad(t)
		return err
	}
	marker := s.input.vector(it.Undo)
	if header, _ := op.ParseUndoHeader(marker.Order, marker.Field(1)); it.Split && it.Redo.Empty() && header.Flags&op.UndoOpening == 0 {
		return nil // a later part of an undo record that has gone with its opening part
	}
	if s.container > 1 && it.Container != s.container && it.Container != 0 {
		mustMatch = t.FindRef(it.Obj) >= 0 && kind == txn.KindRow // the root's own objects can share an id with ours
	}
	if mustMatch && t.Is(txn.Begun) && !t.Is(txn.OtherFilter) {
		s.markFailedAt(t, it, segment.Table, err)
	}
	return nil
}
