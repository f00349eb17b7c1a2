package snapshot

import (
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/oracle"
	"redoflow/internal/tabledef"
	"redoflow/internal/txn"
)

// This file turns gaps into copies. It implements sequence.Healer.

// maxRestarts is how often undecodable transactions may make one copy begin again. Past that, the table's
// redo is of a kind that cannot be read, and no copy would ever end.
const maxRestarts = 3

// loss is what a gap has done to one table.
type loss struct {
	table
	// addedTo are the segments that have gained rows, if that is all. Otherwise any row may have changed or gone.
	addedTo []uint32
	// created says that the table has been created with its rows, so that no target has any.
	created bool
}

// scopeFor returns what a target must be sent to make good a loss, and reports whether it can take that.
func (c *Copier) scopeFor(l loss, target int) (scope, bool) {
	r := c.recipient(l.table, target)
	untouched := r != nil && !slices.ContainsFunc(l.addedTo, func(segment uint32) bool { return !isUntouched(r.Ranges, segment) })
	if l.addedTo != nil && (len(l.seenBy(target).Key) > 0 || untouched) {
		return scope{Segments: l.addedTo}, true
	}
	if l.created || r != nil && r.FromEmpty && len(r.Held) == 0 {
		return scope{}, true
	}
	return scope{Empty: true}, l.canEmpty(target)
}

// heal begins the copies that make good some losses. It does nothing unless every target can take them.
func (c *Copier) heal(losses []loss, note func(*checkpoint.Copy)) bool {
	for _, l := range losses {
		for _, target := range l.takers() {
			if _, possible := c.scopeFor(l, target); !possible {
				return false
			}
		}
	}
	c.followDictionaries(false)
	for _, l := range losses {
		edited := c.edit(l.table, checkpoint.CopyOfGap)
		for _, target := range l.takers() {
			part, _ := c.scopeFor(l, target)
			c.add(l.table, edited, target, part)
		}
		if note != nil {
			note(edited)
		}
		c.keep(l.table, edited, true)
	}
	return true
}

// HealTable copies a table, or the segment that a load has added rows to.
func (c *Copier) HealTable(container int, definition *tabledef.Table, addedTo uint32, scn oracle.SCN) bool {
	t, captured := c.tableOf(container, definition)
	if !captured {
		return false
	}
	if addedTo == 0 {
		return c.heal([]loss{{table: t}}, nil)
	}
	// Nothing says which transaction a load that is not logged belongs to.
	return c.heal([]loss{{table: t, addedTo: []uint32{addedTo}}}, func(edited *checkpoint.Copy) { edited.WaitsFor = scn })
}

// HealContainer copies every table of a container. It does not throw away a load that the user has made,
// which one restored log may save.
func (c *Copier) HealContainer(container int) bool {
	if !c.opts.FillsTargets && c.opts.From.Skipped == 0 {
		return false
	}
	var losses []loss
	c.eachTable(func(t table) {
		if t.index == container {
			losses = append(losses, loss{table: t})
		}
	})
	return c.heal(losses, nil)
}

// healSkippedLogs copies every table after redo has been skipped, and reports whether it will.
func (c *Copier) healSkippedLogs() bool {
	var losses []loss
	c.eachTable(func(t table) { losses = append(losses, loss{table: t}) })
	return c.opts.Heal && c.heal(losses, nil)
}

// HealsRows reports whether rows of a table that were sent without some value will be read again. That
// needs a key at every target. Any goroutine may call it.
func (c *Copier) HealsRows(container int, definition *tabledef.Table) bool {
	t, captured := c.tableOf(container, definition)
	if !c.opts.Heal || !captured {
		return false
	}
	for target := range t.Views {
		if seen := t.seenBy(target); seen.Captured && len(seen.Key) == 0 {
			return false
		}
	}
	return true
}

// beginStale has the targets with a key sent some rows of a table again.
func (c *Copier) beginStale(t table, stale []checkpoint.StaleRow) {
	var part scope
	for _, row := range stale {
		part.Rows = append(part.Rows, row.RowID) // one of no segment stands for the whole table
	}
	old, edited := c.copies[t.id()], c.edit(t, checkpoint.CopyOfGap)
	onlyRows := old != nil && old.Reason == edited.Reason
	for _, target := range t.takers() {
		if len(t.seenBy(target).Key) > 0 {
			c.add(t, edited, target, part)
			name := c.opts.Targets[target]
			onlyRows = onlyRows && recipientOf(old, name) != nil && len(recipientOf(edited, name).Rows) > 0
		}
	}
	c.keep(t, edited, !onlyRows)
	if onlyRows {
		c.pool.addRows(t.id(), part.Rows)
	}
}

// NoteUndecodable is called after a run has stopped at a transaction that cannot be decoded. It reports
// whether another run from the checkpoint will try to heal it. Workers find such a transaction after later
// ones are on their way, so only that run can mark the later changes as those of a table being copied.
func (c *Copier) NoteUndecodable(xid oracle.XID, scn oracle.SCN, reason string) (bool, error) {
	if !c.opts.Heal || c.journal.undecodable(xid, scn) != nil {
		return false, nil
	}
	return true, c.journal.addUndecodable(undecodable{XID: xid, SCN: scn, Reason: reason})
}

// HasFailedBefore reports whether NoteUndecodable has been told of a commit.
func (c *Copier) HasFailedBefore(xid oracle.XID, scn oracle.SCN) bool {
	return c.Busy() && c.journal.undecodable(xid, scn) != nil
}

// HealTransaction copies the tables whose rows an undecodable transaction changes, and adds their gaps.
func (c *Copier) HealTransaction(t *txn.Txn, scn oracle.SCN) (bool, error) {
	noted := c.journal.undecodable(t.XID, scn)
	losses, err := c.lossesOf(t)
	if err != nil {
		return false, err
	}
	hopeless := slices.ContainsFunc(losses, func(l loss) bool {
		lacksWallet := l.definition.HasEncrypted && c.opts.SpoolKey == nil
		return lacksWallet || c.copies[l.id()] != nil && c.copies[l.id()].Restarts >= maxRestarts && l.addedTo == nil
	})
	if hopeless || len(losses) == 0 || !c.heal(losses, func(edited *checkpoint.Copy) { edited.Restarts++ }) {
		return false, nil
	}
	for _, l := range losses {
		c.stream.AddGap(change.Gap{
			Kind: change.GapUndecodable, SCN: scn, XID: t.XID, Table: l.name(), Reason: noted.Reason, State: change.GapHealing,
		})
	}
	return true, nil
}

// lossesOf returns what leaving out a transaction does to each of its tables. A direct-path load only adds rows.
func (c *Copier) lossesOf(t *txn.Txn) (losses []loss, err error) {
	const commandCreateTable = 1
	onlyLoads := t.Fault() == "" // with a fault, some of its changes may not have been kept
	err = t.Each(func(e *txn.Entry) { onlyLoads = onlyLoads && e.Kind == txn.KindBlock })
	for _, ref := range t.Refs {
		if !ref.Output || ref.Table == nil || ref.Statement {
			continue
		}
		now, captured := c.find(change.TableID{Container: c.opts.Containers[t.ContainerIndex].Database.Container, Obj: ref.Table.Obj})
		if !captured {
			continue
		}
		i := slices.IndexFunc(losses, func(l loss) bool { return l.definition == now.definition })
		if i < 0 {
			i = len(losses)
			creates := func(other txn.Ref) bool { return other.Command == commandCreateTable && other.Obj == ref.Table.Obj }
			losses = append(losses, loss{table: now, created: slices.ContainsFunc(t.Refs, creates)})
		}
		for _, segment := range segmentsOf(now) {
			if _, obj := now.Dictionary.DataObject(segment); onlyLoads && obj == ref.Obj {
				losses[i].addedTo = append(losses[i].addedTo, segment)
				slices.Sort(losses[i].addedTo)
			}
		}
	}
	return losses, err
}

// Complete is called by the writer when it comes to a checkpoint. It adds the stale rows, and brings the
// state of the gaps so far up to date.
func (c *Copier) Complete(at *checkpoint.Checkpoint, gaps []change.Gap) {
	copies := &at.Copies
	copies.Stale = c.inbox.staleRows()
	for i := range gaps {
		gap := &gaps[i]
		if c.healsSkip && gap.Kind == change.GapLogs && gap.SCN == at.Skipped && gap.State == "" {
			gap.State = change.GapHealing
		}
		cancelled := slices.ContainsFunc(copies.Cancelled, gap.Affects)
		switch {
		case gap.State != change.GapHealing:
		case cancelled:
			gap.State = change.GapOpen
		case !copies.IsHealing(*gap):
			gap.State = change.GapHealed
		}
	}
}
