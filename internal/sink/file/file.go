// Package file writes messages to files, each exactly once through crashes and rotations.
//
// The stream is the same in every run, so a restart needs only a cursor: a position, and the file
// and offset where the next message begins. Bytes found past that offset are compared with the
// replayed stream, and only the rest is appended. No whole message is ever taken back.
//
// The order that makes this safe:
//   - a file is synced before a cursor that lies in it, or after it, is saved;
//   - the journal names a file before that file is created, so a restart needs only the newest file
//     and a consumer may remove all the others;
//   - the journal says when a file has had its first messages, and where a run has ended, so a restart
//     knows whether a file that was taken away may have held messages past the cursor.
package file

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path/filepath"
	"syscall"
	"time"

	"redoflow/internal/message"
	"redoflow/internal/oracle"
	"redoflow/internal/sink"
	"redoflow/internal/sink/file/frames"
	"redoflow/internal/target"
	"redoflow/internal/vfs"
)

// Options configure a Sink.
type Options struct {
	FS  vfs.FS
	Log *slog.Logger
	// Output is the path to write. Its last element may hold %i, %2i to %10i, %t or %s.
	Output string
	// MaxSize is the size in bytes at which %i and %t rotate.
	MaxSize int64
	// Append allows adding to a file that exists when the run starts.
	Append bool
	// TimeFormat is the strftime format of %t.
	TimeFormat string
	// Terminator is what the batches put after each message.
	Terminator string
	// Binary says that the messages are not JSON, so that their positions cannot be read back.
	Binary bool
	// StartSCN is the start point that the user has given, or 0.
	StartSCN oracle.SCN
	// HandoverSCN is that of the last message by another program's state, if a first start goes on from that.
	HandoverSCN oracle.SCN
	// Codec compresses the files. It is nil for plain ones.
	Codec *frames.Codec
	// DirectBuffer, if not 0, has files written past the page cache, in pieces of that size. It is a power of two.
	DirectBuffer int
	// Journal is the path of the file in the state folder that has the cursor of the last move to another file.
	Journal string
	// Now is the clock of %t; nil means time.Now.
	Now func() time.Time
}

func (o *Options) compression() string {
	if o.Codec == nil {
		return ""
	}
	return o.Codec.Kind
}

// Sink is the sink.Sink that writes files.
type Sink struct {
	opts    Options
	dir     string
	pattern pattern
	spool   sink.Spool

	// at is the cursor after the last whole message written. Its Tail is up to date only just after a sync.
	at cursor
	// stored is the cursor as it was last given to the journal or to a checkpoint.
	stored  cursor
	durable message.Position
	// saved is what Open was given, and opened the position that it returned.
	saved   target.Saved
	opened  message.Position
	out     *output // nil before the first file
	commits commitTracker
	failure error // ends all work until the next Open: a sync must never be tried twice

	sequence       uint64 // in the name of the open file, under %s
	inherited      bool   // the open file is an earlier run's
	stampSecond    int64  // when stamp was made
	stamp          string // the name that %t gives now
	warnedOversize bool   // of a file that %t keeps open past MaxSize
}

// New returns a Sink. It touches no file before Open.
func New(opts Options) (*Sink, error) {
	if err := opts.Check(); err != nil {
		return nil, fmt.Errorf("output %q: %w", opts.Output, err)
	}
	if opts.Now == nil {
		opts.Now = time.Now
	}
	p, err := parsePattern(filepath.Base(opts.Output))
	return &Sink{
		opts: opts, dir: filepath.Dir(opts.Output), pattern: p,
		spool: sink.Spool{FS: opts.FS, Path: opts.Journal + ".spool"},
	}, err
}

// Open implements sink.Sink.
func (s *Sink) Open(_ context.Context, saved target.Saved) (target.Start, error) {
	_ = s.Close() // after a Rewind, the cursor is in the journal and the file has been synced
	s.failure = nil
	err := s.guard(func() error { return s.resume(saved) })
	s.durable, s.opened = s.at.After, s.at.After
	start := target.Start{After: s.at.After}
	if s.at.Delivered != nil {
		start.Delivered = s.at.Delivered.Clone()
	}
	return start, err
}

// guard runs one step of work, unless an earlier step failed, and adds the remedy to its error.
func (s *Sink) guard(step func() error) error {
	if s.failure != nil {
		return s.failure
	}
	err := step()
	if errors.Is(err, errReplacedUnseen) {
		err = s.rewindToDurable()
	}
	const again = "and start again: the output continues where it stopped"
	switch {
	case err == nil || errors.As(err, new(*target.Rewind)) || errors.As(err, new(journalError)):
		s.failure = err
	case errors.Is(err, syscall.ENOSPC):
		s.failure = fmt.Errorf("output %s: %w\nFree some space %s", s.opts.Output, err, again)
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		s.failure = fmt.Errorf("output %s: %w\nMake the file and its folder writable, %s", s.opts.Output, err, again)
	default:
		s.failure = fmt.Errorf("output %s: %w", s.opts.Output, err)
	}
	return s.failure
}

// Write implements sink.Sink. Nothing is held back, except a message that spans batches while its
// size or log sequence must decide its file.
func (s *Sink) Write(_ context.Context, batch *message.Batch) error {
	s.commits.add(batch) // a write that fails ends all work until the next Open
	return s.guard(func() (err error) {
		if s.at.Pass > 0 {
			if batch, err = s.passOver(batch); err != nil {
				return err
			}
		}
		if s.pattern.rotation == never || s.takesCompressed(batch) {
			return s.put(batch.Data, batch.Compressed, batch.Messages, 0)
		}
		return s.putRotating(batch)
	})
}

// put writes data, and moves the cursor past the whole messages in it. base is the offset of data in its
// batch, from whose start each message's End counts. compressed is nil, or data as frames.
func (s *Sink) put(data, compressed []byte, messages []message.Message, base int) error {
	if len(data) == 0 && len(messages) == 0 {
		return nil
	}
	if s.out.size == 0 && len(data) > 0 && s.pattern.rotation == never {
		if s.opts.Codec != nil && len(compressed) == 0 {
			compressed = s.opts.Codec.Append(nil, data)
		}
		if err := s.recordIntent(data, compressed); err != nil {
			return err
		}
	}
	start := s.out.place
	n, err := s.out.write(data, compressed)
	if errors.Is(err, errReplaced) && n == 0 && s.isAtEndOfFile() { // so the old file has nothing of data
		if err := s.followRotation(); err != nil {
			return err
		}
		return s.put(data, compressed, messages, base)
	}
	// After a short write, the cursor must not come between two messages that share a position.
	whole := len(messages)
	for whole > 0 {
		cutShort := messages[whole-1].End-base > n
		sharesPosition := whole < len(messages) && messages[whole-1].Position == messages[whole].Position
		if !cutShort && !sharesPosition {
			break
		}
		whole--
	}
	if whole > 0 {
		last := &messages[whole-1]
		s.at.After, s.at.Pass = last.Position, 0
		s.at.place = s.out.past(start, last.End-base)
		if err == nil && last.End-base == n {
			s.at.place = s.out.place // the same place, which a compressed file then finds without reading
		}
	}
	if errors.Is(err, errDiffers) || errors.Is(err, errReplaced) {
		var next message.Position
		if whole < len(messages) {
			next = messages[whole].Position
		}
		return s.rewind(err, next)
	}
	if err == nil && whole > 0 && s.out.grown {
		return s.recordGrowth()
	}
	return err
}

// Flush implements sink.Sink. Nothing is buffered, except for direct I/O.
func (s *Sink) Flush(context.Context) error {
	return s.guard(func() error {
		if s.out != nil && s.out.direct.isBusy() && time.Since(s.out.direct.since) >= directPatience {
			return s.out.drain()
		}
		return s.followRotation()
	})
}

// Mark implements sink.Sink. It syncs the file, which is this sink's acknowledgement, and returns the cursor.
func (s *Sink) Mark(context.Context) (json.RawMessage, error) {
	if err := s.guard(s.sync); err != nil {
		return nil, err
	}
	if s.at.Earlier != nil && s.at.changeTo(s.saved.Numbering) == otherNumbering {
		// The checkpoint may lie past messages that the earlier settings had, so no settings give the file's rest any more.
		s.at.Earlier = &settings{Numbering: "mixed"}
	}
	s.stored = s.at
	return cursors.Encode(s.at), nil
}

func (s *Sink) sync() (err error) {
	if s.out == nil {
		return nil
	}
	if err := s.out.sync(); err != nil {
		return err
	}
	s.durable = s.at.After
	if s.at.Delivered != nil && s.at.Delivered.SCN < s.durable.SCN {
		s.at.Delivered = nil
	}
	s.at.Tail, err = s.out.tailSum(s.at.Offset)
	return err
}

// Renumber implements target.Renumberer.
func (s *Sink) Renumber(numbering target.Numbering, _ uint64, _ message.Position) error {
	if s.at.Pass > 0 && !numbering.Matches(s.at.Settings) {
		return s.guard(func() error { return s.refuseDiffering(&s.at, otherNumbering) })
	}
	if s.out != nil && s.out.replaying() {
		s.at.Earlier = new(s.at.writtenWith())
	}
	s.at.Settings, s.at.Spelling = numbering.Digest, numbering.Spelling
	s.saved.Numbering = numbering
	// A restart must not count the lines that follow as those of the earlier settings.
	return s.guard(func() error {
		if err := s.sync(); err != nil {
			return err
		}
		return s.saveJournal()
	})
}

// Durable implements sink.Sink.
func (s *Sink) Durable() message.Position { return s.durable }

// Drain implements sink.Sink.
func (s *Sink) Drain(context.Context) error { return s.guard(s.sync) }

// Close implements sink.Sink.
func (s *Sink) Close() error {
	s.spool.Reset()
	if s.failure != nil {
		return s.closeFile()
	}
	return errors.Join(s.recordEnd(), s.closeFile())
}

func (s *Sink) closeFile() error {
	out := s.out
	s.out = nil
	if out == nil {
		return nil
	}
	return out.close()
}
