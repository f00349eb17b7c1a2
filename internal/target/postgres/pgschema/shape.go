package pgschema

import (
	"encoding/json"
	"errors"
	"slices"

	"redoflow/internal/change"
	"redoflow/internal/tabledef"
	"redoflow/internal/target/reconcile"
)

// shape is what a replica stores of a Table, so that a later run can work out what has changed. It has no value of any column.
type shape struct {
	Owner   string            `json:"owner"`
	Table   string            `json:"table"`
	Columns []shapeColumn     `json:"columns"`
	Key     []int             `json:"key,omitempty"`
	Mask    string            `json:"mask,omitempty"`
	Dropped reconcile.Dropped `json:"dropped,omitempty"`
	// Condition is the one under which the table is fed.
	Condition string `json:"condition,omitempty"`
}

type shapeColumn struct {
	Name string `json:"name"`
	// Source is the name in Oracle.
	Source   string `json:"source"`
	Internal int    `json:"internal"`
	Nullable bool   `json:"nullable,omitempty"`
	sourceType
}

// sourceType is all that decides a column's usual type.
type sourceType struct {
	Type         tabledef.Type `json:"type"`
	Length       int           `json:"length"`
	Precision    int           `json:"precision"`
	Scale        int           `json:"scale"`
	RoundsToTens bool          `json:"rounds-to-tens,omitempty"`
	XML          bool          `json:"xml,omitempty"`
	Locator      bool          `json:"locator,omitempty"`
	Masked       bool          `json:"masked,omitempty"`
}

func sourceTypeOf(c *change.Column) sourceType {
	return sourceType{c.Type, c.Length, c.Precision, c.Scale, c.RoundsToTens, c.XML, c.Locator, c.Masked}
}

// Shape returns the definition as JSON. Two are equal just if the table needs no change.
func (t *Table) Shape() string {
	s := shape{Owner: t.Source.Owner, Table: t.Source.Name, Key: t.Key, Mask: t.Source.Mask, Dropped: t.dropped}
	s.Condition = t.Source.Condition
	for _, c := range t.Columns {
		s.Columns = append(s.Columns, shapeColumn{c.Name, c.Source.Name, c.Source.Internal, c.Source.Nullable, sourceTypeOf(c.Source)})
	}
	text, _ := json.Marshal(s) // texts and numbers always marshal
	return string(text)
}

// ParseShape returns the Table that has given a Shape, as far as Alter needs it. Its columns have their usual types.
func ParseShape(text string) (*Table, error) {
	var s shape
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(s.Key, func(i int) bool { return i < 0 || i >= len(s.Columns) }) {
		return nil, errors.New("its key names no column")
	}
	t := &Table{Key: s.Key, dropped: s.Dropped}
	t.Source = &change.Table{Owner: s.Owner, Name: s.Table, Mask: s.Mask, Condition: s.Condition}
	for i, c := range s.Columns {
		source := &change.Column{Masked: c.Masked, Column: tabledef.Column{
			Name: c.Source, Internal: c.Internal, Nullable: c.Nullable, Type: c.Type, Length: c.Length, Precision: c.Precision,
			Scale: c.Scale, RoundsToTens: c.RoundsToTens, XML: c.XML, Locator: c.Locator,
		}}
		t.Columns = append(t.Columns, Column{Source: source, Index: i, Name: c.Name, Type: defaultType(source)})
	}
	t.addIdentity()
	return t, nil
}

// AdoptTypes gives the columns of a parsed Shape the types of a later definition, where Oracle's are the same. A change
// of the setting types therefore converts no column, which could round its values.
func (t *Table) AdoptTypes(now *Table) {
	for i, successor := range matchColumns(t, now) {
		if successor != nil && sourceTypeOf(successor.Source) == sourceTypeOf(t.Columns[i].Source) {
			t.Columns[i].Type = successor.Type
		}
	}
}

// EarlierKey returns the names that the columns of a new definition's key have in an old one, or nil if it lacks any.
func EarlierKey(old, now *Table) (names []string) {
	successors := matchColumns(old, now)
	for _, k := range now.Key {
		i := slices.Index(successors, &now.Columns[k])
		if i < 0 {
			return nil
		}
		names = append(names, old.Columns[i].Name)
	}
	return names
}

// Shown returns a column that an old definition hid and a new one does not, or nil.
func Shown(old, now *Table) *Column {
	successors := matchColumns(old, now)
	for i := range now.Columns {
		c := &now.Columns[i]
		was := slices.Index(successors, c)
		if was < 0 && old.dropped.Has(c.Source.Name) || was >= 0 && old.Columns[was].Source.Masked && !c.Source.Masked {
			return c
		}
	}
	return nil
}

// Doubtful returns a column of e that has lost its name in Oracle, and one that e lacks, or two nils. With any number of
// statements between the two definitions, the second may be the first renamed, or else be new.
func Doubtful(old, now *Table, e *Existing) (lost, gained *Column) {
	onlyIn := func(t, other *Table, isInTable bool) *Column {
		for i := range t.Columns {
			c := &t.Columns[i]
			isSame := func(o Column) bool { return o.Source.Name == c.Source.Name }
			isKnown := slices.ContainsFunc(other.Columns, isSame) || other.dropped.Has(c.Source.Name)
			if !isKnown && isInTable == (e.Column(c.Name) != nil) {
				return c
			}
		}
		return nil
	}
	lost, gained = onlyIn(old, now, true), onlyIn(now, old, false)
	if lost == nil || gained == nil {
		return nil, nil
	}
	return lost, gained
}
