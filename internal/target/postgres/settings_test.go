package postgres_test

import (
	"errors"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"redoflow/internal/config"
	"redoflow/internal/synth"
)

func varray(name string) synth.Column {
	return synth.Column{Name: name, Type: synth.BLOB, Collection: true}
}

// pasteRemedy adds the entries that an error offers to the tables, which must be a list in block style.
func (r *rig) pasteRemedy(err error) {
	r.t.Helper()
	wantError(r.t, err, "are not decoded")
	_, entries, _ := strings.Cut(err.Error(), "that the target takes:")
	r.tables += entries
}

func TestUndecodedColumnsStopTheStartUntilTheyAreDropped(t *testing.T) {
	r := newRig(t)
	nested := varray("LINES")
	nested.Virtual = true // it has no place in the rows
	plain := r.table("T", synth.LogAll, id(), varray("SHAPE"), nested, synth.Column{Name: "SUM", Type: synth.Number, Virtual: true})
	odd := r.table("it's ${odd}*", synth.LogAll, id(), varray("a, b"), varray("DATE"))
	r.Start()
	r.insert(plain, 1, []byte("x"))
	r.insert(odd, 2, nil, nil)
	r.tables = "\n  - APP.*"
	r.wantForeseenStop("APP.T.SHAPE, APP.T.LINES", "APP.it's ${odd}*.a, b", "- {name: APP.T, drop: [SHAPE, LINES]}")
	r.pg.Want("SELECT tablename FROM pg_tables WHERE schemaname = 'app'")
	r.pasteRemedy(r.try())
	r.run()
	r.pg.Want("TABLE app.t", "1")
	r.pg.Want(`TABLE app."it's ${odd}*"`, "2")

	r.tables = "[APP.*]"
	r.wantForeseenStop("APP.T.SHAPE")
}

func TestDDLThatBringsAnUndecodedColumnStopsTheRunUntilItIsDropped(t *testing.T) {
	r := newRig(t)
	table := r.table("T", synth.LogAll, id())
	outside := r.table("OUTSIDE", synth.LogAll, id(), varray("SHAPE"))
	r.Start()
	r.insert(table, 1)
	r.tables, r.settings = "\n  - APP.T*", "accept-gaps: [{kind: rows-not-logged, table: APP.T3}]"
	r.run()

	table.AddColumn(varray("SHAPE"))
	r.insert(table, 2, []byte("x"))
	r.insert(r.table("T2", synth.LogAll, id(), varray("PATH")), 3, []byte("x"))
	outside.Rename("T3")
	r.insert(outside, 4, []byte("x"))
	for _, column := range []string{"APP.T.SHAPE", "APP.T2.PATH", "APP.T3.SHAPE"} {
		err := r.try()
		wantError(t, err, column, "in-advance: true")
		r.pg.Want("SELECT id FROM app.t WHERE id = 1", "1")
		r.pasteRemedy(err)
		if faults := r.faults(); faults != "" {
			t.Errorf("with the remedy, check finds %s", faults)
		}
	}
	r.run()
	r.pg.Want("TABLE app.t UNION TABLE app.t2 UNION TABLE app.t3 ORDER BY 1", "1", "2", "3", "4")
}

func TestAReloadThatBringsAnUndecodedColumnStopsTheRun(t *testing.T) {
	l := newLive(t)
	l.cards()
	l.table("MAPS", synth.LogAll, id(), varray("SHAPE"))
	l.serve()
	l.tables = "[APP.CARDS]"
	l.env.NewFilter = new(atomic.Pointer[config.Filter])
	l.keepRunning()
	l.await("SELECT count(*) FROM app.cards", "2")
	l.tables = "\n  - APP.*"
	l.env.NewFilter.Store(l.config().Filter())
	l.pasteRemedy(l.until(func() error { return os.ErrDeadlineExceeded }))
	l.keepRunning()
	l.await(columnsOf("app.maps"), "id|integer")
}

func TestALiftedConditionStopsARunWithoutAConnection(t *testing.T) {
	r := newRig(t)
	table, row := r.cards()
	r.run()
	r.rule(`condition: "[op] != 'd'"`)
	r.commit(func(s *synth.Session) { s.Delete(row) })
	r.run()
	r.rule(`condition: "[op]!='d'"`)
	r.run()
	r.rule(`condition: "[op] != 'u'"`)
	r.wantForeseenStop("its condition [op]!='d' has been removed or changed", "Give it that condition again")
	r.tables = "[APP.CARDS]"
	r.wantForeseenStop("has been removed or changed", "accept-gaps")

	r.tables = `[{name: APP.CARDS, condition: "[op] != 'd'"}, APP.*]`
	r.run()
	table.Rename("FREE")
	r.wantStop("renamed out of its condition")
}

func TestALiftedConditionHasTheTableCopiedOnlyWhenAsked(t *testing.T) {
	l := newLive(t)
	table, row := l.cards()
	l.serve()
	l.rule(`condition: "[op] != 'd'"`)
	l.env.NewFilter = new(atomic.Pointer[config.Filter])
	l.keepRunning()
	l.await("SELECT id FROM app.cards ORDER BY id", "1", "2")
	l.do(func() {
		l.commit(func(s *synth.Session) { s.Delete(row) })
		l.insert(table, 3, nil, "c")
	})
	l.await("SELECT id FROM app.cards ORDER BY id", "1", "2", "3")
	l.rule(`condition: "[login username] == 'NOBODY'"`) // copied rows have no session, and must all come
	l.env.NewFilter.Store(l.config().Filter())
	wantError(t, l.until(func() error { return errors.New("the capture goes on") }), "redoflow snapshot --truncate APP.CARDS")
	l.await("SELECT id FROM app.cards ORDER BY id", "1", "2", "3")
	l.askForCopy("CARDS", true)
	l.keepRunning()
	l.await("SELECT id FROM app.cards ORDER BY id", "2", "3")
}

func TestSlipsInNamesAndTypesStopTheRun(t *testing.T) {
	r := newRig(t)
	table, _ := r.cards()
	for keys, want := range map[string]string{
		"names: {app: shop}":                   "misses APP",
		`names: {'APP."CARDS"': plastic}`:      "misses APP.CARDS",
		"names: {APP.CARD: plastic}":           "much like APP.CARDS",
		"names: {CARDS: plastic}":              "much like APP.CARDS",
		"types: {APP.CARDS: bigint}":           "is no column",
		"types: {APP.CADRS.PAN: bigint}":       "much like APP.CARDS.PAN",
		"types: {APP.CARDS.CARD_NUMBER: text}": "APP.CARDS stores no such column",
	} {
		r.keys = keys
		r.wantForeseenStop(want)
	}

	// One entry is for a table that is yet to be created, and one outlives its column.
	table.AddColumn(text("CVC"))
	table.SetUnused("CVV")
	r.table("LATER", synth.LogKey, id())
	r.keys = "names: {APP.CARDS.CVV: code, app.later: afterwards}"
	r.wantStop("misses APP.LATER")
	r.keys = "names: {APP.CARDS.CVV: code, APP.LATER: afterwards}"
	r.run()
	r.run()
	r.pg.Want("TABLE app.afterwards")
}

func TestALostPositionStopsTheRun(t *testing.T) {
	t.Parallel()
	for _, statement := range []string{"DROP SCHEMA redoflow CASCADE", "DELETE FROM redoflow.position"} {
		t.Run(statement, func(t *testing.T) {
			r := newRig(t)
			keyless := r.table("T", synth.LogAll, text("A"))
			r.Start()
			r.insert(keyless, "once")
			r.run()
			r.pg.Exec(statement)
			r.wantForeseenStop("has no position of the capture", "use a new state folder")
			r.wantForeseenStop("has no position of the capture")
			r.pg.Want("TABLE app.t", "once")

			r.pg.Exec("DROP SCHEMA IF EXISTS app, redoflow CASCADE")
			r.newState()
			r.run()
			r.pg.Want("TABLE app.t", "once")
		})
	}
}
