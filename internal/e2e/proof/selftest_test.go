package proof

import (
	"bytes"
	"context"
	"encoding/json"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"redoflow/dev/oraclesim"
	"redoflow/dev/oraclesim/workload"
	"redoflow/internal/selftest"
	"redoflow/internal/synth"
	"redoflow/internal/testenv"
)

// scratchSite is a site with a user who can write.
type scratchSite struct {
	*site
	schema *workload.Schema
}

func newScratchSite(t *testing.T, database synth.Options, user workload.Options) *scratchSite {
	database.NoAnswer, database.Flashback = true, true
	model := newModel(t, database)
	// With this table, the configuration gets a wallet.
	model.CreateTable(synth.TableSpec{Name: "VAULT",
		Columns: []synth.Column{{Name: "V", Type: synth.Number, Encrypted: synth.Salted}}})
	s := newSite(t, model, nil)
	user.User, user.Password = scratchUser, scratchPassword
	return &scratchSite{s, workload.Serve(s.sim, model, user)}
}

func (s *scratchSite) selftest(ctx context.Context, args ...string) outcome {
	s.t.Helper()
	before := s.schema.Tables()
	o := s.command(ctx, append([]string{"selftest", "--schema", scratchUser}, args...)...)
	if after := s.schema.Tables(); !slices.Equal(after, before) {
		s.t.Errorf("the schema had the tables %v, and is left with %v", before, after)
	}
	return o
}

// results returns the features by name.
func (o outcome) results() map[string]selftest.Result {
	o.t.Helper()
	var report selftest.Report
	if err := json.Unmarshal([]byte(o.stdout), &report); err != nil {
		o.t.Fatalf("%v\n%s%s", err, o.stdout, o.stderr)
	}
	results := map[string]selftest.Result{}
	for _, r := range report.Features {
		results[r.Name] = r
	}
	return results
}

// wantResults requires the outcome of each feature: that under which it is listed, or else a pass.
func (o outcome) wantResults(refused, skipped string) {
	o.t.Helper()
	for name, r := range o.results() {
		if name == "online-logs" { // it depends on where the last switch falls
			continue
		}
		want := selftest.Pass
		if slices.Contains(strings.Fields(skipped), name) {
			want = selftest.Skipped
		}
		wantRefused := want == selftest.Pass && slices.Contains(strings.Fields(refused), name)
		if r.Outcome != want || r.Refused != wantRefused {
			o.t.Errorf("%s: %s (refused: %v), and not %s (%v): %s", name, r.Outcome, r.Refused, want, wantRefused, r.Detail)
		}
	}
}

const (
	// beyondModel are the scenarios whose redo the model cannot write.
	beyondModel = `cluster cluster-array-insert append-columnar urowid sparse-vector binary-xml undecoded-bfile undecoded-objects
		cached-basicfile deduplicated-lob exchange-partition `
	neverSimulated = "gb18030 sftp-source asm-source bfile-source standby encrypted-tablespace "
	alwaysRefused  = `compressed-batch append-nologging append-compressed create-iot-as-select partial-lob lob-in-place nologging-lob
		rename-into-filter `
)

func TestSelftestPassesOnEachKindOfDatabase(t *testing.T) {
	t.Parallel()
	testenv.SkipIfShort(t)
	for name, c := range map[string]struct {
		database synth.Options
		skipped  string
	}{
		"23 Free": {synth.Options{Release: synth.Release23}, "single-byte-clob big-endian large-redo-blocks rac shared-undo"},
		"19 RAC on AIX": {
			synth.Options{Release: synth.Release19, BigEndian: true, BlockSize: 1024, Threads: 2, Charset: "WE8MSWIN1252",
				SharedUndo: true},
			"boolean json",
		},
	} {
		if c.database.Threads > 1 && !testenv.Long() {
			continue
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScratchSite(t, c.database, workload.Options{})
			s.sim.Alter(t, "UPDATE SYS.V_$DATABASE SET FORCE_LOGGING = 'NO'")
			o := s.selftest(t.Context(), "--json")
			o.wantResults(alwaysRefused, beyondModel+neverSimulated+c.skipped)
			o.want(0)
		})
	}
}

func TestSelftestFailsIfItsOwnQueryDoes(t *testing.T) {
	testenv.SkipIfShort(t)
	t.Parallel()
	s := newScratchSite(t, synth.Options{}, workload.Options{})
	s.sim.Fail("CONTENTS = 'UNDO'", 904, 1)
	if got := s.selftest(t.Context(), "--json").results()["shared-undo"]; got.Outcome != selftest.Fail {
		t.Errorf("got %+v", got)
	}
}

// sabotageOf changes the first statement that has some text.
func sabotageOf(text string, change func(sql string, s *synth.Session) string) func(string, *synth.Session) string {
	done := false
	return func(sql string, s *synth.Session) string {
		if done || !strings.Contains(sql, text) {
			return sql
		}
		done = true
		return change(sql, s)
	}
}

func replacing(old, with string) func(string, *synth.Session) string {
	return sabotageOf(old, func(sql string, _ *synth.Session) string { return strings.Replace(sql, old, with, 1) })
}

func omitting(text string) func(string, *synth.Session) string {
	return sabotageOf(text, func(string, *synth.Session) string { return "" })
}

func commitFirst(sql string, s *synth.Session) string {
	s.Commit()
	return sql
}

func injecting(text string, fault synth.Fault) func(string, *synth.Session) string {
	return sabotageOf(text, func(sql string, s *synth.Session) string {
		s.Inject(fault)
		return sql
	})
}

// The database does something else than it is told, so the redo is not what the scenario wrote.
func TestSelftestFailsOnlyTheFeatureThatIsWrong(t *testing.T) {
	t.Parallel()
	testenv.SkipUnlessLong(t)
	for name, c := range map[string]struct {
		scenario, detail string
		sabotage         func(string, *synth.Session) string
	}{
		"a spoiled value": {"heap", "column N is 1.51, and 1.5 was written", replacing("1.5)", "1.51)")},
		"a lost row":      {"heap", "the delete of ID 3 in REDOFLOW_ST_", omitting("DELETE FROM")},
		"a row too many":  {"iot", "the delete of ID 3", omitting("DELETE FROM")},
		"a lost NULL":     {"heap", `column V is "second", and null was written`, replacing(", V = NULL", "")},
		"undone work":     {"open-transactions", "was never committed", replacing("ROLLBACK", "COMMIT")},
		"two commits":     {"heap", "comes in the wrong transaction", sabotageOf("'second'", commitFirst)},
		"a cut LOB":       {"securefile", "has 299999 bytes of 300000 written", replacing("300000", "299999")},
		"other DDL":       {"drop-column", "is not delivered as it was sent", replacing("DROP COLUMN V", "SET UNUSED (V)")},
		"a refusal":       {"heap", "REDOFLOW_ST_", injecting("'first'", synth.UnknownOperation)},
		"silence":         {"partial-lob", "is missing", omitting("DBMS_LOB.WRITE(")},
		"wrong SQL":       {"heap", "ORA-00900", replacing("DELETE FROM", "DELETE FORM")},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScratchSite(t, synth.Options{}, workload.Options{Sabotage: c.sabotage})
			results := s.selftest(t.Context(), "--json", "--only", c.scenario+",long").want(1).results()
			if r := results[c.scenario]; r.Outcome != selftest.Fail || !strings.Contains(r.Detail, c.detail) {
				t.Errorf("%s: %s", r.Outcome, r.Detail)
			}
			if r := results["snapshot"]; (r.Outcome == selftest.Fail) != (c.scenario == "iot") {
				t.Errorf("the copy: %s: %s", r.Outcome, r.Detail)
			}
			if r := results["long"]; r.Outcome != selftest.Pass {
				t.Errorf("the other scenario: %s: %s", r.Outcome, r.Detail)
			}
		})
	}
}

func TestSelftestGoesOnAfterAStop(t *testing.T) {
	t.Parallel()
	var s *scratchSite
	var damaged []synth.Log
	// The second scenario gets a log of its own, whose archive is then damaged.
	sabotage := func(sql string, _ *synth.Session) string {
		if strings.Contains(sql, "ORGANIZATION INDEX") || strings.Contains(sql, "X LONG,") {
			s.model.SwitchLog()
			damaged = s.model.Logs()
		}
		if strings.HasPrefix(sql, "ALTER SESSION SET DDL_LOCK_TIMEOUT") {
			for range 3 { // no online copy is left
				s.model.SwitchLog()
			}
			file := must(os.OpenFile(damaged[1].Path, os.O_WRONLY, 0))
			must(file.WriteAt(bytes.Repeat([]byte{0xff}, 100), 2*512+90))
			must(0, file.Close())
		}
		return sql
	}
	s = newScratchSite(t, synth.Options{}, workload.Options{Sabotage: sabotage})
	s.configure(synth.Edits{"source.reader.disable-checks": 4}) // or the reader waits for a sound copy
	results := s.selftest(t.Context(), "--json", "--only", "heap,iot,long,drop-column").want(1).results()
	for name, want := range map[string]selftest.Outcome{"heap": selftest.Pass, "iot": selftest.Fail,
		"drop-column": selftest.Pass} {
		if r := results[name]; r.Outcome != want {
			t.Errorf("%s: %s: %s", name, r.Outcome, r.Detail)
		}
	}
	if detail := results["iot"].Detail; !strings.Contains(detail, "the capture stopped") ||
		!strings.Contains(detail, damaged[1].Path) {
		t.Error(detail)
	}
}

func TestSelftestUsesNoLicensedOptionUnasked(t *testing.T) {
	testenv.SkipIfShort(t)
	s := newScratchSite(t, synth.Options{}, workload.Options{Edition: "Enterprise Edition", Serial: true})
	s.sim.Alter(t, "UPDATE SYS.V_$DATABASE SET FORCE_LOGGING = 'NO'")
	costly := "partitions partition-ddl exchange-partition compression compressed-batch compressed-lob deduplicated-lob " +
		"append-columnar encrypted-columns append-nologging nologging-lob"
	only := "heap,parallel-dml," + strings.ReplaceAll(costly, " ", ",")
	s.selftest(t.Context(), "--json", "--only", only).want(0, "--allow partitioning", "serially").
		wantResults("", costly+" parallel-dml")
	for _, statement := range s.sim.Statements() {
		for _, word := range []string{"PARTITION BY", " COMPRESS ", "ENCRYPT USING", "NOLOGGING", "DEDUPLICATE"} {
			if strings.Contains(statement, word) {
				t.Errorf("sent %s", statement)
			}
		}
	}
	s.selftest(t.Context(), "--json", "--only", "partitions,compression", "--allow", "partitioning").want(0).
		wantResults("", "compression")
	s.selftest(t.Context(), "--only", "compression").want(1, "0 passed, 0 failed, 1 skipped")
}

func TestSelftestRemovesItsTablesWhenInterruptedAndNoOthers(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	s := newScratchSite(t, synth.Options{},
		workload.Options{Sabotage: sabotageOf("'session 3'", func(sql string, _ *synth.Session) string {
			interrupt()
			return sql
		})})
	for _, name := range []string{"REDOFLOW_ST_0BADC0DE_01A", "REDOFLOW_ST_NOTES", "ORDERS"} {
		must(0, s.schema.Exec("CREATE TABLE "+name+" (ID NUMBER)"))
	}
	s.selftest(ctx).want(1, "interrupted")
	s.selftest(t.Context(), "--only", "heap").want(0, "DROP TABLE REDOFLOW_ST_0BADC0DE_01A PURGE;").
		lacks("NOTES", "ORDERS")
	for _, statement := range s.sim.Statements() {
		if strings.HasPrefix(statement, "DROP") && !strings.HasSuffix(statement, " PURGE") {
			t.Errorf("sent %s", statement)
		}
	}
}

func TestSelftestBundleIsPrivateAndCanBeRead(t *testing.T) {
	testenv.SkipIfShort(t)
	s := newScratchSite(t, synth.Options{}, workload.Options{})
	bundle := filepath.Join(t.TempDir(), "bundle")
	s.selftest(t.Context(), "--only", "heap", "--bundle", bundle).
		want(0, "every session and container", "other sessions' data")
	must(0, filepath.WalkDir(bundle, func(path string, entry fs.DirEntry, _ error) error {
		if mode := must(entry.Info()).Mode().Perm(); mode&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", path, mode)
		}
		content, _ := os.ReadFile(path) // a folder has none
		if strings.Contains(string(content), scratchPassword) || strings.Contains(string(content), oraclesim.Password) {
			t.Errorf("%s holds a password", path)
		}
		return nil
	}))
	for file, piece := range map[string]string{"results.json": `"pass"`, "workload.sql": "DELETE FROM",
		"changes.jsonl": `"V":"first"`} {
		if !strings.Contains(string(must(os.ReadFile(filepath.Join(bundle, file)))), piece) {
			t.Errorf("%s lacks %s", file, piece)
		}
	}
	redoflow(t.Context(), t, "read", "--schema", filepath.Join(bundle, "dictionary.json"),
		filepath.Join(bundle, "logs")).want(0, `"V":"first"`)
	s.selftest(t.Context(), "--bundle", bundle).want(1, "needs a new folder")
}

func TestSelftestReadsThroughTheConfiguredSource(t *testing.T) {
	testenv.SkipIfShort(t)
	model := newModel(t, synth.Options{})
	s := &site{t: t, model: model, sim: oraclesim.StartTest(t, oraclesim.Options{Model: model, InASM: true})}
	s.configure(synth.Edits{"source.reader.asm": map[string]any{
		"server": "//" + s.sim.Addr() + "/" + oraclesim.ASMService, "user": oraclesim.User, "password": oraclesim.Password,
	}})
	scratch := scratchSite{s, workload.Serve(s.sim, model, workload.Options{User: scratchUser, Password: scratchPassword})}
	scratch.selftest(t.Context(), "--only", "heap").want(0, "1 passed")
	if !slices.ContainsFunc(s.sim.Statements(),
		func(sent string) bool { return strings.Contains(sent, "DBMS_DISKGROUP") }) {
		t.Error("no log was read from ASM")
	}
}

func TestSelftestSaysWhatKeepsItFromStarting(t *testing.T) {
	testenv.SkipIfShort(t)
	s := newScratchSite(t, synth.Options{}, workload.Options{})
	s.sim.Fail("CREATE TABLE", 1031, 1)
	s.selftest(t.Context()).want(1, "GRANT CREATE TABLE TO SCRATCH;")
	s.sim.Fail("CREATE CLUSTER", 1031, 1)
	s.selftest(t.Context(), "--only", "heap,cluster").want(0, "GRANT CREATE CLUSTER TO SCRATCH;")
	s.selftest(t.Context(), "--only", "nothing").want(2, `no scenario "nothing"`)
	s.selftest(t.Context(), "--allow", "all").want(2, "advanced-compression")
	s.command(t.Context(), "selftest", "--schema", "sys as sysdba").want(2, "ordinary user")
	s.command(t.Context(), "selftest", "--schema", "nobody").want(1, "ORA-01017").lacks(scratchPassword)

	s.configure(synth.Edits{"source.filter.table.owner": ".*"})
	s.selftest(t.Context()).want(1, "would publish the test's rows")
}
