package snapshot_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"redoflow/internal/capture"
	"redoflow/internal/change"
	"redoflow/internal/checkpoint"
	"redoflow/internal/preflight"
	"redoflow/internal/synth"
	"redoflow/internal/testenv"
)

// loseLog commits a change in a log that is then overwritten, and whose archive is moved out of sight. It
// returns the logs that have gone.
func (s *site) loseLog(keepsOlderLogs bool, change func(*synth.Session)) (lost []synth.Log) {
	s.do(func() {
		session := s.db.Session()
		change(session)
		session.Commit()
		first := len(s.db.Logs())
		s.db.SwitchLog()
		lost = slices.Clone(s.db.Logs())
		for range 4 {
			s.db.Heartbeat()
			s.db.SwitchLog()
		}
		if keepsOlderLogs {
			lost = lost[first:]
		}
		for _, log := range lost {
			s.must(os.Rename(log.Path, s.backupOf(log)))
		}
	})
	return lost
}

func (s *site) backupOf(log synth.Log) string { return filepath.Join(s.dir, filepath.Base(log.Path)) }

// deleteArchives has the database say that it has deleted some logs, after so many backups.
func (s *site) deleteArchives(backups int, logs []synth.Log) {
	for _, log := range logs {
		s.sim.Alter(s, fmt.Sprintf("UPDATE SYS.V_$ARCHIVED_LOG SET DELETED = 'YES', NAME = NULL, BACKUP_COUNT = %d "+
			"WHERE THREAD# = %d AND SEQUENCE# = %d", backups, log.Thread, log.Sequence))
	}
}

// newSiteWithLostLog returns a stopped capture whose next log, with a delete and an insert, is lost.
func newSiteWithLostLog(t *testing.T, keepsOlderLogs bool) (*site, *synth.Table, []synth.Log) {
	s := newSite(t, synth.Options{})
	item, session := s.fill("ITEM", 0), s.db.Session()
	gone := session.Insert(item, 1)
	session.Commit()
	s.serve()
	s.start()
	s.settle()
	s.must(s.halt())
	return s, item, s.loseLog(keepsOlderLogs, func(session *synth.Session) {
		session.Delete(gone)
		session.Insert(item, 2)
	})
}

// wantOutlook waits until the log and the run's status say what becomes of a missing log.
func (s *site) wantOutlook(part string) {
	s.Helper()
	s.await(part, func() bool {
		return strings.Contains(s.log.String(), part) && strings.Contains(s.metrics.Health(time.Now(), time.Hour).Detail, part)
	})
}

func (s *site) wantCheck(part string) {
	s.Helper()
	var findings string
	preflight.Check(s.Context(), s.config(), func(step preflight.Step) { findings += fmt.Sprintln(step.Findings) })
	s.wantText("the check", findings, part)
}

func TestALostLogIsHealedAfterTheWait(t *testing.T) {
	t.Parallel()
	for _, keepsOlderLogs := range []bool{false, true} {
		t.Run(fmt.Sprint("older logs are kept: ", keepsOlderLogs), func(t *testing.T) {
			s, item, _ := newSiteWithLostLog(t, keepsOlderLogs)
			s.settings += "snapshot: {lost-log-wait: 300ms}\n"
			s.start()
			s.settle()
			s.wantEqual("out.jsonl", item)
			s.wantGaps(change.GapHealed, change.GapLogs)
		})
	}
}

func TestALogThatCannotBeRestoredIsHealedAtOnce(t *testing.T) {
	s, item, lost := newSiteWithLostLog(t, false)
	s.deleteArchives(0, lost)
	s.wantCheck("the run goes past it at once")
	s.start()
	s.settle()
	s.wantEqual("out.jsonl", item)
	s.wantGaps(change.GapHealed, change.GapLogs)
}

func TestALostConnectionOnlyDelaysTheHealingOfALog(t *testing.T) {
	s, item, lost := newSiteWithLostLog(t, false)
	s.deleteArchives(0, lost)
	s.sim.Fail("AS OF TIMESTAMP SYSTIMESTAMP", 1089, 1)
	s.start()
	s.await("a first attempt", func() bool { return strings.Contains(s.log.String(), "waits for it again") })
	s.settle()
	s.wantEqual("out.jsonl", item)
}

func TestALogIsLostAfterAKillInMidCopy(t *testing.T) {
	s := newSite(t, synth.Options{})
	item, rows := s.fillPartitions(true, 2, 100)
	s.serve()
	s.settings += "snapshot: {rows-per-second: 300}\n"
	s.start()
	s.await("rows that no checkpoint knows of", func() bool { return strings.Contains(string(s.output("out.jsonl")), `"op":"commit"`) })
	s.kill()
	before := s.output("out.jsonl")
	s.deleteArchives(0, s.loseLog(false, func(session *synth.Session) {
		for _, row := range rows[:20] {
			session.Delete(row)
		}
	}))
	s.start()
	s.settle()
	s.wantEqual("out.jsonl", item)
	if !bytes.HasPrefix(s.output("out.jsonl"), before) {
		t.Error("what the killed run had written has changed")
	}
}

func TestATableThatGoesInALostLogIsAnOpenGap(t *testing.T) {
	t.Parallel()
	for name, goOn := range map[string]func(*site){
		"skipped by the user": func(s *site) {
			_, err := capture.Skip(s.Context(), s.config(), capture.SkipOptions{}, capture.Env{})
			s.must(err)
		},
		"accepted": func(s *site) { s.settings += "accept-gaps: [rows-not-logged]\n" },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, synth.Options{})
			dropped, renamed, replaced := s.fill("DROPPED", 2), s.fill("OLD", 2), s.fill("REPLACED", 2)
			s.serve()
			s.start()
			s.settle()
			s.must(s.halt())
			s.deleteArchives(0, s.loseLog(false, func(*synth.Session) {
				dropped.Drop(true)
				renamed.Rename("NEW")
				replaced.Drop(true)
				replaced = s.fill("REPLACED", 1)
			}))
			s.start()
			s.wantStop("dropped or renamed meanwhile: APP.DROPPED, APP.OLD\n", "'redoflow skip'")
			goOn(s)
			s.start()
			s.settle()
			s.wantEqual("out.jsonl", renamed, replaced)
			var gaps []string
			for _, gap := range s.newest().Gaps {
				gaps = append(gaps, fmt.Sprint(gap.Scope(), " ", gap.State))
			}
			if want := []string{"any table healed", "APP.DROPPED open", "APP.OLD open"}; !slices.Equal(gaps, want) {
				t.Errorf("the gaps are %q, want %q", gaps, want)
			}
		})
	}
}

func TestTheFirstLogOfAnAddedThreadIsLost(t *testing.T) {
	s := newSite(t, synth.Options{Threads: 2})
	item := s.fill("ITEM", 3)
	s.serve()
	s.start()
	s.settle()
	s.must(s.halt())
	state, err := checkpoint.Open(s.folder(), 0, slog.New(slog.DiscardHandler))
	s.must(err)
	alone := s.newest()
	alone.ID, alone.Threads, alone.NeededAfter = state.NewID(), alone.Threads[:1], alone.Step.SCN
	s.must(errors.Join(state.Save(alone), state.Close()))
	lost := s.loseLog(false, func(*synth.Session) {
		session := s.db.SessionOn(2)
		session.Insert(item, 100)
		session.Commit()
	})
	for _, log := range lost {
		if log.Thread == 1 {
			s.must(os.Rename(s.backupOf(log), log.Path))
		} else {
			s.deleteArchives(0, []synth.Log{log})
		}
	}
	s.wantCheck("of thread 2 without a backup, so the run goes past it at once")
	s.start()
	s.settle()
	s.wantEqual("out.jsonl", item)
	s.wantGaps(change.GapHealed, change.GapLogs)
}

func TestALogThatIsRestoredInTimeLosesNothing(t *testing.T) {
	t.Parallel()
	const shortWait, waits, countsDown = "snapshot: {lost-log-wait: 100ms}\n", "does not go past it by itself: ", "unless it is restored by"
	for name, c := range map[string]struct {
		spoil   func(s *site, lost []synth.Log)
		outlook string
	}{
		"removed behind the database's back": {func(*site, []synth.Log) {}, countsDown},
		"deleted after a backup":             {func(s *site, lost []synth.Log) { s.deleteArchives(1, lost) }, countsDown},
		"deleted with a wait that is given": {func(s *site, lost []synth.Log) {
			s.deleteArchives(0, lost)
			s.settings += "snapshot: {lost-log-wait: 1h}\n"
		}, countsDown},
		"deleted and sent to a standby": {func(s *site, lost []synth.Log) {
			s.deleteArchives(0, lost)
			s.sim.Alter(s, "INSERT INTO SYS.V_$ARCHIVED_LOG SELECT RESETLOGS_ID, THREAD#, SEQUENCE#, FIRST_CHANGE#, NEXT_CHANGE#, "+
				"'standby', 2, 'YES', 'NO', 0 FROM SYS.V_$ARCHIVED_LOG")
		}, countsDown},
		"not archived yet": {func(s *site, lost []synth.Log) {
			s.sim.Alter(s, fmt.Sprint("DELETE FROM SYS.V_$ARCHIVED_LOG WHERE SEQUENCE# = ", lost[0].Sequence))
			s.settings += shortWait
		}, waits + "the database has not archived it yet"},
		"in a destination that is not mounted": {func(s *site, lost []synth.Log) {
			s.sim.Alter(s, fmt.Sprintf("UPDATE SYS.V_$ARCHIVED_LOG SET NAME = '%s/unmounted/1.arc' WHERE SEQUENCE# = %d", s.dir, lost[0].Sequence))
			s.settings += shortWait
		}, waits + "no later archive"},
		"in a folder of the user's that is not mounted": {func(s *site, _ []synth.Log) {
			s.source = ", archive-path: DIR/unmounted"
			s.settings += shortWait
		}, "cannot be searched"},
		"behind a name that cannot be opened": {func(s *site, lost []synth.Log) {
			s.must(os.Symlink(lost[0].Path, lost[0].Path))
			s.settings += shortWait
		}, "cannot be looked at"},
		"while the database does not answer": {func(s *site, _ []synth.Log) {
			s.sim.Fail("BACKUP_COUNT", 1089, 1<<30)
			s.settings += shortWait
		}, waits + "the database cannot be asked"},
		"with a target that takes no truncation": {func(s *site, lost []synth.Log) {
			s.deleteArchives(0, lost)
			s.settings = noTruncations
		}, waits + "target file is not sent a TRUNCATE"},
	} {
		if !testenv.Long() && !strings.Contains(name, "backup") {
			continue
		}
		t.Run(name, func(t *testing.T) {
			s, item, lost := newSiteWithLostLog(t, true)
			c.spoil(s, lost)
			s.start()
			s.wantOutlook(c.outlook)
			s.must(os.Rename(s.backupOf(lost[0]), lost[0].Path))
			s.settle()
			s.wantCopied(s.wantEqual("out.jsonl", item), "ITEM", 1, 0)
			s.wantGaps("")
		})
	}
}

func TestAWrongPathMappingIsNoLostLog(t *testing.T) {
	s, _, lost := newSiteWithLostLog(t, true)
	s.must(os.Rename(s.backupOf(lost[0]), lost[0].Path))
	s.source = fmt.Sprintf(", path-mapping: [{from: %q, to: DIR/elsewhere}]", filepath.Join(s.db.Options().Dir, "recovery"))
	s.settings += "snapshot: {lost-log-wait: 100ms}\n"
	s.start()
	s.wantOutlook("path-mapping may be wrong")
	s.wantGaps("")
}

func TestALostLogStopsARunThatCannotOrMustNotHealIt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ settings, message string }{
		"healing is off":  {"snapshot: {heal: false}\n" + oneTarget, "the oldest log found"},
		"an endless wait": {"snapshot: {lost-log-wait: forever}\n" + oneTarget, "the oldest log found"},
		"no truncations":  {noTruncations, "is not sent a TRUNCATE"},
		"a missing grant": {oneTarget, "GRANT SELECT, FLASHBACK ON APP.ITEM"},
	} {
		t.Run(name, func(t *testing.T) {
			s, _, lost := newSiteWithLostLog(t, false)
			s.deleteArchives(0, lost)
			s.sim.Deny("APP.ITEM", true)
			s.settings = c.settings
			s.start()
			s.wantStop(c.message)
			if newest := s.newest(); newest.Skipped != 0 || len(newest.Gaps) > 0 {
				t.Errorf("the position has moved: %+v", newest)
			}
		})
	}
}

// newSiteWithLostBegin returns a stopped capture, and a session whose transaction began in a log that is lost.
func newSiteWithLostBegin(t *testing.T, keepsOlderLogs bool) (*site, *synth.Table, *synth.Session) {
	s := newSite(t, synth.Options{})
	item := s.fill("ITEM", 3)
	s.serve()
	s.start()
	s.settle()
	s.must(s.halt())
	open := s.db.Session()
	s.loseLog(keepsOlderLogs, func(session *synth.Session) {
		open.Insert(item, 100)
		session.Insert(item, 101)
	})
	return s, item, open
}

func TestATransactionThatBeganInALostLogIsHealedWhenItCommits(t *testing.T) {
	t.Parallel()
	for _, keepsOlderLogs := range []bool{false, true} {
		t.Run(fmt.Sprint("older logs are kept: ", keepsOlderLogs), func(t *testing.T) {
			s, item, open := newSiteWithLostBegin(t, keepsOlderLogs)
			s.settings += "snapshot: {lost-log-wait: 300ms}\n"
			s.start()
			s.settle()
			s.do(func() {
				open.Insert(item, 102)
				open.Commit()
			})
			s.settle()
			s.wantEqual("out.jsonl", item)
			s.wantGaps(change.GapHealed, change.GapLogs, change.GapIncomplete)
		})
	}
}

func TestWithoutHealingSuchATransactionStopsTheRunAfterASkip(t *testing.T) {
	s, _, open := newSiteWithLostBegin(t, false)
	s.settings += "snapshot: {heal: false}\n"
	_, err := capture.Skip(t.Context(), s.config(), capture.SkipOptions{}, capture.Env{})
	s.must(err)
	s.start()
	s.do(func() { open.Commit() })
	s.wantStop("began before the oldest log", "one entry with the SCN of that load")
	s.settings += fmt.Sprintf("accept-gaps: [{kind: incomplete-transaction, through-scn: %v}]\n", s.currentSCN())
	s.start()
	s.settle()
	s.wantGaps("", change.GapLogs, change.GapIncomplete)
}
