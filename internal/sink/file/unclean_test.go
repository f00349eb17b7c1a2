package file_test

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"redoflow/internal/message"
	"redoflow/internal/sink/file"
	"redoflow/internal/sink/file/frames"
	"redoflow/internal/sink/sinktest"
	"redoflow/internal/target"
	"redoflow/internal/vfs"
)

// These tests take a checkpoint after stream[:checkpointed], and kill a run after stream[:written], inside a transaction.
var (
	checkpointed = len(sinktest.Stream(7, 5))
	written      = slices.IndexFunc(stream, func(m sinktest.Message) bool {
		return m.Position.SCN > stream[len(sinktest.Stream(7, 12))-1].Position.SCN && m.Position.Index == 3
	})
)

func rewrite(messages []sinktest.Message, change func([]byte) []byte) []sinktest.Message {
	messages = slices.Clone(messages)
	for i := range messages {
		messages[i].Body = change(messages[i].Body)
	}
	return messages
}

func respell(messages []sinktest.Message) []sinktest.Message {
	return rewrite(messages, func(body []byte) []byte { return bytes.Replace(body, []byte("data"), []byte("masked"), 1) })
}

var positionKeys = regexp.MustCompile(`c_(scn|idx)`)

func withoutPositions(messages []sinktest.Message) []sinktest.Message {
	return rewrite(messages, func(body []byte) []byte { return positionKeys.ReplaceAll(body, []byte("$1")) })
}

// namedRig compresses as the name of the output says.
func namedRig(t *testing.T, name string) *rig {
	r := memRig(t, name)
	if kind := frames.KindOf(name); kind != "" {
		codec, err := frames.New(kind, 1)
		r.must(err)
		r.Codec = codec
	}
	return r
}

func killedRig(t *testing.T, name string, messages []sinktest.Message) *rig {
	r := namedRig(t, name)
	r.must(r.run(messages[:checkpointed]))
	r.killAfter(messages[:written])
	return r
}

// refuses wants two runs in a row to stop and leave the output as it is. foreseen says that CheckState must stop too.
func (r *rig) refuses(messages []sinktest.Message, want string, foreseen bool) {
	r.Helper()
	before := r.read(r.names()...)
	if err := r.checker().CheckState(r.pipeline.Saved()); strings.Contains(fmt.Sprint(err), want) != foreseen {
		r.Fatalf("the check gave %v", err)
	}
	for range 2 {
		if err := r.run(messages); !strings.Contains(fmt.Sprint(err), want) {
			r.Fatalf("got %v, want %q", err, want)
		}
	}
	if !bytes.Equal(r.read(r.names()...), before) {
		r.Fatal("a refused run has changed the output")
	}
}

func (r *rig) checker() *file.Sink {
	s, err := file.New(r.Options)
	r.must(err)
	return s
}

func (r *rig) reset() { r.write("../state/journal", os.O_TRUNC, "reset\n") }

func TestANewMaskAfterAKillRepeatsNothing(t *testing.T) {
	// A change of key is two messages with one position, and the kill may come between them.
	pairs := slices.Clone(stream)
	pairs[written].Position = pairs[written-1].Position
	pairs[written].Body = append([]byte(nil), pairs[written-1].Body...)
	for _, name := range []string{"o", "o%i", "o%s", "o.gz", "o%i.zst"} {
		for _, messages := range [][]sinktest.Message{stream, pairs} {
			for seed := range uint64(4) {
				r := namedRig(t, name)
				r.pipeline.Rand = rand.New(rand.NewPCG(seed, 2))
				r.must(r.run(messages[:checkpointed*int(seed%2)]))
				r.killAfter(messages)
				r.keepLines(written)
				had := len(split(r.read(r.names()...)))
				r.pipeline.Numbering.Spelling = "masked"
				r.must(r.checker().Doubt(r.pipeline.Saved()))
				masked := respell(messages)
				r.killAfter(masked[:0]) // a start that gets nowhere must not forget the earlier settings
				r.must(r.run(masked))
				r.expect(r.read(r.names()...), lines(messages[:had])+lines(masked[had:]), "")
			}
		}
	}
}

// keepLines leaves n lines and the start of another in an output that is one plain file.
func (r *rig) keepLines(n int) {
	if r.Codec == nil && !strings.Contains(r.Output, "%") {
		r.write("o", os.O_TRUNC, string(bytes.Join(split(r.read("o"))[:n], []byte("\n")))+"\n"+`{"torn`)
	}
}

// Other settings can make one message of two that shared the last position, or none.
func TestOnlyMessagesOfTheLastPositionArePassed(t *testing.T) {
	pair := slices.Insert(slices.Clone(stream), written, stream[written-1])
	for _, now := range [][]sinktest.Message{stream, slices.Delete(slices.Clone(stream), written-1, written)} {
		r := memRig(t, "o")
		r.must(r.run(pair[:checkpointed]))
		r.killAfter(pair[:written+1])
		r.pipeline.Numbering.Spelling = "masked"
		r.must(r.run(respell(now)))
		r.expect(r.read("o"), lines(pair[:written+1])+lines(respell(stream)[written:]), "")
	}
}

func TestAnUpgradeAfterAKillGoesOnAfterTheLastLine(t *testing.T) {
	r := memRig(t, "o")
	r.pipeline.Numbering = target.Numbering{Digest: "old"}
	r.must(r.run(stream[:checkpointed]))
	r.killAfter(stream[:written])
	r.pipeline.Numbering = target.Numbering{Digest: "new", Spelling: "bare", FirstRelease: func() string { return "old" }}
	r.must(r.run(respell(stream)))
	r.expect(r.read("o"), lines(stream[:written])+lines(respell(stream)[written:]), "")
}

func TestAFilterThatDropsOnlyTheLastSCNRepeatsNothing(t *testing.T) {
	dropped := func(m sinktest.Message) bool { return m.Position.SCN == stream[written-1].Position.SCN }
	for _, name := range []string{"o", "o%i", "o.zst"} {
		r := namedRig(t, name)
		r.MaxSize = 1 << 20
		r.must(r.run(stream[:checkpointed]))
		r.killAfter(stream[:written])
		r.pipeline.Numbering.Digest = "narrower"
		r.must(r.run(slices.DeleteFunc(slices.Clone(stream), dropped)))
		r.expect(r.read(r.names()...), lines(stream[:written])+lines(slices.DeleteFunc(slices.Clone(stream[written:]), dropped)), "")
	}
}

// The killed run has left out a transaction that the new settings send. Its last lines are the same under both.
func TestWiderSettingsAfterAKillPassOverNothing(t *testing.T) {
	leftOut := func(m sinktest.Message) bool { return m.Position.SCN == stream[checkpointed+5].Position.SCN }
	narrower := slices.DeleteFunc(slices.Clone(stream[:written]), leftOut)
	for name, hasRotated := range map[string]bool{"o": false, "o.zst": false, "o%i": true} {
		r := namedRig(t, name)
		r.MaxSize = 1300
		r.must(r.run(stream[:checkpointed]))
		r.killAfter(narrower)
		r.pipeline.Numbering.Digest = "wider"
		r.refuses(stream, "Run once as before", hasRotated)
		r.reset()
		r.must(r.run(stream))
		from := slices.IndexFunc(stream, leftOut)
		r.expect(r.read(r.names()...), lines(narrower)+lines(stream[from:]), "may repeat")
	}
}

func TestSettingsThatWouldRepeatMessagesStopTheRun(t *testing.T) {
	renumber := func(r *rig) { r.pipeline.Numbering.Digest = "new" }
	remask := func(r *rig) { r.pipeline.Numbering.Spelling = "masked" }
	for name, c := range map[string]struct {
		messages []sinktest.Message
		change   func(*rig)
	}{
		"format":              {stream, renumber},
		"format, no position": {withoutPositions(stream), renumber},
		"mask in protobuf":    {stream, func(r *rig) { remask(r); r.Binary = true }},
	} {
		t.Run(name, func(t *testing.T) {
			changed := respell(c.messages)
			refused := func() *rig {
				r := killedRig(t, "o", c.messages)
				c.change(r)
				if err := r.checker().Doubt(r.pipeline.Saved()); !strings.Contains(fmt.Sprint(err), "Run once as before") {
					t.Errorf("the doubt is %v", err)
				}
				r.refuses(changed, "Run once as before", false)
				return r
			}
			r := refused()
			r.pipeline.Numbering = target.Numbering{Spelling: "bare"}
			finished := len(sinktest.Stream(7, 20))
			r.must(r.run(c.messages[:finished]))
			c.change(r)
			r.must(r.run(changed))
			r.expect(r.read("o"), lines(c.messages[:finished])+lines(changed[finished:]), "")

			r = refused()
			r.reset()
			r.must(r.run(changed))
			r.expect(r.read("o"), lines(c.messages[:written])+lines(changed[checkpointed:]), "may repeat")
		})
	}
}

func TestLinesWithHolesAreNotCounted(t *testing.T) {
	r := killedRig(t, "o", stream)
	r.write("o", os.O_APPEND, "{\x00\x00\x00}\n")
	r.pipeline.Numbering.Spelling = "masked"
	r.refuses(respell(stream), "Run once as before", false)
}

func TestLinesWithoutPositionsAreNotCounted(t *testing.T) {
	messages := withoutPositions(stream)
	r := killedRig(t, "o", messages)
	r.pipeline.Numbering.Spelling = "masked"
	r.refuses(respell(messages), "Run once as before", false)
}

// A narrower filter gives a transaction's rows lower indexes, so the position at which a file began
// would skip rows that were never written.
func TestChangedFilterLosesNothingAfterARotation(t *testing.T) {
	r := memRig(t, "o%i")
	r.kill(sinktest.Transaction(message.Position{}, 1001, make([]int, 200)...), 150)
	before := string(r.read(r.names()...))
	r.pipeline.Numbering.Digest = "narrower"
	narrower := sinktest.Transaction(message.Position{}, 1001, 1, 2, 3)
	r.refuses(narrower, "Run once as before", true)
	r.reset()
	r.must(r.run(narrower))
	r.expect(r.read(r.names()...), before+lines(narrower), "messages may repeat")
}

func TestAFirstStartThatHasMovedIsNotCountedOff(t *testing.T) {
	for _, from := range []int{0, checkpointed} {
		r := memRig(t, "o")
		r.must(r.run(nil))
		r.killAfter(stream[from:written])
		r.pipeline.Numbering.Spelling, r.pipeline.Provisional = "masked", true
		if from > 0 {
			r.refuses(respell(stream), "Run once as before", false)
			continue
		}
		r.must(r.run(respell(stream)))
		r.expect(r.read("o"), lines(stream[:written])+lines(respell(stream)[written:]), "")
	}
}

func TestAFileRenamedAfterAKillIsFound(t *testing.T) {
	for _, name := range []string{"o", "o.gz"} {
		for _, first := range []int{0, checkpointed} {
			for how, take := range map[string]func(*rig) []string{
				"moved": func(r *rig) []string {
					r.must(r.FS.Rename(r.Output, r.Output+".1"))
					return []string{name + ".1", name}
				},
				"renamed": func(r *rig) []string { r.Output += "-new"; return []string{name, name + "-new"} },
				"copied and truncated": func(r *rig) []string {
					stored, err := vfs.ReadFile(r.FS, r.Output)
					r.must(err)
					r.write(name+"-0101", 0, string(stored))
					r.write(name, os.O_TRUNC, "")
					return []string{name + "-0101", name}
				},
			} {
				r := namedRig(t, name)
				r.must(r.run(stream[:first]))
				r.killAfter(stream[:written])
				files := take(r)
				r.must(r.run(stream))
				if got := r.read(files...); string(got) != lines(stream) {
					t.Errorf("%s %s after %d messages: got %s", name, how, first, got)
				}
			}
		}
	}
}

func TestAFileTakenAwayAfterAKillStopsTheRun(t *testing.T) {
	for name, take := range map[string]func(*rig){
		"removed":   func(r *rig) { r.must(r.FS.Remove(r.Output)) },
		"truncated": func(r *rig) { r.write("o", os.O_TRUNC, "") },
		"replaced":  func(r *rig) { r.write("o", os.O_TRUNC, strings.Repeat("note\n", 2000)) },
	} {
		for _, first := range []int{0, checkpointed} {
			t.Run(fmt.Sprint(name, first), func(t *testing.T) {
				refused := func() *rig {
					r := memRig(t, "o")
					r.must(r.run(stream[:first]))
					r.killAfter(stream[:written])
					take(r)
					r.refuses(stream, "Put the file back", true)
					return r
				}
				r := refused()
				r.write("o", os.O_TRUNC, lines(stream[:written]))
				r.must(r.run(stream))
				r.expect(r.read("o"), lines(stream), "")

				r = refused()
				left := string(r.read(r.names()...))
				r.reset()
				r.must(r.run(stream))
				r.expect(r.read("o"), left+lines(stream[first:]), "may repeat")
			})
		}
	}
}

func TestAFileEditedAfterAKill(t *testing.T) {
	r := killedRig(t, "o", stream)
	r.write("o", os.O_APPEND, "note\n")
	r.must(r.run(stream))
	r.expect(r.read("o"), lines(stream[:written])+"note\n"+lines(stream[written:]), "edited")

	r = killedRig(t, "o", stream)
	r.write("o", os.O_TRUNC, lines(stream[:written-3])+lines(stream[written-2:written]))
	r.refuses(stream, "or the file was edited", false)
}

// The consent is for the repeats that were due, and not for those of a later crash.
func TestAResetIsUsedUp(t *testing.T) {
	r := memRig(t, "o")
	r.must(r.run(stream[:checkpointed]))
	r.reset()
	r.killAfter(stream[:written])
	r.must(r.FS.Remove(r.Output))
	r.refuses(stream, "Put the file back", true)
}

func TestARunThatFailedNeedsItsFileNoMore(t *testing.T) {
	r := memRig(t, "o")
	r.must(r.run(stream[:checkpointed]))
	s := r.sink()
	_, err := s.Open(t.Context(), r.pipeline.Saved())
	r.must(errors.Join(err, s.Write(t.Context(), sinktest.Batch(stream[checkpointed:written], "\n")), s.Close()))
	r.must(r.FS.Remove(r.Output))
	r.must(r.run(stream))
	r.expect(r.read("o"), lines(stream[written:]), "is gone")
}

func TestLogrotateDuringAReplay(t *testing.T) {
	r := newRig(t, vfs.OS, t.TempDir(), "o")
	r.must(r.run(stream[:checkpointed]))
	r.killAfter(stream[:written])
	rotate := func() { r.must(r.FS.Remove(r.Output)) }
	r.pipeline.Messages = stream
	r.must(r.pipeline.Run(t.Context(), &meddler{Sink: r.sink(), seen: 10, act: rotate}))
	r.expect(r.read("o"), lines(stream[written:]), "nothing is lost or repeated")
}

func TestLogrotateDuringAReplayStopsWhereItWouldRepeat(t *testing.T) {
	messages := withoutPositions(stream)
	r := newRig(t, vfs.OS, t.TempDir(), "o")
	r.must(r.run(messages[:checkpointed]))
	r.killAfter(messages[:written])
	rotate := func() { r.must(r.FS.Rename(r.Output, r.Output+".1")) }
	r.pipeline.Messages = messages
	if err := r.pipeline.Run(t.Context(), &meddler{Sink: r.sink(), seen: 10, act: rotate}); !errors.Is(err, file.ErrUnfinished) {
		t.Fatalf("got %v", err)
	}
	r.must(r.FS.Rename(r.Output+".1", r.Output))
	r.must(r.run(messages))
	r.expect(r.read("o"), lines(messages), "")
}

func TestASkipAfterAKillGoesOnAtTheEnd(t *testing.T) {
	for _, messages := range [][]sinktest.Message{stream, withoutPositions(stream)} {
		r := killedRig(t, "o", messages)
		skipped := len(sinktest.Stream(7, 20))
		r.pipeline.SkippedSCN = messages[skipped-1].Position.SCN
		r.must(r.run(messages[skipped:]))
		r.expect(r.read("o"), lines(messages[:written])+lines(messages[skipped:]), "goes on at its end")
	}
}

// A newer state has copied rows, or a consumer has taken files, so a replay is not what the output holds.
func TestAnOlderStateWhoseReplayCannotBeCompared(t *testing.T) {
	for name, c := range map[string]struct {
		output   string
		first    int
		change   func(*rig)
		foreseen bool
	}{
		"other messages":        {"o", checkpointed, func(*rig) {}, false},
		"other messages in %i":  {"o%i", checkpointed, func(*rig) {}, false},
		"before the first file": {"o%i", 0, func(*rig) {}, true},
		"first file taken":      {"o%i", checkpointed, func(r *rig) { r.must(r.FS.Remove(r.path("o0"))) }, true},
		"rotated":               {"o", checkpointed, func(r *rig) { r.write("o", os.O_TRUNC, lines(stream[written:])) }, true},
	} {
		t.Run(name, func(t *testing.T) {
			r := memRig(t, c.output)
			r.must(r.run(stream[:c.first]))
			checkpoints, journal := slices.Clone(r.pipeline.Checkpoints), r.read("../state/journal")
			r.must(r.run(stream))
			r.pipeline.Checkpoints = checkpoints
			r.write("../state/journal", os.O_TRUNC, string(journal))
			c.change(r)
			if err := r.checker().Doubt(r.pipeline.Saved()); !c.foreseen && !strings.Contains(fmt.Sprint(err), "older copy") {
				t.Errorf("the doubt is %v", err)
			}
			r.refuses(respell(stream), "the state is an older copy", c.foreseen)
			before := string(r.read(r.names()...))
			r.reset()
			r.must(r.run(respell(stream)))
			r.expect(r.read(r.names()...), before+lines(respell(stream)[c.first:]), "may repeat")
		})
	}
}

// The run between takes a checkpoint past the killed run's messages, so they are not the stream's continuation any more.
func TestSettingsThatComeBackDoNotCountOffOtherMessages(t *testing.T) {
	later := len(sinktest.Stream(7, 20))
	for _, positions := range []bool{true, false} {
		messages := stream
		if !positions {
			messages = withoutPositions(stream)
		}
		r := killedRig(t, "o", messages)
		r.pipeline.Numbering.Digest = "narrower"
		r.must(r.run(messages[:checkpointed]))
		r.pipeline.Numbering = target.Numbering{Spelling: "masked"}
		if !positions {
			r.refuses(respell(messages[later:]), "Run once as before", false)
			continue
		}
		r.must(r.run(respell(messages[later:])))
		r.expect(r.read("o"), lines(messages[:written])+lines(respell(messages[later:])), "")
	}
}
