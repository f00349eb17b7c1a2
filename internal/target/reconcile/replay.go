package reconcile

import (
	"cmp"
	"maps"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/target"
)

// Replay follows a start's definitions through the DDL that a target has had already, as it has after a crash.
// At its end, all tables can be compared. A nil Replay has nothing to wait for.
type Replay struct {
	start  Start
	tables map[change.TableID]*change.Table
	// until is the SCN of the newest definition that the target has stored.
	until oracle.SCN
}

// NewReplay returns a Replay up to an SCN, or nil if that is 0.
func NewReplay(start Start, tables []*change.Table, until oracle.SCN) *Replay {
	if until == 0 {
		return nil
	}
	r := &Replay{start: start, tables: map[change.TableID]*change.Table{}, until: until}
	for _, table := range tables {
		r.tables[table.ID()] = table
	}
	return r
}

// Follow takes in what a transaction does to the definitions.
func (r *Replay) Follow(scn oracle.SCN, redefined []change.Redefinition) {
	if r == nil || len(redefined) == 0 {
		return
	}
	for _, each := range redefined {
		if each.Old != nil {
			delete(r.tables, each.Old.ID())
		}
	}
	for _, each := range redefined {
		if each.New != nil {
			r.tables[each.New.ID()] = each.New
		}
	}
	r.start.replayed = scn
}

// IsOver reports whether the definitions have caught up with the target's, if all commits below an SCN have come.
func (r *Replay) IsOver(scn oracle.SCN) bool {
	return r != nil && (scn > r.until || r.start.replayed >= r.until)
}

// End returns the start and the tables as they are now. No table of the target's is ahead of them.
func (r *Replay) End() (Start, []*change.Table) {
	start := r.start
	start.replayed = max(start.replayed, r.until)
	start.Uncopied, start.IsFirst = nil, false
	byName := func(a, b *change.Table) int { return cmp.Compare(a.FullName(), b.FullName()) }
	return start, slices.SortedFunc(maps.Values(r.tables), byName)
}

// RestartForCopy returns the error of a target that has found a table to copy at the end of a Replay. Only a start
// can ask for the copy.
func RestartForCopy() error { return &target.Rewind{Reason: "a table must be copied again"} }
