package file_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"redoflow/internal/message"
	"redoflow/internal/sink"
	"redoflow/internal/sink/file"
	"redoflow/internal/sink/sinktest"
	"redoflow/internal/target"
	"redoflow/internal/vfs"
)

var stream = sinktest.Stream(7, 30)

func TestConsumerRemovesFinishedFiles(t *testing.T) {
	for _, pattern := range []string{"o%i", "o%t", "o%s"} {
		r := memRig(t, pattern)
		r.kill(stream, len(stream)-5)
		names := r.names()
		if len(names) < 3 {
			t.Fatalf("%s: only %v", pattern, names)
		}
		taken := r.read(names[:len(names)-1]...)
		for _, name := range names[:len(names)-1] {
			r.must(r.FS.Remove(r.path(name)))
		}
		r.logged.Reset()
		r.must(r.run(stream))
		if got := append(taken, r.read(r.names()...)...); string(got) != lines(stream) {
			t.Errorf("%s: got %s", pattern, got)
		}
	}
}

func TestSettingsChangedDuringARunRepeatNothing(t *testing.T) {
	r := memRig(t, "o%i")
	s, err := file.New(r.Options)
	r.must(err)
	reloaded := target.Numbering{Digest: "reloaded", Spelling: "bare"}
	r.pipeline.Messages, r.pipeline.Terminator = stream, "\n"
	r.pipeline.MarkEvery, r.pipeline.KillAfter = 0, len(stream)-5
	renumber := func() { r.must(s.Renumber(reloaded, 0, message.Position{})) }
	if err := r.pipeline.Run(t.Context(), &meddler{Sink: s, act: renumber}); !errors.Is(err, sinktest.ErrKilled) {
		t.Fatalf("got %v", err)
	}
	r.pipeline.KillAfter, r.pipeline.Numbering = 0, reloaded
	r.must(r.run(stream))
	r.expect(r.read(r.names()...), lines(stream), "")
}

func TestFileChangedBetweenRuns(t *testing.T) {
	first := sinktest.Stream(7, 10)
	rest := lines(stream[len(first):])
	for name, c := range map[string]struct {
		change        func(*rig)
		want, warning string
	}{
		"removed":   {func(r *rig) { r.must(r.FS.Remove(r.Output)) }, rest, "is gone"},
		"truncated": {func(r *rig) { r.write("o", os.O_TRUNC, "") }, rest, "truncated"},
		"added to":  {func(r *rig) { r.write("o", os.O_APPEND, "note\n") }, lines(first) + "note\n" + rest, "edited"},
		"replaced":  {func(r *rig) { r.write("o", os.O_TRUNC, "x"+lines(first)) }, "x" + lines(first) + rest, "another program"},
		"unended":   {func(r *rig) { r.write("o", os.O_TRUNC, "x"+lines(first)+"x") }, "x" + lines(first) + "x\n" + rest, "unfinished line"},
		"renamed":   {func(r *rig) { r.Output += "2" }, lines(first) + rest, "new name"},
	} {
		t.Run(name, func(t *testing.T) {
			r := memRig(t, "o")
			r.must(r.run(first))
			c.change(r)
			r.must(r.run(stream))
			r.expect(r.read(r.names()...), c.want, c.warning)
			if log := r.logged.String(); strings.Contains(log, "repeat") || strings.Contains(log, "again") {
				t.Errorf("a clean stop has left a doubt: %s", log)
			}
		})
	}
}

// meddler acts once, before the first batch that starts between messages after the tenth.
type meddler struct {
	sink.Sink
	act     func()
	seen    int
	partial bool
}

func (m *meddler) Write(ctx context.Context, b *message.Batch) error {
	if m.seen >= 10 && !m.partial && m.act != nil {
		m.act()
		m.act = nil
	}
	m.seen, m.partial = m.seen+len(b.Messages), len(b.Tail()) > 0 || len(b.Messages) == 0
	return m.Sink.Write(ctx, b)
}

func TestLogrotateDuringARun(t *testing.T) {
	for name, take := range map[string]func(*rig){
		"move":         func(r *rig) { r.must(r.FS.Rename(r.Output, r.path("o.1"))) },
		"remove":       func(r *rig) { r.must(r.FS.Remove(r.Output)) },
		"copytruncate": func(r *rig) { r.write("o", os.O_TRUNC, "") },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, vfs.OS, t.TempDir(), "o")
			var taken []byte
			r.pipeline.Messages, r.pipeline.Terminator = stream, "\n"
			r.must(r.pipeline.Run(t.Context(), &meddler{Sink: r.sink(), act: func() { taken = r.read("o"); take(r) }}))
			r.expect(append(taken, r.read("o")...), lines(stream), "was moved, removed, truncated")
		})
	}
}

// rotatingFS renames the output just before one of the writes to it.
type rotatingFS struct {
	vfs.FS
	output string
	writes *int
}

func (f rotatingFS) OpenFile(name string, flag int, perm fs.FileMode) (vfs.File, error) {
	opened, err := f.FS.OpenFile(name, flag, perm)
	if err == nil && name == f.output {
		opened = rotatingFile{opened, f}
	}
	return opened, err
}

type rotatingFile struct {
	vfs.File
	fsys rotatingFS
}

func (f rotatingFile) Write(data []byte) (int, error) {
	if *f.fsys.writes--; *f.fsys.writes == 0 {
		if err := f.fsys.Rename(f.fsys.output, f.fsys.output+".1"); err != nil {
			return 0, err
		}
	}
	return f.File.Write(data)
}

func TestLogrotateDuringAWrite(t *testing.T) {
	for write := 1; write < 20; write++ {
		r := memRig(t, "o")
		r.FS = rotatingFS{r.FS, r.Output, new(write)}
		r.must(r.run(stream))
		rotated := r.read("o.1")
		wholeLines := rotated[:bytes.LastIndexByte(rotated, '\n')+1]
		r.expect(append(wholeLines, r.read("o")...), lines(stream), "was moved")
	}
}

// Both files are empty, so their sizes cannot tell them apart.
func TestLogrotateOfAnEmptyFile(t *testing.T) {
	r := newRig(t, vfs.OS, t.TempDir(), "o")
	r.pipeline.Messages, r.pipeline.Terminator = stream, "\n"
	r.must(r.pipeline.Run(t.Context(), &meddler{Sink: r.sink(), seen: 10, act: func() {
		r.must(r.FS.Rename(r.Output, r.path("o.1")))
		r.write("o", 0, "")
	}}))
	r.expect(r.read("o.1", "o"), lines(stream), "was moved")
}

func TestKillAfterLogrotateOfAnIdleFile(t *testing.T) {
	r := memRig(t, "o")
	first := sinktest.Stream(7, 10)
	r.pipeline.MarkEvery = 0
	r.must(r.run(nil))
	s := r.sink()
	_, err := s.Open(t.Context(), target.Saved{Started: true, Mark: r.pipeline.Checkpoints[0].Mark})
	r.must(err)
	r.must(s.Write(t.Context(), sinktest.Batch(first, "\n")))
	r.must(r.FS.Rename(r.Output, r.path("o.1")))
	r.write("o", 0, "")
	r.must(errors.Join(s.Flush(t.Context()), s.Close()))
	r.must(r.run(stream))
	r.expect(r.read("o.1", "o"), lines(stream), "was moved")
}

func TestFileCutShortStopsTheRun(t *testing.T) {
	r := memRig(t, "o")
	first := sinktest.Stream(7, 10)
	r.must(r.run(first))
	r.write("o", os.O_TRUNC, lines(first[:3]))
	if err := r.run(stream); err == nil || !strings.Contains(err.Error(), "Restore the whole file") {
		t.Fatalf("got %v", err)
	}
	r.write("o", os.O_TRUNC, lines(first))
	r.must(r.run(stream))
	r.expect(r.read("o"), lines(stream), "")
}

func TestOlderCopyOfTheStateRepeatsNothing(t *testing.T) {
	r := memRig(t, "o%i")
	r.must(r.run(sinktest.Stream(7, 5)))
	checkpoints, journal := slices.Clone(r.pipeline.Checkpoints), r.read("../state/journal")
	r.must(r.run(sinktest.Stream(7, 25)))
	r.pipeline.Checkpoints = checkpoints
	r.write("../state/journal", os.O_TRUNC, string(journal))
	r.must(r.run(stream))
	r.expect(r.read(r.names()...), lines(stream), "")
}

func TestLostJournalCanBeReset(t *testing.T) {
	r := memRig(t, "o%i")
	r.must(r.run(sinktest.Stream(7, 5)))
	r.kill(stream, 50)
	r.must(r.FS.Remove(r.Journal))
	if err := r.run(stream); err == nil || !strings.Contains(err.Error(), "write the word reset") {
		t.Fatalf("got %v", err)
	}
	r.write("../state/journal", 0, "reset\r\n")
	r.must(r.run(stream))
	r.expect(r.read(r.names()...), lines(stream), "the journal has been reset")
}

func TestKillAfterAChangeOfWriterRepeatsNothing(t *testing.T) {
	r := memRig(t, "o")
	r.pipeline.Checkpoints = []target.Checkpoint{{}}
	r.kill(stream, 40)
	r.must(r.run(stream))
	r.expect(r.read("o"), lines(stream), "")
}

func TestUnusableStateAndFolder(t *testing.T) {
	editJournal := func(from, to string) func(*rig) {
		return func(r *rig) {
			r.write("../state/journal", os.O_TRUNC, strings.Replace(string(r.read("../state/journal")), from, to, 1))
		}
	}
	for want, change := range map[string]func(*rig){
		"it is damaged":  editJournal(`"idx":`, `"idx":1`),
		"has version 2":  editJournal(`"version":1`, `"version":2`),
		"it is empty":    func(r *rig) { r.write("../state/journal", os.O_TRUNC, "") },
		"is missing":     func(r *rig) { r.must(r.FS.Remove(r.Journal)) },
		"does not exist": func(r *rig) { r.Output = "elsewhere/o%i" },
	} {
		r := memRig(t, "o%i")
		r.kill(stream, 40)
		change(r)
		if err := r.run(stream); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestLostCheckpointsBesideAJournal(t *testing.T) {
	messages := sinktest.Transaction(message.Position{}, 2000, 900, 900, 900)
	for _, name := range []string{"out", "out%i", "out%s", "out%t"} {
		t.Run(name, func(t *testing.T) {
			r := memRig(t, name)
			// A first start that has written nothing may be tried again.
			r.must(r.run(nil))
			r.pipeline.Checkpoints = nil
			r.must(r.run(messages))
			written := r.read(r.names()...)

			r.pipeline.Checkpoints = nil
			for _, err := range []error{r.sink().(*file.Sink).CheckState(firstStart), r.run(messages)} {
				if err == nil || !strings.Contains(err.Error(), "has no checkpoint") || !strings.Contains(err.Error(), r.Journal) {
					t.Fatalf("got %v", err)
				}
			}
			if !bytes.Equal(r.read(r.names()...), written) {
				t.Error("the refused run has changed the output")
			}

			r.must(r.FS.Remove(r.Journal))
			r.StartSCN = 1999
			r.must(r.run(messages))
		})
	}
}
