// Package catalog remembers which files of a folder belong to which table, through renames and changes of
// columns, and writes the SQL that reads a table's present rows from them.
package catalog

import (
	"errors"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/target/parquet/columnar"
	"redoflow/internal/target/reconcile"
)

// Catalog is stored as JSON in the folder's manifest. The zero value is empty.
type Catalog struct {
	Tables  []*Table  `json:"tables,omitempty"`
	Folders []*Folder `json:"folders,omitempty"`

	// The indexes are made at first use. An entry of byID or byName stays when its table changes, so Find checks it.
	byID     map[change.TableID]*Table
	byName   map[Name]*Table
	folderOf map[Name]*Folder
	paths    Names
}

func (c *Catalog) makeIndexes() {
	c.byID, c.byName = map[change.TableID]*Table{}, map[Name]*Table{}
	for _, table := range c.Tables {
		c.byID[table.ID()] = table
		if !table.Gone {
			c.byName[table.present().Name] = table
		}
	}
	c.folderOf, c.paths = map[Name]*Folder{}, Names{"views.sql": true}
	for _, folder := range c.Folders {
		c.folderOf[folder.Name] = folder
		c.paths.Take(folder.Path)
	}
}

// Name is a table's name. Container is empty unless the capture names containers.
type Name struct {
	Container string `json:"container,omitempty"`
	Owner     string `json:"owner"`
	Table     string `json:"table"`
}

// Folder holds the files that were written under one name of a table.
type Folder struct {
	Name Name   `json:"name"`
	Path string `json:"path"`
	// Versions is the highest Version.Number in it.
	Versions int `json:"versions"`
}

// Table is one set of rows, whatever its name and columns have been.
type Table struct {
	Container uint16 `json:"container,omitempty"`
	Object    uint32 `json:"object"`
	// DefinedAt is an SCN up to which the table has followed all DDL, and after which it has followed none.
	DefinedAt oracle.SCN `json:"defined-at,omitempty"`
	State     State      `json:"state,omitempty"`
	// Gone says that the table was dropped, or has left the capture.
	Gone bool `json:"gone,omitempty"`
	// Versions ends with the present one.
	Versions []*Version `json:"versions"`
	// Columns is the highest Column.ID.
	Columns int `json:"columns"`
}

// State says why a table's files do not give its rows. It is empty if they do.
type State string

// The states.
const (
	// Left is a table that the configuration has taken out of the filter.
	Left State = "left-the-filter"
	// AwaitsCopy is a stale table whose copy has not begun yet.
	AwaitsCopy State = "awaits-a-copy"
)

// Version is a definition of a table. All of its files have the same columns.
type Version struct {
	Definition
	Folder string `json:"folder"`
	Number int    `json:"number"`
	// Since is the commit of the statement that made the version, or 0.
	Since    oracle.SCN `json:"since,omitempty"`
	HasFiles bool       `json:"has-files,omitempty"`
	// Files counts those that the view needs. From is the name, within the folder, of the file with the table's last truncation.
	Files int    `json:"files,omitempty"`
	From  string `json:"from,omitempty"`
}

// Definition is what the files and the views need to know of a table.
type Definition struct {
	Name    Name     `json:"name"`
	Columns []Column `json:"columns"`
	// Key indexes Columns. It is empty if the table has no key.
	Key            []int             `json:"key,omitempty"`
	IndexOrganized bool              `json:"index-organized,omitempty"`
	Dropped        reconcile.Dropped `json:"dropped,omitempty"`
	// Condition is the one under which the table is fed.
	Condition string `json:"condition,omitempty"`
}

// Column is a source column in one version.
type Column struct {
	Shape
	// ID stays the same through renames and changes of type.
	ID int `json:"id"`
	// Internal is Oracle's INTCOL#, by which a renamed column is known.
	Internal int `json:"internal"`
	// Default is the value in rows that are older than the column, as text. Bytes are in hexadecimal.
	Default *string `json:"default,omitempty"`
	// Digits is room for the values that the version's files hold, if the kind is Number.
	Digits columnar.Digits `json:"digits,omitzero"`
}

// Shape is the part of a Column that cannot differ within a version.
type Shape struct {
	Name string `json:"name"`
	// Field is the column's name in the files.
	Field string        `json:"field"`
	Type  columnar.Type `json:"type"`
	// Family is the same for the Oracle types between which a column can change and keep its values.
	Family int `json:"family"`
	// Large marks the columns that supplemental logging leaves out.
	Large  bool   `json:"large,omitempty"`
	Masked bool   `json:"masked,omitempty"`
	Mask   string `json:"mask,omitempty"`
}

// Check says whether a catalog that was read from a file holds together.
func (c *Catalog) Check() error {
	damaged := errors.New("its list of tables is damaged")
	if slices.Contains(c.Folders, nil) {
		return damaged
	}
	for _, table := range c.Tables {
		if table == nil || len(table.Versions) == 0 || slices.Contains(table.Versions, nil) {
			return damaged
		}
		for _, version := range table.Versions {
			if slices.ContainsFunc(version.Key, func(i int) bool { return i < 0 || i >= len(version.Columns) }) {
				return damaged
			}
		}
	}
	return nil
}

func (d *Definition) equals(other *Definition) bool {
	return d.Name == other.Name && d.IndexOrganized == other.IndexOrganized && slices.Equal(d.Key, other.Key) &&
		slices.EqualFunc(d.Columns, other.Columns, func(a, b Column) bool { return a.Shape == b.Shape })
}

func (t *Table) present() *Version { return t.Versions[len(t.Versions)-1] }

// Holds reports whether the table is there, has that identity, and has v as its present version.
func (t *Table) Holds(id change.TableID, v *Version) bool {
	return !t.Gone && t.ID() == id && t.present() == v
}

// ID returns the identity of the source table.
func (t *Table) ID() change.TableID { return change.TableID{Container: t.Container, Obj: t.Object} }

// Name returns the table's present or last name.
func (t *Table) Name() Name { return t.present().Name }

// Condition returns the one under which the table was last fed.
func (t *Table) Condition() string { return t.present().Condition }

// Find returns the table that has an identity, and the table that has a name. Each can be nil.
func (c *Catalog) Find(id change.TableID, name Name) (same, namesake *Table) {
	if c.byID == nil {
		c.makeIndexes()
	}
	if table := c.byID[id]; table != nil && table.ID() == id {
		same = table
	}
	if table := c.byName[name]; table != nil && !table.Gone && table.present().Name == name {
		namesake = table
	}
	return same, namesake
}

// LeftUnder returns a table that had a name when it left the filter, or nil.
func (c *Catalog) LeftUnder(name Name) *Table {
	if c.folderOf[name] == nil {
		return nil
	}
	for _, table := range c.Tables {
		if table.State == Left && table.Name() == name {
			return table
		}
	}
	return nil
}

// Adopt is Define for a definition that a start has, and that has all DDL up to an SCN.
func (c *Catalog) Adopt(id change.TableID, definition *Definition, definedAt oracle.SCN) *Table {
	var since oracle.SCN
	same, _ := c.Find(id, definition.Name)
	if same != nil {
		since = same.present().Since
	}
	isNews := same == nil || same.Gone || !same.present().equals(definition)
	table, _ := c.Define(id, definition, since)
	if isNews {
		table.DefinedAt = definedAt
	}
	return table
}

// Define makes a definition the present one of its table. since is the commit of the statement, if one did that.
func (c *Catalog) Define(id change.TableID, definition *Definition, since oracle.SCN) (*Table, *Version) {
	table, namesake := c.Find(id, definition.Name)
	switch {
	case table == nil && namesake != nil:
		// An online redefinition ends so: another object takes the name, and has the same rows.
		table = namesake
	case table == nil:
		table = new(Table)
		c.Tables = append(c.Tables, table)
	case namesake != nil:
		namesake.Gone = true
	}
	table.Container, table.Object = id.Container, id.Obj
	table.Gone = false
	if table.State == Left { // it is renamed into the filter, and comes without rows as any such table does
		table.State = ""
	}
	c.byID[id], c.byName[definition.Name] = table, table
	if len(table.Versions) == 0 || !table.present().equals(definition) {
		version := c.newVersion(table, definition)
		version.Since = since
		table.Versions = append(table.Versions, version)
	}
	table.present().Dropped, table.present().Condition = definition.Dropped, definition.Condition
	return table, table.present()
}

// OfRow returns the version for a row of a transaction that began at an SCN. A transaction can stay open while a
// column is added, so a row's definition is not always the present one.
func (c *Catalog) OfRow(id change.TableID, definition *Definition, began oracle.SCN) (*Table, *Version) {
	table, _ := c.Find(id, definition.Name)
	if table == nil || table.Gone || table.present().Since == 0 || began > table.present().Since {
		return c.Define(id, definition, 0)
	}
	for _, version := range slices.Backward(table.Versions) {
		if version.equals(definition) {
			return table, version
		}
	}
	version := c.newVersion(table, definition)
	table.Versions = slices.Insert(table.Versions, len(table.Versions)-1, version)
	return table, version
}

// Remove records that a table has given up its name. With forgetRows, it has none if it comes back.
func (t *Table) Remove(forgetRows bool) {
	t.Gone = true
	if forgetRows {
		t.Versions = []*Version{{Definition: Definition{Name: t.present().Name}}}
	}
}

func (c *Catalog) newVersion(table *Table, definition *Definition) *Version {
	folder := c.folder(definition.Name)
	folder.Versions++
	version := &Version{Definition: *definition, Folder: folder.Path, Number: folder.Versions}
	version.Columns = slices.Clone(definition.Columns)
	if len(table.Versions) > 0 {
		inheritIDs(version.Columns, table.present().Columns)
		version.From = table.present().From
	}
	for i := range version.Columns {
		if column := &version.Columns[i]; column.ID == 0 {
			table.Columns++
			column.ID = table.Columns
		}
	}
	return version
}

// inheritIDs gives each column the ID of the earlier column whose values it has. A drop renumbers the
// columns, so names decide first. A rename leaves the number, and takes the old name out of the table.
func inheritIDs(columns, earlier []Column) {
	unmatched := map[string]*Column{}
	for i := range earlier {
		unmatched[earlier[i].Name] = &earlier[i]
	}
	var newlyNamed []*Column
	for i := range columns {
		column := &columns[i]
		old := unmatched[column.Name]
		delete(unmatched, column.Name)
		if old == nil {
			newlyNamed = append(newlyNamed, column)
		} else if old.Family == column.Family {
			column.ID = old.ID
		}
	}
	for _, column := range newlyNamed {
		for _, old := range unmatched {
			if old.Internal == column.Internal && old.Family == column.Family {
				column.ID = old.ID
			}
		}
	}
}
