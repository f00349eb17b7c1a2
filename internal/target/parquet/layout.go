package parquet

import (
	"cmp"
	"encoding/hex"
	"slices"
	"sync"

	"redoflow/internal/change"
	"redoflow/internal/change/lob"
	"redoflow/internal/format/column"
	"redoflow/internal/tabledef"
	"redoflow/internal/target/parquet/catalog"
	"redoflow/internal/target/parquet/columnar"
	"redoflow/internal/target/reconcile"
)

// layout says how the events of one table definition become records.
type layout struct {
	table      *change.Table
	definition catalog.Definition
	// columns are those of the files: ownColumns, one for each field, and one for the zone of each field in zoned.
	columns []columnar.Column
	fields  []field
	zoned   []int
	rules   *column.Rules

	// placed belongs to the goroutine that writes.
	placed placement
}

// field is a source column that the files have.
type field struct {
	column.Field
	index int // into the table's Columns
	typ   columnar.Type
	// asText says that the user has chosen text, which can also mark a value that is not valid.
	asText bool
}

var (
	textType = columnar.Type{Kind: columnar.Text}

	// ownColumns are in the order in which batch.beginRecord appends them.
	ownColumns = []columnar.Column{
		{Name: catalog.FieldIndex, Type: columnar.Type{Kind: columnar.Integer}},
		{Name: catalog.FieldSCN, Type: columnar.Type{Kind: columnar.Integer}},
		{Name: catalog.FieldOp, Type: textType},
		{Name: catalog.FieldCommitTime, Type: columnar.Type{Kind: columnar.Instant}},
		{Name: catalog.FieldXID, Type: textType},
		{Name: catalog.FieldRowID, Type: textType},
		{Name: catalog.FieldSQL, Type: textType},
		{Name: catalog.FieldLogged, Type: textType},
	}
)

// layouts makes each layout once for all batches. It is safe for concurrent use.
type layouts struct {
	opts  *Options
	mu    sync.Mutex
	cache column.Cache[layout]
	rules map[*change.Database]*column.Rules
}

func newLayouts(opts *Options) *layouts {
	l := &layouts{opts: opts, rules: map[*change.Database]*column.Rules{}}
	l.cache.Make = l.make
	return l
}

func (l *layouts) get(table *change.Table) *layout {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cache.Get(table)
}

func (l *layouts) rulesOf(database *change.Database) *column.Rules {
	if l.rules[database] == nil {
		options := column.Options{Mode: column.Logged, Show: column.ShowAll, Override: l.opts.Charset}
		options.UseDatabase(database)
		l.rules[database], _ = column.NewRules(options) // only a mode that does not exist fails
	}
	return l.rules[database]
}

func (l *layouts) make(table *change.Table) *layout {
	made := &layout{table: table, rules: l.rulesOf(table.Database), columns: slices.Clone(ownColumns)}
	made.definition.Name = catalog.Name{Owner: table.Owner, Table: table.Name}
	made.definition.IndexOrganized = table.IndexOrganized
	made.definition.Dropped, made.definition.Condition = reconcile.DroppedOf(table), table.Condition
	if table.Database.InTableNames {
		made.definition.Name.Container = table.Database.Name
	}
	for i, f := range made.rules.Fields(table) {
		// A table with an undecoded column is refused before its first record.
		if f.Kind != column.Omitted && (f.Column.Type.Decoded() || f.Column.Masked) {
			asText := slices.Contains(l.opts.TextColumns, table.FullName()+"."+f.Column.Name)
			made.fields = append(made.fields, field{Field: f, index: i, typ: typeOf(&f, asText), asText: asText})
		}
	}
	// Oracle stores LONG and XMLTYPE columns last. Invisible columns have no number, and go to the end.
	slices.SortStableFunc(made.fields, func(a, b field) int {
		return cmp.Compare(uint(a.Column.Declared-1), uint(b.Column.Declared-1))
	})
	made.addColumns()
	for _, index := range table.Key {
		place := slices.IndexFunc(made.fields, func(f field) bool { return f.index == index })
		made.definition.Key = append(made.definition.Key, place)
	}
	return made
}

func (l *layout) addColumns() {
	names := catalog.FieldNames()
	for i := range l.fields {
		f := &l.fields[i]
		shape := catalog.Shape{
			Name: f.Column.Name, Field: names.Take(f.Column.Name), Type: f.typ, Family: int(familyOf(f.Column.Type)),
			Large: f.Column.IsLarge(), Masked: f.Column.Masked,
		}
		if shape.Masked {
			shape.Mask = l.table.Mask
		}
		described := catalog.Column{Shape: shape, Internal: f.Column.Internal, Default: l.defaultOf(f)}
		l.definition.Columns = append(l.definition.Columns, described)
		l.columns = append(l.columns, columnar.Column{Name: shape.Field, Type: f.typ})
		if f.Kind == column.ZonedTime {
			l.zoned = append(l.zoned, i)
		}
	}
	for _, i := range l.zoned {
		l.columns = append(l.columns, columnar.Column{Name: names.Take("_zone_" + l.fields[i].Column.Name), Type: textType})
	}
}

// defaultOf returns what a column holds in rows that are older than the column, or nil for NULL.
func (l *layout) defaultOf(f *field) *string {
	added := f.Column.Added
	if added == nil || len(added.Default) == 0 {
		return nil
	}
	switch f.Kind {
	case column.Masked:
		return &l.table.Mask
	case column.Bytes:
		return new(hex.EncodeToString(added.Default))
	}
	values := valueWriter{reader: column.Reader{Rules: l.rules}, maxBytes: maxRowBytes}
	stored := lob.Value{Size: int64(len(added.Default)), Inline: added.Default}
	text, _ := values.appendTextOrMark(nil, f, &stored) // a value in memory is spelled or marked
	return new(string(text))
}

// familyOf returns the type that stands for all between which ALTER TABLE can change a column that has values.
func familyOf(t tabledef.Type) tabledef.Type {
	switch t {
	case tabledef.TypeChar, tabledef.TypeLong, tabledef.TypeCLOB:
		return tabledef.TypeVarchar
	case tabledef.TypeLongRaw, tabledef.TypeBLOB:
		return tabledef.TypeRaw
	case tabledef.TypeTimestamp, tabledef.TypeTimestampLTZ:
		return tabledef.TypeDate
	case tabledef.TypeURowID:
		return tabledef.TypeRowID
	}
	return t
}

// typeOf returns the type that a column has in the files.
func typeOf(f *column.Field, asText bool) columnar.Type {
	const microDigits = 6
	kind := columnar.Text
	hasNanos := f.Column.Type != tabledef.TypeDate && f.Column.Scale > microDigits
	switch {
	case f.Kind == column.Bytes:
		kind = columnar.Bytes
	case f.Kind == column.Number:
		return numberType(&f.Column.Column, asText)
	case asText:
	case f.Kind == column.Float:
		kind = columnar.Float
	case f.Kind == column.Double:
		kind = columnar.Double
	case f.Kind == column.Boolean:
		kind = columnar.Boolean
	case f.Kind == column.DateTime && hasNanos:
		kind = columnar.TimestampNanos
	case f.Kind == column.DateTime:
		kind = columnar.Timestamp
	case (f.Kind == column.LocalTime || f.Kind == column.ZonedTime) && !hasNanos:
		// With nanoseconds it stays text, since readers cut an instant to microseconds without a word.
		kind = columnar.Instant
	}
	return columnar.Type{Kind: kind}
}

// numberType returns the decimal that holds every value of a NUMBER, or the kind Number if there is none.
// INTEGER and NUMBER(*,s) count as having 38 digits, as Oracle's manual gives them.
func numberType(c *tabledef.Column, asText bool) columnar.Type {
	precision, scale := c.Precision, c.Scale
	if precision <= 0 {
		precision = columnar.MaxPrecision
	}
	if scale < 0 {
		precision -= scale
		scale = 0
	}
	precision = max(precision, scale)
	hasScale := c.Scale != -1 || c.RoundsToTens
	if asText || !hasScale || precision > columnar.MaxPrecision {
		return columnar.Type{Kind: columnar.Number}
	}
	return columnar.Type{Kind: columnar.Decimal, Precision: precision, Scale: scale}
}
