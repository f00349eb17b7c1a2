package sequence

import (
	"errors"

	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/redo/op"
	"redoflow/internal/tabledef"
	"redoflow/internal/txn"
)

// Healer reads rows from their tables where redo does not give them. Its Heal methods take the index of
// a container, and report whether the rows will be read.
type Healer interface {
	// HealTable is offered a gap in one table. addedTo is the segment of a gap that only adds rows, or 0.
	HealTable(container int, table *tabledef.Table, addedTo uint32, scn oracle.SCN) bool
	// HealContainer is offered a gap that may be in any table.
	HealContainer(container int) bool
	// HasFailedBefore reports whether an earlier run has found that a commit cannot be decoded.
	// HealTransaction is offered the rows of such a commit, and reports their gaps.
	HasFailedBefore(xid oracle.XID, scn oracle.SCN) bool
	HealTransaction(t *txn.Txn, scn oracle.SCN) (bool, error)
}

// heals reports whether the rows of a gap in a table will be read again. addedTo is the segment of a gap
// that only adds rows, or 0.
func (s *Sequencer) heals(kind change.GapKind, scn oracle.SCN, table *tabledef.Table, addedTo uint32) bool {
	if s.policy.Heal == nil || s.out == nil || table == nil || scn <= s.startSCN {
		return false
	}
	return !s.policy.Accepts(change.Gap{Kind: kind, SCN: scn, Table: table.FullName()}) && s.policy.Heal.HealTable(s.index, table, addedTo, scn)
}

// healsIncomplete reports whether every table will be read again for a transaction that was not read whole.
func (s *Sequencer) healsIncomplete(t *txn.Txn, gap change.Gap) bool {
	accepted := s.policy.Incomplete || s.skips(t) || s.policy.Accepts(gap)
	return s.policy.Heal != nil && !accepted && s.policy.Heal.HealContainer(s.index)
}

// healUndecodable has the tables of a transaction read in place of its rows, and reports whether it is to be
// delivered. Its DDL still is. If its rows cannot be healed, it fails as it did before.
func (s *Sequencer) healUndecodable(c *Commit) (deliver bool, err error) {
	t := c.Txn
	healing, err := s.policy.Heal.HealTransaction(t, c.SCN)
	switch {
	case err != nil:
		return false, err
	case !healing && t.Fault() != "":
		return false, s.fail(c.SCN, c.Undecodable(errors.New(t.Fault())))
	case !healing:
		return true, nil
	}
	t.Flags &^= txn.HasLOBs
	for i := range t.Refs {
		ref := &t.Refs[i]
		ref.Output = ref.Output && (ref.Statement || ref.Table != nil && ref.Table.System)
	}
	return t.Is(txn.HasDDL | txn.ChangesDictionary), nil
}

// Ending returns the open transactions that a commit is about to end. It returns nil if one is not known
// whole, since older logs may then add changes to any table.
func (g *Group) Ending(it *op.Item) []*txn.Txn {
	ending := []*txn.Txn{}
	for _, s := range g.sequencers {
		if s.isForeign(it) {
			continue
		}
		t := s.open.get(slotOf(it.Container, it.XID))
		if t == nil || !t.Is(txn.Begun) {
			return nil
		}
		ending = append(ending, t)
	}
	return ending
}

// OldestOpen returns the SCN at which the oldest open transaction of the container with an index began,
// or oracle.NoSCN.
func (g *Group) OldestOpen(container int) oracle.SCN {
	oldest := oracle.NoSCN
	for _, t := range g.sequencers[container].open.all {
		oldest = min(oldest, t.SCN)
	}
	return oldest
}
