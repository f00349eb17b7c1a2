package pipeline_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"os"
	"regexp"
	"strings"
	"testing"

	"redoflow/internal/capture"
	"redoflow/internal/change"
	"redoflow/internal/config"
	"redoflow/internal/config/configtest"
	"redoflow/internal/metrics"
	"redoflow/internal/pipeline"
	"redoflow/internal/synth"
)

// restartable runs a capture again and again on one state and one output.
type restartable struct {
	t   *testing.T
	run synth.Run
}

func newRestartable(t *testing.T, db *synth.DB, edits synth.Edits) restartable {
	t.Helper()
	run, err := db.NewRun(t.TempDir(), edits)
	if err != nil {
		t.Fatal(err)
	}
	return restartable{t, run}
}

func (r restartable) capture(edit func(*config.Config), tune func(*pipeline.Options)) result {
	r.t.Helper()
	cfg := configtest.Load(r.t, r.run.Config)
	cfg.Memory.SwapPath = r.t.TempDir()
	if edit != nil {
		edit(cfg)
	}
	var log bytes.Buffer
	got := result{metrics: new(metrics.Run)}
	env := capture.Env{Log: slog.New(slog.NewTextHandler(&log, nil)), Metrics: got.metrics, Starting: tune}
	got.err = capture.Run(context.Background(), cfg, env)
	got.output, _ = os.ReadFile(r.run.Output) // there is none if the run never started
	got.log = log.String()
	return got
}

var insertedID = regexp.MustCompile(`"after":\{"ID":(\d+)`)

// wantIDs checks the rows that were inserted or updated, in their order.
func (r result) wantIDs(t *testing.T, want string) {
	t.Helper()
	var ids []string
	for _, match := range insertedID.FindAllSubmatch(r.output, -1) {
		ids = append(ids, string(match[1]))
	}
	if got := strings.Join(ids, " "); got != want {
		t.Fatalf("got the rows %q, want %q; error: %v", got, want, r.err)
	}
}

func (r result) wantGapError(t *testing.T, kind change.GapKind, table string) {
	t.Helper()
	refused, ok := errors.AsType[*change.GapError](r.err)
	if !ok || refused.Kind != kind || refused.Table != table {
		t.Fatalf("got the error %v, want a gap of kind %s in %q", r.err, kind, table)
	}
}

// advisedEntry takes from an error what a user would paste into accept-gaps.
func advisedEntry(t *testing.T, err error) map[string]any {
	t.Helper()
	var entry map[string]any
	decoder := json.NewDecoder(strings.NewReader(regexp.MustCompile(`\{.*\}`).FindString(err.Error())))
	decoder.UseNumber()
	if err := decoder.Decode(&entry); err != nil {
		t.Fatal(err)
	}
	return entry
}

func keyedSpec(name string) synth.TableSpec {
	return synth.TableSpec{Name: name, Logging: synth.LogAll, Columns: []synth.Column{{Name: "ID", Type: synth.Number, Key: true}}}
}

// Each script commits row 1, has a gap, and commits row 2.
func TestRunStopsBeforeAGapUntilItIsAccepted(t *testing.T) {
	lobSpec := synth.TableSpec{Logging: synth.LogAll, Columns: []synth.Column{
		{Name: "ID", Type: synth.Number, Key: true}, {Name: "BODY", Type: synth.BLOB},
	}}
	for name, c := range map[string]struct {
		kind  change.GapKind
		table string
		// prepare runs before the first log, and returns what makes the gap.
		prepare func(s shop) func()
	}{
		"renamed into the filter": {change.GapRows, "APP.ITEM2", func(s shop) func() {
			stage := s.CreateTable(keyedSpec("STAGE"))
			return func() { stage.Rename("ITEM2") }
		}},
		"exchanged with a table of an unknown owner": {change.GapRows, "APP.ITEM", func(s shop) func() {
			return s.item.ExchangeWithStranger
		}},
		"truncated with a table that is not captured": {change.GapRows, "APP.ITEM", func(s shop) func() {
			return func() { s.other.TruncateCascade(s.item) }
		}},
		"wholly before the oldest log": {change.GapIncomplete, "", func(s shop) func() {
			early := s.Session()
			early.Insert(s.item, 9)
			return func() { early.Commit() }
		}},
		"partly before the oldest log": {change.GapIncomplete, "APP.ITEM", func(s shop) func() {
			early := s.Session()
			early.Insert(s.item, 8)
			return func() {
				early.Insert(s.item, 9)
				early.Commit()
			}
		}},
		"NOLOGGING load": {change.GapUndecodable, "APP.ITEM", func(s shop) func() {
			return func() {
				load := s.Session()
				load.InsertUnlogged(s.item, 1)
				load.Commit()
			}
		}},
		"LOB written in place": {change.GapStaleLOB, "APP.ITEM", func(s shop) func() {
			writer := s.Session()
			row := writer.Insert(s.item, 7, make([]byte, 20000))
			writer.Commit()
			return func() {
				writer.WriteInPlace(row, "BODY")
				writer.Commit()
			}
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newShop(t, synth.Options{Capture: "ITEM.*"}, lobSpec)
			makeGap := c.prepare(s)
			s.Start()
			s.commitRow(1)
			makeGap()
			s.commitRow(2)
			db := s.close(t)

			again := newRestartable(t, db, nil)
			var stopped result
			for _, tune := range []func(*pipeline.Options){nil, inPieces} {
				stopped = again.capture(nil, tune)
				stopped.wantGapError(t, c.kind, c.table)
				stopped.wantIDs(t, "1")
			}
			entry := advisedEntry(t, stopped.err)
			for _, edits := range []synth.Edits{{"source.accept-gaps": []any{entry}}, {"source.on-gap": "report"}} {
				passed := captureLogs(t, db, edits, nil)
				passed.wantIDs(t, "1 2")
				if passed.err != nil || passed.metrics.Gaps.Load() != 1 {
					t.Errorf("with %v: %d gaps, %v", edits, passed.metrics.Gaps.Load(), passed.err)
				}
			}
			for key, other := range map[string]any{"through-scn": 5, "table": "APP.OTHER"} {
				narrower := advisedEntry(t, stopped.err)
				narrower[key] = other
				captureLogs(t, db, synth.Edits{"source.accept-gaps": []any{narrower}}, nil).wantGapError(t, c.kind, c.table)
			}
		})
	}
}

func TestRenameOfATableThatNeverHadRowsIsNoGap(t *testing.T) {
	s := newShop(t, synth.Options{Capture: "ITEM.*"}, keyedSpec(""))
	spec := keyedSpec("STAGE")
	spec.Deferred = true
	stage := s.CreateTable(spec)
	s.Start()
	stage.Rename("ITEM2")
	s.commitRow(1)
	r := captureLogs(t, s.close(t), nil, nil)
	if r.wantIDs(t, "1"); r.err != nil || r.metrics.Gaps.Load() != 0 {
		t.Errorf("%d gaps, %v", r.metrics.Gaps.Load(), r.err)
	}
}

func TestStatementsThatRemoveRowsAreSent(t *testing.T) {
	spec := keyedSpec("")
	spec.Partitions = 3
	s := newShop(t, synth.Options{}, spec)
	renamed, recycled := s.CreateTable(keyedSpec("RENAMED")), s.CreateTable(keyedSpec("RECYCLED"))
	s.Start()
	s.item.AddPartition()
	s.item.Truncate()
	s.item.DropPartition()
	renamed.Rename("OTHERWISE")
	recycled.Drop(false)
	s.item.Drop(true)
	db := s.close(t)

	sent := captureLogs(t, db, synth.Edits{"source.format.show": []string{"truncate"}}, nil)
	statements := regexp.MustCompile(`"sql":"[^"]*`).FindAllString(string(sent.output), -1)
	want := regexp.MustCompile(`(?s)^[^\n]*TRUNCATE TABLE.*\n.*DROP PARTITION.*\n.*RENAME TO OTHERWISE.*\n.*RECYCLED.*\n.*DROP TABLE ITEM`)
	if sent.err != nil || sent.metrics.Gaps.Load() != 0 || !want.MatchString(strings.Join(statements, "\n")) {
		t.Errorf("%d gaps, %v, and the statements %q", sent.metrics.Gaps.Load(), sent.err, statements)
	}

	declined := captureLogs(t, db, synth.Edits{"source.format.show": []string{}}, nil)
	if declined.err != nil || declined.metrics.Gaps.Load() != 5 || len(declined.output) > 0 {
		t.Errorf("%d gaps, %v, and the output %s", declined.metrics.Gaps.Load(), declined.err, declined.output)
	}

	native := captureLogs(t, db, synth.Edits{"source.format": map[string]any{"type": "debezium-native"}}, nil)
	native.wantGapError(t, change.GapRows, "APP.ITEM")
}

func TestStatementsGiveAwayNoMaskedValue(t *testing.T) {
	s := newShop(t, synth.Options{ShowDDL: true}, synth.TableSpec{Logging: synth.LogAll})
	s.Start()
	s.item.RenameColumn("NAME", "FORMER")
	s.item.AddColumn(synth.Column{Name: "NAME", Type: synth.Varchar2, Length: 9, Default: "SECRET"})
	s.item.AddColumn(synth.Column{Name: "STATE", Type: synth.Varchar2, Length: 9, Default: "PLAIN"})
	rules := []any{map[string]any{"owner": "APP", "table": ".*", "mask-columns": []string{"NAME"}}}
	const ddlAndSystemTransactions = 32 + 2048
	r := captureLogs(t, s.close(t), synth.Edits{"source.filter.table": rules, "source.flags": ddlAndSystemTransactions}, nil)
	if r.err != nil || !bytes.Contains(r.output, []byte("'PLAIN'")) || regexp.MustCompile(`SECRET|534543524554`).Match(r.output) {
		t.Errorf("%v, and the output %s", r.err, r.output)
	}
}
