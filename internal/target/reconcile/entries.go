package reconcile

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"redoflow/internal/change"
	"redoflow/internal/filter"
)

// Entry is a key of a target's setting, which names an owner, a table or a column as the dictionary spells it.
type Entry struct {
	Setting, Key string
	// OfColumn says that the setting is only for columns.
	OfColumn bool
}

// Unmatched are the entries that name nothing. Each is a slip, or is for what is yet to be created or has been dropped.
type Unmatched []Entry

// namesOf yields the names by which an entry can mean a table, its owner or its columns, and whether each is a column's.
func namesOf(table *change.Table) iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		full := table.FullName()
		if !yield(table.Database.Qualify(table.Owner), false) || !yield(full, false) {
			return
		}
		for i := range table.Columns {
			if !yield(full+"."+table.Columns[i].Name, true) {
				return
			}
		}
		for _, name := range table.Dropped {
			if !yield(full+"."+name, true) {
				return
			}
		}
	}
}

// Without returns the entries that name nothing in some further tables either.
func (u Unmatched) Without(tables ...*change.Table) Unmatched {
	if len(u) == 0 {
		return nil
	}
	isColumn := map[string]bool{} // has the keys that are names
	keys := map[string]bool{}
	for _, entry := range u {
		keys[entry.Key] = true
	}
	for _, table := range tables {
		for name, ofColumn := range namesOf(table) {
			if keys[name] {
				isColumn[name] = isColumn[name] || ofColumn
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(u), func(entry Entry) bool {
		ofColumn, matches := isColumn[entry.Key]
		return matches && (ofColumn || !entry.OfColumn)
	})
}

// Review returns the errors of the entries that are slips, and warnings of the others. isNew reports whether a table is
// new to the target. Only for such a table is a guess made, since an entry may have served another until a drop or a rename.
func (u Unmatched) Review(tables []*change.Table, isNew func(*change.Table) bool) (faults []error, warnings []string) {
	newTables := slices.DeleteFunc(slices.Clone(tables), func(table *change.Table) bool { return !isNew(table) })
	for _, entry := range u {
		err := entry.misspelling(tables)
		if err == nil {
			err = entry.likelySlip(newTables)
		}
		if err != nil {
			faults = append(faults, err)
		} else {
			warnings = append(warnings, fmt.Sprintf("the setting %s has %s, which is no captured owner, table or column",
				entry.Setting, entry.Key))
		}
	}
	return faults, warnings
}

// Follow returns the entries that are unmatched after a transaction, or an error if one was meant for what that has created.
func (u Unmatched) Follow(redefined []change.Redefinition) (Unmatched, error) {
	var tables []*change.Table
	for _, r := range redefined {
		if r.New != nil {
			tables = append(tables, r.New)
		}
	}
	u = u.Without(tables...)
	for _, entry := range u {
		if err := entry.misspelling(tables); err != nil {
			return u, err
		}
	}
	return u, nil
}

var quotesAndSpaces = strings.NewReplacer(`"`, "", "'", "", " ", "")

// misspelling returns an error if an entry misses a name only by letter case, quotes or spaces.
func (e Entry) misspelling(tables []*change.Table) error {
	bare := quotesAndSpaces.Replace(e.Key)
	for _, table := range tables {
		for name, ofColumn := range namesOf(table) {
			switch {
			case !strings.EqualFold(bare, quotesAndSpaces.Replace(name)):
			case e.OfColumn && !ofColumn:
				return fmt.Errorf("the setting %s has %s, which is no column\nWrite OWNER.TABLE.COLUMN", e.Setting, e.Key)
			default:
				return fmt.Errorf("the setting %s has %s, which misses %s\n"+
					"Spell it as the dictionary does, without double quotes: %[3]s", e.Setting, e.Key, name)
			}
		}
	}
	return nil
}

// likelySlip returns an error if an entry misses a name by one letter or by its first parts, or names a column that its table lacks.
func (e Entry) likelySlip(tables []*change.Table) error {
	bare := strings.ToUpper(quotesAndSpaces.Replace(e.Key))
	var lacking *change.Table
	for _, table := range tables {
		if strings.HasPrefix(bare, strings.ToUpper(table.FullName())+".") {
			lacking = table
		}
		for name, ofColumn := range namesOf(table) {
			upper := strings.ToUpper(name)
			lacksParts := strings.HasSuffix(upper, "."+bare) || strings.HasSuffix(bare, "."+upper) && strings.Contains(upper, ".")
			if (ofColumn || !e.OfColumn) && (lacksParts || filter.IsTypoOf(bare, upper)) {
				return fmt.Errorf("the setting %s has %s, which matches nothing, and is much like %s\n"+
					"Correct it. If it is for what is yet to be created, add it once the capture has taken %s",
					e.Setting, e.Key, name, table.FullName())
			}
		}
	}
	if lacking == nil {
		return nil
	}
	return fmt.Errorf("the setting %s has %s, and %s stores no such column\n"+
		"Correct it, or remove it. If the column is yet to be added, add the entry once the capture has taken the table",
		e.Setting, e.Key, lacking.FullName())
}
