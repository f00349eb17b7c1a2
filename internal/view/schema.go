package view

import (
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/ddltext"
	"redoflow/internal/dict"
	"redoflow/internal/filter"
	"redoflow/internal/tabledef"
)

// Events says which events a target takes besides rows, and which of them it cannot act on.
type Events struct {
	// DDL takes every statement about the target's tables, and OtherDDL then those about other objects too.
	DDL, OtherDDL bool
	// Reshape takes a Schema event for each change of a table's name, columns or key that no statement tells of.
	Reshape    bool
	Heartbeats bool
	// Truncate takes the statements that remove rows without logging them: TRUNCATE, the drop or rename of
	// a table, and the truncation or drop of a partition.
	Truncate bool
	// ColumnValues takes the statements that change rows without logging them: those that rename or drop a
	// column, or add one that has a value. It is for a target that cannot tell this from two definitions.
	ColumnValues bool

	// NoTruncateEvent says that the target cannot act on a TRUNCATE, and NoPartitionEvent that it cannot
	// remove the rows of one partition. NoDropEvent says that a table's consumers never see its Schema
	// events. Each such statement is then a gap.
	NoTruncateEvent, NoPartitionEvent, NoDropEvent bool
	// FillsDefaults says that the target gives an added column the value in Column.Added. A statement that adds
	// a column with a value which the dictionary does not have is then a gap.
	FillsDefaults bool
	// FollowsRowIDs says that the target knows a row by its ROWID where redo gives neither its key nor all of its
	// columns. A statement that gives such rows other ROWIDs is then a gap.
	FollowsRowIDs bool
	// HoldsRows says that the target keeps a table's rows through a rename. One that lifts the table's condition is then a gap.
	HoldsRows bool
}

// Untold is a change to a table's rows of which the target will not learn.
type Untold struct {
	Table, Reason string
	// Declined says that the user has chosen not to have the event sent, so that this stops no run.
	Declined bool
	// Copy is the table, if a copy of it gives the target what it has missed. Empty says that the target's
	// table must be emptied first, since rows have gone or cannot be matched with their copies.
	Copy  *tabledef.Table
	Empty bool
}

// CanEmpty reports whether the target is sent a TRUNCATE, and acts on it.
func (e *Events) CanEmpty() bool { return (e.Truncate || e.DDL) && !e.NoTruncateEvent }

// curable returns an Untold that a copy cures, unless that needs a TRUNCATE which the target does not take.
func (v *View) curable(table *Table, rowsHaveGone bool, reason string) *Untold {
	untold := &Untold{Table: table.FullName(), Reason: reason, Empty: rowsHaveGone || len(table.Key) == 0}
	if !table.System && (!untold.Empty || v.Events.CanEmpty()) {
		untold.Copy = table.definition
	}
	return untold
}

// TableChanges is what one transaction did to the definitions of a target's tables.
type TableChanges []tableChange

type tableChange struct {
	// old and now are nil if the target did not, or does no longer, take the table.
	old, now *Table
	hasRows  bool
	columns  columnChange
	// untold is what the change does to the rows at the target, which cannot learn of it; or nil.
	untold *Untold
}

// TableChanges narrows a transaction's changes to the target's tables.
func (v *View) TableChanges(all []dict.TableChange) TableChanges {
	taken := func(definition *tabledef.Table) *Table {
		if definition == nil || !v.Of(definition).Captured {
			return nil
		}
		return v.Of(definition)
	}
	var changes TableChanges
	for _, c := range all {
		if old, now := taken(c.Old), taken(c.New); old != nil || now != nil {
			changes = append(changes, v.tableChange(old, now, c))
		}
	}
	return changes
}

const thenDoTheSame = ", which its topic cannot tell; let the target apply all that was sent, then do the same there"

func (v *View) tableChange(old, now *Table, c dict.TableChange) tableChange {
	changed := tableChange{old: old, now: now, hasRows: c.HasRows}
	if old == nil || now == nil || !c.HasRows {
		return changed
	}
	changed.columns = compareColumns(old, now, c.Readded)
	switch cause := changed.columns.misleads(); {
	case v.rekeys(old, now):
		changed.untold = &Untold{Table: now.FullName(),
			Reason: "the table's key was changed, dropped or given another type, so a row's later messages have another " +
				"Kafka key than its earlier ones; let the target apply all that was sent, " +
				"then change its key, and begin a compacted topic anew"}
	case v.Events.HoldsRows && filter.IsLifted(old.Condition, now.Condition):
		changed.untold = v.curable(now, true, "the table was renamed out of its condition, "+
			"and the target lacks the changes that the condition has left out; copy the table again")
	case cause == "" || !v.Events.NoDropEvent:
	case len(changed.columns.lost) == 0 && changed.columns.readded == "": // only values are missing
		changed.untold = v.curable(now, false, cause+thenDoTheSame)
	default:
		changed.untold = &Untold{Table: now.FullName(), Reason: cause + thenDoTheSame}
	}
	return changed
}

// Redefinitions returns the changes as a target sees them.
func (c TableChanges) Redefinitions() []change.Redefinition {
	redefinitions := make([]change.Redefinition, len(c))
	for i, changed := range c {
		if changed.old != nil {
			redefinitions[i].Old = &changed.old.Table
		}
		if changed.now != nil {
			redefinitions[i].New = &changed.now.Table
		}
	}
	return redefinitions
}

func (c TableChanges) of(obj uint32) tableChange {
	for _, changed := range c {
		if changed.old != nil && changed.old.Obj == obj || changed.now != nil && changed.now.Obj == obj {
			return changed
		}
	}
	return tableChange{}
}

// vacates reports whether the transaction leaves no table under the name that old had: it was dropped
// or renamed, and no other has taken its name, as one does in an online redefinition.
func (c TableChanges) vacates(old *Table) bool {
	return old != nil && !slices.ContainsFunc(c, func(other tableChange) bool {
		return other.now != nil && other.now.FullName() == old.FullName()
	})
}

// redefines reports whether a table has taken the name of another with the same columns. That is the end
// of an online redefinition, in which Oracle has kept the rows of the two equal.
func (c TableChanges) redefines(now *Table) bool {
	return slices.ContainsFunc(c, func(other tableChange) bool {
		return other.old != nil && other.old.FullName() == now.FullName() && slices.Equal(other.old.usersColumns(), now.usersColumns())
	})
}

func (t *Table) usersColumns() []string {
	var names []string
	for i := range t.Columns {
		if t.Columns[i].IsUsers() {
			names = append(names, t.Columns[i].Name)
		}
	}
	slices.Sort(names)
	return names
}

// Untold returns the tables that enter the target's filter with rows, those that leave it with no
// statement to say so, and those whose new definition leaves the target with wrong rows.
// hasStatement reports whether the transaction holds one about an object.
func (c TableChanges) Untold(hasStatement func(obj uint32) bool) []Untold {
	var untold []Untold
	for _, changed := range c {
		if c.vacates(changed.old) && !hasStatement(changed.old.Obj) {
			untold = append(untold, Untold{Table: changed.old.FullName(),
				Reason: "the table was dropped or renamed, and redo has no statement about it to send; drop or rename it at the target"})
		}
		if changed.untold != nil {
			untold = append(untold, *changed.untold)
		}
		if c.bringsRows(changed) {
			untold = append(untold, Untold{Table: changed.now.FullName(), Copy: changed.now.definition,
				Reason: "the table has come into the filter by a rename or from the recycle bin, " +
					"and the rows that it holds are in no redo that was read; load the table at the target"})
		}
	}
	return untold
}

func (c TableChanges) bringsRows(changed tableChange) bool {
	return changed.old == nil && changed.hasRows && !c.redefines(changed.now)
}

// Reshaped returns the new definitions of the tables whose name, columns or key have changed.
func (c TableChanges) Reshaped() []*tabledef.Table {
	var definitions []*tabledef.Table
	for _, changed := range c {
		old, now := changed.old, changed.now
		if now == nil {
			continue
		}
		sameKey := func(a, b change.Column) bool { return a.InKey == b.InKey }
		if old == nil || !tabledef.SameLayout(old.definition, now.definition) ||
			!slices.Equal(old.Key, now.Key) || !slices.EqualFunc(old.Columns, now.Columns, sameKey) {
			definitions = append(definitions, now.definition)
		}
	}
	return definitions
}

// removal says how a statement takes rows out of a table without logging them.
type removal uint8

const (
	removesNothing removal = iota
	removesAllRows
	removesPartition
	removesSomeRows
	removesTable // by a drop or a rename
)

func (r removal) String() string {
	return [...]string{
		removesAllRows:   "the table was truncated",
		removesPartition: "a partition was truncated or dropped",
		removesSomeRows:  "rows were left out of a move, split or merge by INCLUDING ROWS",
		removesTable:     "the table was dropped or renamed",
	}[r]
}

// Schema returns a Schema event as the target sees it, or nil if the target does not take it. It also
// returns what the target will not learn of the statement's effect on rows, or nil.
func (v *View) Schema(definition *tabledef.Table, statement *change.Event, changes TableChanges) (*change.Event, *Untold) {
	table := v.subject(definition, changes)
	if (table == nil || !table.Captured) && !v.Schemaless &&
		(!v.Events.OtherDDL || filter.IsOracleMade(ddltext.TableName(statement.Text))) {
		return nil, nil
	}
	removal := v.removalBy(table, statement, changes)
	send, untold := v.effectOf(table, statement, removal, changes)
	if !send || table != nil && table.condition != nil && !table.meetsCondition(statement) {
		return nil, untold
	}
	seen := *statement
	seen.GivesUpName = removal == removesTable
	seen.Text = v.textToSend(table, statement.Text)
	if table != nil {
		seen.Table = &table.Table
		if old := changes.of(table.Obj).old; old != nil {
			seen.Old = &old.Table
		}
	}
	if v.Select != nil && !v.Select(&seen) {
		return nil, untold
	}
	return &seen, untold
}

// UntoldOf is the second result of Schema, for a statement about one of the target's tables. It needs only
// the statement's command and text.
func (v *View) UntoldOf(definition *tabledef.Table, statement *change.Event, changes TableChanges) *Untold {
	table := v.subject(definition, changes)
	if table == nil || !table.Captured {
		return nil
	}
	_, untold := v.effectOf(table, statement, v.removalBy(table, statement, changes), changes)
	return untold
}

// effectOf reports whether a statement is of a kind that the target takes, and what the target will not learn.
func (v *View) effectOf(table *Table, statement *change.Event, removal removal, changes TableChanges) (send bool, untold *Untold) {
	send = v.Events.DDL || statement.Command == 0 && v.Events.Reshape || removal != removesNothing && v.Events.Truncate
	var changed tableChange
	if table != nil && table.Captured && statement.Command == change.CommandAlterTable {
		changed = changes.of(table.Obj)
	}
	addsValues := len(changed.columns.gained) > 0 && ddltext.AddsValues(statement.Text)
	if addsValues || len(changed.columns.lost) > 0 || changed.columns.misleads() != "" {
		send = send || v.Events.ColumnValues
	}
	untold = v.untoldBy(table, statement, removal, send)
	if addsValues && v.Events.NoDropEvent && changed.untold == nil { // Oracle has written the values into the rows
		untold = v.curable(changed.now, false, "a column was added with a default or as an identity"+thenDoTheSame)
	}
	if addsValues && v.Events.FillsDefaults && changed.hasRows && ddltext.CountAddedValues(statement.Text) > changed.newDefaults() {
		untold = v.curable(changed.now, false,
			"a column was added with values that Oracle has written into the rows, which redo need not log; copy the table again")
	}
	return send && (removal != removesAllRows || !v.Events.NoTruncateEvent), untold
}

// newDefaults counts the columns that have been added with a default which the old rows do not store.
func (c tableChange) newDefaults() int {
	count := func(t *Table) (n int) {
		for i := range t.definition.Columns {
			if t.definition.Columns[i].Added != nil {
				n++
			}
		}
		return n
	}
	return count(c.now) - count(c.old)
}

// subject returns the table that a statement is about, or nil if only another target knows the table.
func (v *View) subject(definition *tabledef.Table, changes TableChanges) *Table {
	if definition == nil {
		return nil
	}
	table := v.Of(definition)
	if table.Captured || !definition.Captured {
		return table
	}
	return changes.of(definition.Obj).now // it may have been renamed into this target's filter
}

func (v *View) removalBy(table *Table, statement *change.Event, changes TableChanges) removal {
	taken := table != nil && table.Captured
	switch {
	case statement.Command == change.CommandTruncate && (taken || v.Schemaless):
		return removesAllRows
	case !taken || statement.Command == 0:
		return removesNothing
	case changes.vacates(changes.of(table.Obj).old):
		return removesTable
	case statement.Command == change.CommandAlterTable && ddltext.RemovesPartitionRows(statement.Text):
		return removesPartition
	case statement.Command == change.CommandAlterTable && ddltext.KeepsOnlySomeRows(statement.Text):
		return removesSomeRows
	}
	return removesNothing
}

func (v *View) untoldBy(table *Table, statement *change.Event, removal removal, sent bool) *Untold {
	untold := &Untold{Table: tabledef.ObjectName(nil, statement.Obj)}
	if table != nil {
		untold.Table = table.FullName()
	}
	alters := statement.Command == change.CommandAlterTable && table != nil && table.Captured
	switch events := &v.Events; {
	case removal == removesAllRows && events.NoTruncateEvent:
		untold.Reason = removal.String() + "; let the target apply all that was sent, then empty its table"
	case alters && events.FollowsRowIDs && !table.isKnownByValues() && ddltext.MovesRows(statement.Text):
		cure := "run " + table.LogAllStatement()
		if table.LogsAll {
			cure = "give the table a key, since its rows may differ only in a LOB,"
		}
		return v.curable(table, true, "the rows have new ROWIDs, and updates log nothing else that tells which row they change; "+
			cure+" and copy the table again")
	case removal == removesNothing:
		return nil
	case !sent:
		untold.Reason = removal.String() + ", and the target is not told; turn on events.truncate to send the statement"
		untold.Declined = true
	case removal == removesTable && events.NoDropEvent:
		untold.Reason = removal.String() + thenDoTheSame
	case (removal == removesPartition || removal == removesSomeRows) && events.NoPartitionEvent:
		return v.curable(table, true, removal.String()+", and redo does not say which rows have gone; remove them at the target, "+
			"or go on and run 'redoflow snapshot --truncate "+untold.Table+"'")
	default:
		return nil
	}
	return untold
}

// isKnownByValues reports whether each change of a row has the values that tell the row from others.
func (t *Table) isKnownByValues() bool {
	isUnlogged := func(c change.Column) bool { return c.IsUsers() && c.IsLarge() }
	return t.LogsKey || t.IndexOrganized || t.LogsAll && (len(t.Key) > 0 || !slices.ContainsFunc(t.Columns, isUnlogged))
}

// textToSend returns a statement without passwords, and without values if any can be of a column that
// the filter drops or masks.
func (v *View) textToSend(table *Table, statement []byte) []byte {
	text := ddltext.HidePasswords(statement)
	hidesValues := ddltext.Mentions(text, v.protectedColumns)
	if table != nil && len(table.hidden) > 0 {
		hidesValues = hidesValues || ddltext.Mentions(text, table.hidden) || ddltext.HasPartitionValues(text)
	}
	if hidesValues {
		return ddltext.HideValues(text)
	}
	return text
}
