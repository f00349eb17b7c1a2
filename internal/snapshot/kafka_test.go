package snapshot_test

import (
	"os"
	"path/filepath"
	"testing"

	"redoflow/internal/sink/kafka/kafkatest"
	"redoflow/internal/synth"
)

func TestAnOlderStateRepeatsNoCopiedRowInKafka(t *testing.T) {
	s := newSite(t, synth.Options{})
	cluster := kafkatest.StartFake(t)
	s.fill("ITEM", 2)
	parts, _ := s.fillPartitions(false, 2, 3)
	s.serve()
	copyAndStop := func(tables string) {
		s.settings = "tables: [" + tables + "]\ntargets:\n  - kafka: {brokers: " + cluster.Address + ", topic: out}\n"
		s.start()
		s.settle()
		s.haltCleanly()
	}
	copyAndStop("APP.ITEM")
	state, backup := filepath.Join(s.dir, "state"), t.TempDir()
	s.must(os.CopyFS(backup, os.DirFS(state)))
	copyAndStop("APP.*")
	s.must(os.RemoveAll(state))
	s.must(os.CopyFS(state, os.DirFS(backup)))
	copyAndStop("APP.*")

	s.wantTopicEqual(cluster, parts)
}

func TestANewRuleAfterAKillRepeatsNothingInKafka(t *testing.T) {
	s := newSite(t, synth.Options{})
	cluster := kafkatest.StartFake(t)
	item := s.fill("ITEM", 1)
	parts, _ := s.fillPartitions(false, 1, 1)
	s.serve()
	launch := func(tables string) {
		s.settings = "tables: [" + tables + "]\ntargets:\n  - kafka: {brokers: " + cluster.Address + ", topic: out}\n"
		s.start()
	}
	launch("APP.*")
	s.settle()
	hasGrown := cluster.Grown("out")
	s.do(func() {
		session := s.db.Session()
		session.Insert(parts, 7, "once")
		session.Commit()
	})
	s.await("the commit", hasGrown)
	s.kill()
	launch("APP.ITEM, APP.PARTS")
	s.settle()
	s.haltCleanly()
	s.wantTopicEqual(cluster, item, parts)
}

func (s *site) wantTopicEqual(cluster *kafkatest.Cluster, tables ...*synth.Table) {
	var lines []byte
	for _, record := range cluster.Read("out", 1) {
		lines = append(append(lines, record.Value...), '\n')
	}
	s.must(os.WriteFile(filepath.Join(s.dir, "topic"), lines, 0o600))
	s.wantEqual("topic", tables...)
}
