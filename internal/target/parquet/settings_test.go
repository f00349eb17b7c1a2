package parquet_test

import (
	"strings"
	"testing"

	"redoflow/internal/synth"
	"redoflow/internal/testenv"
)

func varray(name string) synth.Column {
	return synth.Column{Name: name, Type: synth.BLOB, Collection: true}
}

// pasteRemedy wants a run to stop at a column, and adds the entries that it offers to the tables, which must be in block style.
func (l *lake) pasteRemedy(column string) {
	l.Helper()
	err := l.try()
	wantError(l.T, err, column, "are not decoded")
	_, entries, _ := strings.Cut(err.Error(), "that the target takes:")
	l.tables += entries
	if report := l.check(); strings.Contains(report, "fatal=true") {
		l.Errorf("with the remedy, check finds %s", report)
	}
}

func TestUndecodedColumnsStopTheRunUntilTheyAreDropped(t *testing.T) {
	db, item := newItems(t, varray("SHAPE"))
	l := growing(t, db)
	l.tables = "\n  - APP.*"
	l.insert(item, 1, []byte("x"))
	item.AddColumn(varray("PATH"))
	l.insert(item, 2, []byte("x"), []byte("y"))
	columns := []synth.Column{{Name: "ID", Type: synth.Number, Precision: 9, Key: true}, varray("AREA")}
	l.insert(db.CreateTable(synth.TableSpec{Name: "LATER", Logging: synth.LogKey, Columns: columns}), 3, []byte("z"))
	db.SwitchLog()
	l.wantForeseenStop("- {name: APP.ITEM, drop: [SHAPE]}")
	l.pasteRemedy("APP.ITEM.SHAPE")
	l.pasteRemedy("APP.ITEM.PATH")
	l.pasteRemedy("APP.LATER.AREA")
	l.run().wantViews(map[string][]row{"app.item": {{"ID": "1"}, {"ID": "2"}}, "app.later": {{"ID": "3"}}})
}

func TestAMaskedColumnNeedsNoDecoding(t *testing.T) {
	testenv.ParquetPython(t)
	db, item := newItems(t, varray("SHAPE"))
	l := growing(t, db)
	l.tables = "[{name: APP.ITEM, mask: [SHAPE]}]"
	l.insert(item, 1, []byte("x"))
	l.insert(item, 2, nil)
	l.catchUp().wantViews(map[string][]row{"app.item": {{"ID": "1", "SHAPE": "***"}, {"ID": "2", "SHAPE": nil}}})
}

func TestALiftedConditionMakesATableStale(t *testing.T) {
	db, item := newItems(t)
	l := growing(t, db)
	first := l.insert(item, 1)
	l.catchUp()
	l.tables = `[{name: APP.ITEM, condition: "[op] != 'd'"}]`
	commit(db, func(s *synth.Session) { s.Delete(first) })
	l.catchUp().wantFindings()
	l.tables = `[{name: APP.ITEM, condition: "[op] != 'u'"}]`
	l.wantForeseenStop("its condition [op] != 'd' has been removed or changed")
	l.tables = "[APP.ITEM]"
	l.wantForeseenStop("has been removed or changed")
	l.settings = acceptRows
	l.run()
	l.settings = ""
	l.run().wantFindings()
}

func TestSlipsInTextColumnsStopTheRun(t *testing.T) {
	db, item := newItems(t, text("NOTE"), text("NOTES"))
	l := growing(t, db)
	item.SetUnused("NOTE")
	db.CreateTable(synth.TableSpec{Name: "LATER", Columns: []synth.Column{text("A")}})
	db.SwitchLog()
	for entry, want := range map[string]string{
		"app.item.id": "misses APP.ITEM.ID", "APP.ITEN.ID": "much like APP.ITEM.ID", "APP.ITEM.OTHER": "stores no such column",
	} {
		l.keys = "text-columns: [" + entry + "]"
		l.wantForeseenStop(want)
	}
	l.keys = "text-columns: [APP.ITEM.NOTE, APP.LATER.a]"
	wantError(t, l.try(), "misses APP.LATER.A")
	l.keys = "text-columns: [APP.ITEM.NOTE, APP.LATER.A]"
	l.run().run().wantFindings("fatal=false the setting text-columns has APP.ITEM.NOTE")
}
