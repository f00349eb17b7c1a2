package snapshot_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"redoflow/dev/oraclesim"
	"redoflow/internal/change"
	"redoflow/internal/snapshot"
	"redoflow/internal/synth"
)

// newContainerHistory gives a container tables whose names and object ids are those in every other, with other rows.
func newContainerHistory(s *site, seed uint64) *history {
	h := &history{site: s, random: rand.New(rand.NewPCG(seed, 7)), lastID: 10_000 * int(seed)}
	for _, spec := range []synth.TableSpec{
		{Name: "T_KEYED", Logging: synth.LogKey, Columns: []synth.Column{idColumn, aColumn, textColumn}},
		{Name: "T_ORGANIZED", Logging: synth.LogKey, Columns: []synth.Column{idColumn, aColumn, textColumn}, Organized: true},
		{Name: "T_HEAP", Logging: synth.LogAll, Columns: []synth.Column{aColumn, textColumn}},
	} {
		table := &busyTable{Table: s.db.CreateTable(spec), spec: spec}
		h.tables = append(h.tables, table)
		session := s.db.Session()
		for range 100 + 20*seed {
			table.rows = append(table.rows, session.Insert(table.Table, h.newRow(table)...))
		}
		session.Commit()
	}
	h.sessions = append(h.sessions, s.db.Session(), s.db.Session())
	return h
}

// wantOwnRows checks that one container's part of a stream folds to its tables.
func (h *history) wantOwnRows(file string) *replica {
	h.Helper()
	container := h.db.Identity().ConName
	var stream []byte
	for line := range bytes.Lines(h.output(file)) {
		if !bytes.Contains(line, []byte(`"db":"`+container+`"`)) {
			line = bytes.Replace(line, []byte(`"table":"`), []byte(`"table":"OTHER_`), 1)
		}
		stream = append(stream, line...)
	}
	h.must(os.WriteFile(filepath.Join(h.dir, container+file), stream, 0o600))
	var tables []*synth.Table
	for _, table := range h.tables {
		tables = append(tables, table.Table)
	}
	return h.wantEqual(container+file, tables...)
}

func TestEachContainerIsCopiedFromItsOwnService(t *testing.T) {
	t.Parallel()
	for _, sharedUndo := range []bool{false, true} {
		t.Run(fmt.Sprint("shared undo ", sharedUndo), func(t *testing.T) {
			s := newSite(t, synth.Options{SharedUndo: sharedUndo})
			first := newContainerHistory(s, 1)
			s.serve()
			opts := s.db.Options()
			opts.Beside, opts.Charset = s.db, "WE8MSWIN1252"
			db, err := synth.New(opts)
			s.must(err)
			second := newContainerHistory(&site{T: t, db: db, dir: s.dir}, 2)
			second.sim = oraclesim.StartTest(t, oraclesim.Options{Model: db, Beside: s.sim})
			s.do(s.db.Heartbeat)
			s.source = fmt.Sprintf(", containers: [PDB1, {name: PDB2, server: %q}]", second.sim.Server())
			s.settings = "snapshot: {rows-per-second: 600}\ntargets:\n" +
				"  - {name: both, file: DIR/both.jsonl, tables: [APP.*]}\n  - {name: one, file: DIR/one.jsonl, tables: [PDB2.APP.*]}\n"

			s.start()
			for round := 0; round < 60 || len(s.newest().Copies.Tables) > 0 && round < 600; round++ {
				s.checkRunning()
				s.do(func() {
					for _, h := range []*history{first, second, first, second} {
						h.dml(h.sessions[h.random.IntN(len(h.sessions))], h.tables[h.random.IntN(len(h.tables))])
					}
				})
				if round%8 == 4 && round < 60 { // while the tables are being copied
					h := []*history{first, second}[round/8%2]
					s.do(func() { h.commitAll(); h.ddl(h.tables[h.random.IntN(len(h.tables))]) })
				}
				if round == 40 {
					s.kill()
					s.start()
				}
				time.Sleep(20 * time.Millisecond)
			}
			s.do(func() { first.commitAll(); second.commitAll() })
			s.settle()
			first.wantOwnRows("both.jsonl")
			second.wantOwnRows("both.jsonl")
			second.wantOwnRows("one.jsonl")

			// A request and a gap in one container leave its namesake in the other alone.
			before := first.wantOwnRows("both.jsonl").copied
			answer := s.request(snapshot.Request{Tables: []string{"PDB2.APP.T_HEAP"}})
			s.wantText("the answer", fmt.Sprint(answer.Names, answer.Error), "[PDB2.APP.T_HEAP]")
			s.do(func() {
				keyed := second.tables[0]
				second.sessions[0].InsertUnloggedRows(keyed.Table, second.newRow(keyed), second.newRow(keyed))
				second.commitAll()
			})
			s.settle()
			s.must(s.halt())
			if gaps := s.newest().Gaps; len(gaps) != 1 || gaps[0].Table != "PDB2.APP.T_KEYED" || gaps[0].State != change.GapHealed {
				t.Errorf("the gaps are %+v", gaps)
			}
			second.wantOwnRows("both.jsonl")
			if r := second.wantOwnRows("one.jsonl"); r.truncations == 0 || r.copied["OTHER_T_KEYED"] > 0 {
				t.Errorf("the target of PDB2 has %d truncations, and these copied rows: %v", r.truncations, r.copied)
			}
			if after := first.wantOwnRows("both.jsonl").copied; after["T_HEAP"] != before["T_HEAP"] || after["T_KEYED"] != before["T_KEYED"] {
				t.Errorf("PDB1 has been copied again: %v, then %v", before, after)
			}
		})
	}
}

func TestAConnectionToAnotherContainerIsRefused(t *testing.T) {
	s := newSite(t, synth.Options{})
	s.fill("T", 3)
	s.serve()
	opts := s.db.Options()
	opts.Beside = s.db
	db, err := synth.New(opts)
	s.must(err)
	(&site{T: t, db: db}).fill("T", 5)
	first, second := s.sim, oraclesim.StartTest(t, oraclesim.Options{Model: db, Beside: s.sim})
	s.start()
	s.settle()
	s.must(s.halt())
	const refusal = "the state is that of container PDB1 (number 3), but the connection leads to PDB2"

	s.sim = second
	s.start()
	s.wantStop(refusal)

	// With the container named, any server may list the logs. It still gives no rows.
	s.source, s.settings = ", con-id: 3", oneTarget+blindTarget
	s.start()
	s.wantStop(refusal)
	s.sim = first
}
