package e2e

import (
	"bytes"
	"context"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"redoflow/internal/config"
	"redoflow/internal/config/configfile"
	"redoflow/internal/message"
	"redoflow/internal/pipeline"
	"redoflow/internal/sink/stream"
	"redoflow/internal/synth"
)

func capturing(pattern string) synth.Edits {
	return synth.Edits{"source.filter.table": []map[string]any{{"owner": synth.Owner, "table": pattern}}}
}

var insertedRow = regexp.MustCompile(`"table":"(\w+)".*?"after":\{"ID":(\d+)`)

// awaitRows waits for the output to hold just these rows, as in "ITEM 1, SCRATCH 2".
func (s *site) awaitRows(w *watched, want string) {
	s.t.Helper()
	var got string
	w.await(want, func() bool {
		var rows []string
		for _, match := range insertedRow.FindAllStringSubmatch(string(s.output()), -1) {
			rows = append(rows, match[1]+" "+match[2])
		}
		got = strings.Join(rows, ", ")
		return got == want || !strings.HasPrefix(want, got)
	})
	if got != want {
		s.t.Fatalf("the rows are %s, want %s", got, want)
	}
}

// both commits a row of each table.
func (s *shop) both() {
	s.add(s.add(s.Session(), s.item, 1), s.scratch, 1).Commit()
	s.Flush()
}

func TestReloadAddsAndRemovesTables(t *testing.T) {
	t.Parallel()
	db, s := runningShop(t, 1, nil)
	w := startWatched(t, s.Config)
	open := db.add(db.add(db.Session(), db.item, 1), db.scratch, 1)
	db.both()
	s.awaitRows(w, "ITEM 3")
	w.awaitHealth("idle", false)

	s.configure(capturing("ITEM|SCRATCH"))
	w.awaitLog(1, "the new filter is in force")
	w.awaitLog(1, "reading the open transactions again")
	db.add(open, db.scratch, 1).Commit()
	db.both()
	rows := "ITEM 3, ITEM 1, SCRATCH 2, SCRATCH 5, ITEM 6, SCRATCH 7"
	s.awaitRows(w, rows)

	open = db.add(db.add(db.Session(), db.item, 1), db.scratch, 1)
	db.Flush()
	w.awaitSeries(map[string]float64{"redoflow_open_transactions": 1})
	s.configure(capturing("SCRATCH"))
	w.awaitSeries(map[string]float64{"redoflow_config_reloads_total": 2, "redoflow_config_reload_failed": 0})
	open.Commit()
	db.both()
	rows += ", SCRATCH 9, SCRATCH 11"
	s.awaitRows(w, rows)

	w.stop()
	db.both()
	s.awaitRows(startWatched(t, s.Config), rows+", SCRATCH 13")
}

func TestNewConditionDropsNoOpenTransactionForItsUnknownSession(t *testing.T) {
	t.Parallel()
	db, s := runningShop(t, 1, nil)
	w := startWatched(t, s.Config)
	open := db.add(db.add(db.Session(), db.item, 1), db.scratch, 1)
	db.both()
	s.awaitRows(w, "ITEM 3")

	s.configure(synth.Edits{"source.filter.table": []map[string]any{
		{"owner": synth.Owner, "table": "ITEM", "condition": "[session number] != ''"},
		{"owner": synth.Owner, "table": "SCRATCH", "condition": "[op] != 'c'"},
	}})
	w.awaitLog(1, "the new filter is in force")
	db.add(open, db.scratch, 1).Commit()
	db.both()
	s.awaitRows(w, "ITEM 3, ITEM 1, ITEM 6")
}

func TestFaultyReloadLeavesTheOldConfigurationRunning(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		spoil func(*site)
		says  string
	}{
		"syntax":  {func(s *site) { s.must(os.WriteFile(s.Config, []byte(`{"version": `), 0o600)) }, "the new configuration is refused"},
		"removed": {func(s *site) { s.must(os.Remove(s.Config)) }, "the new configuration is refused"},
		"pattern": {func(s *site) { s.configure(capturing("(")) }, "the new configuration is refused"},
		"column": {func(s *site) {
			s.configure(synth.Edits{"source.filter.table": []map[string]any{{"owner": synth.Owner, "table": "ITEM|SCRATCH", "key": "NONE"}}})
		}, "the new filter is refused"},
		"fixed key": {func(s *site) { s.configure(synth.Edits{"source.format.xid": 2}) }, "format.xid"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, s := runningShop(t, 1, nil)
			w := startWatched(t, s.Config)
			open := db.add(db.Session(), db.item, 1)
			db.both()
			s.awaitRows(w, "ITEM 2")
			c.spoil(s)
			w.awaitLog(1, c.says)
			w.awaitSeries(map[string]float64{"redoflow_config_reload_failed": 1, "redoflow_config_reloads_total": 0})
			open.Commit()
			db.both()
			s.awaitRows(w, "ITEM 2, ITEM 1, ITEM 4")
			s.configure(nil)
			w.awaitSeries(map[string]float64{"redoflow_config_reload_failed": 0})
		})
	}
}

func TestRefusedReloadThatHidesMoreStopsTheRun(t *testing.T) {
	t.Parallel()
	for name, slip := range map[string]synth.Edits{
		"mask":      masking("NAEM"),
		"exclusion": {"source.filter.exclude": []map[string]any{{"owner": synth.Owner, "table": "item"}}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, s := runningShop(t, 1, nil)
			w := startWatched(t, s.Config)
			open := db.add(db.Session(), db.item, 1)
			db.both()
			s.awaitRows(w, "ITEM 2")

			s.configure(slip)
			w.awaitLog(1, "the old filter lacks a mask, drop or exclusion")
			w.wantCode = 1
			w.stop()

			open.Commit()
			db.both()
			s.configure(masking("NAME"))
			s.awaitRows(startWatched(t, s.Config), "ITEM 2, ITEM 1, ITEM 4")
		})
	}
}

// A filter that is spelled anew and selects the same tables must change no byte, wherever the reloads
// and the stops between them fall.
func TestReloadsAnywhereChangeNoByte(t *testing.T) {
	t.Parallel()
	for threads, load := range map[int]string{1: "mixed", 2: "rollbacks"} {
		db := generateChoppy(t, synth.Options{Threads: threads, Seed: 5}, load, 192<<10)
		want, s := newSite(t, db, nil).run(nil).output(), newSite(t, db, nil)
		cfg, _, err := configfile.Load(s.Config)
		s.must(err)
		random, reloads := rand.New(rand.NewPCG(5, 5)), 0
		s.env.NewFilter = new(atomic.Pointer[config.Filter])
		s.env.Starting = func(o *pipeline.Options) {
			differs, countdown := o.Pause, 2+random.IntN(4)
			o.Budget.BatchSize = 8 << 10
			o.Pause = func() bool {
				if countdown--; countdown == 0 && reloads < 25 {
					reloads++
					filter := cfg.Filter()
					filter.Tables = []config.Table{filter.Tables[0]}
					respelled := filter.Tables[0].Patterns()
					respelled.Table += strings.Repeat("|NONE", reloads)
					filter.Tables[0].TableName = config.TableName{Regex: &respelled}
					s.env.NewFilter.Store(filter)
				}
				return differs()
			}
		}
		for runs := 0; len(s.output()) < len(want) && runs < 500; runs++ {
			if s.run(synth.Edits{"source.debug.stop-transactions": 1 + random.IntN(20)}); !bytes.HasPrefix(want, s.output()) {
				break
			}
		}
		if s.wantOutput(want); reloads < 5 {
			t.Errorf("%s: only %d reloads", load, reloads)
		}
	}
}

// The receiver has confirmed nothing, so the checkpoint at the reload is not saved. From an older one,
// the new filter would find more in the transaction that was open, and number it differently.
func TestClientReturnsToAfterAReload(t *testing.T) {
	t.Parallel()
	db, s := runningShop(t, 1, synth.Edits{"target.writer": map[string]any{"type": "network", "uri": "127.0.0.1:0"}})
	w := startWatched(t, s.Config)
	w.awaitLog(1, "waiting for a client")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	client := &served{t: t, ctx: ctx, address: loggedAddress.FindStringSubmatch(w.log.String())[1], from: stream.Request{SCN: new(db.StartSCN())}}
	open := db.add(db.add(db.Session(), db.scratch, 1), db.item, 1)
	db.both()
	received := 0
	first := client.follow(message.Position{}, 7, func() bool {
		if received++; received == 3 {
			s.configure(capturing("ITEM|SCRATCH"))
			w.awaitLog(1, "the new filter is in force")
			db.add(open, db.item, 1).Commit()
			db.Flush()
		}
		return false
	})
	again := client.follow(client.position(first[4]), 2, func() bool { return false })
	client.expect(again, first[5:])
}

// The receiver has confirmed nothing, and comes back for messages from before the reload.
func TestClientReturnsToBeforeAReload(t *testing.T) {
	t.Parallel()
	db, s := runningShop(t, 1, synth.Edits{"target.writer": map[string]any{"type": "network", "uri": "127.0.0.1:0"}})
	w := startWatched(t, s.Config)
	w.awaitLog(1, "waiting for a client")
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	client := &served{t: t, ctx: ctx, address: loggedAddress.FindStringSubmatch(w.log.String())[1], from: stream.Request{SCN: new(db.StartSCN())}}
	db.both()
	db.both()
	received := 0
	first := client.follow(message.Position{}, 10, func() bool {
		if received++; received == 6 {
			s.configure(capturing("ITEM|SCRATCH"))
			w.awaitLog(1, "the new filter is in force")
			db.both()
		}
		return false
	})
	if text := strings.Join(first, "\n"); strings.Count(text, "SCRATCH") != 1 {
		t.Fatal(text)
	}
	// The old filter is gone, so the second transaction comes again, as the new one numbers it.
	again := client.follow(client.position(first[4]), 8, func() bool { return false })
	client.expect(again[:2], first[3:5])
	client.expect(again[4:], first[6:])
	s.says(again[2], "SCRATCH")
}
