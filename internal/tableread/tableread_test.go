package tableread_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"redoflow/dev/oraclesim"
	"redoflow/internal/catalog"
	"redoflow/internal/change"
	"redoflow/internal/dict"
	"redoflow/internal/oracle"
	"redoflow/internal/synth"
	"redoflow/internal/tabledef"
	"redoflow/internal/tableread"
	"redoflow/internal/value"
	"redoflow/internal/view"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// site is a simulated database with a reader of its tables.
type site struct {
	*testing.T
	db     *synth.DB
	sim    *oraclesim.Database
	reader *tableread.Reader
	tables map[string]*change.Table
	scn    oracle.SCN
}

func newModel(t *testing.T) *synth.DB {
	return must(synth.New(synth.Options{Dir: t.TempDir(), Flashback: true, Release: synth.Release23}))
}

func serve(t *testing.T, db *synth.DB) *site {
	t.Cleanup(func() { _ = db.Close() })
	s := &site{T: t, db: db, sim: oraclesim.StartTest(t, oraclesim.Options{Model: db}), tables: map[string]*change.Table{}}
	ctx := t.Context()
	c := must(catalog.Open(ctx, catalog.Options{Server: s.sim.Server(), User: oraclesim.User, Password: oraclesim.Password}))
	t.Cleanup(func() { c.Close() })
	s.reader = tableread.New(c)
	s.scn = must(s.reader.CurrentSCN(ctx))
	file := must(c.Dictionary(ctx, must(c.Database(ctx)).Database, s.scn, func(user string, _ bool) bool { return user == synth.Owner }))
	container := must(view.NewContainer(file, view.ContainerOptions{Targets: []view.Options{{}}, Dictionary: dict.Options{Quiet: true}}))
	for _, table := range view.TablesOf([]*view.Container{container}, 0) {
		s.tables[table.Name] = table
	}
	return s
}

// read returns the selected rows as text, sorted.
func (s *site) read(name string, selection tableread.Selection) (rows []string, err error) {
	table := s.tables[name]
	err = s.reader.Read(s.Context(), tableread.Query{Table: table, SCN: s.scn, Selection: selection}, func(row *change.Event) error {
		values := map[string][]byte{}
		for i := range row.Cells {
			column := &table.Columns[row.Cells[i].Column]
			values[column.Name] = change.After.Content(row, &row.Cells[i]).Inline
			if column.Type == tabledef.TypeVector {
				values[column.Name] = vectorText(values[column.Name])
			}
		}
		rows = append(rows, rowText(values))
		return nil
	})
	slices.Sort(rows)
	return rows, err
}

func vectorText(stored []byte) []byte {
	vector := must(value.DecodeVector(stored))
	return vector.AppendJSON(nil)
}

func rowText(values map[string][]byte) string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fmt.Fprintf(&text, "%s=%x ", name, values[name])
	}
	return text.String()
}

func (s *site) want(name string) (rows []string) {
	s.sim.Do(func() {
		table := s.db.FindTable(synth.Owner, name)
		for _, row := range table.Rows() {
			values := map[string][]byte{}
			for i, column := range table.Columns() {
				if v := row.Values[i]; v != nil && column.Type == synth.Vector {
					values[column.Name] = vectorText(s.db.Content(v))
				} else if v != nil {
					values[column.Name] = s.db.Content(v)
				}
			}
			rows = append(rows, rowText(values))
		}
	})
	slices.Sort(rows)
	return rows
}

func (s *site) equal(what string, got, want []string) {
	s.Helper()
	if !slices.Equal(got, want) {
		s.Fatalf("%s: got %d rows, want %d:\n%.600s\n%.600s", what, len(got), len(want), fmt.Sprint(got), fmt.Sprint(want))
	}
}

func TestEveryTableOfAMixedLoad(t *testing.T) {
	w := must(synth.NewWorkload(synth.Options{Dir: t.TempDir(), Flashback: true, NoAnswer: true, Release: synth.Release23}, "mixed"))
	for range 700 {
		w.Step()
	}
	s := serve(t, w.DB())
	for name, table := range s.tables {
		want := s.want(name)
		s.equal(name, must(s.read(name, tableread.Selection{})), want)
		if table.IndexOrganized {
			continue
		}
		var got []string
		layout := must(s.reader.Layout(t.Context(), table))
		segments := map[uint32]bool{}
		for _, extent := range s.db.FindTable(synth.Owner, name).Extents() {
			segments[extent.DataObj] = true
		}
		for segment := range segments {
			for left := []tableread.Range{{Segment: segment}}; len(left) > 0; {
				chunk := layout.FirstBlocks(left[0], 2)
				if blocks := layout.Blocks(chunk); blocks < 1 || blocks > 2 {
					t.Fatalf("%s: a chunk of %d blocks", name, blocks)
				}
				got = append(got, must(s.read(name, tableread.Selection{Range: &chunk}))...)
				left = tableread.Without(left, chunk)
			}
		}
		slices.Sort(got)
		s.equal(name+" by blocks", got, want)
	}
}

func TestRangesOfASkewedCompositeKey(t *testing.T) {
	db := newModel(t)
	table := db.CreateTable(synth.TableSpec{Name: `odd "name", this`, Organized: true, Columns: []synth.Column{
		{Name: "REGION", Type: synth.Varchar2, Length: 9, Key: true}, {Name: "SELECT", Type: synth.Timestamp, Key: true},
		{Name: "a) b", Type: synth.Raw, Length: 4, Key: true}, {Name: "N", Type: synth.Number, Key: true},
	}})
	session, random := db.Session(), rand.New(rand.NewPCG(1, 2))
	for n := range 300 {
		region := []string{"a", "a", "a", "a", "a\x00", "ab", "'ż"}[random.IntN(7)]
		at := time.Date(2020, 1, 1, 0, 0, random.IntN(2), random.IntN(2), time.UTC)
		session.Insert(table, region, at, []byte{0, byte(random.IntN(2)) * 0xff, 0}[:1+random.IntN(3)], n-150)
	}
	session.Commit()
	s := serve(t, db)
	name := table.Name()
	var got []string
	for left := []tableread.Range{{}}; len(left) > 0; {
		chunk := must(s.reader.FirstKeys(t.Context(), s.tables[name], left[0], 23))
		rows := must(s.read(name, tableread.Selection{Range: &chunk}))
		left = tableread.Without(left, chunk)
		if len(rows) != 23 && len(left) > 0 {
			t.Fatalf("a chunk has %d rows", len(rows))
		}
		if key := chunk.From.Key(); key != nil {
			s.equal("by key", must(s.read(name, tableread.Selection{Keys: [][][]byte{key}}))[:1],
				slices.DeleteFunc(slices.Clone(rows), func(row string) bool { return !strings.Contains(row, fmt.Sprintf("N=%x ", key[3])) }))
		}
		got = append(got, rows...)
	}
	slices.Sort(got)
	s.equal(name, got, s.want(name))
}

func shop(t *testing.T) (*site, *synth.Table) {
	db := newModel(t)
	table := db.CreateTable(synth.TableSpec{Name: "CARD", Columns: []synth.Column{
		{Name: "ID", Type: synth.Number, Key: true}, {Name: "PAN", Type: synth.Varchar2},
	}})
	session := db.Session()
	session.Insert(table, 1, "4111")
	session.Insert(table, 2, strings.Repeat("x", 3999))
	session.Commit()
	return serve(t, db), table
}

func TestRowsAreAsOfTheSCN(t *testing.T) {
	s, table := shop(t)
	before := s.want("CARD")
	s.sim.Do(func() {
		session := s.db.Session()
		session.Insert(table, 3)
		session.Commit()
	})
	s.equal("before the commit", must(s.read("CARD", tableread.Selection{})), before)
	s.scn = must(s.reader.CurrentSCN(t.Context()))
	s.equal("after it", must(s.read("CARD", tableread.Selection{})), s.want("CARD"))
}

// The digits of these numbers do not fit in one expression.
func TestManyLongNumbersAmongNulls(t *testing.T) {
	db, spec := newModel(t), synth.TableSpec{Name: "WIDE"}
	var full, sparse []any
	for i := range 120 {
		spec.Columns = append(spec.Columns, synth.Column{Name: fmt.Sprint("N", i), Type: synth.Number})
		full = append(full, fmt.Sprintf("-%d.%s", i+1, strings.Repeat("7", 34)))
		sparse = append(sparse, []any{nil, i, nil}[i%3])
	}
	table, session := db.CreateTable(spec), db.Session()
	session.Insert(table, full...)
	session.Insert(table, sparse...)
	session.Commit()
	s := serve(t, db)
	s.equal("rows", must(s.read("WIDE", tableread.Selection{})), s.want("WIDE"))
}

func TestMaskedValuesStayInTheDatabase(t *testing.T) {
	s, _ := shop(t)
	s.tables["CARD"].Columns[1].Masked = true
	s.equal("rows", must(s.read("CARD", tableread.Selection{})), []string{"ID=c102 PAN= ", "ID=c103 PAN= "})
	for _, statement := range s.sim.Statements() {
		if strings.Count(statement, "PAN") != strings.Count(statement, "t.PAN IS NOT NULL") {
			t.Errorf("the masked column is selected: %s", statement)
		}
	}
}

func TestFailuresNameTheTableAndTheRemedy(t *testing.T) {
	for _, c := range []struct {
		spoil func(*site, *synth.Table)
		kind  tableread.Kind
		want  string
	}{
		{func(s *site, _ *synth.Table) { s.sim.Deny("APP.CARD", true) }, tableread.Final, "GRANT SELECT, FLASHBACK ON APP.CARD TO REDOFLOW;"},
		{func(s *site, table *synth.Table) { s.sim.Do(func() { table.Drop(true) }) }, tableread.Changed, "dropped or renamed"},
		{func(s *site, table *synth.Table) { s.sim.Do(table.Truncate) }, tableread.Changed, "ORA-01466"},
		{func(s *site, _ *synth.Table) { s.sim.ExpireUndo(s.scn + 1) }, tableread.TooOld, "UNDO_RETENTION"},
		{func(s *site, _ *synth.Table) { s.scn += 1000 }, tableread.NotYet, "ORA-08181"},
		{func(s *site, _ *synth.Table) { s.sim.Fail("APP.CARD", 1109, 9) }, tableread.Unreachable, "ORA-01109"},
		{func(s *site, _ *synth.Table) {
			s.sim.Alter(s, "INSERT INTO SYS.ALL_POLICIES VALUES ('APP', 'CARD', 'OWN_ROWS', 'YES', 'YES')")
		}, tableread.Final, "policy OWN_ROWS could hide rows\nGRANT EXEMPT ACCESS POLICY"},
	} {
		s, table := shop(t)
		c.spoil(s, table)
		_, err := s.read("CARD", tableread.Selection{})
		if err == nil {
			err = s.reader.Check(t.Context(), s.tables["CARD"])
		}
		failure, _ := errors.AsType[*tableread.Error](err)
		if failure == nil || failure.Kind != c.kind || !strings.Contains(err.Error(), c.want) || !strings.Contains(err.Error(), "table APP.CARD") {
			t.Errorf("got %v, want kind %d with %q", err, c.kind, c.want)
		}
	}
}

func FuzzKeyBoundKeepsOrder(f *testing.F) {
	f.Add([]byte{1}, []byte{0, 0}, []byte{1, 0}, []byte{0xff})
	f.Fuzz(func(t *testing.T, a1, a2, b1, b2 []byte) {
		a, b := [][]byte{a1, a2}, [][]byte{b1, b2}
		if !slices.EqualFunc(tableread.KeyBound(a).Key(), a, bytes.Equal) {
			t.Errorf("%x does not come back", a)
		}
		if bytes.Compare(tableread.KeyBound(a), tableread.KeyBound(b)) != slices.CompareFunc(a, b, bytes.Compare) {
			t.Errorf("%x and %x change their order", a, b)
		}
	})
}

func TestTextAndRawKeepTheirBytes(t *testing.T) {
	for _, set := range []string{"AL32UTF8", "WE8MSWIN1252", "ZHS16GBK"} {
		db := must(synth.New(synth.Options{Dir: t.TempDir(), Flashback: true, Charset: set}))
		table := db.CreateTable(synth.TableSpec{Name: "TEXTS", Columns: []synth.Column{
			{Name: "V", Type: synth.Varchar2}, {Name: "C", Type: synth.Char, Length: 8}, {Name: "N", Type: synth.NVarchar2},
			{Name: "R", Type: synth.Raw},
		}})
		texts := []string{"L", "Z", "4C", " é ", "a\x00", strings.Repeat("é", 1500)}
		if set == "AL32UTF8" {
			texts = append(texts, "not \xff valid \xc3")
		}
		session := db.Session()
		for _, text := range texts {
			session.Insert(table, text, "é", "é", []byte(text)[:min(len(text), 2000)])
		}
		session.Commit()
		s := serve(t, db)
		s.equal(set, must(s.read("TEXTS", tableread.Selection{})), s.want("TEXTS"))
	}
}

func TestLongTextInUTF8ComesWithItsRow(t *testing.T) {
	const rows = 100
	db := newModel(t)
	table, session := db.CreateTable(synth.TableSpec{Name: "NOTES", Columns: []synth.Column{{Name: "V", Type: synth.Varchar2}}}), db.Session()
	for range rows {
		session.Insert(table, strings.Repeat("x", 4000))
	}
	session.Commit()
	s := serve(t, db)
	before := s.sim.Calls()
	s.equal("rows", must(s.read("NOTES", tableread.Selection{})), s.want("NOTES"))
	if calls := s.sim.Calls() - before; calls >= rows {
		t.Errorf("%d rows took %d round trips", rows, calls)
	}
}
