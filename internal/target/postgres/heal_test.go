package postgres_test

import (
	"testing"

	"redoflow/internal/synth"
)

func TestDDLThatChangesRowsIsHealedInTheReplica(t *testing.T) {
	l := newLive(t)
	keyed := l.CreateTable(synth.TableSpec{Name: "KEYED", Logging: synth.LogKey, Partitions: 2, Columns: []synth.Column{id()}})
	keyless := l.CreateTable(synth.TableSpec{Name: "KEYLESS", Logging: synth.LogAll, Partitions: 2, Columns: []synth.Column{text("V")}})
	for id, v := range []string{"kept", "dropped", "kept", "dropped"} {
		l.insert(keyed, id)
		l.insert(keyless, v)
	}
	l.serve()
	l.keepRunning()
	l.await("SELECT (SELECT count(*) FROM app.keyed), count(*) FROM app.keyless", "4|4")
	l.do(func() {
		keyed.DropPartition()
		keyless.DropPartition()
		l.insert(keyed, 1) // the replica still has a row with this key
		l.insert(keyless, "new")
	})
	l.await("TABLE app.keyed ORDER BY id", "0", "1", "2")
	l.await("TABLE app.keyless ORDER BY v", "kept", "kept", "new")

	l.do(func() {
		keyed.AddIdentity("SERIAL")
		keyless.AddIdentity("SERIAL")
		spec := synth.TableSpec{Name: "CREATED", Logging: synth.LogKey, Columns: []synth.Column{id()}}
		l.CreateTableUnreadable(spec, true, []any{7}, []any{8})
	})
	l.await("SELECT serial::int FROM app.keyed ORDER BY 1", "1", "2", "3")
	l.await("SELECT serial::int FROM app.keyless ORDER BY 1", "1", "2", "3")
	l.await("TABLE app.created ORDER BY id", "7", "8")
}
