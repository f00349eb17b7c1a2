package e2e

import (
	"bytes"
	"strings"
	"testing"

	"redoflow/internal/synth"
)

func TestDDLStopsARunWhoseDictionaryCannotFollowIt(t *testing.T) {
	for name, c := range map[string]struct {
		ddl   func(*shop)
		stops bool
	}{
		"a dropped column":      {func(db *shop) { db.item.DropColumn("NAME") }, true},
		"a renamed table":       {func(db *shop) { db.item.Rename("ARTICLE") }, true},
		"a new table":           {func(db *shop) { db.CreateTable(synth.TableSpec{Name: "NEW", Columns: db.item.Columns()}) }, true},
		"an uncaptured table's": {func(db *shop) { db.scratch.DropColumn("NAME") }, false},
	} {
		t.Run(name, func(t *testing.T) {
			db := newShop(t, synth.Options{})
			db.hour()
			c.ddl(db)
			s := db.site(t)
			s.rewrite(s.Checkpoint, func(dictionary []byte) []byte {
				return bytes.ReplaceAll(dictionary, []byte(`$"`), []byte(`$_NOT"`)) // the SYS tables are found by name
			})
			code, log := s.command("run")
			if stopped := strings.Contains(log, "creates or alters a table"); stopped != c.stops || (code != 0) != c.stops {
				t.Errorf("exit code %d:\n%s", code, log)
			}
			if sent := commitsIn(s.output()); sent != 1 {
				t.Errorf("%d commits were sent", sent)
			}
		})
	}
}
