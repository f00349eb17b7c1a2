package dict

import (
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"slices"
	"testing"

	"redoflow/internal/filter"
	"redoflow/internal/oracle"
	"redoflow/internal/tabledef"
)

var allOfApp = filter.Rule{Owner: "APP", Table: ".*"}

func TestCreateRenameRecycleAndPurge(t *testing.T) {
	db := newDatabase(t)
	db.mustOpen(filter.Rule{Owner: "APP", Table: "T.*|BIN.*"})
	equal(t, db.d.Object(70001), Segment{})

	obj := db.create(app, "T1", "ID", "A")
	effects := db.commit()
	first := db.wantColumns(obj, "ID A")
	equal(t, effects, Effects{
		Tables:      []TableChange{{New: first, Reshaped: true}},
		DataObjects: []DataObject{{70001, 70001, Segment{Table: first, Role: RoleRows}, true, false}},
	})

	self := values{"OBJ#": obj}
	db.update("OBJ$", self, values{"NAME": "OTHER"})
	equal(t, db.commit(), Effects{Tables: []TableChange{{Old: first, Reshaped: true, HasRows: true}}})
	equal(t, db.d.Object(uint32(obj)), Segment{Role: RoleIgnored})

	db.update("OBJ$", self, values{"NAME": "T2"})
	if effects := db.commit(); effects.Tables[0].New.Name != "T2" || effects.DataObjects[0].NewTable {
		t.Errorf("renamed into the filter: %+v", effects)
	}
	db.update("OBJ$", self, values{"NAME": "BIN$abc==$0", "FLAGS": objRecycled})
	if effects := db.commit(); effects.Tables[0].New != nil || db.table(obj) != nil {
		t.Errorf("in the recycle bin: %+v", effects)
	}
	db.update("OBJ$", self, values{"NAME": "T2", "FLAGS": 0})
	db.commit()
	db.wantColumns(obj, "ID A")

	for _, table := range []string{"COL$", "CCOL$", "CDEF$", "TAB$", "OBJ$"} {
		db.delete(table, self)
	}
	equal(t, db.commit().Tables[0].Old.Name, "T2")
	equal(t, db.d.Object(uint32(obj)), Segment{})
}

// D1, D2: columns are mapped by stored position, and an old definition stays as it was.
func TestColumnDDL(t *testing.T) {
	db := newDatabase(t)
	obj := db.create(app, "T", "A", "B", "ID")
	db.mustOpen()
	named := func(name string) values { return values{"OBJ#": obj, "NAME": name} }

	db.column(obj, 4, "C", values{"TYPE#": 1, "LENGTH": 30, "CHARSETFORM": 2})
	db.column(obj, 5, "VIRTUAL", values{"SEGCOL#": 0, "PROPERTY": 8})
	change := db.commit().Tables[0]
	equal(t, len(change.Old.Columns), 3) // built on demand, before the rows changed
	equal(t, db.wantColumns(obj, "A B ID C").Columns[3],
		tabledef.Column{Name: "C", Type: tabledef.TypeVarchar, Length: 30, Precision: -1, Scale: -1, Charset: 2000, Nullable: true, Declared: 4, Internal: 4})

	db.update("COL$", named("B"), values{"NAME": "Größe", "PRECISION#": 9, "SCALE": -2, "NULL$": 1})
	equal(t, db.commit().Tables[0].Reshaped, true)
	if c := db.table(obj).Columns[1]; c.Precision != 9 || c.Scale != -2 || c.Nullable {
		t.Errorf("modified: %+v", c)
	}
	db.update("COL$", named("A"), values{"NAME": "SYS_C00001_26$", "COL#": 0, "PROPERTY": colHidden | colUnused})
	db.update("COL$", named("C"), values{"COL#": 0, "PROPERTY": colHidden | colInvisible})
	db.commit()
	if c := db.wantColumns(obj, "SYS_C00001_26$ Größe ID C").Columns; !c[0].Unused || c[0].Invisible || !c[3].Invisible {
		t.Errorf("unused and invisible: %+v", c)
	}

	db.delete("COL$", named("SYS_C00001_26$"))
	for i, name := range []string{"Größe", "ID", "C"} {
		db.update("COL$", named(name), values{"SEGCOL#": i + 1, "INTCOL#": i + 1})
	}
	db.update("CCOL$", values{"OBJ#": obj}, values{"INTCOL#": 2})
	db.commit()
	equal(t, db.wantColumns(obj, "Größe ID C").PrimaryKey, []int{1})

	db.delete("CDEF$", values{"OBJ#": obj})
	db.constraint(obj, conPrimaryKey, 3, 1)
	equal(t, db.commit().Tables[0].Reshaped, true)
	equal(t, db.table(obj).PrimaryKey, []int{2, 0})
}

// DROP COLUMN ... CHECKPOINT commits the rows that it rewrites while the table has this flag.
func TestColumnDropUnderWay(t *testing.T) {
	db := newDatabase(t)
	obj := db.create(app, "T", "ID")
	db.mustOpen()
	for _, state := range []struct {
		flags int
		role  Role
	}{{1 << 15, RoleIgnored}, {0, RoleRows}} {
		db.update("TAB$", values{"OBJ#": obj}, values{"FLAGS": state.flags})
		equal(t, db.commit(), Effects{})
		equal(t, db.d.Object(uint32(obj)).Role, state.role)
	}
	contains(t, &db.log, "DROP COLUMN is under way")
}

// D3: older rows do not store a column that was added with a default.
func TestAddedDefaults(t *testing.T) {
	db := newDatabase(t)
	obj := db.create(app, "T", "ID")
	db.mustOpen()
	db.column(obj, 2, "STRICT", values{"PROPERTY": colAdded, "NULL$": 1})
	db.insert("ECOL$", values{"TABOBJ#": obj, "COLNUM": 2, "BINARYDEFVAL": []byte{0xc1, 8}})
	db.column(obj, 3, "SYS_NC00003$", values{"COL#": 0, "TYPE#": 23, "PROPERTY": colHidden | colGuard})
	db.column(obj, 4, "LOOSE", values{"PROPERTY": colAdded})
	db.insert("ECOL$", values{"TABOBJ#": obj, "COLNUM": 4, "GUARD_ID": 9, "BINARYDEFVAL": nil})
	db.commit()
	for range 2 {
		table := db.table(obj)
		equal(t, table.Columns[1].Added, &tabledef.Added{Default: []byte{0xc1, 8}, GuardColumn: -1, GuardBit: 0})
		equal(t, table.Columns[3].Added, &tabledef.Added{Default: []byte{}, GuardColumn: 2, GuardBit: 9})
		text, _ := json.Marshal(table)
		var again tabledef.Table
		equal(t, json.Unmarshal(text, &again), nil)
		again.Refresh(table) // what the targets need is not stored
		again.FormerNames, again.Aliases = table.FormerNames, table.Aliases
		equal(t, &again, table)
		db.restart()
	}
}

func TestInRowValue(t *testing.T) {
	secure := append(make([]byte, 20), 0, 12, 0x48, 0x90, 0, 6, 0, 0, 2, 1, 'h', 'i')
	secure[7] = 0x80
	equal(t, inRowValue(secure), []byte("hi"))
	for n := range secure {
		equal(t, inRowValue(secure[:n]), []byte(nil))
	}
	secure[26] = 0x10 // compressed
	equal(t, inRowValue(secure), []byte(nil))
}

// D5, D6: partitions map to their table, and new data object ids are followed.
func TestPartitionsTruncateAndExchange(t *testing.T) {
	db := newDatabase(t)
	obj, other := db.create(app, "T", "ID"), db.create(app, "STAGE", "ID")
	part := db.partition("TABPART$", obj)
	db.mustOpen(filter.Rule{Owner: "APP", Table: "T"})
	table := db.table(obj)
	rows := Segment{Table: table, Role: RoleRows}

	composite := db.partition("TABCOMPART$", obj)
	db.commit()
	sub := db.partition("TABSUBPART$", composite)
	equal(t, db.commit(), Effects{DataObjects: []DataObject{{uint32(sub), uint32(sub), rows, false, false}}})
	db.wantSegment(part, obj, rows)
	db.wantSegment(sub, obj, rows)

	lost := []*tabledef.Table{rows.Table}
	db.setDataObject(sub, 90000)
	equal(t, db.commit(), Effects{DataObjects: []DataObject{{90000, uint32(sub), rows, false, false}}, LostSegments: lost})
	db.setDataObject(part, other)
	db.setDataObject(other, part)
	equal(t, db.commit(), Effects{DataObjects: []DataObject{{uint32(other), uint32(part), rows, false, true}}, LostSegments: lost})
	if _, owner := db.d.DataObject(uint32(part)); owner != 0 {
		t.Errorf("the id that was given away still belongs to %d", owner)
	}
	db.delete("TABSUBPART$", values{"OBJ#": sub})
	db.commit()
	if db.table(sub) != nil || db.table(obj) != table {
		t.Error("a dropped subpartition must go, and the definition must keep its pointer")
	}
}

func TestLOBSegmentsAndXML(t *testing.T) {
	db := newDatabase(t)
	obj := db.create(app, "T", "ID")
	db.mustOpen()
	segment, index := db.lob(obj, 2, "BODY")
	db.column(obj, 3, "DOC", values{"SEGCOL#": 0, "TYPE#": 58})
	db.column(obj, 4, "SYS_NC00004$", values{"COL#": 3, "SEGCOL#": 3, "TYPE#": 113, "PROPERTY": colHidden | colGenerated | colInLOB})
	db.insert("X$QNS1", values{"ID": []byte{1, 2}, "LOCALNAME": "price", "NMSPCID": []byte{7}, "FLAGS": []byte{1}})
	db.commit()
	if table := db.wantColumns(obj, "ID BODY DOC"); !table.HasLocators || !table.Columns[2].XML || table.Columns[1].Charset != 873 {
		t.Errorf("%+v", table)
	}
	local, namespace, attribute, _ := db.d.Tokens().Name(0x102)
	equal(t, []any{local, namespace, attribute}, []any{"price", uint64(7), true})
	db.wantSegment(segment, obj, Segment{Role: RoleLOB})
	db.wantSegment(index, obj, Segment{Role: RoleLOBIndex})

	composite := db.object(app, "NAMED", objLOBPartition)
	db.insert("LOBCOMPPART$", values{"PARTOBJ#": composite, "LOBJ#": segment})
	db.commit()
	fragment := db.object(app, "NAMED", objLOBSubpartition)
	db.insert("LOBFRAG$", values{"FRAGOBJ#": fragment, "PARENTOBJ#": composite, "TS#": 0})
	indexPart := db.object(app, fmt.Sprintf("SYS_IL%010dC00002$$", obj), objIndexSubpartition)
	db.commit()
	db.wantSegment(fragment, obj, Segment{Role: RoleLOB})
	db.wantSegment(indexPart, obj, Segment{Role: RoleLOBIndex})
}

func TestCompressedTableIsWarnedOf(t *testing.T) {
	db := newDatabase(t)
	db.insert("DEFERRED_STG$", values{"OBJ#": db.create(app, "T", "ID"), "FLAGS_STG": deferredCompressed})
	db.mustOpen()
	contains(t, db.d.Findings(), "APP.T: it is compressed")
}

func TestIndexOrganized(t *testing.T) {
	for name, top := range map[string]func(db *database, obj int) int{
		"by name": func(db *database, obj int) int {
			db.lastObj += 5
			return db.object(app, fmt.Sprint(topPrefix, obj), objIndex)
		},
		"by IND$": func(db *database, obj int) int {
			db.insert("IND$", values{"OBJ#": db.object(app, "SECONDARY", objIndex), "BO#": obj, "TYPE#": 1})
			db.insert("IND$", values{"OBJ#": db.object(app, "T_PK", objIndex), "BO#": obj, "TYPE#": indTop})
			return db.lastObj
		},
		"by the key": func(db *database, obj int) int {
			db.lastObj += 5
			db.update("CDEF$", values{"OBJ#": obj}, values{"ENABLED": db.object(app, "T_PK", objIndex)})
			return db.lastObj
		},
		"by number": func(db *database, _ int) int { return db.object(app, "T_PK", objIndex) },
		"not at all": func(db *database, _ int) int {
			db.lastObj += 5
			db.object(app, "T_PK", objIndex)
			return 0
		},
	} {
		t.Run(name, func(t *testing.T) {
			db := newDatabase(t)
			obj := db.create(app, "T", "ID", "A")
			db.update("TAB$", values{"OBJ#": obj}, values{"PROPERTY": tabIOT | tabHasOverflow})
			overflow := db.create(app, fmt.Sprint(overflowPrefix, obj))
			db.update("TAB$", values{"OBJ#": overflow}, values{"PROPERTY": tabIsOverflow})
			index := top(db, obj)
			if index == 0 {
				contains(t, db.open(), "APP.T: the dictionary does not say which index")
				return
			}
			db.mustOpen()
			db.wantSegment(index, obj, Segment{Role: RoleIndexRows})
			db.wantSegment(overflow, obj, Segment{Role: RoleRows})
			equal(t, len(slices.Collect(db.d.Tables())), 1)
			equal(t, db.log.Len() > 0, name == "by number")

			part := db.object(app, db.d.rows.objs.one(uint32(index)).name, objIndexPartition)
			db.commit()
			db.wantSegment(part, obj, Segment{Role: RoleIndexRows})
		})
	}
}

// D9: online redefinition swaps two tables' names, with no DDL text.
func TestRedefinition(t *testing.T) {
	db := newDatabase(t)
	old, interim := db.create(app, "T", "ID"), db.create(app, "INTERIM", "ID", "MORE")
	db.mustOpen(filter.Rule{Owner: "APP", Table: "T"})
	db.update("OBJ$", values{"OBJ#": old}, values{"NAME": "INTERIM"})
	db.update("OBJ$", values{"OBJ#": interim}, values{"NAME": "T"})
	effects := db.commit()
	equal(t, effects.Tables[1], TableChange{New: db.wantColumns(interim, "ID MORE"), Reshaped: true, HasRows: true})
	equal(t, db.table(old), (*tabledef.Table)(nil))
}

// O5: only a change to what is stored raises the version.
func TestVersionAndSCN(t *testing.T) {
	db := newDatabase(t)
	obj := db.create(app, "T", "ID")
	db.mustOpen()
	db.update("TAB$", values{"OBJ#": obj}, values{"UNUSED": 5, "OBJ#": obj})
	db.record("OBJ$", Update, oracle.RowID{DataObj: 9}, values{"NAME": "NOT HELD"})
	db.record("OBJ$", Delete, oracle.RowID{DataObj: 9}, nil)
	equal(t, db.commit(), Effects{})
	equal(t, db.d.Version(), uint64(0))

	wide := new(big.Int).Lsh(big.NewInt(3), 95)
	db.update("TAB$", values{"OBJ#": obj}, values{"PROPERTY": wide})
	if _, err := db.d.Apply(999, db.pending); err != nil || db.d.Version() != 0 {
		t.Errorf("a commit older than the dictionary was applied: %v", err)
	}
	db.commit()
	db.column(obj, 2, "SAME_SCN", nil)
	db.scn--
	db.commit()
	equal(t, db.d.Version(), uint64(2))
	db.restart()
	equal(t, db.d.SCN(), db.scn)
	equal(t, db.d.rows.tabs.one(uint32(obj)).property, bits{0, 3 << 31})
	db.wantColumns(obj, "ID SAME_SCN")

	db.update("COL$", values{"OBJ#": obj}, values{"SEGCOL#": 1 << 20})
	_, err := db.tryCommit()
	contains(t, err, "SYS.COL$", "SEGCOL#", "out of range")
}

func TestModes(t *testing.T) {
	db := newDatabase(t)
	db.insert("USER$", values{"USER#": 5, "NAME": "SYSTEM"})
	db.create(app, "T", "ID")
	db.create(app, "U", "ID")
	db.create(5, "HELP", "ID")
	db.create(6, "ORPHAN", "ID")
	db.update("OBJ$", values{"OBJ#": db.create(app, "TEMPORARY", "ID")}, values{"FLAGS": 2})
	captured := func(options Options, rules ...filter.Rule) (names []string) {
		db.options = options
		db.mustOpen(rules...)
		for table := range db.d.Tables() {
			if !table.System || table.Name == "OBJ$" {
				names = append(names, table.FullName())
			}
		}
		return names
	}
	onlyT := filter.Rule{Owner: "APP", Table: "T"}
	equal(t, captured(Options{}), []string{"APP.T", "APP.U"})
	equal(t, captured(Options{}, filter.Rule{Owner: ".*", Table: ".*"}), []string{"APP.T", "APP.U", "SYSTEM.HELP"})
	equal(t, captured(Options{ShowSystem: true}, onlyT), []string{"APP.T", "SYS.OBJ$"})
	equal(t, captured(Options{Adaptive: true}, onlyT), []string{"APP.T", "APP.U", "SYSTEM.HELP", "USER_70004.ORPHAN"})
	watch, _ := filter.Compile([]filter.Rule{{Owner: "APP", Table: "U"}}, nil)
	equal(t, captured(Options{Watch: watch}, onlyT), []string{"APP.T"})
	equal(t, db.table(70002).Watched, true)

	empty, err := New(nil, Options{})
	equal(t, err, nil)
	equal(t, empty.Object(70001), Segment{})
}

// After any DDL, a dictionary that followed it equals one that is taken afresh, and Effects told of
// every difference.
func TestFollowingEqualsReloading(t *testing.T) {
	seeds := uint64(12)
	if testing.Short() {
		seeds = 2
	}
	for seed := range seeds {
		random := rand.New(rand.NewPCG(seed, 1))
		db := newDatabase(t)
		tables := []int{db.create(app, "T0", "ID")}
		db.mustOpen(filter.Rule{Owner: "APP", Table: "T.*"})
		told := map[uint32]*tabledef.Table{70001: db.table(70001)}
		for step := range 40 {
			for range 1 + random.IntN(3) {
				tables = randomDDL(db, random, tables)
			}
			for _, change := range db.commit().Tables {
				if change.Old != nil {
					equal(t, change.Old, told[change.Old.Obj])
					delete(told, change.Old.Obj)
				}
				if change.New != nil {
					told[change.New.Obj] = change.New
				}
			}
			if random.IntN(10) == 0 {
				db.restart()
			}
			fresh, err := New(db.file(), Options{Filters: db.options.Filters, Quiet: true})
			equal(t, err, nil)
			for obj := uint32(70001); obj <= uint32(db.lastObj); obj++ {
				equal(t, db.d.Object(obj), fresh.Object(obj))
			}
			equal(t, db.d.dataObjs, fresh.dataObjs)
			for _, obj := range tables {
				equal(t, told[uint32(obj)], fresh.Object(uint32(obj)).Table)
			}
			if t.Failed() {
				t.Fatalf("seed %d, step %d", seed, step)
			}
		}
	}
}

func randomDDL(db *database, random *rand.Rand, tables []int) []int {
	obj := tables[random.IntN(len(tables))]
	self := values{"OBJ#": obj}
	next := len(db.where("COL$", self)) + 1
	name := fmt.Sprint("TX"[random.IntN(2):][:1], db.lastRow)
	var parts []int
	for _, id := range db.where("TABPART$", values{"BO#": obj}) {
		parts = append(parts, db.rows["TABPART$"][id]["OBJ#"].(int))
	}
	switch choice := random.IntN(10); {
	case choice == 0:
		return append(tables, db.create(app, name, "A", "ID"))
	case choice == 1:
		db.update("OBJ$", self, values{"NAME": name, "FLAGS": objRecycled * random.IntN(2) * random.IntN(2)})
	case choice == 2:
		db.column(obj, next, name, nil)
	case choice == 3:
		db.lob(obj, next, name)
	case choice == 4:
		db.update("COL$", values{"OBJ#": obj, "INTCOL#": 1 + random.IntN(next)}, values{"NAME": name})
	case choice == 5:
		db.partition("TABSUBPART$", db.partition("TABCOMPART$", obj))
	case choice == 6:
		db.lastObj++
		db.setDataObject(70001+random.IntN(db.lastObj-70000), db.lastObj)
	case choice == 7 || len(parts) == 0:
		db.partition("TABPART$", obj)
	case choice == 8:
		db.update("TABPART$", values{"OBJ#": parts[0]}, values{"BO#": tables[random.IntN(len(tables))]})
	default:
		db.delete("TABPART$", values{"OBJ#": parts[0]})
		db.delete("OBJ$", values{"OBJ#": parts[0]})
	}
	return tables
}
