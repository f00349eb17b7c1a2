package catalog

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

const duckDBHeader = `-- The present rows of each table, for DuckDB. redoflow replaces this file as the tables change.
-- Run it from inside this folder. From elsewhere, first run: SET VARIABLE redoflow_root = 'FOLDER/';
`

const sparkHeader = `-- The present rows of each table, for Spark 4.1 or later. redoflow replaces this file as the tables change.
SET spark.sql.variable.substitute = false;
SET spark.sql.legacy.parquet.nanosAsLong = true;
SET spark.sql.cteRecursionRowLimit = -1;
`

// HasView reports whether a table's rows can be told apart, and have anything to show.
func (d *Definition) HasView() bool {
	return len(d.Columns) > 0 && (!d.IndexOrganized || len(d.Key) > 0)
}

// tablesByName returns the table that has each name which was ever in the capture, or nil for a name
// that has no view now. Names in capitals come first, and so keep their spelling where two differ only in case.
func (c *Catalog) tablesByName() ([]Name, map[Name]*Table) {
	var names []Name
	for _, folder := range c.Folders {
		names = append(names, folder.Name)
	}
	slices.SortFunc(names, func(a, b Name) int { return slices.Compare(a.parts(), b.parts()) })
	tables := map[Name]*Table{}
	for _, table := range c.Tables {
		if !table.Gone && table.present().HasView() {
			tables[table.present().Name] = table
		}
	}
	return names, tables
}

// duckDBReserved are the names that DuckDB gives to catalogs and schemas of its own.
var duckDBReserved = []string{"system", "temp", "memory", "information_schema", "pg_catalog"}

// DuckDBViews returns the script that makes a view OWNER.TABLE of each table.
func (c *Catalog) DuckDBViews() ([]byte, error) {
	script := bytes.NewBufferString(duckDBHeader)
	versions := map[string]int{}
	for _, folder := range c.Folders {
		versions[folder.Path] = folder.Versions
	}
	schemas := map[string]Names{}
	names, tables := c.tablesByName()
	for _, name := range names {
		parts := name.parts()
		schema := strings.ToLower(strings.Join(parts[:len(parts)-1], "_"))
		if slices.Contains(duckDBReserved, schema) {
			schema += "_"
		}
		if schemas[schema] == nil {
			schemas[schema] = Names{}
			fmt.Fprintf(script, "\nCREATE SCHEMA IF NOT EXISTS %s;\n", duckDB.identifier(schema))
		}
		view := duckDB.identifier(schema) + "." + duckDB.identifier(schemas[schema].Take(strings.ToLower(name.Table)))
		table := tables[name]
		if table == nil {
			fmt.Fprintf(script, "\nDROP VIEW IF EXISTS %s;\n", view)
			continue
		}
		rows, err := duckDB.selectRows(table)
		if err != nil {
			return nil, err
		}
		guard := staleGuard(table, versions[table.present().Folder])
		fmt.Fprintf(script, "\nCREATE OR REPLACE VIEW %s AS\n%s\n%s;\n", view, rows, guard)
	}
	return script.Bytes(), nil
}

// staleGuard returns a clause that makes a view fail once its table has files that the view does not read.
// As a limit it is evaluated even if the view has no rows.
func staleGuard(table *Table, lastNumber int) string {
	present := table.present()
	number := `TRY_CAST(regexp_extract(file, '-v(\d+)\.parquet$', 1) AS INTEGER)`
	isUnread := fmt.Sprintf("%s > %d", number, lastNumber) // a version may never get a file
	if !present.HasFiles {
		isUnread += fmt.Sprintf(" OR %s = %d", number, present.Number)
	}
	return fmt.Sprintf("LIMIT (SELECT CASE WHEN count(*) > 0 THEN error(%s) ELSE 1000000000000000000 END "+
		"FROM glob(%s'%s') WHERE %s)", rerun, duckRoot, pattern(present.Folder, "*"), isUnread)
}

// SparkViews returns the script that makes a temporary view OWNER_TABLE of each table. root is the folder as
// Spark names it.
func (c *Catalog) SparkViews(root string) ([]byte, error) {
	script := bytes.NewBufferString(sparkHeader)
	d, taken := spark(root), Names{}
	names, tables := c.tablesByName()
	for _, name := range names {
		view := d.identifier(taken.Take(strings.ToLower(plainName(name, "_"))))
		if table := tables[name]; table != nil {
			rows, err := d.selectRows(table)
			if err != nil {
				return nil, err
			}
			fmt.Fprintf(script, "\nCREATE OR REPLACE TEMPORARY VIEW %s AS\n%s;\n", view, rows)
		}
	}
	return script.Bytes(), nil
}
