// Package reconcile has what the targets that hold rows share at the start of a pipeline. Such a target stores
// the definition of each table, and compares it with the one that the pipeline starts with. The two differ
// after a change of the configuration, and after DDL that the target was not sent.
//
// What needs no rows from the source, the target does at once. A table whose rows cannot be made right in
// that way is stale: it is copied again, or the run stops.
package reconcile

import (
	"fmt"

	"redoflow/internal/change"
	"redoflow/internal/filter"
	"redoflow/internal/oracle"
)

// Target is a target.Target that holds rows.
type Target interface {
	// SetStart is called before each Prepare.
	SetStart(Start)
	// Outcome says what the last Prepare has decided about stale tables.
	Outcome() Outcome
}

// Outcome is what becomes of the stale tables.
type Outcome struct {
	// Copies are to be truncated at the target and copied again. A table is listed at each start until a
	// TRUNCATE with BeginsCopy has come.
	Copies []change.TableID
	// Gaps are those that stay stale, as the user has allowed.
	Gaps []change.Gap
}

// Start describes the checkpoint from which a pipeline starts, and what the run may do about stale tables.
// The zero Start allows nothing.
type Start struct {
	// SCN is as far as the checkpoint has read.
	SCN oracle.SCN
	// Containers are by their numbers.
	Containers map[uint16]Container
	// IsFirst says that the state folder has no checkpoint yet.
	IsFirst bool
	// Skipped says that the checkpoint has just gone past redo.
	Skipped bool
	// Uncopied are the tables that the run is about to copy as new to the target.
	Uncopied map[change.TableID]bool
	// Requested are those for which a 'redoflow snapshot --truncate' waits.
	Requested map[change.TableID]bool

	// CanCopy says that there is a connection. Heals and CopiesNewTables say when it is used unasked.
	CanCopy, Heals, CopiesNewTables bool
	AcceptedGaps                    []change.Acceptance
	ReportGaps                      bool

	// replayed is the SCN up to which a Replay has followed the definitions.
	replayed oracle.SCN
}

// Container is what a Start knows of one container.
type Container struct {
	// DefinedAt is the SCN up to which its definitions have all DDL.
	DefinedAt oracle.SCN
	// Selects reports whether the target's filter takes a table of that name.
	Selects func(owner, name string) bool
}

// DefinedAt returns the SCN up to which the start's definition of a table has all DDL. A target that has
// followed later DDL is ahead of it, and can compare that table only after a Replay.
func (s *Start) DefinedAt(id change.TableID) oracle.SCN {
	return max(s.Containers[id.Container].DefinedAt, s.replayed)
}

// Selects reports whether the filter would take a table. If the start lacks such a table, it was dropped or renamed.
func (s *Start) Selects(id change.TableID, owner, name string) bool {
	container, known := s.Containers[id.Container]
	return known && container.Selects(owner, name)
}

// OtherCaptureError refuses a first start at a target that keeps a table which the filter does not take. That is
// the sign of a second capture under one name. The two would share a position, and each miss changes.
func OtherCaptureError(table, ownPlace string) error {
	return fmt.Errorf("the state folder is new, and the target is kept by a capture of this name that takes %s, "+
		"which this one does not\nIf this is a second capture, give its target %s. "+
		"If it has lost its state, run it with its former tables first", table, ownPlace)
}

// Cause is why a table is stale.
type Cause uint8

// The causes.
const (
	// Outdated is a change of definition that needs values which the target has never had.
	Outdated Cause = iota
	// Returned is a table that was out of the filter.
	Returned
	// Lost is a table or file that someone has removed. It is not copied unasked, since they may bring it back.
	Lost
	// Diverged is a table that a condition has kept different on purpose. It is not copied unasked, since that would
	// remove the rows which only the target has.
	Diverged
	// Awaited is a table whose copy an earlier start has decided on.
	Awaited
)

// Stale is a table whose rows at the target are wrong.
type Stale struct {
	Cause  Cause
	Reason string
	// Remedy, if there is one besides a copy, begins a sentence.
	Remedy string
}

// AwaitedCopy returns the Stale of a table whose copy has not begun.
func AwaitedCopy() *Stale {
	return &Stale{Cause: Awaited,
		Reason: "its rows at the target are out of date, and the copy that was to replace them has not begun"}
}

// ReturnedTable returns the Stale of a table that is back in the filter.
func ReturnedTable() *Stale {
	return &Stale{Cause: Returned, Remedy: "Take it out of the filter again",
		Reason: "it is back in the filter, and the target lacks its changes meanwhile"}
}

// ReplacedTable returns the Stale of a table that has taken the name of another, unseen.
func ReplacedTable() *Stale {
	return &Stale{Reason: "it has replaced another table of that name in redo that was not read, and the target has that one's rows"}
}

// ShownColumn returns the Stale of a table with a column that is no longer hidden.
func ShownColumn(name string) *Stale {
	return &Stale{Remedy: "Hide the column again",
		Reason: "column " + name + " is no longer masked or dropped, and the rows at the target lack its values"}
}

// LiftedCondition returns the Stale of a table that was fed under a condition which it no longer has, or else nil.
func LiftedCondition(old, now string) *Stale {
	if !filter.IsLifted(old, now) {
		return nil
	}
	return &Stale{Cause: Diverged, Remedy: "Give it that condition again",
		Reason: "its condition " + old + " has been removed or changed, and the target lacks the changes that it left out"}
}

// DoubtfulRename returns the Stale of a table that has lost one column and gained another, unseen.
func DoubtfulRename(lost, gained, remedy string) *Stale {
	return &Stale{Remedy: remedy, Reason: fmt.Sprintf(
		"it has lost column %s and gained %s in redo that was not read, which may or may not be a rename", lost, gained)}
}

// Decide adds a stale table to an Outcome, and reports whether it will be copied. If the run must stop instead, it
// returns a *change.GapError.
func (s *Start) Decide(table *change.Table, stale *Stale, outcome *Outcome) (copies bool, err error) {
	gap := change.Gap{Kind: change.GapRows, SCN: s.SCN, Table: table.FullName(), Reason: stale.Reason}
	isAccepted := gap.IsAcceptedBy(s.AcceptedGaps)
	switch {
	case s.CanCopy && (s.Requested[table.ID()] || !isAccepted && s.copiesUnasked(stale.Cause)):
		outcome.Copies = append(outcome.Copies, table.ID())
		return true, nil
	case isAccepted || s.ReportGaps:
		outcome.Gaps = append(outcome.Gaps, gap)
		return false, nil
	}
	gap.Reason += "\n" + s.remedy(table, stale)
	return false, &change.GapError{Gap: gap}
}

func (s *Start) copiesUnasked(cause Cause) bool {
	switch cause {
	case Awaited:
		return true
	case Lost, Diverged:
		return false
	case Returned:
		return s.Heals || s.CopiesNewTables
	}
	return s.Heals
}

func (s *Start) remedy(table *change.Table, stale *Stale) string {
	remedy := fmt.Sprintf("To copy the table again, run 'redoflow snapshot --truncate %s', and start again.", table.FullName())
	if !s.CanCopy {
		remedy = "To copy the table again, the source needs a connection to the database."
	}
	if stale.Remedy == "" {
		return remedy
	}
	return stale.Remedy + ". " + remedy
}
