package change

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"redoflow/internal/oracle"
)

// GapKind says why something was not delivered.
type GapKind string

// The kinds of gap.
const (
	// GapUndecodable is a whole transaction left out, because the user chose to go on past errors.
	GapUndecodable GapKind = "undecodable"
	// GapSkipped is a transaction that the user named in skip-xid.
	GapSkipped GapKind = "skipped"
	// GapIncomplete is a transaction that began before the oldest log.
	GapIncomplete GapKind = "incomplete-transaction"
	// GapValue is a value that was delivered as unavailable.
	GapValue GapKind = "value-unavailable"
	// GapStaleLOB is a LOB that changed with no change to its row.
	GapStaleLOB GapKind = "lob-changed"
	// GapRows is rows that entered or left a table without being logged as rows.
	GapRows GapKind = "rows-not-logged"
	// GapLogs is a range of redo that the user chose to go past.
	GapLogs GapKind = "logs-skipped"
	// GapOrder is commits of a redo thread that were delivered after later ones of another thread.
	GapOrder GapKind = "out-of-order"
)

// Gap is a change to captured tables that was not delivered.
type Gap struct {
	Kind GapKind    `json:"kind"`
	SCN  oracle.SCN `json:"scn"`
	XID  oracle.XID `json:"xid,omitzero"`
	// Table is the one that Reason is about, and OtherTables are the rest that lack a change.
	Table       string   `json:"table,omitempty"`
	OtherTables []string `json:"other-tables,omitempty"`
	// AnyTable says that some of the redo was not read, so that tables which are not named can lack a change too.
	AnyTable bool   `json:"any-table,omitempty"`
	Reason   string `json:"reason"`
	// State is empty in a gap that is open.
	State GapState `json:"state,omitempty"`
}

// AddTables names more tables that lack a change.
func (g *Gap) AddTables(names []string) {
	for _, name := range names {
		if g.Table == "" {
			g.Table = name
		} else if name != g.Table && !slices.Contains(g.OtherTables, name) {
			g.OtherTables = append(g.OtherTables, name)
		}
	}
}

// Tables returns the tables that are known to lack a change.
func (g Gap) Tables() []string {
	if g.Table == "" {
		return nil
	}
	return append([]string{g.Table}, g.OtherTables...)
}

// IsOfAnyTable reports whether every captured table can lack a change.
func (g Gap) IsOfAnyTable() bool { return g.AnyTable || g.Table == "" }

// Affects reports whether a table can lack a change.
func (g Gap) Affects(table string) bool {
	return g.IsOfAnyTable() || slices.Contains(g.Tables(), table)
}

// Scope words the tables that a gap affects.
func (g Gap) Scope() string {
	named := strings.Join(g.Tables(), ", ")
	switch {
	case named == "":
		return "any table"
	case g.AnyTable:
		return named + " and any other table"
	}
	return named
}

// Equal reports whether two gaps are the same.
func (g Gap) Equal(other Gap) bool {
	return g.Kind == other.Kind && g.SCN == other.SCN && g.XID == other.XID && g.Reason == other.Reason &&
		g.AnyTable == other.AnyTable && slices.Equal(g.Tables(), other.Tables())
}

// Identity returns a text that only equal gaps share.
func (g Gap) Identity() string {
	return fmt.Sprintf("%s %v %v %t %q %s", g.Kind, g.SCN, g.XID, g.AnyTable, g.Tables(), g.Reason)
}

// GapState says whether the rows of a gap are read from their table.
type GapState string

// The states of a gap.
const (
	GapOpen    GapState = "open"
	GapHealing GapState = "healing"
	GapHealed  GapState = "healed"
)

// Cause returns the Reason without its advice, which healing makes needless.
func (g Gap) Cause() string {
	cause, _, found := strings.Cut(g.Reason, "; load th")
	if advice := strings.LastIndex(cause, "; "); !found && advice >= 0 && (g.Kind == GapRows || g.Kind == GapIncomplete) {
		return cause[:advice]
	}
	return cause
}

// Acceptance is the user's leave to go on past some gaps that the target is not told of.
type Acceptance struct {
	Kind GapKind
	// Table is OWNER.NAME, or empty for the gaps of any table and of none.
	Table string
	// Through is the SCN of the last gap that is accepted, or 0 if later ones are too.
	Through oracle.SCN
}

// IsAcceptedBy reports whether the acceptances cover the gap in every table that it affects.
func (g Gap) IsAcceptedBy(accepted []Acceptance) bool {
	for _, table := range g.tablesToAccept() {
		covers := func(a Acceptance) bool {
			return a.Kind == g.Kind && (a.Table == "" || a.Table == table) && (a.Through == 0 || g.SCN <= a.Through)
		}
		if !slices.ContainsFunc(accepted, covers) {
			return false
		}
	}
	return true
}

// tablesToAccept returns the Table of each Acceptance that the gap needs.
func (g Gap) tablesToAccept() []string {
	if g.IsOfAnyTable() {
		return []string{""}
	}
	return g.Tables()
}

// acceptances returns the entries of accept-gaps that accept this gap, as they are written in a configuration.
func (g Gap) acceptances() string {
	var entries []string
	for _, table := range g.tablesToAccept() {
		entry := struct {
			Kind    GapKind `json:"kind"`
			Table   string  `json:"table,omitempty"`
			Through uint64  `json:"through-scn"`
		}{g.Kind, table, uint64(g.SCN)}
		text, _ := json.Marshal(entry) // texts and a number always marshal
		entries = append(entries, string(text))
	}
	return strings.Join(entries, ", ")
}

// GapError stops a run before a gap that the target would not learn of.
type GapError struct{ Gap }

func (e *GapError) Error() string {
	reason := e.Reason
	switch {
	case e.IsOfAnyTable() || len(e.OtherTables) > 0:
		reason += "\nThe gap is in " + e.Scope() + "."
	case !strings.Contains(reason, "table "+e.Table):
		reason = "table " + e.Table + ": " + reason
	}
	if e.Kind == GapIncomplete {
		reason += "\nOther transactions that old may still be open. If you load the tables again once all have ended, " +
			"one entry with the SCN of that load as through-scn covers them."
	}
	where := fmt.Sprintf("at SCN %v", e.SCN)
	if e.XID != (oracle.XID{}) {
		where += fmt.Sprintf(", in transaction %v", e.XID)
	}
	return fmt.Sprintf("%s\nThe run has stopped before this gap %s, since the target would not learn of it. To go on past it, and have it recorded, "+
		`add %s to accept-gaps; "on-gap": "report" goes past every gap.`, reason, where, e.acceptances())
}
