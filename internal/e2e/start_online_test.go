//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"redoflow/internal/synth"
	"redoflow/internal/testenv"
)

func (o *online) output() string {
	text, _ := os.ReadFile(o.run.Output) // it may not exist yet
	return string(text)
}

// wantRows checks which of the rows so far have been captured.
func (o *online) wantRows(want string) {
	o.Helper()
	var got []int
	for row := 1; row <= o.rows; row++ {
		for range strings.Count(o.output(), fmt.Sprintf("row %d.", row)) {
			got = append(got, row)
		}
	}
	if fmt.Sprint(got) != want {
		o.Errorf("got the rows %v, want %s", got, want)
	}
}

func TestOnlineReaderStartsInThePast(t *testing.T) {
	t.Parallel()
	testenv.SkipIfShort(t)
	for _, key := range []string{"start-seq", "start-time"} {
		t.Run(key, func(t *testing.T) {
			o := newOnline(t, "", "files")
			o.insert(2)
			var start any
			o.sim.Do(func() {
				for second := o.model.Clock(); o.model.Clock().Equal(second); { // the clock moves with the redo
					o.model.Heartbeat()
				}
				o.model.SwitchLog()
				start = map[string]any{"start-seq": synth.FirstSequence + 2, "start-time": o.model.Clock().Format(time.DateTime)}[key]
			})
			captured := o.insert(3)
			text, err := os.ReadFile(o.run.Config)
			o.must(err)
			setting := fmt.Sprintf(`"type": "online", %q: %#v`, key, start)
			o.must(os.WriteFile(o.run.Config, []byte(strings.Replace(string(text), `"type": "online"`, setting, 1)), 0o600))
			startWatched(t, o.run.Config).await("the rows", captured)
			o.wantRows("[3 4 5]")
		})
	}
}

func TestOnlineReaderSkipsWithTheDatabasesDictionary(t *testing.T) {
	testenv.SkipIfShort(t)
	o := newOnline(t, "", "files")
	w := startWatched(t, o.run.Config)
	w.awaitLog(1, "capturing")
	w.await("the first row", o.insert(1))
	w.stop()
	o.insert(6)
	o.sim.Do(func() {
		o.table.RenameColumn("NAME", "TITLE")
		o.model.Heartbeat()
		o.must(os.Remove(o.model.Logs()[0].Path))
	})
	o.command(1, "check", "-f", o.run.Config)
	if report := o.command(0, "skip", "-f", o.run.Config); !strings.Contains(report, fmt.Sprint("sequence ", synth.FirstSequence)) {
		t.Error(report)
	}
	startWatched(t, o.run.Config).await("a row after the gap", o.insert(1))
	if o.wantRows("[1 8]"); !strings.Contains(o.output(), `"TITLE":"row 8."`) {
		t.Error(o.output())
	}
}
