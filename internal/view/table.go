package view

import (
	"cmp"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/filter"
	"redoflow/internal/tabledef"
)

// Table is a definition under a View: what the target sees of it, and how a row is brought into that shape.
type Table struct {
	change.Table
	definition *tabledef.Table
	// rule is the first that selects the table. It is empty if the table is taken without one.
	rule      *filter.Rule
	condition *filter.Condition // nil if the rule has none
	takesRows bool
	// indexOf gives, for each stored column, its index in Columns, or -1 if it is dropped.
	indexOf []int
	// hidden are the present names of the dropped and masked columns.
	hidden []string
}

func (v *View) derive(definition *tabledef.Table) *Table {
	t := &Table{definition: definition, rule: new(filter.Rule)}
	t.Table = change.Table{
		Database: v.Database, Obj: definition.Obj, Owner: definition.Owner, Name: definition.Name,
		Captured: definition.Captured, System: definition.System, IndexOrganized: definition.IndexOrganized,
	}
	var protecting []*filter.Rule
	switch {
	case definition.System:
		t.Captured = t.Captured && v.SystemTables
		protecting = v.systemRules(definition.Name)
	case v.Filter != nil:
		t.Captured = t.Captured && v.Filter.Selects(t.Owner, t.Name, v.Adaptive)
		t.rule = cmp.Or(v.Filter.Match(t.Owner, t.Name), t.rule)
		names := append([]string{t.Name}, definition.FormerNames...)
		protecting = v.Filter.Protecting(t.Owner, !definition.UnknownOwner, names)
	}
	t.takesRows = t.Captured || v.Schemaless
	if t.Condition = t.rule.Condition; t.Condition != "" {
		t.condition, _ = filter.ParseCondition(t.rule.Condition) // filter.Compile has checked it
	}
	t.addColumns(protecting, v.Omits)
	t.addKeys()
	t.addLogging()
	return t
}

// valueHolders are the columns of the followed SYS tables that hold values of users' columns: defaults,
// check constraints and the bounds of partitions.
var valueHolders = map[string][]string{
	"COL$":        {"DEFAULT$"},
	"ECOL$":       {"BINARYDEFVAL"},
	"CDEF$":       {"CONDITION"},
	"TABPART$":    {"HIBOUNDVAL", "BHIBOUNDVAL"},
	"TABCOMPART$": {"HIBOUNDVAL", "BHIBOUNDVAL"},
	"TABSUBPART$": {"HIBOUNDVAL", "BHIBOUNDVAL"},
}

// systemRules masks what a SYS table could give away of any dropped or masked column.
func (v *View) systemRules(table string) []*filter.Rule {
	if len(v.protectedColumns) == 0 {
		return nil
	}
	return []*filter.Rule{{MaskColumns: valueHolders[table], Mask: filter.DefaultMask}}
}

// addColumns lists the columns that are not dropped. A column that is both dropped and masked is dropped.
func (t *Table) addColumns(protecting []*filter.Rule, omits func(*tabledef.Column) bool) {
	var dropped, masked []string
	for _, rule := range protecting {
		dropped = append(dropped, rule.DropColumns...)
		masked = append(masked, rule.MaskColumns...)
		if len(rule.MaskColumns) > 0 {
			t.Mask = cmp.Or(t.Mask, rule.Mask)
		}
	}
	t.indexOf = make([]int, len(t.definition.Columns))
	t.Columns = make([]change.Column, 0, len(t.definition.Columns))
	for stored := range t.definition.Columns {
		column := &t.definition.Columns[stored]
		isDropped := t.definition.IsNamed(stored, dropped)
		isMasked := t.definition.IsNamed(stored, masked)
		if isDropped || isMasked {
			t.hidden = append(t.hidden, column.Name)
		}
		if isDropped {
			t.indexOf[stored] = -1
			t.Dropped = append(t.Dropped, column.Name)
			continue
		}
		if column.IsUsers() && !column.Unused && !column.Type.Decoded() && !isMasked {
			t.Undecoded = append(t.Undecoded, column.Name)
		}
		t.indexOf[stored] = len(t.Columns)
		t.Columns = append(t.Columns, change.Column{Column: *column, Masked: isMasked, Omitted: omits(column)})
	}
	for _, name := range t.definition.Elsewhere {
		if !slices.Contains(dropped, name) {
			t.Undecoded = append(t.Undecoded, name)
		}
	}
}

// visible turns indexes of stored columns into indexes of Columns, and leaves out those that are dropped.
func (t *Table) visible(stored []int) []int {
	var indexes []int
	for _, column := range stored {
		if i := t.indexOf[column]; i >= 0 {
			indexes = append(indexes, i)
		}
	}
	return indexes
}

func (t *Table) isHidden(stored int) bool {
	i := t.indexOf[stored]
	return i < 0 || t.Columns[i].Masked
}

func (t *Table) addLogging() {
	t.LogsAll = true
	for stored, i := range t.indexOf {
		column := &t.definition.Columns[stored]
		if i >= 0 && column.IsUsers() && !column.IsLarge() && !t.definition.AlwaysLogs(stored) {
			t.LogsAll = false
		}
	}
	t.LogsKey = len(t.Key) > 0 && len(t.unloggedKey()) == 0
}

// unloggedKey returns the names of the key's columns that an update may lack.
func (t *Table) unloggedKey() []string {
	var names []string
	for _, i := range t.Key {
		if !t.definition.AlwaysLogs(slices.Index(t.indexOf, i)) {
			names = append(names, t.Columns[i].Name)
		}
	}
	return names
}
