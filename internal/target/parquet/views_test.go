package parquet_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"redoflow/internal/synth"
	"redoflow/internal/testenv"
)

var (
	withSpark = flag.Bool("spark", false, "read the views with Spark too; the Python must have pyspark")
	viewSeeds = flag.Int("view-seeds", 2, "how many random histories the views are compared with")
)

// modelTable is a table with the rows that it must have.
type modelTable struct {
	*synth.Table
	spec    synth.TableSpec
	columns []synth.Column
	rows    []*modelRow
	keyed   bool
	lastID  int
}

type modelRow struct {
	handle *synth.Row
	values row
}

// model changes tables at random. Values are few, so that a table without a key has equal rows.
type model struct {
	db     *synth.DB
	rng    *rand.Rand
	tables []*modelTable
	names  int
}

// newModel returns empty tables in a database that has not started.
func newModel(t *testing.T, opts synth.Options) *model {
	m := &model{db: newDatabase(t, opts), rng: rand.New(rand.NewPCG(opts.Seed, 1))}
	for _, kind := range []struct {
		spec  synth.TableSpec
		keyed bool
	}{
		{synth.TableSpec{Name: "KEY_LOGGED", Logging: synth.LogKey}, true},
		{synth.TableSpec{Name: "ALL_LOGGED", Logging: synth.LogAll, Partitions: 2}, true},
		{synth.TableSpec{Name: "KEY_UNLOGGED"}, true},
		{synth.TableSpec{Name: "ORGANIZED", Logging: synth.LogKey, Organized: true}, true},
		{synth.TableSpec{Name: "KEYLESS", Logging: synth.LogAll}, false},
		{synth.TableSpec{Name: "KEYLESS_UNLOGGED"}, false},
	} {
		table := &modelTable{spec: kind.spec, keyed: kind.keyed}
		table.spec.Columns = []synth.Column{
			{Name: "ID", Type: synth.Number, Key: kind.keyed}, {Name: "A", Type: synth.Varchar2, Length: 20},
			{Name: "B", Type: synth.Number, Precision: 6, Scale: 2},
		}
		if kind.spec.Name == "ALL_LOGGED" {
			table.spec.Columns = append(table.spec.Columns, synth.Column{Name: "DOC", Type: synth.CLOB})
		}
		table.columns = slices.Clone(table.spec.Columns)
		table.Table = m.db.CreateTable(table.spec)
		m.tables = append(m.tables, table)
	}
	return m
}

// views returns the rows that each view must have.
func (m *model) views() map[string][]row {
	views := map[string][]row{}
	for _, table := range m.tables {
		name := "app." + strings.ToLower(table.Name())
		views[name] = nil
		for _, r := range table.rows {
			views[name] = append(views[name], r.values)
		}
	}
	return views
}

func pick[T any](m *model, from []T) T { return from[m.rng.IntN(len(from))] }

func (m *model) value(c synth.Column) any {
	if c.Type == synth.Number {
		return pick(m, []any{nil, "0", "-0.5", "12.25"})
	}
	return pick(m, []any{nil, "x", "it's"})
}

func (m *model) newID(t *modelTable) any {
	if !t.keyed {
		return pick(m, []any{"1", "2"})
	}
	for {
		t.lastID++
		id := strconv.Itoa(1 + m.rng.IntN(10+t.lastID/2)) // keys that were given up come again
		if !slices.ContainsFunc(t.rows, func(r *modelRow) bool { return r.values["ID"] == id }) {
			return id
		}
	}
}

func (r *modelRow) update(s *synth.Session, set synth.Set) {
	s.Update(r.handle, set)
	maps.Copy(r.values, set)
}

func (m *model) changeRows(s *synth.Session, t *modelTable) {
	choice := m.rng.IntN(10)
	if choice < 3 || len(t.rows) == 0 {
		added := &modelRow{values: row{"ID": m.newID(t)}}
		values := []any{added.values["ID"]}
		for _, c := range t.columns[1:] {
			added.values[c.Name] = m.value(c)
			values = append(values, added.values[c.Name])
		}
		added.handle = s.Insert(t.Table, values...)
		t.rows = append(t.rows, added)
		return
	}
	chosen, other := pick(m, t.rows), pick(m, t.rows)
	switch {
	case choice == 3:
		s.Delete(chosen.handle)
		t.rows = slices.DeleteFunc(t.rows, func(r *modelRow) bool { return r == chosen })
	case choice == 4 && !t.spec.Organized:
		chosen.update(s, synth.Set{"ID": m.newID(t)})
	case choice == 5 && !t.spec.Organized:
		id := chosen.values["ID"]
		chosen.update(s, synth.Set{"ID": other.values["ID"]})
		other.update(s, synth.Set{"ID": id})
	default:
		c := pick(m, t.columns[1:])
		chosen.update(s, synth.Set{c.Name: m.value(c)})
	}
}

func (m *model) changeDefinition(t *modelTable) {
	m.names++
	fresh := fmt.Sprint("N", m.names)
	at := 1 + m.rng.IntN(len(t.columns)-1)
	name := t.columns[at].Name
	switch choice := m.rng.IntN(12); {
	case choice == 0:
		t.Truncate()
		t.rows = nil
	case choice == 1:
		t.Rename(t.spec.Name + "_" + fresh)
	case t.spec.Organized:
	case choice == 2:
		t.RenameColumn(name, fresh)
		t.columns[at].Name = fresh
		for _, r := range t.rows {
			r.values[fresh] = r.values[name]
			delete(r.values, name)
		}
	case choice == 3 && len(t.columns) > 2 && t.columns[at].Type != synth.CLOB:
		pick(m, []func(string){t.SetUnused, func(name string) { t.DropColumn(name) }})(name)
		t.columns = slices.Delete(t.columns, at, at+1)
		for _, r := range t.rows {
			delete(r.values, name)
		}
	case choice <= 5:
		added := synth.Column{Name: fresh, Type: pick(m, []synth.Type{synth.Number, synth.Varchar2})}
		if !slices.ContainsFunc(t.columns, func(c synth.Column) bool { return c.Name == "A" }) {
			added.Name = "A" // the name of a column that is gone
		}
		added.Default = m.value(added)
		t.AddColumn(added)
		t.columns = append(t.columns, added)
		for _, r := range t.rows {
			r.values[added.Name] = added.Default
		}
	case choice == 6 && t.columns[at].Precision > 0 && t.columns[at].Precision < 30:
		t.columns[at].Precision += 9
		t.columns[at].Scale++
		t.ModifyColumn(t.columns[at])
	case t.spec.Logging != synth.LogNone:
		t.Move()
		for _, r := range t.rows {
			r.handle.RowID() // The generator moves a row when it is next used, and must do so before other DDL.
		}
	}
}

func TestViewsEqualTheModel(t *testing.T) {
	testenv.ParquetPython(t)
	for seed := range uint64(*viewSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newModel(t, synth.Options{Seed: seed})
			m.db.Start()
			for range 500 {
				if m.rng.IntN(8) == 0 {
					m.changeDefinition(pick(m, m.tables))
				}
				commit(m.db, func(s *synth.Session) {
					for range 1 + m.rng.IntN(5) {
						m.changeRows(s, pick(m, m.tables))
					}
				})
			}
			l := newLake(t, m.db).run()
			l.wantViews(m.views())
			l.readWith("pyarrow")
		})
	}
}

func TestViewsFollowTablesAndKeys(t *testing.T) {
	testenv.ParquetPython(t)
	db := newDatabase(t, synth.Options{})
	create := func(name string) *synth.Table {
		return db.CreateTable(synth.TableSpec{Name: name, Logging: synth.LogKey, Columns: []synth.Column{
			{Name: "ID", Type: synth.Number, Key: true}, {Name: "CODE", Type: synth.Varchar2}, {Name: "NOTE", Type: synth.Varchar2},
		}})
	}
	dropped, again, rekeyed, widened, older := create("DROPPED"), create("AGAIN"), create("REKEYED"), create("WIDENED"), create("OLDER")
	create("EMPTY")
	var first, second, unseen, rewritten *synth.Row
	commit(db, func(s *synth.Session) {
		unseen, rewritten = s.Insert(older, 1, "a", "never logged"), s.Insert(older, 2, "a", "old")
	})
	db.Start()
	commit(db, func(s *synth.Session) {
		s.Insert(dropped, 1)
		s.Insert(again, 1)
		s.Update(unseen, synth.Set{"CODE": "b"})
		s.Update(rewritten, synth.Set{"CODE": "b"})
		s.Update(rewritten, synth.Set{"NOTE": "new"})
		first, second = s.Insert(rekeyed, 1, "a", "first"), s.Insert(rekeyed, 2, "a", "second")
	})
	dropped.Drop(false)
	again.Drop(true)
	again = create("AGAIN")
	commit(db, func(s *synth.Session) { s.Insert(again, 2) })

	// The key changes between two moves. Before that, the later key's column had equal values.
	rekeyed.Move()
	commit(db, func(s *synth.Session) { s.Update(second, synth.Set{"CODE": "b"}) })
	rekeyed.SetKey("CODE")
	rekeyed.Move()
	commit(db, func(s *synth.Session) {
		s.Update(first, synth.Set{"ID": 7})
		s.Update(second, synth.Set{"ID": 7})
	})

	// A row of the old definition comes last.
	open := db.Session()
	open.Insert(widened, 1, "early")
	widened.AddColumn(synth.Column{Name: "MORE", Type: synth.Varchar2})
	commit(db, func(s *synth.Session) { s.Insert(widened, 2, "late", nil, "more") })
	open.Commit()

	newLake(t, db).run().wantViews(map[string][]row{
		"app.empty":   nil,
		"app.again":   {{"ID": "2", "CODE": nil, "NOTE": nil}},
		"app.older":   {{"ID": "2", "CODE": "b", "NOTE": "new"}},
		"app.rekeyed": {{"ID": "7", "CODE": "a", "NOTE": "first"}, {"ID": "7", "CODE": "b", "NOTE": "second"}},
		"app.widened": {{"ID": "1", "CODE": "early", "NOTE": nil, "MORE": nil}, {"ID": "2", "CODE": "late", "NOTE": nil, "MORE": "more"}},
	})
}

func TestOddNamesStayNames(t *testing.T) {
	db := newDatabase(t, synth.Options{})
	var columns []synth.Column
	for _, name := range []string{"_op", "c1", "Name", "NAME", "COMMIT_DATE", `a"; DROP x; --`} {
		columns = append(columns, synth.Column{Name: name, Type: synth.Varchar2})
	}
	var tables []*synth.Table
	for _, name := range []string{"ITEM", "item", "../*'\n[x]", "ÜBER"} {
		tables = append(tables, db.CreateTable(synth.TableSpec{Name: name, Logging: synth.LogAll, Columns: columns}))
	}
	db.Start()
	for _, table := range tables {
		commit(db, func(s *synth.Session) { s.Insert(table, table.Name(), "1", "2", "3", "4", "5") })
	}
	l := newLake(t, db).run()
	want := []string{"APP.ITEM", "APP._______x_", "APP.item_2", "APP.ÜBER", "_redoflow", "views-spark.sql", "views.sql"}
	if got := must(filepath.Glob(filepath.Join(l.path, "*"))); !slices.EqualFunc(got, want, strings.HasSuffix) {
		t.Errorf("the folder has %q, want %q", got, want)
	}
	rows := func(table string) []row {
		return []row{{"_op": table, "c1": "1", "Name": "2", "NAME_2": "3", "COMMIT_DATE": "4", `a"; DROP x; --`: "5"}}
	}
	l.compareViews("duckdb", l.readWith("duckdb"), map[string][]row{
		"app.item": rows("ITEM"), "app.item_2": rows("item"), "app.../*'\n[x]": rows("../*'\n[x]"), "app.über": rows("ÜBER"),
	})
}

func TestOutdatedViewFails(t *testing.T) {
	python := testenv.ParquetPython(t)
	for name, change := range map[string]func(*synth.DB, *synth.Table){
		"a new column": func(_ *synth.DB, item *synth.Table) { item.AddColumn(synth.Column{Name: "MORE", Type: synth.Date}) },
		"a longer fraction": func(db *synth.DB, item *synth.Table) {
			commit(db, func(s *synth.Session) { s.Insert(item, 2, "0.25") })
		},
	} {
		t.Run(name, func(t *testing.T) {
			db, item := newItems(t, synth.Column{Name: "AMOUNT", Type: synth.Number})
			commit(db, func(s *synth.Session) { s.Insert(item, 1, "0.5") })
			db.SwitchLog()
			change(db, item)
			l := newLake(t, db)
			var oldViews []byte
			l.runFirstLogThenAll(func() { oldViews = must(os.ReadFile(filepath.Join(l.path, "views.sql"))) })

			// The views are run from elsewhere, as they are for a bucket.
			cmd := exec.Command(python, "-c", "import duckdb, sys; duckdb.execute(sys.stdin.read()).fetchall()")
			cmd.Stdin = strings.NewReader(fmt.Sprintf("SET VARIABLE redoflow_root = '%s/';\n%s\nSELECT * FROM app.item;", l.path, oldViews))
			if out, _ := cmd.CombinedOutput(); !strings.Contains(string(out), "Error: this view is older than the files") {
				t.Errorf("the old view has not failed as it should:\n%s", out)
			}
		})
	}
}

// runFirstLogThenAll captures the first log, calls between, and captures the rest.
func (l *lake) runFirstLogThenAll(between func()) {
	l.Helper()
	aside := l.TempDir()
	later := l.db.Logs()[1:]
	for _, log := range later {
		must(0, os.Rename(log.Path, filepath.Join(aside, filepath.Base(log.Path))))
	}
	l.run()
	between()
	for _, log := range later {
		must(0, os.Rename(filepath.Join(aside, filepath.Base(log.Path)), log.Path))
	}
	l.run()
}

func TestTableThatLeavesTheFilterHasNoStaleView(t *testing.T) {
	testenv.ParquetPython(t)
	db := newDatabase(t, synth.Options{})
	create := func(name string) *synth.Table {
		columns := []synth.Column{{Name: "ID", Type: synth.Number, Key: true}}
		return db.CreateTable(synth.TableSpec{Name: name, Logging: synth.LogKey, Columns: columns})
	}
	stays, one, other := create("STAYS"), create("ONE"), create("OTHER")
	db.Start()
	var deleted *synth.Row
	commit(db, func(s *synth.Session) {
		s.Insert(stays, 1)
		deleted = s.Insert(one, 1)
	})
	db.SwitchLog()
	commit(db, func(s *synth.Session) { s.Delete(deleted) })
	one.Rename("ASIDE")
	other.Rename("ONE")
	one.Rename("OTHER")
	db.SwitchLog()
	commit(db, func(s *synth.Session) { s.Insert(one, 2) })

	l, aside := newLake(t, db), t.TempDir()
	for _, log := range db.Logs() {
		must(0, os.Rename(log.Path, filepath.Join(aside, filepath.Base(log.Path))))
	}
	for i, run := range []struct {
		tables string
		views  map[string][]row
	}{
		{"[APP.*]", map[string][]row{"app.stays": {{"ID": "1"}}, "app.one": {{"ID": "1"}}, "app.other": nil}},
		{"[APP.STAYS]", map[string][]row{"app.stays": {{"ID": "1"}}}},
		{"[APP.*]", map[string][]row{"app.stays": {{"ID": "1"}}, "app.one": nil, "app.other": {{"ID": "2"}}}},
	} {
		path := db.Logs()[i].Path
		must(0, os.Rename(filepath.Join(aside, filepath.Base(path)), path))
		l.tables = run.tables
		if i == 2 {
			l.wantForeseenStop("APP.ONE", "APP.OTHER", "back in the filter")
			l.settings = acceptRows
		}
		l.run().wantViews(run.views)
	}
}
