package file_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"redoflow/internal/message"
	"redoflow/internal/sink"
	"redoflow/internal/sink/file"
	"redoflow/internal/sink/sinktest"
	"redoflow/internal/target"
	"redoflow/internal/vfs"
	"redoflow/internal/vfs/memfs"
)

type failer interface {
	Helper()
	Fatal(...any)
	Fatalf(string, ...any)
	Errorf(string, ...any)
}

// rig is an output folder, a state folder and a pipeline that outlive each run.
type rig struct {
	failer
	file.Options
	pipeline sinktest.Pipeline
	logged   bytes.Buffer
	// unreadable is the error with which the compressed file that was last read has ended.
	unreadable error
}

func newRig(t testing.TB, fsys vfs.FS, root, name string) *rig {
	r := &rig{failer: t, pipeline: sinktest.Pipeline{Rand: rand.New(rand.NewPCG(1, 1)), MarkEvery: 5}}
	r.pipeline.Numbering.Spelling = "bare"
	clock := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	r.Options = file.Options{
		FS: fsys, Log: slog.New(slog.NewTextHandler(&r.logged, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Output: filepath.Join(root, "out", name), MaxSize: 1500, Append: true, TimeFormat: "%Y%m%d-%H%M%S", Terminator: "\n",
		Journal: filepath.Join(root, "state", "journal"),
		Now:     func() time.Time { clock = clock.Add(300 * time.Millisecond); return clock },
	}
	r.must(errors.Join(fsys.MkdirAll(filepath.Dir(r.Output), 0o755), fsys.MkdirAll(filepath.Dir(r.Journal), 0o755)))
	return r
}

func memRig(t testing.TB, name string) *rig { return newRig(t, memfs.New(), "", name) }

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) sink() sink.Sink {
	s, err := file.New(r.Options)
	r.must(err)
	if r.Codec != nil {
		return sealing{s, r.Codec}
	}
	return s
}

func (r *rig) run(messages []sinktest.Message) error {
	r.pipeline.Messages, r.pipeline.Terminator = messages, r.Terminator
	return r.pipeline.Run(context.Background(), r.sink())
}

// kill runs until n messages are produced, with no checkpoint but the first.
func (r *rig) kill(messages []sinktest.Message, n int) {
	r.Helper()
	r.pipeline.MarkEvery, r.pipeline.KillAfter = 0, n
	r.pipeline.Messages, r.pipeline.Terminator = messages, r.Terminator
	if err := r.pipeline.Run(context.Background(), killed{r.sink()}); !errors.Is(err, sinktest.ErrKilled) {
		r.Fatalf("got %v", err)
	}
	r.pipeline.KillAfter = 0
}

// killAfter writes all the messages, and is killed before it has taken a checkpoint of any.
func (r *rig) killAfter(messages []sinktest.Message) {
	r.Helper()
	s := killed{r.sink()}
	start, err := s.Open(context.Background(), r.pipeline.Saved())
	r.must(err)
	for first := 0; first < len(messages); {
		end := first + 1
		for end < len(messages) && (end < first+4 || messages[end].Position == messages[end-1].Position) {
			end++
		}
		batch := slices.DeleteFunc(slices.Clone(messages[first:end]), func(m sinktest.Message) bool {
			return m.Position.Compare(start.After) <= 0
		})
		out := sinktest.Batch(batch, r.Terminator)
		for i, m := range batch {
			out.Messages[i].Sequence = m.Sequence
		}
		r.must(s.Write(context.Background(), out))
		first = end
	}
	r.must(s.Close())
}

// killed is a sink whose process does not live to close it.
type killed struct{ sink.Sink }

func (k killed) Close() error { return k.Sink.(interface{ Abandon() error }).Abandon() }

func (r *rig) path(name string) string { return filepath.Join(filepath.Dir(r.Output), name) }

func (r *rig) names() []string {
	names, err := r.FS.ReadDir(r.path(""))
	r.must(err)
	slices.SortStableFunc(names, func(a, b string) int { return len(a) - len(b) })
	return names
}

func (r *rig) read(names ...string) (all []byte) {
	for _, name := range names {
		data, err := vfs.ReadFile(r.FS, r.path(name))
		r.must(err)
		if r.Codec != nil && !strings.HasPrefix(name, "..") {
			data, r.unreadable = decompress(r.Codec.Kind, data)
		}
		all = append(all, data...)
	}
	return all
}

func (r *rig) write(name string, flag int, text string) {
	f, err := r.FS.OpenFile(r.path(name), os.O_WRONLY|os.O_CREATE|flag, 0o600)
	r.must(err)
	_, err = f.Write([]byte(text))
	r.must(errors.Join(err, f.Close()))
}

func (r *rig) expect(got []byte, want string, warning string) {
	r.Helper()
	if string(got) != want {
		r.Errorf("output differs:\n got %q\nwant %q", got, want)
	}
	r.must(r.unreadable)
	if log := r.logged.String(); !strings.Contains(log, warning) || warning == "" && log != "" {
		r.Errorf("logged %q, want %q", log, warning)
	}
}

func lines(messages []sinktest.Message) string { return string(sinktest.Join(messages, "\n")) }

func split(data []byte) [][]byte {
	bodies := bytes.Split(data, []byte("\n"))
	return bodies[:len(bodies)-1]
}

func TestContract(t *testing.T) {
	for _, name := range []string{"a.json", "a%i.json", "a%t.json", "a%s.json"} {
		t.Run(name, func(t *testing.T) {
			sinktest.Contract(t, func(t *testing.T) sinktest.Destination {
				r := memRig(t, name)
				if r.MaxSize = 20_000; name == "a.json" {
					r = newRig(t, vfs.OS, t.TempDir(), name)
				}
				return sinktest.Destination{
					New: r.sink, Terminator: "\n", Received: func(int) [][]byte { return split(r.read(r.names()...)) },
				}
			})
		})
	}
}

func TestWriterContract(t *testing.T) {
	sinktest.Contract(t, func(*testing.T) sinktest.Destination {
		var runs []*bytes.Buffer
		return sinktest.Destination{
			Terminator: "\n", Repeats: true,
			New: func() sink.Sink {
				runs = append(runs, new(bytes.Buffer))
				return file.NewWriter(runs[len(runs)-1])
			},
			Received: func(int) (bodies [][]byte) {
				for _, run := range runs {
					bodies = append(bodies, split(run.Bytes())...)
				}
				return bodies
			},
		}
	})
}

func TestFullPipeDoesNotPreventAStop(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := file.NewWriter(w).Write(ctx, &message.Batch{Data: make([]byte, 4<<20)}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestNames(t *testing.T) {
	// Each message takes 50 bytes.
	stream := slices.Concat(
		sinktest.Transaction(message.Position{}, 1007, 15, 15, 15), sinktest.Transaction(message.Position{}, 1008, 15, 15))
	for _, c := range []struct {
		pattern, existing string
		appends           bool
		want              string
	}{
		{"o%i", "", true, "o0:100 o1:100 o2:50"},
		{"o%3i.j", "", true, "o000.j:100 o001.j:100 o002.j:50"},
		{"o%10i", "o0000000041", true, "o0000000041:54 o0000000042:100 o0000000043:100"},
		{"o%i", "o9", false, "o9:4 o10:100 o11:100 o12:50"},
		{"o%i", "other", true, "o0:100 o1:100 o2:50 other:4"},
		{"o%s", "", false, "o62:150 o63:100"},
		{"o%s", "o62", true, "o62:154 o63:100"},
		{"%t", "", true, "20260102-030405:200 20260102-030406:50"},
		{"o", "o", true, "o:254"},
	} {
		r := memRig(t, c.pattern)
		r.MaxSize, r.Append = 100, c.appends
		if c.existing != "" {
			r.write(c.existing, 0, "old\n")
		}
		r.must(r.run(stream))
		var got []string
		for _, name := range r.names() {
			got = append(got, fmt.Sprintf("%s:%d", name, len(r.read(name))))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s beside %q: got %v, want %s", c.pattern, c.existing, got, c.want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for want, opts := range map[string]file.Options{
		"unknown placeholder": {Output: "a%d", Append: true},
		"names a folder":      {Output: "a/", Append: true},
		`append must be true`: {Output: "a"},
		"max-file-size":       {Output: "a%t", Append: true},
		"folder separator":    {Output: "a%t", MaxSize: 1, TimeFormat: "%D"},
	} {
		if _, err := file.New(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", opts.Output, err, want)
		}
	}
}

func TestWithoutAppend(t *testing.T) {
	stream := sinktest.Stream(1, 4)
	r := memRig(t, "o%i")
	r.Append, r.MaxSize = false, 1<<20
	r.must(r.run(sinktest.Stream(1, 2)))
	r.must(r.run(stream))
	if names := r.names(); len(names) != 2 {
		t.Errorf("two runs wrote %v", names)
	}
	r.expect(r.read(r.names()...), lines(stream), "")

	r = memRig(t, "o%s")
	r.Append = false
	r.write("o62", 0, "old\n")
	if err := r.run(stream); err == nil || !strings.Contains(err.Error(), `exists and append is false`) {
		t.Errorf("got %v", err)
	}
}

func FuzzMark(f *testing.F) {
	r := memRig(f, "o")
	r.must(r.run(sinktest.Stream(1, 2)))
	f.Add([]byte(r.pipeline.Checkpoints[1].Mark))
	f.Fuzz(func(t *testing.T, mark []byte) {
		s := memRig(t, "o").sink()
		defer s.Close()
		if start, err := s.Open(t.Context(), target.Saved{Started: true, Mark: mark}); err == nil && s.Durable() != start.After {
			t.Errorf("starts after %v, but %v is durable", start.After, s.Durable())
		}
	})
}
