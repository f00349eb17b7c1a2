package catalog

import "slices"

// This file says what a definition that no statement has led to means for the rows in a table's files.

// Shown returns the name of a column that a definition shows, and that some of the table's files hide; or "".
func (t *Table) Shown(now *Definition) string {
	present := t.present()
	for _, column := range now.Columns {
		if t.HasFiles() && present.Dropped.Has(column.Name) {
			return column.Name
		}
		i := present.named(column.Name)
		if i < 0 || column.Masked || !present.Columns[i].Masked {
			continue
		}
		if slices.ContainsFunc(t.Versions, func(v *Version) bool { return v.HasFiles && v.masks(present.Columns[i].ID) }) {
			return column.Name
		}
	}
	return ""
}

func (d *Definition) named(name string) int {
	return slices.IndexFunc(d.Columns, func(c Column) bool { return c.Name == name })
}

func (v *Version) masks(id int) bool {
	i := v.index(id)
	return i >= 0 && v.Columns[i].Masked
}

// Doubtful returns the names of a column that the table has lost and of one that it has gained, if there are both
// and it has files. With any number of statements in between, the second may be the first renamed, or else be new.
func (t *Table) Doubtful(now *Definition) (lost, gained string) {
	onlyIn := func(d, other *Definition) string {
		for _, column := range d.Columns {
			if other.named(column.Name) < 0 && !other.Dropped.Has(column.Name) {
				return column.Name
			}
		}
		return ""
	}
	lost, gained = onlyIn(&t.present().Definition, now), onlyIn(now, &t.present().Definition)
	if lost == "" || gained == "" || !t.HasFiles() {
		return "", ""
	}
	return lost, gained
}

// ChangesAddress reports whether a definition gives an index-organized table with files another key. Its records have no
// ROWID, and the old ones need not have the new key.
func (t *Table) ChangesAddress(now *Definition) bool {
	present := t.present()
	isSame := func(i, j int) bool { return present.Columns[i].Name == now.Columns[j].Name }
	return now.IndexOrganized && len(now.Key) > 0 && t.HasFiles() && !slices.EqualFunc(present.Key, now.Key, isSame)
}
