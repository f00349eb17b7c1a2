package parquet_test

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"redoflow/dev/oraclesim"
	"redoflow/internal/capture"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config"
	"redoflow/internal/config/configtest"
	"redoflow/internal/metrics"
	"redoflow/internal/snapshot"
	"redoflow/internal/synth"
	"redoflow/internal/testenv"
	"redoflow/internal/vfs"
)

const acceptRows = "accept-gaps: [{kind: rows-not-logged}]"

func text(name string) synth.Column {
	return synth.Column{Name: name, Type: synth.Varchar2, Length: 30}
}

// wantForeseenStop wants the same cause from check and from a run.
func (l *lake) wantForeseenStop(parts ...string) {
	l.Helper()
	l.wantFindings(append(parts, "fatal=true")...)
	wantError(l.T, l.try(), parts...)
}

// growing returns a capture of a database that is still open.
func growing(t *testing.T, db *synth.DB) *lake {
	t.Cleanup(func() { _ = db.Close() }) // catchUp has reported its errors
	l := &lake{T: t, db: db, path: filepath.Join(t.TempDir(), "lake"), tables: "[APP.*]"}
	l.newState()
	return l
}

func (l *lake) catchUp() *lake {
	l.Helper()
	l.db.SwitchLog()
	must(0, l.db.Err())
	return l.run()
}

func (l *lake) insert(table *synth.Table, values ...any) (inserted *synth.Row) {
	commit(l.db, func(s *synth.Session) { inserted = s.Insert(table, values...) })
	return inserted
}

// files returns the paths of the data files, oldest first.
func (l *lake) files() (paths []string) {
	for _, name := range slices.Sorted(maps.Keys(dataFiles(vfs.OS, l.path))) {
		paths = append(paths, filepath.Join(l.path, name))
	}
	return paths
}

func TestLostFilesStopTheStart(t *testing.T) {
	db, item := newItems(t)
	l, aside := growing(t, db), filepath.Join(t.TempDir(), "aside")
	for id := range 3 {
		l.insert(item, id)
		l.catchUp()
	}
	for _, path := range append(l.files(), filepath.Join(l.path, "APP.ITEM")) {
		must(0, os.Rename(path, aside))
		l.wantForeseenStop("APP.ITEM lacks", "of the 3 files", "Bring those files back")
		must(0, os.Rename(aside, path))
		l.run().wantFindings()
	}

	// The files before a truncation are not needed, whatever columns they have.
	item.AddColumn(text("NAME"))
	l.catchUp()
	before := l.files()
	item.Truncate()
	l.insert(item, 7, "a")
	l.catchUp()
	for _, path := range before {
		must(0, os.Remove(path))
	}
	l.run().wantFindings()
	l.wantViews(map[string][]row{"app.item": {{"ID": "7", "NAME": "a"}}})
	must(0, os.Remove(l.files()[0]))
	l.wantForeseenStop("lacks 1 of the 1 files")
}

func TestS3LostFileStopsTheStart(t *testing.T) {
	p := newPrefix(t)
	db, item := newItems(t)
	l := p.aim(growing(t, db))
	item.Truncate()
	for id := range 2 {
		l.insert(item, id)
		l.catchUp()
	}
	l.run().wantFindings()
	first := slices.Min(slices.Collect(maps.Keys(dataFiles(vfs.OS, p.download().path))))
	must(0, p.client.RemoveObject(t.Context(), testBucket, p.name+"/"+first, minio.RemoveObjectOptions{}))
	l.wantForeseenStop("APP.ITEM lacks 1 of the 2 files")
}

func TestAnOlderManifestBesideNewerFilesIsRefused(t *testing.T) {
	l := twoLogs(t)
	manifest := filepath.Join(l.path, "_redoflow/manifest.json")
	var older []byte
	l.runFirstLogThenAll(func() { older = must(os.ReadFile(manifest)) })
	must(0, os.WriteFile(manifest, older, 0o666))
	l.newState()
	l.wantForeseenStop("is newer than _redoflow/manifest.json")
	must(0, os.Remove(l.files()[1]))
	l.run().wantIDs(1, 2)
}

func TestHiddenColumnsChangeWithoutAConnection(t *testing.T) {
	testenv.ParquetPython(t)
	db, item := newItems(t, text("PAN"), text("CVV"))
	l := growing(t, db)
	l.insert(item, 1, "4111", "a")
	l.catchUp()

	// The lake is ahead of the checkpoint, as after a crash.
	earlier := t.TempDir()
	must(0, os.CopyFS(earlier, os.DirFS(l.state)))
	item.AddColumn(text("NOTE"))
	l.insert(item, 2, "4222", "b", "kept")
	l.catchUp()
	l.state, l.tables = earlier, "[{name: APP.ITEM, mask: [PAN], drop: [CVV]}]"
	l.run().wantViews(map[string][]row{"app.item": {
		{"ID": "1", "PAN": "***", "NOTE": nil}, {"ID": "2", "PAN": "***", "NOTE": "kept"},
	}})

	l.tables = "[{name: APP.ITEM, mask: [PAN], drop: [CVV], mask-text: x}]"
	l.run().wantViews(map[string][]row{"app.item": {{"ID": "1", "PAN": "x", "NOTE": nil}, {"ID": "2", "PAN": "x", "NOTE": "kept"}}})
	l.insert(item, 3, "4333", "c", nil)
	l.catchUp()
	l.tables = "[{name: APP.ITEM, drop: [CVV]}]"
	l.wantForeseenStop("column PAN is no longer masked or dropped")
	l.tables = "[{name: APP.ITEM, mask: [PAN]}]"
	l.wantForeseenStop("column CVV is no longer masked or dropped")
}

// TestRandomRestartsFindNothingStale starts from checkpoints that lack the latest DDL, and in the end hides the keys.
func TestRandomRestartsFindNothingStale(t *testing.T) {
	testenv.ParquetPython(t)
	for seed := range uint64(*viewSeeds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := newModel(t, synth.Options{Seed: seed})
			l := growing(t, m.db).catchUp()
			for range 8 {
				for range 20 {
					if m.rng.IntN(4) == 0 {
						m.changeDefinition(pick(m, m.tables))
					}
					commit(m.db, func(s *synth.Session) { m.changeRows(s, pick(m, m.tables)) })
				}
				earlier := t.TempDir()
				must(0, os.CopyFS(earlier, os.DirFS(l.state)))
				l.catchUp()
				l.state = pick(m, []string{l.state, earlier})
			}
			l.tables = "[{name: APP.KEY*, mask: [ID]}, APP.*]"
			want := m.views()
			for name, rows := range want {
				for i := 0; i < len(rows) && strings.HasPrefix(name, "app.key"); i++ {
					rows[i]["ID"] = "***"
				}
			}
			l.run().wantViews(want)
		})
	}
}

func TestAMoveOfRowsThatMayDifferOnlyInALOBIsAGap(t *testing.T) {
	db := newDatabase(t, synth.Options{})
	columns := []synth.Column{text("A"), {Name: "BODY", Type: synth.CLOB}}
	table := db.CreateTable(synth.TableSpec{Name: "ITEM", Logging: synth.LogAll, Columns: columns})
	db.Start()
	table.Move()
	wantError(t, newLake(t, db).try(), "APP.ITEM", "new ROWIDs", "give the table a key")
}

func TestViewsFollowSkippedDDLWithoutAConnection(t *testing.T) {
	testenv.ParquetPython(t)
	db := newDatabase(t, synth.Options{})
	create := func(name string) *synth.Table {
		return db.CreateTable(synth.TableSpec{Name: name, Logging: synth.LogAll, Columns: []synth.Column{text("A")}})
	}
	renamed, dropped, altered := create("RENAMED"), create("DROPPED"), create("ALTERED")
	l := growing(t, db)
	l.insert(renamed, "r")
	l.insert(dropped, "d")
	l.insert(altered, "a")
	l.catchUp()
	renamed.Rename("Z")
	create("RENAMED")
	dropped.Drop(true)
	altered.RenameColumn("A", "B")
	db.SwitchLog()
	dictionary, _ := db.ExportDictionary()
	db.SwitchLog()
	path := filepath.Join(t.TempDir(), "dictionary.json")
	must(0, os.WriteFile(path, dictionary, 0o600))
	must(capture.Skip(t.Context(), l.config(), capture.SkipOptions{Schemas: []string{path}, Force: true}, capture.Env{}))
	l.wantForeseenStop("lost column A and gained B")
	l.settings = acceptRows
	l.catchUp().wantViews(map[string][]row{"app.z": {{"A": "r"}}, "app.renamed": nil, "app.altered": {{"B": "a"}}})
}

func TestATableThatIsRenamedOutOfTheFilterLosesItsRows(t *testing.T) {
	testenv.ParquetPython(t)
	db, item := newItems(t)
	l := growing(t, db)
	l.tables, l.settings = "[APP.ITEM]", acceptRows
	deleted := l.insert(item, 1)
	item.Rename("OUTSIDE")
	commit(db, func(s *synth.Session) { s.Delete(deleted) })
	item.Rename("ITEM")
	l.insert(item, 2)
	l.catchUp().wantViews(map[string][]row{"app.item": {{"ID": "2"}}})
}

var unloggedBody = synth.Column{Name: "BODY", Type: synth.CLOB, Storage: synth.NoLogging | synth.OutOfRow}

func TestAValueThatRedoLacksStopsTheRun(t *testing.T) {
	testenv.ParquetPython(t)
	db, item := newItems(t, unloggedBody)
	commit(db, func(s *synth.Session) { s.Insert(item, 1, "in no log") })
	l := newLake(t, db)
	wantError(t, l.try(), "APP.ITEM", "column BODY", `"kind":"value-unavailable"`)
	l.settings = "accept-gaps: [{kind: value-unavailable, table: APP.ITEM}]"
	l.run().wantViews(map[string][]row{"app.item": {{"ID": "1", "BODY": nil}}})
}

// liveLake is a capture that connects to the simulated database. Its table ITEM has two rows that are in no log.
type liveLake struct {
	*lake
	sim    *oraclesim.Database
	item   *synth.Table
	first  *synth.Row
	filter atomic.Pointer[config.Filter]

	run   *metrics.Run
	ended chan error
	stop  func()
}

func newLiveLake(t *testing.T) *liveLake {
	testenv.ParquetPython(t)
	t.Parallel()
	db := newDatabase(t, synth.Options{Online: &synth.Online{}, Flashback: true, LogBytes: 1 << 20})
	l := &liveLake{lake: &lake{T: t, db: db, state: t.TempDir(), path: filepath.Join(t.TempDir(), "lake"), tables: "[APP.*]"}}
	columns := []synth.Column{
		{Name: "ID", Type: synth.Number, Precision: 9, Key: true}, {Name: "PAN", Type: synth.Number, Precision: 9},
	}
	l.item = db.CreateTable(synth.TableSpec{Name: "ITEM", Logging: synth.LogAll, Columns: columns})
	l.first = l.insert(l.item, 1, 4111)
	l.insert(l.item, 2, 4222)
	l.sim = oraclesim.StartTest(t, oraclesim.Options{Model: db})
	return l
}

var copiedItems = map[string][]row{"app.item": {{"ID": "1", "PAN": "4111"}, {"ID": "2", "PAN": "4222"}}}

func (l *liveLake) config() *config.Config {
	return configtest.Parse(l, "name: test\nstate: %q\nmemory: {swap-path: %[1]q}\ntables: %s\ntargets: [{parquet: {path: %q}}]\n"+
		"source: {server: %q, user: %s, password: %s, direct-io: false, verify-delay: 0s, online-poll: 5ms}\n%s",
		l.state, l.tables, l.path, l.sim.Server(), oraclesim.User, oraclesim.Password, l.settings)
}

func (l *liveLake) start() {
	ctx, cancel := context.WithCancel(l.Context())
	cfg, run, ended := l.config(), new(metrics.Run), make(chan error, 1)
	go func() { ended <- capture.Run(ctx, cfg, capture.Env{Metrics: run, NewFilter: &l.filter}) }()
	l.run, l.ended = run, ended
	l.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			l.Error(err)
		}
	})
	l.Cleanup(l.stop)
}

func (l *liveLake) await(isSo func() bool) {
	l.Helper()
	for began := time.Now(); !isSo(); time.Sleep(10 * time.Millisecond) {
		if len(l.ended) > 0 || time.Since(began) > time.Minute {
			l.Fatal("the capture has ended, or is stuck")
		}
		l.sim.Do(l.db.Heartbeat)
	}
}

// awaitCopied waits until this run has copied so many rows, and has no more to copy.
func (l *liveLake) awaitCopied(rows uint64) {
	l.Helper()
	l.await(func() bool { return l.run.RowsCopied.Load() >= rows && l.run.Copying.Load() == nil })
}

func (l *liveLake) reload(tables string) {
	l.Helper()
	l.tables = tables
	done := l.run.Reloads.Load()
	l.filter.Store(l.config().Filter())
	l.await(func() bool { return l.run.Reloads.Load() > done })
}

func (l *liveLake) copyAndStop(rows uint64) {
	l.Helper()
	l.start()
	l.awaitCopied(rows)
	l.stop()
}

func TestReloadsHideAndShowColumnsInTheView(t *testing.T) {
	l := newLiveLake(t)
	l.start()
	l.awaitCopied(2)
	l.reload("[{name: APP.ITEM, mask: [ID, PAN]}]")
	masked := row{"ID": "***", "PAN": "***"}
	l.wantViews(map[string][]row{"app.item": {masked, masked}})
	l.sim.Do(func() {
		commit(l.db, func(s *synth.Session) { s.Update(l.first, synth.Set{"PAN": 4333}) })
		l.db.Flush()
	})
	written := l.run.Messages.Load()
	l.await(func() bool {
		l.reload(fmt.Sprintf("[{name: APP.ITEM, mask: [ID, PAN], mask-text: x%d}]", l.run.Reloads.Load())) // which commits
		return l.run.Messages.Load() > written
	})
	l.reload("[APP.ITEM]")
	l.awaitCopied(4)
	l.stop()
	found := l.wantViews(map[string][]row{"app.item": {{"ID": "1", "PAN": "4333"}, {"ID": "2", "PAN": "4222"}}})
	if types := strings.Join(found["app.item"].Types, " "); strings.Contains(types, "VARCHAR") {
		t.Errorf("the view has the types %s", types)
	}
}

func TestAValueThatRedoLacksIsRead(t *testing.T) {
	l := newLiveLake(t)
	l.start()
	l.awaitCopied(2)
	l.sim.Do(func() {
		l.item.AddColumn(unloggedBody)
		commit(l.db, func(s *synth.Session) { s.Update(l.first, synth.Set{"BODY": "in no log"}) })
		l.db.Flush()
	})
	l.awaitCopied(3)
	l.stop()
	l.wantViews(map[string][]row{"app.item": {
		{"ID": "1", "PAN": "4111", "BODY": "in no log"}, {"ID": "2", "PAN": "4222", "BODY": nil},
	}})
}

func TestTheRemedyForALostFolderWorks(t *testing.T) {
	l := newLiveLake(t)
	l.copyAndStop(2)
	must(0, os.RemoveAll(filepath.Join(l.path, "APP.ITEM")))
	wantError(t, capture.Run(t.Context(), l.config(), capture.Env{}), "APP.ITEM lacks", "snapshot --truncate APP.ITEM")
	folder := checkpoint.Folder{FS: vfs.OS, Dir: l.state, Name: "test"}
	must(snapshot.Submit(folder, snapshot.Request{Tables: []string{"app.item"}, Truncate: true}))
	l.copyAndStop(2)
	l.wantViews(copiedItems)

	// Nothing would say whether the copy had been complete.
	l.state = t.TempDir()
	wantError(t, capture.Run(t.Context(), l.config(), capture.Env{}), "the state folder is new", "source.start-scn")
}

func TestViewsConvergeThroughSkippedDDL(t *testing.T) {
	l := newLiveLake(t)
	l.copyAndStop(2)
	l.sim.Do(func() {
		l.item.DropColumn("PAN")
		l.item.AddColumn(text("NOTE"))
		l.item.Rename("THING")
		commit(l.db, func(s *synth.Session) { s.Delete(l.first) })
		l.db.SwitchLog()
	})
	must(capture.Skip(t.Context(), l.config(), capture.SkipOptions{Force: true}, capture.Env{}))
	l.copyAndStop(1)
	l.wantViews(map[string][]row{"app.thing": {{"ID": "2", "NOTE": nil}}})
}

func TestASecondCaptureUnderOneNameIsRefused(t *testing.T) {
	l := twoLogs(t).run()
	l.newState()
	l.tables = "[APP.OTHER*]"
	for range 2 {
		l.wantForeseenStop("a capture of this name that takes APP.ITEM", "a place of its own")
	}
	l.tables = "[APP.*]"
	l.run()
}

func TestAnOlderStateRepeatsNoCopiedRow(t *testing.T) {
	l := newLiveLake(t)
	var log *synth.Table
	l.sim.Do(func() {
		log = l.db.CreateTable(synth.TableSpec{Name: "LOG", Logging: synth.LogAll, Columns: []synth.Column{text("LINE")}})
	})
	var gone *synth.Row
	l.sim.Do(func() {
		l.insert(log, "kept")
		gone = l.insert(log, "gone")
	})
	l.tables = "[APP.ITEM]"
	l.copyAndStop(2)
	backup := t.TempDir()
	must(0, os.CopyFS(backup, os.DirFS(l.state)))
	l.tables = "[APP.*]"
	l.copyAndStop(2)

	l.state = backup
	l.sim.Do(func() { commit(l.db, func(s *synth.Session) { s.Delete(gone) }) })
	l.copyAndStop(1)
	l.wantViews(map[string][]row{"app.item": copiedItems["app.item"], "app.log": {{"LINE": "kept"}}})
}
