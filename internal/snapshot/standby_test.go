package snapshot_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"redoflow/dev/oraclesim"
	"redoflow/internal/change"
	"redoflow/internal/oracle"
	"redoflow/internal/synth"
)

func (s *site) currentSCN() (scn oracle.SCN) {
	s.sim.Do(func() { scn = s.db.CurrentSCN() })
	return scn
}

func (s *site) serveStandby(settings string) *oraclesim.Database {
	standby := oraclesim.StartTest(s, oraclesim.Options{Model: s.db, Beside: s.sim})
	standby.ApplyUpTo(s.currentSCN())
	s.settings = fmt.Sprintf("snapshot: {server: %q%s}\n%s", standby.Server(), settings, oneTarget)
	return standby
}

func TestAStandbyThatLagsServesTheCopy(t *testing.T) {
	s := newSite(t, synth.Options{})
	h := newContainerHistory(s, 1)
	s.serve()
	standby := s.serveStandby(", rows-per-second: 600")
	s.start()
	scns := slices.Repeat([]oracle.SCN{s.currentSCN()}, 3)
	s.await("the copy", func() bool {
		s.do(func() {
			for range 4 {
				h.dml(h.sessions[h.random.IntN(len(h.sessions))], h.tables[h.random.IntN(len(h.tables))])
			}
		})
		scns = append(scns[1:], s.currentSCN())
		standby.ApplyUpTo(scns[0])
		return s.metrics.RowsCopied.Load() > 0 && s.metrics.Copying.Load() == nil
	})
	s.do(h.commitAll)
	s.settle()
	s.wantEqual("out.jsonl", h.tables[0].Table, h.tables[1].Table, h.tables[2].Table)
	if i := slices.IndexFunc(s.sim.Statements(), func(text string) bool { return strings.Contains(text, "APP.T_") }); i >= 0 {
		t.Errorf("the primary was queried: %s", s.sim.Statements()[i])
	}
}

func TestAGapIsNotReadBeforeTheStandbyHasItsCommit(t *testing.T) {
	s := newSite(t, synth.Options{})
	item := s.fill("ITEM", 5)
	s.serve()
	standby := s.serveStandby("")
	standby.ApplyUpTo(oracle.NoSCN)
	s.start()
	s.settle()
	standby.ApplyUpTo(s.currentSCN())
	s.do(func() {
		session := s.db.Session()
		session.Inject(synth.UnknownOperation)
		session.Insert(item, 100)
		session.Commit()
	})
	s.await("the healing to begin", func() bool { return strings.Contains(s.log.String(), "to be healed") })
	calls := standby.Calls()
	s.await("the standby to be asked a few times", func() bool {
		return standby.Calls() > calls+25 || s.metrics.RowsCopied.Load() > 5
	})
	standby.ApplyUpTo(oracle.NoSCN)
	s.settle()
	s.wantEqual("out.jsonl", item)
	s.wantGaps(change.GapHealed, change.GapUndecodable)
}
