package pipeline_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"redoflow/internal/change"
	"redoflow/internal/synth"
)

// The tests here are of changes that are easily lost, or made up, without any sign of it.

// R9
func TestDirectLoadOfEveryRowShape(t *testing.T) {
	wide, values := numbered(600)
	lobs := []synth.Column{{Name: "A", Type: synth.CLOB}, {Name: "B", Type: synth.CLOB, Storage: synth.BasicFile}}
	long := []any{strings.Repeat("a", 30000), strings.Repeat("b", 30000)}
	for name, c := range map[string]struct {
		spec   synth.TableSpec
		values []any
	}{
		"chained":          {synth.TableSpec{Columns: wide}, values},
		"values cut":       {synth.TableSpec{Columns: wide[:2], PieceBytes: 64}, []any{"key", strings.Repeat("0123456789", 30)}},
		"row dependencies": {synth.TableSpec{Columns: wide[:3], RowDependencies: true}, values[:3]},
		"partitions":       {synth.TableSpec{Columns: wide[:3], Partitions: 2}, values[:3]},
		"LOBs":             {synth.TableSpec{Columns: lobs}, long},
	} {
		t.Run(name, func(t *testing.T) {
			db := newShop(t, synth.Options{BigEndian: len(name)%2 == 0}, c.spec)
			db.Start()
			s := db.Session()
			for range 2 {
				s.InsertDirect(db.other, c.values)
				s.InsertDirect(db.item, slices.Repeat([][]any{c.values, c.values[:1]}, 20)...)
			}
			s.Commit()
			captureLogs(t, db.close(t), nil, nil).want(t, db.DB)
			captureLogs(t, db.DB, nil, inPieces).want(t, db.DB)
		})
	}
}

// R7
func TestCompressedRowsWithoutTheirValues(t *testing.T) {
	for cause, insert := range map[string]func(*synth.Session, *synth.Table, ...[]any) []*synth.Row{
		"a batch insert":              (*synth.Session).InsertMany,
		"hybrid columnar compression": (*synth.Session).InsertDirect,
	} {
		db := newShop(t, synth.Options{}, synth.TableSpec{})
		db.Start()
		s := db.Session()
		for _, table := range []*synth.Table{db.other, db.item} {
			s.Insert(db.item, 1)
			s.Inject(synth.CompressedRows)
			insert(s, table, []any{2, "first"}, []any{3, "second"})
			s.Commit()
		}
		captureLogs(t, db.close(t), nil, nil).want(t, db.DB, "table APP.ITEM", cause)
	}
}

func TestArrayRowsOfAClusterAreRefused(t *testing.T) {
	db := newShop(t, synth.Options{}, synth.TableSpec{})
	db.Start()
	s := db.Session()
	for _, table := range []*synth.Table{db.other, db.item} {
		s.Insert(db.item, 1)
		s.Inject(synth.ClusteredRows)
		s.InsertMany(table, []any{2, "first"}, []any{3, "second"})
		s.Commit()
	}
	captureLogs(t, db.close(t), nil, nil).want(t, db.DB, "table APP.ITEM", "a table in a cluster")
}

// Such a change names no transaction, so it may be of any that was open then.
func TestUnreadableChangeBeforeTheStart(t *testing.T) {
	for name, spoil := range map[string]func(shop, *synth.Session){
		"encrypted": func(db shop, s *synth.Session) { s.Inject(synth.EncryptedTablespace); s.Insert(db.item, 1) },
		"NOLOGGING": func(db shop, s *synth.Session) { s.InsertUnlogged(db.item, 3) },
	} {
		for _, logsBetween := range []int{0, 2} {
			for _, openAtStart := range []bool{false, true} {
				db := newShop(t, synth.Options{}, synth.TableSpec{})
				db.Start()
				s, later := db.Session(), db.Session()
				spoil(db, s)
				if !openAtStart {
					s.Commit()
				}
				db.CurrentSCN() // so that the other transaction begins at a higher one
				later.Insert(db.other, 1)
				for range logsBetween {
					db.SwitchLog()
				}
				db.commitRow(2)
				start := db.CurrentSCN()
				db.commitRow(3)
				later.Commit()
				if openAtStart {
					s.Commit()
				}
				db.commitRow(4)
				again := newRestartable(t, db.close(t), synth.Edits{"source.reader.start-scn": start})
				for range 2 {
					if r := again.capture(nil, nil); openAtStart {
						r.wantGapError(t, change.GapUndecodable, "APP.ITEM")
						r.wantIDs(t, "3")
					} else if r.wantIDs(t, "3 4"); r.err != nil {
						t.Errorf("%s: %v", name, r.err)
					}
				}
			}
		}
	}
}

func TestAnAcceptedLoadDoesNotCoverALaterOneInItsLog(t *testing.T) {
	now := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	db := newShop(t, synth.Options{Now: func() time.Time { return now }}, synth.TableSpec{})
	db.Start()
	s := db.Session()
	for id := 1; id <= 2; id++ {
		s.InsertUnlogged(db.item, 1)
		s.InsertUnlogged(db.item, 1)
		s.Commit()
		db.commitRow(id)
		db.Flush()
		now = now.Add(time.Minute)
	}
	first := advisedEntry(t, captureLogs(t, db.close(t), nil, nil).err)
	r := captureLogs(t, db.DB, synth.Edits{"source.accept-gaps": []any{first}}, nil)
	r.wantGapError(t, change.GapUndecodable, "APP.ITEM")
	r.wantIDs(t, "1")
}

func TestIndexOrganizedTableCreatedWithRows(t *testing.T) {
	db := newShop(t, synth.Options{}, synth.TableSpec{})
	db.Start()
	spec := synth.TableSpec{Name: "HEAP", Columns: []synth.Column{{Name: "ID", Type: synth.Number, Key: true}}}
	db.CreateTableAs(spec, []any{1})
	spec.Name, spec.Organized = "EMPTY", true
	db.CreateTableAs(spec)
	db.commitRow(2)
	spec.Name = "FILLED"
	db.CreateTableAs(spec, []any{3})
	if n := db.close(t).Answer().Changes(); n != 2 {
		t.Fatalf("the script has %d changes", n)
	}
	captureLogs(t, db.DB, nil, nil).want(t, db.DB, "table APP.FILLED: a direct-path load into an index-organized table")
}

// The locator of such a LOB is the same whether or not it is empty.
func TestLOBOfANewTableIsNotTakenForEmpty(t *testing.T) {
	db := newShop(t, synth.Options{}, synth.TableSpec{})
	db.Start()
	db.CreateTableAs(synth.TableSpec{Name: "COPY", Columns: []synth.Column{
		{Name: "ID", Type: synth.Number}, {Name: "BODY", Type: synth.CLOB, Storage: synth.BasicFile | synth.OutOfRow},
	}}, []any{1, "content"})
	r := captureLogs(t, db.close(t), nil, nil)
	if r.err != nil || !bytes.Contains(r.output, []byte(`"BODY":{"unavailable":`)) || r.metrics.Gaps.Load() != 1 {
		t.Errorf("%s: %v", r.output, r.err)
	}
}

func TestInMemoryUndoIsRefused(t *testing.T) {
	for _, organized := range []bool{false, true} {
		db := newShop(t, synth.Options{}, synth.TableSpec{Organized: organized})
		db.Start()
		db.Session().CommitInMemory(db.other, 1, "harmless")
		db.commitRow(1)
		db.Session().CommitInMemory(db.item, 2, "unpaired")
		captureLogs(t, db.close(t), nil, nil).want(t, db.DB, "table APP.ITEM", "ADD SUPPLEMENTAL LOG DATA")
	}
}

// D2: the old image of such a row has the dropped column, and the new one the later columns in its place.
func TestRowsThatADropOfAColumnRewrites(t *testing.T) {
	columns, values := numbered(4)
	db := newShop(t, synth.Options{}, synth.TableSpec{Columns: columns})
	db.Start()
	s := db.Session()
	row := s.Insert(db.item, values...)
	s.Commit()
	db.item.DropColumn("C1", row)
	s.Delete(row)
	s.Commit()
	captureLogs(t, db.close(t), nil, nil).want(t, db.DB)
}

func TestRowsThatLeaveWithAPartitionOrTable(t *testing.T) {
	db := newShop(t, synth.Options{}, synth.TableSpec{Partitions: 3})
	db.Start()
	db.other.DropPartition()
	db.item.AddPartition()
	db.item.Move()
	db.item.DropPartition()
	db.item.Drop(false)
	r := captureLogs(t, db.close(t), nil, nil)
	r.want(t, db.DB)
	if r.wantLogged(t, "a partition was truncated or dropped", "the table was dropped or renamed"); r.metrics.Gaps.Load() != 2 {
		t.Errorf("%d gaps", r.metrics.Gaps.Load())
	}
	if r = captureLogs(t, db.DB, synth.Edits{"source.flags": 32}, nil); r.metrics.Gaps.Load() != 0 || !bytes.Contains(r.output, []byte("DROP PARTITION")) {
		t.Errorf("with DDL events: %d gaps in %s", r.metrics.Gaps.Load(), r.output)
	}
}

// L2: the update has the same locator in both images, and is all that shows the write.
func TestLOBWrittenInPlaceAfterItsInsert(t *testing.T) {
	db := newShop(t, synth.Options{}, synth.TableSpec{Logging: synth.LogKey, Columns: []synth.Column{
		{Name: "ID", Type: synth.Number, Key: true}, {Name: "NAME", Type: synth.Varchar2}, {Name: "BODY", Type: synth.BLOB},
	}})
	db.Start()
	s := db.Session()
	row := s.Insert(db.item, 1, "first", make([]byte, 20000))
	s.WriteInPlace(row, "BODY")
	s.Migrate(row, synth.Set{"NAME": "second"})
	s.Commit()
	r := captureLogs(t, db.close(t), nil, nil)
	bodies := regexp.MustCompile(`"BODY":"(\w*)"`).FindAllSubmatch(r.output, -1)
	if r.err != nil || len(bodies) != 2 {
		t.Fatalf("%d values: %v", len(bodies), r.err)
	}
	inserted, written := string(bodies[0][1]), string(bodies[1][1])
	if zeros := strings.Repeat("00", 20000); inserted != zeros || written == zeros || written[:200]+written[280:] != zeros[80:] {
		t.Errorf("the values start %.300s and %.300s", inserted, written)
	}
}

func TestCiphertextIsNeverAValue(t *testing.T) {
	db := newShop(t, synth.Options{}, synth.TableSpec{Columns: []synth.Column{
		{Name: "ID", Type: synth.Number, Key: true}, {Name: "SECRET", Type: synth.Raw, Encrypted: synth.Salted},
		{Name: "BODY", Type: synth.BLOB, Storage: synth.BasicFile, Encrypted: synth.Salted},
	}})
	db.Start()
	s := db.Session()
	s.Insert(db.item, 1, []byte{0xab}, []byte("stands for ciphertext"))
	s.Commit()
	r := captureLogs(t, db.close(t), nil, nil)
	if r.err != nil || !bytes.Contains(r.output, []byte(`"SECRET":"ab","BODY":{"unavailable":"it is encrypted`)) || r.metrics.Gaps.Load() != 1 {
		t.Errorf("%s: %v", r.output, r.err)
	}

	// OpenLogReplicator's dictionary marks the columns, and has no ENC$.
	state := t.TempDir()
	files, _ := filepath.Glob(filepath.Join(filepath.Dir(db.Run.Config), "state", "*"))
	for _, file := range files {
		text, _ := os.ReadFile(file)
		if err := os.WriteFile(filepath.Join(state, filepath.Base(file)), bytes.ReplaceAll(text, []byte(`"sys-enc"`), []byte(`"unknown"`)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	r = captureLogs(t, db.DB, synth.Edits{"state.path": state}, nil)
	if len(r.output) > 0 || !strings.Contains(fmt.Sprint(r.err), "column SECRET is encrypted, and the dictionary lacks the table's key") {
		t.Errorf("%s: %v", r.output, r.err)
	}
}
