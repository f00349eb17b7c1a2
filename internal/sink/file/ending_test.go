package file_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/sink/sinktest"
	"redoflow/internal/vfs"
	"redoflow/internal/vfs/memfs"
)

// transaction is a commit and the messages that some settings give it.
type transaction struct {
	message.Commit
	messages []sinktest.Message
}

// transactions returns one for each SCN, with that many messages, which do not show their positions.
func transactions(rows int, scns ...oracle.SCN) (all []transaction) {
	var at message.Position
	for i, scn := range scns {
		messages := withoutPositions(sinktest.Transaction(at, scn, slices.Repeat([]int{100 + i}, rows)...))
		at = messages[rows-1].Position
		all = append(all, transaction{message.Commit{SCN: scn, XID: oracle.XID{Sequence: uint32(i + 1)}}, messages})
	}
	return all
}

func linesOf(all []transaction) (text string) {
	for _, tx := range all {
		text += lines(tx.messages)
	}
	return text
}

// send writes what the sink asks for, and takes no checkpoint. The run then ends as after an error, or is killed.
func (r *rig) send(all []transaction, kill bool) error {
	s := r.sink()
	if kill {
		s = killed{s}
	}
	start, err := s.Open(context.Background(), r.pipeline.Saved())
	for _, tx := range all {
		wanted := slices.DeleteFunc(slices.Clone(tx.messages), func(m sinktest.Message) bool {
			return m.Position.Compare(start.After) <= 0
		})
		if err != nil || len(wanted) == 0 || start.Delivered.Has(tx.Commit) {
			continue
		}
		batch := sinktest.Batch(wanted, r.Terminator)
		for i, m := range wanted {
			batch.Messages[i].Sequence = m.Sequence
		}
		if tx.Messages = len(wanted); wanted[len(wanted)-1].Last {
			batch.Commits = []message.Commit{tx.Commit}
		}
		err = s.Write(context.Background(), batch)
	}
	return errors.Join(err, s.Close())
}

var sharedSCNs = []oracle.SCN{1001, 1020, 1040, 1040, 1040, 1040, 1060}

func TestAnyChangeAfterAnErrorGoesOnAtTheEnd(t *testing.T) {
	wide, narrow, narrowest := transactions(5, sharedSCNs...), transactions(2, sharedSCNs...), transactions(1, sharedSCNs...)
	for _, name := range []string{"o", "o%i", "o%t", "o%s", "o.gz", "o%i.zst"} {
		for _, binary := range []bool{false, true} {
			r := namedRig(t, name)
			r.Binary = binary
			r.must(r.run(nil))
			r.must(r.send(wide[:4], false))
			r.must(r.send(wide[:1], true))
			r.must(r.send(wide[:4], false))

			r.pipeline.Numbering.Digest = "narrow"
			r.must(errors.Join(r.checker().CheckState(r.pipeline.Saved()), r.checker().Doubt(r.pipeline.Saved())))
			r.must(r.send(nil, true))
			r.must(r.send(narrow[:3], false))
			r.must(r.send(narrow[:5], name == "o"))
			r.must(r.send(narrow[:5], false))

			r.pipeline.Numbering.Digest = "narrowest"
			r.must(r.send(narrowest, true))
			r.must(r.send(narrowest, false))
			r.logged.Reset() // %t may warn of its size
			r.expect(r.read(r.names()...), linesOf(wide[:4])+linesOf(narrow[4:5])+linesOf(narrowest[5:]), "")
		}
	}
}

func TestAnErrorInsideATransaction(t *testing.T) {
	whole := transactions(5, sharedSCNs...)
	failed := slices.Clone(whole[:4])
	failed[3].messages = failed[3].messages[:2]
	r := memRig(t, "o")
	r.Binary = true
	r.must(r.run(nil))
	r.must(r.send(failed, false))

	r.pipeline.Numbering.Digest = "narrow"
	for range 2 {
		if err := r.send(transactions(2, sharedSCNs...), false); !strings.Contains(fmt.Sprint(err), "another remedy") {
			t.Fatalf("got %v", err)
		}
	}
	r.pipeline.Numbering.Digest = ""
	r.must(r.send(failed, false))

	r.pipeline.Numbering.Spelling = "masked"
	all := slices.Concat(whole[0].messages, whole[1].messages, whole[2].messages, whole[3].messages)
	r.must(r.run(respell(all)))
	r.expect(r.read("o"), lines(all[:17])+lines(respell(all)[17:]), "")
}

func TestAnOlderStateBesideARenamedFile(t *testing.T) {
	for _, name := range []string{"o", "o.gz"} {
		r := namedRig(t, name)
		r.must(r.run(stream[:checkpointed]))
		checkpoints, journal := slices.Clone(r.pipeline.Checkpoints), r.read("../state/journal")
		r.must(r.run(sinktest.Stream(7, 20)))
		r.must(r.FS.Rename(r.Output, r.Output+".1"))
		r.pipeline.Checkpoints = checkpoints
		r.write("../state/journal", os.O_TRUNC, string(journal))
		r.refuses(stream, "the state is an older copy", true)
		r.must(r.FS.Rename(r.Output+".1", r.Output))
		r.must(r.run(stream))
		r.expect(r.read(name), lines(stream), "")
	}
}

func TestAFileRenamedAfterTheFirstReleaseWasKilled(t *testing.T) {
	r := memRig(t, "o")
	r.Binary, r.pipeline.Numbering.Spelling = true, ""
	r.must(r.run(stream[:checkpointed]))
	r.killAfter(stream[:written])
	r.must(r.FS.Rename(r.Output, r.Output+".1"))
	r.pipeline.Numbering.Spelling = "bare"
	r.refuses(stream, "Put the file back", true)
	r.must(r.FS.Rename(r.Output+".1", r.Output))
	r.must(r.run(stream))
	r.expect(r.read("o"), lines(stream), "")
}

func TestARotationBetweenTwoWritesNeedsNoRewind(t *testing.T) {
	for _, name := range []string{"o", "o.gz"} {
		r := namedRig(t, name)
		r.pipeline.Messages, r.pipeline.Terminator = stream, "\n"
		rotate := func() { r.must(r.FS.Rename(r.Output, r.Output+".1")) }
		r.must(r.pipeline.Run(t.Context(), &meddler{Sink: r.sink(), act: rotate}))
		r.expect(r.read(name+".1", name), lines(stream), "was moved")
		if r.pipeline.Rewinds > 0 {
			t.Errorf("%s: the stream was asked for again", name)
		}
	}
}

func TestAKillAtEachStepOfAFirstWriteAndARename(t *testing.T) {
	first := transactions(3, 1001)
	for _, name := range []string{"o", "o.gz"} {
		for step, killed := 1, true; killed; step++ {
			r := namedRig(t, name)
			r.must(r.run(nil))
			disk := r.FS.(*memfs.FS)
			disk.FailAt(step, memfs.ErrKilled)
			killed = r.send(first, true) != nil
			disk.Restart()
			if stored, err := vfs.ReadFile(r.FS, r.Output); errors.Is(err, fs.ErrNotExist) || len(stored) == 0 {
				r.must(r.send(first, false))
				r.expect(r.read(name), linesOf(first), "")
				continue
			}
			if string(r.read(name)) != linesOf(first) || r.unreadable != nil {
				continue // a write that is cut short cannot be recognised
			}
			r.must(r.FS.Rename(r.Output, r.Output+".1"))
			// Its lines have no positions, so they must be compared.
			if err := r.send(first, false); !strings.Contains(fmt.Sprint(err), "is now "+r.Output+".1") {
				t.Fatalf("%s, step %d: got %v", name, step, err)
			}
			r.must(r.FS.Rename(r.Output+".1", r.Output))
			r.must(r.send(first, false))
			r.expect(r.read(name), linesOf(first), "")
		}
	}
}
