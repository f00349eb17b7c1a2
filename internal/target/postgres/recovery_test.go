package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"redoflow/internal/capture"
	"redoflow/internal/oracle"
	"redoflow/internal/synth"
	"redoflow/internal/target/postgres"
	"redoflow/internal/target/postgres/pgstate"
	"redoflow/internal/target/postgres/pgtest"
)

func online() synth.Options { return synth.Options{Online: &synth.Online{}, LogBytes: 1 << 20} }

// ledger has no key, so that a row which is applied twice shows.
type ledger struct {
	*rig
	entries *synth.Table
	count   int
}

func newLedger(r *rig) *ledger {
	l := &ledger{rig: r, entries: r.table("LEDGER", synth.LogAll, synth.Column{Name: "N", Type: synth.Number})}
	r.Start()
	return l
}

// add commits transactions of one row, and returns the SCN of the last.
func (l *ledger) add(transactions int) (scn oracle.SCN) {
	for range transactions {
		l.count++
		s := l.Session()
		s.Insert(l.entries, l.count)
		scn = s.Commit()
	}
	l.Flush()
	return scn
}

func (l *ledger) await() {
	l.t.Helper()
	l.pg.Await("SELECT count(*), count(DISTINCT n), max(n) FROM app.ledger", fmt.Sprintf("%d|%[1]d|%[1]d", l.count))
}

func TestAfterAFailoverTheRunGoesBack(t *testing.T) {
	server := pgtest.Start(t)
	l := newLedger(newRigOn(t, server.DB, online()))
	stop := l.follow()
	l.add(5)
	l.await()
	server.Backup()
	l.add(5)
	l.await()
	l.SwitchLog() // which saves a checkpoint that the backup has not reached
	l.add(5)
	l.await()
	server.FailOver()
	l.await()
	l.must(stop())
}

func TestTheLaterOfTwoProcessesWins(t *testing.T) {
	l := newLedger(newRigOn(t, pgtest.New(t), online()))
	first, ended := l.config(), make(chan error, 1)
	go func() { ended <- capture.Run(t.Context(), first, l.env) }()
	l.add(5)
	l.await()
	l.newState()
	l.follow()
	for len(ended) == 0 {
		l.add(1)
		time.Sleep(time.Millisecond)
	}
	wantError(t, <-ended, "another redoflow process has taken over")
	l.add(5)
	l.await()
}

func TestAReplacedWriterCannotComeBack(t *testing.T) {
	t.Parallel()
	pg := pgtest.New(t)
	first, second := &pgstate.Writer{Capture: "c", ID: "first"}, &pgstate.Writer{Capture: "c", ID: "second"}
	for i, step := range []struct {
		writer *pgstate.Writer
		want   error
	}{{first, nil}, {first, nil}, {second, nil}, {first, pgstate.ErrFenced}, {second, nil}} {
		if _, err := step.writer.Claim(t.Context(), pg.Conn()); !errors.Is(err, step.want) {
			t.Errorf("claim %d gave %v, want %v", i, err, step.want)
		}
	}
}

func TestAHoldStopsTheReplicaAtAnExactSCN(t *testing.T) {
	l := newLedger(newRigOn(t, pgtest.New(t), online()))
	l.follow()
	last := l.add(3)
	l.await()
	holder := pgtest.Open(t, l.url).Conn()
	held := make(chan pgstate.Position)
	go func() {
		position, err := pgstate.Hold(t.Context(), holder, synth.DatabaseName, time.Minute)
		if err != nil {
			t.Error(err)
		}
		held <- position
	}()
	l.pg.Await(`SELECT count(*) FROM pg_locks JOIN pg_database d ON d.oid = database
		WHERE datname = current_database() AND locktype = 'advisory' AND mode = 'ExclusiveLock' AND granted`, "1")
	l.CurrentSCN() // no later commit shares an SCN with the last
	next := l.add(1)
	if position := <-held; position.SCN != last || position.Complete < last || position.Complete >= next {
		t.Errorf("the position is %+v, with commits at %v and %v", position, last, next)
	}
	l.pg.Await("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event = 'advisory'", "1")
	l.pg.Want("SELECT count(*) FROM app.ledger", "3")
	l.must(pgstate.Release(t.Context(), holder, synth.DatabaseName))
	l.await()
}

func TestAReaderSeesWholeTransactions(t *testing.T) {
	r := newRig(t)
	r.inSmallParts()
	amount := synth.Column{Name: "AMOUNT", Type: synth.Number}
	debits, credits := r.table("DEBITS", synth.LogKey, id(), amount), r.table("CREDITS", synth.LogAll, amount)
	r.Start()
	r.run()
	for n := range 30 {
		r.commit(func(s *synth.Session) {
			for i := range 100 {
				s.Insert(debits, 100*n+i, i)
			}
			s.Insert(credits, 4950)
		})
	}
	reader, seen := pgtest.Open(t, r.url).Conn(), make(chan error, 1)
	go func() { seen <- readUntil(t.Context(), reader, 30*4950) }()
	r.run()
	r.must(<-seen)
}

func readUntil(ctx context.Context, conn *pgx.Conn, total int) error {
	for debits, credits := 0, 0; debits < total; time.Sleep(time.Millisecond) {
		err := conn.QueryRow(ctx, "SELECT (SELECT coalesce(sum(amount), 0) FROM app.debits), coalesce(sum(amount), "+
			"0) FROM app.credits").
			Scan(&debits, &credits)
		if err != nil {
			return err
		}
		if debits != credits {
			return fmt.Errorf("a reader saw debits of %d and credits of %d", debits, credits)
		}
	}
	return nil
}

// Tables are created from a checkpoint's definitions, which DDL may have outdated before the first row that is sent.
func TestATableJoinsTheFilterBehindTheReplica(t *testing.T) {
	r := newRig(t)
	first, second := r.table("FIRST", synth.LogKey, id()), r.table("SECOND", synth.LogKey, id())
	r.Start()
	r.tables = "[APP.FIRST]"
	r.run()
	earlierState := t.TempDir()
	r.must(os.CopyFS(earlierState, os.DirFS(r.state)))
	second.AddColumn(text("NOTE"))
	r.insert(first, 1)
	r.run()
	r.state, r.tables = earlierState, "[APP.FIRST, APP.SECOND]"
	r.insert(second, 1, "a")
	r.run()
	r.pg.Want("SELECT * FROM app.first, app.second", "1|1|a")
}

func TestTheDictionaryIsOlderThanTheStart(t *testing.T) {
	r := newRig(t)
	kept, gone := r.table("BEFORE", synth.LogKey, id()), r.table("GONE", synth.LogKey, id())
	r.Start()
	kept.AddColumn(text("NOTE"))
	kept.Rename("AFTER")
	gone.Drop(true)
	r.table("IDLE", synth.LogKey, id())
	start := r.CurrentSCN()
	r.insert(kept, 1, "a")
	r.SwitchLog()
	cfg := r.config()
	cfg.Source.StartSCN = start
	r.must(capture.Run(t.Context(), cfg, r.env))
	r.pg.Want("SELECT * FROM app.after", "1|a")
	r.pg.Want("SELECT tablename FROM pg_tables WHERE schemaname = 'app' ORDER BY 1", "after", "idle")
}

// Under the new filter, the commit that the replica lacks has the number that an applied one had.
func TestTheFilterChangesWithinAnSCN(t *testing.T) {
	l := newLedger(newRig(t))
	other := l.table("OTHER", synth.LogAll, id())
	l.tables = "[APP.LEDGER]"
	l.run()
	earlierState := t.TempDir()
	l.must(os.CopyFS(earlierState, os.DirFS(l.state)))
	shared, n := false, 0
	for !shared {
		n++
		first, second := l.Session(), l.Session()
		l.count++
		first.Insert(other, n)
		second.Insert(l.entries, l.count)
		shared = first.Commit() == second.Commit()
		if n > 1000 {
			t.Fatal("no two commits share an SCN")
		}
	}
	l.run()
	l.state, l.tables = earlierState, "['APP.*']"
	l.run()
	l.await()
	l.pg.Want("SELECT max(id) FROM app.other", fmt.Sprint(n))
}

func TestAReplicaThatDoesNotFitTheStateIsRefused(t *testing.T) {
	l := newLedger(newRig(t))
	l.add(1)
	l.run()

	cfg := l.config()
	cfg.Targets[0].Name = "other"
	cfg.State.Path = l.freshState()
	wantError(t, capture.Run(t.Context(), cfg, l.env), `app.ledger in PostgreSQL belongs to the capture "SYNTH"`)

	l.pg.Exec("DROP TABLE app.ledger")
	l.add(1)
	l.wantStop("app.ledger in PostgreSQL held its rows, and is gone")
}

// A state folder that is begun anew at a later SCN goes back to the replica's, and skips nothing.
func TestALostStateFolderLosesNothing(t *testing.T) {
	l := newLedger(newRig(t))
	l.add(2)
	l.run()
	later := l.add(2)
	l.add(2)
	l.SwitchLog()
	l.newState()
	cfg := l.config()
	cfg.Source.StartSCN = later
	l.must(capture.Run(t.Context(), cfg, l.env))
	l.await()
}

func TestFaultsOfTheServerLoseNothingAndShowNoSecret(t *testing.T) {
	const password = "hunter2"
	l := newLedger(newRig(t))
	l.add(1)
	user, url := l.pg.NewUser(password)
	unused, err := net.Listen("tcp", "127.0.0.1:0")
	l.must(err)
	unused.Close()
	try := func(url string, parts ...string) {
		t.Helper()
		l.url = url
		err := l.try()
		wantError(t, err, parts...)
		if strings.Contains(err.Error()+l.log.String(), password) {
			t.Errorf("the password shows: %v\n%s", err, l.log.String())
		}
	}
	try(strings.Replace(url, password, password+"x", 1), "password authentication failed", "Check the user and the password")
	try(strings.Replace(url, "?", "_missing?", 1), "does not exist", "Create that database")
	try(fmt.Sprintf("postgres://u:%s@%s/db", password, unused.Addr()), "Check the host and the port")
	try(fmt.Sprintf("postgres://u:%s%%zz@%s/db", password, unused.Addr()), "the PostgreSQL URL is not valid")
	try(url, "permission denied for database", "It needs CREATE on the database")
	l.pg.Exec("CREATE SCHEMA app; CREATE SCHEMA redoflow AUTHORIZATION " + user)
	try(url, "GRANT USAGE, CREATE ON SCHEMA")
	l.pg.Exec("GRANT ALL ON SCHEMA app TO " + user)
	l.run()

	l.url = l.pg.URL
	l.add(1)
	l.pg.Exec(`CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE disk_full; END';
		CREATE TRIGGER full_disk BEFORE INSERT ON app.ledger EXECUTE FUNCTION refuse();
		ALTER TABLE app.ledger ENABLE ALWAYS TRIGGER full_disk`)
	l.wantStop("APP.LEDGER", "Make room on the PostgreSQL server's disk")
	l.pg.Exec("DROP TRIGGER full_disk ON app.ledger")
	l.run()
	l.await()
}

func TestAMalformedURLShowsNoPartOfItself(t *testing.T) {
	for _, url := range []string{
		"", "hunter2", "postgres://u:5432/hunter2@host/db", "postgres://u:a@hunter2@host/db", "postgres://u:1?hunter2@host/db",
		"host=h password='hunter2", "postgres://u:hunter2@host:port/db",
		"jdbc:postgresql://host/db?password=hunter2", "postgresql+psycopg2://u:hunter2@host/db?sslmode=disable",
	} {
		if _, err := postgres.ParseURL(url); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q gives %v", url, err)
		}
	}
	for _, url := range []string{"postgres://u:a%40b@h1,h2/db?application_name=a@b", "host=h password=a@b/c@d"} {
		if _, err := postgres.ParseURL(url); err != nil {
			t.Errorf("%q gives %v", url, err)
		}
	}
}
