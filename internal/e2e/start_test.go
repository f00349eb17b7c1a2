package e2e

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"redoflow/internal/cli"
	"redoflow/internal/metrics"
	"redoflow/internal/synth"
	"redoflow/internal/testenv"
)

func TestDictionaryIsNeverUsedAcrossMissingLogs(t *testing.T) {
	db := newShop(t, synth.Options{Online: &synth.Online{Groups: 2}, LogBytes: 1 << 20})
	db.item.RenameColumn("NAME", "TITLE")
	db.hour()
	start := db.hour()
	for range 3 {
		db.hour()
	}
	db.site(t)
	logs := db.Logs()
	if err := os.Remove(logs[0].Path); err != nil {
		t.Fatal(err)
	}
	for name, edits := range map[string]synth.Edits{
		"no start": {}, "an SCN": {"source.reader.start-scn": start}, "a sequence": {"source.reader.start-seq": logs[2].Sequence},
		"a time":   {"source.reader.start-time": db.now.Add(-2 * time.Hour).Format(time.DateTime)},
		"adaptive": {"source.reader.start-scn": start, "source.flags": 4},
	} {
		for reader, base := range map[string]synth.Edits{
			"offline": {"source.reader.start-scn": nil},
			"batch":   {"source.reader.start-scn": nil, "source.reader.type": "batch", "source.reader.redo-log": []string{db.ArchiveDir()}},
		} {
			t.Run(name+", "+reader, func(t *testing.T) {
				s := newSite(t, db.DB, base)
				s.fails(edits, fmt.Sprint("sequence ", logs[0].Sequence, " is missing"), "export one as of SCN "+logs[1].FirstSCN.String())
				if code, text := s.command("check"); code != 1 || !strings.Contains(text, "is missing") || len(s.checkpoints()) > 0 {
					t.Errorf("%d checkpoints; check gives exit code %d:\n%s", len(s.checkpoints()), code, text)
				}
			})
		}
	}
}

// command runs one on the site's configuration, and returns its exit code and all that it prints.
func (s *site) command(words ...string) (int, string) {
	var out bytes.Buffer
	code := cli.Run(s.t.Context(), append(words, "-f", s.Config), nil, &out, &out)
	return code, out.String()
}

// In the lost log a masked column is renamed, one open transaction commits, and another stays open.
func TestSkipGoesPastALostLog(t *testing.T) {
	db := newShop(t, synth.Options{})
	ended, lasting := db.add(db.Session(), db.item, 1), db.add(db.Session(), db.item, 1)
	db.hour()
	ended.Commit()
	db.SwitchLog()
	db.SwitchLog()
	lasting.Commit()
	lasting = db.add(db.Session(), db.scratch, 1)
	db.item.RenameColumn("NAME", "TITLE")
	db.SwitchLog()
	text, scn := db.ExportDictionary()
	db.hour()
	lasting.Commit()
	db.hour()
	s, logs := db.site(t), db.Logs()
	s.edits = onlyLogs(append(logs[:1:1], logs[4:]...)...)
	s.edits["source.filter.table"] = []map[string]any{{"owner": synth.Owner, "table": "ITEM", "mask-columns": []string{"NAME"}}}
	s.fails(nil, "is missing", "redoflow skip")
	before, fresh := s.output(), filepath.Join(t.TempDir(), "dictionary.json")
	s.must(os.WriteFile(fresh, text, 0o600))

	for _, step := range []struct {
		args []string
		code int
		says string
	}{
		{nil, 1, "a new dictionary is needed"},
		{[]string{"--schema", s.Checkpoint}, 1, "nothing has been skipped"},
		{[]string{"--schema", fresh}, 0, "2 open transactions"},
		{[]string{"--schema", fresh}, 1, "nothing has been skipped"},
	} {
		if code, text := s.command(append([]string{"skip"}, step.args...)...); code != step.code || !strings.Contains(text, step.says) {
			t.Fatalf("skip %q: exit %d: %s", step.args, code, text)
		}
	}
	s.says(s.statusText(), "logs-skipped", scn.String(), fmt.Sprint("sequence ", logs[1].Sequence))
	s.env.Metrics = new(metrics.Run)
	s.fails(nil, "began before the oldest log", "accept-gaps") // the tables may have been loaded again before that commit
	if counted := s.env.Metrics.GapKinds.Load()["logs-skipped"]; counted != 1 {
		t.Errorf("the gap was counted %d times", counted)
	}
	s.edits["source.accept-gaps"] = []any{map[string]any{"kind": "incomplete-transaction"}}
	added, kept := bytes.CutPrefix(s.run(nil).run(nil).output(), before)
	if !kept || commitsIn(before) != 1 || commitsIn(added) != 2 || bytes.Count(added, []byte(`"TITLE":"***"`)) != 2 {
		t.Errorf("after %s came %s", before, added)
	}
}

func TestSkipNeedsAMissingLog(t *testing.T) {
	db := newShop(t, synth.Options{})
	db.hour()
	db.hour()
	text, scn := db.ExportDictionary()
	db.hour()
	s := db.site(t).run(onlyLogs(db.Logs()[0]))
	s.configure(nil)
	fresh := s.useDictionary(text, scn)
	if code, text := s.command("skip", "--schema", fresh); code != 1 || !strings.Contains(text, "no log is missing") {
		t.Fatalf("exit %d: %s", code, text)
	}
	if code, text := s.command("skip", "--schema", fresh, "--force"); code != 0 {
		t.Fatalf("exit %d: %s", code, text)
	}
	all := db.Answer().Transactions
	s.run(nil).wantTransactions(all[0], all[2])
}

// newYorkNight has a commit every ten minutes for four hours, and a log switch after every third.
func newYorkNight(t *testing.T, from time.Time, release synth.Release) *shop {
	zone, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	db := newShop(t, synth.Options{HostZone: zone, Release: release})
	db.now = from
	db.SwitchLog()
	for i := range 24 {
		db.add(db.Session(), db.item, 1).Commit()
		db.Flush()
		if db.now = db.now.Add(10 * time.Minute); i%3 == 2 {
			db.SwitchLog()
		}
	}
	db.site(t)
	return db
}

// The answer has each commit's time, so the output is right only if the host's offset is.
func TestStartTimesAndCommitTimesAroundAChangeOfOffset(t *testing.T) {
	testenv.SkipIfShort(t)
	autumn := newYorkNight(t, time.Date(2026, 11, 1, 4, 0, 0, 0, time.UTC), synth.Release23)
	spring := newYorkNight(t, time.Date(2026, 3, 8, 5, 0, 0, 0, time.UTC), synth.Release23)
	for _, c := range []struct {
		db      *shop
		start   string
		skipped int
	}{
		{autumn, "2026-11-01T01:30:00-04:00", 9}, {autumn, "2026-11-01T01:30:00-05:00", 15}, {autumn, "2026-11-01 01:35:00", 10},
		{autumn, "2026-11-01T07:30:00Z", 21}, {spring, "2026-03-08 02:30:00", 12}, {spring, "2026-03-08T07:30:00Z", 15},
	} {
		for zone, in := range map[string]struct{ configured, recorded any }{
			"configured": {"America/New_York", ""}, "region": {nil, "America/New_York"},
			"summer offset": {nil, "-04:00"}, "winter offset": {nil, "-05:00"}, "unknown": {nil, ""},
		} {
			t.Run(c.start+", "+zone, func(t *testing.T) {
				s := newSite(t, c.db.DB, synth.Edits{
					"source.reader.start-scn": nil, "source.reader.start-time": c.start, "source.reader.host-timezone": in.configured,
				})
				text, err := os.ReadFile(s.Checkpoint)
				s.must(err)
				s.useDictionary(bytes.Replace(text, []byte("{"), fmt.Appendf(nil, `{"host-timezone":%q,`, in.recorded), 1), c.db.StartSCN()+1)
				all := c.db.Answer().Transactions
				s.run(nil).wantTransactions(all[c.skipped:]...)
				if lag, want := s.status().Read.Lag, max(0, time.Since(all[23].Time).Seconds()); float64(lag) < want-60 || float64(lag) > want+60 {
					t.Errorf("status gives a lag of %d seconds, want %.0f", lag, want)
				}
			})
		}
	}
}

func TestRulesThatMatchNoTableSaveNoPosition(t *testing.T) {
	db := newShop(t, synth.Options{})
	db.hour()
	db.hour()
	s := db.site(t).saveOften()
	s.run(synth.Edits{"source.filter.table": []map[string]any{{"owner": synth.Owner, "table": "ARTICLE"}}})
	s.run(nil).wantTransactions(db.Answer().Transactions...)
}

// A commit whose UTC does not fit its wall clock tells as little as one without.
func TestRestartUnderAnotherZoneShiftsNoTime(t *testing.T) {
	if testing.Short() {
		t.Skip("builds the binary")
	}
	binary := testenv.Program(t)
	db := newShop(t, synth.Options{HostZone: time.FixedZone("", 7*60)})
	db.hour()
	db.hour()
	s := db.site(t)
	s.edits = synth.Edits{"source.reader.host-timezone": nil}
	for i, zone := range []string{"Asia/Tokyo", "America/Lima"} {
		s.configure(onlyLogs(db.Logs()[i]))
		run := exec.Command(binary, "-f", s.Config)
		run.Env = append(os.Environ(), "TZ="+zone)
		if log, err := run.CombinedOutput(); err != nil {
			t.Fatalf("%v\n%s", err, log)
		}
	}
	inTokyo := slices.Clone(db.Answer().Transactions)
	for i := range inTokyo {
		inTokyo[i].Time = inTokyo[i].Time.Add(7*time.Minute - 9*time.Hour)
	}
	s.wantTransactions(inTokyo...)
}

func TestBatchThatEndsBeforeItsStartSavesNoPosition(t *testing.T) {
	db := newShop(t, synth.Options{})
	last := db.hour()
	s := db.site(t)
	s.fails(synth.Edits{"source.reader.start-scn": 10 * last}, "before the start")
	if sent := commitsIn(s.run(nil).output()); sent != 1 {
		t.Errorf("the corrected start gave %d commits", sent)
	}
}
