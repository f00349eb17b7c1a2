package catalog

import (
	"slices"
	"strings"
	"testing"

	"redoflow/internal/change"
	"redoflow/internal/target/parquet/columnar"
)

func definition(table string, columns ...string) *Definition {
	d := &Definition{Name: Name{Owner: "APP", Table: table}}
	for i, name := range columns {
		d.Columns = append(d.Columns, Column{Shape: Shape{Name: name, Field: name, Type: columnar.Type{Kind: columnar.Text}}, Internal: i + 1})
	}
	return d
}

func columnIDs(v *Version) (ids []int) {
	for _, column := range v.Columns {
		ids = append(ids, column.ID)
	}
	return ids
}

func TestOnlineRedefinitionKeepsTheRows(t *testing.T) {
	var c Catalog
	old, _ := c.Define(change.TableID{Obj: 1}, definition("ORDERS", "A", "B"), 0)
	now, version := c.Define(change.TableID{Obj: 2}, definition("ORDERS", "B", "A"), 100)
	if now != old || !slices.Equal(columnIDs(version), []int{2, 1}) {
		t.Errorf("the new object has the columns %v of table %p, want [2 1] of %p", columnIDs(version), now, old)
	}
}

func TestContainersHaveViewsOfTheirOwn(t *testing.T) {
	var c Catalog
	for i, container := range []string{"PDB1", "PDB2"} {
		d := definition("ORDERS", "A")
		d.Name.Container = container
		c.Define(change.TableID{Container: uint16(3 + i), Obj: 1}, d, 0)
	}
	script, err := c.DuckDBViews()
	for _, view := range []string{`VIEW "pdb1_app"."orders"`, `VIEW "pdb2_app"."orders"`} {
		if err != nil || !strings.Contains(string(script), view) {
			t.Errorf("the script lacks %s: %v\n%s", view, err, script)
		}
	}
}

func TestOldRowsKeepTheFirstDefault(t *testing.T) {
	var c Catalog
	id, added := change.TableID{Obj: 1}, definition("ORDERS", "A", "B")
	added.Columns[1].Default = new("first")
	_, version := c.Define(id, definition("ORDERS", "A"), 0)
	version.HasFiles = true
	c.Define(id, added, 100)
	c.Define(id, definition("ORDERS", "A", "B", "C"), 200)
	if script, _ := c.DuckDBViews(); !strings.Contains(string(script), "CAST('first' AS VARCHAR) AS c2") {
		t.Errorf("the oldest files lack the default:\n%s", script)
	}
}
