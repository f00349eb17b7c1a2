package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"redoflow/internal/target/parquet/columnar"
)

// viewColumn is one column through all versions of its table.
type viewColumn struct {
	// Column is as the latest version has it.
	Column
	// shown is a type that holds its values in every file.
	shown columnar.Type
	// onlyClear leaves out the files in which the column is masked.
	onlyClear bool
}

// rerun is the message of a view that is older than the files.
const rerun = "'this view is older than the files; run the file of views again'"

// clearID returns the ID under which a query reads a column only from the files that do not mask it. A key that
// is masked later must still tell the older records apart.
func (t *Table) clearID(id int) int {
	if slices.ContainsFunc(t.Versions, func(v *Version) bool { return v.masks(id) }) {
		return t.Columns + id
	}
	return id
}

// follow returns the column with that ID, which may be a clearID.
func (d *dialect) follow(table *Table, id int) viewColumn {
	followed := viewColumn{onlyClear: id > table.Columns}
	if followed.onlyClear {
		id -= table.Columns
	}
	var written []Column
	var firstDefault *string
	for _, version := range table.Versions {
		if i := version.index(id); i >= 0 && (!followed.onlyClear || !version.masks(id)) {
			firstDefault = cmp.Or(firstDefault, version.Columns[i].Default)
			followed.Column = version.Columns[i]
			if version.HasFiles || version == table.present() {
				written = append(written, followed.Column)
			}
		}
	}
	// The dictionary forgets the default once every row stores the column, and old files do not learn of that.
	followed.Default = firstDefault
	if followed.Masked && firstDefault != nil {
		followed.Default = &followed.Mask
	}
	followed.shown = commonType(append(written, followed.Column))
	if d.typeName(followed.shown) == "" {
		followed.shown = columnar.Type{Kind: columnar.Text}
	}
	return followed
}

func (v *Version) index(id int) int {
	return slices.IndexFunc(v.Columns, func(c Column) bool { return c.ID == id })
}

// commonType returns the type that holds the values of all those columns, which is text if no other does.
func commonType(columns []Column) columnar.Type {
	text, first := columnar.Type{Kind: columnar.Text}, columns[0].Type
	var room columnar.Digits
	same, numeric := first.Kind != columnar.Number, true
	for _, column := range columns {
		same = same && column.Type == first
		switch column.Type.Kind {
		case columnar.Decimal:
			room = room.Join(columnar.Digits{Whole: column.Type.Precision - column.Type.Scale, Fraction: column.Type.Scale})
		case columnar.Number:
			room = room.Join(column.Digits)
			if column.Default != nil {
				room = room.Join(columnar.DigitsOf([]byte(*column.Default)))
			}
		default:
			numeric = false
		}
	}
	switch {
	case same:
		return first
	case numeric && room.FitsDecimal():
		return columnar.Type{Kind: columnar.Decimal, Precision: columnar.MaxPrecision, Scale: room.Fraction}
	}
	return text
}

// read returns the expressions for a column's value in the files of a version, and for whether a record gives it.
func (d *dialect) read(version *Version, column viewColumn) (value, logged string) {
	i := version.index(column.ID)
	if i < 0 {
		return d.defaultOf(column), "true"
	}
	stored := version.Columns[i]
	logged = fmt.Sprintf("substr(%s, %d, 1) <> '%c'", FieldLogged, i+1, NotLogged)
	field := d.identifier(stored.Field)
	switch {
	case column.onlyClear && stored.Masked:
		return d.cast("NULL", column.shown), "false"
	case column.Masked:
		return fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", field, d.literal(column.Mask)), logged
	case stored.Type == column.shown:
		return field, logged
	case column.shown.Kind == columnar.Text:
		return d.text(field, stored.Type), logged
	case stored.Type.Kind == columnar.Number:
		// A cast would round a number that was written after the view was made.
		tooFine := fmt.Sprintf("instr(%[1]s, '.') > 0 AND length(%[1]s) - instr(%[1]s, '.') > %[2]d", field, column.shown.Scale)
		return fmt.Sprintf("CASE WHEN %s THEN %s(%s) ELSE %s END", tooFine, d.fail, rerun, d.cast(field, column.shown)), logged
	}
	return d.cast(field, column.shown), logged
}

// defaultOf returns what a column holds in the rows that are older than the column.
func (d *dialect) defaultOf(column viewColumn) string {
	switch {
	case column.Default == nil:
		return d.cast("NULL", column.shown)
	case column.shown.Kind == columnar.Bytes:
		return fmt.Sprintf("unhex(%s)", d.literal(*column.Default))
	}
	return d.cast(d.literal(*column.Default), column.shown)
}
