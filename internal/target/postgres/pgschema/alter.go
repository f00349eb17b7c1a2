package pgschema

import (
	"fmt"
	"slices"
	"strings"
)

// Alteration is what must be done to an existing table when its source gets another definition.
type Alteration struct {
	// Drops removes the old key and columns, and renames columns. It comes first.
	Drops []string
	// Retyped are the columns that need another type, and Added the new ones.
	Retyped []Retyped
	Added   []*Column
	// Constraints adds the new key, and lets columns be NULL. It comes last.
	Constraints []string
	// Replaced has the present names of the columns that are dropped or retyped.
	Replaced []string
}

// Retyped is a column that needs another type.
type Retyped struct {
	*Column
	// Using is the expression that converts its values. It is empty if there is no such conversion,
	// in which case Oracle too has required that the column be empty.
	Using string
	// Was is the column's old definition.
	Was *Column
}

// Alter compares two definitions of the table that e holds. It goes by the definitions alone, and never by
// the text of a statement. What has been done to e by hand already is not done again.
func Alter(old, now *Table, e *Existing) Alteration {
	var a Alteration
	alter := func(format string, args ...any) string {
		return "ALTER TABLE " + e.Name.SQL() + " " + fmt.Sprintf(format, args...)
	}
	successors := matchColumns(old, now)
	keyStays := slices.EqualFunc(old.Key, now.Key, func(was, is int) bool { return successors[was] == &now.Columns[is] })
	oldKey := e.Key(old.Names(old.Key))
	if keyStays || oldKey == nil || oldKey.Constraint == "" {
		oldKey = new(ExistingKey)
	} else {
		a.Drops = append(a.Drops, alter("DROP CONSTRAINT %s CASCADE", Quote(oldKey.Constraint)))
	}
	hasPrimaryKey := !oldKey.Primary && slices.ContainsFunc(e.Keys, func(k ExistingKey) bool { return k.Primary })

	var renames, lateRenames []string
	for i, successor := range successors {
		was := &old.Columns[i]
		existing := e.Column(was.Name)
		if existing == nil && successor != nil {
			existing = e.Column(successor.Name)
		}
		if existing == nil {
			continue
		}
		if successor == nil {
			a.Drops = append(a.Drops, alter("DROP COLUMN %s", Quote(was.Name)))
			a.Replaced = append(a.Replaced, was.Name)
			continue
		}
		if successor.Name != existing.Name {
			interim := Quote(fmt.Sprint("redoflow_renaming_", i)) // two columns may swap their names
			renames = append(renames, alter("RENAME COLUMN %s TO %s", Quote(was.Name), interim))
			lateRenames = append(lateRenames, alter("RENAME COLUMN %s TO %s", interim, Quote(successor.Name)))
		}
		if retyped, needed := retype(was, successor, existing, old.Source.Mask, now.Source.Mask); needed {
			a.Retyped = append(a.Retyped, retyped)
			a.Replaced = append(a.Replaced, existing.Name)
		}
		isKey := slices.ContainsFunc(now.Key, func(k int) bool { return &now.Columns[k] == successor })
		staysInPrimaryKey := hasPrimaryKey && slices.ContainsFunc(e.Keys, func(k ExistingKey) bool {
			return k.Primary && slices.Contains(k.Columns, existing.Name)
		})
		if existing.NotNull && successor.Source.Nullable && !isKey && !staysInPrimaryKey {
			a.Constraints = append(a.Constraints, alter("ALTER COLUMN %s DROP NOT NULL", Quote(successor.Name)))
		}
	}
	a.Drops = slices.Concat(a.Drops, renames, lateRenames)
	for i := range now.Columns {
		if c := &now.Columns[i]; !slices.Contains(successors, c) && e.Column(c.Name) == nil {
			a.Added = append(a.Added, c)
		}
	}

	key := now.Names(now.Key)
	if existing := e.Key(key); len(key) > 0 && !keyStays && (existing == nil || existing == oldKey) {
		kind := "PRIMARY KEY"
		if hasPrimaryKey {
			kind = "UNIQUE"
		}
		a.Constraints = append(a.Constraints, alter("ADD %s (%s)", kind, QuoteList(key)))
	}
	return a
}

// matchColumns returns for each old column the new one that holds its values, or nil. A column keeps its
// name, or else it is renamed and keeps its internal number: Oracle renumbers columns only when it drops
// some, and a statement that drops columns neither renames nor adds any.
func matchColumns(old, now *Table) []*Column {
	unmatched := map[string]*Column{}
	for i := range now.Columns {
		unmatched[now.Columns[i].Source.Name] = &now.Columns[i]
	}
	successors := make([]*Column, len(old.Columns))
	for i, was := range old.Columns {
		successors[i] = unmatched[was.Source.Name]
		delete(unmatched, was.Source.Name)
	}
	for _, c := range unmatched {
		i := slices.IndexFunc(old.Columns, func(was Column) bool { return was.Source.Internal == c.Source.Internal })
		if i >= 0 && successors[i] == nil {
			successors[i] = c
		}
	}
	return successors
}

// retype says whether and how an existing column must change, to hold the values of its new definition.
func retype(was, now *Column, existing *ExistingColumn, oldMask, mask string) (r Retyped, needed bool) {
	r.Column, r.Was = now, was
	name, from, to := Quote(now.Name), existing.Type.Kind, now.Type.Kind
	if now.Source.Masked && (!was.Source.Masked || mask != oldMask) {
		r.Using = fmt.Sprintf("CASE WHEN %s IS NOT NULL THEN %s END", name, QuoteText(mask))
		return r, true
	}
	if was.Source.Masked && !now.Source.Masked && from.IsString() { // the mask is no value of the column
		r.Using = fmt.Sprintf("nullif(%s::text, %s)::%s", name, QuoteText(oldMask), to)
		return r, true
	}
	f, fits := fit(now.Type, existing)
	isUsual := existing.Type == was.Type
	if was.Type == now.Type || fits && f.guard == "" && !isUsual {
		return r, false
	}
	switch {
	case from == Char && to != Char && to.IsString():
		r.Using = fmt.Sprintf("textin(bpcharout(%s))", name) // a cast would take the padding away
	case from == to, from.IsNumber() && to.IsNumber(), from.IsString() && to.IsString(), fits && to != Bytea:
		r.Using = name + "::" + to.String()
	}
	return r, true
}

// QuoteText returns a string constant.
func QuoteText(text string) string {
	return "E'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(text) + "'"
}
