package change

import (
	"fmt"
	"slices"
	"strings"

	"redoflow/internal/tabledef"
)

// Table is a table as one target sees it, at one point in redo. It never changes: DDL makes a new one.
type Table struct {
	// Database holds the table.
	Database    *Database
	Obj         uint32 // of the table, also when it is partitioned
	Owner, Name string
	// Columns are in stored order, without those that the target's filter drops.
	Columns []Column
	// Dropped has the names of those.
	Dropped []string
	// Undecoded names the users' columns whose values cannot be read, and that the filter does not hide.
	Undecoded []string
	// Condition is the text of the filter's condition, or "" if every change is sent.
	Condition string

	// Key indexes the columns that tell rows apart, in key order: the filter's key, or else an enforced
	// primary key, or else an enforced unique key on NOT NULL columns. It is a whole key or empty.
	Key []int
	// KeyDeferrable says that two rows may share a Key from one statement until the commit.
	KeyDeferrable bool
	// LogsKey and LogsAll say that supplemental logging puts the Key, and every column but LOBs and LONGs,
	// into each update.
	LogsKey, LogsAll bool
	// PrimaryKey indexes the columns of the declared primary key, as far as the table has them here.
	PrimaryKey []int
	// Tag indexes the columns that the filter chooses for the key of a message. They can be masked.
	Tag []int
	// Mask stands for each value that is Masked.
	Mask string

	Captured       bool // the target takes its rows
	System         bool // it is part of Oracle's dictionary
	IndexOrganized bool
}

// Column is a column as one target sees it.
type Column struct {
	tabledef.Column
	// InKey marks the columns of the filter's key, or else of the declared primary key, enforced or not.
	InKey bool
	// Masked says that the column's values, but for NULL, come as Masked.
	Masked bool
	// Omitted says that the target's format leaves the column's values out.
	Omitted bool
}

// Promised reports whether the target is owed the column's values, so that the lack of one is an
// error or a gap.
func (c *Column) Promised() bool { return !c.Masked && c.Type.Decoded() && (!c.Omitted || c.InKey) }

// TableID tells a run's tables apart, whatever DDL does to them. Object ids can collide between containers.
type TableID struct {
	Container uint16 `json:"container,omitempty"`
	Obj       uint32 `json:"obj"`
}

// ID returns the table's identity.
func (t *Table) ID() TableID { return TableID{t.Database.Container, t.Obj} }

// FullName returns OWNER.NAME, or CONTAINER.OWNER.NAME if the run names containers.
func (t *Table) FullName() string { return t.Database.Qualify(t.Owner + "." + t.Name) }

// LogAllStatement returns the statement that puts every column into the table's updates.
func (t *Table) LogAllStatement() string { return t.addSupplementalLog("DATA (ALL) COLUMNS") }

// LogKeyStatement returns the statement that puts the Key into the table's updates.
func (t *Table) LogKeyStatement() string {
	if slices.Equal(t.Key, t.PrimaryKey) {
		return t.addSupplementalLog("DATA (PRIMARY KEY) COLUMNS")
	}
	var names []string
	for _, i := range t.Key {
		names = append(names, tabledef.QuoteName(t.Columns[i].Name))
	}
	return t.addSupplementalLog(fmt.Sprintf("GROUP KEY_%d (%s) ALWAYS", t.Obj, strings.Join(names, ", ")))
}

func (t *Table) addSupplementalLog(what string) string {
	return "ALTER TABLE " + tabledef.QuoteName(t.Owner) + "." + tabledef.QuoteName(t.Name) + " ADD SUPPLEMENTAL LOG " + what + ";"
}
