package file_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"redoflow/internal/message"
	"redoflow/internal/sink/file"
	"redoflow/internal/sink/file/frames"
	"redoflow/internal/sink/sinktest"
	"redoflow/internal/testenv"
	"redoflow/internal/vfs"
)

// sealing compresses each batch before the sink gets it, as a worker does.
type sealing struct {
	*file.Sink
	codec *frames.Codec
}

func (s sealing) Write(ctx context.Context, b *message.Batch) error {
	b.Compressed = s.codec.Append(nil, b.Data)
	return s.Sink.Write(ctx, b)
}

var zstdReader, _ = zstd.NewReader(nil)

// decompress reads a file as a consumer does, with nothing of package frames.
func decompress(kind string, stored []byte) ([]byte, error) {
	if kind == frames.Zstd || len(stored) == 0 {
		return zstdReader.DecodeAll(stored, nil)
	}
	r, err := gzip.NewReader(bytes.NewReader(stored))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(r)
}

func eachCodec(t *testing.T, try func(*testing.T, *frames.Codec)) {
	for _, kind := range []string{frames.Zstd, frames.Gzip} {
		codec, err := frames.New(kind, 1)
		if err != nil {
			t.Fatal(err)
		}
		t.Run(kind, func(t *testing.T) { try(t, codec) })
	}
}

func compressedRig(t *testing.T, name string, codec *frames.Codec) *rig {
	r := memRig(t, name)
	r.Codec = codec
	return r
}

func TestCompressedContract(t *testing.T) {
	testenv.SkipIfShort(t)
	eachCodec(t, func(t *testing.T, codec *frames.Codec) {
		for _, name := range []string{"a", "a%i", "a%s"} {
			sinktest.Contract(t, func(t *testing.T) sinktest.Destination {
				r := compressedRig(t, name, codec)
				r.MaxSize = 20_000
				return sinktest.Destination{
					Largest: 2 << 20,
					New:     r.sink, Terminator: "\n", Received: func(int) [][]byte { return split(r.read(r.names()...)) },
				}
			})
		}
	})
}

func TestCompressedCrashAtEveryStep(t *testing.T) {
	eachCodec(t, func(t *testing.T, codec *frames.Codec) {
		s := simulation{codec: codec, wrap: func(fsys vfs.FS) vfs.FS { return fsys }}
		if err := s.run(t); err != nil {
			t.Fatal(err)
		}
	})
}

func TestCompressedFilesKeepToTheirSize(t *testing.T) {
	eachCodec(t, func(t *testing.T, codec *frames.Codec) {
		r := compressedRig(t, "o%i", codec)
		messages := sinktest.Stream(1, 300)
		random := rand.NewChaCha8([32]byte{})
		for _, m := range messages[len(messages)/2:] {
			_, _ = random.Read(m.Body)
		}
		r.must(r.run(messages))
		r.expect(r.read(r.names()...), lines(messages), "")
		for _, name := range r.names() {
			if size, _ := vfs.Size(r.FS, r.path(name)); size > r.MaxSize {
				t.Errorf("%s has %d bytes", name, size)
			}
		}
	})
}

// The second run cuts its batches elsewhere, so it cannot work out where the first went on to the next file.
func TestAnOlderCopyOfTheStateRepeatsNothingCompressed(t *testing.T) {
	eachCodec(t, func(t *testing.T, codec *frames.Codec) {
		r := compressedRig(t, "o%i", codec)
		r.must(r.run(sinktest.Stream(7, 5)))
		checkpoints, journal := slices.Clone(r.pipeline.Checkpoints), r.read("../state/journal")
		r.must(r.run(sinktest.Stream(7, 150)))
		r.pipeline.Checkpoints = checkpoints
		r.write("../state/journal", os.O_TRUNC, string(journal))
		r.must(r.run(sinktest.Stream(7, 200)))
		r.expect(r.read(r.names()...), lines(sinktest.Stream(7, 200)), "")
	})
}

func TestOtherSettingsKeepTheWholeLinesOfACompressedFile(t *testing.T) {
	eachCodec(t, func(t *testing.T, codec *frames.Codec) {
		r := compressedRig(t, "o", codec)
		first := len(sinktest.Stream(7, 5))
		last := first + 20
		r.pipeline.Numbering.Digest = "old"
		r.must(r.run(stream[:first]))
		r.killAfter(stream[:last])
		left := codec.Append(nil, []byte(lines(stream[last:last+2])+`{"unfinished`))
		r.write("o", os.O_APPEND, string(left)+string(left[:20]))

		r.pipeline.Numbering.Spelling = "masked"
		r.must(r.run(respell(stream)))
		r.expect(r.read("o"), lines(stream[:last+2])+lines(respell(stream)[last+2:]), "")
	})
}

func TestWhatIsNotOursIsNeverCutFromACompressedFile(t *testing.T) {
	var byGzip bytes.Buffer
	w := gzip.NewWriter(&byGzip)
	_, err := w.Write([]byte("note\n"))
	byZstd, zstdErr := zstd.NewWriter(nil)
	if err := errors.Join(err, w.Close(), zstdErr); err != nil {
		t.Fatal(err)
	}
	foreign := []string{"note\n", byGzip.String(), string(byZstd.EncodeAll(make([]byte, 3<<20), nil))}
	eachCodec(t, func(t *testing.T, codec *frames.Codec) {
		for _, added := range foreign {
			for _, earlier := range [][]sinktest.Message{nil, stream[:len(sinktest.Stream(7, 5))]} {
				r := compressedRig(t, "o", codec)
				if earlier != nil {
					r.must(r.run(earlier))
				}
				checked, err := file.New(r.Options)
				r.must(err)
				check := func() error { return checked.CheckState(firstStart) }
				if earlier != nil {
					check = func() error { return checked.CheckState(r.pipeline.Saved()) }
				}
				r.must(check())
				r.write("o", os.O_APPEND, added)
				if err := check(); err == nil || !strings.Contains(err.Error(), "Move the file away") {
					t.Fatalf("the check, after %.20q, gave %v", added, err)
				}
				if err := r.run(stream); err == nil || !strings.Contains(err.Error(), "Move the file away") {
					t.Fatalf("after %.20q, got %v", added, err)
				}
				if stored, _ := vfs.ReadFile(r.FS, r.Output); !bytes.HasSuffix(stored, []byte(added)) {
					t.Fatalf("the file has lost %.20q", added)
				}
				r.must(r.FS.Remove(r.Output))
				r.must(r.run(stream))
				r.expect(r.read("o"), lines(stream[len(earlier):]), strings.Repeat("is gone", min(1, len(earlier))))
			}
		}
	})
}

func TestAFileKeepsItsCompression(t *testing.T) {
	eachCodec(t, func(t *testing.T, codec *frames.Codec) {
		for _, codecs := range [][2]*frames.Codec{{nil, codec}, {codec, nil}} {
			first := sinktest.Stream(7, 5)
			r := compressedRig(t, "o", codecs[0])
			r.must(r.run(first))
			r.Codec = codecs[1]
			if err := r.run(stream); err == nil || !strings.Contains(err.Error(), "has the compression") {
				t.Fatalf("got %v", err)
			}
			r.Output += "2"
			r.must(r.run(stream))
			r.expect(r.read("o2"), lines(stream[len(first):]), "new name")
		}
	})
}
