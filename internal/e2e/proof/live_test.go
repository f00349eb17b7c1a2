package proof

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"redoflow/dev/oraclesim/miner"
	"redoflow/internal/oracle"
	"redoflow/internal/synth"
	"redoflow/internal/testenv"
	"redoflow/internal/verify"
)

// shop is a site with LogMiner, and a history of commits between two SCNs.
type shop struct {
	*site
	orders, other *synth.Table
	from, to      oracle.SCN
}

const (
	secretCard = "4111-SECRET"
	shopRows   = 9 // that commit in the range
)

var orderColumns = []synth.Column{
	{Name: "ID", Type: synth.Number, Key: true}, {Name: "CARD", Type: synth.Varchar2},
	{Name: "AMOUNT", Type: synth.Number},
	{Name: "AT", Type: synth.Date}, {Name: "SENT", Type: synth.TimestampTZ}, {Name: "NOTE", Type: synth.CLOB},
}

func newShop(t *testing.T, database synth.Options, edit func([]miner.Row) []miner.Row, edits synth.Edits) *shop {
	model := newModel(t, database)
	s := &shop{orders: model.CreateTable(synth.TableSpec{Name: "ORDERS", Logging: synth.LogAll, Columns: orderColumns})}
	s.other = model.CreateTable(synth.TableSpec{Name: "OTHER", Columns: orderColumns[:1]})
	all := synth.Edits{"source.filter.table.table": "ORDERS"}
	for key, value := range edits {
		all[key] = value
	}
	s.site = newSite(t, model, all)
	must(0, miner.Serve(s.sim, model, miner.Options{Edit: edit}))
	s.sim.Do(s.trade)
	return s
}

// trade writes commits before, in and after the range, and transactions across both of its ends.
func (s *shop) trade() {
	db := s.model
	at := time.Date(1987, 6, 5, 4, 3, 2, 1000, time.FixedZone("", 5*3600+1800))
	order := func(in *synth.Session, id int, note any) *synth.Row {
		return in.Insert(s.orders, id, fmt.Sprint(secretCard, id), "-0.05", at, at, note)
	}
	early, late, a, b := db.Session(), db.Session(), db.Session(), db.Session()
	order(early, 1, nil)
	db.SwitchLog()
	old := order(a, 2, nil)
	a.Commit()
	db.SwitchLog()
	s.from = db.CurrentSCN() + 1

	order(early, 3, "it's \"quoted\",\r\nand has lines "+secretCard)
	order(late, 4, nil)
	long := order(a, 5, strings.Repeat("longer than one row of the view é ", 400))
	a.Commit()
	db.SwitchLog()
	b.Update(old, synth.Set{"AMOUNT": "1200.5"})
	b.Update(old, synth.Set{"CARD": secretCard + "-new"})
	b.Insert(s.other, 1)
	mark := b.Savepoint()
	order(b, 6, nil)
	b.RollbackTo(mark)
	b.Update(long, synth.Set{"NOTE": "short " + secretCard})
	b.Delete(order(b, 7, nil))
	b.Commit()
	early.Commit()
	a.Delete(old)
	a.Commit()
	s.to = db.CurrentSCN()

	late.Commit()
	db.Flush()
	db.Heartbeat()
}

func (s *shop) verify(args ...string) outcome {
	s.t.Helper()
	return s.command(s.t.Context(), append([]string{"verify", "--live", "--from", s.from.String()}, args...)...)
}

func (s *shop) verifyRange(args ...string) outcome {
	s.t.Helper()
	return s.verify(append(args, "--to", s.to.String())...)
}

func (o outcome) wantEqual(changes int) {
	o.t.Helper()
	var report verify.Report
	must(0, json.Unmarshal([]byte(o.want(0).stdout), &report))
	if report.Verdict != verify.Equal || report.Left.Changes != changes || report.Right.Changes != changes ||
		report.Values.Unchecked > 0 {
		o.t.Errorf("want %d equal changes, and all their values checked\n%s", changes, o.stdout)
	}
}

var nonCDB = synth.Options{NonCDB: true}

func TestLiveIsEqualInEachKindOfDatabase(t *testing.T) {
	testenv.SkipIfShort(t)
	t.Run("11.2", func(t *testing.T) {
		newShop(t, synth.Options{Release: synth.Release11_2}, nil, nil).verifyRange("--json").wantEqual(shopRows)
	})
	t.Run("RAC, from the root", func(t *testing.T) {
		s := newShop(t, synth.Options{Threads: 2}, nil, nil)
		s.verifyRange("--json", "--logminer-user", miner.RootUser).wantEqual(shopRows)
		s.sim.Fail("ADD_LOGFILE", 6550, 1)
		s.verifyRange("--logminer-user", miner.RootUser).want(2, "GRANT LOGMINING TO C##MINER CONTAINER = ALL;")
	})
	t.Run("in a pluggable database", func(t *testing.T) {
		s := newShop(t, synth.Options{Release: synth.Release23}, nil, nil)
		s.verifyRange().want(2, "ALTER SYSTEM ARCHIVE LOG CURRENT")
		s.verify("--json").want(0, "the range ends where the archived logs do").wantEqual(1)
		s.sim.Do(s.model.SwitchLog)
		s.verifyRange("--json").wantEqual(shopRows)
	})
}

func TestLiveOnlyReads(t *testing.T) {
	s := newShop(t, nonCDB, nil, synth.Edits{"source.reader.redo-copy-path": "copies"})
	t.Chdir(s.run.Dir)
	s.verifyRange().want(0, fmt.Sprintf("LogMiner, SCN %v to %v", s.from, s.to))
	reading := regexp.MustCompile(`^(SELECT |ALTER SESSION SET |BEGIN SYS\.DBMS_LOGMNR\.)`)
	for _, statement := range s.sim.Statements() {
		if !reading.MatchString(statement) {
			t.Errorf("sent %s", statement)
		}
	}
}

func TestLiveEndsNowOnAnIdleDatabase(t *testing.T) {
	t.Parallel()
	newShop(t, nonCDB, nil, nil).verify("--json", "--wait", "2s").wantEqual(shopRows + 1)
}

func TestLiveTakesTimes(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	s := newShop(t, synth.Options{NonCDB: true, Now: func() time.Time { return now }}, nil, nil)
	for id, pause := range []time.Duration{time.Hour, 20 * time.Minute, 5 * time.Minute, 3 * time.Minute} {
		s.sim.Do(func() { now = now.Add(pause) })
		s.sim.Do(func() {
			session := s.model.Session()
			session.Insert(s.orders, 100+id)
			session.Commit()
			s.model.CurrentSCN()
			s.model.Flush()
		})
	}
	s.sim.Do(func() { now = now.Add(2 * time.Minute) })
	// The commits are at 13:00, 13:20, 13:25 and 13:28, and now it is 13:30.
	s.command(t.Context(), "verify", "--live", "--json", "--to", "2m").wantEqual(2)
	s.command(t.Context(), "verify", "--live", "--json", "--from", "2026-03-01 13:00:00", "--to", "2026-03-01 13:20:00").
		wantEqual(1)
	s.command(t.Context(), "verify", "--live", "--from", "2020-01-01 00:00:00").want(2, "--from", "Give an SCN instead")
}

func editing(old, with string) func([]miner.Row) []miner.Row {
	return func(rows []miner.Row) []miner.Row {
		for i := range rows {
			rows[i].SQL = strings.ReplaceAll(rows[i].SQL, old, with)
		}
		return rows
	}
}

func TestLiveFindsDifferences(t *testing.T) {
	testenv.SkipIfShort(t)
	isDelete := func(r miner.Row) bool { return r.Operation == "DELETE" }
	for piece, edit := range map[string]func([]miner.Row) []miner.Row{
		"APP.ORDERS.AMOUNT: the values differ": editing("1200.5", "1200.51"),
		"APP.ORDERS.AT":                        editing("TO_DATE(' 1987", "TO_DATE(' 2087"),
		"APP.ORDERS.NOTE":                      editing("\r\n", "\n"),
		"only on the right": func(rows []miner.Row) []miner.Row {
			return slices.DeleteFunc(rows,
				isDelete)
		},
		"only on the left": func(rows []miner.Row) []miner.Row {
			lost := rows[slices.IndexFunc(rows, isDelete)]
			lost.XID.Slot += 100
			return append(rows, lost)
		},
	} {
		newShop(t, nonCDB, edit, nil).verifyRange().want(1, piece)
	}
}

func TestLiveNeitherShowsNorCountsHiddenColumns(t *testing.T) {
	testenv.SkipIfShort(t)
	hiding := synth.Edits{"source.filter.table.mask-columns": []string{"CARD"},
		"source.filter.table.drop-columns": []string{"NOTE"}}
	newShop(t, nonCDB, nil, hiding).verifyRange().want(0).lacks("SECRET")
	newShop(t, nonCDB, editing("1200.5", "7"), hiding).verifyRange("--json").want(1, "AMOUNT").lacks("SECRET")
	// LogMiner's catalog is newer than the redo, or a statement is cut.
	for _, edit := range []func([]miner.Row) []miner.Row{editing(`"CARD"`, `"COL 2"`), editing(`"CARD" =`, `"CARD" ~`)} {
		newShop(t, nonCDB, edit, hiding).verifyRange().lacks("SECRET")
	}
}

func TestLiveIgnoresConditions(t *testing.T) {
	testenv.SkipIfShort(t)
	newShop(t, nonCDB, nil, synth.Edits{"source.filter.table.condition": "[op] != 'd'"}).verifyRange("--json").
		wantEqual(shopRows)
}

func TestLiveCannotTell(t *testing.T) {
	testenv.SkipIfShort(t)
	s := newShop(t, nonCDB, nil, nil)
	s.verify("--to", s.from.String()).want(2, "no change to a captured table commits in this range")
	s.verify("--to", (s.from-5).String()).want(2, "the range is empty")
	s.verify("--to", (s.to+1e6).String()).want(2, "has not reached")

	for statement, code := range map[string]int{"ADD_LOGFILE": 6550, "V_$LOGMNR_CONTENTS": 1031} {
		s.sim.Fail(statement, code, 1)
		s.verifyRange("--json").want(2, `"cannot-tell"`,
			"GRANT LOGMINING TO REDOFLOW; GRANT EXECUTE ON SYS.DBMS_LOGMNR TO REDOFLOW;")
	}
	s.sim.Fail("V_$LOGMNR_CONTENTS", 310, 1)
	s.verifyRange().want(2, "Run the command again")

	// LogMiner sees no more of a NOLOGGING load than the capture does.
	s.sim.Do(func() {
		session := s.model.Session()
		session.InsertUnlogged(s.orders, 3)
		session.Commit()
		s.to = s.model.CurrentSCN()
		s.model.Flush()
		s.model.Heartbeat()
	})
	s.verifyRange().want(2, "the capture has a gap")

	missing := func(rows []miner.Row) []miner.Row { return append(rows, miner.Row{Operation: "MISSING_SCN"}) }
	newShop(t, nonCDB, missing, nil).verifyRange().want(2, "MISSING_SCN")
}

func TestLiveDoubtsATableThatLogMinerNoLongerKnows(t *testing.T) {
	testenv.SkipIfShort(t)
	s := newShop(t, nonCDB, func([]miner.Row) []miner.Row { return nil }, synth.Edits{"source.filter.table.table": ".*"})
	s.verifyRange().want(1)
	s.sim.Do(func() {
		s.orders.Drop(true)
		s.other.Rename("RENAMED")
		s.to = s.model.CurrentSCN()
		s.model.Flush()
		s.model.Heartbeat()
	})
	s.verifyRange().want(2, "APP.ORDERS was renamed or dropped", "APP.RENAMED was renamed or dropped")
}

func TestLiveNamesALogThatIsGone(t *testing.T) {
	s := newShop(t, nonCDB, nil, nil)
	s.sim.Do(func() {
		for range 3 {
			s.model.SwitchLog()
		}
	})
	// The file is still in its folder, where only the capture looks.
	s.sim.Alter(t, fmt.Sprintf("UPDATE SYS.V_$ARCHIVED_LOG SET DELETED = 'YES' WHERE SEQUENCE# = %d",
		synth.FirstSequence+2))
	s.verifyRange().want(2, fmt.Sprintf("sequence %d: the database lists no file", synth.FirstSequence+2))
}

func TestLiveSendsAnOldPluggableDatabaseToTheRoot(t *testing.T) {
	s := newShop(t, synth.Options{Release: synth.Release12_2}, nil, nil)
	s.sim.Do(s.model.SwitchLog)
	s.sim.Fail("START_LOGMNR", 65040, 1)
	s.verifyRange().want(2, "--logminer-server")
}

func TestLiveRefusesFlagsThatCannotWork(t *testing.T) {
	for piece, args := range map[string][]string{
		"no redoflow.yaml": {"--live"},
		"takes no inputs":  {"--live", "-f", "c.json", "a.csv"},
		"needs --live":     {"a.csv", "b.jsonl", "--from", "5m"},
		"is not an SCN":    {"--live", "-f", "c.json", "--from", "yesterday"},
		"describes an inp": {"--live", "-f", "c.json", "--schema", "d.json"},
	} {
		redoflow(t.Context(), t, append([]string{"verify"}, args...)...).want(2, piece)
	}
}
