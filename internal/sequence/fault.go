package sequence

import (
	"errors"
	"fmt"
	"slices"

	"redoflow/internal/assemble"
	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/redo/op"
	"redoflow/internal/tabledef"
	"redoflow/internal/txn"
)

var errEncrypted = errors.New("it lies in an encrypted tablespace, whose redo cannot be read; move it to another tablespace, or leave it out of the filter")

// Undecodable is a committed change to a captured table that cannot be delivered.
type Undecodable struct {
	XID oracle.XID // zero if the change names no transaction
	Err error
	// SCN is that of the transaction's commit, if it has one.
	SCN oracle.SCN
	// Tables are the captured tables that the transaction changed. AnyTable says that it may have changed others.
	Tables   []string
	AnyTable bool
}

// Undecodable returns the error for a fault that keeps the whole of a commit from being delivered.
func (c *Commit) Undecodable(err error) *Undecodable {
	return &Undecodable{XID: c.Txn.XID, SCN: c.SCN, Err: err, Tables: c.changedTables(), AnyTable: isPartlyUnread(c.Txn)}
}

// changedTables names the captured tables whose rows or definitions a commit changes.
func (c *Commit) changedTables() []string {
	names := tablesOf(c.Txn)
	for _, changed := range c.Tables {
		for _, table := range []*tabledef.Table{changed.Old, changed.New} {
			if table != nil && !slices.Contains(names, table.FullName()) {
				names = append(names, table.FullName())
			}
		}
	}
	return names
}

// tablesOf names the captured tables that t has changed, in the order of their first changes.
func tablesOf(t *txn.Txn) (names []string) {
	seen := map[string]bool{} // each partition has a Ref
	for _, ref := range t.Refs {
		ofOtherObject := ref.Statement && (ref.Table == nil || !ref.Table.Captured)
		if !ref.Output || ofOtherObject {
			continue
		}
		if name := tabledef.ObjectName(ref.Table, ref.Obj); !seen[name] {
			seen[name] = true
			names = append(names, name)
		}
	}
	return names
}

// isPartlyUnread reports whether t can have changed a captured table in redo that was not read for it.
func isPartlyUnread(t *txn.Txn) bool { return !t.Is(txn.Begun) || t.Is(txn.OtherFilter) }

// Accepts reports whether AcceptedGaps cover a gap. An undecodable transaction is left to SkipXIDs.
func (p *Policy) Accepts(gap change.Gap) bool {
	if gap.Kind == change.GapUndecodable && gap.XID != (oracle.XID{}) {
		return false
	}
	return gap.IsAcceptedBy(p.AcceptedGaps)
}

func (u *Undecodable) Error() string {
	return fmt.Sprintf("%v\nNothing of transaction %v was sent. "+
		`To go on without it, and have it reported as a gap in %s, add "%[2]v" to skip-xid or set "on-gap": "report".`+
		"\n'redoflow inspect --redact --xid %[2]v LOGS' makes an extract without row data for a bug report.",
		u.Err, u.XID, u.Gap(0).Scope())
}

func (u *Undecodable) Unwrap() error { return u.Err }

// Gap returns what is reported when the run goes on.
func (u *Undecodable) Gap(scn oracle.SCN) change.Gap {
	gap := change.Gap{Kind: change.GapUndecodable, SCN: scn, XID: u.XID, AnyTable: u.AnyTable, Reason: u.Err.Error()}
	if located, ok := errors.AsType[*assemble.Error](u.Err); ok {
		gap.Table = located.Object
	}
	gap.AddTables(u.Tables)
	return gap
}

// fail stops the run, or reports a gap if the user chose that. Before the start point it does neither.
func (s *Sequencer) fail(scn oracle.SCN, u *Undecodable) error {
	if s.out == nil || scn <= s.startSCN || s.policy.Inquiry.IsPast(scn) {
		return nil
	}
	// A change that names no transaction is a gap like any other, which the user can accept.
	if !s.policy.ReportGaps && u.XID != (oracle.XID{}) {
		return u
	}
	s.out.Gap(u.Gap(scn))
	return nil
}

// markFailed notes why a transaction cannot be delivered. It may yet be rolled back.
func (s *Sequencer) markFailed(t *txn.Txn, offset int64, object string, err error) {
	if extras := t.EnsureExtras(); extras.Fault == "" {
		extras.Fault = fmt.Sprintf("%s: table %s: %v", s.input.Where(offset), object, err)
	}
}

// markFailedAt is markFailed for a change to an object, of which t may have kept nothing.
func (s *Sequencer) markFailedAt(t *txn.Txn, it *op.Item, table *tabledef.Table, err error) {
	if s.policy.Schemaless || table != nil && table.Captured {
		t.Use(txn.Ref{Table: table, Obj: it.Obj, Output: true}) // so that the gap names it
	}
	s.markFailed(t, it.Offset, tabledef.ObjectName(table, it.Obj), err)
}

// capturedTableOf names a captured table that t has changed, or returns "".
func (s *Sequencer) capturedTableOf(t *txn.Txn) string {
	if i := slices.IndexFunc(t.Refs, func(ref txn.Ref) bool { return ref.Output }); i >= 0 {
		return tabledef.ObjectName(t.Refs[i].Table, t.Refs[i].Obj)
	}
	return ""
}

func (s *Sequencer) skips(t *txn.Txn) bool { return slices.Contains(s.policy.SkipXIDs, t.XID) }
