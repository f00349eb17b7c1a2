package snapshot_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"redoflow/internal/change"
	"redoflow/internal/synth"
)

const noTruncations = "tables: [APP.*]\ntargets:\n  - {file: DIR/out.jsonl, events: {truncate: false}}\n"

// fillPartitions makes a table whose partitions have so many rows each, and returns the rows.
func (s *site) fillPartitions(keyed bool, partitions, each int) (table *synth.Table, rows []*synth.Row) {
	spec := synth.TableSpec{Name: "PARTS", Logging: synth.LogAll, Partitions: partitions, Columns: []synth.Column{aColumn, textColumn}}
	if keyed {
		spec.Columns[0] = idColumn
	}
	table, session := s.db.CreateTable(spec), s.db.Session()
	for id := range partitions * each {
		rows = append(rows, session.Insert(table, id, strings.Repeat("x", 750)))
	}
	session.Commit()
	return table, rows
}

func (s *site) wantCopied(r *replica, table string, rows, truncations int) {
	s.Helper()
	if r.copied[table] != rows || r.truncations != truncations {
		s.Errorf("%d rows of %s were copied, with %d truncations; want %d and %d", r.copied[table], table, r.truncations, rows, truncations)
	}
}

func TestDDLIsHealedOnlyForTheTargetThatCannotFollowIt(t *testing.T) {
	s := newSite(t, synth.Options{})
	parts, _ := s.fillPartitions(true, 3, 4)
	s.serve()
	s.settings += blindTarget
	s.start()
	s.settle()
	s.do(parts.DropPartition)
	s.settle()
	s.wantCopied(s.wantEqual("out.jsonl", parts), "PARTS", 12, 0)
	s.wantCopied(s.wantEqual("blind.jsonl", parts), "PARTS", 12+8, 1)

	s.do(func() { parts.AddIdentity("SERIAL") }) // no row has gone, so those with a key are only replaced
	s.settle()
	s.wantCopied(s.wantEqual("out.jsonl"), "PARTS", 12, 0)
	s.wantCopied(s.wantEqual("blind.jsonl", parts), "PARTS", 12+8+8, 1)
	s.wantGaps(change.GapHealed, change.GapRows, change.GapRows)

	s.must(s.halt())
	s.settings += "accept-gaps: [{kind: rows-not-logged, table: APP.PARTS}]\n"
	s.start()
	s.do(parts.DropPartition)
	s.settle()
	if r, _ := fold(s.output("blind.jsonl"), true); r.truncations != 1 || s.newest().Gaps[2].State != "" {
		t.Errorf("a gap that is accepted has been healed: %+v", s.newest().Gaps)
	}
}

func TestACopyEndsThoughOldPartitionsAreDroppedMeanwhile(t *testing.T) {
	t.Parallel()
	for _, keyed := range []bool{true, false} {
		t.Run(fmt.Sprint("with a key: ", keyed), func(t *testing.T) {
			s := newSite(t, synth.Options{})
			parts, _ := s.fillPartitions(keyed, 20, 20)
			s.serve()
			s.settings = "snapshot: {rows-per-second: 200, sessions: 1}\ntables: [APP.*]\ntargets:\n" + blindTarget
			s.start()
			for drop := range 3 {
				s.awaitRows(uint64(20 * (drop + 1)))
				s.do(parts.DropPartition)
			}
			s.settle()
			s.wantCopied(s.wantEqual("blind.jsonl", parts), "PARTS", 17*20, 0)
			s.wantGaps(change.GapHealed, change.GapRows, change.GapRows, change.GapRows)
		})
	}
}

func TestACopyBeginsAgainIfTheTargetHasRowsOfADroppedPartition(t *testing.T) {
	s := newSite(t, synth.Options{})
	parts, _ := s.fillPartitions(true, 10, 20)
	s.serve()
	s.settings = "snapshot: {rows-per-second: 200, sessions: 1}\ntables: [APP.*]\ntargets:\n" + blindTarget
	s.start()
	s.awaitRows(20)
	s.do(func() {
		session := s.db.Session()
		for id := range 10 { // one for each partition
			session.Insert(parts, 1000+id)
		}
		session.Commit()
		parts.DropPartition()
	})
	s.settle()
	if r := s.wantEqual("blind.jsonl", parts); r.truncations != 1 {
		t.Errorf("got %d truncations", r.truncations)
	}
	s.wantText("the log", s.log.String(), "a copy begins again")
}

// beginBeforeTheLogs returns a session whose transaction has deleted a row of a new table, before any log.
func (s *site) beginBeforeTheLogs() (*synth.Table, *synth.Session) {
	item, session := s.fill("ITEM", 5), s.db.Session()
	gone := session.Insert(item, 100)
	session.Commit()
	session.Delete(gone)
	s.serve()
	return item, session
}

func TestATransactionThatBeganBeforeTheLogsIsHealed(t *testing.T) {
	s := newSite(t, synth.Options{})
	item, ancient := s.beginBeforeTheLogs()
	s.start()
	s.settle()
	s.do(func() { ancient.Commit() })
	s.settle()
	s.wantCopied(s.wantEqual("out.jsonl", item), "ITEM", 6+5, 1)
	s.wantGaps(change.GapHealed, change.GapIncomplete)
}

func TestSuchATransactionCostsNothingBeforeTheFirstRowIsCopied(t *testing.T) {
	s := newSite(t, synth.Options{})
	item, ancient := s.beginBeforeTheLogs()
	s.do(func() { ancient.Commit() })
	s.source = fmt.Sprint(", start-scn: ", s.db.StartSCN())
	s.settings = "snapshot: always\n" + noTruncations
	s.start()
	s.settle()
	s.wantCopied(s.wantEqual("out.jsonl", item), "ITEM", 5, 0)
	s.wantGaps(change.GapHealed, change.GapIncomplete)
}

func TestSuchATransactionStopsARunThatCannotHealIt(t *testing.T) {
	for name, settings := range map[string]string{"healing is off": "snapshot: {heal: false}\n" + oneTarget, "no truncations": noTruncations} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, synth.Options{})
			_, ancient := s.beginBeforeTheLogs()
			s.settings = settings
			s.start()
			s.settle()
			s.do(func() { ancient.Commit() })
			s.wantStop("began before the oldest log", `{"kind":"incomplete-transaction","through-scn":`)
		})
	}
}

func TestSuchATransactionDoesNotTruncateTheUsersOwnLoad(t *testing.T) {
	s := newSite(t, synth.Options{})
	_, ancient := s.beginBeforeTheLogs()
	s.do(func() { ancient.Commit() })
	s.source = fmt.Sprint(", start-scn: ", s.db.StartSCN())
	s.start()
	s.wantStop("began before the oldest log")
}

func TestATruncationThatCascadesIsHealed(t *testing.T) {
	s := newSite(t, synth.Options{})
	parent, child := s.fill("PARENT", 3), s.fill("CHILD", 3)
	s.serve()
	s.start()
	s.settle()
	s.do(func() { parent.TruncateCascade(child) })
	s.settle()
	s.wantEqual("out.jsonl", parent, child)
	s.wantGaps(change.GapHealed, change.GapRows)
}

func TestATableThatIsCreatedWithUnreadableRowsIsCopied(t *testing.T) {
	s := newSite(t, synth.Options{})
	s.fill("OTHER", 1)
	s.serve()
	s.settings = "tables: [APP.*]\ntargets:\n  - {file: DIR/out.jsonl, events: {ddl: true}}\n"
	s.start()
	s.settle()
	var tables []*synth.Table
	s.do(func() {
		for _, first := range []synth.Column{idColumn, aColumn} {
			for _, compressed := range []bool{true, false} {
				spec := synth.TableSpec{Name: fmt.Sprint("NEW", len(tables)), Logging: synth.LogAll, Columns: []synth.Column{first, textColumn}}
				table, rows := s.db.CreateTableUnreadable(spec, compressed, []any{1, "a"}, []any{2, "b"})
				session := s.db.Session()
				session.Update(rows[0], synth.Set{"B": "changed"})
				session.Commit()
				tables = append(tables, table)
			}
		}
	})
	s.settle()
	r := s.wantEqual("out.jsonl", tables...)
	for _, table := range tables {
		s.wantCopied(r, table.Name(), 2, 0)
		if n := strings.Count(string(s.output("out.jsonl")), "CREATE TABLE "+table.Name()); n != 1 {
			t.Errorf("the statement that creates %s was sent %d times", table.Name(), n)
		}
	}
	s.wantGaps(change.GapHealed, slices.Repeat([]change.GapKind{change.GapUndecodable}, len(tables))...)
}
