package pgschema

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"redoflow/internal/change"
	"redoflow/internal/tabledef"
	"redoflow/internal/target/reconcile"
)

// Table is one definition of an Oracle table, as PostgreSQL is to hold it. It never changes.
type Table struct {
	Source *change.Table
	Name   Name
	// Columns are in the order in which they were declared.
	Columns []Column
	// Key indexes the Columns of Source.Key. It is empty if the table has no key.
	Key []int
	// Identity indexes the Columns by which a row is found: the Key, or else all but LOBs and LONGs.
	Identity []int

	dropped reconcile.Dropped
}

// Column is a column of a Table.
type Column struct {
	Source *change.Column
	// Index is that of Source in the source table's Columns, and so in a row's cells.
	Index int
	Name  string
	Type  Type
}

// Table maps a definition. Its error names the table, and the setting that mends the fault.
func (m *Mapping) Table(source *change.Table) (*Table, error) {
	name, err := m.tableName(source)
	t := &Table{Source: source, Name: name, dropped: reconcile.DroppedOf(source)}
	if err == nil {
		err = m.addColumns(t)
	}
	if err != nil {
		return nil, fmt.Errorf("table %s: %w", source.FullName(), err)
	}
	for _, index := range source.Key {
		t.Key = append(t.Key, slices.IndexFunc(t.Columns, func(c Column) bool { return c.Index == index }))
	}
	t.addIdentity()
	return t, nil
}

func (t *Table) addIdentity() {
	t.Identity = t.Key
	if len(t.Key) == 0 {
		for i := range t.Columns {
			if !t.Columns[i].Source.IsLarge() {
				t.Identity = append(t.Identity, i)
			}
		}
	}
}

// workingColumns are those that the replica's temporary tables have beside a table's own.
var workingColumns = []string{"redoflow_n", "redoflow_row_id", "redoflow_lenient"}

func (m *Mapping) addColumns(t *Table) error {
	sourceOf := map[string]string{}
	for i := range t.Source.Columns {
		source := &t.Source.Columns[i]
		// Those who take rows refuse a table with an undecoded column; see reconcile.RefuseUndecoded.
		if !source.IsUsers() || source.Unused || !source.Type.Decoded() && !source.Masked {
			continue
		}
		c := Column{Source: source, Index: i, Name: m.columnName(t.Source, source.Name), Type: defaultType(source)}
		if slices.Contains(workingColumns, c.Name) {
			return fmt.Errorf("the column name %s is reserved; give %s another in the setting names", c.Name, source.Name)
		}
		if other, taken := sourceOf[c.Name]; taken {
			return fmt.Errorf("the columns %s and %s would both be %s in PostgreSQL; give one another name in the setting names",
				other, source.Name, c.Name)
		}
		sourceOf[c.Name] = source.Name
		if choice, chosen := m.Types[t.Source.FullName()+"."+source.Name]; chosen {
			var err error
			if c.Type, err = chosenType(source, choice); err != nil {
				return fmt.Errorf("column %s: %w", source.Name, err)
			}
		}
		t.Columns = append(t.Columns, c)
	}
	if len(t.Columns) == 0 {
		return errors.New("it has no column that can be replicated; exclude it")
	}
	// A LONG is stored last, wherever it was declared.
	slices.SortStableFunc(t.Columns, func(a, b Column) int { return cmp.Compare(a.Source.Internal, b.Source.Internal) })
	return nil
}

// Hidden is a column of an existing table whose source is masked or dropped.
type Hidden struct {
	Source string
	// IsClear is true of a row with a value that is not hidden, and Statement hides them all.
	IsClear, Statement string
}

// HiddenColumns returns the Hidden columns of a table that fits a definition.
func (m *Mapping) HiddenColumns(t *Table, e *Existing) (hidden []Hidden) {
	for _, c := range t.Columns {
		if c.Source.Masked {
			name, mask := Quote(c.Name), QuoteText(t.Source.Mask)
			isClear := fmt.Sprintf("%s::text <> %s", name, mask)
			update := fmt.Sprintf("UPDATE %s SET %s = %s WHERE %s", e.Name.SQL(), name, mask, isClear)
			hidden = append(hidden, Hidden{c.Source.Name, isClear, update})
		}
	}
	for _, source := range t.Source.Dropped {
		name := m.columnName(t.Source, source)
		if e.Column(name) != nil && !slices.ContainsFunc(t.Columns, func(c Column) bool { return c.Name == name }) {
			drop := "ALTER TABLE " + e.Name.SQL() + " DROP COLUMN " + Quote(name)
			hidden = append(hidden, Hidden{source, Quote(name) + " IS NOT NULL", drop})
		}
	}
	return hidden
}

// CollisionError is two tables that would have one name in PostgreSQL.
func CollisionError(first, second string, name Name) error {
	return fmt.Errorf("the tables %s and %s would both be %s in PostgreSQL; give one another name in the setting names",
		first, second, name)
}

// Names returns the names of some of the Columns.
func (t *Table) Names(indexes []int) []string {
	names := make([]string, len(indexes))
	for i, index := range indexes {
		names[i] = t.Columns[index].Name
	}
	return names
}

// QuoteList returns names as a list in a statement.
func QuoteList(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = Quote(name)
	}
	return strings.Join(quoted, ", ")
}

// CreateStatement returns the DDL of the table. It has no constraint but the key, since others would
// only slow the load down, and Oracle may have rows that break them.
func (t *Table) CreateStatement() string {
	var lines []string
	for _, c := range t.Columns {
		lines = append(lines, Quote(c.Name)+" "+c.Type.String())
	}
	if len(t.Key) > 0 {
		lines = append(lines, "PRIMARY KEY ("+QuoteList(t.Names(t.Key))+")")
	}
	return "CREATE TABLE " + t.Name.SQL() + " (\n    " + strings.Join(lines, ",\n    ") + "\n)"
}

// Warnings tells of the columns whose type alone shows that they can hold what PostgreSQL does not keep.
// cutsNanoseconds says that the user has accepted the loss of such digits.
func (t *Table) Warnings(cutsNanoseconds bool) (warnings []string) {
	for _, c := range t.Columns {
		hasFraction := c.Type.Scale == Microseconds && c.Type.Kind != Numeric
		if hasFraction && c.Source.Scale > Microseconds && !cutsNanoseconds {
			warnings = append(warnings, fmt.Sprintf("column %s can have digits below a microsecond, "+
				"at which the run would stop\n"+
				"Set on-nanoseconds to truncate, or give the column the type text in the setting types.", c.Source.Name))
		}
		if c.Source.Type == tabledef.TypeTimestampTZ && c.Type.Kind == TimestampTZ {
			warnings = append(warnings, fmt.Sprintf("column %s keeps its instants, "+
				"and not the zones in which they were written\n"+
				"To keep both, give it the type text in the setting types.", c.Source.Name))
		}
	}
	return warnings
}
