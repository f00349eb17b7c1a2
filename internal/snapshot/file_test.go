package snapshot_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"redoflow/internal/snapshot"
	"redoflow/internal/synth"
)

func TestAnOlderStateStopsBeforeAFileGetsCopiedRowsAgain(t *testing.T) {
	s := newSite(t, synth.Options{})
	s.fill("ITEM", 2)
	parts, _ := s.fillPartitions(false, 2, 3)
	s.serve()
	copyAndStop := func(tables string) {
		s.settings = "tables: [" + tables + "]\ntargets:\n  - file: DIR/out.jsonl\n"
		s.start()
		s.settle()
		s.haltCleanly()
	}
	copyAndStop("APP.ITEM")
	state, backup := filepath.Join(s.dir, "state"), t.TempDir()
	s.must(os.CopyFS(backup, os.DirFS(state)))
	copyAndStop("APP.*")
	written := s.output("out.jsonl")
	s.must(os.RemoveAll(state))
	s.must(os.CopyFS(state, os.DirFS(backup)))

	s.do(func() { s.fill("OTHER", 1) }) // so that the rows are read as of another SCN
	for range 2 {
		s.start()
		if err := s.result(); !strings.Contains(fmt.Sprint(err), "the state is an older copy") {
			t.Fatalf("got %v\n%s", err, s.log.tail())
		}
	}
	if !bytes.Equal(s.output("out.jsonl"), written) {
		t.Fatal("a refused run has changed the file")
	}

	journals, err := filepath.Glob(filepath.Join(state, "*-output.json"))
	s.must(err)
	s.must(os.WriteFile(journals[0], []byte("reset\n"), 0o600))
	s.start()
	s.request(snapshot.Request{Tables: []string{"APP.*"}, Truncate: true})
	s.settle()
	s.haltCleanly()
	s.wantEqual("out.jsonl", parts)
}
