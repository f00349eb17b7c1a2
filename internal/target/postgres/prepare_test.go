package postgres_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"redoflow/internal/capture"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/preflight"
	"redoflow/internal/synth"
	"redoflow/internal/vfs"
)

const (
	allCards   = "SELECT * FROM app.cards ORDER BY id"
	primaryKey = "SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = 'app.cards'::regclass AND contype = 'p'"
	acceptRows = "accept-gaps: [{kind: rows-not-logged, table: APP.CARDS}]"
)

// cards makes a table with two rows.
func (r *rig) cards() (table *synth.Table, first *synth.Row) {
	table = r.table("CARDS", synth.LogAll, id(), synth.Column{Name: "PAN", Type: synth.Number, Precision: 9}, text("CVV"))
	if r.Options().Online == nil {
		r.Start()
	}
	first = r.insert(table, 1, 4111, "a")
	r.insert(table, 2, nil, "b")
	return table, first
}

func (r *rig) rule(keys string) { r.tables = "[{name: APP.CARDS, " + keys + "}]" }

// faults returns what the command check finds that would stop the target.
func (r *rig) faults() string {
	var report strings.Builder
	preflight.Check(r.t.Context(), r.config(), func(step preflight.Step) {
		for _, f := range step.Findings {
			if step.Name == "sink" && f.Fatal {
				fmt.Fprintln(&report, f.Message, f.Remedy)
			}
		}
	})
	return report.String()
}

// wantForeseenStop is wantStop for a cause that check names too.
func (r *rig) wantForeseenStop(parts ...string) {
	r.t.Helper()
	wantError(r.t, fmt.Errorf("check finds %s", r.faults()), parts...)
	r.wantStop(parts...)
}

// runAndLoseCheckpoints leaves the state as a crash does that comes after the replica's last commit.
func (r *rig) runAndLoseCheckpoints() {
	earlier := r.t.TempDir()
	r.must(os.CopyFS(earlier, os.DirFS(r.state)))
	r.run()
	r.state = earlier
}

// skip goes past all redo so far.
func (r *rig) skip() {
	r.SwitchLog()
	dictionary, _ := r.ExportDictionary()
	r.SwitchLog()
	path := filepath.Join(r.t.TempDir(), "dictionary.json")
	r.must(os.WriteFile(path, dictionary, 0o600))
	_, err := capture.Skip(r.t.Context(), r.config(), capture.SkipOptions{Schemas: []string{path}, Force: true}, r.env)
	r.must(err)
}

func TestANewMaskOrDropHidesTheOldRows(t *testing.T) {
	r := newRig(t)
	_, row := r.cards()
	r.run()
	r.pg.Exec("CREATE VIEW app.pans AS SELECT pan FROM app.cards")
	r.rule("mask: [PAN], drop: [CVV]")
	r.wantForeseenStop("the view app.pans uses one of them")
	r.pg.Exec("DROP VIEW app.pans")
	r.run()
	r.pg.Want(allCards, "1|***", "2|NULL")
	r.rule("mask: [PAN], drop: [CVV], mask-text: hidden")
	r.run()
	r.pg.Want(allCards, "1|hidden", "2|NULL")

	// With its key masked, the table has none.
	r.rule("mask: [PAN, ID], drop: [CVV], mask-text: hidden")
	r.commit(func(s *synth.Session) { s.Delete(row) })
	r.run()
	r.pg.Want(allCards, "hidden|NULL")
}

func TestANewMaskHoldsWhenTheReplicaIsAheadOfTheCheckpoint(t *testing.T) {
	r := newRig(t)
	table, row := r.cards()
	r.run()
	table.RenameColumn("CVV", "CODE")
	table.AddColumn(text("NOTE"))
	r.commit(func(s *synth.Session) { s.Update(row, synth.Set{"NOTE": "kept"}) })
	r.runAndLoseCheckpoints()
	r.rule("mask: [PAN]")
	r.run()
	r.pg.Want("SELECT pan, code, note FROM app.cards ORDER BY id", "***|a|kept", "NULL|b|NULL")
}

func TestAColumnThatIsShownAgainStopsARunWithoutAConnection(t *testing.T) {
	for rule, column := range map[string]string{"mask: [PAN]": "PAN", "drop: [CVV]": "CVV"} {
		t.Run(column, func(t *testing.T) {
			r := newRig(t)
			table, _ := r.cards()
			r.rule(rule)
			r.run()
			r.tables = "[APP.CARDS]"
			r.insert(table, 3, 4333, "c")
			r.wantForeseenStop("column "+column+" is no longer masked or dropped", "accept-gaps")
			r.settings = acceptRows
			r.run()
			r.pg.Want("SELECT id FROM app.cards WHERE "+column+" IS NOT NULL", "3")
			saved, _, err := checkpoint.Folder{FS: vfs.OS, Dir: r.state, Name: synth.DatabaseName}.Load()
			r.must(err)
			if gaps := saved[len(saved)-1].Gaps; len(gaps) != 1 || gaps[0].Table != "APP.CARDS" {
				t.Errorf("the state has the gaps %v", gaps)
			}
		})
	}
}

func TestReloadsHideAndShowColumns(t *testing.T) {
	l := newLive(t)
	_, row := l.cards()
	l.serve()
	l.env.NewFilter = new(atomic.Pointer[config.Filter])
	l.keepRunning()
	l.await(allCards, "1|4111|a", "2|NULL|b")
	l.rule("mask: [PAN], drop: [CVV]")
	l.env.NewFilter.Store(l.config().Filter())
	l.await(allCards, "1|***", "2|NULL")
	l.do(func() { l.commit(func(s *synth.Session) { s.Update(row, synth.Set{"PAN": 4222, "CVV": "z"}) }) })
	l.tables = "[APP.CARDS]"
	l.env.NewFilter.Store(l.config().Filter())
	l.await(allCards, "1|4222|z", "2|NULL|b")
	l.pg.Want(columnsOf("app.cards"), "id|integer", "pan|integer", "cvv|character varying(30)")
}

// TestRandomReloadsAndKills hides columns and tables at random. Each kill brings back the first configuration, which hides none.
func TestRandomReloadsAndKills(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds+3) / 4 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			l := newLive(t)
			m := newModel(l.rig, seed)
			m.inAnyOrder = true
			l.serve()
			l.killAtRandom(seed)
			l.env.NewFilter = new(atomic.Pointer[config.Filter])
			plain := l.config().Filter()
			l.keepRunning()
			for range 12 {
				hiding := []string{"", "mask: [TAG]", "drop: [TAG]"}[m.random.IntN(3)]
				l.tables = fmt.Sprintf("[{regex: {owner: APP, table: '.*[^%d]'}, %s}]", m.random.IntN(10), hiding)
				l.env.NewFilter.Store(l.config().Filter())
				for range 10 {
					l.do(m.step)
					time.Sleep(20 * time.Millisecond)
				}
			}
			l.env.NewFilter.Store(plain)
			l.must(l.until(m.difference))
			m.wantNothingHealed()
			l.wantLogged("the new filter is in force", "is emptied and copied again")
		})
	}
}

func TestAReloadThatNeedsACopyStopsARunThatDoesNotHeal(t *testing.T) {
	l := newLive(t)
	l.cards()
	l.serve()
	l.settings = "snapshot: {heal: false}"
	l.rule("mask: [PAN]")
	l.env.NewFilter = new(atomic.Pointer[config.Filter])
	l.keepRunning()
	l.await(allCards, "1|***|a", "2|NULL|b")
	l.rule("mask: [CVV]")
	l.env.NewFilter.Store(l.config().Filter())
	wantError(t, l.until(func() error { return os.ErrDeadlineExceeded }), "column PAN is no longer", "snapshot --truncate APP.CARDS")
	l.askForCopy("CARDS", true)
	l.keepRunning()
	l.await(allCards, "1|4111|***", "2|NULL|***")
}

func TestAColumnIsShownAgainWhenTheReplicaIsAheadOfTheCheckpoint(t *testing.T) {
	l := newLive(t)
	table, _ := l.cards()
	l.serve()
	l.rule("mask: [PAN]")
	stop := l.follow()
	l.await(allCards, "1|***|a", "2|NULL|b")
	l.must(stop())
	earlier := t.TempDir()
	l.must(os.CopyFS(earlier, os.DirFS(l.state)))
	stop = l.follow()
	l.do(func() { table.AddColumn(text("NOTE")) })
	l.await(allCards, "1|***|a|NULL", "2|NULL|b|NULL")
	l.must(stop())
	l.state, l.tables = earlier, "[APP.CARDS]"
	l.keepRunning()
	l.await(allCards, "1|4111|a|NULL", "2|NULL|b|NULL")
}

func TestAChangedKeyOrNameIsFollowed(t *testing.T) {
	r := newRig(t)
	table, row := r.cards()
	r.run()
	r.rule("key: [PAN]")
	r.wantForeseenStop(`the key ("pan"), which is NULL or not unique`)
	r.rule("key: [CVV]")
	r.keys = "names: {APP.CARDS.PAN: cvv, APP.CARDS.CVV: pan}"
	r.commit(func(s *synth.Session) { s.Update(row, synth.Set{"CVV": "z"}) })
	r.insert(table, 3, 4333, "a")
	r.run()
	r.pg.Want(primaryKey, "PRIMARY KEY (pan)")
	r.pg.Want("SELECT id, cvv, pan FROM app.cards ORDER BY id", "1|4111|z", "2|NULL|b", "3|4333|a")
}

func TestAChangedTypeRoundsNoValue(t *testing.T) {
	r := newRig(t)
	table := r.table("T", synth.LogKey, id(), synth.Column{Name: "N", Type: synth.Number}, text("V"))
	r.Start()
	r.insert(table, 1, "1.5", "a")
	r.run()
	r.keys, r.tables = "types: {APP.T.N: integer}", "[{name: APP.T, mask: [V]}]"
	r.run()
	r.pg.Want("TABLE app.t", "1|1.5|***")
}

func TestATableThatReturnsToTheFilterStopsARunWithoutAConnection(t *testing.T) {
	r := newRig(t)
	r.table("OTHER", synth.LogKey, id())
	table, row := r.cards()
	r.run()
	r.settings = "exclude: [APP.CARDS]"
	r.commit(func(s *synth.Session) { s.Delete(row) })
	table.RenameColumn("CVV", "CODE")
	r.run()
	r.settings = ""
	r.wantForeseenStop("APP.CARDS", "back in the filter")
	r.pg.Exec("DELETE FROM app.cards WHERE id = 1")
	r.settings = acceptRows
	r.insert(table, 3, 4333, "c")
	r.run()
	r.pg.Want("SELECT id, code FROM app.cards ORDER BY id", "2|b", "3|c")
}

func TestATableThatHasLeftTheFilterIsRenamedIntoIt(t *testing.T) {
	r := newRig(t)
	r.table("OTHER", synth.LogKey, id())
	table, row := r.cards()
	r.run()
	r.tables, r.settings = "[APP.OTHER, 'APP.B*']", "accept-gaps: [{kind: rows-not-logged, table: APP.BACK}]"
	r.commit(func(s *synth.Session) { s.Delete(row) })
	table.Rename("BACK")
	r.insert(table, 3, 4333, "c")
	r.run()
	r.pg.Want("SELECT id FROM app.back", "3")
}

func TestATableThatHasGoneStopsTheStart(t *testing.T) {
	l := newLive(t)
	l.cards()
	l.serve()
	stop := l.follow()
	l.await(allCards, "1|4111|a", "2|NULL|b")
	l.must(stop())
	l.pg.Exec("DROP TABLE app.cards")
	wantError(t, fmt.Errorf("check finds %s", l.faults()), "is gone")
	l.wantEnd("app.cards in PostgreSQL held its rows, and is gone", "snapshot --truncate APP.CARDS")
	l.askForCopy("CARDS", true)
	l.keepRunning()
	l.await(allCards, "1|4111|a", "2|NULL|b")
}

func TestHiddenValuesInAnExistingTableAreRefused(t *testing.T) {
	r := newRig(t)
	r.table("CARDS", synth.LogAll, id(), text("PAN"), text("CVV"))
	r.Start()
	r.pg.Exec(`CREATE SCHEMA app; CREATE TABLE app.cards (id integer PRIMARY KEY, pan text, cvv text);
		INSERT INTO app.cards VALUES (1, '4111', 'a')`)
	r.rule("mask: [PAN], drop: [CVV]")
	for _, statement := range []string{
		`UPDATE "app"."cards" SET "pan" = E'***' WHERE "pan"::text <> E'***'`, `ALTER TABLE "app"."cards" DROP COLUMN "cvv"`,
	} {
		r.wantForeseenStop(statement)
		r.pg.Exec(statement)
	}
	r.run()
	r.pg.Want(allCards, "1|***")
}

func TestACopyLeavesNoRowThatOracleLacks(t *testing.T) {
	l := newLive(t)
	l.pg.Exec("CREATE SCHEMA app; CREATE TABLE app.t (id integer PRIMARY KEY); INSERT INTO app.t VALUES (9)")
	l.insert(l.table("T", synth.LogKey, id()), 1)
	l.serve()
	wantError(t, fmt.Errorf("check finds %s", l.faults()), "has rows already")
	l.wantEnd(`TRUNCATE "app"."t";`)
	l.pg.Exec("TRUNCATE app.t")
	l.keepRunning()
	l.await("TABLE app.t", "1")
}

func TestSkippedDDLIsFollowedWithoutAConnection(t *testing.T) {
	r := newRig(t)
	one, other := r.table("ONE", synth.LogKey, id()), r.table("OTHER", synth.LogKey, id())
	dropped := r.table("GONE", synth.LogKey, id())
	table, _ := r.cards()
	r.insert(one, 1)
	r.insert(other, 2)
	r.run()
	one.Rename("ASIDE")
	other.Rename("ONE")
	one.Rename("OTHER")
	dropped.Drop(true)
	table.ModifyColumn(synth.Column{Name: "PAN", Type: synth.Number, Precision: 18})
	table.RenameColumn("CVV", "CODE")
	r.skip()
	r.insert(table, 3, 4333333333333, "c")
	r.wantForeseenStop("lost column CVV and gained CODE", "Rename or drop the columns")
	r.pg.Exec("ALTER TABLE app.cards RENAME cvv TO code")
	r.run()
	r.pg.Want("SELECT tablename FROM pg_tables WHERE schemaname = 'app' ORDER BY 1", "cards", "one", "other")
	r.pg.Want("SELECT one.id, other.id FROM app.one, app.other", "2|1")
	r.pg.Want(allCards, "1|4111|a", "2|NULL|b", "3|4333333333333|c")
}

func TestTheReplicaConvergesThroughSkippedDDL(t *testing.T) {
	l := newLive(t)
	renamed, replaced := l.table("A", synth.LogKey, id()), l.table("B", synth.LogKey, id())
	l.insert(renamed, 1)
	l.insert(replaced, 2)
	table, row := l.cards()
	l.serve()
	stop := l.follow()
	l.await("SELECT count(*) FROM app.cards, app.a, app.b", "2")
	l.must(stop())
	l.do(func() {
		renamed.Rename("C")
		l.insert(l.table("A", synth.LogKey, id(), text("V")), 3, "new")
		replaced.Drop(true)
		l.insert(l.table("B", synth.LogKey, id(), text("W")), 4, "new")
		table.DropColumn("PAN")
		table.RenameColumn("CVV", "CODE")
		table.AddColumn(synth.Column{Name: "PAN", Type: synth.Date})
		l.commit(func(s *synth.Session) { s.Update(row, synth.Set{"PAN": afternoon}) })
		table.SetKey("CODE")
		l.SwitchLog()
	})
	_, err := capture.Skip(t.Context(), l.config(), capture.SkipOptions{Force: true}, l.env)
	l.must(err)
	l.do(func() { l.insert(table, 1, "c", nil) })
	l.keepRunning()
	l.await("SELECT id, code, pan FROM app.cards ORDER BY code", "1|a|2024-06-30 15:04:05", "2|b|NULL", "1|c|NULL")
	l.await("SELECT * FROM app.a, app.b, app.c", "3|new|4|new|1")
	l.pg.Want(primaryKey, "PRIMARY KEY (code)")
}

func TestASecondCaptureUnderOneNameIsRefused(t *testing.T) {
	r := newRig(t)
	other := r.table("OTHER", synth.LogKey, id())
	r.cards()
	r.insert(other, 7)
	r.SwitchLog()
	r.tables = "[APP.CARDS]"
	r.run()
	r.newState()
	r.tables = "[APP.OTHER]"
	for range 2 {
		r.wantForeseenStop("a capture of this name that takes APP.CARDS", "a name of its own")
	}
	cfg := r.config()
	cfg.Targets[0].Name = "second"
	r.must(capture.Run(t.Context(), cfg, r.env))
	if got, err := r.pg.TryRows("TABLE app.other"); err != nil || len(got) != 1 {
		t.Errorf("the second capture has %q: %v", got, err)
	}
}
