// Package tabledef is the definition of a table at one point in redo: its columns, keys and logging.
// Package dict makes definitions from the rows of the SYS tables.
package tabledef

import (
	"fmt"
	"slices"
	"strings"
)

// Encryption is a table's row of SYS.ENC$. The key in it is still wrapped by the master key.
type Encryption struct {
	Algorithm, Integrity int
	MasterKeyID          string
	WrappedKey           []byte
}

// Table is the definition of a table at one point in redo. It never changes: DDL makes a new one.
// It survives a round trip through encoding/json, which is how an open transaction keeps an
// outdated definition across a restart.
type Table struct {
	Obj         uint32 // of the table, also when it is partitioned
	Owner, Name string
	// Container is set if the container is part of the table's name.
	Container string `json:",omitempty"`
	// UnknownOwner says that the dictionary lacks the owner, so that Owner is made up.
	UnknownOwner bool `json:",omitempty"`
	// FormerNames are the earlier names under which a filter hid the table, or some of its columns.
	FormerNames []string `json:",omitempty"`
	// Columns are in stored order: Columns[i] has SEGCOL# i+1.
	Columns []Column
	// Aliases has, by index into Columns, the other names by which a filter may mean a column: those that
	// it had while it was hidden, and that of the declared column of which it stores a part.
	Aliases map[int][]string `json:",omitempty"`
	// Virtual names the columns that no row stores.
	Virtual []string `json:",omitempty"`
	// Elsewhere names the users' columns that have values and no place in the rows, such as nested tables.
	Elsewhere []string `json:",omitempty"`

	// Constraints are the primary key, and then the unique keys from the oldest on.
	Constraints []KeyConstraint `json:",omitempty"`
	// PrimaryKey indexes the stored columns of the declared primary key, enforced or not.
	PrimaryKey []int
	// LogsEveryColumn says that supplemental logging puts every column but LOBs and LONGs into each update.
	// If not, LoggedColumns indexes those that it does.
	LogsEveryColumn bool  `json:",omitempty"`
	LoggedColumns   []int `json:",omitempty"`

	Captured bool // some filter selects it
	System   bool // it is part of the dictionary, and its committed changes go to Apply
	Watched  bool // dict.Options.Watch selects it

	HasLocators    bool // some column has Locator set
	HasAdded       bool // some column has Added set
	HasEncrypted   bool `json:",omitempty"` // some column has Encrypted set
	IndexOrganized bool
	Compressed     bool        // known only until the table has a segment
	RowSCN         bool        // ROWDEPENDENCIES: a row in a block image has 6 more bytes of header
	Encryption     *Encryption `json:",omitempty"`
}

// FullName returns OWNER.NAME, or CONTAINER.OWNER.NAME.
func (t *Table) FullName() string {
	if t.Container != "" {
		return t.Container + "." + t.Owner + "." + t.Name
	}
	return t.Owner + "." + t.Name
}

// ObjectName returns OWNER.NAME, or what stands for it when the dictionary lacks the object.
func ObjectName(table *Table, obj uint32) string {
	if table == nil {
		return fmt.Sprintf("OBJ_%d", obj)
	}
	return table.FullName()
}

// KeyConstraint is a primary or unique key.
type KeyConstraint struct {
	// Columns indexes those of its columns that are stored, in key order.
	Columns []int
	// Deferrable says that two rows may share a value from one statement until the commit.
	Deferrable bool `json:",omitempty"`
	// Fault says why the constraint does not tell rows apart. It is empty if it does.
	Fault string `json:",omitempty"`
}

// ColumnIndex returns the index of the stored column with that name, or -1.
func (t *Table) ColumnIndex(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return c.Name == name && !c.Missing })
}

// InternalIndex returns the index of the column with that INTCOL#, or -1.
func (t *Table) InternalIndex(internal int32) int {
	// The two numbers mostly agree.
	if i := int(internal) - 1; i >= 0 && i < len(t.Columns) && t.Columns[i].Internal == i+1 {
		return i
	}
	for i := range t.Columns {
		if c := &t.Columns[i]; c.Internal == int(internal) && !c.Missing {
			return i
		}
	}
	return -1
}

// MarkedColumn returns the LOB column that a marker in redo names by its number, or nil. It is not known
// whether that is the internal or the stored number, so the two must agree.
func (t *Table) MarkedColumn(number int) *Column {
	if number < 1 || number > len(t.Columns) {
		return nil
	}
	if c := &t.Columns[number-1]; c.Locator && c.Internal == number {
		return c
	}
	return nil
}

// AlwaysLogs reports whether supplemental logging puts a column into each update, if it is no LOB or LONG.
func (t *Table) AlwaysLogs(column int) bool {
	return t.LogsEveryColumn || slices.Contains(t.LoggedColumns, column)
}

// ColumnRemedy advises on a name in a filter that is not that of any stored column of the table.
func (t *Table) ColumnRemedy(name string) string {
	if slices.Contains(t.Virtual, name) {
		return "The column is virtual, so redo never holds it: name stored columns in the rule."
	}
	for _, column := range t.Columns {
		if strings.EqualFold(column.Name, strings.TrimSpace(name)) {
			return fmt.Sprintf("Names must match exactly: write %q.", column.Name)
		}
	}
	return "Correct the name in the rule, or remove it."
}

// SameLayout reports whether two definitions have the same name and columns. It leaves out the defaults
// of added columns, which not every source of a dictionary has.
func SameLayout(a, b *Table) bool {
	return a.Owner == b.Owner && a.Name == b.Name && slices.EqualFunc(a.Columns, b.Columns, func(x, y Column) bool {
		return x.layout() == y.layout()
	})
}

func (c Column) layout() Column {
	c.Added, c.Internal = nil, 0
	c.Withheld, c.Optional = false, false
	return c
}
