package parquet_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"redoflow/internal/capture"
	"redoflow/internal/config"
	"redoflow/internal/config/configtest"
	"redoflow/internal/synth"
	"redoflow/internal/testenv"
	"redoflow/internal/vfs"
)

func TestMain(m *testing.M) {
	// No test may ask a cloud's metadata service for credentials, or find the developer's own.
	for _, name := range []string{"AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI"} {
		os.Unsetenv(name)
	}
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	os.Setenv("AWS_SHARED_CREDENTIALS_FILE", os.DevNull)
	os.Setenv("AWS_ACCESS_KEY_ID", "test-key")
	os.Setenv("AWS_SECRET_ACCESS_KEY", "test-secret")
	os.Setenv("AWS_REGION", "us-east-1")
	m.Run()
}

// lake is a capture of a database's logs into a folder.
type lake struct {
	*testing.T
	db          *synth.DB
	state, path string
	// These are YAML: the list of tables, more keys of the target, and more lines.
	tables, keys, settings string
}

func newDatabase(t *testing.T, opts synth.Options) *synth.DB {
	opts.Dir, opts.NoAnswer = t.TempDir(), true
	return must(synth.New(opts))
}

// newLake closes the database, and prepares a capture of it.
func newLake(t *testing.T, db *synth.DB) *lake {
	t.Helper()
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	l := &lake{T: t, db: db, path: filepath.Join(t.TempDir(), "lake"), tables: "[APP.*]"}
	l.newState()
	return l
}

func (l *lake) newState() { l.state = must(l.db.NewRun(l.TempDir(), nil)).State }

func (l *lake) config() *config.Config {
	return configtest.Parse(l, "name: %s\nstate: {path: %q, keep-checkpoints: 3}\nsource: {logs: [%q], host-timezone: UTC}\n"+
		"memory: {swap-path: %q}\ntables: %s\ntargets:\n  - parquet: {path: %q, %s}\n%s",
		synth.DatabaseName, l.state, l.db.ArchiveDir(), l.state, l.tables, l.path, l.keys, l.settings)
}

func (l *lake) try() error { return capture.Run(l.Context(), l.config(), capture.Env{}) }

func (l *lake) run() *lake {
	l.Helper()
	if err := l.try(); err != nil {
		l.Fatal(err)
	}
	return l
}

func (l *lake) records() []record { return readRecords(l, dataFiles(vfs.OS, l.path)) }

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Fatalf("got the error %v, want one with %q", err, part)
		}
	}
}

// row has the text of each column, or nil for NULL.
type row = map[string]any

// relation is what a reader has found in a view or a folder.
type relation struct {
	Types []string
	Rows  []row
}

// readWith runs scripts/parquet/read.py.
func (l *lake) readWith(reader string) (found map[string]relation) {
	l.Helper()
	cmd := exec.Command(testenv.ParquetPython(l), filepath.Join(testenv.Root(l), "scripts/parquet/read.py"), reader, l.path)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = l.TempDir(), &stderr
	out, err := cmd.Output()
	if err == nil {
		err = json.Unmarshal(out, &found)
	}
	if err != nil {
		l.Fatalf("%s: %v\n%.4000s", reader, err, &stderr)
	}
	return found
}

// wantViews checks that the views, and no others, have those rows in any order.
func (l *lake) wantViews(want map[string][]row) map[string]relation {
	l.Helper()
	if *withSpark {
		l.compareViews("spark", l.readWith("spark"), want)
	}
	found := l.readWith("duckdb") // first, since it skips the test where the readers are not installed
	l.loadViewsInShell()
	l.compareViews("duckdb", found, want)
	return found
}

// loadViewsInShell runs the views in DuckDB's own program, which can be an older release than Python's.
func (l *lake) loadViewsInShell() {
	l.Helper()
	cmd := exec.Command("duckdb", "-bail", "-c", ".read views.sql")
	cmd.Dir = l.path
	if out, err := cmd.CombinedOutput(); err != nil {
		l.Errorf("duckdb: %v\n%.4000s", err, out)
	}
}

func (l *lake) compareViews(reader string, found map[string]relation, want map[string][]row) {
	l.Helper()
	if got, wanted := slices.Sorted(maps.Keys(found)), slices.Sorted(maps.Keys(want)); !slices.Equal(got, wanted) {
		l.Fatalf("%s has the views %q, want %q", reader, got, wanted)
	}
	for name, rows := range want {
		surplus := map[string]int{}
		for _, r := range found[name].Rows {
			surplus[fmt.Sprintf("%q", r)]++
		}
		for _, r := range rows {
			surplus[fmt.Sprintf("%q", r)]--
		}
		maps.DeleteFunc(surplus, func(_ string, n int) bool { return n == 0 })
		for _, text := range slices.Sorted(maps.Keys(surplus))[:min(len(surplus), 6)] {
			l.Errorf("%s, %s: %+d of %.600s", reader, name, surplus[text], text)
		}
	}
}

// commit runs statements in a transaction.
func commit(db *synth.DB, statements func(*synth.Session)) {
	session := db.Session()
	statements(session)
	session.Commit()
}

// newItems returns a started database with the table ITEM.
func newItems(t *testing.T, more ...synth.Column) (*synth.DB, *synth.Table) {
	db := newDatabase(t, synth.Options{})
	columns := append([]synth.Column{{Name: "ID", Type: synth.Number, Precision: 9, Key: true}}, more...)
	item := db.CreateTable(synth.TableSpec{Name: "ITEM", Logging: synth.LogKey, Columns: columns})
	db.Start()
	return db, item
}
