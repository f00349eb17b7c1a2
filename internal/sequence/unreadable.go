package sequence

import (
	"cmp"
	"fmt"
	"slices"

	"redoflow/internal/assemble"
	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/redo/op"
	"redoflow/internal/tabledef"
	"redoflow/internal/txn"
)

// This file deals with changes that cannot even be put in their transactions, such as a NOLOGGING load.

// unreadableRun is a series of such changes to one segment, for which one gap stands.
type unreadableRun struct {
	dataObj, sequence uint32
	healing           bool
	latest            oracle.Clock
}

// continues reports whether a change belongs to a run. After a pause it is of another statement, which
// the user's acceptance of the first must not cover.
func (r unreadableRun) continues(earlier unreadableRun) bool {
	const longestPauseSeconds = 30
	same := r.dataObj == earlier.dataObj && r.sequence == earlier.sequence && r.healing == earlier.healing
	return same && r.latest <= earlier.latest+longestPauseSeconds
}

// unreadable reports the gap of such a change. isLoad says that it only adds rows, which can be read from the table.
func (s *Sequencer) unreadable(it *op.Item, cause error, isLoad bool) error {
	segment, _ := s.dict.DataObject(it.DataObj)
	if segment.Table == nil && !s.policy.Schemaless {
		return nil
	}
	describe := func() error {
		return fmt.Errorf("%s: %w", s.input.Where(it.Offset), &assemble.Error{Object: tabledef.ObjectName(segment.Table, it.DataObj), Err: cause})
	}
	if it.SCN <= s.startSCN {
		s.noteUnreadable(it, isLoad, describe)
		return nil
	}
	healing := isLoad && s.heals(change.GapUndecodable, it.SCN, segment.Table, it.DataObj)
	earlier := s.lastUnreadable
	s.lastUnreadable = unreadableRun{it.DataObj, s.input.Sequence, healing, s.input.Time}
	if s.lastUnreadable.continues(earlier) {
		return nil
	}
	if !healing {
		return s.fail(it.SCN, &Undecodable{Err: describe()})
	}
	gap := (&Undecodable{Err: describe()}).Gap(it.SCN)
	gap.State = change.GapHealing
	s.out.Gap(gap)
	return nil
}

// noteUnreadable remembers a segment's last such change before the start point. It may be of any transaction
// that was open then, and is missing if that one commits after the start.
func (s *Sequencer) noteUnreadable(it *op.Item, isLoad bool, describe func() error) {
	key := orphanKey{s.container, txn.OrphanBlocks{DataObj: it.DataObj, Unreadable: true, OfLoad: isLoad}}
	note := s.orphans[key]
	if note == nil {
		note = s.newTxn(key.container, oracle.XID{}, it.SCN)
		note.EnsureExtras().Orphans, note.Extras.Fault = &key.OrphanBlocks, describe().Error()
		s.orphans[key] = note
	}
	note.SCN = it.SCN
}

// reportUnreadableBeforeStart reports a gap for each noted change that a transaction may have made.
func (s *Sequencer) reportUnreadableBeforeStart(c *Commit) {
	if c.Txn.SCN > s.startSCN || c.SCN <= s.startSCN {
		return
	}
	var notes []*txn.Txn
	for key, note := range s.orphans {
		if key.Unreadable && c.Txn.SCN <= note.SCN {
			notes = append(notes, note)
		}
	}
	slices.SortFunc(notes, func(a, b *txn.Txn) int { return cmp.Or(cmp.Compare(a.SCN, b.SCN), cmp.Compare(a.Fault(), b.Fault())) })
	for _, note := range notes {
		blocks := note.Extras.Orphans
		segment, _ := s.dict.DataObject(blocks.DataObj)
		// DDL that replaces a segment has waited for the transactions that changed it.
		if segment.Table == nil && !s.policy.Schemaless {
			continue
		}
		gap := change.Gap{
			Kind: change.GapUndecodable, SCN: c.SCN, Table: tabledef.ObjectName(segment.Table, blocks.DataObj),
			Reason: fmt.Sprintf("transaction %v commits after the start, and may have made this change before it: %s", c.Txn.XID, note.Fault()),
		}
		if blocks.OfLoad && s.heals(gap.Kind, c.SCN, segment.Table, blocks.DataObj) {
			gap.State = change.GapHealing
		}
		s.out.Gap(gap)
	}
}
