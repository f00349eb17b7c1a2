package snapshot_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"redoflow/internal/capture"
	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/preflight"
	"redoflow/internal/snapshot"
	"redoflow/internal/synth"
)

var (
	idColumn   = synth.Column{Name: "ID", Type: synth.Number, Key: true}
	aColumn    = synth.Column{Name: "A", Type: synth.Number}
	textColumn = synth.Column{Name: "B", Type: synth.Varchar2, Length: 900}
)

// fill makes a table with a key and some rows, ten to a block.
func (s *site) fill(name string, rows int) *synth.Table {
	table := s.db.CreateTable(synth.TableSpec{Name: name, Logging: synth.LogKey, Columns: []synth.Column{idColumn, aColumn, textColumn}})
	session := s.db.Session()
	for id := range rows {
		session.Insert(table, id, id, strings.Repeat("x", 750))
	}
	session.Commit()
	return table
}

func (s *site) wantText(what, text string, parts ...string) {
	s.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			s.Errorf("%s lacks %q:\n%s", what, part, text)
		}
	}
}

// wantStop waits until the run stops by itself, with an error that has some parts.
func (s *site) wantStop(parts ...string) {
	s.Helper()
	for began := time.Now(); len(s.ended) == 0 && time.Since(began) < patience; time.Sleep(30 * time.Millisecond) {
		s.do(s.db.Heartbeat)
	}
	s.wantText("the error", fmt.Sprint(s.result()), parts...)
}

func (s *site) awaitRows(rows uint64) {
	s.Helper()
	s.await("the first rows", func() bool { return s.metrics.RowsCopied.Load() >= rows })
}

func TestAnIdleDatabaseIsCopiedWithoutRedo(t *testing.T) {
	s := newSite(t, synth.Options{})
	item, empty := s.fill("ITEM", 500), s.fill("EMPTY", 0)
	s.serve()
	s.start()
	for began := time.Now(); s.newest().Copies.NextEntry == 0 || len(s.newest().Copies.Tables) > 0; time.Sleep(20 * time.Millisecond) {
		if s.checkRunning(); time.Since(began) > patience {
			t.Fatal(s.log.tail())
		}
	}
	s.must(s.halt())
	before := s.output("out.jsonl")
	if r := s.wantEqual("out.jsonl", item, empty); r.copied["ITEM"] != 500 {
		t.Errorf("%d rows were copied", r.copied["ITEM"])
	}
	s.start()
	s.settle()
	if !bytes.Equal(s.output("out.jsonl"), before) {
		t.Error("a second run has copied again")
	}
}

func TestNoTableIsQueriedUnlessThatIsAskedFor(t *testing.T) {
	t.Parallel()
	for name, settings := range map[string][2]string{"never": {"snapshot: never\n", ""}, "a start point": {"", ", start-scn: SCN"}} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, synth.Options{})
			item := s.fill("ITEM", 5)
			s.serve()
			s.settings, s.source = settings[0]+oneTarget, strings.Replace(settings[1], "SCN", fmt.Sprint(s.db.StartSCN()), 1)
			s.start()
			s.settle()
			if i := slices.IndexFunc(s.sim.Statements(), func(text string) bool { return strings.Contains(text, "APP.ITEM") }); i >= 0 {
				t.Fatalf("the table was queried: %s", s.sim.Statements()[i])
			}
			s.wantText("the refusal", s.request(snapshot.Request{Tables: []string{"APP.ITEMS"}}).Error, `no table "APP.ITEMS"`)
			s.wantText("the answer", fmt.Sprint(s.request(snapshot.Request{Tables: []string{"app.i*m"}}).Names), "APP.ITEM")
			s.settle()
			s.wantEqual("out.jsonl", item)
		})
	}
}

func TestEachValueIsWhatRedoGives(t *testing.T) {
	t.Parallel()
	for _, charset := range []string{"AL32UTF8", "JA16SJIS"} {
		t.Run(charset, func(t *testing.T) {
			s := newSite(t, synth.Options{Release: synth.Release23, Charset: charset})
			at, text := time.Date(1999, 12, 31, 23, 59, 58, 123456789, time.FixedZone("", -5*3600-1800)), "日本語 'q\" "
			samples := map[synth.Column][]any{
				{Type: synth.Number}:                            {"-12345678901234567890.123456789012345678", 0},
				{Type: synth.Varchar2}:                          {text, strings.Repeat(text, 250)},
				{Type: synth.Varchar2, Length: 32767}:           {text, strings.Repeat(text, 2000)},
				{Type: synth.NVarchar2}:                         {text + "😀", strings.Repeat(text, 200)},
				{Type: synth.Char, Length: 20}:                  {text},
				{Type: synth.NChar, Length: 20}:                 {text},
				{Type: synth.Raw}:                               {[]byte{0, 1, 0xff}},
				{Type: synth.BinaryFloat}:                       {float32(-1.5e-20)},
				{Type: synth.BinaryDouble}:                      {0.1},
				{Type: synth.Date}:                              {at},
				{Type: synth.Timestamp}:                         {at},
				{Type: synth.TimestampLTZ}:                      {at},
				{Type: synth.TimestampTZ}:                       {at},
				{Type: synth.IntervalYM}:                        {-14},
				{Type: synth.IntervalDS}:                        {-50*time.Hour - 7},
				{Type: synth.Boolean}:                           {true, false},
				{Type: synth.RowID}:                             {oracle.RowID{DataObj: 7, DBA: 1<<22 | 9, Slot: 3}},
				{Type: synth.Long}:                              {text, strings.Repeat(text, 900)},
				{Type: synth.CLOB}:                              {text, strings.Repeat(text, 9000), ""},
				{Type: synth.NCLOB}:                             {text, strings.Repeat(text+"😀", 9000), ""},
				{Type: synth.BLOB}:                              {[]byte{0}, synth.Pattern(100_000), []byte{}},
				{Type: synth.JSON}:                              {synth.Document{"a": 1}, synth.Document{"b": strings.Repeat(text, 500)}},
				{Type: synth.Vector}:                            {[]float32{0.1, -2}, make([]float32, 1536)},
				{Type: synth.Varchar2, Encrypted: synth.Salted}: {"a secret value"},
				{Type: synth.Number, Invisible: true}:           {7},
			}
			spec, rows := synth.TableSpec{Name: "KINDS", Columns: []synth.Column{idColumn}}, [][]any{{0}, {1}, {2}, {3}}
			for column, values := range samples {
				column.Name = fmt.Sprintf("%s %d", column.Type, len(spec.Columns))
				spec.Columns = append(spec.Columns, column)
				for i := range rows {
					rows[i] = append(rows[i], append(values, nil, nil, nil)[i])
				}
			}
			kinds := s.db.CreateTable(spec)
			s.serve()
			s.source = ", wallet: " + filepath.Join(s.db.Options().Dir, "ewallet.p12")
			s.start()
			s.settle()
			s.do(func() {
				session := s.db.Session()
				for _, values := range rows {
					session.Insert(kinds, values...)
				}
				session.Commit()
			})
			s.settle()
			s.request(snapshot.Request{Tables: []string{"APP.KINDS"}})
			s.settle()
			s.wantSameTwice(len(rows))
			s.wantNowhereInState("a secret value")
		})
	}
}

// wantSameTwice checks that so many rows came from redo, and then as a snapshot with the same text.
func (s *site) wantSameTwice(rows int) {
	inRedo, copied := map[string]row{}, 0
	for line := range bytes.Lines(s.output("out.jsonl")) {
		var m message
		s.must(json.Unmarshal(line, &m))
		e := m.Payload[0]
		if e.Op == "c" && !e.Snapshot {
			inRedo[e.RowID] = e.After
		} else if e.Op == "c" {
			copied++
			for name, want := range inRedo[e.RowID] {
				if !bytes.Equal(e.After[name], want) {
					s.Errorf("column %s: the copy has %.100s, and redo %.100s", name, e.After[name], want)
				}
			}
			if len(e.After) != len(inRedo[e.RowID]) {
				s.Errorf("the copy of row %s has %d columns, and redo %d", e.RowID, len(e.After), len(inRedo[e.RowID]))
			}
		}
	}
	if copied != rows || len(inRedo) != rows {
		s.Errorf("%d rows were copied, and %d came from redo", copied, len(inRedo))
	}
}

func (s *site) wantNowhereInState(text string) {
	files, _ := filepath.Glob(filepath.Join(s.dir, "state", "*"))
	if !slices.ContainsFunc(files, func(name string) bool { return strings.Contains(name, "copy-rows") }) {
		s.Fatalf("no chunk is left to look at: %v", files)
	}
	for _, name := range files {
		if content, _ := os.ReadFile(name); bytes.Contains(content, []byte(text)) {
			s.Errorf("%s holds %q", name, text)
		}
	}
}

func TestHiddenValuesStayInTheDatabase(t *testing.T) {
	s := newSite(t, synth.Options{})
	s.fill("ITEM", 3)
	s.serve()
	s.settings = "tables: [{name: APP.ITEM, mask: [B], drop: [A]}]\ntargets:\n  - file: DIR/out.jsonl\n"
	s.start()
	s.settle()
	s.wantText("the output", string(s.output("out.jsonl")), `"after":{"ID":2,"B":"`)
	s.wantNowhereInState("xxx")
	for _, text := range s.sim.Statements() {
		if strings.Contains(text, "APP.ITEM") && (strings.Contains(text, "t.A") || strings.Contains(text, "(t.B")) {
			t.Errorf("a hidden column is selected: %s", text)
		}
	}
}

func TestBadInputStopsTheRunAndLosesNothing(t *testing.T) {
	t.Parallel()
	const policy = "INSERT INTO SYS.ALL_POLICIES VALUES ('APP', 'ITEM', 'OWN_ROWS', 'YES', 'YES')"
	for remedy, spoil := range map[string]func(s *site, on bool){
		"GRANT SELECT, FLASHBACK ON APP.ITEM TO REDOFLOW;": func(s *site, on bool) { s.sim.Deny("APP.ITEM", on) },
		"Raise UNDO_RETENTION":                             func(s *site, on bool) { s.sim.ExpireUndo(map[bool]oracle.SCN{true: oracle.NoSCN}[on]) },
		"GRANT EXEMPT ACCESS POLICY": func(s *site, on bool) {
			s.sim.Alter(s, map[bool]string{true: policy, false: "INSERT INTO SYS.SESSION_PRIVS VALUES ('EXEMPT ACCESS POLICY')"}[on])
		},
	} {
		t.Run(strings.Fields(remedy)[0], func(t *testing.T) {
			s := newSite(t, synth.Options{})
			item := s.fill("ITEM", 50)
			s.serve()
			spoil(s, true)
			s.start()
			s.wantStop("table APP.ITEM", remedy)
			spoil(s, false)
			s.start()
			s.settle()
			s.wantEqual("out.jsonl", item)
		})
	}
}

func TestCheckKnowsOfACopyThatHasBegun(t *testing.T) {
	s := newSite(t, synth.Options{})
	s.fill("ITEM", 2000)
	s.serve()
	s.settings = "snapshot: {rows-per-second: 100}\n" + oneTarget
	s.start()
	s.awaitRows(1)
	s.haltCleanly()
	s.sim.Deny("APP.ITEM", true)
	check := func() (found preflight.Step) {
		preflight.Check(s.Context(), s.config(), func(step preflight.Step) {
			if step.Name == "snapshot" {
				found = step
			}
		})
		return found
	}
	s.settings = "snapshot: never\n" + oneTarget
	if step := check(); !step.Failed() || !strings.Contains(step.Findings[0].Remedy, "redoflow snapshot --cancel APP.ITEM") {
		t.Errorf("the run would stop, and the check says %+v", step)
	}
	_, err := snapshot.Submit(s.folder(), snapshot.Request{Tables: []string{"APP.ITEM"}, Cancel: true})
	s.must(err)
	s.settings = oneTarget
	if step := check(); step.Failed() {
		t.Errorf("the copy is cancelled, and the check says %+v", step)
	}
	s.start()
	s.settle()
	s.wantGaps(change.GapOpen, change.GapRows)
}

func TestAGapThatAReplayMeetsAgainIsCountedOnce(t *testing.T) {
	s := newSite(t, synth.Options{})
	s.fill("ITEM", 1)
	s.serve()
	s.start()
	s.settle()
	s.do(func() {
		for _, name := range []string{"A", "B", "C"} { // each makes the run start again from its checkpoint
			s.db.CreateTableUnreadable(synth.TableSpec{Name: name, Columns: []synth.Column{idColumn}}, true, []any{1})
		}
	})
	s.settle()
	if counted, logged := s.metrics.Gaps.Load(), strings.Count(s.log.String(), "gap, to be healed"); counted != 3 || logged != 3 {
		t.Errorf("of 3 gaps, %d are counted and %d are logged", counted, logged)
	}
}

func TestASlowCopyCanBeDroppedOrCancelled(t *testing.T) {
	s := newSite(t, synth.Options{})
	dropped := s.fill("A_DROPPED", 2000)
	s.fill("B_CANCELLED", 2000)
	s.serve()
	s.settings = "snapshot: {rows-per-second: 100}\n" + oneTarget
	began := time.Now()
	s.start()
	s.awaitRows(60)
	if rows, most := s.metrics.RowsCopied.Load(), 100*time.Since(began).Seconds()+200; float64(rows) > most {
		t.Errorf("%d rows have been read, where the limit allows %.0f", rows, most)
	}
	s.do(func() { dropped.Drop(true) })
	s.wantText("the answer", fmt.Sprint(s.request(snapshot.Request{Tables: []string{"APP.B*"}, Cancel: true}).Names), "APP.B_CANCELLED")
	s.settle()
	s.wantText("the log", s.log.String(), `or has left the filter" table=APP.A_DROPPED`, `lack some of its rows" table=APP.B_CANCELLED`)
	s.wantGaps(change.GapOpen, change.GapRows)
}

func TestATableThatJoinsTheFilterIsCopied(t *testing.T) {
	s := newSite(t, synth.Options{})
	first, second := s.fill("FIRST", 20), s.fill("SECOND", 0)
	s.serve()
	var gone *synth.Row
	s.do(func() {
		session := s.db.Session()
		gone = session.Insert(second, 1)
		session.Insert(second, 2)
		session.Commit()
	})
	for _, tables := range []string{"APP.FIRST", "APP.*", "APP.FIRST", "APP.*"} {
		s.settings = strings.Replace(oneTarget, "APP.*", tables, 1)
		s.start()
		if tables == "APP.FIRST" && len(s.output("out.jsonl")) > 0 {
			s.do(func() { session := s.db.Session(); session.Delete(gone); session.Commit() })
		}
		s.settle()
		s.must(s.halt())
	}
	if r := s.wantEqual("out.jsonl", first, second); r.copied["FIRST"] != 20 || r.copied["SECOND"] != 3 {
		t.Errorf("the rows that were copied: %v", r.copied)
	}
}

func TestATableThatNoCheckpointListsIsEmptiedWhenItReturns(t *testing.T) {
	s := newSite(t, synth.Options{})
	s.fill("FIRST", 1)
	s.serve()
	s.start()
	s.settle()
	var keyless *synth.Table
	s.do(func() {
		keyless = s.db.CreateTable(synth.TableSpec{Name: "KEYLESS", Logging: synth.LogAll, Columns: []synth.Column{aColumn}})
		session := s.db.Session()
		session.Insert(keyless, 424242)
		session.Commit()
	})
	s.await("the new table's row", func() bool { return strings.Contains(string(s.output("out.jsonl")), `"A":424242`) })
	s.kill()
	for _, tables := range []string{"APP.FIRST", "APP.*"} {
		s.settings = strings.Replace(oneTarget, "APP.*", tables, 1)
		s.start()
		s.settle()
		s.must(s.halt())
	}
	s.wantEqual("out.jsonl", keyless)
}

func (s *site) wantGaps(state change.GapState, kinds ...change.GapKind) {
	s.Helper()
	var got []change.GapKind
	for _, gap := range s.newest().Gaps {
		if got = append(got, gap.Kind); gap.State != state {
			s.Errorf("got the gap %+v, want the state %q", gap, state)
		}
	}
	if !slices.Equal(got, kinds) {
		s.Errorf("got gaps of %v, want %v", got, kinds)
	}
}

func TestHealingReadsTheSmallestPart(t *testing.T) {
	s := newSite(t, synth.Options{})
	parts := s.db.CreateTable(synth.TableSpec{Name: "PARTS", Partitions: 4, Columns: []synth.Column{idColumn}})
	docs := s.db.CreateTable(synth.TableSpec{Name: "DOCS", Logging: synth.LogKey, Columns: []synth.Column{idColumn, {Name: "BODY", Type: synth.CLOB}}})
	s.serve()
	s.start()
	s.settle()
	session := s.db.Session()
	var rows []*synth.Row
	s.do(func() {
		for id := range 8 {
			session.Insert(parts, id)
			rows = append(rows, session.Insert(docs, id, synth.Pattern(20_000)))
		}
		session.Commit()
		session.PatchLOB(rows[3], "BODY")
		session.Commit()
		session.InsertUnloggedRows(parts, []any{100})
	})
	s.await("the copy to wait for the load", func() bool {
		copying := s.metrics.Copying.Load()
		return copying != nil && strings.Contains(fmt.Sprint(copying.Tables), "open during a load")
	})
	s.do(func() { session.Commit() })
	s.settle()
	if r := s.wantEqual("out.jsonl", parts, docs); r.copied["DOCS"] != 1 || r.copied["PARTS"] != 3 || r.truncations != 0 {
		t.Errorf("the rows that were copied: %v, after %d truncations", r.copied, r.truncations)
	}
	s.do(func() { session.WriteInPlace(rows[5], "BODY"); session.Commit() })
	s.settle()
	if r := s.wantEqual("out.jsonl", docs); r.copied["DOCS"] != 9 {
		t.Errorf("%d rows were copied", r.copied["DOCS"])
	}
	s.wantGaps(change.GapHealed, change.GapValue, change.GapUndecodable, change.GapStaleLOB)
}

func TestAGapThatCannotBeHealedStopsTheRun(t *testing.T) {
	for name, settings := range map[string]string{
		"healing is off": "snapshot: {heal: false}\n" + oneTarget,
		"no truncations": "tables: [APP.*]\ntargets:\n  - {file: DIR/out.jsonl, events: {truncate: false}}\n",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, synth.Options{})
			item := s.fill("ITEM", 5)
			s.serve()
			s.settings = settings
			s.start()
			s.settle()
			s.do(func() {
				session := s.db.Session()
				session.Inject(synth.UnknownOperation)
				session.Insert(item, 100)
				session.Commit()
			})
			s.wantStop("table APP.ITEM", "Nothing of transaction")
		})
	}
}

func TestSkippedRedoIsHealed(t *testing.T) {
	s := newSite(t, synth.Options{})
	item := s.fill("ITEM", 0)
	s.serve()
	s.start()
	session := s.db.Session()
	var gone *synth.Row
	s.do(func() { gone = session.Insert(item, 1); session.Commit() })
	s.settle()
	s.must(s.halt())
	s.do(func() {
		session.Delete(gone)
		session.Insert(item, 2)
		session.Commit()
		s.db.SwitchLog()
	})
	_, err := capture.Skip(t.Context(), s.config(), capture.SkipOptions{Force: true}, capture.Env{})
	s.must(err)
	s.start()
	s.settle()
	s.wantEqual("out.jsonl", item)
	s.wantGaps(change.GapHealed, change.GapLogs)
}

func TestAColumnIsShownAgainAfterAKillInMidCopy(t *testing.T) {
	s := newSite(t, synth.Options{})
	table, _ := s.fillPartitions(false, 2, 300)
	s.serve()
	s.settings = "snapshot: {rows-per-second: 200}\ntables: [{name: APP.PARTS, mask: [" + textColumn.Name + "]}]\ntargets:\n  - file: DIR/out.jsonl\n"
	s.start()
	// The kill must leave a chunk to replay. After the checkpoint that a copy's beginning brings, none is due.
	s.await("a checkpoint with the copy", func() bool { return len(s.newest().Copies.Tables) > 0 })
	s.awaitRows(uint64(s.newest().Copies.Tables[0].Rows) + 1)
	s.kill()
	s.settings = oneTarget
	s.start()
	s.settle()
	s.wantEqual("out.jsonl", table)
}
