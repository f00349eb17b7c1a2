package pgschema

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"redoflow/internal/change"
	"redoflow/internal/target/reconcile"
)

// OwnSchema holds redoflow's own tables. The schemas of dropped tables have names that begin with it.
const OwnSchema = "redoflow"

// maxNameBytes is the length at which PostgreSQL cuts a name.
const maxNameBytes = 63

// Name is that of a table in PostgreSQL.
type Name struct{ Schema, Table string }

// SQL returns the name for use in a statement.
func (n Name) SQL() string { return pgx.Identifier{n.Schema, n.Table}.Sanitize() }

func (n Name) String() string { return n.Schema + "." + n.Table }

// Quote returns the name of a column or a schema for use in a statement.
func Quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// Mapping holds the user's exceptions to the usual names and types. Its keys are names as Oracle's
// dictionary has them, joined by dots, and after the container's if the run names containers.
type Mapping struct {
	// Names gives the schema of an OWNER, the table or schema.table of an OWNER.TABLE, and the column of
	// an OWNER.TABLE.COLUMN.
	Names map[string]string
	// Types gives one of Choices for an OWNER.TABLE.COLUMN.
	Types map[string]string
}

// Fold returns the name that an Oracle name has in PostgreSQL, so that SQL which worked there still finds
// it: one without lower case is folded as PostgreSQL folds names, and any other is kept.
func Fold(name string) string {
	isLower := func(r rune) bool { return 'a' <= r && r <= 'z' }
	if !strings.ContainsFunc(name, isLower) {
		name = strings.Map(lowerASCII, name)
	}
	return shorten(name)
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

func shorten(name string) string {
	for len(name) > maxNameBytes {
		_, size := utf8.DecodeLastRuneInString(name)
		name = name[:len(name)-size]
	}
	return name
}

// Schema returns the schema of an owner's objects.
func (m *Mapping) Schema(database *change.Database, owner string) string {
	if schema, mapped := m.Names[database.Qualify(owner)]; mapped {
		return shorten(schema)
	}
	if database != nil && database.InTableNames {
		return shorten(Fold(database.Name) + "_" + Fold(owner))
	}
	return Fold(owner)
}

func (m *Mapping) tableName(t *change.Table) (Name, error) {
	name := Name{m.Schema(t.Database, t.Owner), Fold(t.Name)}
	if mapped, ok := m.Names[t.FullName()]; ok {
		name.Table = shorten(mapped)
		if schema, table, qualified := strings.Cut(mapped, "."); qualified {
			name = Name{shorten(schema), shorten(table)}
		}
	}
	if strings.HasPrefix(name.Schema, "pg_") || name.Schema == "information_schema" || name.Schema == OwnSchema {
		return name, fmt.Errorf("the schema %s is reserved; give %s another in the setting names",
			name.Schema, t.Database.Qualify(t.Owner))
	}
	return name, nil
}

// systemColumns are the names that PostgreSQL keeps for itself in every table, quoted or not.
var systemColumns = []string{"tableoid", "xmin", "cmin", "xmax", "cmax", "ctid"}

func (m *Mapping) columnName(t *change.Table, column string) string {
	if mapped, ok := m.Names[t.FullName()+"."+column]; ok {
		return shorten(mapped)
	}
	name := Fold(column)
	if slices.Contains(systemColumns, name) {
		return name + "_"
	}
	return name
}

// Entries returns the keys of the mapping.
func (m *Mapping) Entries() (entries reconcile.Unmatched) {
	for _, key := range slices.Sorted(maps.Keys(m.Names)) {
		entries = append(entries, reconcile.Entry{Setting: "names", Key: key})
	}
	for _, key := range slices.Sorted(maps.Keys(m.Types)) {
		entries = append(entries, reconcile.Entry{Setting: "types", Key: key, OfColumn: true})
	}
	return entries
}
