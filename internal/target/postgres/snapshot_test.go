package postgres_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"redoflow/dev/oraclesim"
	"redoflow/internal/capture"
	"redoflow/internal/checkpoint"
	"redoflow/internal/pipeline"
	"redoflow/internal/snapshot"
	"redoflow/internal/synth"
	"redoflow/internal/target"
	"redoflow/internal/target/postgres"
	"redoflow/internal/target/postgres/pgtest"
	"redoflow/internal/vfs"
	"redoflow/internal/wiring"
)

// live is a rig whose capture connects to the simulated Oracle, and so copies its tables.
type live struct {
	*rig
	sim *oraclesim.Database
	// ended gets the end of the capture that keepRunning has started last.
	ended chan error
}

func newLive(t *testing.T) *live {
	opts := online()
	opts.Flashback = true
	return &live{rig: newRigOn(t, pgtest.New(t), opts)}
}

// serve starts the database. What was done before is in no log.
func (l *live) serve() {
	l.sim = oraclesim.StartTest(l.t, oraclesim.Options{Model: l.DB})
	l.state = l.t.TempDir()
	l.source = fmt.Sprintf("server: %q, user: %s, password: %s, online-poll: 5ms",
		l.sim.Server(), oraclesim.User, oraclesim.Password)
}

func (l *live) do(change func()) {
	l.sim.Do(func() {
		change()
		l.Flush()
	})
}

// keepRunning starts the capture again after each errKilled, as a supervisor would. It returns once the first
// start point has been chosen.
func (l *live) keepRunning() {
	ctx, cancel := context.WithCancel(l.t.Context())
	cfg, env := l.config(), l.env
	started, ended := make(chan struct{}), make(chan error, 1)
	noteStart := sync.OnceFunc(func() { close(started) })
	env.Starting = func(*pipeline.Options) { noteStart() }
	var running sync.WaitGroup
	running.Go(func() {
		defer noteStart()
		err := errKilled
		for errors.Is(err, errKilled) {
			err = capture.Run(ctx, cfg, env)
		}
		ended <- err
	})
	l.t.Cleanup(func() {
		cancel()
		running.Wait()
	})
	l.ended = ended
	<-started
}

// killAtRandom ends each of the first five runs with errKilled, after some writes.
func (l *live) killAtRandom(seed uint64) {
	kills := rand.New(rand.NewPCG(seed, 1))
	killsLeft := 5
	l.env.BuildTarget = func(setup wiring.TargetSetup, ctx context.Context) (target.Target, error) {
		built, err := setup.Build(ctx)
		if killsLeft--; killsLeft < 0 {
			return built, err
		}
		return &failing{Target: built.(*postgres.Target), writesLeft: 2 + kills.IntN(60)}, err
	}
}

func TestRandomHistoriesWithSnapshots(t *testing.T) {
	t.Parallel()
	for seed := range uint64(*seeds+1) / 2 {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			l := newLive(t)
			m := newModel(l.rig, seed)
			for range 60 {
				m.step()
			}
			l.serve()
			l.settings = "snapshot: {rows-per-second: 400}"
			if seed%2 == 1 {
				l.inSmallParts()
			}
			l.killAtRandom(seed)
			l.keepRunning()
			for round := range 3 {
				if round > 0 {
					table := m.tables[m.random.IntN(len(m.tables))]
					l.askForCopy(table.Name(), round == 2)
				}
				for range 30 {
					l.do(m.step)
					time.Sleep(10 * time.Millisecond)
				}
				l.must(l.until(m.difference))
				m.addUniqueIndexes()
			}
			m.wantNothingHealed()
		})
	}
}

func TestGapsAreHealedInTheReplica(t *testing.T) {
	l := newLive(t)
	l.tables = "[APP.DOCS, 'APP.NEW*']"
	outside := l.table("OUTSIDE", synth.LogKey, id())
	docs := l.table("DOCS", synth.LogKey, id(),
		synth.Column{Name: "BODY", Type: synth.CLOB, Storage: synth.NoLogging | synth.OutOfRow})
	l.insert(outside, 1)
	row := l.insert(docs, 1, "copied")
	l.serve()
	l.keepRunning()
	l.await("TABLE app.docs", "1|copied")
	l.pg.Exec("ALTER TABLE app.docs ALTER body SET NOT NULL")
	l.do(func() {
		outside.Rename("NEWCOMER")
		l.commit(func(s *synth.Session) { s.Update(row, synth.Set{"BODY": "in no log"}) })
		l.insert(docs, 2, "nor this")
	})
	l.await("TABLE app.docs ORDER BY id", "1|in no log", "2|nor this")
	l.await("TABLE app.newcomer", "1")
}

// until lets the database's clock go on until a check passes. It returns the error with which the capture
// has ended, or else the check's last.
func (l *live) until(check func() error) error {
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(50 * time.Millisecond) {
		if len(l.ended) > 0 {
			return cmp.Or(<-l.ended, errors.New("the capture has ended"))
		}
		if err := check(); err == nil || time.Now().After(deadline) {
			return err
		}
		l.do(l.Heartbeat)
	}
}

func (l *live) await(query string, want ...string) {
	l.t.Helper()
	l.must(l.until(func() error {
		if got, err := l.pg.TryRows(query); err != nil || !slices.Equal(got, want) {
			return errors.Join(err, fmt.Errorf("%s gives %q", query, got))
		}
		return nil
	}))
}

func (l *live) wantEnd(parts ...string) {
	l.t.Helper()
	l.keepRunning()
	wantError(l.t, l.until(func() error { return errors.New("the capture goes on") }), parts...)
}

func TestACopiedValueThatCannotBeHeldIsNamed(t *testing.T) {
	l := newLive(t)
	l.insert(l.table("T", synth.LogKey, id(), text("V")), 7, "a\x00")
	l.serve()
	l.wantEnd("table APP.T: key (ID=7): column V", "on-nul")
	l.keys = "on-nul: remove"
	l.keepRunning()
	l.await("TABLE app.t", "7|a")
}

func TestTheRemedyForAnUpdateWithoutItsKeyWorks(t *testing.T) {
	l := newLive(t)
	other := l.table("OTHER", synth.LogKey, id())
	l.insert(other, 1)
	l.serve()
	l.keepRunning()
	l.await("TABLE app.other", "1")
	var table *synth.Table
	var updated, deleted *synth.Row
	l.do(func() {
		table = l.table("T", synth.LogNone, id(), text("V"))
		updated, deleted = l.insert(table, 1, "a"), l.insert(table, 2, "b")
	})
	l.await("TABLE app.t ORDER BY id", "1|a", "2|b")
	l.do(func() {
		l.commit(func(s *synth.Session) {
			s.Update(updated, synth.Set{"V": "c"})
			s.Delete(deleted)
			s.Insert(other, 2)
		})
		table.SetLogging(synth.LogKey)
	})
	err := l.until(func() error { return errors.New("the capture goes on") })
	wantError(t, err, "redo lacks the key column ID", "list APP.T under exclude", "snapshot --truncate APP.T")

	l.settings = "exclude: [APP.T]"
	stop := l.follow()
	l.do(func() { l.insert(other, 3) })
	l.await("TABLE app.other ORDER BY id", "1", "2", "3")
	l.must(stop())

	l.settings = ""
	l.askForCopy("T", true)
	l.keepRunning()
	l.await("TABLE app.t", "1|c")
}

func TestACopyIsNotAddedToOtherRows(t *testing.T) {
	l := newLive(t)
	l.pg.Exec("CREATE SCHEMA app; CREATE TABLE app.log AS SELECT 'a'::varchar(30) AS line")
	l.insert(l.table("LOG", synth.LogAll, text("LINE")), "a")
	l.serve()
	l.wantEnd("app.log in PostgreSQL has rows already")
	l.pg.Exec("TRUNCATE app.log")
	l.keepRunning()
	l.await("TABLE app.log", "a")

	// Nothing would say whether the copy had been complete.
	l.state = t.TempDir()
	l.wantEnd("the state folder is new", "source.start-scn")
}

func (l *live) askForCopy(table string, truncate bool) {
	folder := checkpoint.Folder{FS: vfs.OS, Dir: l.state, Name: synth.DatabaseName}
	_, err := snapshot.Submit(folder, snapshot.Request{Tables: []string{"APP." + table}, Truncate: truncate})
	l.must(err)
}

func TestAnOlderStateRepeatsNoCopiedRow(t *testing.T) {
	l := newLive(t)
	keyed, log := l.table("KEYED", synth.LogKey, id()), l.table("LOG", synth.LogAll, text("LINE"))
	l.insert(keyed, 1)
	l.insert(log, "old")
	l.serve()
	runUntil := func(query string, want ...string) {
		stop := l.follow()
		l.await(query, want...)
		l.must(stop())
	}
	l.tables = "[APP.KEYED]"
	runUntil("TABLE app.keyed", "1")
	backup := t.TempDir()
	l.must(os.CopyFS(backup, os.DirFS(l.state)))
	l.tables = "[APP.*]"
	runUntil("TABLE app.log", "old")

	l.state = backup
	l.do(func() { l.insert(log, "new") })
	runUntil("TABLE app.log ORDER BY line", "new", "old")
}
