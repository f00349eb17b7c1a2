package reconcile

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"redoflow/internal/change"
	"redoflow/internal/tabledef"
)

// RefuseUndecoded returns an error if any table of a start has columns whose values the target would lack. It names all of them.
func RefuseUndecoded(tables ...*change.Table) error { return refuseUndecoded(tables, "") }

// RefuseUndecodedAfterDDL is RefuseUndecoded for the definitions that a transaction makes. The next start
// is from before that transaction, and so must be told that the columns are yet to come.
func RefuseUndecodedAfterDDL(redefined []change.Redefinition) error {
	var tables []*change.Table
	for _, r := range redefined {
		if r.New != nil && len(r.New.Undecoded) > 0 {
			tables = append(tables, r.New)
		}
	}
	return refuseUndecoded(tables, ", in-advance: true")
}

func refuseUndecoded(tables []*change.Table, moreKeys string) error {
	var columns, entries []string
	for _, table := range tables {
		if len(table.Undecoded) == 0 {
			continue
		}
		var dropped []string
		for _, name := range table.Undecoded {
			columns = append(columns, table.FullName()+"."+name)
			dropped = append(dropped, yamlText(tabledef.QuoteName(name)))
		}
		name := tabledef.QuoteName(table.Owner) + "." + tabledef.QuoteName(table.Name)
		if table.Database.InTableNames {
			name = tabledef.QuoteName(table.Database.Name) + "." + name
		}
		entries = append(entries, fmt.Sprintf("  - {name: %s, drop: [%s]%s}", yamlText(name), strings.Join(dropped, ", "), moreKeys))
	}
	if len(entries) == 0 {
		return nil
	}
	return errors.New("the target would lack the values of " + strings.Join(columns, ", ") +
		", since object types, collections and BFILE are not decoded\n" +
		"To go on without them, add this at the end of the list of tables that the target takes:\n" + strings.Join(entries, "\n"))
}

var plainYAML = regexp.MustCompile(`^[A-Z][A-Z0-9_.]*$`)

// yamlText spells a text so that the configuration's reader takes it as it is.
func yamlText(text string) string {
	if plainYAML.MatchString(text) {
		return text
	}
	return "'" + strings.NewReplacer("'", "''", "${", "$${").Replace(text) + "'"
}
