package snapshot_test

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/snapshot"
	"redoflow/internal/synth"
)

var (
	seeds     = flag.Int("seeds", 2, "how many random histories to try")
	firstSeed = flag.Int("first-seed", 1, "the seed of the first")
)

// The stream folds to the final tables, whatever happens while they are copied. A kill changes no byte that was written.
func TestStreamFoldsToTheTables(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { newHistory(t, uint64(seed)).run() })
	}
}

// history is a random sequence of DML, DDL, gaps, requests and failures.
type history struct {
	*site
	random   *rand.Rand
	tables   []*busyTable
	sessions []*synth.Session
	lastID   int
	// ancient has a transaction whose begin is in no log.
	ancient *synth.Session
	// written is what each file held at a kill.
	written map[string][][]byte
}

type busyTable struct {
	*synth.Table
	spec synth.TableSpec
	rows []*synth.Row
	// spoilt counts its undecodable transactions.
	spoilt int
}

func (t *busyTable) isKeyed() bool { return t.spec.Columns[0].Name == "ID" }

func (t *busyTable) isAging() bool { return strings.HasPrefix(t.Name(), "T_AGING") }

func newHistory(t *testing.T, seed uint64) *history {
	h := &history{random: rand.New(rand.NewPCG(seed, 7)), written: map[string][][]byte{}}
	h.site = newSite(t, synth.Options{Seed: seed, Threads: 1 + int(seed%2)})
	id := synth.Column{Name: "ID", Type: synth.Number, Key: true}
	a, b := synth.Column{Name: "A", Type: synth.Number}, synth.Column{Name: "B", Type: synth.Varchar2, Length: 900}
	body := synth.Column{Name: "BODY", Type: synth.CLOB, Storage: synth.NoLogging}
	for _, spec := range []synth.TableSpec{
		{Name: "T_KEYED", Logging: synth.LogKey, Columns: []synth.Column{id, a, b}},
		{Name: "T_PARTS", Logging: synth.LogKey, Columns: []synth.Column{id, a, b}, Partitions: 3},
		{Name: "T_ORGANIZED", Logging: synth.LogKey, Columns: []synth.Column{id, a, b}, Organized: true},
		{Name: "T_DOCS", Logging: synth.LogKey, Columns: []synth.Column{id, a, b, body, {Name: "NOTE", Type: synth.CLOB}}},
		{Name: "T_HEAP", Logging: synth.LogAll, Columns: []synth.Column{a, b}},
		{Name: "T_HEAP_PARTS", Logging: synth.LogAll, Columns: []synth.Column{a, b}, Partitions: 3},
		{Name: "T_AGING", Logging: synth.LogAll, Columns: []synth.Column{a, b}, Partitions: 4},
		{Name: "T_AGING_KEYED", Logging: synth.LogKey, Columns: []synth.Column{id, a, b}, Partitions: 4},
		{Name: "OUTSIDE", Logging: synth.LogKey, Columns: []synth.Column{id, a, b}},
	} {
		table := &busyTable{Table: h.db.CreateTable(spec), spec: spec}
		h.tables = append(h.tables, table)
		session := h.db.Session()
		for range 150 {
			table.rows = append(table.rows, session.Insert(table.Table, h.newRow(table)...))
		}
		session.Commit()
	}
	for range 3 {
		h.sessions = append(h.sessions, h.db.Session())
	}
	h.ancient = h.db.Session()
	h.ancient.Delete(h.tables[0].rows[0])
	h.ancient.Insert(h.tables[4].Table, h.newRow(h.tables[4])...)
	h.settings = "snapshot: {sessions: 3, rows-per-second: 900, spool: 1MB}\ntables: [APP.T_*]\ntargets:\n" +
		"  - {name: first, file: DIR/first.jsonl, events: {checkpoints: " + fmt.Sprint(seed%3 == 0) + "}}\n" + blindTarget
	h.serve()
	return h
}

func (h *history) chance(n int) bool { return h.random.IntN(n) == 0 }

// newRow gives a table without a key many rows that are alike.
func (h *history) newRow(t *busyTable) []any {
	values := []any{h.random.IntN(4), h.newText()}
	if !t.isKeyed() {
		return values
	}
	values = append([]any{h.newID()}, values...)
	if len(t.spec.Columns) > 3 && h.chance(30) {
		values = append(values, strings.Repeat(fmt.Sprint(h.lastID), 3000))
	}
	return values
}

func (h *history) newText() string { return strings.Repeat(fmt.Sprint(h.random.IntN(3)), 700) }

// newID returns a key that may lie anywhere among the others.
func (h *history) newID() int {
	h.lastID++
	return h.lastID * 7919 % 100003
}

func (h *history) run() {
	const rounds = 240
	files := []string{"first.jsonl", "blind.jsonl"}
	outside := h.tables[len(h.tables)-1]
	commitsAncient := 1 + h.random.IntN(rounds/4)
	losesLog := rounds/2 + 1 + h.random.IntN(rounds) // so that half of the histories lose none
	h.start()
	for round := range rounds {
		h.checkRunning()
		h.do(func() {
			for range 8 {
				h.dml(h.sessions[h.random.IntN(len(h.sessions))], h.tables[h.random.IntN(len(h.tables))])
			}
			h.db.Heartbeat()
		})
		switch table := h.tables[h.random.IntN(len(h.tables))]; {
		case round == rounds/3:
			h.haltCleanly()
			h.settings += "  - {name: second, file: DIR/second.jsonl}\n"
			files = append(files, "second.jsonl")
			h.start()
		case round == rounds/2:
			h.do(func() { h.commitAll(); outside.Rename("T_ENTERED") })
		case round == commitsAncient:
			h.do(h.commitAncient)
		case round == losesLog:
			if h.chance(2) {
				h.haltCleanly()
			} else {
				h.kill()
			}
			h.deleteArchives(0, h.loseLog(false, func(s *synth.Session) { h.dml(s, table) }))
			h.start()
		case round%60 == 50:
			h.do(func() { h.createUnreadable(fmt.Sprint("T_CREATED_", round)) })
		case round%40 == 15:
			h.do(func() { h.writePartOfLOB(h.tables[3]) })
		case round%40 == 30:
			h.do(func() { h.commitAll(); h.ddl(h.tables[6+h.random.IntN(2)]) })
		case h.chance(14):
			h.do(func() { h.commitAll(); h.ddl(table) })
		case h.chance(14):
			h.do(func() { h.gap(table) })
		case h.chance(30):
			_, err := snapshot.Submit(h.folder(), snapshot.Request{Tables: []string{"app." + table.Name()}, Truncate: h.chance(2)})
			h.must(err)
		case h.chance(30):
			h.sim.Drop()
		case h.chance(30):
			h.sim.Fail("AS OF SCN :scn", 1555, 1)
		case h.chance(40):
			h.kill()
			for _, file := range files {
				h.written[file] = append(h.written[file], h.output(file))
			}
			h.start()
		}
		time.Sleep(20 * time.Millisecond)
	}
	h.do(h.commitAll)
	h.await("the requests", func() bool { return !h.hasRequests() })
	h.settle()
	h.must(h.halt())
	h.check(files)
}

func (h *history) check(files []string) {
	var tables []*synth.Table
	for _, table := range h.tables {
		tables = append(tables, table.Table)
	}
	for _, file := range files {
		r := h.wantEqual(file, tables...)
		h.Logf("%s: copied %v, with %d truncations and %d kills", file, r.copied, r.truncations, len(h.written[file]))
		for _, earlier := range h.written[file] {
			if !bytes.HasPrefix(h.output(file), earlier) {
				h.Errorf("%s: a run after a kill has changed what was written", file)
			}
		}
	}
	for _, gap := range h.newest().Gaps {
		if gap.State != change.GapHealed {
			h.Errorf("a gap is not healed: %+v", gap)
		}
	}
}

func (h *history) commitAncient() {
	if h.ancient != nil {
		h.ancient.Commit()
		h.ancient = nil
	}
}

func (h *history) createUnreadable(name string) {
	like := h.tables[4*h.random.IntN(2)] // with a key, or without
	table := &busyTable{spec: like.spec}
	table.spec.Name = name
	table.Table, table.rows = h.db.CreateTableUnreadable(table.spec, h.chance(2), h.newRow(like), h.newRow(like))
	h.tables = append(h.tables, table)
}

func (h *history) commitAll() {
	h.commitAncient()
	for _, session := range h.sessions {
		session.Commit()
	}
}

func (h *history) dml(s *synth.Session, t *busyTable) {
	row := t.rows[h.random.IntN(len(t.rows))]
	insert := func() { t.rows = append(t.rows, s.Insert(t.Table, h.newRow(t)...)) }
	switch roll := h.random.IntN(20); {
	case roll < 4:
		s.Commit()
	case roll < 5:
		s.Rollback()
	case roll < 8 || !s.CanChange(row):
		insert()
	case roll < 10:
		s.Delete(row)
	case roll < 12: // as a row does that moves to another partition
		s.Delete(row)
		insert()
	case roll < 15 && t.isKeyed() && !t.spec.Organized:
		s.Update(row, synth.Set{"ID": h.newID()})
	case roll < 17 && !t.spec.Organized:
		s.Migrate(row, synth.Set{"B": h.newText()})
	default:
		s.Update(row, synth.Set{"A": h.random.IntN(4)})
	}
}

func (h *history) ddl(t *busyTable) {
	switch roll := h.random.IntN(8); {
	case t.isAging():
		t.AddPartition()
		t.DropPartition()
	case roll == 0:
		t.Truncate()
	case roll < 4 && !t.spec.Organized:
		t.Move()
	case roll < 6 && t.spec.Partitions > 0:
		t.AddPartition()
	case slices.ContainsFunc(t.Columns(), func(c synth.Column) bool { return c.Name == "EXTRA" }):
		t.DropColumn("EXTRA")
	default:
		t.AddColumn(synth.Column{Name: "EXTRA", Type: synth.Number})
	}
}

// writePartOfLOB adds a row, and then changes its LOB so that redo has only a part of the new value.
func (h *history) writePartOfLOB(t *busyTable) {
	s := h.db.Session()
	row := s.Insert(t.Table, h.newID(), 0, h.newText(), nil, synth.Pattern(20_000))
	s.Commit()
	if h.chance(2) {
		s.PatchLOB(row, "NOTE")
	} else {
		s.WriteInPlace(row, "NOTE")
	}
	s.Commit()
	t.rows = append(t.rows, row)
}

// gap changes a table in a way that redo does not give.
func (h *history) gap(t *busyTable) {
	if t.spec.Organized || len(t.spec.Columns) > 3 {
		return
	}
	rows := [][]any{h.newRow(t), h.newRow(t), h.newRow(t)}
	s := h.sessions[0]
	switch roll := h.random.IntN(5); {
	case roll == 0 && t.spec.Partitions > 0 && !t.isAging():
		h.commitAll()
		t.rows = append(t.rows, t.ExchangeFor(rows...)...)
	case roll < 3 || t.spoilt == 2:
		t.rows = append(t.rows, s.InsertUnloggedRows(t.Table, rows...)...) // it commits or rolls back later
	case roll == 3:
		t.spoilt++
		s = h.db.Session()
		s.Inject(synth.CompressedRows)
		t.rows = append(t.rows, s.InsertDirect(t.Table, rows...)...)
		s.Commit()
	default:
		t.spoilt++
		s = h.db.Session()
		s.Inject([]synth.Fault{synth.UnknownOperation, synth.NoSupplementalLog}[h.random.IntN(2)])
		t.rows = append(t.rows, s.Insert(t.Table, rows[0]...))
		if victim := t.rows[h.random.IntN(len(t.rows))]; s.CanChange(victim) {
			s.Delete(victim)
		}
		s.Commit()
	}
}
