package sequence

import (
	"errors"
	"fmt"
	"slices"

	"redoflow/internal/assemble"
	"redoflow/internal/change"
	"redoflow/internal/redo/op"
	"redoflow/internal/txn"
)

// end closes the transaction of a commit or rollback, and hands it to the Output if it is to be delivered.
func (s *Sequencer) end(it *op.Item) error {
	if it.Kind == op.KindRollback {
		return s.rollBack(it)
	}
	t, err := s.find(it, it.XID)
	if err != nil {
		return err
	}
	s.remove(t)
	if s.out == nil || s.policy.Inquiry.IsPast(it.SCN) {
		s.store.Release(t)
		return nil
	}
	if t.Undone != nil {
		if err := s.deliverUndone(t, it); err != nil {
			return err
		}
	}
	input := s.input
	s.commit = Commit{Txn: t, SCN: it.SCN, Time: input.Time, UTC: it.UTC, Sequence: input.Sequence, Thread: input.Thread}
	deliver, err := s.classifyCommit(&s.commit, it)
	if !deliver {
		s.group.Counts.SkippedCommits++
		s.store.Release(t)
		return err
	}
	s.group.Counts.Commits++
	if err := s.addInquired(&s.commit); err != nil {
		return err
	}
	return s.out.Commit(&s.commit)
}

// rollBack discards a transaction. Its begin is not needed for that, so no older log is read.
func (s *Sequencer) rollBack(it *op.Item) error {
	if it.Container == root {
		s.moveToRoot(it.XID)
	}
	xid := it.XID
	if t := s.open.get(slotOf(it.Container, xid)); t != nil && xid.Sequence == 0 { // the vector names only the slot
		xid = t.XID
	}
	t, err := s.findOrOpen(it, xid)
	if err != nil {
		return err
	}
	s.remove(t)
	defer s.store.Release(t)
	s.group.Counts.Rollbacks++
	if s.out == nil {
		return nil
	}
	if t.Undone != nil {
		if err := s.deliverUndone(t, it); err != nil {
			return err
		}
	}
	if !t.Is(txn.Begun) {
		s.out.RolledBack(t.Container, t.XID)
		return nil
	}
	// Oracle undoes every change before it marks a transaction as rolled back.
	standing, err := holdsCapturedRows(t)
	if standing {
		s.log.Warn("a transaction is marked as rolled back, though redo has not undone all its rows; they are left out",
			"xid", t.XID, "table", s.capturedTableOf(t), "at", s.input.Where(it.Offset))
	}
	return err
}

// holdsCapturedRows reports whether a closed transaction has a change to a row that would be delivered.
func holdsCapturedRows(t *txn.Txn) (bool, error) {
	return t.Has(func(entry *txn.Entry) bool { return entry.Kind == txn.KindRow && t.Refs[entry.Ref].Output })
}

// classifyCommit applies a commit to the dictionary, and reports whether it is to be delivered.
func (s *Sequencer) classifyCommit(c *Commit, it *op.Item) (bool, error) {
	t := c.Txn
	if extras := t.Extras; extras != nil {
		s.group.StopTableChanged = s.group.StopTableChanged || extras.Watched && c.SCN > s.startSCN
		if extras.Pending != nil && s.capturedTableOf(t) != "" {
			s.markFailed(t, it.Offset, s.capturedTableOf(t), assemble.ErrUnfinished)
		}
		if err := s.commitLoad(c); err != nil {
			return false, err
		}
	}
	s.tooLarge(t, it.Offset) // sets t.Fault, which is looked at below
	if s.policy.Inquiry.OnDictionary != nil {
		return false, s.reportDictionary(c, it)
	}
	if t.Is(txn.ChangesDictionary | txn.HasDDL) {
		if err := s.applyDictionary(c, it); err != nil {
			return false, err
		}
	}
	if s.policy.Inquiry.leavesOut(t) {
		return false, nil
	}
	s.reportUnreadableBeforeStart(c)
	gap := func(kind change.GapKind, reason string) {
		missed := change.Gap{Kind: kind, SCN: c.SCN, XID: t.XID, AnyTable: isPartlyUnread(t), Reason: reason}
		missed.AddTables(c.changedTables())
		if kind == change.GapIncomplete && s.healsIncomplete(t, missed) {
			missed.State = change.GapHealing
		}
		s.out.Gap(missed)
	}
	hasOutput := len(c.Tables) > 0 || slices.ContainsFunc(t.Refs, func(ref txn.Ref) bool { return ref.Output })
	if c.SCN > s.startSCN && t.Is(txn.OtherFilter) && t.Is(txn.Begun) && !s.skips(t) {
		gap(change.GapIncomplete, fmt.Sprintf("%s: the transaction was open when the filter changed, and the logs since its begin are gone, "+
			"so its earlier changes to a table that was added are missing; load that table again at the target", s.input.Where(it.Offset)))
	}
	if !hasOutput && t.Fault() == "" {
		if !t.Is(txn.Begun) && c.SCN > s.startSCN && s.mayBeOurs(t) {
			gap(change.GapIncomplete, fmt.Sprintf("%s: the transaction began before the oldest log, and may have changed a captured table there; %s",
				s.input.Where(it.Offset), s.earlierLogsRemedy()))
		}
		return false, nil
	}
	switch {
	case c.SCN <= s.startSCN && s.policy.RefuseEarly && !t.Is(txn.ChangesDictionary):
		return false, fmt.Errorf("%s: table %s: transaction %v commits at SCN %v, and the dictionary is newer: it is as of SCN %v\n"+
			"Use a dictionary from before the first log, or set the start SCN to %[5]v to leave out the earlier changes",
			s.input.Where(it.Offset), s.capturedTableOf(t), t.XID, c.SCN, s.startSCN)
	case c.SCN <= s.startSCN:
		if len(c.Tables) > 0 {
			s.out.EarlyDDL(c)
		}
	case s.skips(t):
		gap(change.GapSkipped, "the transaction is listed in skip-xid")
	case !t.Is(txn.Begun) && !s.policy.Incomplete:
		gap(change.GapIncomplete, fmt.Sprintf("%s: the transaction began before the oldest log, so it is left out; %s",
			s.input.Where(it.Offset), s.earlierLogsRemedy()))
	case s.policy.Heal != nil && s.policy.Heal.HasFailedBefore(t.XID, c.SCN):
		return s.healUndecodable(c)
	case t.Fault() != "":
		return false, s.fail(c.SCN, c.Undecodable(errors.New(t.Fault())))
	default:
		if !t.Is(txn.Begun) {
			gap(change.GapIncomplete, "the transaction began before the oldest log, so only its later changes are delivered")
		}
		return true, nil
	}
	return false, nil
}

func (s *Sequencer) earlierLogsRemedy() string {
	if s.policy.RefuseEarly { // the other commits in those logs are older than the dictionary
		return fmt.Sprintf("supply the earlier logs to get it, and set start-scn to %v", s.startSCN)
	}
	return "supply the earlier logs to get it"
}

// mayBeOurs reports whether a transaction can have changed the captured container.
func (s *Sequencer) mayBeOurs(t *txn.Txn) bool {
	return s.container == 0 || t.Container == s.container || t.Container == root && s.rootMayOwn()
}
