package catalog

import (
	_ "embed"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/template"
)

//go:embed view.sql.tmpl
var queryText string

var queryTemplate = template.Must(template.New("view").Parse(queryText))

// query is what queryTemplate needs to know of a table.
type query struct {
	Position, Last string
	Sources        []source
	// Address tells apart the rows of records that have no ROWID.
	Address    string
	Identities []identity
	// Identifying has the ID of each column of the Identities.
	Identifying []int
	Shown       []shownColumn
}

// source is the files of one version.
type source struct {
	Files string
	// Identity indexes query.Identities.
	Identity int
	Columns  []sourceColumn
}

type sourceColumn struct {
	ID            int
	Value, Logged string
}

// identity is the columns by which a row was known in some versions: a key, or else all that redo always has.
type identity struct {
	ids            []int
	IsKey          bool
	Values, Logged string
}

type shownColumn struct {
	ID   int
	Name string
}

// selectRows returns the query for a table's present rows.
func (d *dialect) selectRows(table *Table) (string, error) {
	q := query{Position: d.position, Last: d.last}
	columns := map[int]viewColumn{}
	var ids []int
	need := func(id int) {
		if _, ok := columns[id]; !ok {
			columns[id] = d.follow(table, id)
			ids = append(ids, id)
		}
	}
	names := Names{}
	for _, column := range table.present().Columns {
		need(column.ID)
		q.Shown = append(q.Shown, shownColumn{column.ID, d.identifier(names.Take(column.Name))})
	}
	written := slices.DeleteFunc(slices.Clone(table.Versions), func(v *Version) bool { return !v.HasFiles })
	if len(written) == 0 {
		return d.selectNothing(q.Shown, columns), nil
	}
	for _, version := range written {
		q.Sources = append(q.Sources, source{
			Files: d.files(pattern(version.Folder, strconv.Itoa(version.Number))), Identity: q.addIdentity(identityOf(table, version)),
		})
	}
	for _, id := range q.Identifying {
		need(id)
	}
	q.Address = "_at"
	for i := range q.Identities {
		d.spellIdentity(&q.Identities[i], columns)
	}
	for i, version := range written {
		for _, id := range ids {
			value, logged := d.read(version, columns[id])
			q.Sources[i].Columns = append(q.Sources[i].Columns, sourceColumn{id, value, logged})
		}
		if version.IndexOrganized {
			q.Address = q.Identities[q.Sources[i].Identity].Values
		}
	}
	var text strings.Builder
	err := queryTemplate.Execute(&text, q)
	return text.String(), err
}

func (d *dialect) selectNothing(shown []shownColumn, columns map[int]viewColumn) string {
	var list []string
	for _, column := range shown {
		list = append(list, d.cast("NULL", columns[column.ID].shown)+" AS "+column.Name)
	}
	return "SELECT " + strings.Join(list, ", ") + " WHERE false"
}

// identityOf returns the identity of a version's rows. Without a key, the present columns are enough: rows
// that differ only in a dropped column can stand for each other.
func identityOf(table *Table, version *Version) identity {
	found := identity{IsKey: len(version.Key) > 0}
	for _, i := range version.Key {
		found.ids = append(found.ids, table.clearID(version.Columns[i].ID))
	}
	for _, column := range table.present().Columns {
		if !found.IsKey && !column.Large {
			found.ids = append(found.ids, column.ID)
		}
	}
	return found
}

// addIdentity lists the identity of the next version, unless the one before had it too, and returns its index.
func (q *query) addIdentity(added identity) int {
	last := len(q.Identities) - 1
	if last >= 0 && q.Identities[last].IsKey == added.IsKey && slices.Equal(q.Identities[last].ids, added.ids) {
		return last
	}
	q.Identities = append(q.Identities, added)
	for _, id := range added.ids {
		if !slices.Contains(q.Identifying, id) {
			q.Identifying = append(q.Identifying, id)
		}
	}
	return len(q.Identities) - 1
}

func (d *dialect) spellIdentity(spelled *identity, columns map[int]viewColumn) {
	var values, logged []string
	for _, id := range spelled.ids {
		values = append(values, d.text(fmt.Sprint("c", id), columns[id].shown))
		logged = append(logged, fmt.Sprint("has", id))
	}
	if len(values) == 0 { // a table of nothing but LOBs
		values, logged = []string{"''"}, []string{"false"}
	}
	spelled.Values = d.list + "(" + strings.Join(values, ", ") + ")"
	spelled.Logged = strings.Join(logged, ", ")
}
