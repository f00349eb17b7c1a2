package file_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/sink/file"
	"redoflow/internal/sink/file/frames"
	"redoflow/internal/sink/sinktest"
	"redoflow/internal/target"
)

var firstStart = target.Saved{Begin: func(context.Context, target.StartPoint) (oracle.SCN, error) { return 0, nil }}

func TestLostStateBesideEarlierOutput(t *testing.T) {
	messages := append(sinktest.Transaction(message.Position{}, 2000, 900, 900), sinktest.Transaction(message.Position{}, 3000, 900, 900)...)
	for _, name := range []string{"out", "out%i", "out%s", "out%t", "out.zst", "out%i.gz"} {
		r := memRig(t, name)
		if kind := frames.KindOf(name); kind != "" {
			codec, err := frames.New(kind, 1)
			r.must(err)
			r.Codec = codec
		}
		r.must(r.run(messages))
		r.pipeline.Checkpoints = nil
		r.must(r.FS.Remove(r.Journal))
		checked, err := file.New(r.Options)
		r.must(err)
		for _, err := range []error{checked.CheckState(firstStart), r.run(messages)} {
			if err == nil || !strings.Contains(err.Error(), "set start-scn to 2999") {
				t.Errorf("%s: got %v", name, err)
			}
		}
	}
}

func TestWhatCountsAsEarlierOutput(t *testing.T) {
	for _, c := range []struct {
		content string
		binary  bool
		want    string
	}{
		{"a title\n", false, "<nil>"},
		{`{"note":"\"c_scn\":7,"}` + "\n", false, "<nil>"},
		{"\x08\x01", true, "is not empty"},
		{`{"source":{"commit_scn":"77"}}` + "\n", false, "up to SCN 77."},
		{`{"c_scn":5,"c_idx":1}{"c_scn":6,"c_idx":1,"lob":"` + strings.Repeat("x", 1<<20) + `"}`, false, "up to SCN 6."},
	} {
		r := memRig(t, "out")
		r.Binary = c.binary
		r.write("out", 0, c.content)
		if got := fmt.Sprint(r.run(nil)); !strings.Contains(got, c.want) {
			t.Errorf("%.40q: got %s, want %s", c.content, got, c.want)
		}
	}
}

func TestAnOlderStateBesideFilesThatAreNotNumbered(t *testing.T) {
	var messages []sinktest.Message
	for log := range uint32(3) {
		for _, m := range sinktest.Transaction(message.Position{}, oracle.SCN(1000*(log+1)), 900, 900, 900, 900, 900) {
			m.Sequence = log + 1
			messages = append(messages, m)
		}
	}
	for i, name := range []string{"out%s", "out%t", "out%s", "out%t"} {
		r := memRig(t, name)
		if r.Binary = i >= 2; r.Binary {
			messages = withoutPositions(messages)
		}
		r.must(r.run(messages[:len(messages)/3]))
		checkpoints, journal, older := slices.Clone(r.pipeline.Checkpoints), r.read("../state/journal"), r.names()
		r.must(r.run(messages))
		r.must(r.run(messages))
		r.pipeline.Checkpoints = checkpoints
		r.write("../state/journal", os.O_TRUNC, string(journal))
		r.refuses(messages, "the state is an older copy", true)
		for _, later := range r.names()[len(older):] {
			r.must(r.FS.Remove(filepath.Join(filepath.Dir(r.Output), later)))
		}
		r.must(r.run(messages))
		if got := r.read(r.names()...); string(got) != lines(messages) {
			t.Errorf("%s: the files have %d bytes, want %d", name, len(got), len(lines(messages)))
		}
	}
}

func TestOutputThatIsAheadOfAHandover(t *testing.T) {
	r := memRig(t, "out")
	r.write("out", 0, `{"c_scn":77,"c_idx":1}`+"\n"+`{"c_scn":60,"c_idx":1}`+"\n") // the last transaction began early
	check := func(handover oracle.SCN) error {
		r.HandoverSCN = handover
		s, err := file.New(r.Options)
		r.must(err)
		return s.CheckState(target.Saved{Started: true})
	}
	r.must(check(77))
	if err := check(70); !strings.Contains(fmt.Sprint(err), "set start-scn to 76") {
		t.Errorf("got %v", err)
	}
	r.write("../state/journal", 0, "reset\n")
	r.must(check(70))
}
