package dict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"redoflow/internal/tabledef"
)

// build makes a table's definition from its rows.
func (d *Dictionary) build(obj uint32, s *selection) *tabledef.Table {
	tab := d.rows.tabs.one(obj)
	t := &tabledef.Table{
		Obj: obj, Owner: s.owner, Name: s.name, Captured: s.captured, System: s.system, Watched: s.watched,
		Container: d.options.Container, UnknownOwner: s.unknownOwner, FormerNames: s.formerNames,
		IndexOrganized: tab.property.has(tabIOT), RowSCN: tab.flags.has(tabRowSCN),
	}
	if deferred := d.rows.deferred.one(obj); deferred != nil {
		t.Compressed = deferred.flags.has(deferredCompressed)
	}
	if enc := d.rows.encs.one(obj); enc != nil {
		t.Encryption = &tabledef.Encryption{
			Algorithm: int(enc.algorithm), Integrity: int(enc.integrity),
			MasterKeyID: strings.TrimRight(enc.masterKeyID, "\x00"), WrappedKey: enc.wrappedKey,
		}
	}
	sources := d.buildColumns(t)
	d.addDefaults(t, sources)
	d.addAliases(t, sources)
	d.addKeys(t)
	d.addLogging(t)
	d.markNeeds(t)
	return t
}

// columnSource gives a column's row, and the row of the column whose name it has.
type columnSource struct{ stored, named *colRow }

func (d *Dictionary) buildColumns(t *tabledef.Table) []columnSource {
	rows, count := d.rows.cols.groups[t.Obj], 0
	var opaque []*colRow
	for _, r := range rows {
		count = max(count, int(r.stored))
		if r.stored == 0 && r.declared > 0 && tabledef.Type(r.kind) == tabledef.TypeOpaque {
			opaque = append(opaque, r)
		} else if r.stored == 0 {
			t.Virtual = append(t.Virtual, r.name)
		}
	}
	slices.Sort(t.Virtual)
	sources := make([]columnSource, count)
	for _, r := range rows {
		if r.stored > 0 {
			sources[r.stored-1] = columnSource{r, r}
		}
	}
	t.Columns = make([]tabledef.Column, count)
	for i := range sources {
		r, c := sources[i].stored, &t.Columns[i]
		if r == nil {
			*c = tabledef.Column{Name: fmt.Sprintf("COL_%d", i), Precision: -1, Scale: -1, Nullable: true, Missing: true}
			continue
		}
		*c = d.column(r)
		if r.property.has(colGenerated) && (c.Type == tabledef.TypeCLOB || c.Type == tabledef.TypeBLOB) {
			if at := slices.IndexFunc(opaque, func(o *colRow) bool { return o.declared == r.declared }); at >= 0 {
				sources[i].named, c.Name, c.XML, c.Invisible = opaque[at], opaque[at].name, true, false
			}
		}
		t.HasLocators, t.HasEncrypted = t.HasLocators || c.Locator, t.HasEncrypted || c.Encrypted
	}
	addColumnsStoredElsewhere(t, rows)
	return sources
}

// addColumnsStoredElsewhere tells them from virtual columns by their types: a virtual column cannot be of a user's type.
func addColumnsStoredElsewhere(t *tabledef.Table, rows []*colRow) {
	for _, r := range rows {
		if r.stored == 0 && r.declared > 0 && !tabledef.Type(r.kind).Decoded() && t.ColumnIndex(r.name) < 0 {
			t.Elsewhere = append(t.Elsewhere, r.name)
		}
	}
	slices.Sort(t.Elsewhere)
}

func (d *Dictionary) column(r *colRow) tabledef.Column {
	has := r.property.has
	c := tabledef.Column{
		Name: r.name, Type: tabledef.Type(r.kind), Length: int(r.length), Precision: int(r.precision), Scale: int(r.scale),
		Charset: uint16(r.charsetID), Nullable: r.notNull == 0, Declared: int(r.declared), Internal: int(r.internal),
		Hidden: has(colHidden), Unused: has(colUnused), Guard: has(colGuard), Nested: has(colNested),
		Locator: has(colInLOB), Encrypted: has(colEncrypted), Salted: has(colEncrypted) && !has(colUnsalted),
	}
	if r.scale == statedMinusOne {
		c.Scale, c.RoundsToTens = -1, true
	}
	internal := has(colGenerated|colNested) || strings.HasPrefix(r.name, "SYS_")
	c.Invisible = c.Hidden && !c.Unused && !c.Guard && (has(colInvisible) || !internal)
	switch c.Type {
	case tabledef.TypeCLOB, tabledef.TypeBLOB, tabledef.TypeJSON, tabledef.TypeVector:
		c.Locator = true
	}
	switch r.charsetForm {
	case 1:
		c.Charset = cmp.Or(d.file.CharsetID, c.Charset)
	case 2:
		c.Charset = cmp.Or(d.file.NCharsetID, c.Charset)
	}
	return c
}

// addDefaults describes the columns that older rows do not store.
func (d *Dictionary) addDefaults(t *tabledef.Table, sources []columnSource) {
	guard := slices.IndexFunc(t.Columns, func(c tabledef.Column) bool { return c.Guard })
	for i, source := range sources {
		if source.stored != nil && source.stored.property.has(colAdded) {
			t.Columns[i].Added, t.HasAdded = &tabledef.Added{GuardColumn: -1}, true
		}
	}
	for _, r := range d.rows.ecols.groups[t.Obj] {
		if i := t.InternalIndex(r.internal); i >= 0 {
			added := &tabledef.Added{Default: r.value, GuardColumn: -1}
			if r.guardBit >= 0 && guard >= 0 {
				added.GuardColumn, added.GuardBit = guard, int(r.guardBit)
			}
			t.Columns[i].Added, t.HasAdded = added, true
		}
	}
}
