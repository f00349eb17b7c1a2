package tableread

import (
	"fmt"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/tabledef"
)

// A value comes in the query's row as hexadecimal digits, or as one of these marks.
const (
	markPresent = "P" // it is not NULL, and no more was asked
	markEmpty   = "Z" // a LOB without content
	markLarge   = "L" // it must be read in pieces
)

// An expression of SQL has 4000 bytes at most, so that is the room for a value's digits.
const (
	maxInlineBytes      = 2000
	maxInlineCharacters = maxInlineBytes / 4
)

// field is how one column is selected.
type field struct {
	index  int // into the table's Columns
	column *change.Column
	// expression is in the query's select list.
	expression string
	// pieces is the PL/SQL that reads a large value. It is empty if there can be none.
	pieces string
	// joined says that its digits follow the ROWID in the first item of the select list, after a comma.
	joined bool
	// plain says that the value comes as its stored bytes, and not as digits.
	plain bool
}

// maxJoined values of 22 bytes fit in one expression, with their commas and a ROWID.
const maxJoined = 80

// isShort reports whether a field's type keeps its stored values to 22 bytes.
func (f *field) isShort() bool {
	switch f.column.Type {
	case tabledef.TypeNumber, tabledef.TypeFloat, tabledef.TypeDouble, tabledef.TypeDate, tabledef.TypeTimestamp,
		tabledef.TypeTimestampTZ, tabledef.TypeTimestampLTZ, tabledef.TypeIntervalYM, tabledef.TypeIntervalDS:
		return !f.column.Masked
	default:
		return false
	}
}

// fieldsOf returns the columns of a table that are read.
func fieldsOf(table *change.Table) (fields []field) {
	for i := range table.Columns {
		column := &table.Columns[i]
		unwanted := column.Omitted && !column.InKey && !slices.Contains(table.Key, i) && !slices.Contains(table.Tag, i)
		if !unwanted && !column.Missing && !column.Unused {
			fields = append(fields, fieldOf(table, i))
		}
	}
	return fields
}

func fieldOf(table *change.Table, index int) field {
	column := &table.Columns[index]
	name := "t." + tabledef.QuoteName(column.Name)
	f := field{index: index, column: column}
	asLOB := func(content string, kind lobKind) {
		f.expression = fmt.Sprintf("CASE WHEN DBMS_LOB.GETLENGTH(%[1]s) = 0 THEN '%[2]s' WHEN DBMS_LOB.GETLENGTH(%[1]s) > %[3]d THEN '%[4]s' "+
			"ELSE RAWTOHEX(DBMS_LOB.SUBSTR(%[1]s, %[3]d, 1)) END", content, markEmpty, kind.inline, markLarge)
		f.pieces = fmt.Sprintf(sqlLOBPiece, kind.lob, kind.piece, kind.amount, content, sqlName(table), kind.bytes)
	}
	if column.XML {
		name += ".XMLDATA" // the hidden column, with the document as it is stored
	}
	switch {
	case column.Masked || !column.Type.Decoded():
		f.expression = fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN '%s' END", name, markPresent)
	case column.Type == tabledef.TypeLong || column.Type == tabledef.TypeLongRaw:
		f.expression = name // no function takes one
	case column.Type == tabledef.TypeBoolean:
		f.expression = fmt.Sprintf("CASE WHEN %[1]s THEN '01' WHEN NOT %[1]s THEN '00' END", name)
	case column.Type == tabledef.TypeBLOB:
		asLOB(name, binaryLOB)
	case column.Type == tabledef.TypeCLOB && isNational(table, column):
		asLOB(name, nationalLOB)
	case column.Type == tabledef.TypeCLOB:
		asLOB(name, textLOB)
	case column.Type == tabledef.TypeJSON:
		asLOB("JSON_QUERY("+name+", '$' RETURNING BLOB FORMAT OSON)", binaryLOB)
	case column.Type == tabledef.TypeVector:
		asLOB("VECTOR_DIMENSION_FORMAT("+name+") || VECTOR_SERIALIZE("+name+" RETURNING CLOB)", textLOB)
	case passesUnchanged(column):
		f.expression, f.plain = name, true
	case column.Length > maxInlineBytes && column.Type != tabledef.TypeURowID:
		f.expression = fmt.Sprintf("CASE WHEN VSIZE(%[1]s) > %[2]d THEN '%[3]s' ELSE RAWTOHEX(%[1]s) END", name, maxInlineBytes, markLarge)
		bytes := "UTL_RAW.CAST_TO_RAW(content)"
		if column.Type == tabledef.TypeRaw {
			bytes = "content"
		}
		f.pieces = fmt.Sprintf(sqlWholeValue, sqlName(table), tabledef.QuoteName(column.Name), bytes)
	default:
		f.expression = "RAWTOHEX(" + name + ")"
	}
	return f
}

// Character sets. The last two can be a database's national one.
const (
	charsetAL32UTF8  = 873
	charsetUTF8      = 871
	charsetAL16UTF16 = 2000
)

// passesUnchanged reports whether the driver gives a column's stored bytes. It asks for text in the database's own
// character set, so Oracle converts and checks nothing, and the driver then converts all but UTF-8.
func passesUnchanged(column *change.Column) bool {
	isText := column.Type == tabledef.TypeVarchar || column.Type == tabledef.TypeChar
	return !column.Locator && (column.Type == tabledef.TypeRaw || isText && column.Charset == charsetAL32UTF8)
}

// isNational reports whether a column is an NCHAR, NVARCHAR2 or NCLOB, as far as that changes its bytes.
func isNational(table *change.Table, column *change.Column) bool {
	if column.Charset == charsetUTF8 && table.Database != nil && table.Database.Charset != nil {
		return table.Database.Charset.ID() != charsetUTF8
	}
	return column.Charset == charsetAL16UTF16
}

// lobKind is how PL/SQL reads one kind of LOB. Sizes are in its units: bytes or characters.
type lobKind struct {
	lob, piece, bytes string
	inline, amount    int
}

var (
	binaryLOB   = lobKind{"BLOB", "RAW(32767)", "piece", maxInlineBytes, 32767}
	textLOB     = lobKind{"CLOB", "VARCHAR2(32767)", "UTL_RAW.CAST_TO_RAW(piece)", maxInlineCharacters, 8191}
	nationalLOB = lobKind{"NCLOB", "NVARCHAR2(8191)", "UTL_RAW.CAST_TO_RAW(piece)", maxInlineCharacters, 8191}
)

// Each block gives one piece, and the position of the next one or 0. The driver cannot read a LOB in parts.
const (
	sqlLOBPiece = `DECLARE
  content %s; piece %s; amount INTEGER := %d; first_unit INTEGER := :position;
BEGIN
  SELECT %s INTO content FROM %s AS OF SCN :scn t WHERE t.ROWID = :row_id;
  DBMS_LOB.READ(content, amount, first_unit, piece);
  :following := CASE WHEN first_unit + amount > DBMS_LOB.GETLENGTH(content) THEN 0 ELSE first_unit + amount END;
  :data := %s;
END;`

	sqlWholeValue = `DECLARE
  content %[1]s.%[2]s%%TYPE; first_unit INTEGER := :position;
BEGIN
  SELECT t.%[2]s INTO content FROM %[1]s AS OF SCN :scn t WHERE t.ROWID = :row_id;
  :following := 0;
  :data := %[3]s;
END;`
)
