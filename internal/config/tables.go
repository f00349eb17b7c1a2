package config

import (
	"slices"

	"redoflow/internal/filter"
	"redoflow/internal/oracle"
)

// Selection chooses tables.
type Selection struct {
	Tables  []Table     `key:"tables" doc:"The tables to capture. Those of the top level are the default of every target, and their masks and drops hold for all targets."`
	Exclude []TableName `key:"exclude" doc:"Tables to leave out, though an entry of tables matches them. Those of the top level are left out of every target."`
}

// TableName stands for some tables. It has either a Name or a Regex.
type TableName struct {
	Name  SQLName   `key:"name,short" doc:"OWNER.TABLE or CONTAINER.OWNER.TABLE, as in SQL. A * stands for any text."`
	Regex *Patterns `key:"regex" doc:"Regular expressions, in place of name."`
}

// Patterns are regular expressions for the parts of a table's name. An empty Container matches any.
type Patterns struct {
	Container string `key:"container" shown:"any" doc:"For the whole name of the container. Case matters."`
	Owner     string `key:"owner,required" doc:"For the whole name of the owner. Case matters."`
	Table     string `key:"table,required" doc:"For the whole name of the table. Case matters."`
}

// Patterns returns the name as regular expressions. They are empty if it is not valid.
func (n *TableName) Patterns() Patterns {
	if n.Regex != nil {
		return *n.Regex
	}
	patterns, _ := n.Name.Patterns() // checked when the file was loaded
	return patterns
}

// Table is one entry of a Selection.
type Table struct {
	TableName `key:",inline"`
	Mask      []Column `key:"mask" doc:"Columns whose values are replaced by mask-text."`
	MaskText  string   `key:"mask-text" range:"1.." default:"***" doc:"What stands for a masked value."`
	Drop      []Column `key:"drop" doc:"Columns that are left out of every message."`
	InAdvance bool     `key:"in-advance" doc:"The table, or a column under mask or drop, is yet to be created, so its absence is no error."`
	Key       []Column `key:"key" shown:"the primary key" doc:"The columns that identify a row."`
	Tag       []Column `key:"tag" doc:"The columns whose values make the Kafka key, or one of the words primary-key and all-columns."`
	Condition string   `key:"condition" doc:"Deliver only the changes for which this is true, such as [op] != 'd' && [login username] != 'BATCH'."`
}

// Protects reports whether the entry masks or drops a column.
func (t *Table) Protects() bool { return len(t.Mask)+len(t.Drop) > 0 }

// Rule returns the entry in the terms of package filter.
func (t *Table) Rule() filter.Rule {
	name := t.Patterns()
	return filter.Rule{
		Container: name.Container, Owner: name.Owner, Table: name.Table,
		Key: columnNames(t.Key), Tag: columnNames(t.Tag), Condition: t.Condition,
		DropColumns: columnNames(t.Drop), MaskColumns: columnNames(t.Mask), Mask: t.MaskText, InAdvance: t.InAdvance,
	}
}

// written returns the name as it stands in the file, or "" if that has regular expressions.
func (c *Config) written(n *TableName) string {
	if c.Imported {
		return ""
	}
	return string(n.Name)
}

func columnNames(columns []Column) (names []string) {
	for _, column := range columns {
		names = append(names, string(column))
	}
	return names
}

// Rules returns the rules that select a target's tables, and then any that only hide columns in them.
func (c *Config) Rules(t *Target) (rules []filter.Rule) {
	selecting, protecting := t.Tables, c.Tables
	if len(t.Tables) == 0 {
		selecting, protecting = c.Tables, nil
	}
	for _, table := range selecting {
		rule := table.Rule()
		rule.Written = c.written(&table.TableName)
		if rule.Tag == nil && t.tagsByPrimaryKey() {
			rule.Tag = []string{filter.PrimaryKey}
		}
		rules = append(rules, rule)
	}
	for _, table := range protecting {
		if rule := table.Rule(); rule.Protects() {
			rule.Key, rule.Tag, rule.Condition = nil, nil, ""
			rule.ProtectOnly, rule.Written = true, c.written(&table.TableName)
			rules = append(rules, rule)
		}
	}
	return rules
}

// Exclusions returns what is left out of a target.
func (c *Config) Exclusions(t *Target) (exclusions []filter.Exclusion) {
	for _, excluded := range slices.Concat(c.Exclude, t.Exclude) {
		name := excluded.Patterns()
		exclusions = append(exclusions, filter.Exclusion{
			Container: name.Container, Owner: name.Owner, Table: name.Table, Written: c.written(&excluded),
		})
	}
	return exclusions
}

// Compile returns a target's filter. It cannot fail on a configuration that has been loaded.
func (c *Config) Compile(t *Target) (*filter.Filter, error) {
	return filter.Compile(c.Rules(t), c.Exclusions(t))
}

// Protects reports whether any column is masked or dropped, for any target.
func (c *Config) Protects() bool {
	protects := func(table Table) bool { return table.Protects() }
	return slices.ContainsFunc(c.Tables, protects) ||
		slices.ContainsFunc(c.Targets, func(t Target) bool { return slices.ContainsFunc(t.Tables, protects) })
}

// Filter is the part of a configuration that can change while it runs.
type Filter struct {
	Selection
	// ByTarget has each target's own Selection, under the target's name.
	ByTarget           map[string]Selection
	SkipXIDs, DumpXIDs []oracle.XID
}

// Filter returns the part of c that can change while it runs.
func (c *Config) Filter() *Filter {
	f := &Filter{
		Selection: c.Selection, ByTarget: map[string]Selection{},
		SkipXIDs: c.SkipXIDs, DumpXIDs: c.Debug.DumpXIDs,
	}
	for _, t := range c.Targets {
		f.ByTarget[t.Name] = t.Selection
	}
	return f
}

// WithFilter returns a copy of c that has another Filter. A target that f does not know keeps its own tables.
func (c *Config) WithFilter(f *Filter) *Config {
	next := *c
	next.Selection = f.Selection
	next.SkipXIDs, next.Debug.DumpXIDs = f.SkipXIDs, f.DumpXIDs
	next.Targets = slices.Clone(c.Targets)
	for i := range next.Targets {
		t := &next.Targets[i]
		t.FirstReleaseDigest = "" // it is that of the old filter
		if selection, known := f.ByTarget[t.Name]; known {
			t.Selection = selection
		}
	}
	return &next
}
