package parquet_test

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"redoflow/dev/oraclesim"
	"redoflow/internal/capture"
	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/config/configtest"
	"redoflow/internal/metrics"
	"redoflow/internal/synth"
	"redoflow/internal/testenv"
	"redoflow/internal/vfs"
)

func TestViewsAfterDDLThatChangesRows(t *testing.T) {
	testenv.ParquetPython(t)
	t.Parallel()
	db := newDatabase(t, synth.Options{Online: &synth.Online{}, Flashback: true, LogBytes: 1 << 20})
	columns := []synth.Column{{Name: "ID", Type: synth.Number, Key: true}, {Name: "A", Type: synth.Varchar2, Length: 20}}
	aging := db.CreateTable(synth.TableSpec{Name: "AGING", Logging: synth.LogKey, Partitions: 2, Columns: columns})
	moved := db.CreateTable(synth.TableSpec{Name: "MOVED", Columns: columns})
	numbered := db.CreateTable(synth.TableSpec{Name: "NUMBERED", Logging: synth.LogKey, Columns: columns})
	tables := []*synth.Table{aging, moved, numbered}
	var updated *synth.Row
	commit(db, func(s *synth.Session) {
		for id := range 4 {
			s.Insert(aging, id, "old")
			s.Insert(numbered, id, "old")
			updated = s.Insert(moved, id, "old")
		}
	})
	sim := oraclesim.StartTest(t, oraclesim.Options{Model: db})
	folder := t.TempDir()
	state := checkpoint.Folder{FS: vfs.OS, Dir: filepath.Join(folder, "state"), Name: "test"}
	l := &lake{T: t, path: filepath.Join(folder, "lake")}
	cfg := configtest.Parse(t, "name: test\nstate: %q\nmemory: {swap-path: %q}\ntables: [APP.*]\ntargets: [{parquet: {path: %q}}]\n"+
		"source: {server: %q, user: %s, password: %s, direct-io: false, verify-delay: 0s, online-poll: 5ms}\n",
		state.Dir, folder, l.path, sim.Server(), oraclesim.User, oraclesim.Password)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	run, ended := new(metrics.Run), make(chan error, 1)
	go func() { ended <- capture.Run(ctx, cfg, capture.Env{Metrics: run}) }()
	awaitCopied := func(rows uint64) {
		for began := time.Now(); run.RowsCopied.Load() < rows || run.Copying.Load() != nil; time.Sleep(10 * time.Millisecond) {
			if len(ended) > 0 || time.Since(began) > time.Minute {
				stop()
				t.Fatalf("the capture has ended, or is stuck: %v", <-ended)
			}
			sim.Do(db.Heartbeat)
		}
	}
	awaitCopied(12)
	sim.Do(func() {
		aging.DropPartition()
		moved.Move()
		numbered.AddIdentity("SERIAL")
		commit(db, func(s *synth.Session) { s.Update(updated, synth.Set{"A": "new"}) })
	})
	awaitCopied(12 + 10)
	stop()
	must(0, <-ended)

	want := map[string][]row{}
	for _, table := range tables {
		name := "app." + strings.ToLower(table.Name())
		for _, stored := range table.Rows() {
			values := row{}
			for i, column := range table.Columns() {
				values[column.Name] = stored.Values[i].String()
			}
			want[name] = append(want[name], values)
		}
	}
	l.wantViews(want)
	saved, _, err := state.Load()
	gaps := must(saved, err)[len(saved)-1].Gaps
	if len(gaps) != 3 || slices.ContainsFunc(gaps, func(gap change.Gap) bool { return gap.State != change.GapHealed }) {
		t.Errorf("the gaps are %+v", gaps)
	}
}
