package sequence

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"redoflow/internal/assemble"
	"redoflow/internal/change"
	"redoflow/internal/dict"
	"redoflow/internal/oracle"
	"redoflow/internal/redo/op"
	"redoflow/internal/tabledef"
	"redoflow/internal/txn"
)

// block takes a block that a direct-path load wrote, or its note of blocks that it did not log.
func (s *Sequencer) block(it *op.Item, block op.Block) error {
	segment, obj := s.dict.DataObject(block.DataObj)
	it.DataObj = block.DataObj
	xid := it.XID
	if xid == (oracle.XID{}) && block.Owned {
		xid = block.XID
	}
	switch {
	case segment.Role == dict.RoleLOB || segment.Role == dict.RoleLOBIndex:
		return nil // the LOB will be unavailable
	case block.Index && segment.Role == dict.RoleIndexRows:
		return s.unreadable(it, op.ErrIndexBlock, true)
	case segment.Table == nil && !s.policy.Schemaless:
		if segment.Role == dict.RoleUnknown && s.mayBeOfNewTable(it, block) {
			s.holdBlock(it, block)
		}
		return nil
	case block.Index:
		return nil
	case segment.Table == nil && !block.Owned:
		s.unowned(it)
		return nil
	case s.input.vector(it.Redo).Opcode() == op.BlocksInvalid:
		return s.unreadable(it, assemble.ErrNotLogged, true)
	case xid == oracle.XID{}:
		return s.unreadable(it, errors.New("a direct-path load wrote a block that names no transaction; load this table again at the receiver"), true)
	}
	t, err := s.owner(it, xid)
	if err != nil {
		return err
	}
	if loadOf(t) == nil {
		t.EnsureExtras().Load = &txn.Load{Start: t.Size, Steps: txn.StepsKept}
		s.loading[t] = struct{}{}
	}
	return s.addRows(t, s.newEntry(it, txn.KindBlock), cmp.Or(obj, block.DataObj), segment.Table)
}

// mayBeOfNewTable reports whether a block of an unknown segment may be from a CREATE TABLE AS SELECT.
// Such a block lists no transaction, or one that changes the dictionary.
func (s *Sequencer) mayBeOfNewTable(it *op.Item, block op.Block) bool {
	if !block.Owned {
		return true
	}
	t := s.known(it, block.XID)
	return t != nil && t.Is(txn.ChangesDictionary)
}

// holdBlock keeps a block until a commit gives its segment to a table.
func (s *Sequencer) holdBlock(it *op.Item, block op.Block) {
	key, e := s.segmentKey(it.Container, block.DataObj), s.newEntry(it, txn.KindBlock)
	if block.Index {
		// It may be that of a new index-organized table, which the header of one block is enough to refuse.
		if held := s.orphans[key]; held != nil {
			held.SCN = it.SCN
			return
		}
		e.Redo = block.WithoutEntries(s.input.vector(it.Redo))
	}
	s.hold(key, e)
}

func loadOf(t *txn.Txn) *txn.Load {
	if t == nil || t.Extras == nil {
		return nil
	}
	return t.Extras.Load
}

// continueLoad gives t the Load of its later part, whose entries are about to follow its own.
func continueLoad(t *txn.Txn, later *txn.Load) {
	load := loadOf(t)
	switch {
	case later == nil:
	case load == nil:
		later.Start += t.Size
		t.EnsureExtras().Load = later
	default:
		load.Shared = append(load.Shared, later.Shared...)
		load.SuspectRollback = cmp.Or(load.SuspectRollback, later.SuspectRollback)
	}
}

// beginChild begins a transaction that has a parent.
func (s *Sequencer) beginChild(it *op.Item) error {
	if err := s.begin(it); err != nil {
		return err
	}
	s.open.get(slotOf(it.Container, it.XID)).EnsureExtras().Child = true
	return nil
}

// loadable returns the table and object of a data object id, and reports whether loads into it are captured.
func (s *Sequencer) loadable(dataObj uint32) (table *tabledef.Table, obj uint32, captured bool) {
	segment, obj := s.dict.DataObject(dataObj)
	captured = segment.Role == dict.RoleRows || segment.Table == nil && s.policy.Schemaless
	return segment.Table, cmp.Or(obj, dataObj), captured
}

// space takes a change to the space of a segment. After a load, it is what says that the blocks stand.
func (s *Sequencer) space(it *op.Item) error {
	table, obj, captured := s.loadable(it.DataObj)
	if !captured {
		return nil
	}
	t, err := s.find(it, it.XID) // its blocks may lie in older logs
	if err != nil {
		return err
	}
	mark := op.ParseMark(s.input.vector(it.Undo), s.input.vector(it.Redo))
	if mark.Effect != op.MarkUnstated {
		for other := range s.loading {
			if other != t && other.FindRef(obj) >= 0 {
				other.Extras.Load.Shared = withMember(other.Extras.Load.Shared, it.DataObj)
			}
		}
		if loadOf(t) == nil {
			t.EnsureExtras().Marked = withMember(t.EnsureExtras().Marked, it.DataObj)
			s.checkVoid(it, mark, table, obj)
		}
	}
	if loadOf(t) != nil {
		e := s.newEntry(it, txn.KindBlock)
		e.Ref = s.addRef(t, obj, table)
		s.append(t, e)
	}
	return nil
}

func withMember(set []uint32, member uint32) []uint32 {
	if slices.Contains(set, member) {
		return set
	}
	return append(set, member)
}

// spaceUndone takes the rollback of a change of space, after which the blocks that it covered are
// above the high-water mark again.
func (s *Sequencer) spaceUndone(it *op.Item) error {
	table, obj, captured := s.loadable(it.DataObj)
	if !captured || !op.IsSpace(it.UndoKind) {
		return nil
	}
	key := slotOf(it.Container, it.XID)
	if err := s.readBack(key); err != nil {
		return err
	}
	t := s.open.get(key)
	load := loadOf(t)
	if load == nil {
		return nil
	}
	err := s.store.Undo(t, s.input.vector(it.Undo), s.input.vector(it.Redo), false)
	if !errors.Is(err, txn.ErrUnmatched) {
		return err
	}
	if load.SuspectRollback == "" {
		cause := inDoubt("a rollback undid a change of space that is not the last")
		load.SuspectRollback = fmt.Sprintf("%s: table %s: %v", s.input.Where(it.Offset), tabledef.ObjectName(table, obj), cause)
	}
	return nil
}

// forgetUndoneLoad drops the Load when the blocks have gone with an undone change before them.
func (s *Sequencer) forgetUndoneLoad(t *txn.Txn) {
	if load := loadOf(t); load != nil && t.Size <= load.Start {
		t.Extras.Load = nil
		delete(s.loading, t)
	}
}

func (s *Sequencer) segmentKey(container uint16, dataObj uint32) orphanKey {
	key := s.lobKey(container, txn.LOBID{})
	key.DataObj = dataObj
	return key
}

// unowned reports, once for a run of blocks, a new segment that only a dictionary could explain.
func (s *Sequencer) unowned(it *op.Item) {
	if s.out != nil && it.SCN > s.startSCN && s.sysChanges.lastUnowned != it.DataObj {
		s.sysChanges.lastUnowned = it.DataObj
		s.out.Gap(change.Gap{Kind: change.GapRows, SCN: it.SCN, Table: tabledef.ObjectName(nil, it.DataObj), Reason: fmt.Sprintf(
			"%s: blocks were written outside any transaction, or not logged; without a dictionary a load cannot be told from a move or an index build",
			s.input.Where(it.Offset))})
	}
}

// newSegments deals with the rows in segments that a commit has given to captured tables.
func (s *Sequencer) newSegments(c *Commit, effects dict.Effects) error {
	t := c.Txn
	defer s.store.Close(t)
	if err := s.dropUncaptured(t); err != nil {
		return err
	}
	exchange, err := hasStatement(t, exchangesPartition)
	if err != nil {
		return err
	}
	for _, object := range effects.DataObjects {
		key, table := s.segmentKey(t.Container, object.DataObj), object.Segment.Table
		switch held := s.orphans[key]; {
		case object.Segment.Role != dict.RoleRows && object.Segment.Role != dict.RoleIndexRows:
		case (object.Exchanged || exchange) && c.SCN > s.startSCN:
			s.reportUnloggedRows(c, table, "a partition was exchanged, which replaces its rows without logging them")
		case held != nil && object.NewTable && table.Captured:
			if table.HasLocators {
				t.Flags |= txn.HasLOBs
			}
			if err := s.takeHeld(t, key, t.Use(txn.Ref{Table: table, Obj: object.Obj, Output: true})); err != nil {
				return err
			}
		case held != nil: // the rows were only moved
			delete(s.orphans, key)
			s.store.Release(held)
		}
	}
	return s.reportCascades(c, effects.LostSegments)
}

// dropUncaptured frees the held blocks of the segments that a commit has given to uncaptured tables.
func (s *Sequencer) dropUncaptured(t *txn.Txn) error {
	if len(s.orphans) == 0 || !t.Is(txn.ChangesDictionary) {
		return nil
	}
	// The rows up to a fault serve here, and the fault itself has been dealt with.
	rows, err := s.sysChanges.of(t)
	if storage := (*txn.StorageError)(nil); errors.As(err, &storage) {
		return err
	}
	for _, dataObj := range dict.HeapsGiven(rows) {
		key := s.segmentKey(t.Container, dataObj)
		if segment, _ := s.dict.DataObject(dataObj); segment.Table == nil && s.orphans[key] != nil {
			s.store.Release(s.orphans[key])
			delete(s.orphans, key)
		}
	}
	return nil
}
