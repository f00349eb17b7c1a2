package dict

import (
	"fmt"
	"maps"
	"reflect"
	"slices"

	"redoflow/internal/oracle"
	"redoflow/internal/tabledef"
)

// Op is what happened to a row.
type Op uint8

// The operations.
const (
	Insert Op = iota + 1
	Update
	Delete
)

// RowChange is a committed change to a table that has System set.
type RowChange struct {
	Table *tabledef.Table
	Op    Op
	RowID oracle.RowID
	// Columns are the values after the change, as far as they were logged. An insert's others are NULL.
	Columns []ColumnValue
	// Before are the values before it, in the same way. Only Rewound needs them.
	Before []ColumnValue
}

// ColumnValue is one column as redo has it. That of a LOB is its locator.
type ColumnValue struct {
	Index int    // in Table.Columns
	Value []byte // empty for NULL
}

// Effects is what a commit did to captured tables.
type Effects struct {
	Tables      []TableChange // by object id
	DataObjects []DataObject
	// LostSegments are the tables, still captured, that no longer have some segment of their rows.
	LostSegments []*tabledef.Table
}

// TableChange is a new definition. Old is nil if the table was not captured before, and New if it no
// longer is: it was dropped, or renamed out of the filter.
type TableChange struct {
	Old, New *tabledef.Table
	// Reshaped says that a target may notice: the name, the columns or the keys differ.
	Reshaped bool
	// HasRows says that the table is older than the commit, and can hold rows.
	HasRows bool
	// Readded names the new columns that have the name of one which was dropped before.
	Readded []string
}

// Rewrites reports a change after which the same values are stored in another way: a column has been
// dropped, moved, encrypted or decrypted, or the key for that has changed.
func (c TableChange) Rewrites() bool {
	if c.Old == nil || c.New == nil {
		return false
	}
	old, now := c.Old.Columns, c.New.Columns
	return len(now) < len(old) || c.Old.HasEncrypted && !reflect.DeepEqual(c.Old.Encryption, c.New.Encryption) ||
		!slices.EqualFunc(old, now[:len(old)], func(a, b tabledef.Column) bool {
			return a.Encrypted == b.Encrypted && a.Salted == b.Salted && (a.Type == b.Type || a.Name == b.Name)
		})
}

// DataObject is a data object id that a segment of a captured table did not have before.
type DataObject struct {
	DataObj, Obj uint32
	Segment      Segment
	// NewTable says that this commit created the table, so that rows already written under the id
	// are inserts. Otherwise they were only moved.
	NewTable bool
	// Exchanged says that the id came from another object, and with it rows that are in no redo.
	Exchanged bool
}

// commit collects what one transaction touches.
type commit struct {
	before   map[uint32]*tableState // nil for a table that was not registered
	created  map[uint32]bool
	released map[uint32]uint32 // the object that gave up each data object id
	changed  bool
	fields   []field
}

// Apply takes the dictionary changes of one committed transaction, in their order, and keeps none of
// their bytes. It skips a commit before SCN. One at SCN is applied, since two can share an SCN and
// doing one again is harmless. After an error the Dictionary must not be used.
func (d *Dictionary) Apply(scn oracle.SCN, changes []RowChange) (Effects, error) {
	if scn < d.SCN() {
		return Effects{}, nil
	}
	c := &commit{before: map[uint32]*tableState{}, created: map[uint32]bool{}, released: map[uint32]uint32{}}
	for i := range changes {
		if err := d.applyRow(c, &changes[i]); err != nil {
			return Effects{}, fmt.Errorf("commit at SCN %s: %s, ROWID %s: %w\nThe dictionary may be of another database or release: export it again",
				scn, changes[i].Table.FullName(), changes[i].RowID, err)
		}
	}
	if !c.changed {
		return Effects{}, nil
	}
	d.rows.version++
	d.file.SchemaSCN = scn
	if scn > d.file.SCN {
		d.file.SCN, d.file.Positions, d.file.MinTran = scn, nil, nil
	}
	clear(d.recent[:])
	return d.rebuild(c)
}

func (d *Dictionary) applyRow(c *commit, change *RowChange) error {
	l := d.rows.byTable(change.Table.Owner, change.Table.Name)
	if l == nil {
		return nil
	}
	// Rows of owners that were not fetched change too.
	old := l.find(change.RowID)
	if old == nil && change.Op != Insert {
		return nil
	}
	next, err := d.nextRow(c, l, old, change)
	if err != nil || reflect.DeepEqual(old, next) {
		return err
	}
	c.changed = true
	d.touch(c, old)
	d.touch(c, next)
	d.touchOwned(c, old, next)
	if old != nil {
		if obj, dataObj := dataObjectOf(old); dataObj != 0 && c.released[dataObj] == 0 {
			c.released[dataObj] = obj
		}
		d.rememberName(l, old, next)
		d.names.remove(old)
		l.remove(old)
	}
	if next != nil {
		if tab, ok := next.(*tabRow); ok && old == nil {
			c.created[tab.obj] = true
		}
		l.insert(next)
		d.names.add(next)
		d.noteToken(l, next)
	}
	return nil
}

// nextRow returns the row as the change leaves it: nil after a delete.
func (d *Dictionary) nextRow(c *commit, l anyList, old row, change *RowChange) (row, error) {
	switch change.Op {
	case Delete:
		return nil, nil
	case Insert:
		old = nil
	}
	next := l.draft(old)
	*next.id() = change.RowID
	c.fields = next.fields(c.fields[:0])
	if old == nil {
		for i := range c.fields {
			// What is optional stays unknown unless it is logged.
			if c.fields[i].traits&optional == 0 {
				c.fields[i].setNull()
			}
		}
	}
	columns := change.Table.Columns
	for _, column := range change.Columns {
		// A patch can add columns to a SYS table, and none that is needed here.
		if column.Index < 0 || column.Index >= len(columns) {
			continue
		}
		name := columns[column.Index].Name
		if i := slices.IndexFunc(c.fields, func(f field) bool { return f.column == name }); i >= 0 {
			if err := c.fields[i].setStored(column.Value, d.text); err != nil {
				return nil, fmt.Errorf("column %s: %w", name, err)
			}
		}
	}
	return next, nil
}

func dataObjectOf(r row) (obj, dataObj uint32) {
	switch r := r.(type) {
	case *objRow:
		return r.obj, r.dataObj
	case *tabRow:
		return r.obj, r.dataObj
	case *partRow:
		return r.obj, r.dataObj
	case *subpartRow:
		return r.obj, r.dataObj
	}
	return 0, 0
}

// touch notes the tables that a row bears on. It is called before the row changes, while their old
// definitions can still be built.
func (d *Dictionary) touch(c *commit, r row) {
	switch r.(type) {
	case nil, *userRow, *tsRow, *tokenSetRow, *namespaceRow, *pathRow, *nameRow:
		return
	}
	d.touchObject(c, r.group())
	if parent := parentOf(r); parent != 0 {
		d.touchObject(c, parent)
	} else if name, ok := partitionName(r); ok && d.names.tables[name] != 0 {
		d.touchObject(c, d.names.tables[name])
	}
}

func (d *Dictionary) touchObject(c *commit, obj uint32) {
	if at, ok := d.segments[obj]; ok {
		obj = at.table
	}
	if _, done := c.before[obj]; !done {
		if c.before[obj] = d.tables[obj]; d.tables[obj] != nil {
			d.definition(obj)
		}
	}
}

// touchOwned notes all of a user's tables when the user is renamed, which takes a walk over every table.
func (d *Dictionary) touchOwned(c *commit, old, next row) {
	before, _ := old.(*userRow)
	after, _ := next.(*userRow)
	if before == nil || after == nil || before.name == after.name {
		return
	}
	for obj := range d.rows.tabs.groups {
		if object := d.rows.objs.one(obj); object != nil && object.owner == before.user {
			d.touchObject(c, obj)
		}
	}
}

// rebuild registers the touched tables afresh.
func (d *Dictionary) rebuild(c *commit) (effects Effects, err error) {
	touched := slices.Sorted(maps.Keys(c.before))
	segmentsBefore := map[uint32][]uint32{}
	for _, obj := range touched {
		segmentsBefore[obj] = d.RowSegments(obj)
	}
	// All leave before any enters, because segments can change hands.
	for _, obj := range touched {
		d.unregister(obj)
	}
	for _, obj := range touched {
		d.register(obj)
	}
	var findings []Finding
	for _, obj := range touched {
		before, after := c.before[obj], d.tables[obj]
		if after != nil && d.definition(obj) != nil && before != nil && reflect.DeepEqual(before.definition, after.definition) {
			after.definition = before.definition
		}
		old, now := before.capturedTable(), after.capturedTable()
		if old != now {
			// A table whose segment has never been created has had no row.
			hasSegment := d.rows.deferred.one(obj) == nil
			effects.Tables = append(effects.Tables, TableChange{
				Old: old, New: now,
				Reshaped: old == nil || now == nil || !tabledef.SameLayout(old, now) || !reflect.DeepEqual(old.Constraints, now.Constraints),
				HasRows:  !c.created[obj] && hasSegment,
				Readded:  d.followColumnNames(old, now),
			})
		}
		if old != nil && now != nil && d.lacksAny(obj, segmentsBefore[obj]) {
			effects.LostSegments = append(effects.LostSegments, now)
		}
		if now != nil {
			effects.DataObjects = d.appendDataObjects(effects.DataObjects, c, obj)
			findings = append(findings, d.newFindings(before, after)...)
			if old == nil || !tabledef.SameLayout(old, now) {
				findings = append(findings, d.missedAfterDDL(obj)...)
			}
		}
		findings = append(findings, d.missedNewTable(obj)...)
	}
	return effects, d.report(findings)
}

// lacksAny reports whether one of some data objects is not among a table's RowSegments.
func (d *Dictionary) lacksAny(table uint32, dataObjs []uint32) bool {
	segments := d.RowSegments(table)
	return slices.ContainsFunc(dataObjs, func(dataObj uint32) bool {
		_, found := slices.BinarySearch(segments, dataObj)
		return !found
	})
}

func (s *tableState) capturedTable() *tabledef.Table {
	if s == nil || !s.captured {
		return nil
	}
	return s.definition
}

func (d *Dictionary) appendDataObjects(dst []DataObject, c *commit, table uint32) []DataObject {
	had := map[uint32]bool{}
	if before := c.before[table]; before != nil {
		for _, dataObj := range before.dataObjs {
			had[dataObj] = true
		}
	}
	for _, dataObj := range d.tables[table].dataObjs {
		if !had[dataObj] {
			segment, obj := d.DataObject(dataObj)
			from := c.released[dataObj]
			dst = append(dst, DataObject{dataObj, obj, segment, c.created[table], from != 0 && from != obj})
		}
	}
	return dst
}
