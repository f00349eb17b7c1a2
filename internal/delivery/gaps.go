package delivery

import (
	"fmt"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/change/lob"
	"redoflow/internal/oracle"
	"redoflow/internal/tabledef"
	"redoflow/internal/txn"
	"redoflow/internal/view"
)

// passGap records a gap that the target is not told of. It returns a *change.GapError instead if the
// run must stop before the gap.
// The gap lies in the stream among the messages whose c_scn is at.
func (w *worker) passGap(gap change.Gap, at oracle.SCN) error {
	// Targets that have later output are past the gap already, and a stop would only hold them there.
	passed := !w.opts.AnyTarget(func(t *Target) bool { return t.skip().SCN <= at })
	// A gap that comes with a state is being healed, or is a copy that the user has given up.
	if !passed && gap.State == "" && !w.isAccepted(gap) {
		return &change.GapError{Gap: gap}
	}
	w.recordGap(gap)
	return nil
}

func (w *worker) isAccepted(gap change.Gap) bool {
	policy := &w.opts.Policy
	skipped := gap.XID != (oracle.XID{}) && slices.Contains(policy.SkipXIDs, gap.XID)
	askedFor := gap.Kind == change.GapIncomplete && policy.Incomplete
	return policy.ReportGaps || policy.Accepts(gap) || skipped || askedFor
}

// recordGap has a gap logged, counted and saved once the job is delivered.
func (w *worker) recordGap(gap change.Gap) {
	if w.unit != nil && w.unit.RolledBack {
		return // The pages of LOBs that were rolled back are not kept, and their values are marked.
	}
	if n := len(w.job.gaps); n == 0 || !w.job.gaps[n-1].Equal(gap) { // several targets can meet the same one
		w.job.gaps = append(w.job.gaps, gap)
	}
}

// newGap returns a gap in the transaction that is being encoded.
func (w *worker) newGap(kind change.GapKind, table, reason string) change.Gap {
	return change.Gap{Kind: kind, SCN: w.tx.CommitSCN, XID: w.tx.XID, Table: table, Reason: reason}
}

// passViewGap is passGap for a change to rows of which a target's view will not tell.
func (w *worker) passViewGap(untold view.Untold) error {
	gap := w.newGap(change.GapRows, untold.Table, untold.Reason)
	if w.healsUntold(untold, gap) {
		gap.State = change.GapHealing
	}
	if untold.Declined {
		w.recordGap(gap)
		return nil
	}
	return w.passGap(gap, w.unit.streamSCN)
}

// passTableGaps passes the gaps of the tables that a transaction moves into or out of a target's filter.
func (w *worker) passTableGaps(u *unit) error {
	if len(u.Tables) == 0 {
		return nil
	}
	hasStatement := func(obj uint32) bool {
		return slices.ContainsFunc(u.Txn.Refs, func(ref txn.Ref) bool { return ref.Statement && ref.Table != nil && ref.Table.Obj == obj })
	}
	for _, lane := range w.lanes {
		for _, untold := range lane.changes.Untold(hasStatement) {
			if err := w.passViewGap(untold); err != nil {
				return err
			}
		}
	}
	return nil
}

// StaleLOB implements assemble.Handler.
func (w *worker) StaleLOB(stale lob.Stale) {
	ref := &w.unit.Txn.Refs[stale.Ref]
	reason := fmt.Sprintf("LOB %x was written in place, and redo does not say which row has it; load the table again at the target", stale.ID)
	gap := w.newGap(change.GapStaleLOB, tabledef.ObjectName(ref.Table, ref.Obj), reason)
	if !w.opts.Policy.Accepts(gap) && w.healRow(w.unit.Txn.ContainerIndex, ref.Table, oracle.RowID{}) {
		gap.State = change.GapHealing
	}
	err := w.passGap(gap, w.unit.streamSCN)
	if w.staleLOBError == nil {
		w.staleLOBError = err
	}
}

// reportUnavailable has a row with such a value read again if that can be done, and reports the first of
// a run of them. Each is marked in its message.
func (w *worker) reportUnavailable(container int, definition *tabledef.Table, row *change.Event) {
	i := slices.IndexFunc(row.Cells, func(c change.Cell) bool {
		return c.New == change.Unavailable && row.Table.Columns[c.Column].Promised()
	})
	if i < 0 || row.Copied {
		return
	}
	healing := w.healRow(container, definition, row.RowID)
	row.WhileCopying = healing // targets take it as the promise of a whole row to come
	if w.lastUnavailable == definition {
		return
	}
	w.lastUnavailable = definition
	cell := &row.Cells[i]
	reason := fmt.Sprintf("column %s of row %v is marked as unavailable: %s", row.Table.Columns[cell.Column].Name, row.RowID, cell.After)
	gap := w.newGap(change.GapValue, row.Table.FullName(), reason)
	if healing {
		gap.State = change.GapHealing
	}
	w.recordGap(gap)
}

func (w *writer) reportGaps(gaps []change.Gap) {
	for _, gap := range gaps {
		message := "gap: " + gap.Reason
		if gap.State == change.GapHealing {
			message = "gap, to be healed by reading the table: " + gap.Cause()
		}
		if w.opts.Metrics.CountGap(string(gap.Kind), gap.Identity()) {
			w.opts.Log.Warn(message, "kind", gap.Kind, "table", gap.Scope(), "xid", gap.XID, "scn", gap.SCN)
		}
		if w.opts.OnGap != nil {
			w.opts.OnGap(gap)
		}
	}
	w.gapCount += uint64(len(gaps))
	w.gaps = latestGaps(append(w.gaps, gaps...))
}
